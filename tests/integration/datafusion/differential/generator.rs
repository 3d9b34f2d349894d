//! Random queries in DataFusion's SQL whose answers do not depend on the order of evaluation.

use fastrand::Rng;

use super::grammar::{
    ARRAYS, BOOLEAN, CHOICES, COMPARISONS, DIRECTIONS, EXTREMES, INTEGER, KINDS, Kind, PICKS, RANKS, WINDOWS,
};

const TABLES: &str = "big | big | small | small | small | small | coded | by_nan | by_month | indexed | indexed | projected \
    | no_rows";
const JOINS: &str = "INNER | INNER | LEFT | RIGHT | FULL | CROSS | LEFT SEMI | LEFT ANTI | RIGHT SEMI | RIGHT ANTI";

/// The expressions that a clause can name, each with the letter of its kind.
type Scope = Vec<(char, String)>;

/// In a scope, the letter of a table's unique column. A subquery has none, and an empty entry says so.
const ROW_KEY: char = 'r';

/// Sort keys in which no two rows tie.
fn row_keys(scope: &Scope) -> Option<String> {
    let keys: Vec<_> = scope.iter().filter(|(letter, _)| *letter == ROW_KEY).map(|(_, sql)| sql.as_str()).collect();
    (!keys.contains(&"")).then(|| keys.join(", "))
}

pub struct Query {
    pub sql: String,
    /// Where its final ORDER BY begins.
    pub order_at: Option<usize>,
}

/// It reads at least one ClickHouse table.
pub fn query(seed: u64) -> Query {
    let mut generator = Generator { rng: Rng::with_seed(seed), aliases: 0, reads_server: false };
    loop {
        let kinds = generator.kinds();
        let query = generator.query(&kinds, 2);
        if generator.reads_server {
            return query;
        }
    }
}

