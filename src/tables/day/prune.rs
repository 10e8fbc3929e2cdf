//! Which manifests and files can hold a day, however the table is partitioned.

use arrow::datatypes::Date32Type;
use chrono_tz::Tz;
use iceberg::spec::{
    DataFile, Datum, Literal, ManifestFile, PartitionField, PartitionSpec, PrimitiveLiteral, PrimitiveType, Transform,
};
use iceberg::transform::create_transform_function;

use super::{DayColumn, Form};
use crate::model::Day;

/// The least and the greatest of some values.
type Range = [PrimitiveLiteral; 2];

impl DayColumn {
    /// The value that writing `day` gives a partition field, if the field depends on the day.
    pub fn partition_value(&self, day: Day, field: &PartitionField) -> Option<Datum> {
        self.transformed(&self.value(day).ok()?, field)
    }

    /// False only when the manifest's partition summary rules `day` out.
    pub fn manifest_may_hold(&self, day: Day, manifest: &ManifestFile, spec: &PartitionSpec) -> bool {
        if let Some(only) = self.only_day_in_manifest(manifest, spec) {
            return only == day;
        }
        self.partitions_may_hold(day, spec, |index, kind| summary_range(manifest, index, kind))
    }

    /// False only when the file's partition or its column bounds rule `day` out.
    pub fn file_may_hold(&self, day: Day, file: &DataFile, spec: &PartitionSpec) -> bool {
        if let Some(only) = self.only_day_in_file(file, spec) {
            return only == day;
        }
        let has_no_day = |(index, field)| self.feeds(field) && partition_range(file, index).is_none();
        !spec.fields().iter().enumerate().any(has_no_day)
            && self.partitions_may_hold(day, spec, |index, _| partition_range(file, index))
            && self.bounds(file).is_none_or(|range| self.range_may_hold(day, &range))
    }

    /// False only when no value in `range` stands for `day`.
    pub fn range_may_hold(&self, day: Day, range: &Range) -> bool {
        self.mapping.is_some() || self.spellings(day).iter().any(|spelling| overlap(spelling, range))
    }

    /// The day of all of a manifest's files, when its summary shows that there is just one.
    pub fn only_day_in_manifest(&self, manifest: &ManifestFile, spec: &PartitionSpec) -> Option<Day> {
        self.only_day_in_partitions(spec, |index, kind| summary_range(manifest, index, kind))
    }

    /// The day that a file's partition stands for, if it stands for one.
    pub fn day_of_partition(&self, file: &DataFile, spec: &PartitionSpec) -> Option<Day> {
        self.only_day_in_partitions(spec, |index, _| partition_range(file, index))
    }

    /// The day of all of a data file's rows, when its metadata shows that there is just one.
    pub fn only_day_in_file(&self, file: &DataFile, spec: &PartitionSpec) -> Option<Day> {
        let no_nulls = self.field.required || file.null_value_counts().get(&self.field.id) == Some(&0);
        self.day_of_partition(file, spec).or_else(|| self.only_day_in(&self.bounds(file).filter(|_| no_nulls)?))
    }

    /// The column's own values at the two ends of a file.
    pub(super) fn range_in_file(&self, file: &DataFile, spec: &PartitionSpec) -> Option<Range> {
        self.position(spec, Transform::Identity).map_or_else(|| self.bounds(file), |index| partition_range(file, index))
    }

    /// The same for a manifest.
    pub(super) fn range_in_manifest(&self, manifest: &ManifestFile, spec: &PartitionSpec) -> Option<Range> {
        summary_range(manifest, self.position(spec, Transform::Identity)?, self.field.field_type.as_primitive_type()?)
    }

    fn only_day_in_partitions(
        &self,
        spec: &PartitionSpec,
        range_at: impl Fn(usize, &PrimitiveType) -> Option<Range>,
    ) -> Option<Day> {
        if let Some(index) = self.position(spec, Transform::Identity) {
            return self.only_day_in(&range_at(index, self.field.field_type.as_primitive_type()?)?);
        }
        match range_at(self.position(spec, Transform::Day).filter(|_| self.has_utc_days())?, &PrimitiveType::Date)? {
            [PrimitiveLiteral::Int(first), PrimitiveLiteral::Int(last)] if first == last => {
                Date32Type::to_naive_date_opt(first)
            }
            _ => None,
        }
    }

