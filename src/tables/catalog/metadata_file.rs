//! Metadata files, for the catalogs that hold only a pointer to one.

use std::sync::Arc;

use bytes::Bytes;
use iceberg::TableCreation;
use iceberg::io::FileIO;
use iceberg::spec::{TableMetadata, TableMetadataBuilder};

use super::Stored;
use crate::error::{Context, Error, Result};
use crate::tables::storage::Storage;

pub async fn read(storage: &Arc<Storage>, location: String) -> Result<Stored> {
    let bytes = storage.read(&location).await?;
    let metadata = tokio::spawn(parse(bytes)).await?.or_invalid(format!("{location} is not Iceberg table metadata"))?;
    Ok(Stored { metadata, location, storage: storage.clone() })
}

/// iceberg-rust undoes a metadata file's compression only when it reads the file itself.
async fn parse(bytes: Bytes) -> iceberg::Result<TableMetadata> {
    const NAME: &str = "memory:/metadata.json";
    let memory = FileIO::new_with_memory();
    memory.new_output(NAME)?.write(bytes).await?;
    TableMetadata::read_from(&memory, NAME).await
}

/// Writes the version after `previous`, and returns its location.
pub async fn write(storage: &Storage, metadata: &TableMetadata, previous: Option<&str>) -> Result<String> {
    let number = |location: &str| location.rsplit('/').next()?.split('-').next()?.parse::<u32>().ok();
    let version = previous.and_then(number).map_or(0, |version| version + 1);
    let location = format!("{}/{version:05}-{}.metadata.json", metadata.metadata_location()?, uuid::Uuid::new_v4());
    storage.write(&location, serde_json::to_vec(metadata)?.into()).await?;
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
