//! Iceberg's REST catalog.

mod session;
mod signer;

use std::sync::Arc;

use async_trait::async_trait;
use iceberg::spec::{MAIN_BRANCH, TableMetadataBuildResult};
use iceberg::{NamespaceIdent, TableCreation, TableIdent, TableRequirement};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use session::{Session, endpoint};

use super::http::Answer;
use super::{Catalog, Stored, Swap, metadata, retrying};
use crate::error::{Error, Result};
use crate::model::settings::Properties;
use crate::tables::Table;
use crate::tables::storage::Storage;

/// A client that uses the storage credentials, or the signer, that the server hands out.
pub struct Rest {
    session: Arc<Session>,
    /// With the server's defaults and overrides around the user's properties.
    configured: OnceCell<Arc<Storage>>,
}

impl Rest {
    /// Sends nothing yet: the server's configuration is fetched on first use.
    pub fn new(properties: Properties) -> Result<Self> {
        Ok(Self { session: Session::new(properties)?.into(), configured: OnceCell::new() })
    }

    async fn configured(&self) -> Result<&Arc<Storage>> {
        let own = &self.session.properties;
        let fetch = || async {
            let mut url = endpoint(own, &["config"])?;
            if let Some(warehouse) = own.get("warehouse") {
                url.query_pairs_mut().append_pair("warehouse", warehouse);
            }
            let answer = self.session.send(Method::GET, &url, None, None).await?;
            let body: Value = if answer.status.is_success() { answer.json()? } else { return Err(answer.error()) };
            let [defaults, overrides] = ["defaults", "overrides"].map(|key| Properties::from_json(&body[key]));
            let properties = defaults.with(own.0.clone()).with(overrides.0);
            let signer = signer::of(&properties, &self.session, None)?;
            Ok(Storage::delegated(properties, Vec::new(), signer))
        };
        self.configured.get_or_try_init(fetch).await
    }

    async fn url(&self, path: &[&str]) -> Result<Url> {
        let properties = &self.configured().await?.properties;
        let mut url = endpoint(properties, &[])?;
        // A prefix comes encoded, and may have slashes of its own.
        if let Some(prefix) = properties.get("prefix") {
            url.set_path(&format!("{}/{}", url.path(), prefix.trim_matches('/')));
        }
        url.path_segments_mut().map_err(|()| Error::invalid("catalog.uri is not an HTTP URL"))?.extend(path);
        Ok(url)
    }

    /// `None` when the server answers `tolerated`.
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        body: Option<&Value>,
        tolerated: StatusCode,
    ) -> Result<Option<Answer>> {
        match self.session.send(method, &self.url(path).await?, body, None).await? {
            answer if answer.status.is_success() => Ok(Some(answer)),
            answer if answer.status == tolerated => Ok(None),
            answer => Err(answer.error()),
        }
    }

    /// The token that the server gave out with a table, if it gave one.
    fn own_token<'a>(&self, of_table: &'a Properties) -> Option<&'a str> {
        of_table.get("token").filter(|&token| Some(token) != self.session.properties.get("token"))
    }

    async fn storage_of(&self, loaded: &Value) -> Result<Arc<Storage>> {
        let shared = self.configured().await?;
        let properties = shared.properties.with(Properties::from_json(&loaded["config"]).0);
        let credentials = loaded["storage-credentials"].as_array().into_iter().flatten();
        let vended: Vec<_> = credentials
            .filter_map(|it| Some((it["prefix"].as_str()?.to_owned(), Properties::from_json(&it["config"]))))
            .collect();
        if vended.is_empty() && properties == shared.properties {
            return Ok(shared.clone());
        }
        let signer = signer::of(&properties, &self.session, self.own_token(&properties))?;
        Ok(Storage::delegated(properties, vended, signer))
    }
}

#[async_trait]
impl Catalog for Rest {
    async fn load(&self, table: &TableIdent) -> Result<Option<Stored>> {
        let path = ["namespaces", &table.namespace.to_url_string(), "tables", &table.name];
        let Some(answer) = retrying(|| self.call(Method::GET, &path, None, StatusCode::NOT_FOUND)).await? else {
            return Ok(None);
        };
        let mut loaded: Value = answer.json()?;
        let (storage, location) =
            (self.storage_of(&loaded).await?, loaded["metadata-location"].as_str().map(Into::into));
        let json = loaded.get_mut("metadata").map(Value::take).unwrap_or_default();
        Ok(Some(Stored { metadata: metadata::parse(&json)?, json, location: location.unwrap_or_default(), storage }))
    }

    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<String>> {
        let path = ["namespaces", &namespace.to_url_string(), "tables"];
        let answer = retrying(|| self.call(Method::GET, &path, None, StatusCode::NOT_FOUND)).await?;
        let body: Value = answer.map(|answer| answer.json()).transpose()?.unwrap_or_default();
        Ok(body["identifiers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|table| table["name"].as_str())
            .map(Into::into)
            .collect())
    }

    async fn create(&self, table: &TableIdent, mut creation: TableCreation) -> Result<()> {
        // Left to choose, a server may make a format that the table's other readers lack.
        creation.properties.insert("format-version".into(), (creation.format_version as u8).to_string());
        let namespace = table.namespace.to_url_string();
        // Asked first, since a role may create tables but not namespaces.
        if self.call(Method::GET, &["namespaces", &namespace], None, StatusCode::NOT_FOUND).await?.is_none() {
            let body = json!({"namespace": table.namespace, "properties": {}});
            self.call(Method::POST, &["namespaces"], Some(&body), StatusCode::CONFLICT).await?;
        }
        let body = json!({
            "name": creation.name,
            "schema": creation.schema,
            "partition-spec": creation.partition_spec,
            "properties": creation.properties,
            "stage-create": false,
        });
        self.call(Method::POST, &["namespaces", &namespace, "tables"], Some(&body), StatusCode::CONFLICT)
            .await
            .map(drop)
    }

    async fn swap(&self, table: &TableIdent, base: &Table, change: &TableMetadataBuildResult) -> Result<Swap> {
        let (own_token, base) = (self.own_token(&base.storage.properties), &base.metadata);
        let requirements = [
            TableRequirement::UuidMatch { uuid: base.uuid() },
            TableRequirement::RefSnapshotIdMatch { r#ref: MAIN_BRANCH.into(), snapshot_id: base.current_snapshot_id() },
            TableRequirement::CurrentSchemaIdMatch { current_schema_id: base.current_schema_id() },
            TableRequirement::DefaultSpecIdMatch { default_spec_id: base.default_partition_spec_id() },
        ];
        let body = json!({"identifier": table, "requirements": requirements, "updates": change.changes});
        let path = ["namespaces", &table.namespace.to_url_string(), "tables", &table.name];
        let answer = self.session.send(Method::POST, &self.url(&path).await?, Some(&body), own_token).await?;
        // A commit to another branch uses up a sequence number and row ids, and breaks none of the requirements.
        let is_stale = || ["sequence number", "first-row-id"].iter().any(|it| answer.error().message.contains(it));
        match answer.status {
            status if status.is_success() => Ok(Swap::Done),
            StatusCode::CONFLICT => Ok(Swap::Conflict),
            StatusCode::BAD_REQUEST if is_stale() => Ok(Swap::Conflict),
            _ => Err(answer.error()),
        }
    }
}
