//! Where a table's column is in one data file. Columns are matched by field id, never by name.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::DataType;
use iceberg::arrow::type_to_arrow_type;
use iceberg::spec::{Literal, NameMapping, NestedField, PrimitiveLiteral, Transform};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::schema::types::SchemaDescriptor;

use crate::error::{Context, Error, Result};
use crate::tables::Table;
use crate::tables::manifests::Entry;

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
    let data_type = type_to_arrow_type(&field.field_type)?;
    let array: ArrayRef = match value {
        None if field.required => {
            return Err(Error::invalid(format!("the file lacks the required column `{}`", field.name)));
        }
        None => new_null_array(&data_type, 1),
        Some(Literal::Primitive(PrimitiveLiteral::Boolean(value))) => Arc::new(BooleanArray::from(vec![*value])),
        Some(Literal::Primitive(PrimitiveLiteral::Int(value))) => Arc::new(Int32Array::from(vec![*value])),
        Some(Literal::Primitive(PrimitiveLiteral::Long(value))) => Arc::new(Int64Array::from(vec![*value])),
        Some(Literal::Primitive(PrimitiveLiteral::Float(value))) => Arc::new(Float32Array::from(vec![value.0])),
        Some(Literal::Primitive(PrimitiveLiteral::Double(value))) => Arc::new(Float64Array::from(vec![value.0])),
        Some(Literal::Primitive(PrimitiveLiteral::String(value))) => Arc::new(StringArray::from(vec![value.as_str()])),
        Some(_) => {
            let (name, kind) = (&field.name, &field.field_type);
            return Err(Error::invalid(format!(
                "the file lacks `{name}`, and filling in a {kind} is not supported; rewrite the file"
            )));
        }
    };
    Ok(Source::Constant(arrow::compute::cast(&array, &data_type)?))
}

/// Whether a cast reads the file's type as the table's faithfully.
/// It would parse text, and match a struct's fields by position.
pub fn readable_as(stored: &DataType, wanted: &DataType) -> bool {
    use DataType::*;
    match (stored, wanted) {
        (Null, _) | (Binary | Utf8, Utf8) | (Binary, LargeBinary) | (Float32, Float64) => true,
        (Timestamp(..), Timestamp(..)) | (Time32(_) | Time64(_), Time64(_)) | (Decimal128(..), Decimal128(..)) => true,
        (List(stored), List(wanted)) | (Map(stored, _), Map(wanted, _)) => {
            readable_as(stored.data_type(), wanted.data_type())
        }
        (Struct(stored), Struct(wanted)) => {
            stored.len() == wanted.len()
                && stored.iter().zip(wanted).all(|(stored, wanted)| {
                    let [stored_id, wanted_id] =
                        [stored, wanted].map(|field| field.metadata().get(PARQUET_FIELD_ID_META_KEY));
                    stored.name() == wanted.name()
                        && stored_id.is_none_or(|_| stored_id == wanted_id)
                        && readable_as(stored.data_type(), wanted.data_type())
                })
        }
        _ => stored == wanted || (stored.is_integer() && wanted.is_integer()),
    }
}
