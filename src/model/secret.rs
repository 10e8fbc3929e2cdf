//! Text that must not be shown.

use std::fmt;

/// Prints as `***`, and cannot be serialised.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub const MASK: &str = "***";

    pub fn new(value: String) -> Self {
        Self(value)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// A URI without the parts that can hold credentials, even ones that nobody escaped.
    pub fn redact_uri(uri: &str) -> String {
        let (scheme, rest) = uri.split_once("://").unwrap_or(("", uri));
        let has_user = rest.contains('@') && !rest.starts_with('/');
        let (before_query, _) = rest.split_once('?').unwrap_or((rest, ""));
        match (has_user, before_query.rsplit_once('@')) {
            (false, _) => format!("{scheme}://{before_query}"),
            (true, Some((_, place))) if before_query.matches('@').count() == rest.matches('@').count() => {
                format!("{scheme}://{}@{place}", Self::MASK)
            }
            (true, _) => format!("{scheme}://{}", Self::MASK),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::MASK)
    }
}

#[cfg(test)]
mod tests {
    use super::Secret;

    #[test]
    fn a_redacted_uri_keeps_the_place_and_no_credentials() {
        for (uri, shown) in [
            ("postgresql://me:hunter2@db:5432/lake", "postgresql://***@db:5432/lake"),
            ("postgresql://db/lake?password=hunter2", "postgresql://db/lake"),
            ("postgresql://db/lake?password=hun@ter2", "postgresql://***"),
            ("postgresql://me:hun/t@er2@db/lake", "postgresql://***@db/lake"),
            ("postgresql://me:hun?ter2@db/lake", "postgresql://***"),
            ("sqlite:////data/catalog.db", "sqlite:////data/catalog.db"),
        ] {
            assert_eq!(Secret::redact_uri(uri), shown);
        }
    }
}
