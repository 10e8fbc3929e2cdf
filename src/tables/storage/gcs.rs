//! The client for a Google Cloud Storage bucket, from the `gcs.*` properties or else the pod's identity.

use object_store::gcp::GoogleCloudStorageBuilder;

use super::bucket::{self, Bucket};
use crate::error::Result;
use crate::model::settings::Properties;

/// Sends nothing yet.
pub fn connect(properties: &Properties, name: &str) -> Result<Bucket> {
    let mut builder = GoogleCloudStorageBuilder::from_env()
        .with_client_options(bucket::client_options())
        .with_retry(bucket::retries())
        .with_bucket_name(name)
        .with_disable_bulk_delete(true)
        .with_skip_signature(properties.is_on("gcs.no-auth"));
    if let Some(host) = properties.get("gcs.service.host") {
        builder = builder.with_base_url(bucket::endpoint("gcs.service.host", host)?);
    }
    if let Some(token) = properties.get("gcs.oauth2.token") {
        builder = builder.with_bearer_token(token);
    }
    Bucket::new("GCS", name, builder.build())
}
