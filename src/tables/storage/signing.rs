//! S3 requests that `object_store` cannot sign: those that a catalog signs for us, and those whose key has a `//`.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use object_store::ClientOptions;
use object_store::aws::AwsAuthorizer;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

use crate::error::{Context, Result};
use crate::tables::aws::Aws;

const EMPTY_SEGMENT: &str = "~empty~segment~";

/// A service that signs S3 requests, so that we need no keys.
#[async_trait]
pub trait RemoteSigner: Debug + Send + Sync {
    /// Sets the request's headers and its URI.
    async fn sign(&self, request: &mut HttpRequest, region: &str) -> Result<()>;
}

/// A key that `object_store` accepts. [`Signing`] puts the real one back.
pub fn mark_empty_segments(key: &str) -> String {
    key.split('/').map(|segment| if segment.is_empty() { EMPTY_SEGMENT } else { segment }).join("/")
}

/// Signs each request just before it is sent.
#[derive(Clone, Debug)]
pub struct Signing {
    pub aws: Arc<Aws>,
    pub signer: Option<Arc<dyn RemoteSigner>>,
    pub is_anonymous: bool,
}

impl Signing {
    async fn sign(&self, request: &mut HttpRequest) -> Result<()> {
        *request.uri_mut() = request.uri().to_string().replace(EMPTY_SEGMENT, "").parse().or_invalid("an S3 key")?;
        match &self.signer {
            Some(signer) => signer.sign(request, &self.aws.region).await,
            None if self.is_anonymous => Ok(()),
            None => AwsAuthorizer::new(&self.aws.credential().await?, "s3", &self.aws.region)
                .with_sign_payload(false)
                .try_authorize(request, None)
                .or_invalid("cannot sign for S3"),
        }
    }
}

impl HttpConnector for Signing {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(SigningClient { signing: self.clone(), client: ReqwestConnector {}.connect(options)? }))
    }
}

#[derive(Debug)]
struct SigningClient {
    signing: Signing,
    client: HttpClient,
}

#[async_trait]
impl HttpService for SigningClient {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.signing.sign(&mut request).await.map_err(|error| {
            let retried = if error.is_worth_retrying() { HttpErrorKind::Connect } else { HttpErrorKind::Unknown };
            HttpError::new(retried, error)
        })?;
        self.client.execute(request).await
    }
}
