//! The words that every stage shares: settings, asset keys, rows, ids and verdicts.

mod asset;
pub mod frame;
mod id;
mod labels;
mod rows;
mod secret;
mod select;
pub mod settings;
mod sql;
#[cfg(test)]
pub mod testing;
mod verdict;
mod warnings;
pub mod words;

pub use asset::Asset;
pub use id::{Id, IdType};
pub use labels::{Labels, Names};
pub use rows::{Chunk, Inputs, Rows};
pub use secret::Secret;
pub use select::{Column, ColumnKind, Select};
pub use sql::Expression;
pub use verdict::{OPTION_CODE, Verdict, is_sentinel};
pub use warnings::Warnings;

/// A partition: one whole daily snapshot.
pub type Day = chrono::NaiveDate;

/// Reads `YYYY-MM-DD`, and nothing that could be meant another way, such as `01-02-27`.
pub fn parse_day(text: &str) -> Result<Day, String> {
    let day = text.parse().ok().filter(|_| text.find('-') == Some(4));
    day.ok_or_else(|| "expected a date as YYYY-MM-DD".into())
}
