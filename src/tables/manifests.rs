//! The current snapshot's manifests, and the files that they list.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{
    DataContentType, DataFile, FormatVersion, Manifest, ManifestEntryRef, ManifestFile, ManifestList, ManifestMetadata,
    PartitionSpecRef,
};
use tokio::task::spawn_blocking;

use super::Table;
use super::partition::DayColumn;
use crate::error::{Context, Error, Result};
use crate::model::Day;

const CONCURRENT_READS: usize = 16;

/// A live data or delete file.
#[derive(Clone)]
pub struct Entry {
    listed: ManifestEntryRef,
    pub spec: PartitionSpecRef,
    pub snapshot_id: i64,
    pub sequence_number: i64,
    pub file_sequence_number: i64,
}

impl Entry {
    /// What the manifest records of the file: its partition, size, row count and bounds.
    pub fn file(&self) -> &DataFile {
        self.listed.data_file()
    }

    /// The file's full location, which is also how position deletes refer to it.
    pub fn path(&self) -> &str {
        self.listed.file_path()
    }

    /// False for a delete file.
    pub fn is_data(&self) -> bool {
        self.listed.content_type() == DataContentType::Data
    }
}

/// A manifest that has been read, with only its live entries.
pub struct Opened {
    pub listing: ManifestFile,
    pub metadata: ManifestMetadata,
    pub entries: Vec<Entry>,
}

/// The manifests that have live files.
pub async fn list(table: &Table) -> Result<Vec<ManifestFile>> {
    let Some(snapshot) = table.metadata.current_snapshot() else { return Ok(Vec::new()) };
    if snapshot.encryption_key_id().is_some() {
        return Err(Error::invalid("the table is encrypted, which is not supported"));
    }
    let bytes = table.storage.read(snapshot.manifest_list()).await?;
    let version: FormatVersion = table.metadata.format_version();
    let list = spawn_blocking(move || ManifestList::parse_with_version(&bytes, version)).await?;
    let list = list.or_invalid(format!("{} is corrupt", snapshot.manifest_list()))?;
    // Avro that is cut short between blocks parses without complaint.
    let total = |key: &str| snapshot.summary().additional_properties.get(key).and_then(|n| n.parse().ok()).unwrap_or(0);
    let listed = list.entries().iter().map(live_files).sum::<Option<usize>>();
    if listed.is_some_and(|listed| listed < total("total-data-files") + total("total-delete-files")) {
        return Err(cut_short(snapshot.manifest_list()));
    }
    Ok(list.consume_entries().into_iter().filter(|manifest| live_files(manifest) != Some(0)).collect())
}

/// Format 1 may leave the counts out.
fn live_files(manifest: &ManifestFile) -> Option<usize> {
    Some(manifest.added_files_count? as usize + manifest.existing_files_count? as usize)
}

fn cut_short(path: &str) -> Error {
    Error::invalid(format!(
        "{path} is corrupt: it lists fewer files than its snapshot says; restore it, or roll the table back"
    ))
}

/// Opens the manifests that may hold `day`, and returns the others as they are.
pub async fn for_day(
    table: &Arc<Table>,
    column: Option<&DayColumn>,
    day: Day,
) -> Result<(Vec<Opened>, Vec<ManifestFile>)> {
    let (mut relevant, mut others) = (Vec::new(), Vec::new());
    for manifest in list(table).await? {
        let spec = table.spec(manifest.partition_spec_id)?;
        let may_hold = column.is_none_or(|column| column.manifest_may_hold(day, &manifest, spec));
        if may_hold { &mut relevant } else { &mut others }.push(manifest);
    }
    Ok((open_all(table, relevant).await?, others))
}

/// Reads the manifests concurrently, and keeps their order.
pub async fn open_all(table: &Table, manifests: Vec<ManifestFile>) -> Result<Vec<Opened>> {
    stream::iter(manifests).map(|manifest| open(table, manifest)).buffered(CONCURRENT_READS).try_collect().await
}

async fn open(table: &Table, listing: ManifestFile) -> Result<Opened> {
    let spec = table.spec(listing.partition_spec_id)?;
    let bytes = table.storage.read(&listing.manifest_path).await?;
    let manifest = spawn_blocking(move || Manifest::parse_avro(&bytes)).await?;
    let (entries, metadata) = manifest.or_invalid(format!("{} is corrupt", listing.manifest_path))?.into_parts();
    // An entry that was added with its manifest inherits the manifest's numbers.
    let entries = entries.into_iter().filter(|entry| entry.is_alive()).map(|listed| Entry {
        spec: spec.clone(),
        snapshot_id: listed.snapshot_id.unwrap_or(listing.added_snapshot_id),
        sequence_number: listed.sequence_number.unwrap_or(listing.sequence_number),
        file_sequence_number: listed.file_sequence_number.unwrap_or(listing.sequence_number),
        listed,
    });
    let entries: Vec<_> = entries.collect();
    if live_files(&listing).is_some_and(|expected| expected > entries.len()) {
        return Err(cut_short(&listing.manifest_path));
    }
    Ok(Opened { entries, metadata, listing })
}
