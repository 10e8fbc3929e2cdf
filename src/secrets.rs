//! Keeps secrets out of everything that a run says.
//!
//! Whoever comes by a secret [`remember`]s it. Errors, warnings and logs all pass through [`redact`], which looks for
//! the values themselves, so it makes no difference which server or library quoted one.

use std::fmt;
use std::sync::{PoisonError, RwLock};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// What stands in for a secret.
pub const MASK: &str = "***";

/// A shorter value would be found inside ordinary words and numbers.
const MIN_BYTES: usize = 5;
const SECRET_WORDS: [&str; 7] = ["token", "secret", "password", "passwd", "credential", "cookie", "connection-string"];
const SECRET_ENDINGS: [&str; 9] =
    ["pwd", "pass", "sig", "signature", "auth", "authorization", "apikey", "accesskey", "privatekey"];

/// Longest first, so that a secret that contains another is masked whole.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Prints as `***`, and cannot be serialised.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// From now on the value is also redacted.
    pub fn new(value: String) -> Self {
        remember(&value);
        Self(value)
    }

    /// From now on the URI's credentials are redacted. Its host is not, as messages need that.
    pub fn uri(uri: String) -> Self {
        remember_in_uri(&uri);
        Self(uri)
    }

    /// For the one place that needs the value.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Has [`redact`] mask `value`, also as a URL or a JSON string would spell it.
pub fn remember(value: &str) {
    let value = value.trim();
    let quoted = serde_json::Value::from(value).to_string();
    let spellings = [
        value.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        percent_decode_str(value).decode_utf8_lossy().into_owned(),
        utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ];
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for spelling in spellings {
        if value.len() >= MIN_BYTES && spelling.len() >= MIN_BYTES && !known.contains(&spelling) {
            known.push(spelling);
        }
    }
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
}

/// Remembers `value` if its name says that it is a secret, and otherwise any credentials in it.
pub fn remember_named(name: &str, value: &str) {
    if is_secret_name(name) {
        remember_parts(value);
    }
    remember_in_uri(value);
}

/// Remembers the secrets that the process was started with, which libraries read for themselves.
pub fn remember_environment() {
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if name.starts_with("OTEL_") && name.ends_with("_HEADERS") {
            value.split(',').filter_map(|header| header.split_once('=')).for_each(|(_, value)| remember_parts(value));
        } else if name != "PWD" {
            remember_named(&name, &value);
        }
    }
}

/// Remembers `Bearer TOKEN` or `ID:SECRET`, and its last part alone.
pub fn remember_parts(value: &str) {
    remember(value);
    value.split_once([' ', ':']).inspect(|(_, secret)| remember(secret));
}

/// Whether a variable, a property or a parameter is named as secrets are.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
    let is_key = |pair: &[&str]| ["api", "access", "private", "account"].contains(&pair[0]) && pair[1] == "key";
    let is_place = words.last().is_some_and(|word| ["file", "uri", "url", "path", "endpoint"].contains(word));
    let says_so = SECRET_WORDS.iter().any(|word| name.contains(word))
        || words.last().is_some_and(|word| SECRET_ENDINGS.contains(word))
        || words.windows(2).any(is_key);
    says_so && !is_place
}

/// `text` without any secret that has been remembered.
pub fn redact(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}

/// Whether `text` is, or holds, a URI with a password or a secret parameter.
pub fn has_credentials(text: &str) -> bool {
    !credentials(text).is_empty()
}

/// A URI without the parts that can hold credentials, even ones that nobody escaped.
pub fn redact_uri(uri: &str) -> String {
    let (scheme, rest) =
        uri.split_once("://").map_or((String::new(), uri), |(name, rest)| (format!("{name}://"), rest));
    let place = |text: &str| text.split(['?', ';', '#']).next().unwrap_or_default().to_owned();
    match user_and_place(rest) {
        None => format!("{scheme}{}", place(rest)),
        // The `@` may be inside a parameter, and then so is what follows it.
        Some((user, _)) if user.contains(['?', ';']) => format!("{scheme}{MASK}"),
        Some((_, after)) => format!("{scheme}{MASK}@{}", place(after)),
    }
}

fn remember_in_uri(text: &str) {
    credentials(text).into_iter().for_each(remember);
}

/// The password of a URI, with and without its user, and the values of its secret parameters.
fn credentials(text: &str) -> Vec<&str> {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let mut found = Vec::new();
    if let Some((user, _)) = user_and_place(rest)
        && let Some((_, password)) = user.split_once(':')
    {
        found.extend([user, password]);
    }
    let parameters = rest.split(['?', '&', ';']).skip(1).filter_map(|parameter| parameter.split_once('='));
    found.extend(parameters.filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value));
    found
}

/// The two sides of the last `@` in what follows a scheme. A path has no user.
fn user_and_place(rest: &str) -> Option<(&str, &str)> {
    rest.rsplit_once('@').filter(|_| !rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redacted_uri_keeps_the_place_and_no_credentials() {
        for (uri, shown) in [
            ("postgresql://me:hunter2@db:5432/lake", "postgresql://***@db:5432/lake"),
            ("postgresql://db/lake?password=hunter2", "postgresql://db/lake"),
            ("postgresql://db/lake;password=hunter2", "postgresql://db/lake"),
            ("postgresql://db/lake?password=hun@ter2", "postgresql://***"),
            ("postgresql://me:hun/t@er2@db/lake", "postgresql://***@db/lake"),
            ("postgresql://me:hun?ter2@db/lake", "postgresql://***"),
            ("me:hunter2@minio:9000", "***@minio:9000"),
            ("sqlite:////data/catalog.db", "sqlite:////data/catalog.db"),
        ] {
            assert_eq!(redact_uri(uri), shown);
        }
    }

    #[test]
    fn a_secret_is_masked_however_it_is_quoted() {
        remember_named("s3.endpoint", "http://me:open%20sesame@minio;password=let\"me-in");
        assert_eq!(redact("bad key `open sesame` in me:open%20sesame@minio"), "bad key `***` in ***@minio");
        assert_eq!(redact(r#"{"echo": "let\"me-in"}"#), r#"{"echo": "***"}"#);
    }

    #[test]
    fn names_tell_secrets_from_settings() {
        for name in ["token", "vars.API_KEY", "s3.secret-access-key", "DB_PASS", "header.Authorization", "sig"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["start_date", "model_key_separator", "authSource", "AWS_WEB_IDENTITY_TOKEN_FILE", "passed"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
