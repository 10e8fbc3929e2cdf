//! Replaces one day of a table in one `overwrite` commit.

mod encode;
mod layout;
mod stage;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use backon::{ExponentialBuilder, Retryable};
use iceberg::spec::{FormatVersion, TableMetadataBuildResult};
use rayon::prelude::*;

use layout::Layout;

use super::catalog::{self, Swap};
use super::{Lake, Table};
use crate::error::{Error, Result};
use crate::model::{Asset, Day, Writes};

/// A table that may be written. Nothing has been yet, and the table may not exist.
pub struct Target {
    lake: Lake,
    asset: Asset,
    /// Our columns, without the partition column.
    schema: Schema,
    layout: Layout,
}

/// A day's rows as Parquet files in memory. All that is left to do is to write them.
pub struct Staged {
    target: Target,
    day: Day,
    files: Vec<encode::Encoded>,
}

impl Lake {
    /// Checks that the asset's table can take `schema` from this deployment, and writes nothing.
    pub async fn target(&self, asset: &Asset, schema: Schema) -> Result<Target> {
        let layout = match self.find(asset).await? {
            Some(table) => {
                self.warn_of_takeover(&table);
                let layout = self.check_writable(&table).and_then(|()| Layout::of(&table, &schema));
                layout.map_err(|error| error.at(&table))?
            }
            None => Layout::for_new_table(&self.settings.table(asset), &schema).map_err(|error| error.at(asset))?,
        };
        Ok(Target { lake: self.clone(), asset: asset.clone(), schema, layout })
    }

    fn check_writable(&self, table: &Table) -> Result<()> {
        self.check_owner(table)?;
        if table.metadata.format_version() > FormatVersion::V2 {
            return Err(Error::invalid("writing format version 3 is not supported; write to a version 2 table"));
        }
        Ok(())
    }
}

impl Staged {
    /// Replaces the day's rows and sets `properties`, in one commit. Returns the snapshot's id.
    #[tracing::instrument(name = "write", skip_all, fields(asset = %self.target.asset))]
    pub async fn commit(self, properties: HashMap<String, String>, writes: &Writes) -> Result<i64> {
        let Self { target, day, files } = self;
        target.lake.progress.set_message(format!("writing {}", target.asset));
        let table = target.existing_or_created(writes).await?;
        let files = encode::upload(&table, files).await.map_err(|error| error.at(&table))?;
        // Every attempt uses this id, so one whose answer was lost is recognised instead of repeated.
        let snapshot_id = (uuid::Uuid::new_v4().as_u64_pair().1 >> 1).cast_signed();
        let stage = async |table: &Arc<Table>| {
            if table.metadata.snapshot_by_id(snapshot_id).is_some() {
                return Ok(None);
            }
            if !target.layout.fits(&Layout::of(table, &target.schema)?) {
                return Err(Error::transient("its columns changed while this run was writing; run again"));
            }
            let change = stage::overwrite(table, day, &files, snapshot_id).await?;
            let mut all = target.lake.claim(table, Some(day)).await?;
            all.extend(properties.clone());
            Ok(Some(change.set_properties(all)?.build()?))
        };
        target.commit(stage, writes).await?;
        Ok(snapshot_id)
    }
}

impl Target {
    /// Encodes `batches` as they come, on every core, and writes nothing.
    pub fn stage(self, day: Day, batches: impl ParallelIterator<Item = Result<RecordBatch>>) -> Result<Staged> {
        let files = tokio::task::block_in_place(|| encode::day(&self.layout, day, batches))?;
        Ok(Staged { target: self, day, files })
    }

    /// Sets one table property in a commit of its own, and creates the table if need be.
    pub async fn set_property(&self, key: &str, value: &str, writes: &Writes) -> Result<()> {
        self.existing_or_created(writes).await?;
        let stage = async |table: &Arc<Table>| {
            let mut properties = self.lake.claim(table, None).await?;
            properties.insert(key.to_owned(), value.to_owned());
            let change = table.metadata.clone().into_builder(Some(table.metadata_location.clone()));
            Ok(Some(change.set_properties(properties)?.build()?))
        };
        self.commit(stage, writes).await
    }

    async fn existing_or_created(&self, writes: &Writes) -> Result<Arc<Table>> {
        if let Some(table) = self.lake.find(&self.asset).await? {
            return Ok(table);
        }
        let name = self.lake.settings.table(&self.asset).identifier;
        let identifier = catalog::identifier(&name)?;
        let creation = || self.layout.creation(&identifier.name, self.lake.stamp());
        let create = || self.lake.catalog.create(&identifier, creation());
        let created = create.retry(catalog::backoff()).when(Error::is_transient).await;
        // Catalogs report a lost race in many ways, so what counts is whether the table is there now.
        let Some(table) = self.lake.find(&self.asset).await? else {
            let error = created.err().unwrap_or(Error::transient("it is missing just after it was created"));
            return Err(error.at(format!("cannot create {name}")));
        };
        self.lake.check_writable(&table).map_err(|error| error.at(&table))?;
        writes.record();
        Ok(table)
    }

    /// Stages on the newest metadata and swaps, until that works or `stage` finds the change already there.
    #[tracing::instrument(skip_all)]
    async fn commit(
        &self,
        stage: impl AsyncFn(&Arc<Table>) -> Result<Option<TableMetadataBuildResult>>,
        writes: &Writes,
    ) -> Result<()> {
        let name = self.lake.settings.table(&self.asset).identifier;
        let attempt = || async {
            let table = self
                .lake
                .reload(&self.asset)
                .await?
                .ok_or_else(|| Error::transient("it was dropped while this run was writing"))?;
            self.lake.check_writable(&table)?;
            let Some(change) = stage(&table).await? else { return Ok(Swap::Done) };
            let swap = self.lake.catalog.swap(&catalog::identifier(&name)?, &table, &change).await;
            // Files that no snapshot refers to are no write, but a swap whose answer was lost may be.
            if swap.as_ref().map_or_else(Error::is_transient, |swap| *swap == Swap::Done) {
                writes.record();
            }
            swap
        };
        // A backfill's runs all commit to one table, so a conflict gets far more tries than a fault.
        let mut pauses = backon::BackoffBuilder::build(
            ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(20))
                .with_max_delay(Duration::from_millis(500))
                .with_max_times(30)
                .with_jitter(),
        );
        let outcome = loop {
            match (attempt.retry(catalog::backoff()).when(Error::is_transient).await, pauses.next()) {
                (Ok(Swap::Conflict), Some(pause)) => tokio::time::sleep(pause).await,
                (Ok(Swap::Conflict), None) => {
                    break Err(Error::transient("other commits kept winning a conflict; run again"));
                }
                (outcome, _) => break outcome.map(drop),
            }
        };
        self.lake.forget(&self.asset);
        outcome.map_err(|error| error.at(format!("cannot commit to {name}")))
    }
}
