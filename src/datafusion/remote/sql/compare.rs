//! Comparisons and IN, handed to the family of their operands.

use std::fmt::{self, Display};

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::condition::Condition;
use super::value::{Family, Operand, Value};
use super::{discrete, float, text};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl Comparison {
    pub(super) fn of(operator: Operator) -> Option<Self> {
        Some(match operator {
            Operator::Eq => Self::Eq,
            Operator::NotEq => Self::NotEq,
            Operator::Lt => Self::Lt,
            Operator::LtEq => Self::LtEq,
            Operator::Gt => Self::Gt,
            Operator::GtEq => Self::GtEq,
            _ => return None,
        })
    }

    pub(super) fn equality(equal: bool) -> Self {
        if equal { Self::Eq } else { Self::NotEq }
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }

    fn swapped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            symmetric => symmetric,
        }
    }

    pub(super) fn between(self, left: &str, right: &str) -> Condition {
        Condition::new(format!("{left} {self} {right}"))
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::NotEq => "!=",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
        })
    }
}

/// Which of the server's values equal a literal.
pub(super) enum Match {
    Nothing,
    /// The one written so.
    One(String),
    /// Those that pass the first condition. The others pass the second.
    Some(Condition, Condition),
}

pub(super) fn compare(left: &Operand, comparison: Comparison, right: &Operand) -> Option<Condition> {
    match (left, right) {
        (Operand::Value(left), Operand::Value(right)) => compare_values(left, comparison, right)
            .or_else(|| compare_values(&left.clone().settle()?, comparison, &right.clone().settle()?)),
        (Operand::Literal(literal), _) | (_, Operand::Literal(literal)) if literal.is_null() => Some(Condition::NEVER),
        (Operand::Value(value), Operand::Literal(literal)) => compare_with_literal(value, comparison, literal),
        (Operand::Literal(_), Operand::Value(_)) => compare(right, comparison.swapped(), left),
        (Operand::Literal(_), Operand::Literal(_)) => None,
    }
}

pub(super) fn is_distinct(left: &Operand, right: &Operand, wanted: bool) -> Option<Condition> {
    Some(Condition::any([
        compare(left, Comparison::equality(!wanted), right)?,
        Condition::all([left.is_null(true), right.is_null(!wanted)]),
        Condition::all([Condition::Constant(wanted), left.is_null(false), right.is_null(true)]),
    ]))
}

/// IN if `wanted`, or else NOT IN.
pub(super) fn is_member(operand: &Operand, members: &[Operand], wanted: bool) -> Option<Condition> {
    let Operand::Value(value) = operand else { return None };
    if value.result_type().is_floating() && !members.iter().all(float::is_plain_member) {
        return None;
    }
    let (mut matches, mut terms) = (Vec::new(), Vec::new());
    for member in members {
        match member {
            Operand::Literal(literal) if !literal.is_null() => matches.push(matching(value, literal)?),
            other => terms.push(compare(operand, Comparison::equality(wanted), other)?),
        }
    }
    terms.push(among(value, matches, wanted));
    Some(if wanted { Condition::any(terms) } else { Condition::all(terms) })
}

fn compare_values(left: &Value, comparison: Comparison, right: &Value) -> Option<Condition> {
    match (left.family()?, right.family()?) {
        (Family::Text, Family::Text) => Some(comparison.between(&text::as_string(left), &text::as_string(right))),
        _ if left.result_type() != right.result_type() => None,
        _ if left.result_type().is_floating() => float::compare_values(left, comparison, right),
        _ => discrete::compare_values(left, comparison, right),
    }
}

fn compare_with_literal(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    if matches!(comparison, Comparison::Eq | Comparison::NotEq) {
        return Some(among(value, vec![matching(value, literal)?], comparison == Comparison::Eq));
    }
    match value.family()? {
        Family::Discrete => discrete::order(value, comparison, literal),
        Family::Float => float::order(value, comparison, literal),
        Family::Text => text::order(value, comparison, literal),
    }
}

fn matching(value: &Value, literal: &ScalarValue) -> Option<Match> {
    match value.family()? {
        Family::Discrete => discrete::matching(value, literal),
        Family::Float => float::matching(value, literal),
        Family::Text => text::matching(value, literal),
    }
}

fn among(value: &Value, matches: Vec<Match>, wanted: bool) -> Condition {
    let (mut listed, mut terms) = (Vec::new(), Vec::new());
    for found in matches {
        match found {
            Match::Nothing => {}
            Match::One(literal) => listed.push(literal),
            Match::Some(inside, outside) => terms.push(if wanted { inside } else { outside }),
        }
    }
    let operator = if wanted { "IN" } else { "NOT IN" };
    match listed.as_slice() {
        [] => {}
        [only] => terms.push(Comparison::equality(wanted).between(&value.sql, only)),
        several => terms.push(Condition::new(format!("{} {operator} ({})", value.sql, several.join(",")))),
    }
    if wanted {
        return Condition::any(terms);
    }
    // NULL passes NOT IN under `transform_null_in`, and the server itself turns a chain of != into NOT IN.
    Condition::all(terms.into_iter().chain([value.is_null(false)]))
}
