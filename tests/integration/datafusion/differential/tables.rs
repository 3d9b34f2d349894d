//! Tables with the same columns of edge values, each with other ways for the server to skip rows.

use super::super::edge_values::{ADDRESSES, BOOLEANS, DECIMALS, FLOATS, INTEGERS, TEXTS, TIMES};
use super::grammar::MORE_COLUMNS;
use crate::support::Scratch;

const SKIP_INDEXES: &str = ", INDEX a f64 TYPE minmax GRANULARITY 1, INDEX b f32 TYPE minmax GRANULARITY 1, \
    INDEX c ny TYPE minmax GRANULARITY 1, INDEX d t1 TYPE minmax GRANULARITY 1, INDEX e d32 TYPE minmax GRANULARITY 1, \
    INDEX f i64 TYPE minmax GRANULARITY 1, INDEX g price TYPE minmax GRANULARITY 1, INDEX h e TYPE set(3) GRANULARITY 1, \
    INDEX i s TYPE ngrambf_v1(2, 256, 2, 0) GRANULARITY 1, INDEX j words TYPE bloom_filter GRANULARITY 1, \
    INDEX k mapKeys(dict) TYPE bloom_filter GRANULARITY 1, INDEX l mapValues(dict) TYPE bloom_filter GRANULARITY 1, \
    INDEX o nums TYPE bloom_filter GRANULARITY 1, \
    INDEX m u TYPE bloom_filter GRANULARITY 1, INDEX n lc TYPE bloom_filter GRANULARITY 1";
const PROJECTIONS: &str = ", INDEX a f64 TYPE minmax GRANULARITY 1, INDEX b f32 TYPE minmax GRANULARITY 1, \
    PROJECTION a (SELECT j, day, count(), sum(i64), min(dt), max(s), sum(price) GROUP BY j, day), \
    PROJECTION c (SELECT j, sum(f64), avg(f32) GROUP BY j), \
    PROJECTION b (SELECT * ORDER BY dt)";

/// Names, what follows the columns, keys and numbers of rows. In `coded`, columns are LowCardinality where they can be.
pub const TABLES: [(&str, &str, &str, usize); 8] = [
    ("big", "", "ORDER BY (k, s)", 30),
    ("small", "", "ORDER BY id", 9),
    ("no_rows", "", "ORDER BY id", 0),
    ("coded", "", "ORDER BY (lc, j)", 14),
    ("by_nan", "", "ORDER BY (f64, f32)", 22),
    ("by_month", "", "PARTITION BY toYYYYMM(dt) ORDER BY (dt, day)", 20),
    ("indexed", SKIP_INDEXES, "PARTITION BY day ORDER BY t9", 20),
    ("projected", PROJECTIONS, "ORDER BY ny", 16),
];

pub async fn create_tables(db: &Scratch) {
    let groups = [INTEGERS, FLOATS, DECIMALS, TIMES, TEXTS, ADDRESSES, BOOLEANS];
    let all = || groups.iter().flat_map(|group| group.columns).chain(MORE_COLUMNS).filter(|(name, ..)| *name != "n");
    for (table, extras, keys, rows) in TABLES {
        let column = |(name, ty, _): &(&str, &str, &str)| match db.nearest_type(ty) {
            ty if table == "coded" && can_be_coded(ty) => format!(", {name} LowCardinality({ty})"),
            ty => format!(", {name} {ty}"),
        };
        // Each column steps through all its values, in an order of its own.
        let value = |(name, _, array): &(&str, &str, &str)| {
            format!(
                ", {array}[arrayShuffle(range({rows}), cityHash64('{name}', {rows}))[number + 1] % length({array}) + 1]"
            )
        };
        db.run(&format!(
            "CREATE TABLE {table} (id UInt8{}{extras}) ENGINE = MergeTree {keys} \
             SETTINGS index_granularity = 4, allow_nullable_key = 1 AS SELECT number{} FROM numbers({rows}) \
             SETTINGS allow_suspicious_low_cardinality_types = 1",
            all().map(column).collect::<String>(),
            all().map(value).collect::<String>()
        ))
        .await;
    }
}

/// DataFusion computes little on dictionaries of anything but text and small integers.
fn can_be_coded(ty: &str) -> bool {
    ["String", "Int8", "UInt16", "Nullable(Int32)", "Date", "DateTime('UTC')", "UUID", "Nullable(IPv4)"].contains(&ty)
}
