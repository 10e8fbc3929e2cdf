//! Metadata files, for the catalogs that hold only a pointer to one.

use std::io::Read;
use std::sync::Arc;

use iceberg::TableCreation;
use iceberg::spec::{FormatVersion, MAIN_BRANCH, TableMetadata, TableMetadataBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::Stored;
use crate::error::{Context, Error, Result};
use crate::tables::storage::Storage;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Types of format 3 that iceberg-rust cannot parse, even in a column that nobody reads.
const UNSUPPORTED_TYPES: [&str; 3] = ["unknown", "geometry", "geography"];

/// Loads a table from its metadata file, which may be gzipped.
pub async fn read(storage: &Arc<Storage>, location: String) -> Result<Stored> {
    let json = read_json(storage, &location).await?;
    let metadata = tokio::task::spawn_blocking(move || parse(&json)).await?.map_err(|error| error.at(&location))?;
    Ok(Stored { metadata, location, storage: storage.clone() })
}

async fn read_json(storage: &Storage, location: &str) -> Result<Value> {
    let (bytes, corrupt) =
        (storage.read(location).await?, format!("{location} is corrupt, or is not Iceberg table metadata"));
    let mut unzipped = Vec::new();
    if bytes.starts_with(&GZIP_MAGIC) {
        flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut unzipped).or_invalid(&corrupt)?;
    }
    serde_json::from_slice(if unzipped.is_empty() { &bytes } else { &unzipped }).or_invalid(corrupt)
}

/// The library says only that no format version matched, so this looks for the reason.
pub fn parse(json: &Value) -> Result<TableMetadata> {
    TableMetadata::deserialize(json).map_err(|error| {
        let schemas = json["schemas"].as_array().into_iter().flatten();
        let mut fields = schemas.filter_map(|schema| schema["fields"].as_array()).flatten();
        let is_unsupported = |kind: &str| UNSUPPORTED_TYPES.iter().any(|name| kind.starts_with(name));
        let unsupported = fields.find(|field| field["type"].as_str().is_some_and(is_unsupported));
        Error::invalid(match (json["format-version"].as_u64(), unsupported) {
            (Some(version @ 4..), _) => {
                format!("format version {version} is not supported; versions 1 to 3 can be read")
            }
            (_, Some(field)) => format!(
                "its column {} has the type {}, which is not supported; read from a table without it",
                field["name"], field["type"]
            ),
            _ => format!("not Iceberg table metadata that can be read: {error}"),
        })
    })
}

/// Writes the version after `previous`, and returns its location.
pub async fn write(storage: &Storage, metadata: &TableMetadata, previous: Option<&str>) -> Result<String> {
    let mut json = serde_json::to_value(metadata)?;
    // iceberg-rust forgets a format 1 table's tags and branches, and an expiry would then delete their files.
    if let Some(previous) = previous.filter(|_| metadata.format_version() == FormatVersion::V1)
        && let mut refs @ Value::Object(_) = read_json(storage, previous).await?["refs"].take()
    {
        if let Some(snapshot_id) = metadata.current_snapshot_id() {
            refs[MAIN_BRANCH]["snapshot-id"] = snapshot_id.into();
            refs[MAIN_BRANCH]["type"] = "branch".into();
        }
        json["refs"] = refs;
    }
    let number = |location: &str| location.rsplit('/').next()?.split('-').next()?.parse::<u32>().ok();
    let version = previous.and_then(number).map_or(0, |version| version + 1);
    let location = format!("{}/{version:05}-{}.metadata.json", metadata.metadata_location()?, uuid::Uuid::new_v4());
    storage.write(&location, json.to_string().into()).await?;
    Ok(location)
}

/// Writes a new table's first metadata, under its namespace's own location or else at `folder` in the warehouse.
pub async fn create(
    storage: &Storage,
    mut creation: TableCreation,
    namespace_location: Option<String>,
    folder: &str,
) -> Result<String> {
    let in_warehouse =
        storage.properties.get("warehouse").map(|warehouse| format!("{}/{folder}", warehouse.trim_end_matches('/')));
    let parent = namespace_location
        .or(in_warehouse)
        .ok_or_else(|| Error::invalid("there is nowhere to create it; set catalog.warehouse"))?;
    creation.location = Some(format!("{}/{}", parent.trim_end_matches('/'), creation.name));
    write(storage, &TableMetadataBuilder::from_table_creation(creation)?.build()?.metadata, None).await
}
