//! Where the tables are.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::model::{Asset, Expression};
use crate::secrets;

/// The kinds of catalog that there is a client for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum CatalogType {
    Sql,
    Rest,
    Glue,
}

/// The `catalog` section.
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
    /// An empty value counts as none.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Whether a property is `true`, in any case.
    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The text, numbers and booleans of a JSON object. A server may send any of them where text is due.
    pub fn from_json(object: &Value) -> Self {
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        };
        Self(object.as_object().into_iter().flatten().filter_map(|(key, it)| Some((key.clone(), text(it)?))).collect())
    }

    /// These properties, with `others` laid over them.
    pub fn with(&self, others: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(self.0.clone().into_iter().chain(others).collect())
    }

    /// A value as it may be shown: hidden, unless its key is known to be harmless.
    pub fn shown(key: &str, value: &str) -> String {
        match key.rsplit('.').next() {
            _ if key.starts_with("header.") => secrets::MASK.to_owned(),
            Some("uri" | "endpoint" | "oauth2-server-uri" | "warehouse") => secrets::redact_uri(value),
            Some("name" | "type" | "prefix" | "region" | "scope" | "id" | "role-arn" | "profile-name") => value.into(),
            _ => secrets::MASK.to_owned(),
        }
    }

    /// Has every secret among the values redacted from now on.
    pub fn remember_secrets(&self) {
        for (key, value) in &self.0 {
            match key.starts_with("header.") || key == "s3.sse.key" {
                true => secrets::remember_parts(value),
                false => secrets::remember_named(key, value),
            }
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

/// One entry of the `tables` section.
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
    /// The column that holds the day, unless the settings name another.
    pub const DEFAULT_PARTITION_COLUMN: &str = "partition_date";

    /// The table of an asset that `tables` does not mention.
    pub fn default_for(asset: &Asset, market: &str) -> Self {
        Self {
            identifier: asset.default_identifier(market),
            partition_column: Some(Self::DEFAULT_PARTITION_COLUMN.into()),
            columns: BTreeMap::new(),
        }
    }
}
