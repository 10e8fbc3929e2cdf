//! Where a table's column is in one data file. Columns are matched by field id, never by name.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use iceberg::spec::{NameMapping, NestedField, Transform};
use parquet::schema::types::SchemaDescriptor;

use crate::error::{Context, Error, Result};
use crate::tables::manifests::Entry;
use crate::tables::{Table, constant};

const NAME_MAPPING: &str = "schema.name-mapping.default";

/// Where a column's values come from, for one data file.
pub enum Source {
    /// The position of a top-level column of the file.
    Stored(usize),
    /// The one value of a column that the file lacks.
    Constant(ArrayRef),
}

/// The position of each field id among a file's top-level columns.
pub fn positions(table: &Table, schema: &SchemaDescriptor) -> Result<HashMap<i32, usize>> {
    let columns = schema.root_schema().get_fields();
    if columns.iter().any(|column| column.get_basic_info().has_id()) {
        let infos = columns.iter().map(|column| column.get_basic_info()).enumerate();
        return Ok(infos.filter(|(_, info)| info.has_id()).map(|(position, info)| (info.id(), position)).collect());
    }
    let mapping = table.property(NAME_MAPPING).ok_or_else(|| {
        Error::invalid(format!(
            "the file has no field ids, and the table has no name mapping; set its property {NAME_MAPPING}"
        ))
    })?;
    let mapping: NameMapping = serde_json::from_str(mapping).or_invalid(NAME_MAPPING)?;
    let id_of =
        |name: &str| mapping.fields().iter().find(|field| field.names().iter().any(|known| known == name))?.field_id();
    Ok(columns.iter().enumerate().filter_map(|(position, column)| Some((id_of(column.name())?, position))).collect())
}

/// An absent column takes its partition's value, or else its default, or else is null.
pub fn source(field: &NestedField, positions: &HashMap<i32, usize>, entry: &Entry) -> Result<Source> {
    if let Some(&position) = positions.get(&field.id) {
        return Ok(Source::Stored(position));
    }
    let identity =
        entry.spec.fields().iter().position(|part| part.source_id == field.id && part.transform == Transform::Identity);
    let value =
        identity.and_then(|index| entry.file().partition().fields().get(index)).unwrap_or(&field.initial_default);
    constant::for_absent(field, value.as_ref()).map(Source::Constant)
}
