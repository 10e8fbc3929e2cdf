//! Files by their Iceberg location: on local disk, S3, Google Cloud Storage or Azure.

mod azure;
mod bucket;
mod disk;
mod gcs;
mod s3;
mod signing;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use bucket::Bucket;
pub use signing::RemoteSigner;

use crate::error::{Error, Result};
use crate::model::settings::Properties;

const MISSING: &str = "the file is missing; restore it, or load the partition again";

/// Reads and writes files, with one client for each bucket and set of credentials.
pub struct Storage {
    pub properties: Properties,
    /// More properties for the locations that start with a prefix. The longest prefix counts.
    vended: Vec<(String, Properties)>,
    signer: Option<Arc<dyn RemoteSigner>>,
    buckets: Mutex<HashMap<BucketKey, Bucket>>,
}

/// A file that a listing found.
pub struct Listed {
    pub location: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
}

/// A file that is read in parts, by threads that are not the runtime's.
pub struct File {
    pub storage: Arc<Storage>,
    pub location: String,
    pub size: u64,
    pub runtime: Handle,
}

impl File {
    /// A request to object storage starts at once. A file on disk is read by the thread that waits for it, which can
    /// then use the same memory for every part.
    pub fn read_soon(&self, range: Range<u64>) -> BoxFuture<'static, Result<Bytes>> {
        let (storage, location) = (self.storage.clone(), self.location.clone());
        let read = async move {
            match storage.place(&location).await? {
                Place::Disk(path) => disk::read_range_here(&path, &range),
                Place::Cloud(bucket, key) => bucket.read_range(&key, range).await,
            }
            .map_err(|error| error.at(format!("cannot read {location}")))
        };
        if Storage::is_on_disk(&self.location) { read.boxed() } else { self.runtime.spawn(read).map(|it| it?).boxed() }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct BucketKey {
    scheme: String,
    name: String,
    vended_prefix: Option<String>,
    has_empty_segment: bool,
}

enum Place {
    Disk(PathBuf),
    Cloud(Bucket, String),
}

impl Storage {
    /// Connects to nothing yet: a bucket's client is made on first use.
    pub fn new(properties: Properties) -> Arc<Self> {
        Self::delegated(properties, Vec::new(), None)
    }

    /// The same, with the access that a REST catalog has handed out.
    pub fn delegated(
        properties: Properties,
        vended: Vec<(String, Properties)>,
        signer: Option<Arc<dyn RemoteSigner>>,
    ) -> Arc<Self> {
        vended.iter().map(|(_, properties)| properties).chain([&properties]).for_each(Properties::remember_secrets);
        Arc::new(Self { properties, vended, signer, buckets: Mutex::default() })
    }

    /// False for object storage.
    pub fn is_on_disk(location: &str) -> bool {
        location.split_once("://").is_none_or(|(scheme, _)| scheme == "file")
    }

    /// The whole file, in memory.
    pub async fn read(&self, location: &str) -> Result<Bytes> {
        match self.place(location).await? {
            Place::Disk(path) => disk::read(path).await,
            Place::Cloud(bucket, key) => bucket.read(&key).await,
        }
        .map_err(|error| error.at(format!("cannot read {location}")))
    }

    /// One buffer for each range, in order. A range that runs past the file's end may come back short.
    pub async fn read_ranges(&self, location: &str, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        match self.place(location).await? {
            Place::Disk(path) => disk::read_ranges(path, ranges).await,
            Place::Cloud(bucket, key) => bucket.read_ranges(&key, &ranges).await,
        }
        .map_err(|error| error.at(format!("cannot read {location}")))
    }

    /// The file is durable on return, so a commit never points at one that a crash can lose.
    pub async fn write(&self, location: &str, bytes: Bytes) -> Result<()> {
        match self.place(location).await? {
            Place::Disk(path) => disk::write(path, bytes).await,
            Place::Cloud(bucket, key) => bucket.write(&key, bytes).await,
        }
        .map_err(|error| error.at(format!("cannot write {location}")))
    }

    /// A file that is gone already is no error.
    pub async fn remove(&self, location: &str) -> Result<()> {
        match self.place(location).await? {
            Place::Disk(path) => disk::remove(path).await,
            Place::Cloud(bucket, key) => bucket.remove(&key).await,
        }
        .map_err(|error| error.at(format!("cannot remove {location}")))
    }

    /// Every file under a folder, at any depth. Each location starts with `folder`.
    pub async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let found = match self.place(folder).await? {
            Place::Disk(path) => disk::list(path).await,
            Place::Cloud(bucket, key) => bucket.list(&key).await,
        };
        let found = found.map_err(|error| error.at(format!("cannot list {folder}")))?;
        Ok(found.into_iter().map(|file| Listed { location: format!("{folder}/{}", file.location), ..file }).collect())
    }

    /// Iceberg's locations only look like URLs: nothing in them is percent-decoded.
    async fn place(&self, location: &str) -> Result<Place> {
        let Some((scheme, rest)) = location.split_once("://").filter(|_| !Self::is_on_disk(location)) else {
            let path = ["file://", "file:"].iter().find_map(|scheme| location.strip_prefix(scheme));
            return Ok(Place::Disk(path.unwrap_or(location).into()));
        };
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        if name.contains(':') {
            return Err(Error::invalid(format!(
                "{location}: a location takes no password or port; set the storage's properties under `catalog`"
            )));
        }
        let vended = self.vended.iter().filter(|(prefix, _)| location.starts_with(prefix.trim_end_matches('/')));
        let vended = vended.max_by_key(|(prefix, _)| prefix.len());
        let wanted = BucketKey {
            scheme: scheme.to_owned(),
            name: name.to_owned(),
            vended_prefix: vended.map(|(prefix, _)| prefix.clone()),
            has_empty_segment: scheme.starts_with("s3") && key.split('/').any(str::is_empty),
        };
        let key = if wanted.has_empty_segment { signing::mark_empty_segments(key) } else { key.to_owned() };
        let mut buckets = self.buckets.lock().await;
        if let Some(bucket) = buckets.get(&wanted) {
            return Ok(Place::Cloud(bucket.clone(), key));
        }
        let properties = self.properties.with(vended.into_iter().flat_map(|(_, vended)| vended.0.clone()));
        let bucket = match scheme {
            "s3" | "s3a" | "s3n" => s3::connect(&properties, name, self.signer.clone(), wanted.has_empty_segment).await,
            "gs" | "gcs" => gcs::connect(&properties, name),
            "abfs" | "abfss" | "wasb" | "wasbs" => azure::connect(&properties, name),
            _ => Err(Error::invalid(format!(
                "{location}: {scheme}:// storage is not supported; use local disk, S3, GCS or Azure"
            ))),
        };
        Ok(Place::Cloud(buckets.entry(wanted).or_insert(bucket?).clone(), key))
    }
}
