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
use crate::model::settings::Deployment;
use crate::model::{Asset, Day};

const DEPLOYMENT_PROPERTY: &str = "forecourt.deployment";

/// A table that may be written. Nothing has been yet, and the table may not exist.
pub struct Target<'a> {
    lake: &'a Lake,
    asset: Asset,
    /// Our columns, without the partition column.
    schema: Schema,
    layout: Layout,
}

impl Lake {
    /// Checks that the asset's table can take `schema` from this deployment, and writes nothing.
    pub async fn target(&self, asset: &Asset, schema: Schema) -> Result<Target<'_>> {
        let layout = match self.find(asset).await? {
            Some(table) => self
                .check_writable(&table)
                .and_then(|()| Layout::of(&table, &schema))
                .map_err(|error| error.at(&table))?,
            None => Layout::for_new_table(&self.settings.table(asset), &schema).map_err(|error| error.at(asset))?,
        };
        Ok(Target { lake: self, asset: asset.clone(), schema, layout })
    }

    fn check_writable(&self, table: &Table) -> Result<()> {
        let ours = self.settings.deployment;
        if let Some(owner) = table.property(DEPLOYMENT_PROPERTY).filter(|owner| *owner != ours.to_string()) {
            return Err(Error::refused(format!(
                "it belongs to the {owner} deployment, and this is {ours}; \
                 give a branch its own table with tables.{}.identifier, or correct `deployment`",
                table.asset
            )));
        }
        if table.metadata.format_version() > FormatVersion::V2 {
            return Err(Error::invalid("writing format version 3 is not supported; write to a version 2 table"));
        }
        Ok(())
    }
}

impl Target<'_> {
    /// Makes `batches` the rows of `day`, and returns the snapshot's id. If a batch is an error, nothing is written.
    pub async fn replace(&self, day: Day, batches: impl ParallelIterator<Item = Result<RecordBatch>>) -> Result<i64> {
        let encoded = tracing::info_span!("compute")
            .in_scope(|| tokio::task::block_in_place(|| encode::day(&self.layout, day, batches)))?;
        self.write(day, encoded).await
    }

    #[tracing::instrument(skip_all, fields(asset = %self.asset))]
    async fn write(&self, day: Day, encoded: Vec<encode::Encoded>) -> Result<i64> {
        self.lake.progress.set_message(format!("writing {}", self.asset));
        let table = self.existing_or_created().await?;
        let files = encode::upload(&table, encoded).await.map_err(|error| error.at(&table))?;
        // Every attempt uses this id, so one whose answer was lost is recognised instead of repeated.
        let snapshot_id = (uuid::Uuid::new_v4().as_u64_pair().1 >> 1).cast_signed();
        let stage = async |table: &Arc<Table>| {
            if table.metadata.snapshot_by_id(snapshot_id).is_some() {
                return Ok(None);
            }
            if !self.layout.fits(&Layout::of(table, &self.schema)?) {
                return Err(Error::transient("its columns changed while this run was writing; run again"));
            }
            let mut change = stage::overwrite(table, day, &files, snapshot_id).await?;
            // A table that someone else made is stamped only by prod, so that a branch cannot lock prod out of it.
            if self.lake.settings.deployment == Deployment::Prod && table.property(DEPLOYMENT_PROPERTY).is_none() {
                change = change.set_properties(self.stamp())?;
            }
            Ok(Some(change.build()?))
        };
        self.commit(stage).await.map(|()| snapshot_id)
    }

    /// Commits one table property, and creates the table first if it is missing.
    pub async fn set_property(&self, key: &str, value: &str) -> Result<()> {
        self.existing_or_created().await?;
        let stage = async |table: &Arc<Table>| {
            let change = table.metadata.clone().into_builder(Some(table.metadata_location.clone()));
            Ok(Some(change.set_properties(HashMap::from([(key.to_owned(), value.to_owned())]))?.build()?))
        };
        self.commit(stage).await
    }

    fn stamp(&self) -> HashMap<String, String> {
        HashMap::from([(DEPLOYMENT_PROPERTY.to_owned(), self.lake.settings.deployment.to_string())])
    }

    async fn existing_or_created(&self) -> Result<Arc<Table>> {
        if let Some(table) = self.lake.find(&self.asset).await? {
            return Ok(table);
        }
        let name = self.lake.settings.table(&self.asset).identifier;
        let identifier = catalog::identifier(&name)?;
        let create = || self.lake.catalog.create(&identifier, self.layout.creation(&identifier.name, self.stamp()));
        let created = create.retry(catalog::backoff()).when(Error::is_transient).await;
        // Catalogs report a lost race in many ways, so what counts is whether the table is there now.
        match self.lake.find(&self.asset).await? {
            Some(table) => self.lake.check_writable(&table).map_err(|error| error.at(&table)).map(|()| table),
            None => Err(created
                .err()
                .unwrap_or(Error::transient("it is missing just after it was created"))
                .at(format!("cannot create {name}"))),
        }
    }

    /// Stages on the newest metadata and swaps, until that works or `stage` finds the change already there.
    #[tracing::instrument(skip_all)]
    async fn commit(&self, stage: impl AsyncFn(&Arc<Table>) -> Result<Option<TableMetadataBuildResult>>) -> Result<()> {
        let name = self.lake.settings.table(&self.asset).identifier;
        let attempt = || async {
            let table = self
                .lake
                .reload(&self.asset)
                .await?
                .ok_or_else(|| Error::transient("it was dropped while this run was writing"))?;
            self.lake.check_writable(&table)?;
            let Some(change) = stage(&table).await? else { return Ok(Swap::Done) };
            self.lake.catalog.swap(&catalog::identifier(&name)?, &table, &change).await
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
