//! Remote signing: the catalog signs each S3 request, and we never hold a key.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use object_store::client::HttpRequest;
use reqwest::Method;
use reqwest::header::HeaderName;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::session::Session;
use crate::error::{Context, Error, Result};
use crate::model::settings::Properties;
use crate::secrets::Secret;
use crate::tables::storage::RemoteSigner;

#[derive(Debug)]
struct Signer {
    session: Arc<Session>,
    url: Url,
    own_token: Option<Secret>,
}

#[derive(Deserialize)]
struct Signed {
    uri: String,
    headers: BTreeMap<String, Vec<String>>,
}

/// The signer that a table's properties name, if they name one.
pub fn of(
    properties: &Properties,
    session: &Arc<Session>,
    own_token: Option<&str>,
) -> Result<Option<Arc<dyn RemoteSigner>>> {
    match properties.get("s3.signer") {
        None if !properties.is_on("s3.remote-signing-enabled") => return Ok(None),
        None | Some("S3V4RestSigner") => {}
        Some(other) => {
            return Err(Error::invalid(format!("catalog.s3.signer: `{other}` is not supported; use S3V4RestSigner")));
        }
    }
    let first = |keys: &[&str]| keys.iter().find_map(|key| properties.get(key));
    let base = first(&["s3.signer.uri", "signer.uri", "uri"]).unwrap_or_default().trim_end_matches('/');
    let path = first(&["s3.signer.endpoint", "signer.endpoint"]).unwrap_or("v1/aws/s3/sign").trim_start_matches('/');
    let url =
        Url::parse(path).or_else(|_| Url::parse(&format!("{base}/{path}"))).or_invalid("catalog.s3.signer.uri")?;
    let own_token = own_token.map(|token| Secret::new(token.to_owned()));
    Ok(Some(Arc::new(Signer { session: session.clone(), url, own_token })))
}

#[async_trait]
impl RemoteSigner for Signer {
    async fn sign(&self, request: &mut HttpRequest, region: &str) -> Result<()> {
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = json!({
            "method": request.method().as_str(),
            "region": region,
            "uri": request.uri().to_string(),
            "headers": headers.into_group_map(),
        });
        let own_token = self.own_token.as_ref().map(Secret::expose);
        let answer = self.session.send(Method::POST, &self.url, Some(&body), own_token).await?;
        if !answer.status.is_success() {
            return Err(answer.error().at("cannot get an S3 request signed"));
        }
        let (Signed { uri, headers }, unusable) = (answer.json()?, "the signer's answer cannot be used");
        *request.uri_mut() = uri.parse().or_invalid(unusable)?;
        for (name, values) in headers {
            let name: HeaderName = name.parse().or_invalid(unusable)?;
            request.headers_mut().insert(name, values.join(",").parse().or_invalid(unusable)?);
        }
        Ok(())
    }
}
