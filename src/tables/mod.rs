//! Iceberg tables: find them in a catalog, read one partition, replace one partition.
//!
//! iceberg-rust supplies the format: metadata, transforms and the writers of manifests. Its catalogs cannot overwrite,
//! and its reader drops dictionaries and decodes on one core, so the clients and the reader here are ours.

mod aws;
mod catalog;
mod constant;
mod day;
mod directory;
mod listing;
mod maintain;
mod manifests;
mod ownership;
mod read;
mod records;
mod storage;
mod table;
mod write;

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::join_all;
use indicatif::ProgressBar;
use itertools::Itertools;

use catalog::Catalog;
pub use catalog::create_sqlite;
use directory::ModelNames;
pub use maintain::Upkeep;
pub use records::Provenance;
pub use table::Table;
pub use write::{Staged, Target};

use crate::error::{Error, Result};
use crate::model::settings::Settings;
use crate::model::{Asset, Day, Expression, Inputs, Rows, Select, Snapshots, Warnings, words};

/// Where a table is kept. It is locked while the table loads, so that those who ask at once share one load.
type Slot = tokio::sync::Mutex<Option<Arc<Table>>>;

/// One market's tables. Each is loaded once, so that all its reads see one snapshot.
#[derive(Clone)]
pub struct Lake {
    settings: Arc<Settings>,
    catalog: Arc<dyn Catalog>,
    loaded: Arc<Mutex<HashMap<Asset, Arc<Slot>>>>,
    model_names: Arc<ModelNames>,
    snapshots_read: Arc<Mutex<Snapshots>>,
    warnings: Warnings,
    progress: ProgressBar,
}

impl Lake {
    /// Connects on first use.
    pub fn new(settings: Arc<Settings>, warnings: Warnings, progress: ProgressBar) -> Result<Self> {
        let catalog = catalog::open(&settings.catalog)?.into();
        let (loaded, model_names, snapshots_read) = Default::default();
        Ok(Self { settings, catalog, loaded, model_names, snapshots_read, warnings, progress })
    }

    /// The same tables, for a look at another day: neither its warnings nor its snapshots are this run's.
    pub fn aside(&self) -> Self {
        Self { warnings: Warnings::default(), snapshots_read: Arc::default(), ..self.clone() }
    }

