//! What is stored beside a day's rows about the run that wrote them.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Day;

/// The id of the snapshot that was read, by table. It is text because JSON readers round large numbers.
pub type Snapshots = BTreeMap<String, Option<String>>;

/// A stored format: fields may be added, with defaults, and none may change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DayRecord {
    /// forecourt's.
    pub version: String,
    pub deployment: String,
    /// The key under which the table holds the step's settings. Days share them, as they can be long.
    pub settings: String,
    pub snapshots: Snapshots,
    #[serde(flatten)]
    pub audit: StoredAudit,
}

/// What the audit made of a day that was accepted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredAudit {
    #[serde(flatten)]
    pub inputs: StoredProfile,
    /// The audit objected, and someone passed the flag.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    /// The first day of the run of identical inventories that this day continues.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frozen_since: Option<Day>,
}

/// What a later night's audit needs to know of a night's inputs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredProfile {
    #[serde(rename = "profile")]
    pub figures: IndexMap<String, serde_json::Number>,
    /// The settings that the figures depend on. Profiles compare only while this is the same.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub basis: String,
    /// Equal for two days whose inventories are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

impl StoredProfile {
    /// `None` for a figure that was not measured.
    pub fn figure(&self, name: &str) -> Option<f64> {
        self.figures.get(name)?.as_f64()
    }
}
