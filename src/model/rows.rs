//! A partition's rows on their way from a table to a computation.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use polars::prelude::DataFrame;
use rayon::prelude::*;

use super::{Asset, Day, IdType, Select, Today, Warnings, frame, words};
use crate::error::{Error, Kind, Result};

/// Batches that are decoded by whichever thread iterates them.
pub type Chunk = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// One table's rows for one day. They are being fetched already, and are decoded as they are folded.
pub struct Rows {
    pub select: Select,
    /// The table's identifier, for messages.
    pub table: String,
    pub today: Today,
    /// Another day that the table is known to have, to suggest when this one is empty.
    pub newest_other_day: Option<Day>,
    /// The selected columns, with the types that the table gives them.
    pub schema: SchemaRef,
    pub chunks: Box<dyn Iterator<Item = Chunk> + Send>,
    pub warnings: Warnings,
}

impl Rows {
    /// The type that the table gives a selected column.
    pub fn data_type(&self, column: &str) -> Result<DataType> {
        Ok(self.schema.field_with_name(column)?.data_type().clone())
    }

    /// Whether the table has a selected column's ids as text or as integers.
    pub fn id_type(&self, column: &str) -> Result<IdType> {
        Ok(IdType::of(&self.data_type(column)?))
    }

    /// Folds the batches on every core, in no order, and returns each thread's state. No key is null.
    pub fn fold<S: Default + Send>(self, step: impl Fn(&mut S, &RecordBatch) -> Result<()> + Sync) -> Result<Vec<S>> {
        let Self { select, table, today: Today { day, .. }, newest_other_day, chunks, warnings, .. } = self;
        let _span = tracing::info_span!("read", table).entered();
        let (kept, left_out) = (AtomicU64::new(0), AtomicU64::new(0));
        let fold_batch = |state: &mut S, batch: Result<RecordBatch>| {
            let batch = batch?;
            let keyed = without_null_keys(&batch, &select)?;
            kept.fetch_add(keyed.num_rows() as u64, Relaxed);
            left_out.fetch_add((batch.num_rows() - keyed.num_rows()) as u64, Relaxed);
            step(state, &keyed).map_err(|error| error.at(&table))
        };
        let fold_chunk = |mut state: S, mut chunk: Chunk| {
            // A single column is folded sooner than a batch is handed to another thread.
            if select.columns.len() == 1 {
                return chunk.try_for_each(|batch| fold_batch(&mut state, batch)).map(|()| state);
            }
            let mut next = chunk.next();
            while let Some(batch) = next {
                // A thread that has no chunk of its own decodes the next batch meanwhile.
                let folded;
                (folded, next) = rayon::join(|| fold_batch(&mut state, batch), || chunk.next());
                folded?;
            }
            Ok(state)
        };
        let states = tokio::task::block_in_place(|| {
            chunks.par_bridge().try_fold(S::default, fold_chunk).collect::<Result<Vec<S>>>()
        })?;

        let keys = words::either(select.columns.iter().filter(|column| column.key).map(|column| &column.name));
        let left_out = left_out.into_inner();
        if left_out > 0 {
            warnings.add(format!("{table}: left out {} with a null {keys}", words::count(left_out, "row")));
        }
        if kept.into_inner() == 0 {
            let usable = if left_out > 0 { format!(" without a null {keys}") } else { String::new() };
            let empty = format!("{table} ({}) has no rows for {day}{usable}", select.asset);
            if select.required {
                let other = newest_other_day.map(|other| format!(", such as {other}")).unwrap_or_default();
                return Err(Error::new(
                    Kind::LateInput,
                    format!("{empty}; wait for its load, or choose another --date{other}"),
                ));
            }
            warnings.add(empty);
        }
        Ok(states)
    }

    /// All the rows, for a small table.
    pub fn frame(self) -> Result<DataFrame> {
        let schema = self.schema.clone();
        let parts = self.fold(|batches: &mut Vec<_>, batch| {
            batches.push(batch.clone());
            Ok(())
        })?;
        frame::from_arrow(&schema, &parts.concat())
    }
}

fn without_null_keys(batch: &RecordBatch, select: &Select) -> Result<RecordBatch> {
    let keys = batch
        .columns()
        .iter()
        .zip(&select.columns)
        .filter(|(array, column)| column.key && array.logical_null_count() > 0);
    let mut valid = None;
    for (array, _) in keys {
        valid = NullBuffer::union(valid.as_ref(), array.logical_nulls().as_ref());
    }
    Ok(match valid {
        Some(valid) => filter_record_batch(batch, &BooleanArray::new(valid.into_inner(), None))?,
        None => batch.clone(),
    })
}

/// Everything that a computation asked for, by asset.
pub struct Inputs(HashMap<Asset, Rows>);

impl Inputs {
    /// The rows of a table that was selected.
    pub fn take(&mut self, asset: &Asset) -> Result<Rows> {
        self.take_if_selected(asset).ok_or_else(|| Error::fault(format!("{asset} was not selected")))
    }

    /// The same for a table that only some settings need.
    pub fn take_if_selected(&mut self, asset: &Asset) -> Option<Rows> {
        self.0.remove(asset)
    }
}

impl FromIterator<Rows> for Inputs {
    fn from_iter<I: IntoIterator<Item = Rows>>(rows: I) -> Self {
        Self(rows.into_iter().map(|rows| (rows.select.asset.clone(), rows)).collect())
    }
}
