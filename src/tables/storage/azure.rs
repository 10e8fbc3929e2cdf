//! The client for an Azure container, from the `adls.*` properties or else the pod's identity.

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};

use super::bucket::{self, Bucket};
use crate::error::{Error, Result};
use crate::model::settings::Properties;

/// `name` is `container`, or `container@account.dfs.core.windows.net`.
pub fn connect(properties: &Properties, name: &str) -> Result<Bucket> {
    let (container, host) = name.split_once('@').unwrap_or((name, ""));
    let in_host = host.split_once('.').map_or(host, |(account, _)| account);
    // A catalog vends a property for each account, with the account or its host after the key.
    let get = |key: &str| {
        let keys = [format!("adls.{key}.{host}"), format!("adls.{key}.{in_host}"), format!("adls.{key}")];
        keys.iter().find_map(|key| properties.get(key))
    };
    let in_string = |key: &str| get("connection-string")?.split(';').find_map(|part| part.trim().strip_prefix(key));
    let account = Some(in_host).filter(|account| !account.is_empty());
    let account = account.or(get("account-name")).or(in_string("AccountName=")).ok_or_else(|| {
        Error::invalid(format!("the container {container} has no account; set catalog.adls.account-name"))
    })?;

    let scheme = get("blob-storage-scheme").or(in_string("DefaultEndpointsProtocol=")).unwrap_or("https");
    let endpoint = match (in_string("BlobEndpoint="), get("blob-storage-authority"), get("account-host")) {
        (Some(endpoint), ..) => endpoint.to_owned(),
        (_, Some(domain), _) if domain.starts_with('.') => format!("{scheme}://{account}{domain}"),
        (_, Some(server), _) => format!("{scheme}://{server}/{account}"),
        (.., Some(host)) => format!("{scheme}://{host}"),
        _ => {
            let cloud = host.splitn(3, '.').nth(2).or(in_string("EndpointSuffix=")).unwrap_or("core.windows.net");
            format!("{scheme}://{account}.blob.{cloud}")
        }
    };
    let mut builder = MicrosoftAzureBuilder::from_env()
        .with_client_options(bucket::client_options())
        .with_retry(bucket::retries())
        .with_account(account)
        .with_container_name(container)
        .with_endpoint(bucket::endpoint("adls.blob-storage-authority", &endpoint)?.into())
        .with_skip_signature(properties.is_on("adls.anon"));
    for (key, value) in [
        (AzureConfigKey::AccessKey, get("account-key").or(in_string("AccountKey="))),
        (AzureConfigKey::SasKey, get("sas-token").or(in_string("SharedAccessSignature="))),
        (AzureConfigKey::Token, get("token")),
        (AzureConfigKey::AuthorityId, get("tenant-id")),
        (AzureConfigKey::ClientId, get("client-id")),
        (AzureConfigKey::ClientSecret, get("client-secret")),
    ] {
        if let Some(value) = value {
            // A failed request is quoted with its URL, in which a signature is one parameter of several.
            value.split('&').filter_map(|part| part.strip_prefix("sig=")).for_each(crate::secrets::remember);
            builder = builder.with_config(key, value);
        }
    }
    // Left to itself the client would prefer the pod's identity to a token that the catalog vended for this table.
    if get("sas-token").is_some() && get("account-key").is_none() {
        builder = builder.with_credential_type("sas_token");
    }
    Bucket::new("Azure", container, builder.build())
}
