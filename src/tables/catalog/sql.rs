//! The SQL catalog that PyIceberg and Iceberg's JDBC catalog share, on SQLite or PostgreSQL.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::spec::TableMetadataBuildResult;
use iceberg::{NamespaceIdent, TableCreation, TableIdent};
use sqlx::{AnyConnection, Connection, Row};
use tokio::sync::Mutex;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use url::Url;

use super::{Catalog, Stored, Swap, metadata_file, retrying};
use crate::error::{Context, Error, Result};
use crate::model::deadline;
use crate::secrets::{self, Secret};
use crate::tables::Table;
use crate::tables::storage::Storage;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
        PRIMARY KEY (catalog_name, table_namespace, table_name));
    CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL,
        property_value VARCHAR(1000) NOT NULL, PRIMARY KEY (catalog_name, namespace, property_key))";

const LOAD: &str =
    "SELECT metadata_location FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
const LIST: &str = "SELECT table_name FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2";
const NAMESPACE_LOCATION: &str = "SELECT property_value FROM iceberg_namespace_properties \
    WHERE catalog_name = $1 AND namespace = $2 AND property_key = 'location'";
const ADD_NAMESPACE: &str = "INSERT INTO iceberg_namespace_properties \
    (catalog_name, namespace, property_key, property_value) \
    VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING";
/// `iceberg_type` stays null, which every client reads as a table: older catalogs lack the column.
const ADD_TABLE: &str = "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) \
    VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
const SWAP: &str = "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5 \
    WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $5 \
    RETURNING table_name";

/// A catalog in a database, on one connection that is reopened after a failure.
pub struct Sql {
    name: String,
    url: Secret,
    /// The URI as messages show it.
    shown: String,
    connection: Mutex<Option<AnyConnection>>,
    storage: Arc<Storage>,
}

impl Sql {
    /// Connects on first use, but fails at once if a SQLite file is missing.
    pub fn new(name: &str, storage: Arc<Storage>) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let uri = storage.properties.get("uri").unwrap_or_default();
        let (scheme, rest) = uri.split_once("://").unwrap_or_default();
        // SQLAlchemy's forms: a driver may follow the scheme, and a SQLite path follows a third slash.
        let url = if scheme.starts_with("sqlite") {
            let path = rest.strip_prefix('/').unwrap_or(rest).split('?').next().unwrap_or_default();
            if !Path::new(path).is_file() {
                return Err(Error::invalid(format!(
                    "catalog.uri: there is no SQLite catalog at {path}; \
                     an absolute path takes four slashes, as in sqlite:////data/catalog.db"
                )));
            }
            sqlite_url(Path::new(path), "rw")?
        } else {
            format!("postgres://{rest}")
        };
        Ok(Self {
            name: name.into(),
            url: Secret::uri(url),
            shown: secrets::redact_uri(uri),
            connection: Mutex::default(),
            storage,
        })
    }

    /// Each row's first column. `$1` is the catalog's name. A connection that fails is not used again.
    async fn query(&self, sql: &'static str, values: &[&str]) -> Result<Vec<String>> {
        let mut slot = self.connection.lock().await;
        let attempt = async {
            let mut connection = match slot.take() {
                Some(connection) => connection,
                None => AnyConnection::connect(self.url.expose()).await?,
            };
            let query = values
                .iter()
                .fold(sqlx::query(sql).bind(self.name.clone()), |query, value| query.bind(value.to_string()));
            let rows = query.fetch_all(&mut connection).await?;
            *slot = Some(connection);
            rows.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<_>>()
        };
        // SQLite's worker thread would hold our span open past the end of the step, and lose it from the trace.
        let server = format!("catalog {}", self.shown);
        let answer = deadline::within(&server, attempt.with_subscriber(NoSubscriber::new())).await?;
        answer.map_err(|error| classify(error).at(server))
    }

    async fn query_with_retries(&self, sql: &'static str, values: &[&str]) -> Result<Vec<String>> {
        retrying(|| self.query(sql, values)).await
    }
}

#[async_trait]
impl Catalog for Sql {
    async fn load(&self, table: &TableIdent) -> Result<Option<Stored>> {
        metadata_file::load(&self.storage, || self.pointer(table)).await
    }

    async fn pointer(&self, table: &TableIdent) -> Result<Option<String>> {
        Ok(self.query_with_retries(LOAD, &[&table.namespace.to_string(), &table.name]).await?.pop())
    }

    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<String>> {
        self.query_with_retries(LIST, &[&namespace.to_string()]).await
    }

    async fn create(&self, table: &TableIdent, creation: TableCreation) -> Result<()> {
        let namespace = table.namespace.to_string();
        let parent = self.query(NAMESPACE_LOCATION, &[&namespace]).await?.pop();
        let location = metadata_file::create(&self.storage, creation, parent, &namespace).await?;
        self.query(ADD_NAMESPACE, &[&namespace]).await?;
        self.query(ADD_TABLE, &[&namespace, &table.name, &location]).await.map(drop)
    }

    async fn swap(&self, table: &TableIdent, base: &Table, change: &TableMetadataBuildResult) -> Result<Swap> {
        let location = metadata_file::write_next(base, &change.metadata).await?;
        let swapped =
            self.query(SWAP, &[&table.namespace.to_string(), &table.name, &location, &base.metadata_location]).await?;
        if swapped.is_empty() {
            return Ok(Swap::Conflict);
        }
        metadata_file::remove_expired(base, change).await;
        Ok(Swap::Done)
    }
}

/// Makes an empty catalog, or leaves the one that is there.
pub async fn create_sqlite(path: &Path) -> Result<()> {
    sqlx::any::install_default_drivers();
    let mut connection = AnyConnection::connect(&sqlite_url(path, "rwc")?).await.or_invalid(path.display())?;
    sqlx::raw_sql(SCHEMA).execute(&mut connection).await.map(drop).or_invalid(path.display())
}

fn sqlite_url(path: &Path, mode: &str) -> Result<String> {
    let absolute = std::path::absolute(path).or_invalid(path.display())?;
    let url = Url::from_file_path(absolute).map_err(|()| Error::invalid("not a usable path").at(path.display()))?;
    Ok(format!("sqlite://{}?mode={mode}", url.path()))
}

fn classify(error: sqlx::Error) -> Error {
    match &error {
        sqlx::Error::Database(cause) => {
            let code = cause.code().unwrap_or_default();
            let passing = match code.len() {
                // SQLSTATE classes: connection, rollback, resources, operator.
                5 => ["08", "40", "53", "57"].iter().any(|class| code.starts_with(class)),
                // SQLITE_BUSY and SQLITE_LOCKED, with their extended forms.
                _ => code.parse::<u32>().is_ok_and(|code| matches!(code & 0xff, 5 | 6)),
            };
            if passing {
                Error::transient(cause.message())
            } else {
                Error::invalid(format!("{}; check catalog.uri and its user's rights", cause.message()))
            }
        }
        sqlx::Error::Configuration(_) => {
            Error::invalid("catalog.uri is not valid; percent-encode special characters in the password")
        }
        sqlx::Error::Io(_) | sqlx::Error::Protocol(_) => Error::transient(error),
        _ => Error::invalid(error),
    }
}
