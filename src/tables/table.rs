//! A table as it was when it was loaded.

use std::fmt;
use std::sync::Arc;

use chrono_tz::Tz;
use iceberg::spec::{NestedFieldRef, PartitionSpec, PartitionSpecRef, SchemaRef, TableMetadata, TableMetadataBuilder};
use itertools::Itertools;
use serde_json::Value;

use super::listing::Listing;
use super::storage::Storage;
use crate::error::{Error, Result};
use crate::model::settings::TableSettings;
use crate::model::{Asset, words};

/// A table's current metadata, where that file is, and the storage that can reach the table's files.
pub struct Stored {
    pub metadata: TableMetadata,
    pub json: Value,
    pub location: String,
    pub storage: Arc<Storage>,
}

/// An asset's Iceberg table and its settings. Later commits do not show in it.
pub struct Table {
    pub(super) asset: Asset,
    pub(super) settings: TableSettings,
    pub(super) metadata: TableMetadata,
    /// The metadata as it was written, with the parts that iceberg-rust drops or cannot parse.
    pub(super) json: Value,
    pub(super) metadata_location: String,
    pub(super) storage: Arc<Storage>,
    pub(super) listing: Arc<Listing>,
    /// The market's zone, which decides the day of an instant.
    pub(super) zone: Tz,
}

impl Table {
    /// Joins what the catalog returned to the asset that it was loaded for.
    pub(super) fn new(asset: Asset, settings: TableSettings, zone: Tz, stored: Stored) -> Self {
        let Stored { metadata, json, location, storage } = stored;
        Self { asset, settings, metadata, json, metadata_location: location, storage, listing: Arc::default(), zone }
    }

    /// The `namespace.table` that the catalog knows it by.
    pub fn name(&self) -> &str {
        &self.settings.identifier
    }

    /// One of the Iceberg table's own properties, such as `write.data.path`.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.metadata.properties().get(key).map(String::as_str)
    }

    /// Whether a property is `true`, in any case. `None` if it is not set.
    pub(super) fn is_on(&self, key: &str) -> Option<bool> {
        self.property(key).map(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether a column can be selected by this name.
    pub fn has_column(&self, name: &str) -> bool {
        self.settings.columns.contains_key(name) || by_name(self.fields(), name).is_some()
    }

    /// The table's own columns, and those that the settings map onto it.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.fields().iter().map(|field| field.name.as_str()).chain(self.settings.columns.keys().map(String::as_str))
    }

    /// Always the current schema: a snapshot's own misses the changes made since the last write.
    pub(super) fn fields(&self) -> &[NestedFieldRef] {
        self.metadata.current_schema().as_struct().fields()
    }

    /// `setting` is the key under `tables.<asset>` that would cure a miss.
    pub(super) fn field(&self, name: &str, setting: &str) -> Result<&NestedFieldRef> {
        by_name(self.fields(), name).ok_or_else(|| {
            let names = || self.fields().iter().map(|field| field.name.as_str());
            let (hint, found) = (words::suggestion(name, names()), words::some_of(names()));
            Error::invalid(format!(
                "no column `{name}`{hint}; found {found}. Correct the name, or set tables.{}.{setting}",
                self.asset
            ))
        })
    }

    /// The start of a commit on top of this version.
    pub(super) fn change(&self) -> TableMetadataBuilder {
        self.metadata.clone().into_builder(Some(self.metadata_location.clone()))
    }

    /// A partition spec, current or old.
    pub(super) fn spec(&self, id: i32) -> Result<&PartitionSpecRef> {
        let spec = self.metadata.partition_spec_by_id(id);
        spec.ok_or_else(|| Error::invalid(format!("its metadata lacks partition spec {id}")))
    }

    /// The current schema, and then the others from the newest to the oldest.
    pub(super) fn schemas(&self) -> impl Iterator<Item = &SchemaRef> {
        let all = self.metadata.schemas_iter().sorted_by_key(|schema| std::cmp::Reverse(schema.schema_id()));
        std::iter::once(self.metadata.current_schema()).chain(all)
    }

    /// The newest schema that has the columns of `spec`, some of which may have been dropped since.
    pub(super) fn schema_for(&self, spec: &PartitionSpec) -> &SchemaRef {
        self.schemas().find(|schema| spec.partition_type(schema).is_ok()).unwrap_or(self.metadata.current_schema())
    }
}

/// The field of that name, or else the only one that differs in case alone, as Snowflake's do.
pub(super) fn by_name<'a>(fields: &'a [NestedFieldRef], name: &str) -> Option<&'a NestedFieldRef> {
    let in_any_case = || fields.iter().filter(|field| field.name.eq_ignore_ascii_case(name)).exactly_one().ok();
    fields.iter().find(|field| field.name == name).or_else(in_any_case)
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.asset)
    }
}
