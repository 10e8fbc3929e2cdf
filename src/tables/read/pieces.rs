//! The parts of a file that have been fetched, in the form that the Parquet decoder reads.

use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::error::{Error, Result};
use crate::tables::storage::Storage;

/// The error for a damaged data or delete file, with what to do about it.
pub fn corrupt(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{path} is corrupt ({cause}); restore it, or load the partition again"))
}

/// The parts of a file that have been fetched, each with its offset.
#[derive(Clone, Default)]
pub struct Pieces(Vec<(u64, Bytes)>);

impl Pieces {
    /// These pieces, and whichever of `ranges` they lack.
    pub async fn with_ranges(&self, storage: &Storage, path: &str, mut ranges: Vec<Range<u64>>) -> Result<Self> {
        ranges.retain(|range| self.find(range.start, (range.end - range.start) as usize).is_err());
        let fetched = if ranges.is_empty() { Vec::new() } else { storage.read_ranges(path, ranges.clone()).await? };
        if ranges.iter().zip(&fetched).any(|(range, bytes)| bytes.len() as u64 != range.end - range.start) {
            return Err(corrupt(path, "it is shorter than its manifest says"));
        }
        Ok(Self(ranges.iter().map(|range| range.start).zip(fetched).chain(self.0.clone()).collect()))
    }

    /// From `start` to the end of the piece that reaches furthest, which must be at least `length` bytes.
    pub fn find(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let rest = |(offset, bytes): &(u64, Bytes)| {
            let skip = usize::try_from(start.checked_sub(*offset)?).ok()?;
            (skip.checked_add(length)? <= bytes.len()).then(|| bytes.slice(skip..))
        };
        self.0
            .iter()
            .filter_map(rest)
            .max_by_key(Bytes::len)
            .ok_or_else(|| ParquetError::EOF(format!("nothing at offset {start}")))
    }
}

impl Length for Pieces {
    fn len(&self) -> u64 {
        self.0.iter().map(|(offset, bytes)| offset + bytes.len() as u64).max().unwrap_or_default()
    }
}

impl ChunkReader for Pieces {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.find(start, 0)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.find(start, length)?.slice(..length))
    }
}
