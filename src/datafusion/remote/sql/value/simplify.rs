//! Turns a condition into SQL, with its terms in the fewest and plainest words that their neighbours allow.

use std::collections::HashSet;
use std::ops::Range;

use arrow::datatypes::i256;

use super::super::tree::{Comparison, Node, Sql, call, to};
use super::{Condition, Value, float, ticks};

impl From<Condition> for Sql {
    fn from(condition: Condition) -> Self {
        Self::from(&condition)
    }
}

impl From<&Condition> for Sql {
    fn from(condition: &Condition) -> Self {
        match condition {
            Condition::Any(terms) => chain("OR", terms.iter().map(Self::from).collect()),
            _ => {
                let terms = condition.terms();
                chain("AND", terms.iter().flat_map(|term| beside(term, terms)).collect())
            }
        }
    }
}

impl Condition {
    /// For WHERE. A `set` index of a long-term release fails on a filter that the server folds to the constant NULL.
    pub(crate) fn into_filter(self) -> Sql {
        let never_null = |term: Sql| match term.node() {
            Node::Bool(_) | Node::IsNull(..) => term,
            Node::Chain(..) if !term.is_constant() => term,
            _ if term.is_constant() || term.has_null() => call!("ifNull", term, 0),
            _ => term,
        };
        let terms = self.terms();
        chain("AND", terms.iter().flat_map(|term| beside(term, terms)).map(never_null).collect())
    }
}

/// Leaves out repeated terms.
fn chain(operator: &'static str, mut terms: Vec<Sql>) -> Sql {
    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert(term.clone()));
    if terms.len() == 1 { terms.remove(0) } else { Node::Chain(operator, terms).into() }
}

/// The terms for one of several conditions that must `all` hold.
fn beside(condition: &Condition, all: &[Condition]) -> Vec<Sql> {
    match condition {
        Condition::Constant(truth) => vec![Sql::from(*truth)],
        Condition::Term(sql) => vec![sql.clone()],
        // `ts >= 5 AND ts >= 7 AND ts < 9` → `ts >= 7 AND ts < 9`
        Condition::Within(value, own) => {
            let narrowed = |ticks, other: &Condition| match other {
                Condition::Within(other, more) if other.sql == value.sql => ticks::intersection(&ticks, more),
                _ => ticks,
            };
            range(value, all.iter().fold(own.clone(), narrowed))
        }
        // No NaN lies between two numbers, so `x > 1 AND x < 5` needs no word about it, and an index can be used.
        Condition::FloatBound(value, comparison, limit) => match float::has_other_end(value, *comparison, all) {
            true => vec![float::unhidden(&value.sql).is(*comparison, limit)],
            false => float::bound_with_nan(value, *comparison, limit).into(),
        },
        Condition::All(_) | Condition::Any(_) => vec![condition.into()],
    }
}

fn range(value: &Value, Range { start, end }: Range<i256>) -> Vec<Sql> {
    let against = |comparison, bound: i256| match ticks::literal(&value.ty, bound) {
        Some(literal) => value.sql.is(comparison, literal),
        None => ticks::count(value).is(comparison, to("Int256", bound.to_string())),
    };
    if start >= end {
        return vec![false.into()];
    }
    let stored = ticks::storage_range(&value.ty);
    let lower = (start > stored.start).then(|| against(Comparison::GtEq, start));
    lower.into_iter().chain((end < stored.end).then(|| against(Comparison::Lt, end))).collect()
}
