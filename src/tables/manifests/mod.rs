//! A snapshot's manifests, and the files that they list.

mod avro;
mod decode;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestFile, ManifestStatus, PartitionSpecRef, Snapshot};
use tokio::task::spawn_blocking;

use super::Table;
pub use super::listing::{Entry, Opened};
use crate::error::{Context, Error, Result};

const CONCURRENT_READS: usize = 16;
/// Avro's writers fill a block to 16 kB at the least, which takes more manifests than this.
const MANIFESTS_IN_ONE_BLOCK: usize = 40;

/// The current snapshot's manifests that have live files.
pub async fn list(table: &Table) -> Result<Vec<ManifestFile>> {
    let Some(snapshot) = table.metadata.current_snapshot() else { return Ok(Vec::new()) };
    let list = table.listing.list.get_or_try_init(|| list_of(table, snapshot)).await?;
    Ok(list.iter().filter(|manifest| live_files(manifest) != Some(0)).cloned().collect())
}

/// All of a snapshot's manifests.
///
/// Avro that is cut short between blocks parses without complaint, and only the summary's totals can show it. Some
/// writers overstate those, so they count only against a list that could have lost a block since its parent.
pub async fn list_of(table: &Table, snapshot: &Snapshot) -> Result<Vec<ManifestFile>> {
    let list = read_list(table, snapshot).await?;
    let unlisted = unlisted_files(snapshot, &list);
    if unlisted == 0 || (1..=MANIFESTS_IN_ONE_BLOCK).contains(&list.len()) {
        return Ok(list);
    }
    let parent = snapshot.parent_snapshot_id().and_then(|id| table.metadata.snapshot_by_id(id));
    match parent.filter(|_| !list.is_empty()) {
        Some(parent) if unlisted_files(parent, &read_list(table, parent).await?) > 0 => Ok(list),
        _ => Err(cut_short(snapshot.manifest_list())),
    }
}

async fn read_list(table: &Table, snapshot: &Snapshot) -> Result<Vec<ManifestFile>> {
    if snapshot.encryption_key_id().is_some() {
        return Err(Error::invalid("the table is encrypted, which is not supported"));
    }
    let (bytes, id) = (table.storage.read(snapshot.manifest_list()).await?, snapshot.snapshot_id());
    spawn_blocking(move || decode::list(&bytes, id))
        .await?
        .or_invalid(format!("{} is corrupt", snapshot.manifest_list()))
}

fn unlisted_files(snapshot: &Snapshot, list: &[ManifestFile]) -> usize {
    let summary = &snapshot.summary().additional_properties;
    let total = |key: &str| summary.get(key).and_then(|count| count.parse().ok()).unwrap_or(0_usize);
    let listed = list.iter().map(live_files).sum::<Option<usize>>();
    listed.map_or(0, |listed| {
        total("total-data-files").saturating_add(total("total-delete-files")).saturating_sub(listed)
    })
}

fn live_files(manifest: &ManifestFile) -> Option<usize> {
    Some(manifest.added_files_count? as usize + manifest.existing_files_count? as usize)
}

/// Format 1 may leave the counts out. The later formats need them, also for a manifest from before an upgrade.
pub fn has_counts(manifest: &ManifestFile) -> bool {
    let files = [manifest.added_files_count, manifest.existing_files_count, manifest.deleted_files_count];
    let rows = [manifest.added_rows_count, manifest.existing_rows_count, manifest.deleted_rows_count];
    !files.contains(&None) && !rows.contains(&None)
}

fn cut_short(path: &str) -> Error {
    Error::invalid(format!(
        "{path} is corrupt: it lists fewer files than its snapshot says; restore it, or roll the table back"
    ))
}

/// Opens the current manifests that are `wanted`, and returns the others as they are.
pub async fn open_some(
    table: &Table,
    wanted: impl Fn(&ManifestFile, &PartitionSpecRef) -> bool,
) -> Result<(Vec<Opened>, Vec<ManifestFile>)> {
    let (mut relevant, mut others) = (Vec::new(), Vec::new());
    for manifest in list(table).await? {
        if wanted(&manifest, table.spec(manifest.partition_spec_id)?) { &mut relevant } else { &mut others }
            .push(manifest);
    }
    Ok((open_all(table, relevant).await?, others))
}

/// Reads those of some current manifests that have not been read, concurrently, and keeps their order.
pub async fn open_all(table: &Table, manifests: Vec<ManifestFile>) -> Result<Vec<Opened>> {
    let once = async |manifest| table.listing.slot(&manifest).get_or_try_init(|| open(table, manifest)).await.cloned();
    stream::iter(manifests).map(once).buffered(CONCURRENT_READS).try_collect().await
}

/// Reads one manifest of any snapshot.
pub async fn open(table: &Table, mut listing: ManifestFile) -> Result<Opened> {
    let spec = table.spec(listing.partition_spec_id)?.clone();
    let (schema, inherited) = (table.schema_for(&spec).clone(), listing.clone());
    let bytes = table.storage.read(&listing.manifest_path).await?;
    let all = spawn_blocking(move || decode::entries(&bytes, &inherited, &spec, &schema)).await?;
    let all = all.or_invalid(format!("{} is corrupt", listing.manifest_path))?;

    let expected = live_files(&listing);
    for (status, files, rows) in [
        (ManifestStatus::Added, &mut listing.added_files_count, &mut listing.added_rows_count),
        (ManifestStatus::Existing, &mut listing.existing_files_count, &mut listing.existing_rows_count),
        (ManifestStatus::Deleted, &mut listing.deleted_files_count, &mut listing.deleted_rows_count),
    ] {
        let counts = all.iter().filter(|(own, _)| *own == status).map(|(_, entry)| entry.file.record_count());
        files.get_or_insert(counts.clone().count() as u32);
        rows.get_or_insert(counts.fold(0, u64::saturating_add));
    }
    let live = all.into_iter().filter(|(status, _)| *status != ManifestStatus::Deleted);
    let entries: Vec<_> = live.map(|(_, entry)| entry).collect();
    if expected.is_some_and(|expected| expected > entries.len()) {
        return Err(cut_short(&listing.manifest_path));
    }
    Ok(Opened { listing, entries })
}
