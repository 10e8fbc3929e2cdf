//! From a table's own columns to the ones that a computation selected, through the `tables` mappings.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use iceberg::arrow::type_to_arrow_type;
use itertools::Itertools;

use super::ids::Cleaner;
use super::member::Member;
use super::scan::Wanted;
use crate::error::{Error, Result};
use crate::model::{Chunk, Column, ColumnKind, Expression, Select, Today, Warnings, frame};
use crate::tables::Table;

/// Which of a table's columns to read, and how to make the selected columns from them.
pub struct Projection {
    /// The table's columns to read.
    pub wanted: Vec<Wanted>,
    /// The selected columns, with the types that they have before they are made uniform.
    pub schema: SchemaRef,
    /// For each of `wanted`, the part that is used and the name that it goes by.
    members: Vec<(String, Member)>,
    outputs: Vec<Output>,
    as_frame: bool,
    today: Today,
}

struct Output {
    column: Column,
    origin: Origin,
    has_warned: AtomicBool,
}

/// Positions are in `wanted`.
enum Origin {
    Read(usize),
    Computed(Expression, Vec<usize>),
}

impl Projection {
    /// Checks every selected column's name and type before any data is read, and reports all the problems.
    pub fn new(table: &Table, select: &Select, today: Today) -> Result<Self> {
        let mut projection = Self {
            wanted: Vec::new(),
            schema: Schema::empty().into(),
            members: Vec::new(),
            outputs: Vec::new(),
            as_frame: select.as_frame,
            today,
        };
        let (fields, problems): (Vec<_>, Vec<_>) =
            select.columns.iter().map(|column| projection.add(table, column)).partition_result();
        Error::all(problems)?;
        Ok(Self { schema: Schema::new(fields).into(), ..projection })
    }

    fn add(&mut self, table: &Table, column: &Column) -> Result<Field> {
        let setting = format!("columns.{}", column.name);
        let mut read = |name: &str, dictionary: bool| -> Result<(usize, Field)> {
            let wants_ids = dictionary && matches!(column.kind, ColumnKind::ListOf(_));
            let member = Member::find(table, name, &setting, wants_ids)?;
            let no_rows = member.of(&new_empty_array(&type_to_arrow_type(&member.field.field_type)?))?;
            self.wanted.push(Wanted { field: member.field.clone(), dictionary });
            self.members.push((name.to_owned(), member));
            Ok((self.wanted.len() - 1, Field::new(name, no_rows.data_type().clone(), true)))
        };
        let mapping = table.settings.columns.get(&column.name);
        let (origin, data_type) = match mapping.filter(|mapping| mapping.as_path().is_none()) {
            None => {
                let dictionary =
                    !self.as_frame && matches!(column.kind, ColumnKind::Id | ColumnKind::ListOf(_) | ColumnKind::Code);
                let (position, field) =
                    read(mapping.and_then(Expression::as_path).as_ref().unwrap_or(&column.name), dictionary)?;
                (Origin::Read(position), field.data_type().clone())
            }
            Some(expression) => {
                // A constant needs some column to take its length from.
                let names = Some(expression.columns()).filter(|names| !names.is_empty());
                let names =
                    names.unwrap_or_else(|| table.fields().iter().take(1).map(|field| field.name.clone()).collect());
                let (positions, fields): (Vec<_>, Vec<_>) =
                    names.iter().map(|name| read(name, false)).collect::<Result<_>>()?;
                let trial =
                    frame::evaluate(expression, &RecordBatch::new_empty(Schema::new(fields).into()), self.today);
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
        self.outputs.push(Output { column: column.clone(), origin, has_warned: false.into() });
        Ok(Field::new(&column.name, data_type, true))
    }

    /// Turns a chunk of the `wanted` columns into one of the selected columns.
    pub fn apply(self: Arc<Self>, chunk: Chunk, table: Arc<Table>, warnings: Warnings) -> Chunk {
        let mut cleaners = self.outputs.iter().map(|output| Cleaner::new(output.column.kind)).collect_vec();
        Box::new(chunk.map(move |read| {
            let (read, mut columns) = (self.members_of(&read?)?, Vec::new());
            for (output, cleaner) in self.outputs.iter().zip(&mut cleaners) {
                columns.push((output.column.name.clone(), self.column(output, &read, cleaner)?, true));
                if let Some(sample) = cleaner.float.as_ref().filter(|_| !output.has_warned.swap(true, Relaxed)) {
                    warnings.add(float_warning(&table, &output.column, sample));
                }
            }
            Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
        }))
    }

    fn members_of(&self, read: &RecordBatch) -> Result<RecordBatch> {
        let member = |((name, member), array): (&(String, Member), _)| Ok((name.clone(), member.of(array)?, true));
        let members = self.members.iter().zip(read.columns()).map(member);
        Ok(RecordBatch::try_from_iter_with_nullable(members.collect::<Result<Vec<_>>>()?)?)
    }

    fn column(&self, output: &Output, read: &RecordBatch, cleaner: &mut Cleaner) -> Result<ArrayRef> {
        let array = match &output.origin {
            Origin::Read(position) => read.column(*position).clone(),
            Origin::Computed(expression, positions) => {
                frame::evaluate(expression, &read.project(positions)?, self.today)?
            }
        };
        match output.column.kind {
            _ if self.as_frame => cleaner.in_own_type(&array),
            ColumnKind::Id | ColumnKind::Code => cleaner.labels(&array),
            ColumnKind::ListOf(_) => cleaner.lists(&array),
            ColumnKind::Number => Ok(cast(&array, &DataType::Float64)?),
            ColumnKind::Integer => Ok(cast(&array, &DataType::Int64)?),
            ColumnKind::Any if array.data_type().is_string() => cleaner.labels(&array),
            ColumnKind::Any => Ok(array),
        }
    }
}

fn float_warning(table: &Table, column: &Column, sample: &str) -> String {
    let remedy = if column.joins_on().is_some() { "a trailing .0 is dropped, but " } else { "" };
    format!(
        "{}: {} has values such as `{sample}`, which look like whole numbers that went through a floating-point \
         column; {remedy}leading zeros and long numbers do not survive that, so keep the column as text upstream",
        table.name(),
        column.name
    )
}

/// What a column should have been, if it is not that.
fn mismatch(kind: ColumnKind, found: &DataType) -> Option<&'static str> {
    let is_id =
        |found: &DataType| found.is_integer() || matches!(found, DataType::Utf8 | DataType::LargeUtf8 | DataType::Null);
    let (fits, expected) = match kind {
        ColumnKind::Id | ColumnKind::Code => (is_id(found), "a string or an integer"),
        ColumnKind::ListOf(_) => (
            matches!(found, DataType::List(item) | DataType::LargeList(item) if is_id(item.data_type())),
            "a list of strings or integers",
        ),
        ColumnKind::Number => (found.is_numeric(), "a number"),
        ColumnKind::Integer => (found.is_integer(), "an integer"),
        ColumnKind::Any => return None,
    };
    (!fits).then_some(expected)
}
