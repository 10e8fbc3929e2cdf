//! Users' SQL: one row-wise expression that can reach nothing but its table's columns.

use std::fmt;
use std::ops::ControlFlow;

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;
use sqlparser::ast::{self, Visit, Visitor};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::error::{Context, Error, Result};

const MAX_BYTES: usize = 64 * 1024;
const MAX_DEPTH: usize = 100;
const ONE_ROW: &str = "aggregates, windows and wildcards are not allowed; use named columns of one row";

#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Expression {
    text: String,
    #[serde(skip)]
    expr: Expr,
}

impl Expression {
    /// Polars alone would take a trailing word for an alias, and open files for a subquery.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("the SQL is longer than the limit of {} KiB", MAX_BYTES / 1024));
        }
        let syntax = |error| match error {
            sqlparser::parser::ParserError::RecursionLimitExceeded => too_deep(),
            error => format!("not a SQL expression: {error}"),
        };
        let mut parser = Parser::new(&GenericDialect).try_with_sql(text).map_err(syntax)?;
        let tree = parser.parse_expr().map_err(syntax)?;
        let next = parser.peek_token().token;
        if next != Token::EOF {
            return Err(format!(
                "unexpected `{next}` after the expression; write exactly one, joining conditions with AND or OR"
            ));
        }
        if let ControlFlow::Break(problem) = tree.visit(&mut Limits::default()) {
            return Err(problem);
        }
        let expr = polars::sql::sql_expr(text).map_err(|error| format!("cannot run this SQL: {error}"))?;
        // The list of an IN is an aggregate too, but of no column.
        let of_columns = |node: &Expr| node.into_iter().any(|node| matches!(node, Expr::Column(_)));
        let spans_rows = |node: &Expr| {
            matches!(node, Expr::Len | Expr::Over { .. } | Expr::Selector(_))
                || matches!(node, Expr::Agg(_)) && of_columns(node)
        };
        if expr.into_iter().any(spans_rows) {
            return Err(ONE_ROW.into());
        }
        Ok(Self { text: text.trim().to_owned(), expr })
    }

    /// True where each column holds one of its values. They are compared as text, so `44394` matches `"44394"`.
    pub fn matching(filter: &[(String, Vec<String>)]) -> Self {
        let test = |(column, values): &(String, Vec<String>)| {
            let values = lit(Series::new(PlSmallStr::EMPTY, values)).implode(true);
            col(column).cast(DataType::String).is_in(values, false)
        };
        Self {
            text: filter.iter().map(|(column, values)| format!("{column} = {}", values.join(" or "))).join(", "),
            expr: filter.iter().map(test).reduce(Expr::and).unwrap_or(lit(true)),
        }
    }

    pub fn columns(&self) -> Vec<String> {
        self.expr.clone().meta().root_names().iter().map(ToString::to_string).unique().collect()
    }

    /// The column's name, when that is all there is to the expression.
    pub fn as_column(&self) -> Option<&str> {
        match &self.expr {
            Expr::Column(name) => Some(name),
            _ => None,
        }
    }

    /// One value a row, also for a constant.
    pub fn evaluate(&self, frame: &DataFrame) -> Result<Column> {
        const VALUE: &str = "forecourt value";
        let lazy = frame.clone().lazy().with_column(self.expr.clone().alias(VALUE));
        let frame = lazy.collect().map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned());
        Ok(frame.or_invalid(format!("cannot evaluate `{self}`"))?.column(VALUE)?.clone())
    }

    /// Where a predicate is true. Null is not true.
    pub fn holds(&self, frame: &DataFrame) -> Result<BooleanChunked> {
        let values = self.evaluate(frame)?;
        match values.bool() {
            Ok(values) => Ok(values.fill_null_with_values(false)?),
            Err(_) => Err(Error::invalid(format!(
                "`{self}` gives {}, not a boolean; compare it with something",
                values.dtype()
            ))),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn too_deep() -> String {
    format!("the SQL nests too deeply (the limit is a depth of {MAX_DEPTH}); use IN (...) for long lists")
}

#[derive(Default)]
struct Limits {
    depth: usize,
}

impl Visitor for Limits {
    type Break = String;

    fn pre_visit_query(&mut self, _: &ast::Query) -> ControlFlow<String> {
        ControlFlow::Break("a subquery is not allowed; use only the table's own columns".into())
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<String> {
        // Polars does not mark these as aggregates.
        if let ast::Expr::Function(function) = expr
            && ["CORR", "COVAR", "QUANTILE"].iter().any(|name| function.name.to_string().to_uppercase().contains(name))
        {
            return ControlFlow::Break(ONE_ROW.into());
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH { ControlFlow::Break(too_deep()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<String> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