struct Generator {
    rng: Rng,
    aliases: usize,
    reads_server: bool,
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
        let keys = row_keys(scope);
        let forms = forms.split(" | ").filter(|form| keys.is_some() || !form.contains("$r"));
        let mut pieces = self.rng.choice(forms.collect::<Vec<_>>()).unwrap().trim().split('$');
        let mut sql = pieces.next().unwrap().to_owned();
        for (at, piece) in pieces.enumerate() {
            let is_named = |kind: &Kind| piece[..1].to_lowercase().starts_with(kind.letter);
            let (array, kind) = (ARRAYS.into_iter().find(is_named), KINDS.into_iter().find(is_named).unwrap_or(any));
            sql += &match (&piece[..1], array) {
                ("r", _) => keys.clone().unwrap(),
                ("o", _) => self.pick(DIRECTIONS).into(),
                _ if piece.starts_with(char::is_uppercase) => self.column(kind, scope),
                _ if at > 0 && self.chance(if sql.contains(" BY ") { 5 } else { 40 }) => {
                    self.pick(array.unwrap_or(kind).literals).into()
                }
                (_, Some(array)) if self.chance(15) => self.fill(array.forms, any, scope, 0),
                (_, Some(array)) => self.column(array, scope),
                _ => self.expression(kind, scope, depth),
            };
            sql += &piece[1..];
        }
        sql
    }

    fn condition(&mut self, scope: &Scope) -> String {
        let (forms, any) = (if self.chance(60) { COMPARISONS } else { BOOLEAN.forms }, self.kind());
        format!("({})", self.fill(forms, any, scope, 1))
    }

    fn aggregate(&mut self, kind: Kind, scope: &Scope) -> String {
        let forms = if row_keys(scope).is_some() && self.chance(15) { PICKS } else { kind.aggregates };
        let call = self.fill(forms, kind, scope, 1);
        let filter = if self.chance(15) { format!(" FILTER (WHERE {})", self.condition(scope)) } else { String::new() };
        if call.contains('#') { call.replace('#', &filter) } else { call + &filter }
    }

    /// A value for each row, outside any aggregate.
    fn item(&mut self, kind: Kind, scope: &Scope) -> String {
        match (self.rng.u8(..100), kind.letter) {
            (0..7, _) => self.fill(WINDOWS, kind, scope, 0),
            (7..10, letter) if letter != 'f' => self.fill(EXTREMES, kind, scope, 0),
            (10..14, 'i') => self.fill("unnest($l)", kind, scope, 0),
            (10..14, 's') => self.fill("unnest($w)", kind, scope, 0),
            _ => self.expression(kind, scope, 2),
        }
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
        let is_subquery = depth > 0 && self.chance(25);
        if is_subquery || self.chance(3) {
            let kinds = [vec![INTEGER], self.kinds()].concat();
            let columns = kinds.iter().enumerate().map(|(at, kind)| (kind.letter, format!("{alias}.c{at}")));
            let scope = columns.chain([(ROW_KEY, String::new())]).collect();
            let sql = if is_subquery { self.query(&kinds, depth - 1).sql } else { self.values(&kinds) };
            return (format!("({sql}) AS {alias}"), scope);
        }
        let qualify = |column: &str| match column.split_once('(') {
            Some((function, arguments)) => format!("{function}({alias}.{arguments}"),
            None if column.contains(' ') => format!("({alias}.{column})"),
            None => format!("{alias}.{column}"),
        };
        let columns = |kind: Kind| kind.columns.split(" | ").map(move |column| (kind.letter, qualify(column.trim())));
        let scope = KINDS.into_iter().chain(ARRAYS).flat_map(columns).chain([(ROW_KEY, qualify("id"))]).collect();
        let is_local = self.chance(7);
        self.reads_server |= !is_local;
        (format!("{} AS {alias}", if is_local { "in_memory" } else { self.pick(TABLES) }), scope)
    }

    fn values(&mut self, kinds: &[Kind]) -> String {
        let mut row = |_| format!("({})", Vec::from_iter(kinds.iter().map(|kind| self.pick(kind.literals))).join(", "));
        let rows = [0, 1, 2].map(&mut row).join(", ");
        let names = Vec::from_iter((0..kinds.len()).map(|at| format!("column{} AS c{at}", at + 1))).join(", ");
        format!("SELECT {names} FROM (VALUES {rows})")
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
                false if is_key => self.expression(*kind, &scope, 1),
                false => self.item(*kind, &scope),
            };
            items.push(format!("{item} AS c{at}"));
            // A bare number would be read as a position.
            keys.extend(is_key.then_some(item).filter(|key| key.parse::<f64>().is_err()));
        }
        if !keys.is_empty() {
            let grouping =
                if self.chance(15) { self.pick("ROLLUP ($) | CUBE ($) | GROUPING SETS (($), ())") } else { "$" };
            rest += &format!(" GROUP BY {}", grouping.replace('$', &keys.join(", ")));
            if self.chance(25) {
                rest += &format!(" HAVING {} > 1", self.aggregate(INTEGER, &scope));
            }
        }
        let items = items.join(", ");
        match self.rng.u8(..100) {
            0..10 => format!("SELECT DISTINCT {items} FROM {rest}"),
            10..16 if !aggregates => {
                format!("SELECT {items} FROM {rest} QUALIFY {}", self.fill(RANKS, INTEGER, &scope, 0))
            }
            16..22 if !aggregates && row_keys(&scope).is_some() && !items.contains("unnest") => {
                let kind = self.kind();
                let (key, order) = (self.column(kind, &scope), self.fill("$x $o, $r", INTEGER, &scope, 0));
                // Given a sort key twice, DataFusion 55 panics or picks the wrong row.
                let order = if order.starts_with(&format!("{key} ")) { order } else { format!("{key}, {order}") };
                format!("SELECT * FROM (SELECT DISTINCT ON ({key}) {items} FROM {rest} ORDER BY {order})")
            }
            _ => format!("SELECT {items} FROM {rest}"),
        }
    }

    fn query(&mut self, kinds: &[Kind], depth: u8) -> Query {
        let mut sql = self.select(kinds, depth);
        if depth > 0 && self.chance(15) {
            let operator = self.pick("UNION ALL | UNION ALL | UNION ALL | UNION | INTERSECT | EXCEPT");
            sql += &format!(" {operator} {}", self.select(kinds, depth - 1));
        }
        let order_at = self.chance(35).then_some(sql.len());
        if order_at.is_some() {
            // Sorted by every column, rows that tie are the same.
            let mut keys: Vec<_> = (0..kinds.len()).map(|at| format!("c{at} {}", self.pick(DIRECTIONS))).collect();
            self.rng.shuffle(&mut keys);
            // DataFusion 55 can drop a subquery's sort from under an OFFSET that has no LIMIT.
            let limit = self.pick("LIMIT 1 | LIMIT 5 | LIMIT 4 OFFSET 3 | LIMIT 1000 OFFSET 2 | LIMIT 1000 | OFFSET 0");
            sql += &format!(" ORDER BY {} {limit}", keys.join(", "));
        }
        Query { sql, order_at }
    }
}
