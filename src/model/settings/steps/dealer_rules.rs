//! The settings of `dealer-rules`.

use serde::{Serialize, Serializer};

use crate::model::{Asset, Day, Expression, Verdict};

/// The attributes of the `DealerRulesComponent`.
#[derive(Clone, Debug, Serialize)]
pub struct RulesSettings {
    pub start_date: Option<Day>,
    /// Absent when no attribute type is allowed.
    #[serde(flatten)]
    pub stats: Option<StatsAssets>,
    #[serde(flatten, serialize_with = "attribute_keys")]
    pub attribute_thresholds: Thresholds,
    #[serde(flatten, serialize_with = "option_code_keys")]
    pub option_code_thresholds: Thresholds,
    /// Unset allows all.
    pub allowed_attribute_types: Option<Vec<String>>,
    pub nobs_min: u32,
    pub min_national_dealers: u32,
    /// How many days of inventory, ending with the partition, the option codes are counted over.
    pub lookback_days: u32,
    pub overrides: Vec<Override>,
}

impl RulesSettings {
    /// Whether the attribute path infers rules of this type.
    pub fn allows(&self, attribute_type: &str) -> bool {
        self.allowed_attribute_types.as_ref().is_none_or(|types| types.iter().any(|allowed| allowed == attribute_type))
    }
}

/// Both are inclusive, and `must_not_have < must_have`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Thresholds {
    pub must_have: f64,
    pub must_not_have: f64,
}

fn attribute_keys<S: Serializer>(thresholds: &Thresholds, serializer: S) -> Result<S::Ok, S::Error> {
    let Thresholds { must_have, must_not_have } = thresholds;
    serializer.collect_map([("must_have_threshold", must_have), ("must_not_have_threshold", must_not_have)])
}

fn option_code_keys<S: Serializer>(thresholds: &Thresholds, serializer: S) -> Result<S::Ok, S::Error> {
    let Thresholds { must_have, must_not_have } = thresholds;
    serializer.collect_map([("oc_must_have_threshold", must_have), ("oc_must_not_have_threshold", must_not_have)])
}

/// The two tables of take rates.
#[derive(Clone, Debug, Serialize)]
pub struct StatsAssets {
    #[serde(rename = "attribute_stats_asset")]
    pub dealer: Asset,
    #[serde(rename = "global_attribute_stats_asset")]
    pub national: Asset,
}

/// A rule pinned by hand.
#[derive(Clone, Debug, Serialize)]
pub struct Override {
    pub dealer_filter: Expression,
    pub model_filter: Option<Expression>,
    pub attribute_type: String,
    pub attribute_code: String,
    pub rule: Verdict,
}