    fn only_day_in(&self, [first, last]: &Range) -> Option<Day> {
        if first == last {
            return self.day_of(first);
        }
        self.has_utc_days().then(|| self.day_of(first).filter(|&day| self.day_of(last) == Some(day)))?
    }

    /// Whether a value's day is what Iceberg's `day` transform makes of it.
    fn has_utc_days(&self) -> bool {
        self.mapping.is_none()
            && match self.form {
                Form::Date => true,
                Form::Timestamp { zoned, .. } => !zoned || self.zone == Tz::UTC,
                Form::Text { .. } | Form::Integer => false,
            }
    }

    fn partitions_may_hold(
        &self,
        day: Day,
        spec: &PartitionSpec,
        range_at: impl Fn(usize, &PrimitiveType) -> Option<Range>,
    ) -> bool {
        let fits = |[first, last]: &[Datum; 2], index, field: &PartitionField| {
            // A bucket keeps no order, so it says nothing of a range.
            let is_usable = first == last || field.transform.preserves_order();
            let ours = [self.transformed(first, field).filter(|_| is_usable)?, self.transformed(last, field)?];
            Some(overlap(&ours, &range_at(index, ours[0].data_type())?))
        };
        let fits_all = |spelling| {
            spec.fields().iter().enumerate().all(|(index, field)| fits(spelling, index, field).unwrap_or(true))
        };
        self.mapping.is_some() || self.spellings(day).iter().any(fits_all)
    }

    fn transformed(&self, value: &Datum, field: &PartitionField) -> Option<Datum> {
        create_transform_function(&field.transform).ok().filter(|_| self.feeds(field))?.transform_literal(value).ok()?
    }

    fn feeds(&self, field: &PartitionField) -> bool {
        field.source_id == self.field.id && !matches!(field.transform, Transform::Void | Transform::Unknown)
    }

    fn position(&self, spec: &PartitionSpec, transform: Transform) -> Option<usize> {
        spec.fields().iter().position(|field| self.feeds(field) && field.transform == transform)
    }

    fn bounds(&self, file: &DataFile) -> Option<Range> {
        let [lower, upper] = [file.lower_bounds(), file.upper_bounds()].map(|bounds| bounds.get(&self.field.id));
        Some([lower?.literal().clone(), upper?.literal().clone()])
    }
}

fn partition_range(file: &DataFile, index: usize) -> Option<Range> {
    match file.partition().fields().get(index)? {
        Some(Literal::Primitive(value)) => Some([value.clone(), value.clone()]),
        _ => None,
    }
}

fn summary_range(manifest: &ManifestFile, index: usize, kind: &PrimitiveType) -> Option<Range> {
    let summary = manifest.partitions.as_ref()?.get(index)?;
    let [lower, upper] = [&summary.lower_bound, &summary.upper_bound]
        .map(|bound| Some(Datum::try_from_bytes(bound.as_ref()?, kind.clone()).ok()?.literal().clone()));
    Some([lower?, upper?])
}

/// Values of two types cannot be compared, and so rule nothing out.
fn overlap([first, last]: &[Datum; 2], [lower, upper]: &Range) -> bool {
    std::mem::discriminant(first.literal()) != std::mem::discriminant(lower)
        || lower <= last.literal() && first.literal() <= upper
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
        let spec = spec.build().unwrap();
        let bound = |day| has_bounds.then(|| (1, column.value(day).unwrap())).into_iter().collect();
        let file = DataFileBuilder::default()
            .content(DataContentType::Data)
            .file_format(DataFileFormat::Parquet)
            .file_path(String::new())
            .record_count(1)
            .file_size_in_bytes(1)
            .partition([column.partition_value(days[0], &spec.fields()[0]).map(Literal::from)].into_iter().collect())
            .lower_bounds(bound(days[0]))
            .upper_bounds(bound(days[1]))
            .build();
        (column, spec, file.unwrap())
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn pruning_never_drops_the_file_that_has_the_day_and_bounds_drop_every_other(
            transform in select(&[
                Transform::Identity, Transform::Day, Transform::Month,
                Transform::Year, Transform::Bucket(4), Transform::Void,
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
