//! Builds the `overwrite` snapshot that every catalog then swaps in.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::io::FileIO;
use iceberg::spec::{
    DataFile, FormatVersion, MAIN_BRANCH, ManifestContentType, ManifestFile, ManifestListWriter, ManifestWriter,
    ManifestWriterBuilder, Operation, PartitionSpecRef, SchemaRef, Snapshot, SnapshotSummaryCollector, Summary,
    TableMetadataBuilder,
};
use itertools::Itertools;

use super::encode;
use crate::error::Result;
use crate::model::Day;
use crate::tables::manifests::{self, Entry, Opened};
use crate::tables::partition::DayColumn;
use crate::tables::{Table, read};

/// Each running total of a snapshot's summary, with the keys that raise and lower it.
const TOTALS: [[&str; 3]; 6] = [
    ["total-data-files", "added-data-files", "deleted-data-files"],
    ["total-delete-files", "added-delete-files", "removed-delete-files"],
    ["total-records", "added-records", "deleted-records"],
    ["total-files-size", "added-files-size", "removed-files-size"],
    ["total-position-deletes", "added-position-deletes", "removed-position-deletes"],
    ["total-equality-deletes", "added-equality-deletes", "removed-equality-deletes"],
];

/// Writes the manifests in which `files` replace the rows of `day`, and returns the change, uncommitted.
pub async fn overwrite(
    table: &Arc<Table>,
    day: Day,
    files: &[DataFile],
    snapshot_id: i64,
) -> Result<TableMetadataBuilder> {
    let column = DayColumn::of(table)?;
    let (opened, untouched) = manifests::for_day(table, column.as_ref(), day).await?;
    let deletes =
        opened.iter().flat_map(|manifest| &manifest.entries).filter(|entry| !entry.is_data()).cloned().collect_vec();
    let mut stage = Stage {
        table,
        snapshot_id,
        memory: FileIO::new_with_memory(),
        manifests: Vec::new(),
        summary: SnapshotSummaryCollector::default(),
    };

    stage.add(table.metadata.default_partition_spec(), files).await?;
    for manifest in opened {
        let (mut removed, mut kept) = (Vec::new(), Vec::new());
        for entry in &manifest.entries {
            let goes = match &column {
                None => true,
                // A delete file that reaches other days stays. It cannot touch ours, whose rows are newer.
                Some(column) if !entry.is_data() => column.day_of_partition(entry.file(), &entry.spec) == Some(day),
                Some(column) if !column.file_may_hold(day, entry.file(), &entry.spec) => false,
                Some(column) if column.only_day_in_file(entry.file(), &entry.spec) == Some(day) => true,
                Some(column) => stage.copy_other_days(column, day, entry, &deletes).await?,
            };
            if goes { &mut removed } else { &mut kept }.push(entry);
        }
        stage.rewrite(&manifest, &removed, &kept).await?;
    }
    stage.manifests.extend(untouched);
    stage.finish(day).await
}

struct Stage<'a> {
    table: &'a Arc<Table>,
    snapshot_id: i64,
    /// iceberg-rust's writers write here, and the bytes go on to the table's storage.
    memory: FileIO,
    manifests: Vec<ManifestFile>,
    summary: SnapshotSummaryCollector,
}

