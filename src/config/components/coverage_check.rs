//! `CandidatesOutputComponent`.

use serde_json::Value;

use crate::config::section::Section;
use crate::config::value::{self, Parsed};
use crate::model::settings::CoverageSettings;
use crate::model::{Day, checks, words};

const MAX_COUNT: u32 = 1_000_000_000;

/// `None` if the component has no `coverage_check`, or if a problem has been reported.
pub fn read(attributes: &mut Section, start_date: Option<Day>) -> Option<CoverageSettings> {
    // The rest configures the candidate generator, which stays in Dagster.
    attributes.allow_foreign_keys();
    let configured = attributes.has("coverage_check");
    let settings = attributes.section("coverage_check", |check| {
        Some(CoverageSettings {
            start_date,
            orderable_models_filter: check.optional("orderable_models_filter", value::sql),
            active_model_years: check.optional("active_model_years", value::integer(1..=1000)).unwrap_or(2),
            candidate_coverage_factor: check
                .optional("candidate_coverage_factor", |factor| value::digits(factor).parse()),
            mutually_inclusive_attribute_types: check
                .optional("mutually_inclusive_attribute_types", value::names)
                .unwrap_or_default(),
            min_candidates_per_model: check
                .optional("min_candidates_per_model", value::integer(1..=MAX_COUNT))
                .unwrap_or(1),
            blocking: check.optional("blocking", blocking).unwrap_or_default(),
            max_breakdown_rows: check.optional("max_breakdown_rows", value::integer(0..=MAX_COUNT)).unwrap_or(50),
        })
    });
    // One indent too few would otherwise leave the check with nothing in scope, and green.
    if let Ok(Value::Object(own)) = serde_json::to_value(&settings) {
        for key in own.keys().filter(|key| attributes.has(key) && *key != "mutually_inclusive_attribute_types") {
            attributes.problem(key, "belongs under `coverage_check`; indent it");
        }
    }
    settings.filter(|_| configured)
}

fn blocking(value: &Value) -> Parsed<Vec<&'static str>> {
    let names = || checks::ALL.iter().map(|check| check.name);
    let check = |value: &Value| {
        let written = value::digits(value);
        names().find(|name| *name == written).ok_or_else(|| value::expected(&words::either(names()), value))
    };
    match value::boolean(value) {
        _ if value.is_array() => value::list(check)(value),
        Ok(true) => Ok(names().collect()),
        Ok(false) => Ok(Vec::new()),
        Err(_) => Err(value::expected("true, false or a list of check names", value)),
    }
}
