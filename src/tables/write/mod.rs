//! Replaces one day of a table in one `overwrite` commit.

mod commit;
mod encode;
mod layout;
mod snapshot;
mod stage;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use backon::Retryable;
use futures::future::join;
use rayon::prelude::*;

use layout::Layout;
pub use stage::overwrite;

use super::{Lake, Table, catalog};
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
                self.check_writable(&table).map_err(|error| error.at(&table))?;
                Layout::of(&table, &schema).await.map_err(|error| error.at(&table))?
            }
            None => Layout::for_new_table(&self.settings.table(asset), &schema).map_err(|error| error.at(asset))?,
        };
        Ok(Target { lake: self.clone(), asset: asset.clone(), schema, layout })
    }

    /// Opens the manifests that a read of `days` or a commit to them will need, so that neither waits for them later.
    /// A fault is left for that read or commit to meet.
    pub async fn read_ahead(&self, asset: &Asset, days: &BTreeSet<Day>) {
        if let Ok(Some(table)) = self.find(asset).await {
            drop(stage::read_ahead(&table, days).await);
        }
    }

    fn check_writable(&self, table: &Table) -> Result<()> {
        self.check_owner(table)?;
        match catalog::foreign_columns(&table.json).next() {
            Some((_, kind)) => Err(Error::invalid(format!(
                "it has a column of the type {kind}, which cannot be written; \
                 set tables.{}.identifier to another table",
                table.asset
            ))),
            None => Ok(()),
        }
    }
}

impl Staged {
    /// Replaces the day's rows and sets `properties`, in one commit. Returns the snapshot's id.
    pub async fn commit(self, properties: HashMap<String, String>, writes: &Writes) -> Result<i64> {
        let day = self.day;
        self.write(Some(day), properties, writes).await
    }

    /// Adds the rows to those that the day has.
    pub async fn append(self, writes: &Writes) -> Result<()> {
        self.write(None, HashMap::new(), writes).await.map(drop)
    }

    #[tracing::instrument(name = "write", skip_all, fields(asset = %self.target.asset))]
    async fn write(self, replaced: Option<Day>, properties: HashMap<String, String>, writes: &Writes) -> Result<i64> {
        let Self { target, day, files } = self;
        target.lake.progress.set_message(format!("writing {}", target.asset));
        target.create_if_missing(writes).await?;
        let (snapshot_id, stored) = (new_snapshot_id(), OnceCell::<Vec<_>>::new());
        let stage = async |table: &Arc<Table>| {
            if table.metadata.snapshot_by_id(snapshot_id).is_some() {
                return Ok(None);
            }
            if !target.layout.fits(&Layout::of(table, &target.schema).await?) {
                return Err(Error::transient("its columns changed while this run was writing; run again"));
            }
            // Prod does not add to a day that a branch wrote, which it would then never trust.
            let replaced = replaced.or((!target.lake.trusts(table, day)).then_some(day));
            let days = replaced.into_iter().collect();
            let change = match stored.get() {
                Some(files) => overwrite(table, &days, files, snapshot_id).await?,
                // The data goes up beside the manifests that list it.
                None => {
                    let (files, upload) = encode::upload(table, &files)?;
                    let (change, uploaded) = join(overwrite(table, &days, &files, snapshot_id), upload).await;
                    uploaded?;
                    stored.get_or_init(|| files);
                    change?
                }
            };
            let mut all = target.lake.claim(table, replaced).await?;
            all.extend(properties.clone());
            Ok(Some(change.set_properties(all)?.build()?))
        };
        target.lake.commit(&target.asset, stage, writes).await?;
        Ok(snapshot_id)
    }
}

impl Target {
    /// Encodes `batches` as they come, on every core, and writes nothing.
    pub fn stage(self, day: Day, batches: impl ParallelIterator<Item = Result<RecordBatch>>) -> Result<Staged> {
        if let Some(column) = &self.layout.day_column {
            column.value(day).map_err(|error| error.at(self.lake.settings.table(&self.asset).identifier))?;
        }
        let files = tokio::task::block_in_place(|| encode::day(&self.layout, day, batches))?;
        Ok(Staged { target: self, day, files })
    }

    /// Sets one table property in a commit of its own, and creates the table if need be.
    pub async fn set_property(&self, key: &str, value: &str, writes: &Writes) -> Result<()> {
        self.create_if_missing(writes).await?;
        let stage = async |table: &Arc<Table>| {
            let mut properties = self.lake.claim(table, None).await?;
            properties.insert(key.to_owned(), value.to_owned());
            Ok(Some(table.change().set_properties(properties)?.build()?))
        };
        self.lake.commit(&self.asset, stage, writes).await
    }

    async fn create_if_missing(&self, writes: &Writes) -> Result<()> {
        if self.lake.find(&self.asset).await?.is_some() {
            return Ok(());
        }
        let name = self.lake.settings.table(&self.asset).identifier;
        let identifier = catalog::identifier(&name)?;
        let creation = || self.layout.creation(&identifier.name, self.lake.stamp());
        let create = || self.lake.catalog.create(&identifier, creation());
        let created = create.retry(catalog::backoff()).when(Error::is_worth_retrying).await;
        // Catalogs report a lost race in many ways, so what counts is whether the table is there now.
        let Some(table) = self.lake.find(&self.asset).await? else {
            let error = created.err().unwrap_or(Error::transient("it is missing just after it was created"));
            return Err(error.at(format!("cannot create {name}")));
        };
        self.lake.check_writable(&table).map_err(|error| error.at(&table))?;
        writes.record();
        Ok(())
    }
}

/// Every attempt at a commit uses one id, so one whose answer was lost is recognised instead of repeated.
pub fn new_snapshot_id() -> i64 {
    (uuid::Uuid::new_v4().as_u64_pair().1 >> 1).cast_signed()
}
