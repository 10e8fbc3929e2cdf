//! Which manifests and files can hold a day, however the table is partitioned.

use arrow::array::{ArrayRef, Date32Array, StringArray};
use arrow::datatypes::Date32Type;
use iceberg::spec::{
    DataFile, Datum, Literal, ManifestFile, NestedFieldRef, PartitionSpec, PrimitiveLiteral, PrimitiveType, Transform,
};
use iceberg::transform::create_transform_function;

use super::Table;
use crate::error::{Error, Result};
use crate::model::{Day, parse_day};

/// The column that says which day a row belongs to: a date, or an ISO date as text.
#[derive(Clone)]
pub struct DayColumn {
    pub field: NestedFieldRef,
    is_text: bool,
}

impl DayColumn {
    /// `None` for a table that is read whole.
    pub fn of(table: &Table) -> Result<Option<Self>> {
        let Some(name) = &table.settings.partition_column else { return Ok(None) };
        let field = table.field(name, "partition_column")?.clone();
        match field.field_type.as_primitive_type() {
            Some(kind @ (PrimitiveType::Date | PrimitiveType::String)) => {
                Ok(Some(Self { is_text: *kind == PrimitiveType::String, field }))
            }
            _ => Err(Error::invalid(format!(
                "the partition column `{name}` is {}, not a date or an ISO date string; \
                 set tables.{}.partition_column to one that is",
                field.field_type, table.asset
            ))),
        }
    }

    /// For a column known to be a date, as in a table that we create.
    pub fn date(field: NestedFieldRef) -> Self {
        Self { field, is_text: false }
    }

    /// `day` in the column's type, to compare with Iceberg's bounds and partition values.
    pub fn datum(&self, day: Day) -> Datum {
        if self.is_text { Datum::string(day) } else { Datum::date(Date32Type::from_naive_date(day)) }
    }

    /// `day` in the column's type, as an Arrow array of one row.
    pub fn array(&self, day: Day) -> ArrayRef {
        match self.is_text {
            true => std::sync::Arc::new(StringArray::from(vec![day.to_string()])),
            false => std::sync::Arc::new(Date32Array::from(vec![Date32Type::from_naive_date(day)])),
        }
    }

    /// The value that `day` gives a partition field, if the field depends on the day.
    pub fn transformed(&self, day: Day, source_id: i32, transform: &Transform) -> Option<Datum> {
        let function = create_transform_function(transform)
            .ok()
            .filter(|_| source_id == self.field.id && *transform != Transform::Void)?;
        function.transform_literal(&self.datum(day)).ok()?
    }

    /// Each partition field that depends on the day, by position, with its value for `day`.
    fn partition_values(&self, day: Day, spec: &PartitionSpec) -> impl Iterator<Item = (usize, Datum)> {
        let fields = spec.fields().iter().enumerate();
        fields
            .filter_map(move |(index, field)| Some((index, self.transformed(day, field.source_id, &field.transform)?)))
    }

    /// The position of a partition field that is the day itself.
    fn exact_field(&self, spec: &PartitionSpec) -> Option<usize> {
        let exact = |transform| matches!(transform, Transform::Identity | Transform::Day);
        spec.fields().iter().position(|field| field.source_id == self.field.id && exact(field.transform))
    }

    /// False only when the manifest's partition summary rules `day` out.
    pub fn manifest_may_hold(&self, day: Day, manifest: &ManifestFile, spec: &PartitionSpec) -> bool {
        self.partition_values(day, spec).all(|(index, value)| {
            let [lower, upper] = summary_bounds(manifest, index, value.data_type());
            within(value.literal(), lower.as_ref(), upper.as_ref())
        })
    }

    /// The day of all of a manifest's files, when its summary shows that there is just one.
    pub fn only_day_in_manifest(&self, manifest: &ManifestFile, spec: &PartitionSpec) -> Option<Day> {
        let [lower, upper] =
            summary_bounds(manifest, self.exact_field(spec)?, self.field.field_type.as_primitive_type()?);
        day_of(lower.filter(|lower| Some(lower) == upper.as_ref())?.literal())
    }

    fn partition_may_hold(&self, day: Day, file: &DataFile, spec: &PartitionSpec) -> bool {
        self.partition_values(day, spec).all(|(index, value)| partition_value(file, index) == Some(value.literal()))
    }

    /// The day that a file's partition stands for, if it stands for one.
    pub fn day_of_partition(&self, file: &DataFile, spec: &PartitionSpec) -> Option<Day> {
        day_of(partition_value(file, self.exact_field(spec)?)?)
    }

