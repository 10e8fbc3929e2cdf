//! From a table's own columns to the ones that a computation selected, through the `tables` mappings.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int32Array, ListArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use iceberg::arrow::type_to_arrow_type;
use indexmap::IndexSet;
use itertools::Itertools;
use polars::prelude::IntoColumn;

use super::decode::Wanted;
use crate::error::{Error, Result};
use crate::model::{Column, ColumnKind, Expression, Select, frame};
use crate::tables::Table;

/// Which of a table's columns to read, and how to make the selected columns from them.
pub struct Projection {
    /// The table's columns to read.
    pub wanted: Vec<Wanted>,
    /// The selected columns, with the types that they have before they are made uniform.
    pub schema: SchemaRef,
    outputs: Vec<(Column, Origin)>,
    as_frame: bool,
}

/// Positions are in `wanted`.
enum Origin {
    Read(usize),
    Computed(Expression, Vec<usize>),
}

impl Projection {
    /// Checks every selected column's name and type before any data is read, and reports all the problems.
    pub fn new(table: &Table, select: &Select) -> Result<Self> {
        let mut projection =
            Self { wanted: Vec::new(), schema: Schema::empty().into(), outputs: Vec::new(), as_frame: select.as_frame };
        let (fields, problems): (Vec<_>, Vec<_>) =
            select.columns.iter().map(|column| projection.add(table, column)).partition_result();
        Error::all(problems)?;
        Ok(Self { schema: Schema::new(fields).into(), ..projection })
    }

    fn add(&mut self, table: &Table, column: &Column) -> Result<Field> {
        let setting = format!("columns.{}", column.name);
        let mut read = |name: &str, dictionary: bool| -> Result<(usize, Field)> {
            let field = table.field(name, &setting)?;
            self.wanted.push(Wanted { field: field.clone(), dictionary });
            Ok((self.wanted.len() - 1, Field::new(name, type_to_arrow_type(&field.field_type)?, true)))
        };
        let mapping = table.settings.columns.get(&column.name);
        let (origin, data_type) = match mapping.filter(|mapping| mapping.as_column().is_none()) {
            None => {
                let dictionary = !self.as_frame && matches!(column.kind, ColumnKind::Id | ColumnKind::IdList);
                let (position, field) =
                    read(mapping.and_then(Expression::as_column).unwrap_or(&column.name), dictionary)?;
                (Origin::Read(position), field.data_type().clone())
            }
            Some(expression) => {
                // A constant needs some column to take its length from.
                let names = Some(expression.columns()).filter(|names| !names.is_empty());
                let names =
                    names.unwrap_or_else(|| table.fields().iter().take(1).map(|field| field.name.clone()).collect());
                let (positions, fields): (Vec<_>, Vec<_>) =
                    names.iter().map(|name| read(name, false)).collect::<Result<_>>()?;
                let trial = evaluate(expression, &RecordBatch::new_empty(Schema::new(fields).into()));
                let trial = trial.map_err(|error| error.at(format!("tables.{}.{setting}", table.asset)))?;
                (Origin::Computed(expression.clone(), positions), trial.data_type().clone())
            }
        };
        if let Some(expected) = mismatch(column.kind, &data_type) {
            return Err(Error::invalid(format!(
                "column `{}` has the type {}, but must be {expected}; convert it with SQL under tables.{}.{setting}",
                column.name,
                iceberg::arrow::arrow_type_to_type(&data_type).map_or(data_type.to_string(), |kind| kind.to_string()),
                table.asset
            )));
        }
        self.outputs.push((column.clone(), origin));
        Ok(Field::new(&column.name, data_type, true))
    }

    /// Turns a batch of the `wanted` columns into a batch of the selected ones.
    pub fn apply(&self, read: &RecordBatch) -> Result<RecordBatch> {
        let output = |(column, origin): &(Column, Origin)| -> Result<_> {
            let array = match origin {
                Origin::Read(position) => read.column(*position).clone(),
                Origin::Computed(expression, positions) => evaluate(expression, &read.project(positions)?)?,
            };
            let array = match column.kind {
                _ if self.as_frame => array,
                ColumnKind::Id => labels(&array)?,
                ColumnKind::IdList => label_lists(&array)?,
                ColumnKind::Number => cast(&array, &DataType::Float64)?,
                ColumnKind::Integer => cast(&array, &DataType::Int64)?,
                ColumnKind::Any => array,
            };
            Ok((column.name.clone(), array, true))
        };
        Ok(RecordBatch::try_from_iter_with_nullable(self.outputs.iter().map(output).collect::<Result<Vec<_>>>()?)?)
    }
}

fn evaluate(expression: &Expression, inputs: &RecordBatch) -> Result<ArrayRef> {
    let values = expression.evaluate(&frame::from_arrow(inputs.schema_ref(), std::slice::from_ref(inputs))?)?;
    Ok(frame::to_arrow(values.into_column().into_frame())?.column(0).clone())
}

/// What a column should have been, if it is not that.
fn mismatch(kind: ColumnKind, found: &DataType) -> Option<&'static str> {
    let is_id =
        |found: &DataType| found.is_integer() || matches!(found, DataType::Utf8 | DataType::LargeUtf8 | DataType::Null);
    let (fits, expected) = match kind {
        ColumnKind::Id => (is_id(found), "a string or an integer"),
        ColumnKind::IdList => (
            matches!(found, DataType::List(item) | DataType::LargeList(item) if is_id(item.data_type())),
            "a list of strings or integers",
        ),
        ColumnKind::Number => (found.is_numeric(), "a number"),
        ColumnKind::Integer => (found.is_integer(), "an integer"),
        ColumnKind::Any => return None,
    };
    (!fits).then_some(expected)
}

/// Ids in the one form that computations handle: a dictionary of text.
pub fn labels(array: &ArrayRef) -> Result<ArrayRef> {
    let (keys, values): (Vec<i32>, ArrayRef) = match array.data_type() {
        DataType::Dictionary(..) => return Ok(array.clone()),
        integer if integer.is_integer() => {
            let mut distinct = IndexSet::<i64, foldhash::fast::RandomState>::default();
            let ids = cast(array, &DataType::Int64)?;
            let keys =
                ids.as_primitive::<Int64Type>().values().iter().map(|&id| distinct.insert_full(id).0 as i32).collect();
            (keys, Arc::new(StringArray::from_iter_values(distinct.iter().map(i64::to_string))))
        }
        _ => ((0..array.len() as i32).collect(), cast(array, &DataType::Utf8)?),
    };
    Ok(Arc::new(DictionaryArray::try_new(Int32Array::new(keys.into(), array.logical_nulls()), values)?))
}

fn label_lists(array: &ArrayRef) -> Result<ArrayRef> {
    let array = match array.data_type() {
        DataType::LargeList(item) => &cast(array, &DataType::List(item.clone()))?,
        _ => array,
    };
    let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
    let items = labels(&items)?;
    Ok(Arc::new(ListArray::try_new(
        Field::new_list_field(items.data_type().clone(), true).into(),
        offsets,
        items,
        nulls,
    )?))
}
