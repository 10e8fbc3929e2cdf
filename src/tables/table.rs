//! A table as it was when it was loaded.

use std::fmt;
use std::sync::Arc;

use iceberg::spec::{NestedFieldRef, PartitionSpecRef, TableMetadata};

use super::storage::Storage;
use crate::error::{Error, Result};
use crate::model::settings::TableSettings;
use crate::model::{Asset, words};

/// A table's current metadata, where that file is, and the storage that can reach the table's files.
pub struct Stored {
    pub metadata: TableMetadata,
    pub location: String,
    pub storage: Arc<Storage>,
}

/// An asset's Iceberg table and its settings. Later commits do not show in it.
pub struct Table {
    pub(super) asset: Asset,
    pub(super) settings: TableSettings,
    pub(super) metadata: TableMetadata,
    pub(super) metadata_location: String,
    pub(super) storage: Arc<Storage>,
}

impl Table {
    /// Joins what the catalog returned to the asset that it was loaded for.
    pub(super) fn new(asset: Asset, settings: TableSettings, stored: Stored) -> Self {
        Self { asset, settings, metadata: stored.metadata, metadata_location: stored.location, storage: stored.storage }
    }

    /// The `namespace.table` that the catalog knows it by.
    pub fn name(&self) -> &str {
        &self.settings.identifier
    }

    /// One of the Iceberg table's own properties, such as `write.data.path`.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.metadata.properties().get(key).map(String::as_str)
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
        self.fields().iter().find(|field| field.name == name).ok_or_else(|| {
            let names = || self.fields().iter().map(|field| field.name.as_str());
            let (hint, found) = (words::suggestion(name, names()), words::some_of(names()));
            Error::invalid(format!(
                "no column `{name}`{hint}; found {found}. Correct the name, or set tables.{}.{setting}",
                self.asset
            ))
        })
    }

    /// A partition spec, current or old. Fails if it has a field name that would be misread.
    pub(super) fn spec(&self, id: i32) -> Result<&PartitionSpecRef> {
        let spec = self
            .metadata
            .partition_spec_by_id(id)
            .ok_or_else(|| Error::invalid(format!("its metadata lacks partition spec {id}")))?;
        // Manifests spell such a name another way, and iceberg-rust would read its values as null.
        let is_avro = |name: &str| {
            !name.starts_with(char::is_numeric) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match spec.fields().iter().find(|field| !is_avro(&field.name)) {
            Some(field) => Err(Error::invalid(format!(
                "the partition field `{}` is not supported; \
                 give it a name of letters, digits and `_`, and rewrite the table's files",
                field.name
            ))),
            None => Ok(spec),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.asset)
    }
}
