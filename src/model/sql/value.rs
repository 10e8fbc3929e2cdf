//! What a node comes to: a column, with its type as SQL sees it.

use polars::prelude::*;

use crate::model::Day;

/// The present, as far as an expression can tell: the partition, so that a rerun gives the same answer.
#[derive(Clone, Copy, Debug)]
pub struct Today {
    pub day: Day,
    /// The zone of any time that names none.
    pub zone: chrono_tz::Tz,
}

/// The types of SQL. Among the numbers, and among the times, an earlier one converts to a later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Null,
    Boolean,
    Text,
    /// With its bits. It is held in 64 whatever they are.
    Integer(u32),
    /// With its decimals. It is held as a double, and rounded to them after every step.
    Decimal(u32),
    Float,
    Double,
    Date,
    Timestamp,
    /// An instant. It is held in the market's zone.
    Zoned,
    /// A list, a struct, or anything else that is only passed on.
    Other(DataType),
}

impl Type {
    /// The type that a `CAST` names.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_uppercase();
        if let Some(item) =
            name.strip_suffix("[]").or(name.strip_prefix("ARRAY<").and_then(|rest| rest.strip_suffix('>')))
        {
            let item = Self::named(item).filter(|item| matches!(item, Self::Text | Self::Integer(_)))?;
            return Some(Self::Other(DataType::List(item.held_as(None).into())));
        }
        let (base, size) = name.trim_end_matches(')').split_once('(').unwrap_or((&name, ""));
        Some(match base {
            "BOOLEAN" | "BOOL" => Self::Boolean,
            "VARCHAR" | "TEXT" | "STRING" | "CHAR" | "CHARACTER VARYING" => Self::Text,
            "TINYINT" => Self::Integer(8),
            "SMALLINT" | "INT2" => Self::Integer(16),
            "INT" | "INTEGER" | "INT4" => Self::Integer(32),
            "BIGINT" | "INT8" | "INT64" | "LONG" => Self::Integer(64),
            "DECIMAL" | "NUMERIC" if size.is_empty() => Self::Decimal(3),
            "DECIMAL" | "NUMERIC" => {
                Self::Decimal(size.split_once(',').map_or(Some(0), |(_, n)| n.trim().parse().ok())?)
            }
            "FLOAT" | "REAL" | "FLOAT4" => Self::Float,
            "DOUBLE" | "DOUBLE PRECISION" | "FLOAT8" | "FLOAT64" => Self::Double,
            "DATE" => Self::Date,
            "TIMESTAMP" | "DATETIME" | "TIMESTAMP WITHOUT TIME ZONE" => Self::Timestamp,
            "TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE" => Self::Zoned,
            _ => return None,
        })
    }

    /// The Polars type of its columns. Only [`Self::Zoned`] needs `today`.
    pub fn held_as(&self, today: Option<Today>) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Text => DataType::String,
            Self::Integer(_) => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Decimal(_) | Self::Double => DataType::Float64,
            Self::Date => DataType::Date,
            Self::Timestamp => DataType::Datetime(TimeUnit::Microseconds, None),
            Self::Zoned => DataType::Datetime(TimeUnit::Microseconds, today.and_then(Today::polars_zone)),
            Self::Other(data_type) => data_type.clone(),
        }
    }

    /// Whether arithmetic works on it.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Decimal(_) | Self::Float | Self::Double)
    }

    /// Whether it is a date or a timestamp.
    pub fn is_time(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Zoned)
    }

    /// The type that both convert to, if there is one.
    pub fn common(self, other: Self) -> Option<Self> {
        let rank = |of: &Self| match of {
            Self::Integer(_) | Self::Date => (0, 0),
            Self::Decimal(decimals) => (1, *decimals),
            Self::Float | Self::Timestamp => (2, 0),
            _ => (3, 0),
        };
        match (self, other) {
            (Self::Null, only) | (only, Self::Null) => Some(only),
            (a, b) if a.is_number() && b.is_number() || a.is_time() && b.is_time() => {
                Some(std::cmp::max_by_key(a, b, rank))
            }
            (a, b) => (a == b).then_some(a),
        }
    }
}

impl Today {
    /// The market's zone, as Polars names it.
    pub fn polars_zone(self) -> Option<TimeZone> {
        TimeZone::opt_try_new(Some(self.zone.name())).ok().flatten()
    }
}

/// One value for each row.
#[derive(Clone)]
pub struct Value {
    pub column: Column,
    pub of: Type,
    /// Text in quotes takes the type of whatever it is compared with.
    pub is_quoted: bool,
}

impl Value {
    /// `column` must be held as `of` says.
    pub fn new(column: impl IntoColumn, of: Type) -> Self {
        Self { column: column.into_column(), of, is_quoted: false }
    }

    /// A column of the table, or what Polars has computed.
    pub fn of_column(column: &Column, today: Today) -> PolarsResult<Self> {
        let of = match column.dtype() {
            DataType::Null => Type::Null,
            DataType::Boolean => Type::Boolean,
            DataType::String => Type::Text,
            DataType::Float32 => Type::Float,
            DataType::Float64 => Type::Double,
            DataType::Date => Type::Date,
            DataType::Datetime(_, None) => Type::Timestamp,
            DataType::Datetime(_, Some(_)) => Type::Zoned,
            DataType::Decimal(_, 0) => Type::Integer(64),
            DataType::Decimal(_, decimals) => Type::Decimal(*decimals as u32),
            integer if integer.is_integer() => Type::Integer(64),
            other => Type::Other(other.clone()),
        };
        Ok(Self::new(column.strict_cast(&of.held_as(Some(today)))?, of))
    }

    /// For a message.
    pub fn type_name(&self) -> String {
        self.column.dtype().to_string()
    }
}

/// Has Polars compute `expr`, in which the operands are the columns `a0`, `a1` and so on.
pub fn compute(operands: &[&Value], expr: Expr) -> PolarsResult<Column> {
    let named = operands.iter().enumerate().map(|(at, value)| value.column.clone().with_name(format!("a{at}").into()));
    let frame = DataFrame::new(operands[0].column.len(), named.collect())?;
    frame.lazy().with_column(expr.alias("result")).collect()?.drop_in_place("result")
}
