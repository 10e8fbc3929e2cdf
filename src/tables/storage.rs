//! Files on local disk or S3.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{BackoffConfig, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::aws::Aws;
use crate::error::{Context, Error, Result, with_causes};
use crate::model::settings::Properties;

/// Reads and writes files by their Iceberg location, with one client for each S3 bucket.
pub struct Storage {
    pub properties: Properties,
    buckets: Mutex<HashMap<String, AmazonS3>>,
}

enum Place {
    Disk(PathBuf),
    S3(AmazonS3, object_store::path::Path),
}

impl Storage {
    /// Connects to nothing yet: a bucket's client is made on first use.
    pub fn new(properties: Properties) -> Arc<Self> {
        properties.remember_secrets();
        Arc::new(Self { properties, buckets: Mutex::default() })
    }

    /// The whole file, in memory.
    pub async fn read(&self, location: &str) -> Result<Bytes> {
        match self.place(location).await? {
            Place::Disk(path) => spawn_blocking(|| fs::read(path)).await?.map(Bytes::from).map_err(disk_error),
            Place::S3(store, key) => async { store.get(&key).await?.bytes().await }.await.map_err(s3_error),
        }
        .map_err(|error| error.at(format!("cannot read {location}")))
    }

    /// One buffer for each range, in order. A range that runs past the file's end may come back short.
    pub async fn read_ranges(&self, location: &str, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        match self.place(location).await? {
            Place::Disk(path) => spawn_blocking(move || read_ranges(&path, &ranges)).await?.map_err(disk_error),
            Place::S3(store, key) => store.get_ranges(&key, &ranges).await.map_err(s3_error),
        }
        .map_err(|error| error.at(format!("cannot read {location}")))
    }

    /// The file is durable on return, so a commit never points at one that a crash can lose.
    pub async fn write(&self, location: &str, bytes: Bytes) -> Result<()> {
        match self.place(location).await? {
            Place::Disk(path) => spawn_blocking(move || write(&path, &bytes)).await?.map_err(disk_error),
            Place::S3(store, key) => store.put(&key, bytes.into()).await.map(drop).map_err(s3_error),
        }
        .map_err(|error| error.at(format!("cannot write {location}")))
    }

    /// Iceberg's locations only look like URLs: nothing in them is percent-decoded.
    async fn place(&self, location: &str) -> Result<Place> {
        match location.split_once("://") {
            Some(("s3" | "s3a" | "s3n", rest)) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Place::S3(self.bucket(bucket).await?, object_store::path::Path::parse(key).or_invalid(location)?))
            }
            Some(("file", path)) => Ok(Place::Disk(path.into())),
            Some((scheme, _)) => {
                Err(Error::invalid(format!("{location}: {scheme}:// storage is not supported; use local disk or S3")))
            }
            None => Ok(Place::Disk(location.strip_prefix("file:").unwrap_or(location).into())),
        }
    }

    async fn bucket(&self, name: &str) -> Result<AmazonS3> {
        let mut buckets = self.buckets.lock().await;
        if let Some(store) = buckets.get(name) {
            return Ok(store.clone());
        }
        let store = connect(&self.properties, name).await?;
        Ok(buckets.entry(name.to_owned()).or_insert(store).clone())
    }
}

async fn connect(properties: &Properties, bucket: &str) -> Result<AmazonS3> {
    let aws = Arc::new(Aws::new(properties, "s3").await);
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(200), max_backoff: Duration::from_secs(2), base: 3.0 };
    let virtual_hosts = properties.is_on("s3.force-virtual-addressing");
    let mut builder = AmazonS3Builder::new()
        .with_client_options(ClientOptions::new().with_allow_http(true).with_timeout(Duration::from_secs(120)))
        .with_retry(RetryConfig { backoff, max_retries: 6, retry_timeout: Duration::from_secs(180) })
        .with_bucket_name(bucket)
        .with_region(&aws.region)
        .with_virtual_hosted_style_request(virtual_hosts)
        .with_skip_signature(properties.is_on("s3.anonymous"))
        .with_credentials(aws.clone());
    if let Some(endpoint) = aws.endpoint.as_deref() {
        url::Url::parse(endpoint)
            .ok()
            .filter(url::Url::has_host)
            .ok_or_else(|| Error::invalid("catalog.s3.endpoint: expected a URL, such as https://host:9000"))?;
        builder = builder.with_endpoint(if virtual_hosts {
            endpoint.replacen("://", &format!("://{bucket}."), 1)
        } else {
            endpoint.into()
        });
    }
    if let Some(proxy) = properties.get("s3.proxy-uri") {
        builder = builder.with_proxy_url(proxy);
    }
    builder.build().or_invalid(format!("cannot use the S3 bucket {bucket}"))
}

fn read_ranges(path: &Path, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
    let mut file = File::open(path)?;
    let read = |range: &Range<u64>| {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        file.seek(io::SeekFrom::Start(range.start))?;
        (&file).take(range.end - range.start).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    };
    ranges.iter().map(read).collect()
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::create_new(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

const MISSING: &str = "the file is missing; restore it, or load the partition again";

fn disk_error(error: io::Error) -> Error {
    use io::ErrorKind::*;
    match error.kind() {
        NotFound => Error::invalid(MISSING),
        PermissionDenied | ReadOnlyFilesystem | NotADirectory | IsADirectory => Error::invalid(error),
        _ => Error::transient(error),
    }
}

/// The client has already retried what can be retried.
fn s3_error(error: object_store::Error) -> Error {
    use object_store::Error::*;
    let text = with_causes(&error);
    match error {
        NotFound { .. } if text.contains("NoSuchBucket") => {
            Error::invalid("the bucket does not exist; check catalog.warehouse")
        }
        NotFound { .. } => Error::invalid(MISSING),
        // S3's answer repeats the signed request, with its session token.
        PermissionDenied { .. } | Unauthenticated { .. } => {
            Error::invalid("S3 denied access; check the credentials and the bucket's policy")
        }
        Generic { source, .. } if source.is::<Error>() => source.downcast().map_or_else(Error::fault, |error| *error),
        _ if text.contains("416 Range") => Error::invalid("the file is corrupt: it is shorter than its manifest says"),
        _ if text.contains("incorrectly configured region") => {
            Error::invalid("the bucket is in another region; set catalog.s3.region")
        }
        _ => Error::transient(text.split("<?xml").next().unwrap_or_default()),
    }
}
