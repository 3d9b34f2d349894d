//! Whole queries.

use super::grammar::{DIRECTIONS, INTEGER, Kind, RANKS, WINDOWS};
use super::{DUCKDB, Generator, OURS, Scope, row_keys, spelt};

const SET_OPERATORS: &str = "UNION ALL | UNION ALL | UNION | INTERSECT | EXCEPT | INTERSECT ALL | EXCEPT ALL";
const GROUPINGS: &str = "ROLLUP ($) | CUBE ($) | GROUPING SETS (($), ())";
const PAGES: &str = "LIMIT 1 | LIMIT 5 | LIMIT 4 OFFSET 3 | LIMIT 1000 OFFSET 2 | LIMIT 1000 | OFFSET 0 | OFFSET 2";

impl Generator {
    /// A value for each row, outside any aggregate.
    fn item(&mut self, kind: Kind, scope: &Scope, depth: u8) -> String {
        match (self.rng.u8(..100), kind.letter) {
            (0..10, _) => self.fill(WINDOWS, kind, scope, 0),
            (10..14, 'i') => self.fill("unnest($l)", kind, scope, 0),
            (10..14, 's') => self.fill("unnest($w)", kind, scope, 0),
            (14..50, 'b') if depth > 0 => self.subquery_condition(scope, depth - 1),
            (14..18, _) if depth > 0 => self.scalar_subquery(kind, scope, depth - 1),
            _ => self.expression(kind, scope, 2),
        }
    }

    fn grouping(&mut self, keys: &[String], scope: &Scope, depth: u8) -> String {
        let grouping = if self.chance(15) { self.pick(GROUPINGS) } else { "$" };
        let mut sql = format!(" GROUP BY {}", grouping.replace('$', &keys.join(", ")));
        if self.chance(25) {
            let value = self.aggregate(INTEGER, scope);
            sql += &match depth > 0 && self.chance(25) {
                true => format!(" HAVING {}", self.subquery_test(&value, INTEGER, &Scope::new(), 0)),
                false => format!(" HAVING {value} > 1"),
            };
        }
        sql
    }

    fn select(&mut self, kinds: &[Kind], depth: u8, is_in_set: bool) -> String {
        let (mut rest, scope) = self.source(depth);
        match self.rng.u8(..10) {
            0..4 => rest += &format!(" WHERE {}", self.condition(&scope)),
            4 | 5 if depth > 0 => rest += &format!(" WHERE {}", self.subquery_condition(&scope, depth - 1)),
            _ => {}
        }
        let aggregates = self.chance(35);
        let (mut keys, mut items) = (Vec::new(), Vec::new());
        for (at, kind) in kinds.iter().enumerate() {
            let is_key = aggregates && self.chance(40);
            let item = match aggregates && !is_key {
                true => self.aggregate(*kind, &scope),
                false if is_key => self.expression(*kind, &scope, 1),
                false => self.item(*kind, &scope, depth),
            };
            items.push(match is_in_set && kind.letter == 'n' {
                true => format!("«unrounded(»{item}«)» AS c{at}"),
                false => format!("{item} AS c{at}"),
            });
            // A bare number would be read as a position.
            keys.extend(is_key.then_some(item).filter(|key| spelt(key, OURS, DUCKDB).parse::<f64>().is_err()));
        }
        if !keys.is_empty() {
            rest += &self.grouping(&keys, &scope, depth);
        }
        let items = items.join(", ");
        match self.rng.u8(..100) {
            0..10 => format!("SELECT DISTINCT {items} FROM {rest}"),
            10..16 if !aggregates => {
                format!("SELECT {items} FROM {rest} QUALIFY {}", self.fill(RANKS, INTEGER, &scope, 0))
            }
            // Rows that `unnest` makes of one row would tie.
            16..22 if !aggregates && row_keys(&scope).is_some() && !items.contains("unnest") => {
                let kind = self.kind();
                let key = self.column(kind, &scope);
                let order = self.fill("$x $o, $r", INTEGER, &scope, 0);
                format!("SELECT * FROM (SELECT DISTINCT ON ({key}) {items} FROM {rest} ORDER BY {key}, {order})")
            }
            22..25
                if !aggregates
                    && row_keys(&scope).is_some()
                    && !items.contains("unnest")
                    && !items.contains(" OVER ") =>
            {
                let kind = self.kind();
                let key = self.column(kind, &scope);
                let order = self.fill("$x $o, $r", INTEGER, &scope, 0);
                let first = format!("«QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY {order}) <= 2»");
                format!("SELECT * FROM (SELECT {items} FROM {rest} {first}‹ORDER BY {order} LIMIT 2 BY {key}›)")
            }
            _ => format!("SELECT {items} FROM {rest}"),
        }
    }

    /// The query, and whether its rows are in order.
    pub(super) fn query(&mut self, kinds: &[Kind], depth: u8) -> (String, bool) {
        let operations = [18, 15].into_iter().take_while(|percent| depth > 0 && self.chance(*percent)).count();
        let mut sql = self.select(kinds, depth, operations > 0);
        for _ in 0..operations {
            sql += &format!(" {} {}", self.pick(SET_OPERATORS), self.select(kinds, depth - 1, true));
        }
        let is_ordered = self.chance(35);
        if is_ordered {
            // Sorted by every column, rows that tie are the same.
            let mut keys: Vec<_> = (0..kinds.len()).map(|at| format!("c{at} {}", self.pick(DIRECTIONS))).collect();
            self.rng.shuffle(&mut keys);
            sql += &format!(" ORDER BY {} {}", keys.join(", "), self.pick(PAGES));
        }
        (sql, is_ordered)
    }
}
