//! Reads position deletes, deletion vectors and equality deletes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::arrow::type_to_arrow_type;
use iceberg::metadata_columns::{RESERVED_FIELD_ID_DELETE_FILE_PATH, RESERVED_FIELD_ID_DELETE_FILE_POS};
use iceberg::spec::{DataContentType, DataFileFormat, NestedField, PrimitiveType};
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::deletes::{Deletes, Equality, scope};
use super::fetch;
use super::ids::labels;
use super::pieces::corrupt;
use super::scan::{Keep, Scan, Wanted};
use crate::error::{Error, Result};
use crate::model::Labels;
use crate::tables::Table;
use crate::tables::manifests::Entry;

const CONCURRENT_READS: usize = 16;
const VECTOR_MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

/// Reads those of `deletes` that can apply to `data`.
pub async fn load(table: &Arc<Table>, deletes: Vec<Entry>, data: &[Entry]) -> Result<Deletes> {
    if deletes.is_empty() {
        return Ok(Deletes::default());
    }
    let sequence_numbers: HashMap<_, _> = data.iter().map(|entry| (entry.path(), entry.sequence_number)).collect();
    let scopes: HashSet<_> = data.iter().map(scope).collect();
    let in_scope = |entry: &Entry| entry.spec.is_unpartitioned() || scopes.contains(&scope(entry));
    let (by_value, by_position): (Vec<_>, Vec<_>) = deletes
        .into_iter()
        .filter(in_scope)
        .partition(|entry| entry.file().content_type() == DataContentType::EqualityDeletes);

    let mut loaded = Deletes::default();
    let by_position = by_position
        .into_iter()
        .filter(|entry| entry.only_target().is_none_or(|path| sequence_numbers.contains_key(&*path)));
    let mut read = stream::iter(by_position).map(|entry| positions(table, entry)).buffer_unordered(CONCURRENT_READS);
    while let Some((sequence_number, targets)) = read.try_next().await? {
        for (path, rows) in targets {
            if sequence_numbers.get(&*path).is_some_and(|&written| written <= sequence_number) {
                *loaded.positions.entry(path).or_default() |= rows;
            }
        }
    }

    let oldest = sequence_numbers.values().min();
    let by_value = by_value.into_iter().filter(|entry| oldest.is_some_and(|&oldest| oldest < entry.sequence_number));
    for ((scope, ids), files) in
        by_value.into_group_map_by(|entry| (scope(entry), entry.file().equality_ids().unwrap_or_default()))
    {
        loaded.equalities.entry(scope).or_default().push(Arc::new(equality(table, &ids, files).await?));
    }
    Ok(loaded)
}

async fn equality(table: &Arc<Table>, ids: &[i32], files: Vec<Entry>) -> Result<Equality> {
    // A delete still applies after its column is dropped.
    let field = |id: &i32| table.schemas().find_map(|schema| schema.as_struct().field_by_id(*id).cloned());
    let fields: Vec<_> = ids.iter().map(field).collect::<Option<_>>().filter(|_| !ids.is_empty()).ok_or_else(|| {
        Error::invalid(format!(
            "{} deletes by a nested or unknown column, which is not supported; compact the table",
            files[0].path()
        ))
    })?;
    let types: Vec<_> = fields.iter().map(|field| type_to_arrow_type(&field.field_type)).try_collect()?;
    let converter = RowConverter::new(types.iter().cloned().map(SortField::new).collect())?;
    let mut keys = foldhash::HashMap::<Box<[u8]>, i64>::default();
    let mut read = stream::iter(files)
        .map(|entry| read(table, entry, fields.iter().map(Wanted::plain).collect()))
        .buffer_unordered(CONCURRENT_READS);
    while let Some((sequence_number, batches)) = read.try_next().await? {
        for batch in batches {
            let columns: Vec<_> =
                batch.columns().iter().zip(&types).map(|(column, kind)| cast(column, kind)).try_collect()?;
            for row in &converter.convert_columns(&columns)? {
                let newest = keys.entry(row.as_ref().into()).or_default();
                *newest = sequence_number.max(*newest);
            }
        }
    }
    drop(read);
    Ok(Equality { fields, converter, newest: keys.values().copied().max().unwrap_or_default(), keys })
}

async fn read(table: &Arc<Table>, entry: Entry, wanted: Vec<Wanted>) -> Result<(i64, Vec<RecordBatch>)> {
    let scan = Scan { table: table.clone(), wanted, keep: Keep::All, deletes: Deletes::default() };
    Ok((entry.sequence_number, fetch::collect(scan, vec![entry], Ok).await?))
}

/// A delete file's sequence number, and the rows that it deletes from each data file.
async fn positions(table: &Arc<Table>, entry: Entry) -> Result<(i64, HashMap<String, RoaringTreemap>)> {
    if entry.file().file_format() == DataFileFormat::Puffin {
        return Ok((entry.sequence_number, HashMap::from([vector(table, &entry).await?])));
    }
    let fields = [
        NestedField::required(RESERVED_FIELD_ID_DELETE_FILE_PATH, "file_path", PrimitiveType::String.into()).into(),
        NestedField::required(RESERVED_FIELD_ID_DELETE_FILE_POS, "pos", PrimitiveType::Long.into()).into(),
    ];
    let (sequence_number, batches) =
        read(table, entry, Vec::from(fields.map(|field| Wanted { field, dictionary: true }))).await?;
    let mut targets = HashMap::<String, RoaringTreemap>::new();
    for batch in batches {
        let paths = labels(batch.column(0))?;
        let (paths, rows) = (Labels::new(&paths)?, batch.column(1).as_primitive::<Int64Type>().values());
        for (path, rows) in &rows.iter().enumerate().chunk_by(|&(row, _)| paths.get(row).unwrap_or_default()) {
            let rows = rows.map(|(_, row)| row.cast_unsigned()).sorted_unstable().dedup();
            *targets.entry(path.to_owned()).or_default() |=
                RoaringTreemap::from_sorted_iter(rows).map_err(Error::fault)?;
        }
    }
    Ok((sequence_number, targets))
}

/// A deletion vector is a length, a magic number, a Roaring bitmap, and a checksum of the last two.
async fn vector(table: &Table, entry: &Entry) -> Result<(String, RoaringTreemap)> {
    let (file, damaged) =
        (entry.file(), || corrupt(entry.path(), "it has no valid deletion vector where its manifest says"));
    let (offset, length) = file.content_offset().zip(file.content_size_in_bytes()).ok_or_else(damaged)?;
    let range = offset.cast_unsigned()..offset.saturating_add(length).cast_unsigned();
    let range =
        Some(range).filter(|range| !range.is_empty() && range.end <= file.file_size_in_bytes()).ok_or_else(damaged)?;
    let blob = table.storage.read_ranges(entry.path(), vec![range]).await?.concat();
    let (checked, checksum) = blob.get(4..).and_then(<[u8]>::split_last_chunk).ok_or_else(damaged)?;
    let bitmap =
        checked.strip_prefix(&VECTOR_MAGIC).filter(|_| crc32fast::hash(checked) == u32::from_be_bytes(*checksum));
    let rows = bitmap.and_then(|bitmap| RoaringTreemap::deserialize_from(bitmap).ok());
    file.referenced_data_file().zip(rows).ok_or_else(damaged)
}
