//! Why one cell has its rule, or has none.

use itertools::Itertools;
use serde::Serialize;

use super::classify::Class;
use super::{Attribute, Evidence, Inference};
use crate::error::{Error, Result};
use crate::model::settings::Thresholds;
use crate::model::{Id, OPTION_CODE, Verdict, words};

#[derive(Serialize)]
pub struct Explanation {
    pub dealer_id: Id,
    pub base_model_id: Id,
    pub attribute_type: String,
    pub attribute_code: String,
    pub rule: Option<Verdict>,
    pub source: Option<&'static str>,
    pub why: String,
    pub eligible: bool,
    pub demand_rate: Option<f64>,
    pub nobs: Option<f64>,
    pub nobs_min: u32,
    /// The dealer's vehicles that carry an option code.
    pub carrying: Option<u32>,
    /// The dealers that carry an option code on this base model.
    pub national_dealers: Option<u32>,
    pub thresholds: Thresholds,
    /// The index of the override that pins the cell.
    pub r#override: Option<usize>,
}

impl Inference {
    /// The base model with this id, or else those of the model with this id.
    pub fn bases_called(&self, id: &str) -> Vec<String> {
        let (names, model) = (&self.vocabulary.bases, self.vocabulary.models.find(id));
        let of_model =
            self.bases().filter(|&base| model.is_some_and(|model| self.lineup.models(base).contains(&model)));
        names
            .find(id)
            .map_or_else(|| of_model.map(|base| names.name(base).to_string()).collect(), |_| vec![id.to_owned()])
    }

    /// Without `attribute_type`, the code's type is looked up in the base model's catalog.
    pub fn explain(
        &self,
        dealer_id: &str,
        base_model_id: &str,
        attribute_type: Option<&str>,
        code: &str,
    ) -> Result<Explanation> {
        let names = &self.vocabulary;
        let (dealer, base) = (names.dealers.number(dealer_id), names.bases.number(base_model_id));
        let offered = self.offered(base);
        let attribute = self.attribute(&offered, attribute_type, code)?;
        let attribute_type = names.types.name(attribute.kind).to_string();

        // The verdict is the step's own. The rest retraces how it got there.
        let rule = self.rules(base)?.0.into_iter().find(|rule| rule.dealer == dealer && rule.attribute == attribute);
        let pinned_by = self.pins(base)?.of(dealer, attribute);
        let counts = attribute.is_option().then(|| self.counts(base));
        let (path, thresholds) = match &counts {
            Some(counts) => {
                (Some((self.option_demand(counts), self.option_classifier())), self.settings.option_code_thresholds)
            }
            None => (self.attribute_path(base)?, self.settings.attribute_thresholds),
        };
        let eligible = path.as_ref().is_some_and(|(demand, _)| demand.eligible.contains(&attribute));
        let cell = path.and_then(|(demand, classifier)| {
            let (_, evidence) = demand
                .cells(demand.pairs.iter().find(|pair| pair.dealer == dealer)?)
                .find(|(other, _)| *other == attribute)?;
            Some((evidence, classifier.classify(attribute, evidence)))
        });
        let national_dealers = counts.as_ref().map(|counts| counts.national_dealers(attribute.code));

        let inferred = match (cell, national_dealers) {
            (Some((evidence, class)), _) => self.why_classed(class, evidence, thresholds),
            _ if self.stats.is_none() && !offered.contains(&attribute) => {
                "it is no option code of this base model, and allowed_attribute_types is empty, so attributes get no rules".into()
            }
            _ if !offered.contains(&attribute) => "the base model's catalog does not offer this code".into(),
            (_, Some(_)) if eligible => "the dealer has no counted vehicle of this base model".into(),
            (_, None) if eligible => "the dealer has no attribute statistics for this base model".into(),
            (_, Some(0)) => "no dealer carries this code on this base model, so it is not eligible".into(),
            (_, Some(dealers)) => {
                let minimum = self.settings.min_national_dealers;
                format!(
                    "the code is not eligible: it is carried by {}, and min_national_dealers is {minimum}",
                    words::count(dealers, "dealer")
                )
            }
            _ if !self.settings.allows(&attribute_type) => {
                format!("{attribute_type} is not in allowed_attribute_types")
            }
            _ => "the code has no national take rate above 0 for this base model, so it is not eligible".into(),
        };
        let finite =
            |get: fn(Evidence) -> f64| cell.map(|(evidence, _)| get(evidence)).filter(|value| value.is_finite());
        Ok(Explanation {
            dealer_id: self.dealer_type.id(dealer_id),
            base_model_id: self.base_type.id(base_model_id),
            attribute_type,
            attribute_code: code.to_owned(),
            rule: rule.map(|rule| rule.verdict),
            source: rule.map(|rule| if rule.evidence.is_some() { "inferred" } else { "override" }),
            why: pinned_by.map_or(inferred.clone(), |index| {
                format!("overrides[{index}] pins it, and wins over inference, where {inferred}")
            }),
            eligible,
            demand_rate: finite(|evidence| evidence.demand_rate),
            nobs: finite(|evidence| evidence.nobs),
            nobs_min: self.settings.nobs_min,
            carrying: counts.as_ref().and_then(|counts| Some(counts.carrying(counts.pair(dealer)?, attribute.code))),
            national_dealers,
            thresholds,
            r#override: pinned_by,
        })
    }

    fn attribute(&self, offered: &[Attribute], attribute_type: Option<&str>, code: &str) -> Result<Attribute> {
        let (types, number) = (&self.vocabulary.types, self.vocabulary.codes.number(code));
        let kinds = offered
            .iter()
            .filter(|attribute| attribute.code == number)
            .map(|attribute| types.name(attribute.kind))
            .collect_vec();
        let kind = match (attribute_type, &kinds[..]) {
            (Some(kind), _) => kind,
            (None, []) => OPTION_CODE,
            (None, [kind]) => kind,
            (None, _) => {
                return Err(Error::invalid(format!(
                    "--code: `{code}` is a code of several types; add --type {}",
                    words::either(&kinds)
                )));
            }
        };
        Ok(Attribute { kind: types.number(kind), code: number })
    }

    fn why_classed(
        &self,
        class: Class,
        Evidence { demand_rate, nobs }: Evidence,
        Thresholds { must_have, must_not_have }: Thresholds,
    ) -> String {
        let rate = words::rounded(demand_rate);
        match class {
            Class::Rule(Verdict::MustHave) => {
                format!("the rate, {rate}, is at or above the must-have threshold, {must_have}")
            }
            Class::Rule(Verdict::MustNotHave) => {
                format!("the rate, {rate}, is at or below the must-not-have threshold, {must_not_have}")
            }
            Class::Neutral => format!("the rate, {rate}, is between the thresholds, {must_not_have} and {must_have}"),
            Class::Sentinel => format!(
                "the rate, {rate}, reaches the must-have threshold, but a NO_ code stands for absence and is never must_have"
            ),
            Class::TooFewObservations if nobs.is_nan() => {
                "there is no signal: the observation count is null or not finite".into()
            }
            Class::TooFewObservations => format!(
                "there is no signal: the observation count, {nobs}, is below nobs_min, {}",
                self.settings.nobs_min
            ),
            Class::RateNotFinite => "there is no signal: the rate is null or not finite".into(),
        }
    }
}
