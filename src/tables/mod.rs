//! Iceberg tables: find them in a catalog, read one partition, replace one partition.
//!
//! iceberg-rust supplies the format: metadata, manifests and transforms. Its catalogs cannot overwrite, and its
//! reader drops dictionaries and decodes on one core, so the clients and the reader here are ours.

mod aws;
mod catalog;
mod manifests;
mod partition;
mod read;
mod storage;
mod table;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::join_all;
use indicatif::ProgressBar;
use itertools::Itertools;

use catalog::Catalog;
pub use catalog::create_sqlite;
pub use table::Table;
pub use write::Target;

use crate::error::{Error, Result};
use crate::model::settings::Settings;
use crate::model::{Asset, ColumnKind, Day, Inputs, Rows, Select, Warnings, words};

/// One market's tables. Each is loaded once, so that all its reads see one snapshot.
pub struct Lake {
    settings: Arc<Settings>,
    catalog: Box<dyn Catalog>,
    loaded: Mutex<HashMap<Asset, Arc<Table>>>,
    snapshots_read: Mutex<BTreeMap<String, Option<String>>>,
    warnings: Warnings,
    progress: ProgressBar,
}

impl Lake {
    /// Connects on first use.
    pub fn new(settings: Arc<Settings>, warnings: Warnings, progress: ProgressBar) -> Result<Self> {
        let catalog = catalog::open(&settings.catalog)?;
        Ok(Self { settings, catalog, loaded: Mutex::default(), snapshots_read: Mutex::default(), warnings, progress })
    }

    /// The snapshot id of every table that has been read. It is text because JSON readers round large numbers.
    pub fn snapshots(&self) -> BTreeMap<String, Option<String>> {
        self.snapshots_read.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `None` if the catalog has no such table.
    pub async fn find(&self, asset: &Asset) -> Result<Option<Arc<Table>>> {
        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = loaded().get(asset) {
            return Ok(Some(table.clone()));
        }
        let settings = self.settings.table(asset);
        let stored = self
            .catalog
            .load(&catalog::identifier(&settings.identifier)?)
            .await
            .map_err(|error| error.at(&settings.identifier))?;
        let table = stored.map(|stored| Arc::new(Table::new(asset.clone(), settings, stored)));
        Ok(table.map(|table| loaded().entry(asset.clone()).or_insert(table).clone()))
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
    pub async fn read(&self, selects: Vec<Select>, day: Day) -> Result<Inputs> {
        let (rows, problems) = self.read_what_can_be(selects, day).await;
        Error::all(problems)?;
        Ok(rows.into_iter().collect())
    }

    /// Like [`Self::read`], but returns the tables that can be read beside the problems found.
    #[tracing::instrument(name = "plan", skip_all)]
    pub async fn read_what_can_be(&self, selects: Vec<Select>, day: Day) -> (Vec<Rows>, Vec<Error>) {
        let planned = join_all(selects.into_iter().map(|select| self.rows(select, day))).await;
        let (rows, mut problems): (Vec<_>, Vec<_>) = planned.into_iter().partition_result();
        problems.extend(mismatched_ids(&rows));
        (rows, problems)
    }

    /// Starts fetching one table's rows for `day`, and records which snapshot they come from.
    pub async fn rows(&self, select: Select, day: Day) -> Result<Rows> {
        let table = self.table(&select.asset).await?;
        let snapshot = table.metadata.current_snapshot_id().map(|id| id.to_string());
        self.snapshots_read.lock().unwrap_or_else(PoisonError::into_inner).insert(table.name().to_owned(), snapshot);
        read::rows(table.clone(), select, day, self.warnings.clone(), self.progress.clone())
            .await
            .map_err(|error| error.at(&table))
    }

    /// The days that have rows. A table that does not exist has none.
    pub async fn days(&self, asset: &Asset) -> Result<BTreeSet<Day>> {
        match self.find(asset).await? {
            Some(table) => read::days(table.clone()).await.map_err(|error| error.at(&table)),
            None => Ok(BTreeSet::new()),
        }
    }

    async fn reload(&self, asset: &Asset) -> Result<Option<Arc<Table>>> {
        self.forget(asset);
        self.find(asset).await
    }

    fn forget(&self, asset: &Asset) {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner).remove(asset);
    }
}

/// `7` in one table and `"007"` in another would join to nothing, and look like a gap in the data.
fn mismatched_ids(tables: &[Rows]) -> Vec<Error> {
    let ids = tables.iter().flat_map(|rows| {
        let columns =
            rows.select.columns.iter().filter(|column| matches!(column.kind, ColumnKind::Id | ColumnKind::IdList));
        columns.filter_map(move |column| {
            Some((column.name.trim_end_matches('s'), (rows, &column.name, rows.id_type(&column.name).ok()?)))
        })
    });
    let joined =
        ids.filter(|(name, _)| name.ends_with("_id")).into_group_map().into_iter().sorted_by_key(|(name, _)| *name);
    joined
        .filter_map(|(_, uses)| {
            let (first, name, expected) = uses.first()?;
            let (other, other_name, found) = uses.iter().find(|(.., found)| found != expected)?;
            Some(Error::invalid(format!(
                "{name} is {expected} in {}, but {other_name} is {found} in {}; \
                 give them one type, with a CAST under tables.{}.columns",
                first.table, other.table, other.select.asset
            )))
        })
        .collect()
}
