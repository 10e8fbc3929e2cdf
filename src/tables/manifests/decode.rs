//! Manifest lists and manifests, decoded as Java decodes them: by field id, and by the table's metadata.
//!
//! iceberg-rust goes by names and by each file's own header. It reads a field that is spelt another way as null.

use std::collections::HashMap;

use apache_avro::types::Value;
use iceberg::metadata_columns::get_metadata_field;
use iceberg::spec::{
    DataFile, DataFileBuilder, Datum, FieldSummary, Literal, ManifestContentType, ManifestFile, ManifestStatus,
    PartitionField, PartitionSpecRef, PrimitiveLiteral, PrimitiveType, Schema, Struct, Transform,
};

use super::avro::{self, Node};
use crate::error::{Error, Result};
use crate::tables::listing::Entry;

/// Every manifest in the list of the snapshot `snapshot_id`.
pub fn list(bytes: &[u8], snapshot_id: i64) -> Result<Vec<ManifestFile>> {
    avro::read(bytes, |record| {
        let sequence_number = record.may(515, "sequence_number", Node::integer).unwrap_or(0);
        Ok(ManifestFile {
            manifest_path: record.need(500, "manifest_path", Node::text)?,
            manifest_length: record.need(501, "manifest_length", Node::integer)?,
            partition_spec_id: record.need(502, "partition_spec_id", Node::integer)?,
            content: record.may(517, "content", Node::integer).unwrap_or(0_i32).try_into()?,
            sequence_number,
            min_sequence_number: record.may(516, "min_sequence_number", Node::integer).unwrap_or(sequence_number),
            added_snapshot_id: record.may(503, "added_snapshot_id", Node::integer).unwrap_or(snapshot_id),
            added_files_count: record.may(504, "added_files_count", Node::integer),
            existing_files_count: record.may(505, "existing_files_count", Node::integer),
            deleted_files_count: record.may(506, "deleted_files_count", Node::integer),
            added_rows_count: record.may(512, "added_rows_count", Node::integer),
            existing_rows_count: record.may(513, "existing_rows_count", Node::integer),
            deleted_rows_count: record.may(514, "deleted_rows_count", Node::integer),
            partitions: record.get(507, "partitions").map(|summaries| summaries.items().map(summary).collect()),
            key_metadata: record.may(519, "key_metadata", Node::bytes),
            first_row_id: record.may(520, "first_row_id", Node::integer),
        })
    })
}

fn summary(record: Node) -> FieldSummary {
    FieldSummary {
        contains_null: record.may(509, "contains_null", Node::boolean).unwrap_or(true),
        contains_nan: record.may(518, "contains_nan", Node::boolean),
        lower_bound: record.may(510, "lower_bound", Node::bytes).map(Into::into),
        upper_bound: record.may(511, "upper_bound", Node::bytes).map(Into::into),
    }
}

/// Every entry of a manifest, with whatever it inherits from `listing`.
pub fn entries(
    bytes: &[u8],
    listing: &ManifestFile,
    spec: &PartitionSpecRef,
    schema: &Schema,
) -> Result<Vec<(ManifestStatus, Entry)>> {
    let is_data = listing.content == ManifestContentType::Data;
    let mut next_row_id = listing.first_row_id.filter(|_| is_data).map(u64::cast_signed);
    avro::read(bytes, |record| {
        let status = ManifestStatus::try_from(record.need::<i32>(0, "status", Node::integer)?)?;
        let listed = record.need(2, "data_file", Some)?;
        let mut first_row_id = listed.may(142, "first_row_id", Node::integer);
        if let Some(next) = next_row_id.as_mut().filter(|_| first_row_id.is_none() && status != ManifestStatus::Deleted)
        {
            first_row_id = Some(*next);
            *next = next.saturating_add(listed.need(103, "record_count", Node::integer)?);
        }
        let entry = Entry {
            file: file(listed, spec, schema, first_row_id)?.into(),
            spec: spec.clone(),
            snapshot_id: record.may(1, "snapshot_id", Node::integer).unwrap_or(listing.added_snapshot_id),
            sequence_number: record.may(3, "sequence_number", Node::integer).unwrap_or(listing.sequence_number),
            file_sequence_number: record
                .may(4, "file_sequence_number", Node::integer)
                .unwrap_or(listing.sequence_number),
        };
        Ok((status, entry))
    })
}

