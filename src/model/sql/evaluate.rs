//! Computes a tree from its leaves up. Each node is computed once, so the time follows the length of the text.

use itertools::Itertools;
use polars::prelude::arity::binary_elementwise;
use polars::prelude::*;

use super::cast::{cast, round, to_common_type, try_cast};
use super::operators::{arithmetic, choose, comparable, compare, truth};
use super::tree::{Accepts, Comparison, Node, Operator};
use super::value::{Today, Type, Value, compute};
use crate::model::{clean, float_digits};

/// Nested calls could otherwise double a text until memory runs out.
const MAX_TEXT_BYTES: usize = 16 * 1024;

/// The value of `node` for each row of `frame`.
pub fn node(node: &Node, frame: &DataFrame, today: Today) -> PolarsResult<Value> {
    let constant = |scalar: Scalar| Column::new_scalar(PlSmallStr::EMPTY, scalar, frame.height());
    match node {
        Node::Column(name) => Value::of_column(frame.column(name)?, today),
        Node::Constant(scalar) => {
            Ok(Value { is_quoted: scalar.dtype().is_string(), ..Value::of_column(&constant(scalar.clone()), today)? })
        }
        Node::Decimal(number, decimals) => Ok(Value::new(constant((*number).into()), Type::Decimal(*decimals))),
        Node::CurrentDate => Ok(Value::new(constant(Scalar::new_date(today.day.to_epoch_days())), Type::Date)),
        Node::Call(operator, operands) => {
            let operands: Vec<_> = operands.iter().map(|operand| self::node(operand, frame, today)).try_collect()?;
            call(operator, &operands, today)
        }
    }
}

/// The parser has seen to the number of operands.
fn call(operator: &Operator, operands: &[Value], today: Today) -> PolarsResult<Value> {
    let (first, alike) = (&operands[0], || to_common_type(operands, today));
    let boolean = |truth: BooleanChunked| Ok(Value::new(truth, Type::Boolean));
    match operator {
        Operator::And => {
            boolean(operands[1..].iter().try_fold(truth(first)?, |all, next| truth(next).map(|it| all & it))?)
        }
        Operator::Or => boolean(truth(first)? | truth(&operands[1])?),
        Operator::Not => boolean(!truth(first)?),
        Operator::IsNull => boolean(first.column.is_null()),
        Operator::IsSame => {
            let sides = alike()?;
            boolean(comparable(&sides[0])?.equal_missing(comparable(&sides[1])?)?)
        }
        Operator::Compare(comparison) => {
            let sides = alike()?;
            boolean(compare(&sides[0], *comparison, &sides[1])?)
        }
        Operator::Between => {
            let sides = alike()?;
            boolean(
                compare(&sides[0], Comparison::AtLeast, &sides[1])?
                    & compare(&sides[0], Comparison::AtMost, &sides[2])?,
            )
        }
        Operator::In => boolean(is_in(&alike()?)?),
        Operator::IsAnyId(ids) => {
            let matches =
                |text: &str| ids.contains(text) || float_digits(text).is_some_and(|digits| ids.contains(digits));
            let texts = first.column.cast(&DataType::String)?;
            boolean(texts.str()?.iter().map(|text| text.map(clean).map(matches)).collect())
        }
        Operator::Arithmetic(operation) => arithmetic(first, *operation, &operands[1], today),
        Operator::Round(decimals) => {
            let number = accepted("ROUND", first, Accepts::Number, today)?;
            Ok(Value::new(round(&number, *decimals, RoundMode::HalfAwayFromZero)?, number.of))
        }
        Operator::Shift(by) => {
            let time = accepted("INTERVAL", first, Accepts::Time, today)?;
            Value::of_column(&compute(&[&time], col("a0").dt().offset_by(lit(by.as_str())))?, today)
        }
        Operator::Case => case(operands, truth, today),
        Operator::CaseOf => {
            let equals = |other: &Value| is_in(&to_common_type(&[first.clone(), other.clone()], today)?);
            case(&operands[1..], equals, today)
        }
        Operator::Coalesce => reduce(alike()?, |so_far, _| Ok(so_far.column.is_not_null())),
        Operator::Extreme(comparison) => {
            reduce(alike()?, |so_far, next| Ok(compare(so_far, *comparison, next)? | next.column.is_null()))
        }
        Operator::NullIf => {
            let null = Column::full_null(PlSmallStr::EMPTY, first.column.len(), first.column.dtype());
            choose(&is_in(&alike()?)?, &Value::new(null, first.of.clone()), first)
        }
        Operator::Concat { separator, skips_nulls } => concat(operands, separator, *skips_nulls, today),
        Operator::Position => position(first, &operands[1], today),
        Operator::Cast { to, is_try: true } => try_cast(first, to, today),
        Operator::Cast { to, is_try: false } => cast(first, to, today),
        Operator::Field(name) => Value::of_column(&compute(&[first], col("a0").struct_().field_by_name(name))?, today),
        Operator::Polars { name, expr, takes, growth } => {
            let operands: Vec<_> =
                operands.iter().zip(takes).map(|(value, &takes)| accepted(name, value, takes, today)).try_collect()?;
            polars_function(expr, &operands, *growth, today)
        }
    }
}

