//! Tables with the same columns, each with another history or other ways for the server to skip rows.

use super::super::edge_values::{ADDRESSES, BOOLEANS, DECIMALS, FLOATS, INTEGERS, TEXTS, TIMES};
use crate::nodes::Nodes;
use crate::support::Scratch;

/// The name, the type, and an array of the values.
type Column = (&'static str, &'static str, &'static str);

/// Beside the edge values: columns as real schemas have them, and nested ones.
const EVERYDAY: &[Column] = &[
    ("k", "Nullable(Int32)", "[0, 1, 2, 3, 7, -7, NULL]"),
    ("j", "UInt16", "[0, 1, 2, 7, 300]"),
    ("wide", "Int64", "['-5000000000', '0', '7', '9007199254740993']"),
    ("price", "Nullable(Decimal(15, 2))", "['0', '0.05', '1.10', '-2.55', '3', '8.21', '999.99', NULL]"),
    ("rate", "Decimal(20, 10)", "['1.1', '0.29', '8.21', '0.0000000001', '-0.007']"),
    ("ratio", "Nullable(Float64)", "[0.1, 1.5, -2.5, 7, 0.29, NULL]"),
    ("score", "Float64", "[nan, inf, 0, 1.5, -2.5]"),
    (
        "name",
        "String",
        r"['', 'abc', 'ABC', 'héllo', 'a%c', 'a\\c', 'a\nc', 'it\'s', '😀', 'apple', ' 12', 'a.c', '7']",
    ),
    ("day", "Date", "['2024-02-29', '2024-03-10', '2023-12-31', '2021-01-03', '1970-01-01']"),
    (
        "ny3",
        "DateTime64(3, 'America/New_York')",
        "['1969-12-31 20:30:00.5', '2024-03-10 03:30:00.25', '2024-01-07 00:00:00', '2024-11-03 23:00:00']",
    ),
    ("list", "Array(Nullable(Int32))", "[[], [1], [7, NULL, 2], [NULL], [0, 0]]"),
    ("nums", "Array(UInt8)", "[[], [0], [7, 1], [255, 2, 2]]"),
    ("words", "Array(String)", "[[], [''], ['abc', 'é'], ['apple']]"),
    ("dict", "Map(String, Int32)", "[map(), map('abc', 1), map('', 0, 'apple', 7)]"),
    ("pair", "Tuple(x Nullable(Int32), y String)", "[(1, 'abc'), (NULL, ''), (7, 'é')]"),
];

const ANY_TYPE: &str = "allow_suspicious_low_cardinality_types = 1";

const SKIP_INDEXES: &str = ", INDEX a f64 TYPE minmax GRANULARITY 1, INDEX b f32 TYPE minmax GRANULARITY 1, \
    INDEX c ny TYPE minmax GRANULARITY 1, INDEX d t1 TYPE minmax GRANULARITY 1, INDEX e d32 TYPE minmax GRANULARITY 1, \
    INDEX f i64 TYPE minmax GRANULARITY 1, INDEX g price TYPE minmax GRANULARITY 1, INDEX h e TYPE set(3) GRANULARITY 1, \
    INDEX i s TYPE ngrambf_v1(2, 256, 2, 0) GRANULARITY 1, INDEX j words TYPE bloom_filter GRANULARITY 1, \
    INDEX k mapKeys(dict) TYPE bloom_filter GRANULARITY 1, INDEX l mapValues(dict) TYPE bloom_filter GRANULARITY 1, \
    INDEX o nums TYPE bloom_filter GRANULARITY 1, INDEX p name TYPE ngrambf_v1(2, 256, 2, 0) GRANULARITY 1, \
    INDEX m u TYPE bloom_filter GRANULARITY 1, INDEX n lc TYPE bloom_filter GRANULARITY 1, \
    INDEX q score TYPE minmax GRANULARITY 1";
const PROJECTIONS: &str = ", INDEX a f64 TYPE minmax GRANULARITY 1, INDEX b f32 TYPE minmax GRANULARITY 1, \
    PROJECTION a (SELECT j, day, count(), sum(i64), min(dt), max(s), sum(price) GROUP BY j, day), \
    PROJECTION c (SELECT j, sum(f64), avg(f32), sum(score) GROUP BY j), PROJECTION d (SELECT e, count(k) GROUP BY e), \
    PROJECTION b (SELECT * ORDER BY dt)";

pub struct Table {
    pub name: &'static str,
    /// What follows the columns.
    indexes: &'static str,
    engine: &'static str,
    rows: usize,
}

/// In `coded`, columns are LowCardinality where they can be. `replaced` is read with FINAL.
pub const TABLES: [Table; 11] = [
    Table { name: "big", indexes: "", engine: "MergeTree ORDER BY (k, name, s)", rows: 30 },
    Table { name: "small", indexes: "", engine: "MergeTree ORDER BY id", rows: 9 },
    Table { name: "no_rows", indexes: "", engine: "MergeTree ORDER BY id", rows: 0 },
    Table { name: "coded", indexes: "", engine: "MergeTree ORDER BY (lc, j)", rows: 14 },
    Table { name: "by_nan", indexes: "", engine: "MergeTree ORDER BY (score, f64, f32)", rows: 22 },
    Table { name: "by_month", indexes: "", engine: "MergeTree PARTITION BY toYYYYMM(dt) ORDER BY (dt, day)", rows: 20 },
    Table { name: "indexed", indexes: SKIP_INDEXES, engine: "MergeTree PARTITION BY day ORDER BY t9", rows: 20 },
    Table { name: "projected", indexes: PROJECTIONS, engine: "MergeTree ORDER BY ny", rows: 16 },
    Table { name: "aliased", indexes: "", engine: "MergeTree PARTITION BY toDate(ny3) ORDER BY id", rows: 10 },
    Table {
        name: "altered",
        indexes: ", PROJECTION a (SELECT * ORDER BY i8)",
        engine: "MergeTree ORDER BY id",
        rows: 8,
    },
    Table {
        name: "replaced",
        indexes: SKIP_INDEXES,
        engine: "ReplacingMergeTree PARTITION BY toYYYYMM(day) ORDER BY id",
        rows: 12,
    },
];

/// How `aliased` computes some of its columns.
const COMPUTED: [(&str, &str); 7] = [
    ("b", "ALIAS j > 1"),
    ("d9", "ALIAS rate * i8"),
    ("ny", "ALIAS dt"),
    ("k", "ALIAS i32 % 8"),
    ("name", "ALIAS concat('a', toString(e))"),
    ("day", "MATERIALIZED toDate(dt)"),
    ("ratio", "ALIAS j / 4"),
];
/// The columns that `altered` gains after its first rows, and those that become Nullable then.
const ADDED: [(&str, &str); 3] = [("j", "DEFAULT 7"), ("name", "DEFAULT toString(e)"), ("price", "DEFAULT 8.21")];
const MADE_NULLABLE: [Column; 2] = [("k", "Int32", "[0, 1, 7]"), ("ratio", "Float64", "[0.1, 1.5]")];

fn columns() -> Vec<Column> {
    let groups = [INTEGERS, FLOATS, DECIMALS, TIMES, TEXTS, ADDRESSES, BOOLEANS];
    groups.iter().flat_map(|group| group.columns).chain(EVERYDAY).filter(|(name, ..)| *name != "n").copied().collect()
}

fn lookup<'a>(pairs: &[(&str, &'a str)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

