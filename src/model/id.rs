//! Ids are text or integers. Computation sees only their text; they get their type back on the way out.

use std::fmt;

use arrow::datatypes::DataType;
use serde::Serialize;

use crate::error::{Error, Result};

/// An id, with the type that its table gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Id {
    Integer(i64),
    Text(String),
}

impl Id {
    /// Which of the two it is.
    pub fn id_type(&self) -> IdType {
        match self {
            Self::Integer(_) => IdType::Integer,
            Self::Text(_) => IdType::Text,
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(id) => id.fmt(f),
            Self::Text(id) => id.fmt(f),
        }
    }
}

/// The type of a column of ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum IdType {
    #[strum(to_string = "an integer")]
    Integer,
    #[strum(to_string = "text")]
    Text,
}

impl IdType {
    /// The type of the ids in a column, or in its lists.
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::List(item) | DataType::LargeList(item) => Self::of(item.data_type()),
            other if other.is_integer() => Self::Integer,
            _ => Self::Text,
        }
    }

    /// Gives text from such a column its type back.
    pub fn id(self, text: &str) -> Id {
        match (self, text.parse()) {
            (Self::Integer, Ok(id)) => Id::Integer(id),
            _ => Id::Text(text.to_owned()),
        }
    }
}

/// An id or a code without what padding and copying leave around it.
pub fn clean(text: &str) -> &str {
    const BYTE_ORDER_MARK: char = '\u{feff}';
    const ZERO_WIDTH_SPACE: char = '\u{200b}';
    text.trim_matches(|c: char| c.is_whitespace() || c == BYTE_ORDER_MARK || c == ZERO_WIDTH_SPACE)
}

/// The `501` of `501.0`, which is what a trip through a floating-point column makes of a whole number.
pub fn float_digits(text: &str) -> Option<&str> {
    let digits = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'))?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

/// Whether a code went through a float. One digit proves nothing, since `2.0` is an engine.
pub fn is_float_code(text: &str) -> bool {
    let has_exponent = text.contains('.') && text.contains('+') && text.parse::<f64>().is_ok();
    has_exponent || float_digits(text).is_some_and(|digits| digits.len() > 1)
}

/// For a code that would be published: the app would not know it, and the right document would be retired.
pub fn refuse_float_code(column: &str, text: &str) -> Result<()> {
    if is_float_code(text) { Err(float_key(column, text)) } else { Ok(()) }
}

/// The error for a published key that went through a float. What it lost, such as leading zeros, cannot be guessed.
pub fn float_key(column: &str, text: &str) -> Error {
    Error::invalid(format!(
        "{column} is `{text}`, a whole number that went through a floating-point column, and the app would not find \
         it; keep the column as text upstream, or mend it with SQL under `tables`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_no_part_of_an_id() {
        for text in ["501", " 501", "501   ", "\t501\r\n", "501\u{a0}", "\u{feff}501"] {
            assert_eq!(clean(text), "501");
        }
        assert_eq!(clean(" 4X4 HD "), "4X4 HD");
    }

    #[test]
    fn only_a_whole_number_with_a_point_went_through_a_float() {
        assert_eq!(["501.0", "500.00"].map(float_digits), [Some("501"), Some("500")]);
        assert_eq!(["500", "501.", "501.10", ".0", "A1.0"].map(float_digits), [None; 5]);
        assert_eq!(["501.0", "1.2e+17", "2.0", "1E5"].map(is_float_code), [true, true, false, false]);
    }
}
