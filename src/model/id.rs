//! Ids are text or integers. Computation sees only their text; they get their type back on the way out.

use std::fmt;

use arrow::datatypes::DataType;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Id {
    Integer(i64),
    Text(String),
}

impl Id {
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

    pub fn id(self, text: &str) -> Id {
        match (self, text.parse()) {
            (Self::Integer, Ok(id)) => Id::Integer(id),
            _ => Id::Text(text.to_owned()),
        }
    }
}
