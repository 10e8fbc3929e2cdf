//! Why a cell has its rule, or has none.

use crate::compute::dealer_rules::explain::{Explanation, Inferred};
use crate::compute::dealer_rules::{Class, Evidence};
use crate::model::settings::Thresholds;
use crate::model::{Verdict, words};

/// One sentence.
pub fn why(cell: &Explanation) -> String {
    match cell.r#override {
        Some(index) => format!("overrides[{index}] pins it, and wins over inference, where {}", inferred(cell)),
        None => inferred(cell),
    }
}

fn inferred(cell: &Explanation) -> String {
    match cell.inferred {
        Inferred::Classified(class, evidence) => classified(class, evidence, cell),
        Inferred::AttributesAreOff => {
            "it is no option code of this base model, and allowed_attribute_types is empty, so attributes get no rules"
                .into()
        }
        Inferred::NotOffered => "the base model's catalog does not offer this code".into(),
        Inferred::NoVehicles => "the dealer has no counted vehicle of this base model".into(),
        Inferred::NoStatistics => "the dealer has no attribute statistics for this base model".into(),
        Inferred::TooFewDealers { dealers: 0, .. } => {
            "no dealer carries this code on this base model, so it is not eligible".into()
        }
        Inferred::TooFewDealers { dealers, minimum } => format!(
            "the code is not eligible: it is carried by {}, and min_national_dealers is {minimum}",
            words::count(dealers, "dealer")
        ),
        Inferred::TypeNotAllowed => format!("{} is not in allowed_attribute_types", cell.attribute_type),
        Inferred::NotSoldNationally => {
            "the code has no national take rate above 0 for this base model, so it is not eligible".into()
        }
    }
}

fn classified(class: Class, Evidence { demand_rate, nobs }: Evidence, cell: &Explanation) -> String {
    let (rate, Thresholds { must_have, must_not_have }) = (words::rounded(demand_rate), cell.thresholds);
    match class {
        Class::Rule(Verdict::MustHave) => {
            format!("the rate, {rate}, is at or above the must-have threshold, {must_have}")
        }
        Class::Rule(Verdict::MustNotHave) => {
            format!("the rate, {rate}, is at or below the must-not-have threshold, {must_not_have}")
        }
        Class::Neutral => format!("the rate, {rate}, is between the thresholds, {must_not_have} and {must_have}"),
        Class::Sentinel => format!(
            "the rate, {rate}, reaches the must-have threshold, \
             but a NO_ code stands for absence and is never must_have"
        ),
        Class::TooFewObservations if nobs.is_nan() => {
            "there is no signal: the observation count is null or not finite".into()
        }
        Class::TooFewObservations => {
            format!("there is no signal: the observation count, {nobs}, is below nobs_min, {}", cell.nobs_min)
        }
        Class::RateNotFinite => "there is no signal: the rate is null or not finite".into(),
    }
}
