//! Writes a snapshot's manifests and their list, in the table's format version.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::io::FileIO;
use iceberg::spec::{
    DataFile, FormatVersion, MAIN_BRANCH, ManifestContentType, ManifestFile, ManifestListWriter, ManifestWriter,
    ManifestWriterBuilder, Operation, PartitionSpec, PartitionSpecRef, Snapshot, SnapshotSummaryCollector, Summary,
    TableMetadataBuilder,
};
use itertools::Itertools;

use crate::error::Result;
use crate::model::Day;
use crate::tables::Table;
use crate::tables::manifests::Entry;

const CONCURRENT_WRITES: usize = 16;

/// Each running total of a snapshot's summary, with the keys that raise and lower it.
const TOTALS: [[&str; 3]; 6] = [
    ["total-data-files", "added-data-files", "deleted-data-files"],
    ["total-delete-files", "added-delete-files", "removed-delete-files"],
    ["total-records", "added-records", "deleted-records"],
    ["total-files-size", "added-files-size", "removed-files-size"],
    ["total-position-deletes", "added-position-deletes", "removed-position-deletes"],
    ["total-equality-deletes", "added-equality-deletes", "removed-equality-deletes"],
];

/// A snapshot in the making. No reader sees its files until a catalog swaps it in.
pub struct NewSnapshot<'a> {
    table: &'a Arc<Table>,
    id: i64,
    /// iceberg-rust's writers write here, and at the end all the files go on to the table's storage at once.
    memory: FileIO,
    unstored: Vec<String>,
    manifests: Vec<ManifestFile>,
    summary: SnapshotSummaryCollector,
}

impl<'a> NewSnapshot<'a> {
    /// It starts with no manifest.
    pub fn new(table: &'a Arc<Table>, id: i64) -> Self {
        let (memory, summary) = (FileIO::new_with_memory(), SnapshotSummaryCollector::default());
        Self { table, id, memory, unstored: Vec::new(), manifests: Vec::new(), summary }
    }

    /// Carries manifests over as they are.
    pub fn keep(&mut self, manifests: impl IntoIterator<Item = ManifestFile>) {
        self.manifests.extend(manifests);
    }

    /// Writes a manifest of new data files.
    pub async fn add(&mut self, spec: &PartitionSpecRef, files: &[DataFile]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut writer = self.manifest_writer(spec, ManifestContentType::Data)?;
        for file in files {
            self.summary.add_file(file, self.table.schema_for(spec).clone(), spec.clone());
            writer.add_file(file.clone(), -1)?;
        }
        self.push(writer).await
    }

    /// Writes a manifest of files that the table has, all of one partition spec.
    pub async fn rewrite(&mut self, content: ManifestContentType, removed: &[Entry], kept: &[Entry]) -> Result<()> {
        let Some(spec) = removed.first().or(kept.first()).map(|entry| &entry.spec) else { return Ok(()) };
        let (mut writer, schema) = (self.manifest_writer(spec, content)?, self.table.schema_for(spec));
        for entry in removed {
            self.summary.remove_file(entry.file(), schema.clone(), spec.clone());
            writer.add_delete_file(entry.file().clone(), entry.sequence_number, Some(entry.file_sequence_number))?;
        }
        for entry in kept {
            let Entry { snapshot_id, sequence_number, file_sequence_number, .. } = *entry;
            writer.add_existing_file(entry.file().clone(), snapshot_id, sequence_number, Some(file_sequence_number))?;
        }
        self.push(writer).await
    }

