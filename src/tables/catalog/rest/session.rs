//! Requests to a REST catalog, with whatever proof of identity is configured.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use crate::error::{Context, Error, Result};
use crate::model::settings::Properties;
use crate::secrets::{self, Secret};
use crate::tables::aws::Aws;
use crate::tables::catalog::http::{self, Answer};

/// A client that renews its OAuth token, and signs for AWS if it is asked to.
#[derive(Debug)]
pub struct Session {
    client: Client,
    /// The user's own, without the server's.
    pub properties: Properties,
    login: Login,
    granted: Mutex<Option<Secret>>,
    aws: OnceCell<Aws>,
}

#[derive(Debug)]
enum Login {
    Nothing,
    /// A whole `Authorization` header.
    Fixed(Secret),
    /// OAuth by `credential`, which goes in the form.
    Credential,
    /// OAuth by the `auth` block, whose secret goes in this header.
    Block(Secret),
}

impl Session {
    /// As in PyIceberg, the `auth` block wins over `credential` and `token`.
    pub fn new(properties: Properties) -> Result<Self> {
        let basic = |user: &str, password: &str| {
            let [user, password] = [user, password].map(|key| properties.get(key).unwrap_or_default());
            let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
            secrets::remember(&encoded);
            Secret::new(format!("Basic {encoded}"))
        };
        let login = match (properties.get("auth.type"), properties.get("credential"), properties.get("token")) {
            (Some("noop"), ..) => Login::Nothing,
            (Some("basic"), ..) => Login::Fixed(basic("auth.basic.username", "auth.basic.password")),
            (Some("oauth2"), ..) => Login::Block(basic("auth.oauth2.client-id", "auth.oauth2.client-secret")),
            (_, Some(_), _) => Login::Credential,
            (.., Some(token)) => Login::Fixed(bearer(token)),
            _ => Login::Nothing,
        };
        let granted = Mutex::new(properties.get("token").filter(|_| matches!(login, Login::Credential)).map(bearer));
        Ok(Self { client: http::client(&properties)?, properties, login, granted, aws: OnceCell::new() })
    }

    /// `own_token` is one that the catalog gave out for a table, and takes the place of ours.
    /// A request that was refused did nothing, so even a commit can be sent again with a new token.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
        own_token: Option<&str>,
    ) -> Result<Answer> {
        let (aws, mut refused) = (self.aws().await, None);
        loop {
            let proof = match own_token {
                Some(token) => Some(bearer(token)),
                None => self.authorization(refused.as_ref()).await?,
            };
            let mut request = self.request(method.clone(), url.clone());
            if let Some(proof) = &proof {
                // A signature takes the usual header.
                request = request
                    .header(if aws.is_some() { "original-authorization" } else { "authorization" }, proof.expose());
            }
            let answer = http::send(if let Some(body) = body { request.json(body) } else { request }, aws).await?;
            let is_renewable = own_token.is_none() && matches!(self.login, Login::Credential | Login::Block(_));
            if !matches!(answer.status.as_u16(), 401 | 419) || !is_renewable || refused.is_some() {
                return Ok(answer);
            }
            refused = proof;
        }
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let mut headers = BTreeMap::from([("x-iceberg-access-delegation".to_owned(), "vended-credentials")]);
        let own = self.properties.0.iter();
        headers
            .extend(own.filter_map(|(key, value)| Some((key.strip_prefix("header.")?.to_lowercase(), value.as_str()))));
        headers.into_iter().fold(self.client.request(method, url), |request, (name, value)| request.header(name, value))
    }

    async fn aws(&self) -> Option<(&Aws, &str)> {
        let properties = &self.properties;
        let is_named = ["auth.type", "rest.auth.type"].iter().any(|key| properties.get(key) == Some("sigv4"));
        if !is_named && !properties.is_on("rest.sigv4-enabled") {
            return None;
        }
        let aws = self.aws.get_or_init(|| Aws::new(properties, "rest")).await;
        Some((aws, properties.get("rest.signing-name").unwrap_or("execute-api")))
    }

    /// The header's value, with a token that is replaced first if it is the one that was `refused`.
    async fn authorization(&self, refused: Option<&Secret>) -> Result<Option<Secret>> {
        let mut granted = self.granted.lock().await;
        let (request, setting) = match &self.login {
            Login::Nothing => return Ok(None),
            Login::Fixed(header) => return Ok(Some(header.clone())),
            _ if granted.is_some() && granted.as_ref() != refused => return Ok(granted.clone()),
            Login::Credential => (self.credential_request()?, "credential"),
            Login::Block(header) => (self.block_request(header)?, "auth.oauth2"),
        };
        let answer = http::send(request, None).await?;
        let body: Value = answer.json().unwrap_or_default();
        let Some(token) = body["access_token"].as_str() else {
            let said = ["error", "error_description"].iter().filter_map(|key| body[key].as_str());
            let said = said.map(|text| format!(": {text}")).collect::<String>();
            let message =
                format!("the OAuth server answered {} with no token{said}; check catalog.{setting}", answer.status);
            return Err(Error::new(answer.error().kind, message));
        };
        Ok(Some(granted.insert(bearer(token)).clone()))
    }

    fn credential_request(&self) -> Result<RequestBuilder> {
        let properties = &self.properties;
        let credential = properties.get("credential").unwrap_or_default();
        let mut form =
            vec![("grant_type", "client_credentials"), ("scope", properties.get("scope").unwrap_or("catalog"))];
        form.extend(match credential.split_once(':') {
            Some((id, secret)) => vec![("client_id", id), ("client_secret", secret)],
            None => vec![("client_secret", credential)],
        });
        form.extend(["audience", "resource"].into_iter().filter_map(|key| Some((key, properties.get(key)?))));
        let url = match properties.get("oauth2-server-uri") {
            Some(uri) => Url::parse(uri).or_invalid("catalog.oauth2-server-uri")?,
            None => endpoint(properties, &["oauth", "tokens"])?,
        };
        Ok(self.request(Method::POST, url).form(&form))
    }

    fn block_request(&self, header: &Secret) -> Result<RequestBuilder> {
        let url = Url::parse(self.properties.get("auth.oauth2.token-url").unwrap_or_default());
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.properties.get("auth.oauth2.scope").map(|scope| ("scope", scope)));
        let request = self.client.post(url.or_invalid("catalog.auth.oauth2.token_url")?);
        Ok(request.header("authorization", header.expose()).form(&form))
    }
}

/// The URL of `path` under the catalog's `v1`.
pub fn endpoint(properties: &Properties, path: &[&str]) -> Result<Url> {
    let base = properties.get("uri").unwrap_or_default().trim_end_matches('/');
    Url::parse(&[&[base, "v1"], path].concat().join("/")).or_invalid("catalog.uri")
}

fn bearer(token: &str) -> Secret {
    secrets::remember(token);
    Secret::new(format!("Bearer {token}"))
}
