//! The `catalog` section, in PyIceberg's property names.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::section::Section;
use super::value::{self, Parsed};
use crate::model::settings::{CatalogSettings, CatalogType, Properties};
use crate::model::words;
use crate::secrets;

const USED: &str = "name type uri warehouse prefix token credential oauth2-server-uri scope audience resource \
    ssl.cabundle glue.id glue.endpoint glue.skip-archive s3.endpoint s3.anonymous \
    s3.force-virtual-addressing s3.path-style-access s3.proxy-uri";
/// Each of these goes under `s3.`, `glue.` or, for both, `client.`.
const AWS: &str = "region access-key-id secret-access-key session-token profile-name role-arn role-session-name";
/// These tune PyIceberg itself, so a pasted entry may keep them.
const IGNORED: &str = "py-io-impl echo pool_pre_ping init_catalog_tables snapshot-loading-mode namespace-separator \
    glue.max-retries glue.retry-mode s3.connect-timeout s3.request-timeout s3.resolve-region \
    s3.retry-strategy-impl rest.signing-region rest.signing-name rest.sigv4-enabled";
/// Ignoring these would connect in another way than the user asked for.
const UNSUPPORTED: [&str; 8] =
    ["s3.signer", "auth.", "ssl.client", "py-catalog-impl", "adls.", "gcs.", "hdfs.", "hive."];

/// Infers a missing `type` from the URI. `None` means that a problem has been reported.
pub fn read(root: &mut Section) -> Option<CatalogSettings> {
    let mut properties = Properties(root.required("catalog", |value| flatten("", &value::mapping(value)?))?);
    properties.remember_secrets();
    let problem = |key: &str, problem: &str| root.problem(&format!("catalog.{key}"), problem);

    let aws = ["s3", "glue", "client"]
        .iter()
        .cartesian_product(AWS.split_whitespace())
        .map(|(service, key)| format!("{service}.{key}"));
    let known = USED.split_whitespace().chain(IGNORED.split_whitespace()).map(String::from).chain(aws).collect_vec();
    for key in properties.0.keys() {
        if UNSUPPORTED.iter().any(|prefix| key.starts_with(prefix))
            || (key == "rest.sigv4-enabled" && properties.is_on(key))
        {
            problem(key, "is not supported; use a token, OAuth credentials or `type: glue`, with local or S3 storage");
        } else if !key.starts_with("header.") && !known.contains(key) {
            let (nearest, _) = words::nearest(key, known.iter().map(String::as_str))?;
            problem(key, &format!("unknown key; did you mean `{nearest}`?"));
        }
    }

    let uri = properties.get("uri").map(str::to_owned);
    let r#type = match (properties.0.remove("type"), &uri) {
        (Some(name), _) => value::choice(&name.into()).map_err(|message| problem("type", &message)).ok()?,
        (None, Some(uri)) if uri.starts_with("http") => CatalogType::Rest,
        (None, _) => CatalogType::Sql,
    };
    let (schemes, example): (&[&str], _) = match r#type {
        CatalogType::Sql => (&["sqlite", "postgres"], "sqlite:////data/catalog.db or postgresql://host/database"),
        CatalogType::Rest => (&["http"], "https://host/catalog"),
        CatalogType::Glue => (&[], ""),
    };
    if !schemes.is_empty()
        && !uri.is_some_and(|uri| uri.contains("://") && schemes.iter().any(|scheme| uri.starts_with(scheme)))
    {
        problem("uri", &format!("is required, in the form {example}"));
    }
    Some(CatalogSettings { name: properties.0.remove("name").unwrap_or_else(|| "default".into()), r#type, properties })
}

/// The first property whose secret is written out, instead of coming from a template.
pub fn first_written_secret(catalog: &Value) -> Option<String> {
    let properties = flatten("", catalog.as_object()?).ok()?;
    let is_secret = |key: &str, value: &str| secrets::is_secret_name(key) || secrets::has_credentials(value);
    properties.into_iter().find(|(key, value)| is_secret(key, value) && !value.contains("{{")).map(|(key, _)| key)
}

/// `s3: {region: x}` is `s3.region: x`. The flat spelling wins, because higher layers use it.
fn flatten(prefix: &str, mapping: &Map<String, Value>) -> Parsed<BTreeMap<String, String>> {
    let mut properties = BTreeMap::new();
    for (key, value) in mapping.iter().sorted_by_key(|(_, value)| !value.is_object()) {
        let key = format!("{prefix}{key}");
        match value {
            Value::Object(nested) => properties.extend(flatten(&format!("{key}."), nested)?),
            Value::Array(_) => return Err(format!("{key}: expected text, found a list")),
            Value::Null => drop(properties.remove(&key)),
            scalar => drop(properties.insert(key, value::digits(scalar))),
        }
    }
    Ok(properties)
}
