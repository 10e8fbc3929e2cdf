//! Fetches footers and column chunks concurrently, a bounded number of bytes ahead of the decoders.

use std::sync::{Arc, mpsc};

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::DataFileFormat;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::decode::FileScan;
use super::pieces::{Pieces, corrupt};
use super::scan::Scan;
use super::windows::GroupBytes;
use crate::error::{Error, Result};
use crate::model::Chunk;
use crate::tables::manifests::Entry;
use crate::tables::storage::{File, Storage};

const CONCURRENT_REQUESTS: usize = 16;
/// Enough for nearly every footer.
const TAIL_BYTES: u64 = 128 * 1024;
/// On disk, a second read costs less than fresh memory.
const TAIL_BYTES_ON_DISK: u64 = 16 * 1024;
/// From object storage, a second request costs more than the rest of a file of this size.
const SMALL_OBJECT_BYTES: u64 = 1024 * 1024;
/// For each table that is being read.
const AHEAD_BYTES: u32 = 32 * 1024 * 1024;

/// Starts fetching, and yields each row group as it arrives. The iterator blocks.
pub fn start(scan: Scan, files: Vec<Entry>) -> impl Iterator<Item = Chunk> + Send + use<> {
    let (sender, receiver) = mpsc::channel();
    let (scan, budget) = (Arc::new(scan), Arc::new(Semaphore::new(AHEAD_BYTES as usize)));
    let opened = stream::iter(files).map(move |entry| open(scan.clone(), entry)).buffer_unordered(CONCURRENT_REQUESTS);
    let groups = opened
        .map_ok(|file| stream::iter(file.row_groups().into_iter().map(move |group| Ok((file.clone(), group)))))
        .try_flatten();
    let fetch = move |(file, group): (Arc<FileScan>, usize)| {
        let budget = budget.clone();
        async move {
            let (chunks, storage) = (file.byte_ranges(group)?, file.scan.table.storage.clone());
            let (location, size) = (file.entry.path().to_owned(), file.entry.file().file_size_in_bytes());
            let source = File { storage, location, size, runtime: Handle::current() };
            let size = GroupBytes::size(&source, &file.tail, &chunks).clamp(TAIL_BYTES, (AHEAD_BYTES / 2).into());
            let permit = budget.acquire_many_owned(size as u32).await.map_err(Error::fault)?;
            let bytes = GroupBytes::fetch(source, &file.tail, chunks).await?;
            Ok((file.decode(group, bytes), permit))
        }
    };
    let mut fetched = groups.map_ok(fetch).try_buffer_unordered(CONCURRENT_REQUESTS).boxed();
    let producer = tokio::spawn(async move {
        while let Some(group) = fetched.next().await {
            if sender.send(group).is_err() {
                break;
            }
        }
    });
    // The channel also closes when the producer panics, and that must not pass for the end of the data.
    let ending =
        std::iter::once_with(|| futures::executor::block_on(producer).err()).flatten().map(|panic| Err(panic.into()));
    receiver.into_iter().chain(ending).map(|group: Result<_>| match group {
        Ok((chunk, _permit)) => chunk,
        Err(error) => Box::new(std::iter::once(Err(error))) as Chunk,
    })
}

/// Reads all of `files` now, and keeps what `each` makes of every batch.
pub async fn collect<T: Send + 'static>(
    scan: Scan,
    files: Vec<Entry>,
    each: impl Fn(RecordBatch) -> Result<T> + Send + 'static,
) -> Result<Vec<T>> {
    let chunks = start(scan, files);
    tokio::task::spawn_blocking(move || chunks.flatten().map(|batch| each(batch?)).collect()).await?
}

async fn open(scan: Arc<Scan>, entry: Entry) -> Result<Arc<FileScan>> {
    let (footer, tail) = footer(&scan.table.storage, &entry).await?;
    FileScan::new(scan, entry, footer, tail).map(Arc::new)
}

async fn footer(storage: &Storage, entry: &Entry) -> Result<(ParquetMetaData, Pieces)> {
    let (path, file) = (entry.path(), entry.file());
    if file.key_metadata().is_some() {
        return Err(Error::invalid(format!("{path} is encrypted, which is not supported")));
    }
    if file.file_format() != DataFileFormat::Parquet {
        let format = file.file_format().to_string().to_uppercase();
        return Err(Error::invalid(format!(
            "{path} is {format}; only Parquet is supported, so rewrite the table's files"
        )));
    }
    let size = file.file_size_in_bytes();
    let mut length = match size {
        _ if Storage::is_on_disk(path) => TAIL_BYTES_ON_DISK,
        ..=SMALL_OBJECT_BYTES => size,
        _ => TAIL_BYTES,
    };
    loop {
        let range = size.saturating_sub(length)..size;
        let tail = Pieces::default().with_ranges(storage, path, vec![range.clone()]).await?;
        let mut reader = ParquetMetaDataReader::new();
        let bytes = tail.rest(range.start).unwrap_or_default();
        let footer = match reader.try_parse_sized(&bytes, size) {
            Err(ParquetError::NeedMoreData(needed)) if needed as u64 > length => {
                length = needed as u64;
                continue;
            }
            parsed => parsed.and_then(|()| reader.finish()).map_err(|error| corrupt(path, error))?,
        };
        if footer.file_metadata().num_rows().cast_unsigned() != file.record_count() {
            return Err(corrupt(path, "it has another number of rows than its manifest says"));
        }
        return Ok((footer, tail));
    }
}
