//! What a footer says of a Parquet column, and the type to have it decoded in.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use iceberg::spec::PrimitiveLiteral;
use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

/// The least and the greatest value, if the footer has them.
pub fn range_of(chunk: &ColumnChunkMetaData) -> Option<[PrimitiveLiteral; 2]> {
    Some(match chunk.statistics()? {
        Statistics::Int32(all) => [*all.min_opt()?, *all.max_opt()?].map(PrimitiveLiteral::Int),
        Statistics::Int64(all) => [*all.min_opt()?, *all.max_opt()?].map(PrimitiveLiteral::Long),
        Statistics::ByteArray(all) => [all.min_opt()?.as_utf8().ok()?, all.max_opt()?.as_utf8().ok()?]
            .map(|text| PrimitiveLiteral::String(text.into())),
        _ => return None,
    })
}

/// The decoder reads INT96 as nanoseconds unless told otherwise, and those wrap around after the year 2262.
pub fn in_microseconds(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
        DataType::List(item) => DataType::List(in_microseconds(item).into()),
        DataType::Map(pair, sorted) => DataType::Map(in_microseconds(pair).into(), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| in_microseconds(field)).collect()),
        other => other.clone(),
    })
}

/// A writer gives up on a dictionary that grows too large, and rebuilding it would cost more than it saves.
pub fn is_dictionary_encoded(chunk: &ColumnChunkMetaData) -> bool {
    let dictionaries = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY];
    match chunk.page_encoding_stats_mask() {
        Some(pages) => dictionaries.into_iter().any(|encoding| pages.is_only(encoding)),
        None => chunk.encodings().any(|encoding| dictionaries.contains(&encoding)),
    }
}

/// Has text read as a dictionary. The decoder checks unsigned keys faster than signed ones.
pub fn with_dictionary(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Utf8 => DataType::Dictionary(DataType::UInt32.into(), DataType::Utf8.into()),
        DataType::List(item) => DataType::List(Arc::new(with_dictionary(item))),
        other => other.clone(),
    })
}

/// Whether [`with_dictionary`] made the type.
pub fn has_dictionary(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) => has_dictionary(item.data_type()),
        other => matches!(other, DataType::Dictionary(..)),
    }
}
