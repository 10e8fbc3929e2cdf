//! Iceberg's REST catalog.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::spec::{MAIN_BRANCH, TableMetadataBuildResult};
use iceberg::{NamespaceIdent, TableCreation, TableIdent, TableRequirement};
use reqwest::{Client, Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::http::{self, Answer};
use super::{Catalog, Stored, Swap, metadata_file, retrying};
use crate::error::{Context, Error, Result};
use crate::model::settings::Properties;
use crate::secrets::Secret;
use crate::tables::Table;
use crate::tables::storage::Storage;

type Config = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded {
    metadata_location: Option<String>,
    metadata: Value,
    config: Option<Config>,
    storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
struct StorageCredential {
    prefix: String,
    config: Config,
}

/// A client that renews its OAuth token, and uses the storage credentials that the server hands out.
pub struct Rest {
    client: Client,
    /// With the user's properties.
    storage: Arc<Storage>,
    /// With the server's defaults and overrides too.
    configured: OnceCell<Arc<Storage>>,
    token: Mutex<Option<Secret>>,
}

impl Rest {
    /// Sends nothing yet: the server's configuration is fetched on first use.
    pub fn new(storage: Arc<Storage>) -> Result<Self> {
        let token = storage.properties.get("token").map(|token| Secret::new(token.to_owned()));
        Ok(Self {
            client: http::client(&storage.properties)?,
            storage,
            configured: OnceCell::new(),
            token: Mutex::new(token),
        })
    }

    async fn configured(&self) -> Result<&Arc<Storage>> {
        let own = &self.storage.properties;
        let fetch = || async {
            let mut url = endpoint(own, &["config"])?;
            if let Some(warehouse) = own.get("warehouse") {
                url.query_pairs_mut().append_pair("warehouse", warehouse);
            }
            let answer = self.send(Method::GET, &url, None).await?;
            let body: Value = if answer.status.is_success() { answer.json()? } else { return Err(answer.error()) };
            let [defaults, overrides] =
                ["defaults", "overrides"].map(|key| Config::deserialize(&body[key]).unwrap_or_default());
            Ok(Storage::new(Properties(defaults).with(own.0.clone()).with(overrides)))
        };
        self.configured.get_or_try_init(fetch).await
    }

    /// `None` when the server answers `tolerated`.
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        body: Option<&Value>,
        tolerated: StatusCode,
    ) -> Result<Option<Answer>> {
        let properties = &self.configured().await?.properties;
        let mut url = endpoint(properties, &[])?;
        // A prefix comes encoded, and may have slashes of its own.
        if let Some(prefix) = properties.get("prefix") {
            url.set_path(&format!("{}/{}", url.path(), prefix.trim_matches('/')));
        }
        url.path_segments_mut().map_err(|()| Error::invalid("catalog.uri is not an HTTP URL"))?.extend(path);
        match self.send(method, &url, body).await? {
            answer if answer.status.is_success() => Ok(Some(answer)),
            answer if answer.status == tolerated => Ok(None),
            answer => Err(answer.error()),
        }
    }

    /// A request that was refused did nothing, so even a commit can be sent again with a new token.
    async fn send(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Answer> {
        let mut refused = None;
        loop {
            let token = self.token(refused.as_ref()).await?;
            let mut request = self.request(method.clone(), url.clone());
            if let Some(token) = &token {
                request = request.bearer_auth(token.expose());
            }
            let answer = http::send(if let Some(body) = body { request.json(body) } else { request }).await?;
            let expired =
                matches!(answer.status.as_u16(), 401 | 419) && self.storage.properties.get("credential").is_some();
            if !expired || refused.is_some() {
                return Ok(answer);
            }
            refused = token;
        }
    }

    fn request(&self, method: Method, url: Url) -> reqwest::RequestBuilder {
        let mut headers = BTreeMap::from([("x-iceberg-access-delegation".to_owned(), "vended-credentials")]);
        let own = self.storage.properties.0.iter();
        headers
            .extend(own.filter_map(|(key, value)| Some((key.strip_prefix("header.")?.to_lowercase(), value.as_str()))));
        headers.into_iter().fold(self.client.request(method, url), |request, (name, value)| request.header(name, value))
    }

    /// The current token, replaced first if it is the one that was `refused`.
    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>> {
        let properties = &self.storage.properties;
        let mut token = self.token.lock().await;
        if let Some(credential) = properties.get("credential").filter(|_| token.is_none() || token.as_ref() == refused)
        {
            let mut form =
                vec![("grant_type", "client_credentials"), ("scope", properties.get("scope").unwrap_or("catalog"))];
            form.extend(match credential.split_once(':') {
                Some((id, secret)) => vec![("client_id", id), ("client_secret", secret)],
                None => vec![("client_secret", credential)],
            });
            form.extend(["audience", "resource"].into_iter().filter_map(|key| Some((key, properties.get(key)?))));
            let url = match properties.get("oauth2-server-uri") {
                Some(uri) => Url::parse(uri).or_invalid("catalog.oauth2-server-uri")?,
                None => endpoint(properties, &["oauth", "tokens"])?,
            };
            let answer = http::send(self.request(Method::POST, url).form(&form)).await?;
            let Some(granted) = answer.json::<Value>().unwrap_or_default()["access_token"].as_str().map(str::to_owned)
            else {
                let message =
                    format!("the OAuth server answered {} with no token; check catalog.credential", answer.status);
                return Err(Error::new(answer.error().kind, message));
            };
            *token = Some(Secret::new(granted));
        }
        Ok(token.clone())
    }
}

fn endpoint(properties: &Properties, path: &[&str]) -> Result<Url> {
    let base = properties.get("uri").unwrap_or_default().trim_end_matches('/');
    Url::parse(&[&[base, "v1"], path].concat().join("/")).or_invalid("catalog.uri")
}

#[async_trait]
impl Catalog for Rest {
    async fn load(&self, table: &TableIdent) -> Result<Option<Stored>> {
        let path = ["namespaces", &table.namespace.to_url_string(), "tables", &table.name];
        let Some(answer) = retrying(|| self.call(Method::GET, &path, None, StatusCode::NOT_FOUND)).await? else {
            return Ok(None);
        };
        let Loaded { metadata_location, metadata, config, storage_credentials } = answer.json()?;
        let metadata = metadata_file::parse(&metadata)?;
        let vended = storage_credentials
            .into_iter()
            .flatten()
            .filter(|credential| metadata.location().starts_with(credential.prefix.trim_end_matches('/')));
        let vended = vended.max_by_key(|credential| credential.prefix.len()).map(|credential| credential.config);
        let shared = self.configured().await?;
        let properties = shared.properties.with(config.into_iter().chain(vended).flatten());
        let storage = if properties == shared.properties { shared.clone() } else { Storage::new(properties) };
        Ok(Some(Stored { metadata, location: metadata_location.unwrap_or_default(), storage }))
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

    async fn create(&self, table: &TableIdent, creation: TableCreation) -> Result<()> {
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
        let base = &base.metadata;
        let requirements = [
            TableRequirement::UuidMatch { uuid: base.uuid() },
            TableRequirement::RefSnapshotIdMatch { r#ref: MAIN_BRANCH.into(), snapshot_id: base.current_snapshot_id() },
            TableRequirement::CurrentSchemaIdMatch { current_schema_id: base.current_schema_id() },
            TableRequirement::DefaultSpecIdMatch { default_spec_id: base.default_partition_spec_id() },
        ];
        let body = json!({"identifier": table, "requirements": requirements, "updates": change.changes});
        let path = ["namespaces", &table.namespace.to_url_string(), "tables", &table.name];
        let answer = self.call(Method::POST, &path, Some(&body), StatusCode::CONFLICT).await?;
        Ok(answer.map_or(Swap::Conflict, |_| Swap::Done))
    }
}
