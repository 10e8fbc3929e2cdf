//! One market's validated settings. Serialising them shows no secret.

mod lake;
mod steps;

use std::collections::BTreeMap;

use chrono::{DateTime, Days, Utc};
use serde::Serialize;

pub use lake::*;
pub use steps::*;

use super::{Asset, Day, Today};
use crate::secrets::Secret;

/// Everything in a market's file, with the environment and `--set` laid over it.
#[derive(Clone, Debug, Serialize)]
pub struct Settings {
    pub oem: String,
    pub market: String,
    pub timezone: chrono_tz::Tz,
    pub partition_lag_days: u32,
    pub deployment: Deployment,
    pub catalog: CatalogSettings,
    pub history: bool,
    pub journal: bool,
    pub audit: AuditLimits,
    pub maintain: MaintainSettings,
    pub mongo: MongoSettings,
    pub tables: BTreeMap<Asset, TableSettings>,
    #[serde(flatten)]
    pub components: Components,
}

impl Settings {
    /// `<oem>/<market>`: the prefix of asset keys, and the owner of synced documents.
    pub fn name(&self) -> String {
        format!("{}/{}", self.oem, self.market)
    }

    /// The newest partition that is complete at `time`.
    pub fn partition_at(&self, time: DateTime<Utc>) -> Day {
        time.with_timezone(&self.timezone).date_naive() - Days::new(self.partition_lag_days.into())
    }

    /// What users' SQL takes for the present while it works on `day`.
    pub fn today(&self, day: Day) -> Today {
        Today { day, zone: self.timezone }
    }

    /// Where an asset's table is, and how it is shaped.
    pub fn table(&self, asset: &Asset) -> TableSettings {
        self.tables.get(asset).cloned().unwrap_or_else(|| TableSettings::default_for(asset, &self.name()))
    }
}

/// Whether a run is the real thing. Anything else, a laptop included, is a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Deployment {
    Prod,
    Branch,
}

impl Deployment {
    /// Neither deployment ever falls back on the other's variable.
    pub fn mongo_uri_variable(self) -> &'static str {
        match self {
            Self::Prod => "MONGO_PPM_URI",
            Self::Branch => "MONGO_PPM_URI_DEV",
        }
    }
}

/// How far each kind of figure may move in one night, as a fraction.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct AuditLimits {
    pub max_fall: f64,
    pub max_rise: f64,
    pub max_dealer_change: f64,
    pub max_share_fall: f64,
    pub max_filled_fall: f64,
    pub max_codes_change: f64,
    pub max_catalog_fall: f64,
    pub max_orderable_fall: f64,
    pub max_flip_fraction: f64,
}

/// `docs/audit.md` sets these beside what real nights do.
impl Default for AuditLimits {
    fn default() -> Self {
        Self {
            max_fall: 0.08,
            max_rise: 0.25,
            max_dealer_change: 0.03,
            max_share_fall: 0.02,
            max_filled_fall: 0.035,
            max_codes_change: 0.05,
            max_catalog_fall: 0.05,
            max_orderable_fall: 0.15,
            max_flip_fraction: 0.05,
        }
    }
}

/// The `maintain` section.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct MaintainSettings {
    pub snapshot_days: u32,
    pub orphan_hours: u32,
    /// Without it, no day is dropped for its age.
    pub keep_days: Option<u32>,
    /// The same for the journal, which is always kept in bounds.
    pub journal_days: u32,
}

/// The `mongo` section.
#[derive(Clone, Debug, Serialize)]
pub struct MongoSettings {
    /// From the environment alone, so it is no setting to show.
    #[serde(skip)]
    pub uri: Option<Secret>,
    pub database: Option<String>,
    pub lease_seconds: u32,
    pub lease_wait_seconds: u32,
}

impl MongoSettings {
    /// MongoDB's own databases. A URI that ends in one says where its user is defined, not where the app's data is.
    pub const SYSTEM_DATABASES: [&str; 3] = ["admin", "local", "config"];
}
