//! Snapshots of the SQL for each rewrite, over a fixed schema. The differential test shows that they are right.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::Schema;
use datafusion::datasource::empty::EmptyTable;
use datafusion::logical_expr::TableScan;
use datafusion::prelude::SessionContext;

use super::function::aggregate::AGGREGATES;
use super::function::table::FUNCTIONS;
use super::statement::{
    Abilities, BaseTable, Column, ColumnKind, Facts, FaultConditions, Select, Spread, Tables, Translator,
};
use super::{Relation, Rendered, SizeLimit};
use crate::client::catalog::TableFacts;
use crate::convert::Mapping;
use crate::limits::Depth;
use crate::protocol::release::Release;
use crate::types::{Type, Zone};
use crate::{ReadOptions, StringLayout, TableName};

const NEWEST: Release = Release(26, 11);

/// Names, columns and numbers of rows.
const TABLES: [(&str, &str, u64); 3] = [
    (
        "logs",
        "id UInt64; ts DateTime; ny DateTime('America/New_York'); t3 DateTime64(3); day Date; user UInt32; \
         bytes UInt32; lat Float64; price Decimal(9, 2); n Nullable(Int32); msg String; tags Array(String); \
         attrs Map(String, String); speed Float32; codes Array(UInt16)",
        100_000_000,
    ),
    ("users", "user UInt32; country UInt8; name String", 1_000_000),
    ("countries", "country UInt8; code String", 200),
];

fn columns(list: &str) -> Vec<Column> {
    let column = |text: &str| {
        let (name, type_name) = text.split_once(' ').unwrap();
        let ty = Type::parse(type_name, Depth::default()).unwrap();
        let field = Mapping::new(&ReadOptions::default().for_sql(), Zone::utc()).field(name, &ty).unwrap().into();
        Column {
            field,
            ty,
            strings: StringLayout::View,
            type_name: type_name.into(),
            kind: ColumnKind::Plain,
            renamed: false,
        }
    };
    list.split("; ").map(column).collect()
}

struct Fixed(Release);

fn table_of(scan: &TableScan) -> (&'static str, &'static str, u64) {
    TABLES.into_iter().find(|(name, ..)| *name == scan.table_name.table()).unwrap()
}

impl Tables for Fixed {
    fn open(&mut self, scan: &TableScan) -> Rendered<(Select, Abilities)> {
        let (name, list, rows) = table_of(scan);
        let fault_conditions = FaultConditions {
            release: self.0,
            spread: Spread::None,
            is_always_final: false,
            prunes_before_final: false,
            skips_before_final: false,
            caches_before_final: false,
            has_own_zone: false,
            has_own_overflow: false,
        };
        let table = BaseTable::new(Relation::Table(TableName::bare(name)), columns(list), false, fault_conditions);
        table.learn(Facts {
            rows: Some(rows),
            table: TableFacts { engine: "MergeTree".into(), ..TableFacts::named(TableName::bare(name)) }.into(),
            storing_engine: "MergeTree".into(),
            totals: table.totals_in("INDEX i speed TYPE minmax GRANULARITY 1, PROJECTION p (SELECT avg(speed))"),
            structure: Arc::default(),
            outline: Arc::default(),
            asked_at: Instant::now(),
        });
        let abilities = Abilities {
            release: self.0,
            has_shards: false,
            size: SizeLimit::DEFAULT,
            hashes_joins: true,
            loops_joins: true,
            collects_arrays: true,
            aggregates_with_nulls: false,
            joins_with_nulls: false,
            mixes_signs_in_sets: true,
        };
        Ok((Select::of_table(table), abilities))
    }

    fn sent(&self, _: &TableScan) -> Option<super::External> {
        None
    }

    fn rows(&self, scan: &TableScan) -> Option<u64> {
        Some(table_of(scan).2)
    }
}

/// Each query, and beneath it our SQL without its guard on types, or the reason why it has none.
async fn rendered(release: Release, queries: impl IntoIterator<Item = String>) -> String {
    let (ctx, mut text) = (SessionContext::new(), String::new());
    for (name, list, _) in TABLES {
        let schema = Schema::new(columns(list).into_iter().map(|column| column.field).collect::<Vec<_>>());
        ctx.register_table(name, Arc::new(EmptyTable::new(schema.into()))).unwrap();
    }
    for query in queries {
        let plan = ctx.sql(&query).await.unwrap().into_optimized_plan().unwrap();
        let sql = match Translator::new(&mut Fixed(release)).statement(&plan) {
            Ok((select, _)) => {
                select.readable(super::tree::Servers { oldest: release, has_shards: false, gathers: false })
            }
            Err(reason) => {
                format!("local, at {}: {reason}", reason.expression.as_ref().or(reason.step.as_ref()).unwrap())
            }
        };
        writeln!(text, "{query}").unwrap();
        sql.lines()
            .filter(|line| !line.contains("a_column_changed"))
            .for_each(|line| writeln!(text, "    {line}").unwrap());
    }
    text
}

