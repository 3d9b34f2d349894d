//! Random queries in DataFusion's SQL whose answers do not depend on the order of evaluation.

use fastrand::Rng;

use super::grammar::{BOOLEAN, CHOICES, COMPARISONS, INTEGER, KINDS, Kind, WINDOWS};

const TABLES: &str = "big | big | small | small | small | small | coded | by_nan | by_month | indexed | indexed | projected \
    | in_memory | no_rows";
const JOINS: &str = "INNER | INNER | LEFT | RIGHT | FULL | CROSS | LEFT SEMI | LEFT ANTI | RIGHT SEMI | RIGHT ANTI";

/// The expressions that a clause can name, each with the letter of its kind.
type Scope = Vec<(char, String)>;

pub struct Query {
    pub sql: String,
    pub is_ordered: bool,
}

pub fn query(seed: u64) -> Query {
    let mut generator = Generator { rng: Rng::with_seed(seed), aliases: 0 };
    let kinds = generator.kinds();
    generator.query(&kinds, 2)
}

struct Generator {
    rng: Rng,
    aliases: usize,
}

impl Generator {
    fn pick(&mut self, list: &'static str) -> &'static str {
        self.rng.choice(list.split(" | ").map(str::trim).collect::<Vec<_>>()).unwrap()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn kind(&mut self) -> Kind {
        self.rng.choice(KINDS).unwrap()
    }

    fn kinds(&mut self) -> Vec<Kind> {
        (0..self.rng.usize(1..4)).map(|_| self.kind()).collect()
    }

    fn column(&mut self, kind: Kind, scope: &Scope) -> String {
        let columns: Vec<_> = scope.iter().filter(|(letter, _)| *letter == kind.letter).collect();
        self.rng.choice(columns).map_or_else(|| self.pick(kind.literals).into(), |(_, sql)| sql.clone())
    }

    fn expression(&mut self, kind: Kind, scope: &Scope, depth: u8) -> String {
        if depth == 0 || self.chance(50) {
            return self.column(kind, scope);
        }
        let (forms, any) = match self.rng.u8(..10) {
            0 | 1 => (CHOICES, kind),
            2..6 if kind.letter == 'b' => (COMPARISONS, self.kind()),
            _ => (kind.forms, kind),
        };
        format!("({})", self.fill(forms, any, scope, depth - 1))
    }

    /// One of `forms`, with `any` as the kind of `$x`.
    fn fill(&mut self, forms: &'static str, any: Kind, scope: &Scope, depth: u8) -> String {
        let mut pieces = self.pick(forms).split('$');
        let mut sql = pieces.next().unwrap().to_owned();
        for (at, piece) in pieces.enumerate() {
            let kind = KINDS.into_iter().find(|kind| piece.starts_with(kind.letter)).unwrap_or(any);
            match at > 0 && self.chance(40) {
                true => sql += self.pick(kind.literals),
                false => sql += &self.expression(kind, scope, depth),
            }
            sql += &piece[1..];
        }
        sql
    }

    fn condition(&mut self, scope: &Scope) -> String {
        let (forms, any) = (if self.chance(60) { COMPARISONS } else { BOOLEAN.forms }, self.kind());
        format!("({})", self.fill(forms, any, scope, 1))
    }

    fn aggregate(&mut self, kind: Kind, scope: &Scope) -> String {
        let call = self.fill(kind.aggregates, kind, scope, 1);
        if self.chance(15) { format!("{call} FILTER (WHERE {})", self.condition(scope)) } else { call }
    }

    fn link(&mut self, left: &Scope, right: &Scope) -> String {
        let kind = if self.chance(40) { INTEGER } else { self.kind() };
        let (depth, operator) = (u8::from(self.chance(25)), self.pick("= | = | = | = | = | IS NOT DISTINCT FROM | <"));
        let link = format!("({} {operator} {})", self.expression(kind, left, depth), self.column(kind, right));
        match self.rng.u8(..10) {
            0 => format!("{link} AND {}", self.link(left, right)),
            1 | 2 => format!("{link} AND {}", self.condition(&[&left[..], right].concat())),
            _ => link,
        }
    }

    fn table(&mut self, depth: u8) -> (String, Scope) {
        self.aliases += 1;
        let alias = format!("r{}", self.aliases);
        if depth > 0 && self.chance(25) {
            let kinds = [vec![INTEGER], self.kinds()].concat();
            let scope = kinds.iter().enumerate().map(|(at, kind)| (kind.letter, format!("{alias}.c{at}"))).collect();
            return (format!("({}) AS {alias}", self.query(&kinds, depth - 1).sql), scope);
        }
        let qualify = |column: &str| match column.split_once('(') {
            Some((function, arguments)) => format!("{function}({alias}.{arguments}"),
            None if column.contains(' ') => format!("({alias}.{column})"),
            None => format!("{alias}.{column}"),
        };
        let columns = |kind: Kind| kind.columns.split(" | ").map(move |column| (kind.letter, qualify(column.trim())));
        (format!("{} AS {alias}", self.pick(TABLES)), KINDS.into_iter().flat_map(columns).collect())
    }

    fn source(&mut self, depth: u8) -> (String, Scope) {
        let (mut sql, mut scope) = self.table(depth);
        for _ in 0..depth {
            if !self.chance(25) {
                break;
            }
            let ((table, right), join) = (self.table(depth - 1), self.pick(JOINS));
            sql += &format!(" {join} JOIN {table}");
            if join != "CROSS" {
                sql += &format!(" ON {}", self.link(&scope, &right));
            }
            match join {
                "LEFT SEMI" | "LEFT ANTI" => {}
                "RIGHT SEMI" | "RIGHT ANTI" => scope = right,
                _ => scope.extend(right),
            }
        }
        (sql, scope)
    }

    fn subquery_condition(&mut self, outer: &Scope, depth: u8) -> String {
        let ((table, inner), kind) = (self.table(depth), self.kind());
        let (form, not) = (self.rng.u8(..3), if self.chance(50) { "NOT" } else { "" });
        let filter = if form == 0 || self.chance(30) { self.link(outer, &inner) } else { self.condition(&inner) };
        let (rest, value) = (format!("FROM {table} WHERE {filter}"), self.column(kind, outer));
        let condition = match form {
            0 => format!("{not} EXISTS (SELECT 1 {rest})"),
            1 => format!("{value} {not} IN (SELECT {} {rest})", self.expression(kind, &inner, 1)),
            _ => format!("{value} {} (SELECT {} {rest})", self.pick("= | < | >="), self.aggregate(kind, &inner)),
        };
        if self.chance(20) { format!("({condition} OR {})", self.condition(outer)) } else { condition }
    }

    fn select(&mut self, kinds: &[Kind], depth: u8) -> String {
        let (mut rest, scope) = self.source(depth);
        match self.rng.u8(..10) {
            0..4 => rest += &format!(" WHERE {}", self.condition(&scope)),
            4 | 5 if depth > 0 => rest += &format!(" WHERE {}", self.subquery_condition(&scope, depth - 1)),
            _ => {}
        }
        let (aggregates, mut keys, mut items) = (self.chance(35), Vec::new(), Vec::new());
        for (at, kind) in kinds.iter().enumerate() {
            let is_key = aggregates && self.chance(40);
            let item = match aggregates && !is_key {
                true => self.aggregate(*kind, &scope),
                false if !aggregates && kind.letter != 'f' && self.chance(8) => self.fill(WINDOWS, *kind, &scope, 0),
                false => self.expression(*kind, &scope, if is_key { 1 } else { 2 }),
            };
            items.push(format!("{item} AS c{at}"));
            // A bare number would be read as a position.
            keys.extend(is_key.then_some(item).filter(|key| key.parse::<f64>().is_err()));
        }
        if !keys.is_empty() {
            let grouping = if self.chance(10) { self.pick("ROLLUP ($) | CUBE ($)") } else { "$" };
            rest += &format!(" GROUP BY {}", grouping.replace('$', &keys.join(", ")));
            if self.chance(25) {
                rest += &format!(" HAVING {} > 1", self.aggregate(INTEGER, &scope));
            }
        }
        format!("SELECT {}{} FROM {rest}", if self.chance(10) { "DISTINCT " } else { "" }, items.join(", "))
    }

    fn query(&mut self, kinds: &[Kind], depth: u8) -> Query {
        let mut sql = self.select(kinds, depth);
        if depth > 0 && self.chance(15) {
            let operator = self.pick("UNION ALL | UNION ALL | UNION ALL | UNION | INTERSECT | EXCEPT");
            sql += &format!(" {operator} {}", self.select(kinds, depth - 1));
        }
        let is_ordered = self.chance(35);
        if is_ordered {
            // Sorted by every column, rows that tie are the same.
            let order = "ASC | DESC | ASC NULLS FIRST | DESC NULLS LAST";
            let mut keys: Vec<_> = (0..kinds.len()).map(|at| format!("c{at} {}", self.pick(order))).collect();
            self.rng.shuffle(&mut keys);
            // DataFusion 55 can drop a subquery's sort from under an OFFSET that has no LIMIT.
            let limit = self.pick("LIMIT 1 | LIMIT 5 | LIMIT 4 OFFSET 3 | LIMIT 1000 OFFSET 2 | LIMIT 1000 | OFFSET 0");
            sql += &format!(" ORDER BY {} {limit}", keys.join(", "));
        }
        Query { sql, is_ordered }
    }
}
