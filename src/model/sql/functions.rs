//! The functions that an expression may call.
//!
//! Most are Polars' own. Where it and DuckDB part ways on an argument, such as a negative length, the signature asks
//! for a constant in the range where they agree.

use itertools::Itertools;
use polars::prelude::{col, lit};

use super::tree::{Accepts, Arithmetic, Comparison, Node, Operator};

/// The message for anything that looks beyond one row.
pub const ONE_ROW: &str = "aggregates, windows and wildcards are not allowed; use named columns of one row";
const AGGREGATES: [&str; 10] = ["MIN", "MAX", "SUM", "AVG", "COUNT", "MEDIAN", "QUANTILE", "CORR", "COVAR", "STDDEV"];
const MAX_COUNT: i64 = 1024;
const DATE_PARTS: [&str; 10] = ["year", "quarter", "month", "week", "day", "dow", "isodow", "doy", "hour", "minute"];

/// One argument of a Polars function.
#[derive(Clone, Copy)]
enum Parameter {
    Value(Accepts),
    /// A whole number, from this one to [`MAX_COUNT`].
    Count(i64),
    /// Text that is not empty.
    Word,
    /// Any constant text.
    Quoted,
}

/// `name` is in capitals.
pub fn call(name: &str, mut operands: Vec<Node>) -> Result<Node, String> {
    let operator = match (name, &operands[..]) {
        ("CURRENT_DATE", []) => return Ok(Node::CurrentDate),
        ("CURRENT_TIMESTAMP" | "NOW", _) => {
            return Err(format!("{name} would make a rerun differ; CURRENT_DATE is the partition's day"));
        }
        ("COALESCE", [_, ..]) | ("IFNULL", [_, _]) => Operator::Coalesce,
        ("NULLIF", [_, _]) => Operator::NullIf,
        ("IF", [_, _, _]) => Operator::Case,
        ("GREATEST", [_, ..]) => Operator::Extreme(Comparison::Greater),
        ("LEAST", [_, ..]) => Operator::Extreme(Comparison::Less),
        ("MOD", [_, _]) => Operator::Arithmetic(Arithmetic::Remainder),
        ("ROUND", [_]) => Operator::Round(0),
        ("ROUND", [_, decimals]) => {
            let decimals = count(name, decimals, 0)?.min(15);
            operands.pop();
            Operator::Round(decimals as u32)
        }
        ("STRPOS", [_, _]) => Operator::Position,
        ("CONCAT", [_, ..]) => Operator::Concat { separator: String::new(), skips_nulls: true },
        ("CONCAT_WS", [separator, _, ..]) => {
            let separator = text(name, separator)?.to_owned();
            operands.remove(0);
            Operator::Concat { separator, skips_nulls: true }
        }
        ("TRIM" | "LTRIM" | "RTRIM", [_] | [_, _]) => trim(name, &mut operands)?,
        ("YEAR" | "MONTH" | "DAY", [_]) => date_part(name)?,
        ("DATE_PART", [part, _]) => {
            let operator = date_part(text(name, part)?)?;
            operands.remove(0);
            operator
        }
        _ => return polars_function(name, operands),
    };
    Ok(Node::Call(operator, operands))
}

/// `LIKE` and `ILIKE`, as a regular expression.
pub fn like(operand: Node, pattern: &Node, escape: Option<char>, ignores_case: bool) -> Result<Node, String> {
    let (mut regex, mut characters) = (String::new(), text("LIKE", pattern)?.chars());
    let exactly = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    while let Some(character) = characters.next() {
        regex += &match character {
            _ if Some(character) == escape => exactly(characters.next().ok_or("the LIKE pattern ends in its escape")?),
            '%' => ".*".into(),
            '_' => ".".into(),
            _ => exactly(character),
        };
    }
    let expr = col("a0").str().contains(lit(format!("(?s{})^{regex}$", if ignores_case { "i" } else { "" })), true);
    Ok(Node::call(Operator::Polars { name: "LIKE".into(), expr, takes: vec![Accepts::Text], growth: 1 }, [operand]))
}

