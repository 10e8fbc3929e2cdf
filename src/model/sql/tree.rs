//! An expression that has been found allowable.

use std::collections::BTreeSet;

use polars::prelude::{Expr, Scalar};

use super::value::Type;

/// A part of an expression.
#[derive(Debug)]
pub enum Node {
    Column(String),
    Constant(Scalar),
    /// A constant such as `0.10`, which SQL holds exactly, with its number of decimals.
    Decimal(f64, u32),
    CurrentDate,
    Call(Operator, Vec<Node>),
}

/// What a call does with its operands.
#[derive(Debug)]
pub enum Operator {
    And,
    Or,
    Not,
    IsNull,
    /// `IS NOT DISTINCT FROM`, which is also what `IS TRUE` means.
    IsSame,
    Compare(Comparison),
    Between,
    /// The first operand is one of the others.
    In,
    IsAnyId(BTreeSet<String>),
    Arithmetic(Arithmetic),
    /// To so many decimals, with halves away from zero.
    Round(u32),
    /// By a Polars duration, such as `-30d`.
    Shift(String),
    /// Conditions and results by turns, and then the default.
    Case,
    /// The same, after a first operand that each condition is compared with.
    CaseOf,
    Coalesce,
    NullIf,
    /// The operand that compares so to all the others, nulls aside.
    Extreme(Comparison),
    Concat {
        separator: String,
        skips_nulls: bool,
    },
    Position,
    Cast {
        to: Type,
        is_try: bool,
    },
    Field(String),
    /// A Polars expression over the columns `a0`, `a1` and so on. It is null where any of them is.
    Polars {
        name: String,
        expr: Expr,
        takes: Vec<Accepts>,
        growth: usize,
    },
}

/// `=`, `<>`, `<`, `<=`, `>` and `>=`.
#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// `+`, `-`, `*`, `/` and `%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// The values that a function takes.
#[derive(Clone, Copy, Debug, strum::Display)]
pub enum Accepts {
    #[strum(to_string = "text")]
    Text,
    /// It is passed on with its own type.
    #[strum(to_string = "a number")]
    Number,
    /// It is passed on as a double.
    #[strum(to_string = "a number")]
    Real,
    #[strum(to_string = "a date or a timestamp")]
    Time,
    #[strum(to_string = "a list")]
    List,
}

impl Node {
    /// `operator` on some operands.
    pub fn call<const N: usize>(operator: Operator, operands: [Self; N]) -> Self {
        Self::Call(operator, operands.into())
    }

    /// `NOT` it, if `negated`.
    pub fn negated_if(self, negated: bool) -> Self {
        if negated { Self::call(Operator::Not, [self]) } else { self }
    }

    /// Every mention of a column.
    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Column(name) => vec![name],
            Self::Call(_, operands) => operands.iter().flat_map(Self::columns).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `CURRENT_DATE` is anywhere in it.
    pub fn has_current_date(&self) -> bool {
        match self {
            Self::Call(_, operands) => operands.iter().any(Self::has_current_date),
            other => matches!(other, Self::CurrentDate),
        }
    }

    /// The value of a text constant.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Constant(scalar) => scalar.value().extract_str(),
            _ => None,
        }
    }

    /// The value of an integer constant.
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Constant(scalar) if scalar.dtype().is_integer() => scalar.value().extract(),
            _ => None,
        }
    }
}