/// Where a table's rows lie: all of them on one server, or a share of them on a shard.
#[derive(Clone, Copy)]
struct Place<'a> {
    db: &'a Scratch,
    /// Follows the name of each table.
    suffix: &'a str,
    /// The condition on `id` for the rows that belong here.
    share: &'a str,
}

pub async fn create_tables(db: &Scratch) {
    create_at(Place { db, suffix: "", share: "true" }).await;
}

/// The same rows, in Distributed tables of the same names. `by_month` is a view of one, and `by_nan` a Merge table.
pub async fn spread_tables(nodes: &Nodes) {
    let shards = nodes.0.iter().enumerate().map(async |(shard, db)| {
        create_at(Place { db, suffix: "_part", share: &format!("id % {} = {shard}", nodes.0.len()) }).await;
        for name in TABLES.map(|table| table.name) {
            let engine = format!("Distributed(main, {}, {name}_part, id)", db.database);
            let front = match name {
                "by_month" => Some(format!("VIEW {name} AS (SELECT * FROM {name}_all)")),
                "by_nan" => Some(format!("TABLE {name} AS {name}_all ENGINE = Merge({}, '^{name}_all$')", db.database)),
                _ => None,
            };
            let suffix = if front.is_some() { "_all" } else { "" };
            for object in [format!("TABLE {name}{suffix} AS {name}_part ENGINE = {engine}")].into_iter().chain(front) {
                // After a comment, the settings are the statement's and not the engine's.
                db.run(&format!("CREATE {object} COMMENT '' SETTINGS {ANY_TYPE}")).await;
            }
        }
    });
    futures::future::join_all(shards).await;
}

