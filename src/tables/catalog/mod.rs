//! Catalogs. Each knows where a table's metadata is, and how to swap it atomically.

mod glue;
mod http;
mod metadata;
mod metadata_file;
mod rest;
mod sql;

use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use iceberg::spec::TableMetadataBuildResult;
use iceberg::{NamespaceIdent, TableCreation, TableIdent};

pub use metadata::foreign_columns;
pub use metadata_file::read_json;
pub use sql::create_sqlite;

use super::storage::Storage;
use super::table::{Stored, Table};
use crate::error::{Context, Error, Result};
use crate::model::settings::{CatalogSettings, CatalogType};

/// How an attempt to commit ended, when the catalog gave a clear answer.
#[derive(PartialEq, Eq)]
pub enum Swap {
    Done,
    /// Someone else committed first.
    Conflict,
}

/// What reading and writing need from a catalog, whether it is SQL, REST or Glue.
#[async_trait]
pub trait Catalog: Send + Sync {
    /// The table's current metadata. `None` if there is no such table.
    async fn load(&self, table: &TableIdent) -> Result<Option<Stored>>;

    /// Where that metadata is, from a catalog that can say so without handing all of it out.
    async fn pointer(&self, _table: &TableIdent) -> Result<Option<String>> {
        Ok(None)
    }

    /// Table names, to show when one is not found. A missing namespace has none.
    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<String>>;

    /// Creates the namespace too. Losing a race to create either is success.
    async fn create(&self, table: &TableIdent, creation: TableCreation) -> Result<()>;

    /// Tries once: after a transient error the change may or may not have landed.
    async fn swap(&self, table: &TableIdent, base: &Table, change: &TableMetadataBuildResult) -> Result<Swap>;
}

/// Picks the client for the configured type, without connecting.
pub fn open(settings: &CatalogSettings) -> Result<Box<dyn Catalog>> {
    let storage = Storage::new(settings.properties.clone());
    Ok(match settings.r#type {
        CatalogType::Sql => Box::new(sql::Sql::new(&settings.name, storage)?),
        CatalogType::Rest => Box::new(rest::Rest::new(settings.properties.clone())?),
        CatalogType::Glue => Box::new(glue::Glue::new(storage)?),
    })
}

/// Splits `namespace.table` at its dots. A namespace may have several levels.
pub fn identifier(name: &str) -> Result<TableIdent> {
    TableIdent::from_strs(name.split('.')).or_invalid(name)
}

/// About five seconds of tries. Longer outages are for the scheduler to wait out.
pub fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(5).with_jitter()
}

async fn retrying<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    attempt.retry(backoff().with_total_delay(Some(Duration::from_secs(6)))).when(Error::is_worth_retrying).await
}
