//! Conditions, and AND and OR over them.

use std::ops::Range;

use arrow::datatypes::i256;

use super::super::tree::{Comparison, Sql, call};
use super::Value;

/// True for exactly the rows wanted. For the others it may be false or NULL, so it must not be negated.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Constant(bool),
    Term(Sql),
    /// A discrete value has one of these ticks.
    Within(Box<Value>, Range<i256>),
    /// A float is on one side of a number, in DataFusion's order.
    FloatBound(Box<Value>, Comparison, Sql),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl From<Sql> for Condition {
    fn from(sql: Sql) -> Self {
        Self::Term(sql)
    }
}

impl Condition {
    pub(crate) const NEVER: Self = Self::Constant(false);

    pub(crate) fn within(value: &Value, ticks: Range<i256>) -> Self {
        let stored = super::ticks::storage_range(&value.ty);
        match super::ticks::intersection(&stored, &ticks) {
            ticks if ticks.is_empty() => Self::NEVER,
            ticks if ticks == stored => value.is_null(false),
            ticks => Self::Within(Box::new(value.with_sql(value.sql.clone())), ticks),
        }
    }

    pub(crate) fn all(conditions: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::chain(conditions, true)
    }

    pub(crate) fn any(conditions: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::chain(conditions, false)
    }

    pub(crate) fn and(self, other: impl Into<Self>) -> Self {
        Self::all([self, other.into()])
    }

    pub(crate) fn or(self, other: impl Into<Self>) -> Self {
        Self::any([self, other.into()])
    }

    /// True for exactly the other rows.
    pub(crate) fn complement(self) -> Self {
        match self {
            Self::Constant(truth) => Self::Constant(!truth),
            other => call!("ifNull", other, 0).is(Comparison::Eq, 0).into(),
        }
    }

    /// The conditions that must all hold.
    pub(crate) fn terms(&self) -> &[Self] {
        if let Self::All(terms) = self { terms } else { std::slice::from_ref(self) }
    }

    /// Those of the ticks that no range of `value` among `terms` rules out.
    pub(crate) fn narrowed(value: &Value, ticks: &Range<i256>, terms: &[Self]) -> Range<i256> {
        terms.iter().fold(ticks.clone(), |ticks, term| match term {
            Self::Within(other, more) if other.sql == value.sql => super::ticks::intersection(&ticks, more),
            _ => ticks,
        })
    }

    fn chain(conditions: impl IntoIterator<Item: Into<Self>>, is_and: bool) -> Self {
        let mut terms = Vec::new();
        for condition in conditions {
            match (condition.into(), is_and) {
                (Self::Constant(truth), _) if truth == is_and => {}
                (Self::Constant(truth), _) => return Self::Constant(truth),
                (Self::All(more), true) | (Self::Any(more), false) => terms.extend(more),
                (term, _) => terms.push(term),
            }
        }
        match terms.len() {
            0 => Self::Constant(is_and),
            1 => terms.remove(0),
            _ if is_and => Self::All(terms),
            _ => Self::Any(terms),
        }
    }
}
