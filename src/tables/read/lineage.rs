//! Format 3 gives every row an id and the commit that last changed it. A row that is copied must keep both.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use iceberg::metadata_columns::{
    RESERVED_FIELD_ID_LAST_UPDATED_SEQUENCE_NUMBER as LAST_UPDATED, RESERVED_FIELD_ID_ROW_ID as ROW_ID,
};
use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType};

use crate::tables::manifests::Entry;

/// The two columns, or none for a file whose rows have no ids.
pub fn fields(file: &Entry) -> impl Iterator<Item = NestedFieldRef> {
    [(ROW_ID, "_row_id"), (LAST_UPDATED, "_last_updated_sequence_number")]
        .into_iter()
        .filter(|_| file.file().first_row_id().is_some())
        .map(|(id, name)| NestedField::optional(id, name, PrimitiveType::Long.into()).into())
}

/// Where one of the two is null, the row inherits it from its file. Any other column is returned as it is.
pub fn inherit(array: ArrayRef, field: &NestedField, file: &Entry, first_row: u64) -> ArrayRef {
    let (first, step) = match (field.id, file.file().first_row_id()) {
        (ROW_ID, Some(first_id)) => (first_id + first_row.cast_signed(), 1),
        (LAST_UPDATED, _) => (file.sequence_number, 0),
        _ => return array,
    };
    let stored = array.as_primitive::<Int64Type>().iter();
    Arc::new(Int64Array::from_iter_values(stored.zip(0..).map(|(value, row)| value.unwrap_or(first + row * step))))
}
