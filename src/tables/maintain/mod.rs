//! Keeps an output table small: drops days, expires snapshots, and removes the files that nothing needs.

mod expiry;
mod orphans;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, Days, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use super::storage::Listed;
use super::{Lake, Table, read, records, write};
use crate::error::{Error, Result};
use crate::model::settings::MaintainSettings;
use crate::model::{Asset, Day, Writes};

const CONCURRENT_REMOVALS: usize = 16;

/// What is to be done to one table, or has been.
#[derive(Serialize)]
pub struct Upkeep {
    #[serde(skip)]
    asset: Asset,
    pub table: String,
    /// Why it is left alone.
    pub skipped: Option<String>,
    pub dropped_days: BTreeSet<Day>,
    pub expired_snapshots: usize,
    pub removed_files: usize,
    pub removed_bytes: u64,
}

impl Upkeep {
    fn with_orphans(self, files: &[Listed]) -> Self {
        Self { removed_files: files.len(), removed_bytes: files.iter().map(|file| file.size).sum(), ..self }
    }
}

impl Lake {
    /// What upkeep would do to an asset's table on `today`. It reads all that the table needs, and writes nothing.
    pub async fn plan_upkeep(&self, asset: &Asset, today: Day, mistaken: &[Day]) -> Result<Upkeep> {
        let mut plan = Upkeep {
            asset: asset.clone(),
            table: self.settings.table(asset).identifier,
            skipped: None,
            dropped_days: BTreeSet::new(),
            expired_snapshots: 0,
            removed_files: 0,
            removed_bytes: 0,
        };
        let Some(table) = self.find(asset).await? else {
            return Ok(Upkeep { skipped: Some("it does not exist".into()), ..plan });
        };
        plan.skipped = self.reason_to_skip(&table);
        if plan.skipped.is_some() {
            return Ok(plan);
        }
        let mut days = read::days(table.clone()).await.map_err(|error| error.at(&table))?;
        // A table with no day column has records of days too, but dropping one would take all its rows.
        if table.settings.partition_column.is_some() {
            days.extend(records::recorded_days(&table));
        }
        // The newest day that stays is the next night's baseline, however old it is.
        let newest = days.iter().rfind(|day| !mistaken.contains(day)).copied();
        let MaintainSettings { keep_days, journal_days, .. } = self.settings.maintain;
        let keep_days = if *asset == Asset::JOURNAL { Some(journal_days) } else { keep_days };
        let first_kept = keep_days.map(|count| today - Days::new(count.into()));
        let is_old = |day: &Day| first_kept.is_some_and(|first| *day < first) && Some(*day) != newest;
        plan.dropped_days = days.into_iter().filter(|day| mistaken.contains(day) || is_old(day)).collect();

        let expired = expiry::expired(&table, self.snapshot_cutoff());
        plan.expired_snapshots = expired.len();
        Ok(plan.with_orphans(&self.orphans(&table, &expired).await?))
    }

    /// Carries a plan out. Snapshots and files are judged again, on the table as it is by then.
    pub async fn keep_up(&self, plan: Upkeep, writes: &Writes) -> Result<Upkeep> {
        if plan.skipped.is_some() {
            return Ok(plan);
        }
        // Taken first, so that the snapshot that drops the days is not older than it.
        let (asset, cutoff) = (&plan.asset, self.snapshot_cutoff());
        if !plan.dropped_days.is_empty() {
            self.drop_days(asset, &plan.dropped_days, writes).await?;
        }
        let count = Cell::new(0);
        let expire = async |table: &Arc<Table>| {
            let expired = expiry::expired(table, cutoff);
            count.set(expired.len());
            let change = expired.iter().fold(table.change().remove_snapshots(&expired), |change, &id| {
                change.remove_statistics(id).remove_partition_statistics(id)
            });
            Ok((!expired.is_empty()).then(|| change.build()).transpose()?)
        };
        self.commit(asset, expire, writes).await?;

        let table = self.table(asset).await?;
        let orphans = self.orphans(&table, &[]).await?;
        let remove = async |file: &Listed| table.storage.remove(&file.location).await.inspect(|()| writes.record());
        stream::iter(&orphans).map(remove).buffer_unordered(CONCURRENT_REMOVALS).try_collect::<()>().await?;
        Ok(Upkeep { expired_snapshots: count.get(), ..plan }.with_orphans(&orphans))
    }

    fn reason_to_skip(&self, table: &Table) -> Option<String> {
        let is_shared = table.is_on("gc.enabled") == Some(false);
        self.reason_not_ours(table).or(is_shared.then(|| "its property gc.enabled is false".into()))
    }

    async fn drop_days(&self, asset: &Asset, days: &BTreeSet<Day>, writes: &Writes) -> Result<()> {
        let snapshot_id = write::new_snapshot_id();
        let stage = async |table: &Arc<Table>| {
            if table.metadata.snapshot_by_id(snapshot_id).is_some() {
                return Ok(None);
            }
            let change = write::overwrite(table, days, &[], snapshot_id).await?;
            Ok(Some(change.remove_properties(&days.iter().copied().map(records::key).collect_vec())?.build()?))
        };
        self.commit(asset, stage, writes).await
    }

    /// A running commit's files are in no snapshot yet, and only their youth protects them.
    async fn orphans(&self, table: &Table, expired: &[i64]) -> Result<Vec<Listed>> {
        let cutoff = Utc::now() - TimeDelta::hours(self.settings.maintain.orphan_hours.into());
        let found = async {
            let files = orphans::list(table).await?;
            let newest =
                self.reload(&table.asset).await?.filter(|newest| newest.metadata.uuid() == table.metadata.uuid());
            let newest = newest.ok_or_else(|| Error::transient("it was dropped while this run was reading it"))?;
            orphans::among(&newest, files, expired, cutoff).await
        };
        found.await.map_err(|error| error.at(table))
    }

    fn snapshot_cutoff(&self) -> DateTime<Utc> {
        Utc::now() - TimeDelta::days(self.settings.maintain.snapshot_days.into())
    }
}
