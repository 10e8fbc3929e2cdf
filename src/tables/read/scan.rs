//! What a read asks of a table's files.

use std::collections::BTreeSet;
use std::sync::Arc;

use iceberg::spec::NestedFieldRef;

use super::deletes::Deletes;
use crate::model::Day;
use crate::tables::Table;
use crate::tables::day::DayColumn;

/// A column of the table to decode.
#[derive(Clone)]
pub struct Wanted {
    pub field: NestedFieldRef,
    /// Whether text may stay in the file's dictionary.
    pub dictionary: bool,
}

impl Wanted {
    /// The column as ordinary values, never as a dictionary.
    pub fn plain(field: &NestedFieldRef) -> Self {
        Self { field: field.clone(), dictionary: false }
    }
}

/// Which rows a scan returns, by their day. `Days` has no gaps. `OtherDays` is for rewriting a file that spans days.
pub enum Keep {
    All,
    Days(DayColumn, Vec<Day>),
    OtherDays(DayColumn, BTreeSet<Day>),
}

/// What all the files of one read share: the columns, the days and the deletes.
pub struct Scan {
    pub table: Arc<Table>,
    pub wanted: Vec<Wanted>,
    pub keep: Keep,
    pub deletes: Deletes,
}