    /// The snapshot id of every table that has been read.
    pub fn snapshots(&self) -> Snapshots {
        self.snapshots_read.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `None` if the catalog has no such table.
    pub async fn find(&self, asset: &Asset) -> Result<Option<Arc<Table>>> {
        let mut slot = self.slot(asset).lock_owned().await;
        if slot.is_none() {
            *slot = self.load(asset).await?.map(Arc::new);
        }
        Ok(slot.clone())
    }

    /// Like [`Self::find`], but a missing table is an error that lists the tables in its namespace.
    pub async fn table(&self, asset: &Asset) -> Result<Arc<Table>> {
        if let Some(table) = self.find(asset).await? {
            return Ok(table);
        }
        let name = self.settings.table(asset).identifier;
        let namespace = catalog::identifier(&name)?.namespace;
        let found = words::some_of(self.catalog.list(&namespace).await?.into_iter().sorted());
        Err(Error::invalid(format!(
            "table {name} ({asset}) does not exist in catalog `{}`. Tables found in {namespace}: {found}. \
             Check `oem`, `market` and catalog.name, or set tables.{asset}.identifier",
            self.settings.catalog.name
        )))
    }

    /// Checks every table and column, and starts fetching them all.
    #[tracing::instrument(name = "plan", skip_all)]
    pub async fn read(&self, selects: Vec<Select>, day: Day) -> Result<Inputs> {
        let planned = join_all(selects.into_iter().map(|select| self.rows(select, day))).await;
        let (rows, problems): (Vec<_>, Vec<_>) = planned.into_iter().partition_result();
        Error::all(problems.into_iter().chain(mismatched_ids(&rows)))?;
        Ok(rows.into_iter().collect())
    }

    /// Starts fetching one table's rows for `day`, and records which snapshot they come from.
    pub async fn rows(&self, select: Select, day: Day) -> Result<Rows> {
        self.rows_since(select, None, day).await
    }

    /// The same for the rows of several days, as if they were all the last one's. Any of them may be missing.
    pub async fn rows_of_days(&self, select: Select, days: RangeInclusive<Day>) -> Result<Rows> {
        self.rows_since(select, Some(*days.start()), *days.end()).await
    }

    async fn rows_since(&self, select: Select, since: Option<Day>, day: Day) -> Result<Rows> {
        let table = self.table(&select.asset).await?;
        let snapshot = table.metadata.current_snapshot_id().map(|id| id.to_string());
        self.snapshots_read.lock().unwrap_or_else(PoisonError::into_inner).insert(table.name().to_owned(), snapshot);
        read::rows(table.clone(), select, since, self.settings.today(day), self.warnings.clone(), self.progress.clone())
            .await
            .map_err(|error| error.at(&table))
    }

    /// `days` in as few spans as can each be read at once. SQL that asks for the date needs a read for each day, and a
    /// table with no day column has no earlier days.
    pub fn spans(&self, asset: &Asset, days: RangeInclusive<Day>) -> Vec<RangeInclusive<Day>> {
        let settings = self.settings.table(asset);
        if days.is_empty() || settings.partition_column.is_none() {
            Vec::new()
        } else if settings.columns.values().any(Expression::asks_for_the_date) {
            days.start().iter_days().take_while(|day| days.contains(day)).map(|day| day..=day).collect()
        } else {
            vec![days]
        }
    }

    /// The days that have rows. A table that does not exist has none.
    pub async fn days(&self, asset: &Asset) -> Result<BTreeSet<Day>> {
        match self.find(asset).await? {
            Some(table) => read::days(table.clone()).await.map_err(|error| error.at(&table)),
            None => Ok(BTreeSet::new()),
        }
    }

    async fn load(&self, asset: &Asset) -> Result<Option<Table>> {
        let settings = self.settings.table(asset);
        let stored = self.catalog.load(&catalog::identifier(&settings.identifier)?).await;
        let stored = stored.map_err(|error| error.at(&settings.identifier))?;
        Ok(stored.map(|stored| Table::new(asset.clone(), settings, self.settings.timezone, stored)))
    }

    /// The table as it is now. Usually that is as it was, and then none of its files is read again.
    async fn reload(&self, asset: &Asset) -> Result<Option<Arc<Table>>> {
        let Some(before) = self.forget(asset).await else { return self.find(asset).await };
        let pointer = self.catalog.pointer(&catalog::identifier(before.name())?).await;
        let table = if pointer.map_err(|error| error.at(before.name()))?.as_ref() == Some(&before.metadata_location) {
            before
        } else {
            let Some(mut table) = self.load(asset).await? else { return Ok(None) };
            if table.metadata == before.metadata {
                table.listing = before.listing.clone();
            }
            table.into()
        };
        *self.slot(asset).lock().await = Some(table.clone());
        Ok(Some(table))
    }

    fn slot(&self, asset: &Asset) -> Arc<Slot> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner).entry(asset.clone()).or_default().clone()
    }

    async fn forget(&self, asset: &Asset) -> Option<Arc<Table>> {
        self.slot(asset).lock().await.take()
    }
}

/// `7` in one table and `"007"` in another would join to nothing, and look like a gap in the data.
fn mismatched_ids(tables: &[Rows]) -> Vec<Error> {
    let mut first_uses = HashMap::new();
    let mut problems = Vec::new();
    for rows in tables {
        for column in &rows.select.columns {
            let (Some(id), Ok(found)) = (column.joins_on(), rows.id_type(&column.name)) else { continue };
            let (first, name, expected) = *first_uses.entry(id).or_insert((rows, &column.name, found));
            if found != expected {
                problems.push((
                    id,
                    Error::invalid(format!(
                        "{name} is {expected} in {}, but {} is {found} in {}; \
                     give them one type, with a CAST under tables.{}.columns",
                        first.table, column.name, rows.table, rows.select.asset
                    )),
                ));
            }
        }
    }
    problems.into_iter().unique_by(|(id, _)| *id).map(|(_, problem)| problem).collect()
}
