//! The settings of `mongo-sync`.

use serde::Serialize;

use crate::model::Day;

/// The attributes of one `DealerRulesMongoComponent`.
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
    /// The column of `consolidated/dealers` that usually has the OEM id.
    pub const DEFAULT_DEALER_ID_FIELD: &str = "dealer_code";

    /// Where leases are kept, beside the synced collections.
    pub const LEASE_COLLECTION: &str = "forecourt_sync";
}
