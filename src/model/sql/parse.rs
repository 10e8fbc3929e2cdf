//! From text to a [`Node`]. Whatever is not listed here is refused.

use itertools::Itertools;
use polars::prelude::{DataType, PlSmallStr, Scalar};
use sqlparser::ast::{self, BinaryOperator, Expr, TrimWhereField, UnaryOperator};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::functions;
use super::tree::{Arithmetic, Comparison, Node, Operator};
use super::value::Type;

const MAX_BYTES: usize = 64 * 1024;
const MAX_DEPTH: usize = 100;
/// These two mention an operand twice, so other engines take time that doubles with each level.
const MAX_DOUBLINGS: usize = 8;

type Parsed<T = Node> = Result<T, String>;

/// Exactly one expression, with no alias or anything else after it.
pub fn expression(text: &str) -> Parsed {
    if text.len() > MAX_BYTES {
        return Err(format!("the SQL is longer than the limit of {} KiB", MAX_BYTES / 1024));
    }
    let syntax = |error| match error {
        ParserError::RecursionLimitExceeded => too_deep(),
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
    let node = Depth(0).node(&tree)?;
    if doublings(&node) > MAX_DOUBLINGS {
        return Err(format!("NULLIF and BETWEEN nest deeper than the limit of {MAX_DOUBLINGS}; use CASE or IN (...)"));
    }
    Ok(node)
}

fn too_deep() -> String {
    format!("the SQL nests too deeply (the limit is a depth of {MAX_DEPTH}); use IN (...) for long lists")
}

fn unsupported(what: impl std::fmt::Display) -> String {
    format!("`{what}` is not supported; docs/sql.md lists the SQL that is")
}

fn doublings(node: &Node) -> usize {
    let Node::Call(operator, operands) = node else { return 0 };
    let own = usize::from(matches!(operator, Operator::NullIf | Operator::Between));
    own + operands.iter().map(doublings).max().unwrap_or(0)
}

/// How many expressions enclose the one in hand.
#[derive(Clone, Copy)]
struct Depth(usize);

impl Depth {
    fn node(self, expr: &Expr) -> Parsed {
        if self.0 >= MAX_DEPTH {
            return Err(too_deep());
        }
        let inner = Self(self.0 + 1);
        let is = |operand, truth: bool| {
            Ok::<_, String>(Node::call(Operator::IsSame, [inner.node(operand)?, Node::Constant(truth.into())]))
        };
        Ok(match expr {
            Expr::Nested(expr) => inner.node(expr)?,
            Expr::Identifier(name) => Node::Column(name.value.clone()),
            Expr::CompoundIdentifier(path) if path.len() < MAX_DEPTH => {
                let field = |of, name: &ast::Ident| Node::call(Operator::Field(name.value.clone()), [of]);
                path[1..].iter().fold(Node::Column(path[0].value.clone()), field)
            }
            Expr::Value(value) => constant(&value.value, "")?,
            Expr::TypedString(typed) => cast(constant(&typed.value.value, "")?, &typed.data_type, false)?,
            Expr::Cast { kind, expr, data_type, array: false, format: None } => {
                cast(inner.node(expr)?, data_type, matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast))?
            }
            Expr::IsNull(expr) | Expr::IsUnknown(expr) => inner.call(Operator::IsNull, [&**expr])?,
            Expr::IsNotNull(expr) | Expr::IsNotUnknown(expr) => {
                inner.call(Operator::IsNull, [&**expr])?.negated_if(true)
            }
            Expr::IsTrue(expr) => is(expr, true)?,
            Expr::IsFalse(expr) => is(expr, false)?,
            Expr::IsNotTrue(expr) => is(expr, true)?.negated_if(true),
            Expr::IsNotFalse(expr) => is(expr, false)?.negated_if(true),
            Expr::IsNotDistinctFrom(a, b) => inner.call(Operator::IsSame, [&**a, b])?,
            Expr::IsDistinctFrom(a, b) => inner.call(Operator::IsSame, [&**a, b])?.negated_if(true),
            Expr::InList { expr, list, negated } => {
                inner.call(Operator::In, std::iter::once(&**expr).chain(list))?.negated_if(*negated)
            }
            Expr::Between { expr, negated, low, high } => {
                inner.call(Operator::Between, [&**expr, low, high])?.negated_if(*negated)
            }
            Expr::Like { negated, any: false, expr: text, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr: text, pattern, escape_char } => {
                let escape = escape_char.clone().and_then(|escape| escape.value.into_string()?.chars().next());
                let ignores_case = matches!(expr, Expr::ILike { .. });
                functions::like(inner.node(text)?, &inner.node(pattern)?, escape, ignores_case)?.negated_if(*negated)
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                inner.function("REGEXP_LIKE", [&**expr, pattern])?.negated_if(*negated)
            }
            Expr::UnaryOp { op, expr } => inner.unary(*op, expr)?,
            Expr::BinaryOp { left, op, right } => inner.binary(left, op, right)?,
            Expr::Case { operand, conditions, else_result, .. } => {
                let null = Expr::value(ast::Value::Null);
                let branches = conditions.iter().flat_map(|branch| [&branch.condition, &branch.result]);
                let operands =
                    operand.as_deref().into_iter().chain(branches).chain([else_result.as_deref().unwrap_or(&null)]);
                inner.call(if operand.is_some() { Operator::CaseOf } else { Operator::Case }, operands)?
            }
            Expr::Function(function) => inner.named_function(function)?,
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => {
                return Err("a subquery is not allowed; use only the table's own columns".into());
            }
            other => inner.function_with_keywords(other)?,
        })
    }

    fn call<'a>(self, operator: Operator, operands: impl IntoIterator<Item = &'a Expr>) -> Parsed {
        Ok(Node::Call(operator, operands.into_iter().map(|operand| self.node(operand)).try_collect()?))
    }

    fn function<'a>(self, name: &str, operands: impl IntoIterator<Item = &'a Expr>) -> Parsed {
        functions::call(name, operands.into_iter().map(|operand| self.node(operand)).try_collect()?)
    }

    fn unary(self, operator: UnaryOperator, operand: &Expr) -> Parsed {
        match (operator, operand) {
            (UnaryOperator::Not, _) => self.call(Operator::Not, [operand]),
            (UnaryOperator::Plus, _) => self.node(operand),
            (UnaryOperator::Minus, Expr::Value(number)) => constant(&number.value, "-"),
            (UnaryOperator::Minus, _) => {
                let operands = [self.node(operand)?, Node::Constant((-1_i64).into())];
                Ok(Node::call(Operator::Arithmetic(Arithmetic::Multiply), operands))
            }
            _ => Err(unsupported(operator)),
        }
    }

    fn binary(self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Parsed {
        let operator = match (operator, right) {
            (BinaryOperator::Plus, Expr::Interval(by)) => return self.call(shift(by, 1)?, [left]),
            (BinaryOperator::Minus, Expr::Interval(by)) => return self.call(shift(by, -1)?, [left]),
            (BinaryOperator::And, _) => Operator::And,
            (BinaryOperator::Or, _) => Operator::Or,
            (BinaryOperator::Spaceship, _) => Operator::IsSame,
            (BinaryOperator::Eq, _) => Operator::Compare(Comparison::Equal),
            (BinaryOperator::NotEq, _) => Operator::Compare(Comparison::NotEqual),
            (BinaryOperator::Lt, _) => Operator::Compare(Comparison::Less),
            (BinaryOperator::LtEq, _) => Operator::Compare(Comparison::AtMost),
            (BinaryOperator::Gt, _) => Operator::Compare(Comparison::Greater),
            (BinaryOperator::GtEq, _) => Operator::Compare(Comparison::AtLeast),
            (BinaryOperator::Plus, _) => Operator::Arithmetic(Arithmetic::Add),
            (BinaryOperator::Minus, _) => Operator::Arithmetic(Arithmetic::Subtract),
            (BinaryOperator::Multiply, _) => Operator::Arithmetic(Arithmetic::Multiply),
            (BinaryOperator::Divide, _) => Operator::Arithmetic(Arithmetic::Divide),
            (BinaryOperator::Modulo, _) => Operator::Arithmetic(Arithmetic::Remainder),
            (BinaryOperator::StringConcat, _) => Operator::Concat { separator: String::new(), skips_nulls: false },
            (other, _) => return Err(unsupported(other)),
        };
        self.call(operator, [left, right])
    }

    fn named_function(self, function: &ast::Function) -> Parsed {
        let arguments = match &function.args {
            _ if function.over.is_some() || function.filter.is_some() => return Err(functions::ONE_ROW.into()),
            ast::FunctionArguments::None => &[][..],
            ast::FunctionArguments::List(list) if list.clauses.is_empty() => &list.args,
            _ => return Err(unsupported(&function.name)),
        };
        let plain = |argument| match argument {
            &ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(ref expr)) => Ok(expr),
            _ => Err(functions::ONE_ROW),
        };
        let operands: Vec<_> = arguments.iter().map(plain).try_collect()?;
        self.function(&function.name.to_string().to_uppercase(), operands)
    }

    /// Functions that SQL gives a syntax of their own.
    fn function_with_keywords(self, expr: &Expr) -> Parsed {
        const WHOLE: ast::CeilFloorKind = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        match expr {
            Expr::Ceil { expr, field } if *field == WHOLE => self.function("CEIL", [&**expr]),
            Expr::Floor { expr, field } if *field == WHOLE => self.function("FLOOR", [&**expr]),
            Expr::Position { expr, r#in } => self.function("STRPOS", [&**r#in, expr]),
            Expr::Extract { field, expr, .. } => {
                self.function("DATE_PART", [&Expr::value(ast::Value::SingleQuotedString(field.to_string())), expr])
            }
            Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                self.function("SUBSTR", [&**expr, from].into_iter().chain(substring_for.as_deref()))
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "LTRIM",
                    Some(TrimWhereField::Trailing) => "RTRIM",
                    _ => "TRIM",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.function(name, std::iter::once(&**expr).chain(characters))
            }
            Expr::Wildcard(_) | Expr::QualifiedWildcard(..) => Err(functions::ONE_ROW.into()),
            other => Err(unsupported(other.to_string().chars().take(80).collect::<String>())),
        }
    }
}