    /// Stores the manifests and their list, and returns the change that would make this snapshot current.
    pub async fn finish(self, days: &BTreeSet<Day>) -> Result<TableMetadataBuilder> {
        let base = &self.table.metadata;
        let (parent, sequence_number) = (base.current_snapshot_id(), base.next_sequence_number());
        // Some stores accept only the conventional name.
        let location = self.new_location(&format!("snap-{}-0-", self.id))?;
        let (output, first_row_id) = (self.memory.new_output(&location)?.writer().await?, base.next_row_id());
        let mut list = match base.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, self.id, parent),
            FormatVersion::V2 => ManifestListWriter::v2(output, self.id, parent, sequence_number),
            FormatVersion::V3 => ManifestListWriter::v3(output, self.id, parent, sequence_number, Some(first_row_id)),
        };
        list.add_manifests(self.manifests.iter().cloned())?;
        let next_row_id = list.next_row_id();
        list.close().await?;
        let uploads = stream::iter(self.unstored.iter().chain([&location])).map(|location| self.upload(location));
        uploads.buffer_unordered(CONCURRENT_WRITES).try_collect::<()>().await?;

        let mut properties = self.summary.build();
        let before = base.current_snapshot().map(|parent| &parent.summary().additional_properties);
        properties.extend(totals(&properties, before));
        properties.extend(days.iter().exactly_one().map(|day| ("forecourt.partition".into(), day.to_string())));
        let operation = if days.is_empty() { Operation::Append } else { Operation::Overwrite };
        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.id)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence_number)
            // Readers reject a history that runs backwards, as it would after a writer with a fast clock.
            .with_timestamp_ms(chrono::Utc::now().timestamp_millis().max(base.last_updated_ms()))
            .with_manifest_list(location)
            .with_schema_id(base.current_schema_id())
            .with_summary(Summary { operation, additional_properties: properties });
        let snapshot = match next_row_id {
            Some(next) => snapshot.with_row_range(first_row_id, next - first_row_id).build(),
            None => snapshot.build(),
        };
        Ok(self.table.change().set_branch_snapshot(snapshot, MAIN_BRANCH)?)
    }

    fn manifest_writer(&self, spec: &PartitionSpec, content: ManifestContentType) -> Result<ManifestWriter> {
        let (output, schema) = (self.memory.new_output(self.new_location("")?)?, self.table.schema_for(spec));
        let builder = ManifestWriterBuilder::new(output, Some(self.id), schema.clone(), with_avro_names(spec)?);
        Ok(match (self.table.metadata.format_version(), content) {
            (FormatVersion::V1, _) => builder.build_v1(),
            (FormatVersion::V2, ManifestContentType::Data) => builder.build_v2_data(),
            (FormatVersion::V2, ManifestContentType::Deletes) => builder.build_v2_deletes(),
            (FormatVersion::V3, ManifestContentType::Data) => builder.build_v3_data(),
            (FormatVersion::V3, ManifestContentType::Deletes) => builder.build_v3_deletes(),
        })
    }

    fn new_location(&self, prefix: &str) -> Result<String> {
        Ok(format!("{}/{prefix}{}.avro", self.table.metadata.metadata_location()?, uuid::Uuid::new_v4()))
    }

    async fn push(&mut self, writer: ManifestWriter) -> Result<()> {
        let manifest = writer.write_manifest_file().await?;
        self.unstored.push(manifest.manifest_path.clone());
        self.manifests.push(manifest);
        Ok(())
    }

    async fn upload(&self, location: &str) -> Result<()> {
        self.table.storage.write(location, self.memory.new_input(location)?.read().await?).await
    }
}

/// Avro's names are letters, digits and `_`. Java spells the others this way, and every reader goes by id.
fn with_avro_names(spec: &PartitionSpec) -> Result<PartitionSpec> {
    let spell = |(index, c): (usize, char)| match c {
        '0'..='9' if index == 0 => format!("_{c}"),
        _ if c.is_ascii_alphanumeric() || c == '_' => c.to_string(),
        _ => format!("_x{:X}", u32::from(c)),
    };
    let mut json = serde_json::to_value(spec)?;
    for (index, field) in spec.fields().iter().enumerate() {
        json["fields"][index]["name"] = field.name.chars().enumerate().map(spell).collect::<String>().into();
    }
    Ok(serde_json::from_value(json)?)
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
