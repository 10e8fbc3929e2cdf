//! Local files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::{Listed, MISSING};
use crate::error::{Error, Result};

/// The whole file.
pub async fn read(path: PathBuf) -> Result<Bytes> {
    blocking(|| fs::read(path).map(Bytes::from)).await
}

/// One buffer for each range.
pub async fn read_ranges(path: PathBuf, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
    blocking(move || {
        let mut file = File::open(path)?;
        ranges.iter().map(|range| read_range(&mut file, range)).collect()
    })
    .await
}

/// A part of the file, read by the calling thread.
pub fn read_range_here(path: &Path, range: &Range<u64>) -> Result<Bytes> {
    File::open(path).and_then(|mut file| read_range(&mut file, range)).map_err(classify)
}

fn read_range(file: &mut File, range: &Range<u64>) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    file.seek(io::SeekFrom::Start(range.start))?;
    file.take(range.end - range.start).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// A new file, and the folders above it.
pub async fn write(path: PathBuf, bytes: Bytes) -> Result<()> {
    blocking(move || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::create_new(path)?;
        file.write_all(&bytes)?;
        file.sync_all()
    })
    .await
}

/// Removes a file, if it is there.
pub async fn remove(path: PathBuf) -> Result<()> {
    blocking(|| unless_missing(fs::remove_file(path)).map(drop)).await
}

/// The files under `folder`, with locations relative to it. Links are not followed, since they may lead out of it.
pub async fn list(folder: PathBuf) -> Result<Vec<Listed>> {
    blocking(move || walk(&folder, "")).await
}

fn walk(folder: &Path, prefix: &str) -> io::Result<Vec<Listed>> {
    let mut found = Vec::new();
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let location = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match unless_missing(entry.metadata())? {
            Some(about) if about.is_dir() => found.extend(walk(&entry.path(), &format!("{location}/"))?),
            Some(about) if about.is_file() => {
                found.push(Listed { location, size: about.len(), modified: about.modified()?.into() });
            }
            _ => {}
        }
    }
    Ok(found)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(classify)
}

fn classify(error: io::Error) -> Error {
    use ErrorKind::*;
    match error.kind() {
        NotFound => Error::invalid(MISSING),
        PermissionDenied | ReadOnlyFilesystem | NotADirectory | IsADirectory => Error::invalid(error),
        _ => Error::transient(error),
    }
}
