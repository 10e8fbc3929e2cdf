//! How our columns sit in a table that may have more, or other names for them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Schema};
use iceberg::TableCreation;
use iceberg::arrow::{arrow_schema_to_schema_auto_assign_ids, schema_to_arrow_schema, type_to_arrow_type};
use iceberg::spec::{PartitionSpec, PartitionSpecRef, SchemaRef, Transform};
use itertools::Itertools;

use crate::error::{Context, Error, Result};
use crate::model::settings::TableSettings;
use crate::model::{Day, frame};
use crate::tables::day::DayColumn;
use crate::tables::{Table, constant};

/// Every metadata file repeats all the snapshots before it, so a table that kept them all would grow by the square.
const NEW_TABLES: [(&str, &str); 2] =
    [("write.metadata.delete-after-commit.enabled", "true"), ("write.metadata.previous-versions-max", "3")];

/// The schema and partitioning that new files must have, and which of the columns we fill.
pub struct Layout {
    pub schema: SchemaRef,
    pub spec: PartitionSpecRef,
    /// Without one, every run replaces the whole table.
    pub day_column: Option<DayColumn>,
    /// Our name for each of the table's columns that we fill, by field id.
    ours: HashMap<i32, String>,
}

impl Layout {
    /// Fits our columns to an existing table, or says why it cannot take them.
    pub async fn of(table: &Table, ours: &Schema) -> Result<Self> {
        let day_column = match DayColumn::of(table)? {
            Some(column) => Some(column.spelt_as_in(table).await?),
            None => None,
        };
        let keeps_days = !table.metadata.default_partition_spec().is_unpartitioned()
            || table.has_column(TableSettings::DEFAULT_PARTITION_COLUMN);
        if day_column.is_none() && keeps_days {
            return Err(Error::invalid(format!(
                "with tables.{}.partition_column null, a write would erase all its other partitions; name the column",
                table.asset
            )));
        }
        let place = |our: &arrow::datatypes::FieldRef| {
            let field = table.field(their_name(&table.settings, our.name())?, &format!("columns.{}", our.name()))?;
            let (ours, theirs) = (our.data_type(), &type_to_arrow_type(&field.field_type)?);
            // Whole counts fit an integer column, and `arrange` refuses the ones that are not whole.
            if !(ours.equals_datatype(theirs) || ours.is_numeric() && theirs.is_numeric()) {
                return Err(Error::invalid(format!(
                    "column `{}` has the type {}, which cannot hold {ours} values; \
                     write to another table with tables.{}.identifier",
                    field.name, field.field_type, table.asset
                )));
            }
            Ok((field.id, our.name().clone()))
        };
        let kept = ours.fields().iter().filter(|our| !frame::is_dispensable(our) || table.has_column(our.name()));
        let (ours, mut problems): (HashMap<_, _>, Vec<_>) = kept.map(place).partition_result();
        let is_day = |id| day_column.as_ref().is_some_and(|column| column.field.id == id);
        let unfilled =
            table.fields().iter().filter(|field| field.required && !ours.contains_key(&field.id) && !is_day(field.id));
        problems.extend(unfilled.map(|field| {
            Error::invalid(format!(
                "its column `{}` is required, and forecourt has no value for it; make it optional",
                field.name
            ))
        }));
        Error::all(problems)?;
        Ok(Self {
            schema: table.metadata.current_schema().clone(),
            spec: table.spec(table.metadata.default_partition_spec_id())?.clone(),
            day_column,
            ours,
        })
    }

    /// Our columns under their mapped names, after a date column to partition by, if one is configured.
    pub fn for_new_table(settings: &TableSettings, ours: &Schema) -> Result<Self> {
        let day_name = settings.partition_column.as_deref().map(|name| their_name(settings, name)).transpose()?;
        let day = day_name.iter().map(|&name| Ok(arrow::datatypes::Field::new(name, DataType::Date32, true)));
        let renamed =
            ours.fields().iter().map(|field| Ok(field.as_ref().clone().with_name(their_name(settings, field.name())?)));
        let schema = Arc::new(
            arrow_schema_to_schema_auto_assign_ids(&Schema::new(day.chain(renamed).collect::<Result<Vec<_>>>()?))
                .or_invalid("columns")?,
        );
        let mut spec = PartitionSpec::builder(schema.clone());
        if let Some(name) = day_name {
            // dagster-iceberg insists on this transform and this name, if it is ever to write the table again.
            spec = spec.add_partition_field(name, format!("part_{name}"), Transform::Day)?;
        }
        let (day_field, fields) = schema.as_struct().fields().split_at(settings.partition_column.iter().len());
        Ok(Self {
            spec: Arc::new(spec.build()?),
            day_column: day_field.first().cloned().map(DayColumn::date),
            ours: fields.iter().zip(ours.fields()).map(|(field, our)| (field.id, our.name().clone())).collect(),
            schema,
        })
    }

    /// What a catalog needs to create a table with this layout.
    pub fn creation(&self, name: &str, mut properties: HashMap<String, String>) -> TableCreation {
        properties.extend(NEW_TABLES.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let spec = self.spec.as_ref().clone().into_unbound();
        TableCreation::builder()
            .name(name.to_owned())
            .schema(self.schema.as_ref().clone())
            .partition_spec(spec)
            .properties(properties)
            .build()
    }

    /// Whether files written for this layout are right for `other`.
    pub fn fits(&self, other: &Self) -> bool {
        let day_field =
            |layout: &Self| layout.day_column.as_ref().map(|column| (column.field.id, column.field.field_type.clone()));
        self.ours == other.ours && day_field(self) == day_field(other) && self.spec == other.spec
    }

    /// Our batch in the table's columns. Text stays in its dictionary.
    pub fn arrange(&self, batch: &RecordBatch, day: Day) -> Result<RecordBatch> {
        let schema = schema_to_arrow_schema(&self.schema)?;
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (field, arrow) in self.schema.as_struct().fields().iter().zip(schema.fields()) {
            let ours = self.ours.get(&field.id).and_then(|name| batch.column_by_name(name));
            let array = match (ours, self.day_column.as_ref().filter(|column| column.field.id == field.id)) {
                (Some(array), _) => {
                    convert(array, arrow.data_type()).map_err(|error| error.at(format!("column `{}`", field.name)))?
                }
                (None, Some(column)) => constant::repeat(&column.array(day)?, batch.num_rows())?,
                (None, None) => new_null_array(arrow.data_type(), batch.num_rows()),
            };
            fields.push(arrow.as_ref().clone().with_data_type(array.data_type().clone()));
            arrays.push(array);
        }
        RecordBatch::try_new(Schema::new(fields).into(), arrays)
            .or_invalid("the output table's columns must be optional")
    }
}

fn their_name<'a>(settings: &'a TableSettings, ours: &'a str) -> Result<&'a str> {
    let mapped = settings.columns.get(ours).map_or(Some(ours), |mapping| mapping.as_column());
    mapped.ok_or_else(|| {
        Error::invalid(format!("columns.{ours}: a table that is written takes plain column names, not SQL"))
    })
}

fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if matches!((array.data_type(), to), (DataType::Dictionary(..), DataType::Utf8)) {
        return Ok(array.clone());
    }
    let converted = cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
        .or_invalid("the values do not fit")?;
    if array.data_type().is_floating() && !to.is_floating() && &cast(&converted, array.data_type())? != array {
        return Err(Error::invalid(format!("{to} cannot hold these fractions; make the column a double")));
    }
    Ok(converted)
}
