//! Parsers for single values. Numbers and booleans may come as text, which is all that a variable can hold.

use std::ops::RangeInclusive;
use std::str::FromStr;

use itertools::Itertools;
use serde_json::{Map, Value};
use strum::VariantNames;

use crate::model::{Day, Expression, words};

/// The error says only what is wrong; the section adds the file and the key.
pub type Parsed<T> = Result<T, String>;

/// Words a mismatch as "expected …, found …", without printing whole lists or mappings.
pub fn expected(what: &str, found: &Value) -> String {
    match found {
        Value::Array(_) => format!("expected {what}, found a list"),
        Value::Object(_) => format!("expected {what}, found a mapping"),
        Value::String(text) => format!("expected {what}, found {:?}", text.chars().take(80).collect::<String>()),
        scalar => format!("expected {what}, found {scalar}"),
    }
}

/// Any scalar that YAML cannot have altered: `1E5` and `1.10` arrive as other numbers than were typed.
pub fn text(value: &Value) -> Parsed<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        Value::Number(number) => Err(format!("YAML read this as the number {number}; put quotes around it")),
        other => Err(expected("text", other)),
    }
}

/// Text that names something, without the spaces that copying leaves around it.
pub fn name(value: &Value) -> Parsed<String> {
    let name = text(value)?.trim().to_owned();
    if name.contains(['“', '”', '‘', '’']) {
        return Err(format!("{name} has typographic quotes; replace them with plain ones"));
    }
    if name.is_empty() || name.contains(char::is_control) { Err(expected("a name", value)) } else { Ok(name) }
}

/// A list of [`name`]s, which may be empty.
pub fn names(value: &Value) -> Parsed<Vec<String>> {
    list(name)(value)
}

/// Makes a parser for a list from the parser for its items. It stops at the first bad one.
pub fn list<T>(item: impl Fn(&Value) -> Parsed<T>) -> impl Fn(&Value) -> Parsed<Vec<T>> {
    move |value| value.as_array().ok_or_else(|| expected("a list, such as [A, B]", value))?.iter().map(&item).collect()
}

/// Never quotes what it found: a misplaced string here is often a URI.
pub fn mapping(value: &Value) -> Parsed<Map<String, Value>> {
    value.as_object().cloned().ok_or_else(|| "expected a mapping of keys to values".into())
}

/// A number's digits, however it was written.
pub fn digits(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

/// Makes a parser for a whole number in `range`. `10.0` counts as whole.
pub fn integer(range: RangeInclusive<u32>) -> impl Fn(&Value) -> Parsed<u32> {
    move |value| {
        let number = digits(value).parse::<f64>().ok().filter(|number| number.fract() == 0.0 && *number >= 0.0);
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        number
            .map(|number| number as u32)
            .filter(|number| range.contains(number))
            .ok_or_else(|| expected(&wanted, value))
    }
}

/// A number from 0 to 1, both included.
pub fn fraction(value: &Value) -> Parsed<f64> {
    let number = digits(value).parse().ok().filter(|number| (0.0..=1.0).contains(number));
    number.ok_or_else(|| expected("a number from 0 to 1, such as 0.6", value))
}

/// Also takes yes, no, on and off, in any case.
pub fn boolean(value: &Value) -> Parsed<bool> {
    match digits(value).to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(expected("true or false", value)),
    }
}

/// One of an enum's variants, by name. The error lists them all.
pub fn choice<T: FromStr + VariantNames>(value: &Value) -> Parsed<T> {
    digits(value).parse().map_err(|_| expected(&T::VARIANTS.iter().join(" or "), value))
}

/// A day written as YYYY-MM-DD.
pub fn date(value: &Value) -> Parsed<Day> {
    crate::model::parse_day(&digits(value)).map_err(|_| expected("a date as YYYY-MM-DD", value))
}

/// An IANA name, such as `America/Detroit`. A near miss gets a suggestion.
pub fn timezone(value: &Value) -> Parsed<chrono_tz::Tz> {
    let name = name(value)?;
    name.parse().map_err(|_| {
        let hint = words::suggestion(&name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
        format!("{}{hint}", expected("an IANA time zone, such as America/Detroit", value))
    })
}

/// An SQL expression. Its columns are checked later, against the table.
pub fn sql(value: &Value) -> Parsed<Expression> {
    Expression::parse(&text(value)?)
}
