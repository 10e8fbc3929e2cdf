//! Between arrow-rs, which reads Parquet, and Polars, which runs users' SQL. IPC is the route that needs no `unsafe`.

use std::io::Cursor;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use polars::prelude::*;

use super::{Expression, Today};
use crate::error::Result;

const DISPENSABLE: &str = "dispensable";

/// Batches as one frame.
pub fn from_arrow(schema: &Schema, batches: &[RecordBatch]) -> Result<DataFrame> {
    let mut writer = StreamWriter::try_new(Vec::new(), schema)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(IpcStreamReader::new(Cursor::new(writer.into_inner()?)).finish()?)
}

/// A frame as one batch, in the types that arrow-rs reads from Parquet.
pub fn to_arrow(mut frame: DataFrame) -> Result<RecordBatch> {
    let mut bytes = Vec::new();
    IpcStreamWriter::new(&mut bytes).with_compat_level(CompatLevel::oldest()).finish(&mut frame)?;
    let reader = StreamReader::try_new(Cursor::new(bytes), None)?;
    let schema = reader.schema();
    Ok(concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)?)
}

/// A column of any type, as text.
pub fn texts(frame: &DataFrame, column: &str) -> Result<Vec<Option<String>>> {
    let column = frame.column(column)?.cast(&DataType::String)?;
    Ok(column.str()?.iter().map(|text| text.map(str::to_owned)).collect())
}

/// A column with no nulls, as text.
pub fn keys(frame: &DataFrame, column: &str) -> Result<Vec<String>> {
    Ok(texts(frame, column)?.into_iter().map(Option::unwrap_or_default).collect())
}

/// A column of integers, with zero for null.
pub fn integers(frame: &DataFrame, column: &str) -> Result<Vec<i64>> {
    let column = frame.column(column)?.cast(&DataType::Int64)?;
    Ok(column.i64()?.iter().map(Option::unwrap_or_default).collect())
}

/// Marks a column of ours that a table from another writer may do without.
pub fn dispensable(field: Field) -> Field {
    field.with_metadata([(DISPENSABLE.to_owned(), String::new())].into())
}

/// Whether [`dispensable`] marked it.
pub fn is_dispensable(field: &Field) -> bool {
    field.metadata().contains_key(DISPENSABLE)
}

/// One value for each row of `inputs`.
pub fn evaluate(expression: &Expression, inputs: &RecordBatch, today: Today) -> Result<ArrayRef> {
    let values = expression.evaluate(&from_arrow(inputs.schema_ref(), std::slice::from_ref(inputs))?, today)?;
    Ok(to_arrow(values.into_frame())?.column(0).clone())
}
