//! Batches to Parquet data files, encoded in memory on every core.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use futures::TryFutureExt;
use futures::future::try_join_all;
use iceberg::arrow::{RecordBatchPartitionSplitter, schema_to_arrow_schema};
use iceberg::spec::{DataContentType, DataFile, DataFileBuilder, DataFileFormat, Literal, Schema, Struct};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;

use super::layout::Layout;
use crate::error::{Error, Result};
use crate::model::{Chunk, Day};
use crate::tables::{Table, manifests, read};

/// A copied file is cut into parts of about this size, since each is in memory until it is stored.
const PART_BYTES: usize = 32 * 1024 * 1024;

type Writer = ArrowWriter<Vec<u8>>;

/// A data file that has no location yet.
pub struct Encoded {
    bytes: Bytes,
    file: DataFileBuilder,
}

/// One file for each thread that gets a batch, in each partition.
pub fn day(
    layout: &Layout,
    day: Day,
    batches: impl ParallelIterator<Item = Result<RecordBatch>>,
) -> Result<Vec<Encoded>> {
    let write = |mut writers: HashMap<Struct, Writer>, batch: Result<RecordBatch>| {
        for (partition, batch) in split(layout, day, layout.arrange(&batch?, day)?)? {
            match writers.entry(partition) {
                Entry::Occupied(writer) => writer.into_mut(),
                Entry::Vacant(slot) => {
                    // Ids are hashes in no order, so statistics would cost time and rule nothing out.
                    slot.insert(writer(batch.schema(), EnabledStatistics::None)?)
                }
            }
            .write(&batch)?;
        }
        Ok(writers)
    };
    let close = |(partition, writer)| {
        let mut encoded = close(writer, layout.spec.spec_id(), partition)?;
        // With these bounds, a day can be found and replaced however the table is partitioned.
        if let Some(column) = &layout.day_column {
            let bounds = HashMap::from([(column.field.id, column.value(day)?)]);
            encoded
                .file
                .lower_bounds(bounds.clone())
                .upper_bounds(bounds)
                .null_value_counts(HashMap::from([(column.field.id, 0)]));
        }
        Ok(encoded)
    };
    let files = batches
        .try_fold(HashMap::new, write)
        .map(|writers: Result<_>| writers?.into_iter().map(close).collect::<Result<Vec<_>>>());
    Ok(files.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The next part of what is left of a file that spanned several days, in its old partition. `None` after the last.
pub fn survivors(table: &Table, original: &manifests::Entry, batches: &mut Chunk) -> Result<Option<Encoded>> {
    let schema = Schema::builder().with_fields(read::survivors_fields(table, original)).build()?;
    let schema = SchemaRef::from(schema_to_arrow_schema(&schema)?);
    let (mut writer, mut rows) = (writer(schema.clone(), EnabledStatistics::Chunk)?, 0);
    for batch in batches {
        let batch = RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())?;
        rows += batch.num_rows();
        writer.write(&batch)?;
        if writer.bytes_written() + writer.in_progress_size() > PART_BYTES {
            break;
        }
    }
    if rows == 0 {
        return Ok(None);
    }
    // What was true of all the rows is true of some of them.
    let (spec_id, original) = (original.spec.spec_id(), original.file());
    let zeros = |counts: &HashMap<i32, u64>| counts.clone().into_iter().filter(|&(_, count)| count == 0).collect();
    let mut encoded = close(writer, spec_id, original.partition().clone())?;
    encoded
        .file
        .lower_bounds(original.lower_bounds().clone())
        .upper_bounds(original.upper_bounds().clone())
        .null_value_counts(zeros(original.null_value_counts()))
        .nan_value_counts(zeros(original.nan_value_counts()));
    Ok(Some(encoded))
}

/// Gives the files new names in the table, and returns them with the work of storing them. No reader sees them until
/// a commit lists them.
pub fn upload<'a>(
    table: &'a Table,
    files: &[Encoded],
) -> Result<(Vec<DataFile>, impl Future<Output = Result<()>> + use<'a>)> {
    let default = format!("{}/data", table.metadata.location().trim_end_matches('/'));
    let folder = table.property("write.data.path").unwrap_or(&default).trim_end_matches('/');
    let (mut named, mut writes) = (Vec::new(), Vec::new());
    for Encoded { bytes, file } in files {
        let (location, bytes) = (format!("{folder}/{}.parquet", uuid::Uuid::now_v7()), bytes.clone());
        named.push(file.clone().file_path(location.clone()).build().map_err(Error::fault)?);
        writes.push(async move { table.storage.write(&location, bytes).await });
    }
    Ok((named, try_join_all(writes).map_ok(drop)))
}

/// Usually the day decides the whole partition, and there is nothing to split.
fn split(layout: &Layout, day: Day, batch: RecordBatch) -> Result<Vec<(Struct, RecordBatch)>> {
    if batch.num_rows() == 0 {
        return Ok(Vec::new());
    }
    let value = |field: &iceberg::spec::PartitionField| match field.transform {
        iceberg::spec::Transform::Void => Some(None),
        _ => Some(Some(Literal::from(layout.day_column.as_ref()?.partition_value(day, field)?))),
    };
    if let Some(partition) = layout.spec.fields().iter().map(value).collect() {
        return Ok(vec![(partition, batch)]);
    }
    let schema = schema_to_arrow_schema(&layout.schema)?;
    let plain = batch
        .columns()
        .iter()
        .zip(schema.fields())
        .map(|(array, field)| cast(array, field.data_type()))
        .try_collect()?;
    let splitter =
        RecordBatchPartitionSplitter::try_new_with_computed_values(layout.schema.clone(), layout.spec.clone())?;
    let parts = splitter.split(&RecordBatch::try_new(schema.into(), plain)?)?;
    Ok(parts.into_iter().map(|(key, batch)| (key.data().clone(), batch)).collect())
}

fn writer(schema: SchemaRef, statistics: EnabledStatistics) -> Result<Writer> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(statistics)
        .build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    Ok(ArrowWriter::try_new_with_options(Vec::new(), schema, options)?)
}

fn close(mut writer: Writer, spec_id: i32, partition: Struct) -> Result<Encoded> {
    let rows = writer.finish()?.file_metadata().num_rows();
    let bytes = Bytes::from(std::mem::take(writer.inner_mut()));
    let mut file = DataFileBuilder::default();
    file.content(DataContentType::Data)
        .file_format(DataFileFormat::Parquet)
        .partition_spec_id(spec_id)
        .partition(partition)
        .record_count(rows.cast_unsigned())
        .file_size_in_bytes(bytes.len() as u64);
    Ok(Encoded { bytes, file })
}
