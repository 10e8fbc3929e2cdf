//! Each stored day's [`DayRecord`]. They are table properties, which outlive snapshot expiry and compaction.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::{Lake, Table};
use crate::error::Result;
use crate::model::settings::Deployment;
use crate::model::{Asset, Day, DayRecord, Snapshots, StoredAudit, parse_day};
use crate::secrets;

const DAY: &str = "forecourt.day.";
const SETTINGS: &str = "forecourt.settings.";

/// A record that is yet to be stored, with the settings that it refers to.
pub struct Provenance {
    record: DayRecord,
    settings: String,
}

impl Provenance {
    /// For rows that were computed from `snapshots` under `settings`.
    pub fn new(deployment: Deployment, settings: &impl Serialize, snapshots: Snapshots) -> Result<Self> {
        let settings = secrets::redact(&serde_json::to_string(settings)?);
        let record = DayRecord {
            version: env!("CARGO_PKG_VERSION").into(),
            deployment: deployment.to_string(),
            settings: format!("{:016x}", xxh3_64(settings.as_bytes())),
            snapshots,
            audit: StoredAudit::default(),
        };
        Ok(Self { record, settings })
    }

    /// Whether the step was configured then as it is now.
    pub fn has_settings_of(&self, other: &DayRecord) -> bool {
        self.record.settings == other.settings
    }

    /// Whether no input table has changed since.
    pub fn has_snapshots_of(&self, other: &DayRecord) -> bool {
        self.record.snapshots == other.snapshots
    }

    /// The properties to commit with the rows of `day`.
    pub fn properties(mut self, day: Day, audit: StoredAudit) -> Result<HashMap<String, String>> {
        self.record.audit = audit;
        Ok(HashMap::from([
            (key(day), serde_json::to_string(&self.record)?),
            (format!("{SETTINGS}{}", self.record.settings), self.settings),
        ]))
    }
}

/// The property that holds a day's record.
pub fn key(day: Day) -> String {
    format!("{DAY}{day}")
}

/// The days that have a record, whoever wrote it.
pub fn recorded_days(table: &Table) -> impl Iterator<Item = Day> {
    table.metadata.properties().keys().filter_map(|key| parse_day(key.strip_prefix(DAY)?).ok())
}

impl Lake {
    /// The days of an output table that this deployment trusts, each with its record. Other writers and earlier
    /// releases leave none, and a day that had no rules has only its record.
    pub async fn records(&self, asset: &Asset) -> Result<BTreeMap<Day, Option<DayRecord>>> {
        let Some(table) = self.find(asset).await? else { return Ok(BTreeMap::new()) };
        let mut records: BTreeMap<_, _> = self.trusted_days(asset).await?.into_iter().map(|day| (day, None)).collect();
        let ours = self.settings.deployment;
        for (key, json) in table.metadata.properties() {
            let Some(Ok(day)) = key.strip_prefix(DAY).map(parse_day) else { continue };
            // One that cannot be read is as good as none: the audit then profiles that day's inputs again.
            let record = serde_json::from_str::<DayRecord>(json).ok();
            if let Some(record) =
                record.filter(|record| ours == Deployment::Branch || record.deployment == ours.to_string())
            {
                records.insert(day, Some(record));
            }
        }
        Ok(records)
    }
}
