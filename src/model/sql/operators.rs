//! Comparisons, arithmetic and choices, by the rules of SQL for nulls and types.

use polars::prelude::arity::binary_elementwise;
use polars::prelude::*;

use super::cast::{cast, to_common_type, within_type};
use super::tree::{Arithmetic, Comparison};
use super::value::{Today, Type, Value};

/// A condition's truth, which may be null.
pub fn truth(value: &Value) -> PolarsResult<BooleanChunked> {
    match value.of {
        Type::Boolean | Type::Null => value.column.cast(&DataType::Boolean)?.bool().cloned(),
        _ => polars_bail!(ComputeError: "{} is no condition; compare it with something", value.type_name()),
    }
}

/// Null where either side is. The two must have one type.
pub fn compare(a: &Value, comparison: Comparison, b: &Value) -> PolarsResult<BooleanChunked> {
    let (a, b) = (comparable(a)?, comparable(b)?);
    match comparison {
        Comparison::Equal => a.equal(b),
        Comparison::NotEqual => a.not_equal(b),
        Comparison::Less => a.lt(b),
        Comparison::AtMost => a.lt_eq(b),
        Comparison::Greater => a.gt(b),
        Comparison::AtLeast => a.gt_eq(b),
    }
}

/// Engines disagree on the nulls inside lists and structs.
pub fn comparable(value: &Value) -> PolarsResult<&Series> {
    if let Type::Other(other) = &value.of {
        polars_bail!(ComputeError: "values of the type {other} cannot be compared");
    }
    Ok(value.column.as_materialized_series())
}

/// `then` where `condition` is true, and `otherwise` where it is false or null. The two must have one type.
pub fn choose(condition: &BooleanChunked, then: &Value, otherwise: &Value) -> PolarsResult<Value> {
    let condition = condition.fill_null_with_values(false)?;
    let chosen =
        then.column.as_materialized_series().zip_with(&condition, otherwise.column.as_materialized_series())?;
    Ok(Value::new(chosen, then.of.clone()))
}

/// On numbers, and on dates with whole days.
pub fn arithmetic(a: &Value, operation: Arithmetic, b: &Value, today: Today) -> PolarsResult<Value> {
    if a.of == Type::Date {
        return date_arithmetic(a, operation, b, today);
    }
    let is_number = |value: &Value| value.of.is_number() || value.of == Type::Null;
    if !is_number(a) || !is_number(b) {
        polars_bail!(ComputeError: "arithmetic needs numbers, not {} and {}; add a CAST", a.type_name(), b.type_name());
    }
    let common = a.of.clone().common(b.of.clone()).filter(Type::is_number).unwrap_or(Type::Integer(64));
    let of = match (operation, &a.of, &b.of) {
        (Arithmetic::Divide, ..) if common != Type::Float => Type::Double,
        (Arithmetic::Multiply, Type::Decimal(a), Type::Decimal(b)) => Type::Decimal(a + b),
        _ => common,
    };
    if let Type::Integer(_) = of {
        return integer_arithmetic(&cast(a, &of, today)?, operation, &cast(b, &of, today)?);
    }
    // A decimal's remainder is exact only as that of two whole numbers.
    let unit = if let Type::Decimal(decimals) = of { Some(10_f64.powi(decimals as i32)) } else { None };
    let apply = |a: Option<f64>, b: Option<f64>| match (operation, a?, b?) {
        (Arithmetic::Add, a, b) => Some(a + b),
        (Arithmetic::Subtract, a, b) => Some(a - b),
        (Arithmetic::Multiply, a, b) => Some(a * b),
        (Arithmetic::Divide, a, b) => Some(a / b),
        (Arithmetic::Remainder, a, b) => match unit {
            Some(unit) => (b != 0.0).then(|| (a * unit).round() % (b * unit).round() / unit),
            None => Some(a % b),
        },
    };
    let doubles = |value: &Value| cast(value, &of, today)?.column.cast(&DataType::Float64);
    let result: Float64Chunked = binary_elementwise(doubles(a)?.f64()?, doubles(b)?.f64()?, apply);
    within_type(Value::new(result.cast(&of.held_as(None))?, of))
}

fn integer_arithmetic(a: &Value, operation: Arithmetic, b: &Value) -> PolarsResult<Value> {
    let mut overflowed = false;
    let result: Int64Chunked =
        binary_elementwise(a.column.i64()?, b.column.i64()?, |a: Option<i64>, b: Option<i64>| {
            let result = match (operation, a?, b?) {
                (Arithmetic::Add, a, b) => a.checked_add(b),
                (Arithmetic::Subtract, a, b) => a.checked_sub(b),
                (Arithmetic::Multiply, a, b) => a.checked_mul(b),
                (_, a, b) => return a.checked_rem(b),
            };
            overflowed |= result.is_none();
            result
        });
    polars_ensure!(!overflowed, ComputeError: "a result does not fit in 64 bits");
    Ok(Value::new(result, Type::Integer(64)))
}

fn date_arithmetic(date: &Value, operation: Arithmetic, other: &Value, today: Today) -> PolarsResult<Value> {
    let days = |date: &Value| date.column.cast(&DataType::Int64).map(|days| Value::new(days, Type::Integer(64)));
    match (operation, &other.of) {
        (Arithmetic::Add | Arithmetic::Subtract, Type::Integer(_)) => {
            let days = integer_arithmetic(&days(date)?, operation, other)?;
            Ok(Value::new(days.column.strict_cast(&DataType::Int32)?.cast(&DataType::Date)?, Type::Date))
        }
        (Arithmetic::Subtract, Type::Date) => {
            let dates = to_common_type(&[date.clone(), other.clone()], today)?;
            integer_arithmetic(&days(&dates[0])?, operation, &days(&dates[1])?)
        }
        _ => polars_bail!(ComputeError: "a date takes only + or - with whole days or an INTERVAL, or - with a date"),
    }
}
