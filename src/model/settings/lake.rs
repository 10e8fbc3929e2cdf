//! Where the tables are.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::model::{Asset, Expression, Secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum CatalogType {
    Sql,
    Rest,
    Glue,
}

#[derive(Clone, Debug, Serialize)]
pub struct CatalogSettings {
    pub name: String,
    pub r#type: CatalogType,
    #[serde(flatten)]
    pub properties: Properties,
}

/// Catalog and storage properties, by PyIceberg's names.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// These properties, with `others` laid over them.
    pub fn with(&self, others: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(self.0.clone().into_iter().chain(others).collect())
    }

    /// A value as it may be shown: hidden, unless its key is known to be harmless.
    pub fn shown(key: &str, value: &str) -> String {
        match key.rsplit('.').next() {
            _ if key.starts_with("header.") => Secret::MASK.to_owned(),
            Some("uri" | "endpoint" | "oauth2-server-uri" | "warehouse") if value.contains("://") => {
                Secret::redact_uri(value)
            }
            Some(
                "name" | "type" | "warehouse" | "prefix" | "region" | "scope" | "id" | "role-arn" | "profile-name",
            ) => value.to_owned(),
            _ => Secret::MASK.to_owned(),
        }
    }

    fn redacted(&self) -> BTreeMap<&str, String> {
        self.0.iter().map(|(key, value)| (key.as_str(), Self::shown(key, value))).collect()
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.redacted().fmt(f)
    }
}

impl Serialize for Properties {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.redacted().serialize(serializer)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct TableSettings {
    /// `namespace.table`.
    pub identifier: String,
    /// Without one, the whole table stands for every day.
    pub partition_column: Option<String>,
    /// Our name for a column, and SQL over the table's.
    pub columns: BTreeMap<String, Expression>,
}

impl TableSettings {
    pub const DEFAULT_PARTITION_COLUMN: &str = "partition_date";

    pub fn default_for(asset: &Asset, market: &str) -> Self {
        Self {
            identifier: asset.default_identifier(market),
            partition_column: Some(Self::DEFAULT_PARTITION_COLUMN.into()),
            columns: BTreeMap::new(),
        }
    }
}
