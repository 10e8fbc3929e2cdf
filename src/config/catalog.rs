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
    ssl.cabundle glue.id glue.endpoint glue.skip-archive \
    rest.sigv4-enabled rest.signing-region rest.signing-name rest.auth.type \
    auth.type auth.basic.username auth.basic.password \
    auth.oauth2.client-id auth.oauth2.client-secret auth.oauth2.token-url auth.oauth2.scope \
    s3.endpoint s3.anonymous s3.force-virtual-addressing s3.path-style-access s3.proxy-uri \
    s3.signer s3.signer.uri s3.signer.endpoint s3.remote-signing-enabled \
    s3.sse.type s3.sse.key s3.server-side-encryption s3.sse-kms-key-id \
    gcs.service.host gcs.oauth2.token gcs.no-auth \
    adls.account-name adls.account-key adls.sas-token adls.connection-string adls.token adls.anon adls.account-host \
    adls.tenant-id adls.client-id adls.client-secret adls.blob-storage-authority adls.blob-storage-scheme";
/// Each of these goes under `s3.`, `glue.`, `rest.` or, for all three, `client.`.
const AWS: &str = "region access-key-id secret-access-key session-token profile-name role-arn role-session-name";
/// The user names what follows these.
const OPEN_ENDED: [&str; 4] =
    ["header.", "adls.sas-token.", "adls.sas-token-expires-at-ms.", "adls.connection-string."];
/// These tune PyIceberg itself, or say what we find out anyway, so a pasted entry may keep them.
const IGNORED: &str = "py-io-impl echo pool_pre_ping init_catalog_tables schema_version snapshot-loading-mode \
    scan-planning-mode namespace-separator view-endpoints-supported rest-page-size rest.sigv4.max-retries \
    auth.oauth2.refresh-margin auth.oauth2.expires-in glue.max-retries glue.retry-mode \
    s3.connect-timeout s3.request-timeout s3.resolve-region s3.retry-strategy-impl s3.sse.md5 \
    gcs.project-id gcs.oauth2.token-expires-at gcs.default-bucket-location gcs.access gcs.consistency \
    gcs.cache-timeout gcs.requester-pays gcs.session-kwargs gcs.version-aware \
    adls.dfs-storage-authority adls.dfs-storage-scheme";
/// The keys beside `catalog` in a `.pyiceberg.yaml` that tune PyIceberg.
const IGNORED_AT_ROOT: [&str; 3] =
    ["max-workers", "legacy-current-snapshot-id", "downcast-ns-timestamp-to-us-on-write"];
/// Ignoring these would connect in another way than the user asked for.
const UNSUPPORTED: [&str; 5] = ["auth.impl", "ssl.client", "py-catalog-impl", "hdfs.", "hive."];
/// Each kind of `auth`, with the keys that it needs.
const LOGINS: [(&str, &[&str]); 4] = [
    ("noop", &[]),
    ("basic", &["username", "password"]),
    ("oauth2", &["client-id", "client-secret", "token-url"]),
    ("sigv4", &[]),
];

/// Infers a missing `type` from the URI. `None` means that a problem has been reported.
pub fn read(root: &mut Section) -> Option<CatalogSettings> {
    IGNORED_AT_ROOT.into_iter().for_each(|key| drop(root.raw(key)));
    let default = root.optional("default-catalog", value::name);
    let mut properties = root.required("catalog", |value| properties(value::mapping(value)?, default))?;
    let problem = |key: &str, problem: &str| root.problem(&format!("catalog.{key}"), problem);
    check_keys(&properties, problem);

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

/// The section's own properties, over those of the entry that it picks if it has PyIceberg's named entries.
fn properties(section: Map<String, Value>, default: Option<String>) -> Parsed<Properties> {
    Properties(flatten("", &section)?).remember_secrets();
    let (entries, own): (Map<_, _>, Map<_, _>) = section.into_iter().partition(|(key, value)| {
        let is_property = ["auth", "header"].contains(&key.as_str()) || key.contains('.');
        !is_property && ["type", "uri"].iter().any(|key| value.get(key).is_some())
    });
    let own = flatten("", &own)?;
    let only = entries.keys().exactly_one().ok().cloned();
    let wanted = own.get("name").cloned().or(default).or(only).unwrap_or_else(|| "default".into());
    let entry = match entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted)) {
        Some((_, entry)) => Properties(flatten("", &value::mapping(entry)?)?).with([("name".into(), wanted)]),
        None if entries.is_empty() => Properties::default(),
        None => {
            return Err(format!("has no entry `{wanted}`; set catalog.name to {}", words::either(entries.keys())));
        }
    };
    // The `auth` block alone has underscores, which no variable's name can tell from dashes.
    let dashed =
        |(key, value): (String, _)| (if key.starts_with("auth.") { key.replace('_', "-") } else { key }, value);
    let properties = Properties(entry.with(own).0.into_iter().rev().map(dashed).collect());
    properties.remember_secrets();
    Ok(properties)
}

