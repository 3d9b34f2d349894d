//! What follows FROM: tables, derived tables and joins.

use super::grammar::{INTEGER, KINDS, Kind, OPERANDS};
use super::{Generator, ROW_KEY, Scope, row_keys};

const TABLES: &str = "big | big | small | small | small | small | coded | by_nan | by_month | indexed | indexed \
    | projected | no_rows | aliased | altered | altered | (SELECT * FROM replaced‹ FINAL›)";
const JOINS: &str =
    "INNER | INNER | LEFT | LEFT | RIGHT | FULL | CROSS | LEFT SEMI | LEFT ANTI | RIGHT SEMI | RIGHT ANTI";
const JOINS_BY_NAME: &str = "INNER | LEFT | RIGHT | FULL | FULL";
/// Columns for USING, after the letter of their kind.
const SHARED_KEYS: &str = "ik | ik | ij | iid | dday | sname | nprice";
const SERIES: &str = "SELECT * FROM generate_series(0, 3) AS g(c0) \
    | WITH RECURSIVE n AS (SELECT 0 AS c0 UNION ALL SELECT c0 + 1 FROM n WHERE c0 < 7) SELECT * FROM n";

/// A derived table whose columns are `c0`, `c1` and so on.
fn derived(sql: &str, alias: &str, kinds: &[Kind]) -> (String, Scope) {
    let columns = kinds.iter().enumerate().map(|(at, kind)| (kind.letter, format!("{alias}.c{at}")));
    (format!("({sql}) AS {alias}"), columns.chain([(ROW_KEY, String::new())]).collect())
}

impl Generator {
    pub(super) fn table(&mut self, depth: u8) -> (String, Scope) {
        let kinds = [vec![INTEGER], self.kinds()].concat();
        let (sql, kinds) = match self.rng.u8(..100) {
            0..21 if depth > 0 => (self.query(&kinds, depth - 1).0, kinds),
            21..24 if depth > 0 => (self.named_twice(&kinds, depth - 1), kinds),
            24..27 => (self.values(&kinds), kinds),
            27 => (self.pick(SERIES).into(), vec![INTEGER]),
            28 if depth > 0 => (self.natural_join(), vec![INTEGER; 3]),
            _ => return self.stored_table(),
        };
        derived(&sql, &self.alias(), &kinds)
    }

    fn stored_table(&mut self) -> (String, Scope) {
        let alias = self.alias();
        let qualify = |column: &str| match column.rfind('(') {
            Some(at) => format!("{}{alias}.{}", &column[..=at], &column[at + 1..]),
            None if column.contains(' ') => format!("({alias}.{column})"),
            None => format!("{alias}.{column}"),
        };
        let columns = |kind: Kind| self.choices(kind.columns).into_iter().map(move |sql| (kind.letter, qualify(sql)));
        let scope = KINDS.into_iter().chain(OPERANDS).flat_map(columns).chain([(ROW_KEY, qualify("id"))]).collect();
        (format!("{} AS {alias}", self.table_name()), scope)
    }

    fn table_name(&mut self) -> &'static str {
        let is_local = self.chance(7);
        self.reads_server |= !is_local;
        if is_local { "in_memory" } else { self.pick(TABLES) }
    }

    fn values(&mut self, kinds: &[Kind]) -> String {
        let mut row = |_| format!("({})", Vec::from_iter(kinds.iter().map(|kind| self.pick(kind.literals))).join(", "));
        let rows = [0, 1, 2].map(&mut row).join(", ");
        let names = Vec::from_iter((0..kinds.len()).map(|at| format!("c{at}"))).join(", ");
        format!("SELECT * FROM (VALUES {rows}) AS v({names})")
    }

    fn named_twice(&mut self, kinds: &[Kind], depth: u8) -> String {
        let name = self.alias();
        let (query, _) = self.query(kinds, depth);
        format!("WITH {name} AS ({query}) SELECT a.* FROM {name} AS a LEFT JOIN {name} AS b ON a.c0 < b.c0")
    }

    fn natural_join(&mut self) -> String {
        let (left, right) = (self.table_name(), self.table_name());
        let join = self.pick(JOINS_BY_NAME);
        format!(
            "SELECT * FROM (SELECT k AS c0, j AS c1 FROM {left} AS a) AS a \
             NATURAL {join} JOIN (SELECT id AS c2, u8 AS c0 FROM {right} AS b) AS b"
        )
    }

    /// Tables that are joined on a key of one name, which can then stand bare.
    fn joins_by_name(&mut self) -> (String, Scope) {
        let (letter, key) = self.pick(SHARED_KEYS).split_at(1);
        let (mut sql, mut scope) = self.stored_table();
        for _ in 0..if self.chance(20) { 2 } else { 1 } {
            let (table, right) = self.stored_table();
            sql += &format!(" {} JOIN {table} USING ({key})", self.pick(JOINS_BY_NAME));
            scope.extend(right);
        }
        let letter = letter.chars().next().unwrap();
        let others = scope.iter().filter(|(other, _)| *other == letter).count();
        scope.extend(vec![(letter, key.to_owned()); others]);
        (sql, scope)
    }

    fn lateral(&mut self, left: &Scope) -> (String, Scope) {
        let (table, inner) = self.stored_table();
        let kind = self.kind();
        let item = if self.chance(60) { self.aggregate(kind, &inner) } else { self.expression(kind, &inner, 1) };
        let sql = format!("SELECT {item} AS c0 FROM {table} WHERE {}", self.link(left, &inner));
        let (table, scope) = derived(&sql, &self.alias(), &[kind]);
        let sql = match self.chance(50) {
            true => format!(" CROSS JOIN LATERAL {table}"),
            false => format!(" LEFT JOIN LATERAL {table} ON true"),
        };
        (sql, scope)
    }

    pub(super) fn source(&mut self, depth: u8) -> (String, Scope) {
        if depth > 0 && self.chance(6) {
            return self.joins_by_name();
        }
        let (mut sql, mut scope) = self.table(depth);
        for joins in 0..depth {
            if !self.chance(25) {
                break;
            }
            if row_keys(&scope).is_some() && self.chance(4) {
                let (join, right) = self.lateral(&scope);
                sql += &join;
                scope.extend(right);
                continue;
            }
            let (table, right) = self.table(depth - 1);
            let join = self.pick(JOINS);
            let on = if join == "CROSS" { String::new() } else { format!(" ON {}", self.link(&scope, &right)) };
            // DuckDB's semi and anti joins have no side.
            match join.split_once(' ') {
                Some(("LEFT", test)) => sql += &format!(" ‹LEFT ›{test} JOIN {table}{on}"),
                Some((_, test)) => {
                    let left = if joins > 0 { format!("({sql})") } else { sql.clone() };
                    sql = format!("‹{sql} {join} JOIN {table}›«{table} {test} JOIN {left}»{on}");
                    scope = right;
                }
                None => {
                    sql += &format!(" {join} JOIN {table}{on}");
                    scope.extend(right);
                }
            }
        }
        (sql, scope)
    }
}