async fn create_at(place: Place<'_>) {
    for table in &TABLES {
        let mut first_columns = columns();
        if table.name == "altered" {
            first_columns.retain(|(name, ..)| lookup(&ADDED, name).is_none());
            first_columns.retain(|(name, ..)| MADE_NULLABLE.iter().all(|(other, ..)| other != name));
            first_columns.extend(MADE_NULLABLE);
        }
        table.create(place, &first_columns).await;
        table.fill(place, &first_columns, 0).await;
        match table.name {
            "altered" => {
                alter(place).await;
                table.fill(place, &columns(), table.rows).await;
            }
            "replaced" => table.fill(place, &columns(), table.rows / 3).await,
            _ => {}
        }
    }
}

async fn alter(Place { db, suffix, .. }: Place<'_>) {
    for (name, ty, _) in columns() {
        if let Some(default) = lookup(&ADDED, name) {
            db.run(&format!("ALTER TABLE altered{suffix} ADD COLUMN {name} {ty} {default}")).await;
        }
    }
    for (name, ty, _) in MADE_NULLABLE {
        db.run(&format!("ALTER TABLE altered{suffix} MODIFY COLUMN {name} Nullable({ty}) DEFAULT NULL")).await;
    }
}

impl Table {
    fn computed(&self, column: &str) -> Option<&'static str> {
        lookup(&COMPUTED, column).filter(|_| self.name == "aliased")
    }

    async fn create(&self, Place { db, suffix, .. }: Place<'_>, columns: &[Column]) {
        let Self { name, indexes, engine, .. } = self;
        let declared = |(column, ty, _): &Column| match db.nearest_type(ty) {
            ty if *name == "coded" && can_be_coded(ty) => format!(", {column} LowCardinality({ty})"),
            ty => format!(", {column} {ty} {}", self.computed(column).unwrap_or_default()),
        };
        db.run(&format!(
            "CREATE TABLE {name}{suffix} (id UInt8{}{indexes}) ENGINE = {engine} SETTINGS index_granularity = 4, \
             allow_nullable_key = 1, max_bytes_to_merge_at_max_space_in_pool = 0 SETTINGS {ANY_TYPE}",
            columns.iter().map(declared).collect::<String>(),
        ))
        .await;
    }

    async fn fill(&self, Place { db, suffix, share }: Place<'_>, columns: &[Column], first_id: usize) {
        let Self { name, rows, .. } = self;
        let stored = || columns.iter().filter(|(column, ..)| self.computed(column).is_none());
        // Each column steps through all its values, in an order of its own.
        let value = |(column, _, array): &Column| {
            let order = format!("arrayShuffle(range({rows}), cityHash64('{column}', {rows} + {first_id}))");
            format!(", {array}[{order}[number + 1] % length({array}) + 1]")
        };
        db.run(&format!(
            "INSERT INTO {name}{suffix} (id{}) SELECT number + {first_id} AS id{} FROM numbers({rows}) WHERE {share}",
            stored().map(|(column, ..)| format!(", {column}")).collect::<String>(),
            stored().map(value).collect::<String>()
        ))
        .await;
    }
}

/// DataFusion computes little on dictionaries of anything but text and small integers.
fn can_be_coded(ty: &str) -> bool {
    ["String", "Int8", "UInt16", "Nullable(Int32)", "Date", "DateTime('UTC')", "UUID", "Nullable(IPv4)"].contains(&ty)
}
