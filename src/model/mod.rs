//! The words that every stage shares: settings, asset keys, rows, ids and verdicts.

mod asset;
pub mod checks;
pub mod deadline;
pub mod dictionary;
mod directory;
pub mod field;
pub mod frame;
mod groups;
mod id;
mod labels;
mod names;
pub mod number;
mod record;
mod rows;
mod runs;
mod select;
pub mod settings;
mod sql;
#[cfg(test)]
pub mod testing;
mod verdict;
mod warnings;
pub mod words;
mod writes;

pub use asset::Asset;
pub use dictionary::{Memo, Translated};
pub use directory::Directory;
pub use groups::{Gathered, Groups};
pub use id::{Id, IdType, clean, float_digits, float_key, is_float_code, refuse_float_code};
pub use labels::Labels;
pub use names::Names;
pub use record::{DayRecord, Snapshots, StoredAudit, StoredProfile};
pub use rows::{Chunk, Inputs, Rows};
pub use runs::{Runs, stretches};
pub use select::{Column, ColumnKind, Select};
pub use sql::{Expression, Today};
pub use verdict::{OPTION_CODE, Verdict, is_sentinel};
pub use warnings::Warnings;
pub use writes::{Outcome, Writes};

/// A partition: one whole daily snapshot.
pub type Day = chrono::NaiveDate;

/// Reads `YYYY-MM-DD`, and nothing that could be meant another way, such as `01-02-27`.
pub fn parse_day(text: &str) -> Result<Day, String> {
    let day = text.parse().ok().filter(|_| text.find('-') == Some(4));
    day.ok_or_else(|| "expected a date as YYYY-MM-DD".into())
}
