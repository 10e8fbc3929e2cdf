//! Which files in a table's folder nothing needs. Every doubt is settled in favour of keeping a file.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::error::Result;
use crate::tables::storage::Listed;
use crate::tables::{Table, catalog, manifests};

const CONCURRENT_READS: usize = 8;
/// The folders under a table's location that are looked in, and the endings of the files that Iceberg writes there.
const FOLDERS: [&str; 2] = ["data", "metadata"];
const ENDINGS: [&str; 6] = [".parquet", ".avro", ".puffin", ".stats", ".metadata.json", ".metadata.json.gz"];

/// Iceberg's files under the table's location.
pub async fn list(table: &Table) -> Result<Vec<Listed>> {
    let mut files = Vec::new();
    for folder in FOLDERS {
        files.extend(table.storage.list(&format!("{}/{folder}", root(table))).await?);
    }
    files.retain(|file| ENDINGS.iter().any(|ending| file.location.ends_with(ending)));
    Ok(files)
}

/// Those of `files` from before `cutoff` that the table would not need once `expired` are gone.
/// `table` must have been loaded after `files` were listed.
pub async fn among(
    table: &Table,
    mut files: Vec<Listed>,
    expired: &[i64],
    cutoff: DateTime<Utc>,
) -> Result<Vec<Listed>> {
    let needed = needed(table, expired).await?;
    files.retain(|file| !needed.contains(name(&file.location)));
    let others = other_tables(table, &files).await?;
    files.retain(|file| file.modified < cutoff && !others.iter().any(|other| file.location.starts_with(other)));
    Ok(files)
}

/// By name alone, since one file has many locations: `s3://` and `s3a://`, `file:/` and `/`, or through a link.
async fn needed(table: &Table, expired: &[i64]) -> Result<HashSet<String>> {
    let metadata = &table.metadata;
    let is_kept = |id: i64| !expired.contains(&id);
    let mut locations = vec![table.metadata_location.as_str()];
    locations.extend(metadata.metadata_log().iter().map(|log| log.metadata_file.as_str()));
    locations.extend(metadata.statistics_iter().filter(|it| is_kept(it.snapshot_id)).map(|it| &*it.statistics_path));
    locations.extend(metadata.partition_statistics_iter().map(|it| &*it.statistics_path));
    let mut needed: HashSet<_> = locations.into_iter().map(|location| name(location).to_owned()).collect();

    let mut manifests = HashMap::new();
    for snapshot in metadata.snapshots().filter(|snapshot| is_kept(snapshot.snapshot_id())) {
        needed.insert(name(snapshot.manifest_list()).to_owned());
        let listed = manifests::list_of(table, snapshot).await?;
        manifests.extend(listed.into_iter().map(|manifest| (manifest.manifest_path.clone(), manifest)));
    }
    let mut opened =
        stream::iter(manifests.into_values()).map(|it| manifests::open(table, it)).buffered(CONCURRENT_READS);
    while let Some(manifest) = opened.try_next().await? {
        needed.insert(name(&manifest.listing.manifest_path).to_owned());
        needed.extend(manifest.entries.iter().map(|entry| name(entry.path()).to_owned()));
    }
    Ok(needed)
}

/// Where other tables have their files, as prefixes. One that shares this table's folder protects all of it.
async fn other_tables(table: &Table, files: &[Listed]) -> Result<Vec<String>> {
    let (ours, mut others) = (table.metadata.uuid().to_string(), Vec::new());
    for file in files.iter().filter(|file| file.location.contains(".metadata.json")) {
        let json = match catalog::read_json(&table.storage, &file.location).await {
            Err(error) if error.is_transient() => return Err(error),
            json => json.unwrap_or_default(),
        };
        let folder = file.location.rsplitn(3, '/').last().unwrap_or_default();
        let has_rows = json["snapshots"].as_array().is_some_and(|snapshots| !snapshots.is_empty());
        if folder != root(table) || json["table-uuid"] != *ours && has_rows || is_ahead(&json, table) {
            others.push(format!("{folder}/"));
        } else if json["table-uuid"] != *ours {
            // What is left of a lost race to create this table, or of a write that was cut off.
            others.push(file.location.clone());
        }
    }
    Ok(others)
}

/// A table that was registered from this one's metadata has its uuid, and shows itself only by a newer commit.
fn is_ahead(other: &Value, table: &Table) -> bool {
    let is_unknown =
        other["current-snapshot-id"].as_i64().is_some_and(|id| table.metadata.snapshot_by_id(id).is_none());
    is_unknown && other["last-updated-ms"].as_i64() > table.metadata.current_snapshot().map(|ours| ours.timestamp_ms())
}

fn root(table: &Table) -> &str {
    table.metadata.location().trim_end_matches('/')
}

fn name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}
