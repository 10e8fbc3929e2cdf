//! From the type that a file stores a column in to the one that the table gives it today.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Fields};
use iceberg::arrow::type_to_arrow_type;
use iceberg::spec::{NestedField, Type};
use itertools::Itertools;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::error::Result;
use crate::tables::constant;

/// Whether [`convert`] reads the file's type as the table's faithfully. A cast alone would also parse text.
pub fn is_readable(stored: &DataType, kind: &Type) -> bool {
    use DataType::*;
    match (stored, kind) {
        (Null, _) => true,
        (List(item), Type::List(list)) => is_readable(item.data_type(), &list.element_field.field_type),
        (Map(pair, _), Type::Map(map)) => matches!(pair.data_type(), Struct(pair) if pair.len() == 2
            && is_readable(pair[0].data_type(), &map.key_field.field_type)
            && is_readable(pair[1].data_type(), &map.value_field.field_type)),
        (Struct(stored), Type::Struct(fields)) => fields.fields().iter().all(|field| match position(stored, field) {
            Some(at) => is_readable(stored[at].data_type(), &field.field_type),
            None => !field.required || field.initial_default.is_some(),
        }),
        _ => type_to_arrow_type(kind).is_ok_and(|wanted| match (stored, &wanted) {
            (Binary | Utf8, Utf8) | (Binary, LargeBinary) | (Float32, Float64) | (Decimal128(..), Decimal128(..)) => {
                true
            }
            (Timestamp(..) | Date32, Timestamp(..)) | (Time32(_) | Time64(_), Time64(_)) => true,
            _ => *stored == wanted || (stored.is_integer() && wanted.is_integer()),
        }),
    }
}

/// `array` in the Arrow type of `kind`. A struct's fields are matched by id, as a table's columns are.
pub fn convert(array: &ArrayRef, kind: &Type) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), kind, type_to_arrow_type(kind)?) {
        (DataType::List(_), Type::List(list), DataType::List(item)) => {
            let lists = array.as_list::<i32>();
            let items = convert(lists.values(), &list.element_field.field_type)?;
            Arc::new(ListArray::try_new(item, lists.offsets().clone(), items, nulls)?)
        }
        (DataType::Map(..), Type::Map(map), DataType::Map(pair, sorted)) => {
            let maps = array.as_map();
            let keys = convert(maps.keys(), &map.key_field.field_type)?;
            let values = convert(maps.values(), &map.value_field.field_type)?;
            let fields = if let DataType::Struct(fields) = pair.data_type() { fields.clone() } else { Fields::empty() };
            let pairs = StructArray::try_new(fields, vec![keys, values], None)?;
            Arc::new(MapArray::try_new(pair, maps.offsets().clone(), pairs, nulls, sorted)?)
        }
        (DataType::Struct(stored), Type::Struct(fields), DataType::Struct(wanted)) => {
            let column = |field: &Arc<NestedField>| match position(stored, field) {
                Some(at) => convert(array.as_struct().column(at), &field.field_type),
                None => constant::repeat(&constant::for_absent(field, field.initial_default.as_ref())?, array.len()),
            };
            Arc::new(StructArray::try_new(wanted, fields.fields().iter().map(column).try_collect()?, nulls)?)
        }
        (_, _, wanted) => cast_with_options(array, &wanted, &CastOptions { safe: false, ..CastOptions::default() })?,
    })
}

/// A file that was added to the table as it was has no ids, and only names to go by.
fn position(stored: &Fields, field: &NestedField) -> Option<usize> {
    stored.iter().position(|stored: &FieldRef| match stored.metadata().get(PARQUET_FIELD_ID_META_KEY) {
        Some(id) => id.parse() == Ok(field.id),
        None => stored.name().eq_ignore_ascii_case(&field.name),
    })
}
