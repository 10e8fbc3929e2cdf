//! One Parquet row group to batches in the table's current schema, without deleted rows or other days' rows.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::{and, filter_record_batch};
use arrow::datatypes::{DataType, Schema};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::columns::{has_dictionary, in_microseconds, is_dictionary_encoded, range_of, with_dictionary};
use super::convert::{convert, is_readable};
use super::deletes::FileDeletes;
use super::lineage;
use super::pieces::{Pieces, corrupt};
use super::resolve::{self, Source};
use super::scan::{Keep, Scan, Wanted};
use super::windows::GroupBytes;
use crate::error::{Error, Result};
use crate::model::Chunk;
use crate::tables::constant;
use crate::tables::manifests::Entry;

/// Values in a batch: few enough to stay in cache, many enough to pay for looking up a dictionary.
const BATCH_VALUES: i64 = 64 * 1024;
/// The usual writers end a page at 20,000 rows, and a batch that is one whole page decodes fastest.
const BATCH_ROWS: Range<i64> = 256..20_000;

/// A scan applied to one Parquet file whose footer has been read.
pub struct FileScan {
    pub scan: Arc<Scan>,
    pub entry: Entry,
    pub tail: Pieces,
    footer: ArrowReaderMetadata,
    /// The wanted columns, then those that only the filters need.
    columns: Vec<(Wanted, Source)>,
    /// The positions in the file of those that it has, in its order.
    stored: Vec<usize>,
    filters_days: bool,
    deletes: FileDeletes,
}

impl FileScan {
    /// Finds each column in the file and checks its type. `tail` is what was fetched with the footer.
    pub fn new(scan: Arc<Scan>, entry: Entry, footer: ParquetMetaData, tail: Pieces) -> Result<Self> {
        let place = entry.path().to_owned();
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let footer =
            ArrowReaderMetadata::try_new(Arc::new(footer), options).map_err(|error| corrupt(entry.path(), error))?;
        let deletes = scan.deletes.for_file(&entry);
        let day_field = match &scan.keep {
            Keep::All => None,
            Keep::Days(column, days)
                if column.only_day_in_file(entry.file(), &entry.spec).is_some_and(|day| days.contains(&day)) =>
            {
                None
            }
            Keep::Days(column, _) | Keep::OtherDays(column, _) => Some(&column.field),
        };
        let positions = resolve::positions(&scan.table, footer.parquet_schema()).map_err(|error| error.at(&place))?;
        let locate = |wanted: Wanted| {
            let source = resolve::source(&wanted.field, &positions, &entry)?;
            if let Source::Stored(position) = source
                && let stored = footer.schema().field(position).data_type()
                && !is_readable(stored, &wanted.field.field_type)
            {
                let (name, kind) = (&wanted.field.name, &wanted.field.field_type);
                return Err(Error::invalid(format!(
                    "`{name}` is stored as {stored}, which cannot be read as {kind}; rewrite the file"
                )));
            }
            Ok((wanted, source))
        };
        let for_filters = day_field.into_iter().chain(deletes.fields()).map(Wanted::plain);
        let columns: Vec<_> = scan
            .wanted
            .iter()
            .cloned()
            .chain(for_filters)
            .map(locate)
            .try_collect()
            .map_err(|error| error.at(&place))?;
        let stored =
            columns.iter().filter_map(|(_, source)| if let Source::Stored(at) = source { Some(*at) } else { None });
        let (stored, filters_days) = (stored.sorted().dedup().collect(), day_field.is_some());
        Ok(Self { scan, entry, tail, footer, columns, stored, filters_days, deletes })
    }

    /// The row groups that statistics do not rule out.
    pub fn row_groups(&self) -> Vec<usize> {
        let may_hold = |&group: &usize| match (&self.scan.keep, self.columns.get(self.scan.wanted.len())) {
            (Keep::Days(column, days), Some(&(_, Source::Stored(position)))) if self.filters_days => {
                let may_hold = |range| days.iter().any(|&day| column.range_may_hold(day, &range));
                // A file may count time in another unit than its table.
                matches!(self.footer.schema().field(position).data_type(), DataType::Timestamp(..))
                    || self.chunks(group, position).filter_map(range_of).all(may_hold)
            }
            _ => true,
        };
        let groups = self.footer.metadata().row_groups();
        (0..groups.len()).filter(|&group| groups[group].num_rows() > 0).filter(may_hold).collect()
    }

    /// The parts of the file that must be fetched to decode a row group.
    pub fn byte_ranges(&self, group: usize) -> Result<Vec<Range<u64>>> {
        let range = |chunk: &ColumnChunkMetaData| {
            let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok()?;
            Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
                .filter(|range| range.end <= self.entry.file().file_size_in_bytes())
        };
        let chunks = self.stored.iter().flat_map(|&position| self.chunks(group, position));
        chunks
            .map(range)
            .collect::<Option<_>>()
            .ok_or_else(|| corrupt(self.entry.path(), "its footer points outside it"))
    }

