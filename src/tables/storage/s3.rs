//! The client for an S3 bucket, from PyIceberg's and Java's `s3.*` properties.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};

use super::bucket::{self, Bucket};
use super::signing::{RemoteSigner, Signing};
use crate::error::{Error, Result};
use crate::model::settings::Properties;
use crate::tables::aws::Aws;

/// With `has_empty_segments`, the client takes keys from [`super::signing::mark_empty_segments`].
pub async fn connect(
    properties: &Properties,
    name: &str,
    signer: Option<Arc<dyn RemoteSigner>>,
    has_empty_segments: bool,
) -> Result<Bucket> {
    let aws = Arc::new(Aws::new(properties, "s3").await);
    let path_style = properties.get("s3.path-style-access").map(|_| properties.is_on("s3.path-style-access"));
    let virtual_hosts = properties.is_on("s3.force-virtual-addressing") || path_style == Some(false);
    let is_anonymous = properties.is_on("s3.anonymous");
    let mut builder = AmazonS3Builder::new()
        .with_client_options(bucket::client_options())
        .with_retry(bucket::retries())
        .with_bucket_name(name)
        .with_region(&aws.region)
        .with_virtual_hosted_style_request(virtual_hosts)
        .with_skip_signature(is_anonymous)
        .with_disable_bulk_delete(true)
        .with_credentials(aws.clone());
    if let Some(endpoint) = aws.endpoint.as_deref() {
        let endpoint = bucket::endpoint("s3.endpoint", endpoint)?;
        // Servers send `path-style-access: false` as a default, also for an address that can have no subdomain.
        let is_address = url::Url::parse(endpoint).is_ok_and(|url| url.domain().is_none());
        builder = match virtual_hosts && !is_address {
            true => builder.with_endpoint(endpoint.replacen("://", &format!("://{name}."), 1)),
            false => builder.with_endpoint(endpoint).with_virtual_hosted_style_request(false),
        };
    }
    if let Some(proxy) = properties.get("s3.proxy-uri") {
        builder = builder.with_proxy_url(proxy);
    }
    if signer.is_some() || has_empty_segments {
        builder = builder.with_skip_signature(true).with_http_connector(Signing { aws, signer, is_anonymous });
    }
    Bucket::new("S3", name, encrypted(builder, properties)?.build())
}

fn encrypted(builder: AmazonS3Builder, properties: &Properties) -> Result<AmazonS3Builder> {
    let first = |keys: [&str; 2]| keys.iter().find_map(|key| properties.get(key));
    let kind = first(["s3.sse.type", "s3.server-side-encryption"]).unwrap_or("none").to_lowercase();
    let key = first(["s3.sse.key", "s3.sse-kms-key-id"]);
    let setting: AmazonS3ConfigKey = "aws_server_side_encryption".parse().map_err(Error::fault)?;
    Ok(match (kind.as_str(), key) {
        ("none", _) => builder,
        ("s3" | "aes256", _) => builder.with_config(setting, "AES256"),
        ("kms" | "aws:kms", None) => builder.with_config(setting, "aws:kms"),
        ("kms" | "aws:kms", Some(key)) => builder.with_sse_kms_encryption(key),
        ("dsse-kms" | "aws:kms:dsse", None) => builder.with_config(setting, "aws:kms:dsse"),
        ("dsse-kms" | "aws:kms:dsse", Some(key)) => builder.with_dsse_kms_encryption(key),
        ("custom", Some(key)) => builder.with_ssec_encryption(key),
        _ => {
            return Err(Error::invalid(format!(
                "catalog.s3.sse.type or s3.server-side-encryption is `{kind}`; \
                 expected none, s3, kms, dsse-kms, or custom with s3.sse.key"
            )));
        }
    })
}
