//! What a read asks of a table's files.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::Date32Type;
use iceberg::spec::NestedFieldRef;

use super::deletes::Deletes;
use crate::error::Result;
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

impl Keep {
    /// True for the rows to return, given their values in the day column.
    pub fn mask(&self, values: &ArrayRef) -> Result<BooleanArray> {
        Ok(match self {
            Self::All => vec![true; values.len()].into(),
            Self::Days(column, days) => {
                let [first, last] = [days[0], days[days.len() - 1]].map(Date32Type::from_naive_date);
                BooleanArray::from_unary(&column.days(values)?, |day| (first..=last).contains(&day))
            }
            Self::OtherDays(column, days) => {
                let goes = |day| Date32Type::to_naive_date_opt(day).is_some_and(|day| days.contains(&day));
                column.days(values)?.iter().map(|day| Some(!day.is_some_and(goes))).collect()
            }
        })
    }
}

/// What all the files of one read share: the columns, the days and the deletes.
pub struct Scan {
    pub table: Arc<Table>,
    pub wanted: Vec<Wanted>,
    pub keep: Keep,
    pub deletes: Deletes,
}