    /// Does no work until the chunk is iterated. `bytes` must cover [`Self::byte_ranges`].
    pub fn decode(self: Arc<Self>, group: usize, bytes: GroupBytes) -> Chunk {
        let groups = self.footer.metadata().row_groups();
        let first: u64 = groups[..group].iter().map(|group| group.num_rows().cast_unsigned()).sum();
        let rows = first..first + groups[group].num_rows().cast_unsigned();
        Box::new(Batches { file: self, group, bytes, reader: None, rows })
    }

    /// The column chunks under one top-level column.
    fn chunks(&self, group: usize, position: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let leaves = self.footer.metadata().row_group(group).columns().iter().enumerate();
        leaves
            .filter(move |(leaf, _)| self.footer.parquet_schema().get_column_root_idx(*leaf) == position)
            .map(|(_, chunk)| chunk)
    }

    /// It decodes other days' rows too. The library can skip them, but then misses damage that shifts a column.
    fn reader(&self, group: usize, bytes: GroupBytes) -> Result<ParquetRecordBatchReader> {
        let stored = &self.stored;
        let mut fields = self.footer.schema().fields().to_vec();
        for (wanted, source) in &self.columns {
            if let (true, Source::Stored(at)) = (wanted.dictionary, source)
                && self.chunks(group, *at).all(is_dictionary_encoded)
            {
                fields[*at] = Arc::new(with_dictionary(&fields[*at]));
            }
        }
        for &at in stored {
            if self.chunks(group, at).any(|chunk| chunk.column_type() == PhysicalType::INT96) {
                fields[at] = Arc::new(in_microseconds(&fields[at]));
            }
        }
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        let footer = ArrowReaderMetadata::try_new(self.footer.metadata().clone(), options)?;
        let values = stored.iter().flat_map(|&at| self.chunks(group, at)).map(ColumnChunkMetaData::num_values).max();
        let all_rows = self.footer.metadata().row_group(group).num_rows();
        let batch_rows = BATCH_VALUES.saturating_mul(all_rows) / values.unwrap_or(1).max(1);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer)
            .with_projection(ProjectionMask::roots(self.footer.parquet_schema(), stored.iter().copied()))
            .with_row_groups(vec![group])
            .with_batch_size(batch_rows.clamp(BATCH_ROWS.start, BATCH_ROWS.end) as usize);
        Ok(in_decoder(|| builder.build())??)
    }

    fn conform(&self, stored: &RecordBatch, first_row: u64) -> Result<RecordBatch> {
        let rows = stored.num_rows();
        let array = |(wanted, source): &(Wanted, Source)| match source {
            Source::Constant(value) => constant::repeat(value, rows),
            Source::Stored(position) => match stored.column(self.stored.partition_point(|other| other < position)) {
                array if wanted.dictionary && has_dictionary(array.data_type()) => Ok(array.clone()),
                array => convert(array, &wanted.field.field_type),
            },
        };
        let inherited =
            |column: &_| array(column).map(|it| lineage::inherit(it, &column.0.field, &self.entry, first_row));
        let arrays: Vec<ArrayRef> = self.columns.iter().map(inherited).try_collect()?;
        let (wanted, for_filters) = arrays.split_at(self.scan.wanted.len());
        let (days, keys) = for_filters.split_at(self.filters_days.into());

        let mut masks: Vec<BooleanArray> = self.deletes.live_rows(first_row, rows, keys)?;
        if let [values] = days {
            masks.push(self.scan.keep.mask(values)?);
        }
        let named =
            self.scan.wanted.iter().zip(wanted).map(|(wanted, array)| (&wanted.field.name, array.clone(), true));
        let batch = RecordBatch::try_from_iter_with_nullable(named)?;
        let Some(first) = masks.pop() else { return Ok(batch) };
        Ok(filter_record_batch(&batch, &masks.iter().try_fold(first, |all, mask| and(&all, mask))?)?)
    }
}

/// One row group, decoded as it is iterated.
struct Batches {
    file: Arc<FileScan>,
    group: usize,
    bytes: GroupBytes,
    reader: Option<ParquetRecordBatchReader>,
    /// The positions in the file of the rows that are still to come.
    rows: Range<u64>,
}

impl Batches {
    fn read(&mut self) -> Result<RecordBatch> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => self.reader.insert(self.file.reader(self.group, self.bytes.clone())?),
        };
        let stored = in_decoder(|| reader.next())?.ok_or_else(|| Error::invalid("a row group ends early"))??;
        let batch = self.file.conform(&stored, self.rows.start)?;
        self.rows.start += stored.num_rows() as u64;
        Ok(batch)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = (!self.rows.is_empty()).then(|| self.read())?;
        if batch.is_err() {
            self.rows.start = self.rows.end;
        }
        Some(batch.map_err(|error| self.bytes.failure().unwrap_or_else(|| corrupt(self.file.entry.path(), error))))
    }
}

/// The Parquet decoder panics on some kinds of damage. Only its calls go through this: a panic of ours is a bug, and
/// restoring the file would not mend it.
fn in_decoder<T>(call: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| Error::invalid("it cannot be decoded"))
}