async fn filters(release: Release, filters: &[&str]) -> String {
    let text = rendered(release, filters.iter().map(|filter| format!("SELECT 1 FROM logs WHERE {filter}"))).await;
    let is_news = |line: &&str| !line.starts_with("    SELECT") && !line.starts_with("    FROM");
    text.lines().filter(is_news).map(|line| line.replace("SELECT 1 FROM logs WHERE ", "") + "\n").collect()
}

async fn queries(release: Release, queries: &[&str]) -> String {
    rendered(release, queries.iter().map(|query| (*query).to_owned())).await
}

#[tokio::test]
async fn ranges_of_bare_columns() {
    insta::assert_snapshot!(
        filters(
            NEWEST,
            &[
                "id > 6.5",
                "id >= 5 AND id >= 7 AND id < 9",
                "bytes / 1000 = 7",
                "bytes + 1 > 5",
                "round(price) = 3",
                "CAST(ts AS DATE) = '2026-02-03'",
                "CAST(ny AS DATE) = '2026-02-03'",
                "CAST(ny AS DATE) IN ('2026-03-08', '2026-11-01', '2027-01-01', '2027-01-03')",
                "date_trunc('month', ny) = '2026-02-01T00:00:00-05:00'",
                "date_trunc('day', t3) <> '2026-02-03'",
                "date_bin(INTERVAL '5 minutes', ts) >= '2026-04-25 00:01:00'",
                "extract(year FROM day) = 2025",
                "extract(month FROM ny) = 2 AND extract(year FROM ny) = 2026",
                "extract(month FROM ts) = 2",
                "extract(epoch FROM t3) >= 1770000000.5",
                "ts + INTERVAL '1 hour' >= '2026-04-25'",
                "ts >= (SELECT max(t3) - INTERVAL '1 day' FROM logs)",
                "extract(dow FROM ny) = 0 AND extract(year FROM ny) = 2026",
            ]
        )
        .await
    );
}

#[tokio::test]
async fn forms_that_skip_indexes_know() {
    let list = [
        "contains(msg, '100%')",
        "left(msg, 4) = 'disk'",
        "array_has(tags, 'rare')",
        "array_has(codes, 404)",
        "array_has_any(codes, [404, 500])",
        "array_has(codes, -1)",
        "attrs['pod'] = 'a'",
        "attrs['pod'] = ''",
        "attrs['pod'] IS NOT NULL",
        "lat BETWEEN 5000 AND 10000",
        "lat > 5000",
        "speed > 5000",
        "lat = 0.1",
        "lat <> 1",
    ];
    insta::assert_snapshot!(format!(
        "{}\nOn 24.8:\n{}",
        filters(NEWEST, &list).await,
        filters(Release(24, 8), &list[9..]).await
    ));
}

#[tokio::test]
async fn short_cuts_and_projections() {
    insta::assert_snapshot!(
        queries(
            NEWEST,
            &[
                "SELECT count(*) AS c, min(ts) AS first, max(n) AS most FROM logs",
                "SELECT day, sum(bytes) AS total, avg(lat) AS mean, avg(price) AS cost FROM logs GROUP BY day",
                "SELECT date_trunc('hour', ts) AS hour, count(*) AS c FROM logs GROUP BY 1",
                "SELECT id, n FROM logs ORDER BY ts DESC, n LIMIT 10",
                "SELECT round(lat * 3) AS x FROM logs",
            ]
        )
        .await
    );
}

#[tokio::test]
async fn joins() {
    insta::assert_snapshot!(
        queries(
            NEWEST,
            &[
                "SELECT code, bytes FROM countries JOIN users USING (country) JOIN logs USING (user) WHERE code = 'FR'",
                "SELECT name FROM users WHERE user IN (SELECT user FROM logs)",
            ]
        )
        .await
    );
}

#[tokio::test]
async fn reasons() {
    let list = [
        "SELECT tanh(lat) + 1 FROM logs",
        "SELECT id FROM logs ORDER BY tags",
        "SELECT approx_distinct(id) FROM logs",
        "SELECT ny + INTERVAL '1 day' FROM logs",
        "SELECT upper(msg) FROM logs",
        "SELECT id FROM logs LEFT JOIN users ON logs.user < users.user",
    ];
    insta::assert_snapshot!(queries(Release(24, 8), &list).await);
}

#[test]
fn the_manual_lists_every_function() {
    let manual = include_str!("../../../../../docs/pushdown.md");
    let aggregates = AGGREGATES.iter().map(|(function, _)| function().name().to_owned());
    let names = FUNCTIONS
        .iter()
        .map(|function| function.name.to_owned())
        .chain(aggregates)
        .chain(super::function::window::WINDOW_FUNCTIONS.iter().map(|(function, _)| function().name().to_owned()));
    assert_eq!(names.filter(|name| !manual.contains(&format!("`{name}`"))).collect::<Vec<_>>(), [""; 0]);
}
