//! One bucket or container of any cloud: its requests, under the deadline, and what their failures mean.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use itertools::Itertools;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};

use super::{Listed, MISSING};
use crate::error::{Context, Error, Result, with_causes};
use crate::model::deadline::{self, DEADLINE};

/// A client, with the name of its service for messages.
#[derive(Clone)]
pub struct Bucket {
    service: &'static str,
    /// One bucket's silence says nothing of another market's.
    server: Arc<str>,
    store: Arc<dyn ObjectStore>,
}

impl Bucket {
    /// From what a builder of `object_store` has made for the bucket `name`.
    pub fn new(service: &'static str, name: &str, store: object_store::Result<impl ObjectStore>) -> Result<Self> {
        let server = format!("{name} on {service}");
        Ok(Self { service, store: Arc::new(store.or_invalid(format!("cannot use {server}"))?), server: server.into() })
    }

    /// The whole object.
    pub async fn read(&self, key: &str) -> Result<Bytes> {
        let object = self.request(0, self.store.get(&path(key)?)).await?;
        self.request(object.meta.size, object.bytes()).await
    }

    /// A part of it.
    pub async fn read_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        self.request(range.end - range.start, self.store.get_range(&path(key)?, range)).await
    }

    /// One buffer for each range.
    pub async fn read_ranges(&self, key: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let bytes = ranges.iter().map(|range| range.end - range.start).sum();
        self.request(bytes, self.store.get_ranges(&path(key)?, ranges)).await
    }

    /// Puts an object.
    pub async fn write(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.request(bytes.len() as u64, self.store.put(&path(key)?, bytes.into())).await.map(drop)
    }

    /// Removes an object, if it is there.
    pub async fn remove(&self, key: &str) -> Result<()> {
        match deadline::within(&self.server, self.store.delete(&path(key)?)).await? {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.classify(error)),
        }
    }

    /// The objects under `key`, with locations relative to it.
    pub async fn list(&self, key: &str) -> Result<Vec<Listed>> {
        let (folder, mut found) = (path(key)?, Vec::new());
        let mut objects = self.store.list(Some(&folder));
        while let Some(object) = self.request(0, objects.try_next()).await? {
            let location = object.location.as_ref().split('/').skip(folder.parts().count()).join("/");
            found.push(Listed { location, size: object.size, modified: object.last_modified });
        }
        Ok(found)
    }

    async fn request<T>(&self, bytes: u64, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        deadline::within_for(&self.server, bytes, request).await?.map_err(|error| self.classify(error))
    }

    /// The client has already retried what can be retried.
    fn classify(&self, error: object_store::Error) -> Error {
        use object_store::Error::*;
        let text = with_causes(&error);
        let first: &(dyn std::error::Error + 'static) = &error;
        if let Some(ours) = std::iter::successors(Some(first), |cause| cause.source()).find_map(|it| it.downcast_ref())
        {
            return Error::clone(ours);
        }
        match error {
            _ if text.contains("NoSuchBucket") || text.contains("ContainerNotFound") => {
                Error::invalid("the bucket does not exist; check catalog.warehouse")
            }
            NotFound { .. } => Error::invalid(MISSING),
            // The answer may repeat the signed request, with its token.
            _ if matches!(error, PermissionDenied { .. } | Unauthenticated { .. })
                || ["401 Unauthorized", "403 Forbidden"].iter().any(|status| text.contains(status)) =>
            {
                Error::invalid(format!("{} denied access; check the credentials and the bucket's policy", self.service))
            }
            _ if text.contains("416 Range") => {
                Error::invalid("the file is corrupt: it is shorter than its manifest says")
            }
            _ if text.contains("incorrectly configured region") => {
                Error::invalid("the bucket is in another region; set catalog.s3.region")
            }
            _ => Error::transient(text.split("<?xml").next().unwrap_or_default()),
        }
    }
}

/// Our deadline takes the place of the client's own.
pub fn client_options() -> ClientOptions {
    ClientOptions::new().with_allow_http(true).with_timeout_disabled()
}

/// About eight seconds of tries.
pub fn retries() -> RetryConfig {
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(200), max_backoff: Duration::from_secs(2), base: 3.0 };
    RetryConfig { backoff, max_retries: 6, retry_timeout: DEADLINE }
}

/// `value`, if it is a URL with a host. `key` is its property.
pub fn endpoint<'a>(key: &str, value: &'a str) -> Result<&'a str> {
    match url::Url::parse(value) {
        Ok(url) if url.has_host() => Ok(value.trim_end_matches('/')),
        _ => Err(Error::invalid(format!("catalog.{key}: expected a URL, such as https://host:9000"))),
    }
}

fn path(key: &str) -> Result<Path> {
    Path::parse(key).map_err(Error::invalid)
}
