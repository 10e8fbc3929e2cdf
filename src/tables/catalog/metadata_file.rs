//! Metadata files, for the catalogs that hold only a pointer to one.

use std::io::Read;
use std::sync::Arc;

use iceberg::TableCreation;
use iceberg::spec::{TableMetadata, TableMetadataBuildResult, TableMetadataBuilder};
use serde_json::Value;

use super::{Stored, metadata};
use crate::error::{Context, Error, Result};
use crate::tables::Table;
use crate::tables::storage::Storage;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Loads the table whose current file `pointer` finds.
pub async fn load<F: Future<Output = Result<Option<String>>>>(
    storage: &Arc<Storage>,
    pointer: impl Fn() -> F,
) -> Result<Option<Stored>> {
    let mut current = pointer().await?;
    while let Some(location) = current {
        let error = match read_json(storage, &location).await {
            Ok(json) => {
                let parsed = tokio::task::spawn_blocking(move || metadata::parse(&json).map(|it| (it, json))).await?;
                let (metadata, json) = parsed.map_err(|error| error.at(&location))?;
                return Ok(Some(Stored { metadata, json, location, storage: storage.clone() }));
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => error,
        };
        // A backfill's commits may have replaced the file and removed it since the pointer was read.
        current = pointer().await?;
        if current.as_ref() == Some(&location) {
            return Err(error);
        }
    }
    Ok(None)
}

/// One metadata file, which may be gzipped.
pub async fn read_json(storage: &Storage, location: &str) -> Result<Value> {
    let (bytes, corrupt) =
        (storage.read(location).await?, format!("{location} is corrupt, or is not Iceberg table metadata"));
    let mut unzipped = Vec::new();
    if bytes.starts_with(&GZIP_MAGIC) {
        flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut unzipped).or_invalid(&corrupt)?;
    }
    serde_json::from_slice(if unzipped.is_empty() { &bytes } else { &unzipped }).or_invalid(corrupt)
}

/// Writes the version after `base`, and returns its location.
pub async fn write_next(base: &Table, after: &TableMetadata) -> Result<String> {
    let number = || base.metadata_location.rsplit('/').next()?.split('-').next()?.parse::<u32>().ok();
    write(&base.storage, after, &metadata::changed(&base.json, after)?, number().map_or(0, |version| version + 1)).await
}

/// Removes the files that a commit has pushed out of the table's log, if the table asks for that.
pub async fn remove_expired(base: &Table, change: &TableMetadataBuildResult) {
    if base.is_on("write.metadata.delete-after-commit.enabled") != Some(true) {
        return;
    }
    // A table that was registered from another's file has that one's past in its log.
    let Ok(folder) = base.metadata.metadata_location() else { return };
    for expired in change.expired_metadata_logs.iter().filter(|log| log.metadata_file.starts_with(&folder)) {
        // The commit stands whatever happens here, and `maintain` removes what is left.
        if let Err(error) = base.storage.remove(&expired.metadata_file).await {
            tracing::warn!("{error}");
        }
    }
}

async fn write(storage: &Storage, metadata: &TableMetadata, json: &Value, version: u32) -> Result<String> {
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
    let metadata = TableMetadataBuilder::from_table_creation(creation)?.build()?.metadata;
    write(storage, &metadata, &serde_json::to_value(&metadata)?, 0).await
}
