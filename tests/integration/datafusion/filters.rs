//! Generated filters over edge values give the same rows with pushdown as without.

use arrowhouse::Client;
use arrowhouse::datafusion::TableOptions;
use arrowhouse::datafusion::prelude::SessionContext;
use fastrand::Rng;

use super::edge_values::{self, Group};
use super::{explain, try_rows};
use crate::support::{Scratch, scratch};

const OPERATORS: [&str; 8] = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"];
const TESTS: [&str; 6] = ["IS TRUE", "IS NOT TRUE", "IS FALSE", "IS NOT FALSE", "IS NULL", "IS NOT NULL"];

struct Generator {
    group: Group,
    rng: Rng,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn pick_listed(&mut self, list: &'static str) -> &'static str {
        self.pick(&list.split(" | ").map(str::trim).collect::<Vec<_>>())
    }

    fn literal(&mut self) -> &'static str {
        self.pick_listed(self.group.literals)
    }

    fn column(&mut self) -> &'static str {
        self.group.columns[self.rng.usize(..self.group.columns.len())].0
    }

    fn leaf(&mut self) -> String {
        let (column, not, operator) = (self.column(), self.pick(&["", "NOT"]), self.pick(&OPERATORS));
        let several: Vec<_> = (0..self.rng.usize(1..7)).map(|_| self.literal()).collect();
        match self.rng.u8(..12) {
            0 => format!("{column} IS {not} NULL"),
            1 => format!("{column} {not} BETWEEN {} AND {}", self.literal(), self.literal()),
            2 | 3 => format!("{column} {not} IN ({})", several.join(", ")),
            4 => several.iter().map(|literal| format!("{column} <> {literal}")).collect::<Vec<_>>().join(" AND "),
            5 | 6 => format!("{column} {operator} {}", self.column()),
            7..10 if !self.group.patterns.is_empty() => {
                format!("{column} {not} {} {}", self.pick(&["LIKE", "ILIKE"]), self.pick_listed(self.group.patterns))
            }
            _ => format!("{column} {operator} {}", self.literal()),
        }
    }

    fn filter(&mut self) -> String {
        match self.rng.u8(..14) {
            0 => format!("({}) AND ({})", self.filter(), self.filter()),
            1 | 2 => format!("({}) OR ({})", self.filter(), self.filter()),
            3 => format!("NOT ({})", self.filter()),
            4 => format!("({}) {}", self.filter(), self.pick(&TESTS)),
            _ => self.leaf(),
        }
    }
}

/// One table for each column, sorted by it and with skip indexes on all, in tiny granules, so that a wrong use of
/// an index loses rows.
async fn create_tables(db: &Scratch, group: &Group) {
    let (mut columns, mut values) = (String::new(), String::new());
    for (name, ty, array) in group.columns {
        let ty = db.nearest_type(ty);
        columns += &format!(", {name} {ty}, INDEX range_of_{name} {name} TYPE minmax GRANULARITY 1");
        values += &format!(", {array}[cityHash64(number, '{name}') % length({array}) + 1]");
    }
    for (key, ..) in group.columns {
        db.run(&format!(
            "CREATE TABLE by_{key} (id UInt8{columns}) ENGINE = MergeTree ORDER BY {key} \
             SETTINGS index_granularity = 3, allow_nullable_key = 1 \
             AS SELECT number{values} FROM numbers(90) \
             SETTINGS allow_suspicious_low_cardinality_types = 1, allow_suspicious_primary_key = 1"
        ))
        .await;
    }
}

async fn session(db: &Scratch, group: &Group, user: &str, pushdown: bool) -> SessionContext {
    let client = Client::connect(&db.url(user, "")).await.unwrap();
    let ctx = SessionContext::new();
    for (key, ..) in group.columns {
        let name = format!("by_{key}");
        let table = client.table_with(name.as_str(), TableOptions::default().pushdown(pushdown)).await.unwrap();
        ctx.register_table(name, table).unwrap();
    }
    ctx
}

/// `ARROWHOUSE_FILTERS` sets the number of filters, for a longer run.
async fn agree(group: Group) {
    let count = std::env::var("ARROWHOUSE_FILTERS").map_or(50, |count| count.parse().unwrap());
    let db = scratch().await;
    create_tables(&db, &group).await;
    let oracle = session(&db, &group, "default", false).await;
    let pushing = [session(&db, &group, "default", true).await, session(&db, &group, "odd", true).await];
    let mut generator = Generator { group, rng: Rng::with_seed(1) };
    let (mut answered, mut pushed, mut differences) = (0, 0, Vec::new());
    for _ in 0..count {
        let filter = generator.filter();
        let words = || filter.split(|c: char| !c.is_alphanumeric());
        let key = words().find(|word| generator.group.columns.iter().any(|(name, ..)| name == word)).unwrap();
        let sql = format!("SELECT id FROM by_{key} WHERE {filter} ORDER BY id");
        let Ok(expected) = try_rows(&oracle, &sql).await else { continue };
        let plan = explain(&pushing[0], &sql).await;
        answered += 1;
        pushed += usize::from(!plan.contains("FilterExec"));
        for ctx in &pushing {
            let got = try_rows(ctx, &sql).await.unwrap_or_else(|error| error.to_string());
            if got != expected {
                let sent = plan.split("sql=").nth(1).unwrap_or_default();
                differences.push(format!("{sql}\n  sent: {sent}  want: {expected}\n  got:  {got}"));
                break;
            }
        }
    }
    println!("of {count} filters DataFusion answered {answered}, and {pushed} ran wholly on the server");
    assert!(differences.is_empty(), "{} differences\n{}", differences.len(), differences.join("\n"));
    assert!(pushed * 2 > count, "only {pushed} of {count} filters were pushed");
}

#[tokio::test]
async fn integers() {
    agree(edge_values::INTEGERS).await;
}

#[tokio::test]
async fn floats() {
    agree(edge_values::FLOATS).await;
}

#[tokio::test]
async fn decimals() {
    agree(edge_values::DECIMALS).await;
}

#[tokio::test]
async fn dates_and_timestamps() {
    agree(edge_values::TIMES).await;
}

#[tokio::test]
async fn texts() {
    agree(edge_values::TEXTS).await;
}

#[tokio::test]
async fn values_shown_as_text() {
    agree(edge_values::ADDRESSES).await;
}

#[tokio::test]
async fn booleans() {
    agree(edge_values::BOOLEANS).await;
}
