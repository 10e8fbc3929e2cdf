//! Decides which files a commit adds, removes and keeps.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use iceberg::spec::{DataFile, ManifestContentType, ManifestFile, PartitionSpec, TableMetadataBuilder};
use itertools::Itertools;
use tokio::task::block_in_place;

use super::encode;
use super::snapshot::NewSnapshot;
use crate::error::Result;
use crate::model::Day;
use crate::tables::day::DayColumn;
use crate::tables::manifests::{self, Entry};
use crate::tables::{Table, read};

/// Iceberg's default is 100, which suits a table that gets many commits a day.
const MANIFESTS_TO_MERGE: usize = 30;
/// A manifest that has grown to this size is merged no more, so that no night copies all the nights before it.
const FULL_MANIFEST_BYTES: i64 = 64 * 1024;

/// Writes the manifests in which `files` replace the rows of `days`, and returns the change, uncommitted.
pub async fn overwrite(
    table: &Arc<Table>,
    days: &BTreeSet<Day>,
    files: &[DataFile],
    snapshot_id: i64,
) -> Result<TableMetadataBuilder> {
    let column = DayColumn::of(table)?;
    let (opened, mut untouched) =
        manifests::open_some(table, |manifest, spec| may_change(column.as_ref(), days, manifest, spec)).await?;
    let entries = opened.iter().flat_map(|manifest| manifest.entries.clone());
    let (data, deletes): (Vec<_>, Vec<_>) = entries.partition(Entry::is_data);

    let mut snapshot = NewSnapshot::new(table, snapshot_id);
    snapshot.add(table.metadata.default_partition_spec(), files).await?;
    let mut replaced = HashSet::new();
    for entry in &data {
        let goes = match &column {
            None => true,
            Some(column) => clear(&mut snapshot, table, column, days, entry, &deletes).await?,
        };
        replaced.extend(goes.then(|| entry.path()));
    }
    // A delete file that reaches other days stays. It cannot touch ours, whose rows are newer.
    let is_spent = |entry: &Entry| {
        let day = |column: &DayColumn| column.day_of_partition(entry.file(), &entry.spec);
        column.as_ref().is_none_or(|column| day(column).is_some_and(|day| days.contains(&day)))
            || entry.only_target().is_some_and(|path| replaced.contains(&*path))
    };
    for manifest in opened {
        let goes = |entry: &Entry| if entry.is_data() { replaced.contains(entry.path()) } else { is_spent(entry) };
        match manifest.entries.into_iter().partition::<Vec<_>, _>(goes) {
            (removed, _) if removed.is_empty() => untouched.push(manifest.listing),
            (removed, kept) => snapshot.rewrite(manifest.listing.content, &removed, &kept).await?,
        }
    }
    merge(&mut snapshot, table, untouched).await?;
    snapshot.finish(days).await
}

/// Opens all the manifests that [`overwrite`] will, at once.
pub async fn read_ahead(table: &Table, days: &BTreeSet<Day>) -> Result<()> {
    let (column, (to_merge, _)) = (DayColumn::of(table)?, groups_to_merge(table, manifests::list(table).await?));
    let to_merge: HashSet<_> = to_merge.into_iter().flatten().collect();
    let is_needed = |it: &_, spec: &Arc<_>| may_change(column.as_ref(), days, it, spec) || to_merge.contains(it);
    manifests::open_some(table, is_needed).await.map(drop)
}

fn may_change(column: Option<&DayColumn>, days: &BTreeSet<Day>, manifest: &ManifestFile, spec: &PartitionSpec) -> bool {
    let may_hold = |column: &DayColumn| days.iter().any(|&day| column.manifest_may_hold(day, manifest, spec));
    column.is_none_or(may_hold) || !manifests::has_counts(manifest)
}

/// Whether a data file goes. Another engine's compaction can leave one that spans days, and its others are copied.
async fn clear(
    snapshot: &mut NewSnapshot<'_>,
    table: &Arc<Table>,
    column: &DayColumn,
    days: &BTreeSet<Day>,
    entry: &Entry,
    deletes: &[Entry],
) -> Result<bool> {
    if let Some(day) = column.only_day_in_file(entry.file(), &entry.spec) {
        return Ok(days.contains(&day));
    }
    if !days.iter().any(|&day| column.file_may_hold(day, entry.file(), &entry.spec)) {
        return Ok(false);
    }
    let Some(mut batches) = read::survivors(table, column, days, entry, deletes).await? else { return Ok(false) };
    let mut copies = Vec::new();
    while let Some(part) = block_in_place(|| encode::survivors(table, entry, &mut batches))? {
        let (named, stored) = encode::upload(table, &[part])?;
        stored.await?;
        copies.extend(named);
    }
    snapshot.add(&entry.spec, &copies).await?;
    Ok(true)
}

/// Every snapshot lists all the manifests, so one for each night would make the lists grow by the square.
async fn merge(snapshot: &mut NewSnapshot<'_>, table: &Table, manifests: Vec<ManifestFile>) -> Result<()> {
    let (groups, others) = groups_to_merge(table, manifests);
    for group in groups {
        let entries = manifests::open_all(table, group).await?.into_iter().flat_map(|manifest| manifest.entries);
        snapshot.rewrite(ManifestContentType::Data, &[], &entries.collect_vec()).await?;
    }
    snapshot.keep(others);
    Ok(())
}

/// The groups that each become one manifest, and the manifests that stay as they are.
fn groups_to_merge(table: &Table, manifests: Vec<ManifestFile>) -> (Vec<Vec<ManifestFile>>, Vec<ManifestFile>) {
    let enough = table.property("commit.manifest.min-count-to-merge").and_then(|count| count.parse().ok());
    let is_enabled = table.is_on("commit.manifest-merge.enabled").unwrap_or(true);
    let (small, others): (Vec<_>, Vec<_>) = manifests.into_iter().partition(|manifest| {
        is_enabled && manifest.content == ManifestContentType::Data && manifest.manifest_length < FULL_MANIFEST_BYTES
    });
    let by_spec = small.into_iter().into_group_map_by(|manifest| manifest.partition_spec_id).into_values();
    let (groups, too_few): (Vec<_>, Vec<_>) =
        by_spec.partition(|group| group.len() >= enough.unwrap_or(MANIFESTS_TO_MERGE).max(2));
    (groups, too_few.into_iter().flatten().chain(others).collect())
}
