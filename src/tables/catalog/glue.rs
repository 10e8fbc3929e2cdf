//! AWS Glue, through its JSON API: six calls do not earn an SDK that takes minutes to compile.

use std::sync::Arc;

use async_trait::async_trait;
use iceberg::spec::{Schema, TableMetadataBuildResult};
use iceberg::{NamespaceIdent, TableCreation, TableIdent};
use reqwest::Client;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

use super::{Catalog, Stored, Swap, http, metadata_file, retrying};
use crate::error::{Context, Error, Result};
use crate::tables::Table;
use crate::tables::aws::Aws;
use crate::tables::storage::Storage;

const NOT_FOUND: &str = "EntityNotFoundException";
const EXISTS: &str = "AlreadyExistsException";
const CONFLICT: &str = "ConcurrentModificationException";
const PASSING: [&str; 3] = ["ThrottlingException", "OperationTimeoutException", CONFLICT];

/// What `UpdateTable` would erase if it were not sent back.
const KEPT: [&str; 8] =
    ["Name", "Description", "Owner", "Retention", "StorageDescriptor", "PartitionKeys", "TableType", "Parameters"];

/// A catalog that keeps the location of each table's metadata in the Glue table's parameters.
pub struct Glue {
    client: Client,
    aws: OnceCell<Aws>,
    storage: Arc<Storage>,
}

impl Glue {
    /// Sends nothing yet: the region and credentials are resolved on first use.
    pub fn new(storage: Arc<Storage>) -> Result<Self> {
        Ok(Self { client: http::client(&storage.properties)?, aws: OnceCell::new(), storage })
    }

    /// `None` when Glue answers with the `tolerated` exception.
    async fn call(&self, action: &str, mut body: Value, tolerated: &str) -> Result<Option<Value>> {
        let properties = &self.storage.properties;
        let aws = self.aws.get_or_init(|| Aws::new(properties, "glue")).await;
        let url = aws.endpoint.clone().unwrap_or_else(|| format!("https://glue.{}.amazonaws.com", aws.region));
        let url = url::Url::parse(&url).or_invalid("catalog.glue.endpoint")?;
        if let Some(id) = properties.get("glue.id") {
            body["CatalogId"] = id.into();
        }

        let request = self.client.post(url).body(body.to_string());
        let request = request
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("AWSGlue.{action}"));
        let answer = http::send(request, Some((aws, "glue"))).await?;

        let reply: Value = answer.json().unwrap_or_default();
        match reply["__type"].as_str().and_then(|name| name.rsplit('#').next()).unwrap_or_default() {
            _ if answer.status.is_success() => Ok(Some(reply)),
            exception if exception == tolerated => Ok(None),
            exception if PASSING.contains(&exception) => Err(Error::transient(answer.error())),
            // Its message repeats the signed request, with the session token.
            "InvalidSignatureException" => {
                Err(Error::invalid("Glue rejected the signature; check the AWS credentials and glue.region"))
            }
            exception => Err(answer.error().at(format!("Glue {action} {exception}").trim_end())),
        }
    }

    async fn entry(&self, table: &TableIdent) -> Result<Option<Value>> {
        let body = json!({"DatabaseName": table.namespace.to_string(), "Name": table.name});
        Ok(retrying(|| self.call("GetTable", body.clone(), NOT_FOUND)).await?.map(|mut reply| reply["Table"].take()))
    }
}

#[async_trait]
impl Catalog for Glue {
    async fn load(&self, table: &TableIdent) -> Result<Option<Stored>> {
        metadata_file::load(&self.storage, || self.pointer(table)).await
    }

    async fn pointer(&self, table: &TableIdent) -> Result<Option<String>> {
        let Some(entry) = self.entry(table).await? else { return Ok(None) };
        let location = entry["Parameters"]["metadata_location"].as_str().map(str::to_owned);
        location.map(Some).ok_or_else(|| Error::invalid("Glue has this table, but it is not an Iceberg table"))
    }

    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<String>> {
        let body = json!({"DatabaseName": namespace.to_string()});
        let reply = retrying(|| self.call("GetTables", body.clone(), NOT_FOUND)).await?.unwrap_or_default();
        Ok(reply["TableList"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|table| table["Name"].as_str())
            .map(Into::into)
            .collect())
    }

    async fn create(&self, table: &TableIdent, creation: TableCreation) -> Result<()> {
        let name = table.namespace.to_string();
        let database = self.call("GetDatabase", json!({"Name": name}), NOT_FOUND).await?;
        let parent = database.as_ref().and_then(|reply| reply["Database"]["LocationUri"].as_str()).map(str::to_owned);
        let columns = columns(&creation.schema);
        let location = metadata_file::create(&self.storage, creation, parent, &format!("{name}.db")).await?;
        if database.is_none() {
            self.call("CreateDatabase", json!({"DatabaseInput": {"Name": name}}), EXISTS).await?;
        }
        let input = json!({
            "Name": table.name,
            "TableType": "EXTERNAL_TABLE",
            "Parameters": {"table_type": "ICEBERG", "metadata_location": location},
            "StorageDescriptor": {
                "Columns": columns,
                "Location": location.rsplit_once("/metadata/").map(|(folder, _)| folder),
            },
        });
        self.call("CreateTable", json!({"DatabaseName": name, "TableInput": input}), EXISTS).await.map(drop)
    }

    async fn swap(&self, table: &TableIdent, base: &Table, change: &TableMetadataBuildResult) -> Result<Swap> {
        let location = metadata_file::write_next(base, &change.metadata).await?;
        let unchanged = |entry: &Value| entry["Parameters"]["metadata_location"] == base.metadata_location.as_str();
        let Some(entry) = self.entry(table).await?.filter(unchanged) else { return Ok(Swap::Conflict) };
        let kept = KEPT
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), entry.get(key).filter(|value| !value.is_null())?.clone())));
        let mut input = Value::Object(kept.collect::<Map<_, _>>());
        input["Parameters"]["metadata_location"] = location.into();
        input["Parameters"]["previous_metadata_location"] = base.metadata_location.clone().into();
        let skip_archive = self.storage.properties.get("glue.skip-archive").is_none()
            || self.storage.properties.is_on("glue.skip-archive");
        let body = json!({
            "DatabaseName": table.namespace.to_string(),
            "TableInput": input,
            "VersionId": entry["VersionId"],
            "SkipArchive": skip_archive,
        });
        let Some(_) = self.call("UpdateTable", body, CONFLICT).await? else { return Ok(Swap::Conflict) };
        metadata_file::remove_expired(base, change).await;
        Ok(Swap::Done)
    }
}

/// The columns as Glue's console shows them. Hive has another name for only one of the types that we write.
fn columns(schema: &Schema) -> Vec<Value> {
    let fields = schema.as_struct().fields().iter();
    fields
        .map(|field| json!({"Name": field.name, "Type": field.field_type.to_string().replace("long", "bigint")}))
        .collect()
}
