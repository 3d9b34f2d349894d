//! Turns a condition into SQL, with its terms in the fewest and plainest words that their neighbours allow.

use std::collections::HashSet;
use std::ops::Range;

use arrow::datatypes::i256;

use super::super::tree::{Comparison, Node, Sql, call, choose, to};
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
        chain("AND", failures_last(terms.iter().flat_map(|term| beside(term, terms)).map(never_null).collect()))
    }
}

/// `n != 0 AND 6 / n > 1` → `n != 0 AND if(n != 0, 6 / n > 1, 0)`. The server computes the terms in any order.
fn failures_last(terms: Vec<Sql>) -> Vec<Sql> {
    let mut is_unrepeatable = |sql: &Sql| sql.is_volatile() || matches!(sql.node(), Node::Subquery(_));
    let (risky, mut safe): (Vec<_>, Vec<_>) = terms.iter().cloned().partition(|term| term.contains(&mut can_fail));
    if risky.is_empty() {
        return terms;
    }
    let guards =
        Vec::from_iter(safe.iter().filter(|term| !term.is_constant() && !term.contains(&mut is_unrepeatable)).cloned());
    if guards.is_empty() {
        return terms;
    }
    let is_true = |terms| call!("ifNull", chain("AND", terms), 0).is(Comparison::NotEq, 0);
    safe.push(choose(is_true(guards), is_true(risky), 0));
    safe
}

fn can_fail(sql: &Sql) -> bool {
    match sql.node() {
        Node::Binary("/" | "%", [_, divisor]) => !divisor.is_constant(),
        Node::Call(name, arguments) if matches!(&**name, "intDiv" | "modulo" | "throwIf") => {
            // The test of `throwIf` comes first, and a divisor last.
            arguments.get(usize::from(name != "throwIf")).is_some_and(|operand| !operand.is_constant())
        }
        _ => false,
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
        Condition::Within(value, own) => range(value, Condition::narrowed(value, own, all)),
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