fn check_keys(properties: &Properties, problem: impl Fn(&str, &str)) {
    let mut may_have_others = false;
    if let Some(kind) = properties.get("auth.type") {
        let needed = LOGINS.iter().find(|(name, _)| *name == kind).map(|(_, keys)| *keys);
        if needed.is_none() {
            let known = words::either(LOGINS.map(|(name, _)| name));
            problem("auth.type", &format!("`{kind}` is not supported; use {known}, or set `token`"));
            may_have_others = true;
        }
        let missing = needed.into_iter().flatten().map(|key| format!("auth.{kind}.{key}"));
        for key in missing.filter(|key| properties.get(key).is_none()) {
            problem(&key.replace('-', "_"), "is required");
        }
    } else if properties.0.keys().any(|key| key.starts_with("auth.")) {
        problem("auth.type", "is required");
    }
    if properties.get("rest.auth.type").is_some_and(|kind| !["sigv4", "oauth2", "none"].contains(&kind)) {
        problem("rest.auth.type", "is not supported, other than sigv4, oauth2 or none; use the `auth` block");
    }
    let aws = ["s3", "glue", "rest", "client"].iter().cartesian_product(AWS.split_whitespace());
    let aws = aws.map(|(service, key)| format!("{service}.{key}"));
    let known = USED.split_whitespace().chain(IGNORED.split_whitespace()).map(String::from).chain(aws).collect_vec();
    for key in properties.0.keys().filter(|key| !(may_have_others && key.starts_with("auth."))) {
        let is_under = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
        if is_under(&UNSUPPORTED) {
            problem(key, "is not supported; use a SQL, REST or Glue catalog, with local, S3, GCS or Azure storage");
        } else if !is_under(&OPEN_ENDED) && !known.contains(key) {
            let (nearest, _) = words::nearest(key, known.iter().map(String::as_str)).unwrap_or_default();
            problem(key, &format!("unknown key; did you mean `{nearest}`?"));
        }
    }
}

/// The first property whose secret is written out, in place or under `vars`, instead of coming from the environment.
pub fn first_written_secret(market: &Map<String, Value>) -> Option<String> {
    let section = |key: &str| flatten("", market.get(key)?.as_object()?).ok();
    let is_written = |value: &str| !value.contains("{{");
    let mut variables = section("vars").unwrap_or_default();
    variables.retain(|_, value| is_written(value));
    // Under `s3.sse.key`, a customer's key is padded base64, and a KMS key's id is no secret.
    let is_secret = |key: &str, value: &str| {
        secrets::is_secret_name(key)
            || secrets::has_credentials(value)
            || key.ends_with("sse.key") && value.ends_with('=')
    };
    let has_secret = |(key, value): &(String, String)| {
        let words = value.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
        let mut used = words.filter_map(|word| variables.get_key_value(word.strip_prefix("vars.").unwrap_or(word)));
        match is_written(value) {
            true => is_secret(key, value),
            false if value.contains("env") => used.any(|(name, _)| secrets::is_secret_name(name)),
            false => used.any(|(name, value)| is_secret(key, value) || secrets::is_secret_name(name)),
        }
    };
    section("catalog")?.into_iter().find(has_secret).map(|(key, _)| key)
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
