//! A value from a table's metadata, as an Arrow array of one row.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use iceberg::arrow::type_to_arrow_type;
use iceberg::spec::{Literal, NestedField, PrimitiveLiteral, Type};

use crate::error::{Error, Result};

/// `value` in the Arrow type of `kind`.
pub fn array(value: &PrimitiveLiteral, kind: &Type) -> Result<ArrayRef> {
    let data_type = type_to_arrow_type(kind)?;
    let array: ArrayRef = match (value, &data_type) {
        (PrimitiveLiteral::Boolean(value), _) => Arc::new(BooleanArray::from(vec![*value])),
        (PrimitiveLiteral::Int(value), _) => Arc::new(Int32Array::from(vec![*value])),
        (PrimitiveLiteral::Long(value), _) => Arc::new(Int64Array::from(vec![*value])),
        (PrimitiveLiteral::Float(value), _) => Arc::new(Float32Array::from(vec![value.0])),
        (PrimitiveLiteral::Double(value), _) => Arc::new(Float64Array::from(vec![value.0])),
        (PrimitiveLiteral::String(value), _) => Arc::new(StringArray::from(vec![value.as_str()])),
        (PrimitiveLiteral::Binary(value), _) => Arc::new(BinaryArray::from(vec![value.as_slice()])),
        (PrimitiveLiteral::UInt128(uuid), _) => Arc::new(BinaryArray::from(vec![uuid.to_be_bytes().as_slice()])),
        (PrimitiveLiteral::Int128(value), DataType::Decimal128(precision, scale)) => {
            Arc::new(Decimal128Array::from(vec![*value]).with_precision_and_scale(*precision, *scale)?)
        }
        _ => return Err(Error::invalid(format!("its metadata has a value that is no {kind}"))),
    };
    Ok(cast(&array, &data_type)?)
}

/// What stands for a column that a file lacks: `value`, or else null.
pub fn for_absent(field: &NestedField, value: Option<&Literal>) -> Result<ArrayRef> {
    let (name, kind) = (&field.name, &field.field_type);
    match value {
        Some(Literal::Primitive(value)) => array(value, kind),
        Some(_) => Err(Error::invalid(format!(
            "the file lacks `{name}`, and filling in a {kind} is not supported; rewrite the file"
        ))),
        None if field.required => Err(Error::invalid(format!("the file lacks the required column `{name}`"))),
        None => Ok(new_null_array(&type_to_arrow_type(kind)?, 1)),
    }
}

/// An array of one row, repeated.
pub fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    Ok(arrow::compute::take(value, &UInt32Array::from_value(0, rows), None)?)
}
