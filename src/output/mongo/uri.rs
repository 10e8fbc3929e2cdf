//! A URI that works with PyMongo, made into the options of the Rust driver.

use itertools::Itertools;
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, ConnectionString};

use crate::error::{Error, Result};
use crate::model::Warnings;
use crate::secrets;

/// These tune PyMongo, or set a time limit where we have our own deadline. In lower case.
const PASSED_OVER: &str = "sockettimeoutms timeoutms waitqueuetimeoutms waitqueuemultiple uuidrepresentation tz_aware \
    connect datetime_conversion unicode_decode_error_handler document_class fsync \
    tlsdisableocspendpointcheck tlsdisablecertificaterevocationcheck";
/// rustls cannot skip the host name alone, and skipping the whole check would be less safe than was asked for.
const INVALID_HOSTNAMES: &str = "tlsallowinvalidhostnames";

/// `variable` is where the URI came from. The driver's own messages can quote the password, so none is passed on.
pub async fn options(uri: &str, variable: &str, warnings: &Warnings) -> Result<ClientOptions> {
    let (address, query) = uri.split_once('?').unwrap_or((uri, ""));
    let mut kept = Vec::new();
    // PyMongo also takes `;` between options, where it cannot be part of a value.
    let separator = if !query.contains('&') && query.split(';').all(|piece| piece.contains('=')) { ';' } else { '&' };
    for option in query.split(separator).filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        match name.to_lowercase().as_str() {
            INVALID_HOSTNAMES if value.eq_ignore_ascii_case("true") => warnings.add(format!(
                "{variable}: {name} is passed over, so the server's certificate must name the host in the URI"
            )),
            name if name == INVALID_HOSTNAMES || PASSED_OVER.split_whitespace().contains(name) => {}
            _ => kept.push(option),
        }
    }
    let uri = if kept.is_empty() { address.to_owned() } else { format!("{address}?{}", kept.join("&")) };
    ClientOptions::parse(&uri).await.map_err(|error| match *error.kind {
        ErrorKind::DnsResolve { .. } => Error::transient(format!("{variable}: its host cannot be resolved")),
        _ => Error::invalid(format!("{variable} is not a valid MongoDB URI; {}", cure(address, &kept))),
    })
}

fn cure(address: &str, options: &[&str]) -> String {
    let parses = |options: &[&str]| ConnectionString::parse(format!("{address}?{}", options.join("&"))).is_ok();
    // With an `@` among them, the `?` was part of the password, and so are the options.
    if ConnectionString::parse(address).is_err() || options.iter().any(|option| option.contains('@')) {
        return "check its form, and percent-encode special characters in the password".into();
    }
    let name = |option: &&str| option.split('=').next().unwrap_or_default().to_owned();
    // What follows a secret may be the rest of it.
    let has_secret = |option: &&str| secrets::is_secret_name(option);
    let nameable = options.iter().take_while_inclusive(|option| !has_secret(option)).collect_vec();
    match nameable.iter().filter(|option| !parses(&[option])).map(|option| name(option)).join(", ") {
        refused if !refused.is_empty() => {
            format!("the driver does not know {refused}, or not with that value; correct it or leave it out")
        }
        _ if nameable.len() < options.len() => {
            let last = nameable.last().map(|option| name(option)).unwrap_or_default();
            format!("check the options after {last}, and percent-encode special characters in its value")
        }
        _ => format!("its options do not go together ({})", options.iter().map(name).format(", ")),
    }
}
