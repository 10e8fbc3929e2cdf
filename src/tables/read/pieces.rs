//! The parts of a file that have been fetched.

use std::ops::Range;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::tables::storage::Storage;

/// The error for a damaged data or delete file, with what to do about it.
pub fn corrupt(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{path} is corrupt ({cause}); restore it, or load the partition again"))
}

/// Refuses a range that has come back short.
pub fn check_length(path: &str, range: &Range<u64>, bytes: &Bytes) -> Result<()> {
    let is_whole = bytes.len() as u64 == range.end - range.start;
    if is_whole { Ok(()) } else { Err(corrupt(path, "it is shorter than its manifest says")) }
}

/// The parts of a file that have been fetched, each with its offset.
#[derive(Clone, Default)]
pub struct Pieces(Vec<(u64, Bytes)>);

impl Pieces {
    /// These pieces, and whichever of `ranges` they lack.
    pub async fn with_ranges(&self, storage: &Storage, path: &str, mut ranges: Vec<Range<u64>>) -> Result<Self> {
        ranges.retain(|range| !self.covers(range));
        let fetched = if ranges.is_empty() { Vec::new() } else { storage.read_ranges(path, ranges.clone()).await? };
        ranges.iter().zip(&fetched).try_for_each(|(range, bytes)| check_length(path, range, bytes))?;
        Ok(Self(ranges.iter().map(|range| range.start).zip(fetched).chain(self.0.clone()).collect()))
    }

    /// Whether one piece has all of `range`.
    pub fn covers(&self, range: &Range<u64>) -> bool {
        self.rest(range.start).is_some_and(|bytes| bytes.len() as u64 >= range.end - range.start)
    }

    /// From `start` to the end of the piece that reaches furthest.
    pub fn rest(&self, start: u64) -> Option<Bytes> {
        let rest = |(offset, bytes): &(u64, Bytes)| {
            let skip = usize::try_from(start.checked_sub(*offset)?).ok()?;
            (skip < bytes.len()).then(|| bytes.slice(skip..))
        };
        self.0.iter().filter_map(rest).max_by_key(Bytes::len)
    }

    /// The memory that they take.
    pub fn size(&self) -> u64 {
        self.0.iter().map(|(_, bytes)| bytes.len() as u64).sum()
    }
}