    /// False only when the file's partition or its column bounds rule `day` out.
    pub fn file_may_hold(&self, day: Day, file: &DataFile, spec: &PartitionSpec) -> bool {
        let id = &self.field.id;
        self.partition_may_hold(day, file, spec)
            && within(self.datum(day).literal(), file.lower_bounds().get(id), file.upper_bounds().get(id))
    }

    /// The day of all of a data file's rows, when its metadata shows that there is just one.
    pub fn only_day_in_file(&self, file: &DataFile, spec: &PartitionSpec) -> Option<Day> {
        let id = &self.field.id;
        self.day_of_partition(file, spec).or_else(|| {
            let no_nulls = self.field.required || file.null_value_counts().get(id) == Some(&0);
            day_of(
                file.lower_bounds()
                    .get(id)
                    .filter(|lower| no_nulls && Some(*lower) == file.upper_bounds().get(id))?
                    .literal(),
            )
        })
    }
}

fn partition_value(file: &DataFile, index: usize) -> Option<&PrimitiveLiteral> {
    match file.partition().fields().get(index)? {
        Some(Literal::Primitive(value)) => Some(value),
        _ => None,
    }
}

fn summary_bounds(manifest: &ManifestFile, index: usize, kind: &PrimitiveType) -> [Option<Datum>; 2] {
    let summary = manifest.partitions.as_ref().and_then(|summaries| summaries.get(index));
    let bounds = summary.map_or([None, None], |summary| [summary.lower_bound.as_ref(), summary.upper_bound.as_ref()]);
    bounds.map(|bound| Datum::try_from_bytes(bound?, kind.clone()).ok())
}

/// A bound that is missing rules nothing out.
fn within(value: &PrimitiveLiteral, lower: Option<&Datum>, upper: Option<&Datum>) -> bool {
    lower.is_none_or(|lower| lower.literal() <= value) && upper.is_none_or(|upper| value <= upper.literal())
}

fn day_of(value: &PrimitiveLiteral) -> Option<Day> {
    match value {
        PrimitiveLiteral::Int(days) => Date32Type::to_naive_date_opt(*days),
        PrimitiveLiteral::String(text) => parse_day(text).ok().filter(|day| day.to_string() == *text),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use chrono::Days;
    use iceberg::spec::{DataContentType, DataFileBuilder, DataFileFormat, NestedField, Schema};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::model::testing::seeded;

    fn day(number: u64) -> Day {
        Day::from_ymd_opt(2026, 11, 20).unwrap() + Days::new(number)
    }

    /// The column, the spec, and a file in the partition of `days[0]` whose bounds, if it has any, are `days`.
    fn file(transform: Transform, days: [Day; 2], has_bounds: bool) -> (DayColumn, PartitionSpec, DataFile) {
        let column = DayColumn::date(NestedField::required(1, "day", PrimitiveType::Date.into()).into());
        let schema = Schema::builder().with_fields([column.field.clone()]).build().unwrap();
        let spec = PartitionSpec::builder(schema).add_partition_field("day", "part", transform).unwrap();
        let bound = |day| has_bounds.then(|| (1, column.datum(day))).into_iter().collect();
        let file = DataFileBuilder::default()
            .content(DataContentType::Data)
            .file_format(DataFileFormat::Parquet)
            .file_path(String::new())
            .record_count(1)
            .file_size_in_bytes(1)
            .partition([column.transformed(days[0], 1, &transform).map(Literal::from)].into_iter().collect())
            .lower_bounds(bound(days[0]))
            .upper_bounds(bound(days[1]))
            .build();
        (column, spec.build().unwrap(), file.unwrap())
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn pruning_never_drops_the_file_that_has_the_day_and_bounds_drop_every_other(
            transform in select(&[
                Transform::Identity, Transform::Day, Transform::Month, Transform::Year, Transform::Bucket(4), Transform::Void
            ][..]),
            stored in 0..60_u64,
            other in 0..60_u64,
            has_bounds: bool,
        ) {
            let (column, spec, file) = file(transform, [day(stored); 2], has_bounds);
            prop_assert!(column.file_may_hold(day(stored), &file, &spec));
            let is_exact = has_bounds || matches!(transform, Transform::Identity | Transform::Day);
            prop_assert_eq!(column.only_day_in_file(&file, &spec), is_exact.then(|| day(stored)));
            if is_exact {
                prop_assert_eq!(column.file_may_hold(day(other), &file, &spec), other == stored);
            }
        }
    }

    #[test]
    fn a_file_that_spans_days_may_hold_each_and_is_none_of_them_alone() {
        let (column, spec, file) = file(Transform::Month, [day(1), day(3)], true);
        assert_eq!(
            [0, 1, 2, 3, 4].map(|n| column.file_may_hold(day(n), &file, &spec)),
            [false, true, true, true, false]
        );
        assert_eq!(column.only_day_in_file(&file, &spec), None);
    }
}