/// The parameters, and how many of them are required.
fn signature(name: &str) -> Option<(&'static [Parameter], usize)> {
    use Accepts::*;
    use Parameter::*;
    Some(match name {
        "UPPER" | "LOWER" | "REVERSE" | "LENGTH" | "CHAR_LENGTH" | "CHARACTER_LENGTH" => (&[Value(Text)], 1),
        "LEFT" | "RIGHT" => (&[Value(Text), Count(0)], 2),
        "SUBSTR" => (&[Value(Text), Count(1), Count(0)], 2),
        "LPAD" | "RPAD" => (&[Value(Text), Count(0), Word], 2),
        "REPLACE" => (&[Value(Text), Word, Quoted], 3),
        "STARTS_WITH" | "ENDS_WITH" => (&[Value(Text), Value(Text)], 2),
        "SPLIT_PART" => (&[Value(Text), Word, Count(1)], 3),
        "STRING_TO_ARRAY" | "STRPTIME" => (&[Value(Text), Word], 2),
        "REGEXP_LIKE" => (&[Value(Text), Word, Word], 2),
        "DATE" => (&[Value(Text), Word], 1),
        "STRFTIME" => (&[Value(Time), Word], 2),
        "ABS" | "SIGN" | "FLOOR" | "CEIL" | "CEILING" => (&[Value(Number)], 1),
        "SQRT" | "CBRT" | "EXP" | "LN" | "LOG10" | "LOG2" => (&[Value(Real)], 1),
        "POWER" | "POW" => (&[Value(Real), Value(Real)], 2),
        "ARRAY_LENGTH" => (&[Value(List)], 1),
        "ARRAY_CONTAINS" | "ARRAY_TO_STRING" => (&[Value(List), Quoted], 2),
        "ARRAY_GET" => (&[Value(List), Count(1)], 2),
        _ => return None,
    })
}

fn polars_function(name: &str, operands: Vec<Node>) -> Result<Node, String> {
    let fits =
        |(parameters, required): &(&[Parameter], usize)| (*required..=parameters.len()).contains(&operands.len());
    let Some((parameters, _)) = signature(name).filter(fits) else {
        return Err(match name {
            _ if AGGREGATES.iter().any(|aggregate| name.starts_with(aggregate)) => ONE_ROW.into(),
            _ => format!("{name} is not supported with these arguments; docs/sql.md lists the functions that are"),
        });
    };
    let (mut values, mut takes, mut arguments, mut growth) = (Vec::new(), Vec::new(), Vec::new(), 1);
    for (parameter, operand) in parameters.iter().zip(operands) {
        arguments.push(match *parameter {
            Parameter::Count(least) => count(name, &operand, least)?.to_string(),
            Parameter::Word if operand.as_text() == Some("") => return Err(format!("{name} cannot take '' here")),
            Parameter::Word => quoted(text(name, &operand)?),
            Parameter::Quoted => {
                // A replacement can stand in for every byte of the text.
                growth = text(name, &operand)?.len().max(1);
                quoted(text(name, &operand)?)
            }
            Parameter::Value(accepts) => {
                takes.push(accepts);
                values.push(operand);
                format!("a{}", values.len() - 1)
            }
        });
    }
    let expr = polars_sql(&format!("{name}({})", arguments.iter().join(", ")))?;
    Ok(Node::Call(Operator::Polars { name: name.into(), expr, takes, growth }, values))
}

/// Polars would strip every kind of white space, where SQL strips spaces.
fn trim(name: &str, operands: &mut Vec<Node>) -> Result<Operator, String> {
    let characters = lit(operands.get(1).map_or(Ok(" "), |characters| text(name, characters))?);
    operands.truncate(1);
    let expr = match name {
        "LTRIM" => col("a0").str().strip_chars_start(characters),
        "RTRIM" => col("a0").str().strip_chars_end(characters),
        _ => col("a0").str().strip_chars(characters),
    };
    Ok(Operator::Polars { name: name.into(), expr, takes: vec![Accepts::Text], growth: 1 })
}

fn date_part(part: &str) -> Result<Operator, String> {
    let part = part.trim_matches('\'').to_lowercase();
    if !DATE_PARTS.contains(&part.as_str()) {
        return Err(format!("`{part}` cannot be extracted; the parts are {}", DATE_PARTS.join(", ")));
    }
    let expr = polars_sql(&format!("DATE_PART('{part}', a0)"))?;
    Ok(Operator::Polars { name: "EXTRACT".into(), expr, takes: vec![Accepts::Time], growth: 1 })
}

fn polars_sql(call: &str) -> Result<polars::prelude::Expr, String> {
    polars::sql::sql_expr(call).map_err(|error| format!("cannot run this SQL: {error}"))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn text<'a>(function: &str, operand: &'a Node) -> Result<&'a str, String> {
    operand.as_text().ok_or_else(|| format!("{function} takes text in quotes here, not a column or an expression"))
}

fn count(function: &str, operand: &Node, least: i64) -> Result<i64, String> {
    let count = operand.as_integer().filter(|count| (least..=MAX_COUNT).contains(count));
    count.ok_or_else(|| format!("{function} takes a plain number here, from {least} to the limit of {MAX_COUNT}"))
}