impl Stage<'_> {
    async fn add(&mut self, spec: &PartitionSpecRef, files: &[DataFile]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let schema = self.table.metadata.current_schema();
        let mut writer = self.manifest_writer(schema, spec, ManifestContentType::Data)?;
        for file in files {
            self.summary.add_file(file, schema.clone(), spec.clone());
            writer.add_file(file.clone(), -1)?;
        }
        self.push(writer).await
    }

    /// Another engine's compaction can leave a file that spans days. Returns whether the file is now replaced.
    async fn copy_other_days(
        &mut self,
        column: &DayColumn,
        day: Day,
        entry: &Entry,
        deletes: &[Entry],
    ) -> Result<bool> {
        let Some(batches) = read::survivors(self.table, column, day, entry, deletes).await? else { return Ok(false) };
        let copy = encode::survivors(self.table, entry, &batches)?;
        self.add(&entry.spec, &encode::upload(self.table, copy.into_iter().collect()).await?).await?;
        Ok(true)
    }

    async fn rewrite(&mut self, manifest: &Opened, removed: &[&Entry], kept: &[&Entry]) -> Result<()> {
        let Some(spec) = removed.first().map(|entry| &entry.spec) else {
            self.manifests.push(manifest.listing.clone());
            return Ok(());
        };
        let schema = manifest.metadata.schema();
        let mut writer = self.manifest_writer(schema, spec, manifest.listing.content)?;
        for entry in removed {
            self.summary.remove_file(entry.file(), schema.clone(), spec.clone());
            writer.add_delete_file(entry.file().clone(), entry.sequence_number, Some(entry.file_sequence_number))?;
        }
        for entry in kept {
            writer.add_existing_file(
                entry.file().clone(),
                entry.snapshot_id,
                entry.sequence_number,
                Some(entry.file_sequence_number),
            )?;
        }
        self.push(writer).await
    }

    async fn finish(self, day: Day) -> Result<TableMetadataBuilder> {
        let base = &self.table.metadata;
        let (parent, sequence_number) = (base.current_snapshot_id(), base.next_sequence_number());
        // Some stores accept only the conventional name.
        let location = self.new_location(&format!("snap-{}-0-", self.snapshot_id))?;
        let output = self.memory.new_output(&location)?.writer().await?;
        let mut list = match base.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, self.snapshot_id, parent),
            _ => ManifestListWriter::v2(output, self.snapshot_id, parent, sequence_number),
        };
        list.add_manifests(self.manifests.iter().cloned())?;
        list.close().await?;
        self.upload(&location).await?;

        let mut properties = self.summary.build();
        properties
            .extend(totals(&properties, base.current_snapshot().map(|parent| &parent.summary().additional_properties)));
        properties.insert("forecourt.partition".into(), day.to_string());
        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.snapshot_id)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence_number)
            // Readers reject a history that runs backwards, as it would after a writer with a fast clock.
            .with_timestamp_ms(chrono::Utc::now().timestamp_millis().max(base.last_updated_ms()))
            .with_manifest_list(location)
            .with_schema_id(base.current_schema_id())
            .with_summary(Summary { operation: Operation::Overwrite, additional_properties: properties })
            .build();
        Ok(base
            .clone()
            .into_builder(Some(self.table.metadata_location.clone()))
            .set_branch_snapshot(snapshot, MAIN_BRANCH)?)
    }

    fn manifest_writer(
        &self,
        schema: &SchemaRef,
        spec: &PartitionSpecRef,
        content: ManifestContentType,
    ) -> Result<ManifestWriter> {
        let output = self.memory.new_output(self.new_location("")?)?;
        let builder = ManifestWriterBuilder::new(output, Some(self.snapshot_id), schema.clone(), spec.as_ref().clone());
        Ok(match (self.table.metadata.format_version(), content) {
            (FormatVersion::V1, _) => builder.build_v1(),
            (_, ManifestContentType::Data) => builder.build_v2_data(),
            (_, ManifestContentType::Deletes) => builder.build_v2_deletes(),
        })
    }

    fn new_location(&self, prefix: &str) -> Result<String> {
        Ok(format!("{}/{prefix}{}.avro", self.table.metadata.metadata_location()?, uuid::Uuid::new_v4()))
    }

    async fn push(&mut self, writer: ManifestWriter) -> Result<()> {
        let manifest = writer.write_manifest_file().await?;
        self.upload(&manifest.manifest_path).await?;
        self.manifests.push(manifest);
        Ok(())
    }

    async fn upload(&self, location: &str) -> Result<()> {
        self.table.storage.write(location, self.memory.new_input(location)?.read().await?).await
    }
}

/// A total that the parent snapshot does not have is left out, not guessed.
fn totals(change: &HashMap<String, String>, parent: Option<&HashMap<String, String>>) -> Vec<(String, String)> {
    let number = |summary: &HashMap<String, String>, key: &str| summary.get(key)?.parse::<u64>().ok();
    let total = |[total, added, removed]: [&str; 3]| {
        let before = parent.map_or(Some(0), |parent| number(parent, total))?;
        let after = (before + number(change, added).unwrap_or(0)).checked_sub(number(change, removed).unwrap_or(0))?;
        Some((total.to_owned(), after.to_string()))
    };
    TOTALS.into_iter().filter_map(total).collect()
}
