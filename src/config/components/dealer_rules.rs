//! `DealerRulesComponent`.

use serde_json::Value;

use crate::config::section::Section;
use crate::config::value::{self, Parsed};
use crate::model::settings::{Override, RulesSettings, StatsAssets, Thresholds};
use crate::model::{Asset, Day, Expression, Verdict, is_sentinel};

/// The stats assets are required unless an empty `allowed_attribute_types` turns the attribute path off.
pub fn read(section: &mut Section, start_date: Option<Day>, market: &str) -> Option<RulesSettings> {
    let allowed_attribute_types = section.optional("allowed_attribute_types", value::names);
    let attribute_path_runs = allowed_attribute_types.as_ref().is_none_or(|types| !types.is_empty());
    let [dealer, national] = ["attribute_stats_asset", "global_attribute_stats_asset"].map(|key| {
        let key = if attribute_path_runs {
            section.required(key, value::name)
        } else {
            section.optional(key, value::name).and(None)
        };
        key.map(|key| Asset::parse(&key, market))
    });
    if dealer.is_some() && dealer == national {
        section
            .problem("global_attribute_stats_asset", "is the same as attribute_stats_asset; name the national rates");
    }
    let [attribute_thresholds, option_code_thresholds] = ["", "oc_"].map(|prefix| thresholds(section, prefix));
    let nobs_min = section.optional("nobs_min", value::integer(0..=1_000_000_000)).unwrap_or(10);
    let min_national_dealers = section.optional("min_national_dealers", value::integer(1..=1_000_000)).unwrap_or(1);
    let lookback_days = section.optional("lookback_days", value::integer(1..=366)).unwrap_or(1);
    let overrides = section.sections("overrides", read_override);
    Some(RulesSettings {
        start_date,
        stats: dealer.zip(national).map(|(dealer, national)| StatsAssets { dealer, national }),
        attribute_thresholds: attribute_thresholds?,
        option_code_thresholds: option_code_thresholds?,
        allowed_attribute_types,
        nobs_min,
        min_national_dealers,
        lookback_days,
        overrides,
    })
}

fn thresholds(section: &mut Section, prefix: &str) -> Option<Thresholds> {
    let (high, low) = (format!("{prefix}must_have_threshold"), format!("{prefix}must_not_have_threshold"));
    let (must_have, must_not_have) =
        section.required(&high, value::fraction).zip(section.required(&low, value::fraction))?;
    if must_not_have >= must_have {
        section.problem(
            &low,
            format!("{must_not_have} must be below {high}, {must_have}, or one rate would get both verdicts"),
        );
    }
    Some(Thresholds { must_have, must_not_have })
}

fn read_override(section: &mut Section) -> Option<Override> {
    let dealer_filter = section.required("dealer_filter", filter);
    let model_filter =
        section.optional("model_filter", |value| if value.is_string() { value::sql(value) } else { filter(value) });
    let [attribute_type, attribute_code] =
        ["attribute_type", "attribute_code"].map(|key| section.required(key, value::name));
    let rule = section.required("rule", value::choice)?;
    let attribute_code = attribute_code?;
    if rule == Verdict::MustHave && is_sentinel(&attribute_code) {
        section.problem(
            "rule",
            format!(
                "{attribute_code} stands for absence and cannot be must_have; pin must_not_have on the feature itself"
            ),
        );
    }
    Some(Override {
        dealer_filter: dealer_filter?,
        model_filter,
        attribute_type: attribute_type?,
        attribute_code,
        rule,
    })
}

/// Columns, each with a value or a list of them.
fn filter(value: &Value) -> Parsed<Expression> {
    let values = |(column, values): (String, Value)| {
        let values = if values.is_array() { value::names(&values) } else { value::name(&values).map(|one| vec![one]) };
        match values {
            Ok(values) if values.is_empty() => {
                Err(format!("{column}: an empty list matches nothing; list values, or remove the override"))
            }
            Ok(values) => Ok((column, values)),
            Err(problem) => Err(format!("{column}: {problem}")),
        }
    };
    let columns = value::mapping(value)?.into_iter().map(values).collect::<Parsed<Vec<_>>>()?;
    if columns.is_empty() {
        return Err("an empty filter would match everything; name at least one column".into());
    }
    Ok(Expression::matching(&columns))
}
