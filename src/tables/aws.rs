//! AWS credentials, region and endpoint: from the properties, or else the SDK's standard chain, which knows a pod's
//! role.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::sts::AssumeRoleProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::CredentialProvider;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use tokio::sync::Mutex;

use crate::error::{Context, Error, Result, with_causes};
use crate::model::deadline;
use crate::model::settings::Properties;
use crate::secrets;

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(120);

/// Where one AWS service is, and the credentials to sign requests to it.
#[derive(Debug)]
pub struct Aws {
    pub region: String,
    /// Set for a service that is not at AWS's own address.
    pub endpoint: Option<String>,
    provider: SharedCredentialsProvider,
    current: Mutex<Option<Credentials>>,
}

impl Aws {
    /// `service` is the prefix of its properties: `s3`, `glue` or `rest`.
    pub async fn new(properties: &Properties, service: &str) -> Self {
        let get = |key: &str| properties.get(&format!("{service}.{key}")).or(properties.get(&format!("client.{key}")));
        let (mut regions, mut chain) = (ProfileFileRegionProvider::builder(), DefaultCredentialsChain::builder());
        if let Some(profile) = get("profile-name") {
            (regions, chain) = (regions.profile_name(profile), chain.profile_name(profile));
        }
        let region = RegionProviderChain::first_try(
            get("signing-region").or(get("region")).map(|name| Region::new(name.to_owned())),
        )
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(regions.build());
        let region = region.region().await.unwrap_or(Region::from_static("us-east-1"));

        let mut provider = match get("access-key-id").zip(get("secret-access-key")) {
            Some((id, key)) => {
                let token = get("session-token").map(str::to_owned);
                SharedCredentialsProvider::new(Credentials::new(id, key, token, None, "catalog"))
            }
            None => SharedCredentialsProvider::new(chain.region(region.clone()).build().await),
        };
        if let Some(role) = get("role-arn") {
            let session = get("role-session-name").unwrap_or("forecourt");
            let assumed = AssumeRoleProvider::builder(role).session_name(session).region(region.clone());
            provider = SharedCredentialsProvider::new(assumed.build_from_provider(provider).await);
        }
        let variables = [format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()), "AWS_ENDPOINT_URL".into()];
        let endpoint = properties.get(&format!("{service}.endpoint")).map(str::to_owned);
        let endpoint = endpoint.or_else(|| variables.iter().find_map(|name| std::env::var(name).ok()));
        Self { region: region.to_string(), endpoint, provider, current: Mutex::default() }
    }

    /// Adds a signature for `service` to a request whose body is in memory.
    pub async fn sign(&self, request: &mut reqwest::Request, service: &str) -> Result<()> {
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let mut signed = HttpRequest::new(body.to_vec().into());
        *signed.method_mut() = request.method().clone();
        *signed.uri_mut() = request.url().as_str().parse().or_invalid("the catalog's address")?;
        *signed.headers_mut() = request.headers().clone();
        AwsAuthorizer::new(&self.credential().await?, service, &self.region)
            .try_authorize(&mut signed, None)
            .or_invalid(format!("cannot sign for {service}"))?;
        *request.headers_mut() = signed.headers().clone();
        Ok(())
    }

    /// Cached, and renewed shortly before it expires.
    pub async fn credential(&self) -> Result<AwsCredential> {
        let mut current = self.current.lock().await;
        let fresh = |credentials: &Credentials| {
            credentials.expiry().is_none_or(|end| end > SystemTime::now() + RENEW_BEFORE_EXPIRY)
        };
        let credentials = match current.take().filter(fresh) {
            Some(credentials) => credentials,
            None => self.fetch().await?,
        };
        let credentials = current.insert(credentials);
        Ok(AwsCredential {
            key_id: credentials.access_key_id().into(),
            secret_key: credentials.secret_access_key().into(),
            token: credentials.session_token().map(Into::into),
        })
    }

    async fn fetch(&self) -> Result<Credentials> {
        let provided = deadline::within("AWS's credentials service", self.provider.provide_credentials()).await?;
        provided.inspect(remember).map_err(|error| match error {
            CredentialsError::CredentialsNotLoaded(_) | CredentialsError::InvalidConfiguration(_) => Error::invalid(
                "found no AWS credentials; give the pod a role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ),
            error => Error::transient(format!("cannot get AWS credentials: {}", with_causes(&error))),
        })
    }
}

fn remember(credentials: &Credentials) {
    secrets::remember(credentials.secret_access_key());
    credentials.session_token().inspect(|token| secrets::remember(token));
}

#[async_trait]
impl CredentialProvider for Aws {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.credential()
            .await
            .map(Arc::new)
            .map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })
    }
}
