//! Each step's settings, under the names that its Dagster component gives them.

use rust_decimal::Decimal;
use serde::Serialize;

use crate::model::{Asset, Day, Expression, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckName {
    ModelsHaveCandidates,
    ModelsMeetCandidateFloor,
}

impl CheckName {
    pub const BOTH: [Self; 2] = [Self::ModelsHaveCandidates, Self::ModelsMeetCandidateFloor];
}

#[derive(Clone, Debug, Serialize)]
pub struct CoverageSettings {
    pub start_date: Option<Day>,
    pub orderable_models_filter: Option<Expression>,
    pub active_model_years: u32,
    pub candidate_coverage_factor: Option<Factor>,
    pub mutually_inclusive_attribute_types: Vec<String>,
    pub min_candidates_per_model: u32,
    pub blocking: Vec<CheckName>,
    pub max_breakdown_rows: u32,
}

/// Candidates wanted for each value of a choice axis. It is a decimal because 2.2 × 25 is above 55 in binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Factor(Decimal);

impl Factor {
    pub fn next_whole_numbers(self) -> impl Iterator<Item = Self> {
        (1_u32..).map(move |step| Self(self.0.floor() + Decimal::from(step)))
    }

    /// The largest factor, to four places, that asks no more than `candidates` of an axis of `width`.
    pub fn met_by(candidates: u64, width: u32) -> Self {
        let ten_thousandths = i128::from(candidates) * 10_000 / i128::from(width.max(1));
        Self(Decimal::from_i128_with_scale(ten_thousandths, 4).normalize())
    }

    /// `ceil(factor × width)`.
    pub fn times(self, width: u32) -> u64 {
        u64::try_from((self.0 * Decimal::from(width)).ceil()).unwrap_or(u64::MAX)
    }
}

impl std::str::FromStr for Factor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse::<Decimal>() {
            Ok(factor) if factor > Decimal::ZERO && factor <= Decimal::from(1_000_000) => Ok(Self(factor.normalize())),
            _ => Err(format!("expected a number above 0 and up to a million, such as 5 or 2.5; found `{text}`")),
        }
    }
}

impl std::fmt::Display for Factor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Factor {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_string().parse::<serde_json::Number>().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// Both are inclusive, and `must_not_have < must_have`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Thresholds {
    pub must_have: f64,
    pub must_not_have: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct RulesSettings {
    pub start_date: Option<Day>,
    /// Absent when no attribute type is allowed.
    #[serde(flatten)]
    pub stats: Option<StatsAssets>,
    #[serde(flatten, serialize_with = "as_written::<false, _>")]
    pub attribute_thresholds: Thresholds,
    #[serde(flatten, serialize_with = "as_written::<true, _>")]
    pub option_code_thresholds: Thresholds,
    /// Unset allows all.
    pub allowed_attribute_types: Option<Vec<String>>,
    pub nobs_min: u32,
    pub min_national_dealers: u32,
    pub overrides: Vec<Override>,
}

/// Under the keys that set them.
fn as_written<const OPTION_CODES: bool, S: serde::Serializer>(
    thresholds: &Thresholds,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let prefix = if OPTION_CODES { "oc_" } else { "" };
    let keys = Verdict::BOTH.map(|verdict| format!("{prefix}{verdict}_threshold"));
    serializer.collect_map(keys.into_iter().zip([thresholds.must_have, thresholds.must_not_have]))
}

impl RulesSettings {
    pub fn allows(&self, attribute_type: &str) -> bool {
        self.allowed_attribute_types.as_ref().is_none_or(|types| types.iter().any(|allowed| allowed == attribute_type))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct StatsAssets {
    #[serde(rename = "attribute_stats_asset")]
    pub dealer: Asset,
    #[serde(rename = "global_attribute_stats_asset")]
    pub national: Asset,
}

#[derive(Clone, Debug, Serialize)]
pub struct Override {
    pub dealer_filter: Expression,
    pub model_filter: Option<Expression>,
    pub attribute_type: String,
    pub attribute_code: String,
    pub rule: Verdict,
}

#[derive(Clone, Debug, Serialize)]
pub struct SyncSettings {
    pub name: String,
    pub start_date: Option<Day>,
    pub collection: String,
    pub dealer_id_field: String,
    pub base_model_id_fields: Vec<String>,
    pub model_key_separator: String,
    pub active_dealers_column: Option<String>,
    pub rule_field: String,
    pub must_have_value: serde_json::Value,
    pub must_not_have_value: serde_json::Value,
    pub restamp_unchanged: bool,
    pub max_retire_fraction: f64,
}

impl SyncSettings {
    pub const DEFAULT_DEALER_ID_FIELD: &str = "dealer_code";

    /// The fields of a document that the verdict cannot share a name with.
    pub const RESERVED_FIELDS: [&str; 8] = [
        "_id",
        "dealer_id",
        "model_key",
        "attribute_type",
        "attribute_code",
        "sync_batch_id",
        "sync_owner",
        "isDealerSet",
    ];

    /// Where leases are kept, beside the synced collections.
    pub const LEASE_COLLECTION: &str = "forecourt_sync";
}