fn file(record: Node, spec: &PartitionSpecRef, schema: &Schema, first_row_id: Option<i64>) -> Result<DataFile> {
    let by_column = |id, name| record.get(id, name).into_iter().flat_map(Node::by_column);
    let counts = |id, name| by_column(id, name).filter_map(|(id, count)| Some((id, count.integer()?))).collect();
    let bounds = |id, name| -> HashMap<_, _> {
        by_column(id, name).filter_map(|(id, value)| Some((id, bound(&value.bytes()?, id, schema)?))).collect()
    };
    let mut file = DataFileBuilder::default();
    file.content(record.may(134, "content", Node::integer).unwrap_or(0_i32).try_into()?)
        .file_path(record.need(100, "file_path", Node::text)?)
        .file_format(record.need(101, "file_format", Node::text)?.parse()?)
        .partition_spec_id(spec.spec_id())
        .partition(partition(record.get(102, "partition"), spec.fields(), schema)?)
        .record_count(record.need(103, "record_count", Node::integer)?)
        .file_size_in_bytes(record.need(104, "file_size_in_bytes", Node::integer)?)
        .column_sizes(counts(108, "column_sizes"))
        .value_counts(counts(109, "value_counts"))
        .null_value_counts(counts(110, "null_value_counts"))
        .nan_value_counts(counts(137, "nan_value_counts"))
        .lower_bounds(bounds(125, "lower_bounds"))
        .upper_bounds(bounds(128, "upper_bounds"))
        .key_metadata(record.may(131, "key_metadata", Node::bytes))
        .split_offsets(record.get(132, "split_offsets").map(|all| all.items().filter_map(Node::integer).collect()))
        .equality_ids(record.get(135, "equality_ids").map(|all| all.items().filter_map(Node::integer).collect()))
        .first_row_id(first_row_id)
        .referenced_data_file(record.may(143, "referenced_data_file", Node::text))
        .content_offset(record.may(144, "content_offset", Node::integer))
        .content_size_in_bytes(record.may(145, "content_size_in_bytes", Node::integer));
    if let Some(id) = record.may(140, "sort_order_id", Node::integer) {
        file.sort_order_id(id);
    }
    file.build().map_err(Error::fault)
}

/// A bound that cannot be decoded, such as a variant's, is as good as none.
fn bound(bytes: &[u8], column: i32, schema: &Schema) -> Option<Datum> {
    let field = schema.field_by_id(column).or_else(|| get_metadata_field(column).ok())?;
    Datum::try_from_bytes(bytes, field.field_type.as_primitive_type()?.clone()).ok()
}

/// A value that cannot be found is an error: read as null, it would hide the file from its day.
fn partition(record: Option<Node>, fields: &[PartitionField], schema: &Schema) -> Result<Struct> {
    let value = |(index, field): (usize, &PartitionField)| {
        if field.transform == Transform::Void {
            return Ok(None);
        }
        let unusable = || Error::invalid(format!("a file has no usable value for the partition field {}", field.name));
        let record = record.ok_or_else(unusable)?;
        let in_order = (record.fields().len() == fields.len()).then_some(index);
        let position = record.position(field.field_id, &field.name).or(in_order).ok_or_else(unusable)?;
        let Some(node) = record.at(position) else { return Ok(None) };
        let source = schema.field_by_id(field.source_id);
        let kind = source.and_then(|source| field.transform.result_type(&source.field_type).ok());
        let value = literal(node.value, kind.as_ref().and_then(|kind| kind.as_primitive_type()));
        Ok(Some(Literal::Primitive(value.ok_or_else(unusable)?)))
    };
    fields.iter().enumerate().map(value).collect()
}

/// The value in the type that its column has today, which may be wider than it was.
fn literal(value: &Value, kind: Option<&PrimitiveType>) -> Option<PrimitiveLiteral> {
    let from_bytes = |bytes: &[u8]| match kind {
        Some(kind) => Some(Datum::try_from_bytes(bytes, kind.clone()).ok()?.literal().clone()),
        None => Some(PrimitiveLiteral::Binary(bytes.into())),
    };
    Some(match (value, kind) {
        (Value::Int(value), Some(PrimitiveType::Long)) => PrimitiveLiteral::Long((*value).into()),
        (Value::Long(value), Some(PrimitiveType::Int | PrimitiveType::Date)) => {
            PrimitiveLiteral::Int((*value).try_into().ok()?)
        }
        (Value::Float(value), Some(PrimitiveType::Double)) => PrimitiveLiteral::Double(f64::from(*value).into()),
        (Value::Boolean(value), _) => PrimitiveLiteral::Boolean(*value),
        (Value::Int(value) | Value::Date(value), _) => PrimitiveLiteral::Int(*value),
        (
            Value::Long(value)
            | Value::TimeMicros(value)
            | Value::TimestampMicros(value)
            | Value::LocalTimestampMicros(value)
            | Value::TimestampNanos(value)
            | Value::LocalTimestampNanos(value),
            _,
        ) => PrimitiveLiteral::Long(*value),
        (Value::Float(value), _) => PrimitiveLiteral::Float((*value).into()),
        (Value::Double(value), _) => PrimitiveLiteral::Double((*value).into()),
        (Value::String(text), _) => PrimitiveLiteral::String(text.clone()),
        (Value::Uuid(uuid), _) => PrimitiveLiteral::UInt128(uuid.as_u128()),
        (Value::Bytes(bytes) | Value::Fixed(_, bytes), _) => from_bytes(bytes)?,
        (Value::Decimal(decimal), _) => from_bytes(&Vec::try_from(decimal).ok()?)?,
        _ => return None,
    })
}
