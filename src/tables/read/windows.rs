//! A row group's bytes, as the Parquet decoder reads them. A large column chunk passes through a few windows, so
//! memory does not depend on how large a writer makes its row groups.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::{Buf, Bytes};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parquet::file::reader::{ChunkReader, Length};

use super::pieces::{Pieces, check_length};
use crate::error::{Error, Result};
use crate::tables::storage::{File, Storage};

/// How a file is read.
#[derive(Clone, Copy)]
struct Pace {
    window: u64,
    /// How many windows of a column chunk are asked for at a time.
    at_once: u64,
    /// A column chunk up to this size is fetched whole, before its decoding starts.
    whole: u64,
}

/// Object storage needs large requests, and several in flight.
const IN_CLOUD: Pace = Pace { window: 4 << 20, at_once: 3, whole: 4 << 20 };
/// The system reads ahead by itself, and a small window stays in the processor's cache.
const ON_DISK: Pace = Pace { window: 256 << 10, at_once: 1, whole: 0 };

type Window = Shared<BoxFuture<'static, Result<Bytes>>>;

/// The column chunks of one row group.
#[derive(Clone)]
pub struct GroupBytes(Arc<Group>);

struct Group {
    file: File,
    pace: Pace,
    pieces: Pieces,
    streamed: Vec<Streamed>,
    failure: OnceLock<Error>,
}

/// A column chunk, with the window that is being decoded and those after it, by their offsets.
struct Streamed {
    range: Range<u64>,
    windows: Mutex<BTreeMap<u64, Window>>,
}

impl GroupBytes {
    /// About how much memory these column chunks take while they wait for a decoder.
    pub fn size(file: &File, tail: &Pieces, chunks: &[Range<u64>]) -> u64 {
        let Pace { window, at_once, .. } = pace(file);
        tail.size() + chunks.iter().map(|chunk| (chunk.end - chunk.start).min(window * at_once)).sum::<u64>()
    }

    /// Fetches the small `chunks` that `tail` lacks, and starts on the others.
    pub async fn fetch(file: File, tail: &Pieces, chunks: Vec<Range<u64>>) -> Result<Self> {
        let pace = pace(&file);
        let (whole, streamed): (Vec<_>, Vec<_>) =
            chunks.into_iter().partition(|chunk| chunk.end - chunk.start <= pace.whole || tail.covers(chunk));
        let streamed: Vec<_> =
            streamed.into_iter().map(|range| Streamed { range, windows: Mutex::default() }).collect();
        streamed.iter().for_each(|chunk| drop(chunk.window(&file, pace, chunk.range.start)));
        let pieces = tail.with_ranges(&file.storage, &file.location, whole).await?;
        Ok(Self(Arc::new(Group { file, pace, pieces, streamed, failure: OnceLock::new() })))
    }

    /// Why a window could not be fetched. The decoder hands on only the text, so an outage would look like damage.
    pub fn failure(&self) -> Option<Error> {
        self.0.failure.get().cloned()
    }

    /// Some bytes from `offset` on, at least one. It blocks until they have come.
    fn at(&self, offset: u64) -> Result<Bytes> {
        let Group { file, pace, pieces, streamed, failure } = &*self.0;
        let Some(chunk) = streamed.iter().find(|chunk| chunk.range.contains(&offset)) else {
            return pieces.rest(offset).ok_or_else(|| Error::invalid(format!("nothing at offset {offset}")));
        };
        let skip = (offset - chunk.range.start) % pace.window;
        let window = futures::executor::block_on(chunk.window(file, *pace, offset - skip));
        Ok(window.inspect_err(|error| drop(failure.set(error.clone())))?.slice(skip as usize..))
    }
}

fn pace(file: &File) -> Pace {
    if Storage::is_on_disk(&file.location) { ON_DISK } else { IN_CLOUD }
}

impl Streamed {
    /// The window that begins at `start`. Earlier ones are let go, and the next are asked for.
    fn window(&self, file: &File, pace: Pace, start: u64) -> Window {
        let mut windows = self.windows.lock().unwrap_or_else(PoisonError::into_inner);
        windows.retain(|&other, _| other >= start);
        for start in (start..self.range.end).step_by(pace.window as usize).take(pace.at_once as usize) {
            windows.entry(start).or_insert_with(|| {
                let range = start..self.range.end.min(start + pace.window);
                let (bytes, path) = (file.read_soon(range.clone()), file.location.clone());
                bytes
                    .map(move |bytes| bytes.and_then(|it| check_length(&path, &range, &it).map(|()| it)))
                    .boxed()
                    .shared()
            });
        }
        windows[&start].clone()
    }
}

impl Length for GroupBytes {
    fn len(&self) -> u64 {
        self.0.file.size
    }
}

impl ChunkReader for GroupBytes {
    type T = Reader;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Reader> {
        Ok(Reader { group: self.clone(), next: start, in_hand: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if length == 0 {
            return Ok(Bytes::new());
        }
        let first = self.at(start).map_err(io::Error::other)?;
        if length <= first.len() {
            return Ok(first.slice(..length));
        }
        let mut joined = Vec::with_capacity(length);
        while joined.len() < length {
            let next = self.at(start + joined.len() as u64).map_err(io::Error::other)?;
            joined.extend_from_slice(&next[..next.len().min(length - joined.len())]);
        }
        Ok(joined.into())
    }
}

/// Reads on from one window into the next.
pub struct Reader {
    group: GroupBytes,
    /// The offset of the byte after those in hand.
    next: u64,
    in_hand: Bytes,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.in_hand.is_empty() {
            self.in_hand = self.group.at(self.next).map_err(io::Error::other)?;
            self.next += self.in_hand.len() as u64;
        }
        (&mut self.in_hand).reader().read(buffer)
    }
}
