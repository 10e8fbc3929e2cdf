//! What the REST and Glue clients share.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Certificate, Client, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result, with_causes};
use crate::model::deadline;
use crate::model::settings::Properties;
use crate::tables::aws::Aws;

/// A client that also trusts the authorities in `ssl.cabundle`.
pub fn client(properties: &Properties) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("forecourt/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(3));
    if let Some(path) = properties.get("ssl.cabundle") {
        let place = format!("catalog.ssl.cabundle: {path}");
        builder = builder.tls_certs_merge(
            Certificate::from_pem_bundle(&std::fs::read(path).or_invalid(&place)?).or_invalid(&place)?,
        );
    }
    builder.build().map_err(|error| Error::fault(with_causes(&error)))
}

/// A response that has been read to its end, whatever its status.
pub struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
}

impl Answer {
    /// A body that does not parse is blamed on `catalog.uri`, which may point at some other server.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .or_invalid("the catalog's answer is not what was expected; check catalog.uri")
    }

    /// The answer as a failure, with the server's own message if it gave one.
    pub fn error(&self) -> Error {
        let body: serde_json::Value = self.json().unwrap_or_default();
        let said = ["/error/message", "/Message", "/message"].iter().find_map(|path| body.pointer(path)?.as_str());
        let message =
            format!("the catalog answered {}{}", self.status, said.map(|said| format!(": {said}")).unwrap_or_default());
        match self.status.as_u16() {
            408 | 429 | 500.. => Error::transient(message),
            // What a server says of bad credentials may quote them.
            401 | 403 | 419 => {
                Error::invalid(format!("the catalog answered {}; check its credentials and their rights", self.status))
            }
            _ => Error::invalid(message),
        }
    }
}

/// Tries once, signed for an AWS service if one is given. An error status is still an [`Answer`], for the caller to
/// judge.
pub async fn send(request: RequestBuilder, signed_for: Option<(&Aws, &str)>) -> Result<Answer> {
    let (client, request) = request.build_split();
    let mut request = request
        .map_err(|_| Error::invalid("the catalog's uri, token or a header has characters that HTTP does not allow"))?;
    if let Some((aws, service)) = signed_for {
        aws.sign(&mut request, service).await?;
    }
    let server = format!("the catalog at {}", request.url().origin().ascii_serialization());
    let exchange = async {
        let response = client.execute(request).await?;
        Ok(Answer { status: response.status(), body: response.bytes().await? })
    };
    deadline::within(&server, exchange).await?.map_err(|error: reqwest::Error| {
        match format!("cannot reach {server}: {}", with_causes(&error.without_url())) {
            message if message.contains("certificate") => {
                Error::invalid(format!("{message}; name its authority in catalog.ssl.cabundle"))
            }
            message => Error::transient(message),
        }
    })
}
