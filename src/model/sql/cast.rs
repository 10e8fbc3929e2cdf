//! Conversions: those that a `CAST` asks for, and those that make operands comparable.

use chrono::{DateTime, NaiveDateTime, TimeZone as _};
use itertools::Itertools;
use polars::prelude::*;

use super::value::{Today, Type, Value, compute};
use crate::model::Day;

/// The operands in the one type that they all convert to.
pub fn to_common_type(operands: &[Value], today: Today) -> PolarsResult<Vec<Value>> {
    let mut common = Type::Null;
    for operand in operands.iter().filter(|operand| !operand.is_quoted) {
        common = common.common(operand.of.clone()).ok_or_else(|| {
            let types = operands.iter().map(Value::type_name).unique().join(" and ");
            polars_err!(ComputeError: "{types} do not go together; CAST one to the other's type")
        })?;
    }
    if common == Type::Null {
        common = if operands.iter().any(|operand| operand.is_quoted) { Type::Text } else { Type::Boolean };
    }
    operands.iter().map(|operand| cast(operand, &common, today)).collect()
}

/// Fails on a value that does not convert.
pub fn cast(value: &Value, to: &Type, today: Today) -> PolarsResult<Value> {
    let converted = try_cast(value, to, today)?;
    if converted.column.null_count() > value.column.null_count() {
        let lost = value.column.filter(&(converted.column.is_null() & value.column.is_not_null()))?;
        polars_bail!(ComputeError: "{} cannot be read as {}", lost.get(0)?, converted.type_name());
    }
    Ok(converted)
}

/// Gives null for a value that does not convert.
pub fn try_cast(value: &Value, to: &Type, today: Today) -> PolarsResult<Value> {
    let held_as = to.held_as(Some(today));
    let plainly = |column: Column| column.cast(&held_as);
    let in_zone = |zone| col("a0").dt().replace_time_zone(zone, lit("latest"), NonExistent::Raise);
    let column = match (&value.of, to) {
        (from, to) if from == to => value.column.clone(),
        (Type::Null, _) => Column::full_null(PlSmallStr::EMPTY, value.column.len(), &held_as),
        (Type::Text, Type::Other(_)) => polars_bail!(ComputeError: "split text with STRING_TO_ARRAY, not with CAST"),
        (Type::Text, _) => plainly(from_text(value.column.str()?, to, today)?)?,
        // A double's halves go to the even number, and a decimal's away from zero.
        (Type::Float | Type::Double, Type::Integer(_)) => plainly(round(value, 0, RoundMode::HalfToEven)?)?,
        (Type::Decimal(_), Type::Integer(_)) => plainly(round(value, 0, RoundMode::HalfAwayFromZero)?)?,
        (from, to) if (from.is_number() || *from == Type::Boolean) && (to.is_number() || *to == Type::Boolean) => {
            plainly(value.column.clone())?
        }
        (Type::Boolean | Type::Integer(_) | Type::Float | Type::Double | Type::Date, Type::Text) => {
            plainly(value.column.clone())?
        }
        (Type::Date | Type::Timestamp, Type::Zoned) => {
            compute(&[&cast(value, &Type::Timestamp, today)?], in_zone(today.polars_zone()))?
        }
        (Type::Zoned, Type::Date | Type::Timestamp) => plainly(compute(&[value], in_zone(None))?)?,
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => plainly(value.column.clone())?,
        (Type::Other(DataType::List(_)), Type::Other(_)) => value.column.strict_cast(&held_as)?,
        _ => polars_bail!(ComputeError: "{} cannot be converted to {held_as}", value.type_name()),
    };
    within_type(Value::new(column, to.clone()))
}

/// Rounds a decimal to its decimals, and gives null for an integer that has too many bits.
pub fn within_type(value: Value) -> PolarsResult<Value> {
    let column = match value.of {
        Type::Decimal(decimals) if decimals <= 15 => round(&value, decimals, RoundMode::HalfAwayFromZero)?,
        Type::Integer(bits) if bits < 64 => {
            let range = -(1_i64 << (bits - 1))..1 << (bits - 1);
            value.column.i64()?.apply(|number| number.filter(|number| range.contains(number))).into_column()
        }
        _ => return Ok(value),
    };
    let of = if let Type::Integer(_) = value.of { Type::Integer(64) } else { value.of };
    Ok(Value::new(column, of))
}

/// To so many decimals.
pub fn round(value: &Value, decimals: u32, mode: RoundMode) -> PolarsResult<Column> {
    compute(&[value], col("a0").round(decimals, mode))
}

fn from_text(texts: &StringChunked, to: &Type, today: Today) -> PolarsResult<Column> {
    let texts = || texts.iter().map(|text| text.map(str::trim));
    let integers = |parse: &dyn Fn(&str) -> Option<i64>| texts().map(|text| parse(text?)).collect::<Int64Chunked>();
    Ok(match to {
        Type::Boolean => texts().map(|text| boolean(text?)).collect::<BooleanChunked>().into_column(),
        Type::Integer(_) => integers(&integer).into_column(),
        Type::Date => {
            integers(&|text| Some(local_time(text)?.date().to_epoch_days().into())).cast(&DataType::Int32)?.into()
        }
        Type::Timestamp => integers(&|text| Some(local_time(text)?.and_utc().timestamp_micros())).into_column(),
        Type::Zoned => integers(&|text| instant(text, today)).into_column(),
        _ => texts().map(|text| text?.parse().ok()).collect::<Float64Chunked>().into_column(),
    })
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// `501.0` is 501, while a double can still tell.
fn integer(text: &str) -> Option<i64> {
    let rounded = || text.parse::<f64>().ok().filter(|number| number.abs() < 1e15).map(|number| number.round() as i64);
    text.parse().ok().or_else(rounded)
}

fn local_time(text: &str) -> Option<NaiveDateTime> {
    let text = text.replacen('T', " ", 1);
    let with_time = |format| NaiveDateTime::parse_from_str(&text, format).ok();
    let midnight = || text.parse::<Day>().ok()?.and_hms_opt(0, 0, 0);
    with_time("%F %T%.f").or_else(|| with_time("%F %R")).or_else(midnight)
}

/// In microseconds since 1970.
fn instant(text: &str, today: Today) -> Option<i64> {
    match local_time(text) {
        Some(local) => Some(today.zone.from_local_datetime(&local).latest()?.timestamp_micros()),
        None => Some(DateTime::parse_from_str(&text.replacen('T', " ", 1), "%F %T%.f%#z").ok()?.timestamp_micros()),
    }
}
