//! The types whose mapping is DataFusion's own, or that are rare there.

use super::{rows, session};
use crate::support::scratch;

/// A type, a value in ClickHouse's SQL, the start of DataFusion's name for the type, and the value there.
const CASES: &[(&str, &str, &str, &str)] = &[
    (
        "Int128",
        "'-170141183460469231731687303715884105728'",
        "Decimal256(39, 0)",
        "-170141183460469231731687303715884105728",
    ),
    (
        "Int256",
        "'-100000000000000000000000000000000000000001'",
        "Utf8View",
        "-100000000000000000000000000000000000000001",
    ),
    ("Array(Nullable(UInt256))", "[7, NULL]", "List(Utf8View", "[7, NULL]"),
    ("Decimal(60, 2)", "'-1.5'", "Decimal256(60, 2)", "-1.50"),
    ("BFloat16", "1.5", "Float32", "1.5"),
    ("Time64(3)", "'-01:00:00.5'", "Duration(ms)", "-PT3600.5S"),
    (
        "DateTime64(4, 'Asia/Kathmandu')",
        "'2024-02-29 12:00:00.1234'",
        "Timestamp(µs",
        "2024-02-29T12:00:00.123400+05:45",
    ),
    ("LowCardinality(Nullable(IPv4))", "'192.0.2.1'", "Dictionary(Int32, Utf8)", "192.0.2.1"),
    (
        "Map(UUID, IPv6)",
        "map('00000000-0000-0000-0000-000000000001', '::1')",
        "Map(",
        "{00000000-0000-0000-0000-000000000001: ::1}",
    ),
    ("Tuple(a FixedString(2))", "tuple('x')", "Struct(", "{a: 7800}"),
    ("Ring", "[(1, 2)]", "List(", "[{x: 1.0, y: 2.0}]"),
    ("Variant(String, Array(Int64))", "[1]::Array(Int64)", "Utf8View", "[1]"),
    ("Dynamic", "'text'", "Utf8View", "\"text\""),
    (
        "JSON(a.b UInt64)",
        r#"'{"a":{"b":18446744073709551615},"c":2.0}'"#,
        "Utf8View",
        r#"{"a":{"b":18446744073709551615},"c":2.0}"#,
    ),
    ("QBit(Float32, 2)", "[1, 2]", "FixedSizeList(2 x", "[1.0, 2.0]"),
    (
        "SimpleAggregateFunction(max, UUID)",
        "'00000000-0000-0000-0000-000000000001'",
        "Utf8View",
        "00000000-0000-0000-0000-000000000001",
    ),
];

#[tokio::test]
async fn each_type_is_read_and_copied() {
    let db = scratch().await;
    let ctx = session(&db).await;
    for (i, (ty, value, data_type, shown)) in CASES.iter().enumerate() {
        let permit = "SETTINGS allow_suspicious_low_cardinality_types = 1";
        db.run(&format!("CREATE TABLE t{i} (v {ty}) ENGINE = Memory {permit}")).await;
        db.run(&format!("CREATE TABLE copy{i} AS t{i} {permit}")).await;
        db.run(&format!("INSERT INTO t{i} VALUES ({value})")).await;
        let seen = rows(&ctx, &format!("SELECT arrow_typeof(v) FROM t{i}")).await;
        assert!(seen.starts_with(data_type), "{ty} is {seen}");
        assert_eq!(rows(&ctx, &format!("SELECT v FROM t{i}")).await, *shown, "{ty}");
        rows(&ctx, &format!("INSERT INTO copy{i} SELECT * FROM t{i}")).await;
        assert_eq!(
            db.text(&format!("FROM copy{i} SELECT *")).await,
            db.text(&format!("FROM t{i} SELECT *")).await,
            "{ty}"
        );
    }
}

#[tokio::test]
async fn aggregate_states_at_any_depth_leave_a_table_usable() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY k AS SELECT number % 2 AS k, uniqState(number) AS u, \
         [sumState(toUInt8(1))] AS list, map('a', countState()) AS named FROM numbers(6) GROUP BY k",
    )
    .await;
    let ctx = session(&db).await;
    // Every String in a column that holds states is Binary, the keys of a Map too.
    let states = rows(&ctx, "SELECT k, list, named FROM t WHERE u IS NOT NULL ORDER BY k").await;
    assert_eq!(states, "0,[0300000000000000],{61: 03};1,[0300000000000000],{61: 03}");
}