/// Whether the first value equals any of the others: null, not false, if none does and some are null.
fn is_in(values: &[Value]) -> PolarsResult<BooleanChunked> {
    let none = BooleanChunked::full(PlSmallStr::EMPTY, false, values[0].column.len());
    values[1..].iter().try_fold(none, |any, other| Ok(any | compare(&values[0], Comparison::Equal, other)?))
}

fn case(
    operands: &[Value],
    holds: impl Fn(&Value) -> PolarsResult<BooleanChunked>,
    today: Today,
) -> PolarsResult<Value> {
    let results = operands.iter().skip(1).step_by(2).chain(operands.last()).cloned().collect_vec();
    let results = to_common_type(&results, today)?;
    let mut chosen = results[results.len() - 1].clone();
    for branch in (0..results.len() - 1).rev() {
        chosen = choose(&holds(&operands[2 * branch])?, &results[branch], &chosen)?;
    }
    Ok(chosen)
}

/// Goes through the values, keeping the one so far where `keeps` is true.
fn reduce(values: Vec<Value>, keeps: impl Fn(&Value, &Value) -> PolarsResult<BooleanChunked>) -> PolarsResult<Value> {
    values[1..].iter().try_fold(values[0].clone(), |so_far, next| choose(&keeps(&so_far, next)?, &so_far, next))
}

fn concat(operands: &[Value], separator: &str, skips_nulls: bool, today: Today) -> PolarsResult<Value> {
    let texts: Vec<_> = operands.iter().map(|operand| cast(operand, &Type::Text, today)).try_collect()?;
    check_length(texts.iter().map(|text| longest(text) + separator.len()).sum())?;
    let columns = (0..texts.len()).map(|at| col(format!("a{at}"))).collect_vec();
    Ok(Value::new(compute(&texts.iter().collect_vec(), concat_str(columns, separator, skips_nulls))?, Type::Text))
}

/// In characters from 1, or 0 if it is not there. Polars counts bytes.
fn position(text: &Value, part: &Value, today: Today) -> PolarsResult<Value> {
    let [text, part] = [text, part].map(|value| accepted("STRPOS", value, Accepts::Text, today));
    fn find(text: Option<&str>, part: Option<&str>) -> Option<i64> {
        let text = text?;
        Some(text.find(part?).map_or(0, |at| text[..at].chars().count() as i64 + 1))
    }
    let positions: Int64Chunked = binary_elementwise(text?.column.str()?, part?.column.str()?, find);
    Ok(Value::new(positions, Type::Integer(64)))
}

fn polars_function(expr: &Expr, operands: &[Value], growth: usize, today: Today) -> PolarsResult<Value> {
    if growth > 1 {
        check_length(longest(&operands[0]) * growth)?;
    }
    let all_there = (0..operands.len()).map(|at| col(format!("a{at}")).is_not_null()).fold(lit(true), Expr::and);
    let expr = when(all_there).then(expr.clone()).otherwise(lit(NULL));
    let result = Value::of_column(&compute(&operands.iter().collect_vec(), expr)?, today)?;
    let keeps_decimals = matches!((&operands[0].of, &result.of), (Type::Decimal(_), Type::Double));
    Ok(if keeps_decimals { Value { of: operands[0].of.clone(), ..result } } else { result })
}

/// An argument as its function takes it.
fn accepted(function: &str, value: &Value, accepts: Accepts, today: Today) -> PolarsResult<Value> {
    let to = match (accepts, &value.of) {
        (Accepts::Text, Type::Text | Type::Null) => Type::Text,
        (Accepts::Number, number) if number.is_number() => number.clone(),
        (Accepts::Number | Accepts::Real, of) if of.is_number() || *of == Type::Null => Type::Double,
        (Accepts::Time, Type::Date | Type::Timestamp | Type::Null) => Type::Timestamp,
        (Accepts::Time, Type::Zoned) | (Accepts::List, Type::Other(DataType::List(_))) => value.of.clone(),
        _ => polars_bail!(ComputeError: "{function} takes {accepts}, not {}; add a CAST", value.type_name()),
    };
    cast(value, &to, today)
}

fn longest(value: &Value) -> usize {
    value.column.str().ok().and_then(|texts| texts.iter().flatten().map(str::len).max()).unwrap_or(0)
}

fn check_length(bytes: usize) -> PolarsResult<()> {
    polars_ensure!(bytes <= MAX_TEXT_BYTES, ComputeError: "a text could grow past the limit of 16 KiB");
    Ok(())
}
