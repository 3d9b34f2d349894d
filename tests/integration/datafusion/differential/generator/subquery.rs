//! Subqueries as values and as conditions, correlated or not.

use super::grammar::{DIRECTIONS, INTEGER, Kind};
use super::{Generator, Scope};

const TESTS: &str =
    "IN | IN | IN | NOT IN | NOT IN | NOT IN | = ANY | <> ALL | < ANY | >= ALL | > ALL | <> ANY | = ALL";

impl Generator {
    /// FROM and WHERE, and what they bring into scope. An empty `outer` keeps it uncorrelated.
    fn rows(&mut self, outer: &Scope, depth: u8, correlated_percent: u8) -> (String, Scope) {
        let (table, inner) = self.table(depth);
        // A bare name would be the inner table's.
        let outer: Scope = outer.iter().filter(|(_, sql)| sql.contains('.')).cloned().collect();
        let sql = match !outer.is_empty() && self.chance(correlated_percent) {
            true => format!("FROM {table} WHERE {}", self.link(&outer, &inner)),
            false if self.chance(30) => format!("FROM {table}"),
            false => format!("FROM {table} WHERE {}", self.condition(&inner)),
        };
        (sql, inner)
    }

    /// A query with one column and any number of rows.
    fn set(&mut self, kind: Kind, outer: &Scope, depth: u8, correlated_percent: u8) -> String {
        let (rest, inner) = self.rows(outer, depth, correlated_percent);
        match self.rng.u8(..100) {
            0..12 => format!("SELECT {} {rest}", self.aggregate(kind, &inner)),
            12..15 => {
                let having = self.pick("count(*) > 1 | count(*) = 0");
                format!("SELECT {} {rest} HAVING {having}", self.aggregate(kind, &inner))
            }
            15..20 => {
                let key = self.column(INTEGER, &inner);
                format!("SELECT {} {rest} GROUP BY {key} % 2", self.aggregate(kind, &inner))
            }
            20..25 => format!("SELECT DISTINCT {} {rest}", self.expression(kind, &inner, 1)),
            25..28 => {
                let order = self.pick(DIRECTIONS);
                format!("SELECT {} AS c0 {rest} ORDER BY c0 {order} LIMIT 2", self.expression(kind, &inner, 1))
            }
            _ => format!("SELECT {} {rest}", self.expression(kind, &inner, 1)),
        }
    }

    pub(super) fn scalar_subquery(&mut self, kind: Kind, outer: &Scope, depth: u8) -> String {
        let (rest, inner) = self.rows(outer, depth, 40);
        if self.chance(90) {
            return format!("(SELECT {} {rest})", self.aggregate(kind, &inner));
        }
        let order = self.pick(DIRECTIONS);
        format!("(SELECT {} AS c0 {rest} ORDER BY c0 {order} LIMIT 1)", self.expression(kind, &inner, 1))
    }

    /// A test of `value`, whose kind is `kind`.
    pub(super) fn subquery_test(&mut self, value: &str, kind: Kind, outer: &Scope, depth: u8) -> String {
        match self.rng.u8(..10) {
            0..3 => format!("({} ({}))", self.pick("EXISTS | NOT EXISTS"), self.set(kind, outer, depth, 85)),
            3..8 => {
                let test = self.pick(TESTS);
                let set = self.set(kind, outer, depth, 35);
                match kind.letter {
                    't' => format!("(«instant(»{value}«)» {test} («SELECT instant(t) FROM (»{set}«) AS times(t)»))"),
                    _ => format!("({value} {test} ({set}))"),
                }
            }
            _ => format!("({value} {} {})", self.pick("= | < | >="), self.scalar_subquery(kind, outer, depth)),
        }
    }

    pub(super) fn subquery_condition(&mut self, outer: &Scope, depth: u8) -> String {
        let kind = if self.chance(30) { INTEGER } else { self.kind() };
        let value = if self.chance(12) { self.pick(kind.literals).into() } else { self.column(kind, outer) };
        let test = self.subquery_test(&value, kind, outer, depth);
        match self.rng.u8(..100) {
            0..16 => format!("({test} OR {})", self.condition(outer)),
            16..22 => format!("({test} AND {})", self.condition(outer)),
            22..28 => format!("(NOT {test})"),
            28..34 => format!("({test} {})", self.pick("IS NULL | IS NOT TRUE | IS FALSE")),
            34..37 => format!("({test} {} {})", self.pick("AND | OR"), self.subquery_condition(outer, 0)),
            _ => test,
        }
    }
}