fn constant(value: &ast::Value, sign: &str) -> Parsed {
    let scalar = match value {
        ast::Value::Number(digits, _) => return number(&format!("{sign}{digits}")).ok_or_else(|| unsupported(digits)),
        ast::Value::Null => Scalar::null(DataType::Null),
        ast::Value::Boolean(truth) if sign.is_empty() => (*truth).into(),
        ast::Value::SingleQuotedString(text) if sign.is_empty() => PlSmallStr::from(text).into(),
        other => return Err(unsupported(format!("{sign}{other}"))),
    };
    Ok(Node::Constant(scalar))
}

fn number(text: &str) -> Option<Node> {
    Some(match text.split_once('.') {
        _ if text.contains(['e', 'E']) => Node::Constant(text.parse::<f64>().ok()?.into()),
        Some((_, decimals)) => Node::Decimal(text.parse().ok()?, decimals.len() as u32),
        None => Node::Constant(text.parse::<i64>().ok()?.into()),
    })
}

fn cast(operand: Node, to: &ast::DataType, is_try: bool) -> Parsed {
    let to = Type::named(&to.to_string()).ok_or_else(|| unsupported(format!("CAST to {to}")))?;
    Ok(Node::call(Operator::Cast { to, is_try }, [operand]))
}

/// `INTERVAL '30 days'`, `INTERVAL '30' DAY` or `INTERVAL 30 DAY`.
fn shift(interval: &ast::Interval, sign: i64) -> Parsed<Operator> {
    let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    let text = format!("{} {unit}", interval.value).replace('\'', "").to_lowercase();
    let (count, unit) = text.split_whitespace().collect_tuple().ok_or_else(|| unsupported(interval))?;
    let unit = match unit.trim_end_matches('s') {
        "year" => "y",
        "month" => "mo",
        "week" => "w",
        "day" => "d",
        "hour" => "h",
        "minute" => "m",
        "second" => "s",
        _ => return Err(unsupported(interval)),
    };
    let count = count.parse::<i32>().map_err(|_| unsupported(interval))?;
    Ok(Operator::Shift(format!("{}{unit}", sign * i64::from(count))))
}
