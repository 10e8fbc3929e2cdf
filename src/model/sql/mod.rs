//! Users' SQL: one row-wise expression that can reach nothing but its table's columns.
//!
//! An expression means what it means in DuckDB, or is refused. Polars' own SQL cannot promise that: it drops the null
//! rows from `x IS NOT TRUE`, and copies the operands of `BETWEEN` until a short text takes gigabytes. So the text is
//! parsed into a tree of ours, and Polars computes one node at a time, once its operands' types are known.

mod cast;
mod evaluate;
mod functions;
mod operators;
mod parse;
mod tree;
mod value;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use itertools::Itertools;
use polars::prelude::{Column, DataFrame, DataType, polars_err};
use serde::Serialize;

use tree::{Node, Operator};
pub use value::Today;

use crate::error::{Error, Result};

/// Parsed SQL. It serialises as its text.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Expression {
    text: String,
    #[serde(skip)]
    tree: Arc<Node>,
}

impl Expression {
    /// Finds every fault that does not depend on the columns' types.
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(Self { tree: parse::expression(text)?.into(), text: text.trim().to_owned() })
    }

    /// True where each column holds one of its values. They are compared as ids, so `44394` matches `"44394 "`.
    pub fn matching(filter: &[(String, Vec<String>)]) -> Self {
        let test = |(column, values): &(String, Vec<String>)| {
            Node::Call(Operator::IsAnyId(values.iter().cloned().collect()), vec![Node::Column(column.clone())])
        };
        Self {
            text: filter.iter().map(|(column, values)| format!("{column} = {}", values.join(" or "))).join(", "),
            tree: Node::Call(Operator::And, filter.iter().map(test).collect()).into(),
        }
    }

    /// The columns that it reads.
    pub fn columns(&self) -> Vec<String> {
        self.tree.columns().into_iter().unique().map(Into::into).collect()
    }

    /// Whether its value depends on the partition, by `CURRENT_DATE`.
    pub fn asks_for_the_date(&self) -> bool {
        self.tree.has_current_date()
    }

    /// The column's name, when that is all there is to the expression.
    pub fn as_column(&self) -> Option<&str> {
        match &*self.tree {
            Node::Column(name) => Some(name),
            _ => None,
        }
    }

    /// The same, or `column.member` when that is all there is to it.
    pub fn as_path(&self) -> Option<String> {
        fn path(node: &Node) -> Option<String> {
            match node {
                Node::Column(name) => Some(name.clone()),
                Node::Call(Operator::Field(member), of) => Some(format!("{}.{member}", path(of.first()?)?)),
                _ => None,
            }
        }
        path(&self.tree)
    }

    /// One value a row, also for a constant.
    pub fn evaluate(&self, frame: &DataFrame, today: Today) -> Result<Column> {
        // Polars panics on some values, such as a date out of its range.
        let value = catch_unwind(AssertUnwindSafe(|| evaluate::node(&self.tree, frame, today)));
        let value = value.unwrap_or_else(|_| Err(polars_err!(ComputeError: "a value is out of range")));
        value.map(|value| value.column).map_err(|error| {
            let cause = error.to_string();
            Error::invalid(format!("cannot evaluate `{self}`: {}", cause.lines().next().unwrap_or_default()))
        })
    }

    /// Where a predicate is true. Null is not true.
    pub fn holds(&self, frame: &DataFrame, today: Today) -> Result<Vec<bool>> {
        let values = self.evaluate(frame, today)?;
        match values.dtype() {
            DataType::Boolean => Ok(values.bool()?.iter().map(|value| value == Some(true)).collect()),
            other => Err(Error::invalid(format!("`{self}` gives {other}, not a boolean; compare it with something"))),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
