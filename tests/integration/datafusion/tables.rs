//! Schemas, names, and tables that change.

use std::sync::Arc;

use arrowhouse::Client;
use arrowhouse::datafusion::TableOptions;
use arrowhouse::datafusion::prelude::SessionContext;

use super::{assert_fails, rows, session, session_at};
use crate::support::scratch;

#[tokio::test]
async fn types_are_those_that_datafusion_handles() {
    let cases = [
        ("String", "Utf8View"),
        ("FixedString(2)", "Binary"),
        ("UUID", "Utf8View"),
        ("IPv6", "Utf8View"),
        ("Int128", "Decimal256(39, 0)"),
        ("UInt256", "Utf8View"),
        ("Decimal(9, 2)", "Decimal128(9, 2)"),
        ("Enum8('a' = 1)", "Dictionary(Int32, Utf8)"),
        ("LowCardinality(Nullable(String))", "Dictionary(Int32, Utf8)"),
        ("Variant(String, UInt8)", "Utf8View"),
        ("Dynamic", "Utf8View"),
        ("JSON", "Utf8View"),
        ("AggregateFunction(sum, UInt8)", "Binary"),
    ];
    let db = scratch().await;
    let columns: Vec<_> = cases.iter().enumerate().map(|(at, (ty, _))| format!("c{at} {ty}")).collect();
    let nested = "a Array(Tuple(x UUID, y Map(String, AggregateFunction(count))))";
    db.run(&format!("CREATE TABLE t (id UInt8, {}, {nested}) ENGINE = Memory", columns.join(", "))).await;
    let ctx = session(&db).await;
    assert_eq!(rows(&ctx, "INSERT INTO t (id) VALUES (1)").await, "1");

    let batches = ctx.table("t").await.unwrap().collect().await.unwrap();
    for (field, (ty, expected)) in batches[0].schema().fields()[1..].iter().zip(cases) {
        assert_eq!(field.data_type().to_string(), expected, "{ty}");
    }
    assert!(batches[0].schema().flattened_fields().iter().all(|field| field.metadata().is_empty()));
}

#[tokio::test]
async fn an_aggregate_state_is_its_bytes() {
    let db = scratch().await;
    db.run("CREATE TABLE t ENGINE = Memory AS SELECT sumState(toUInt8(255)) AS state").await;
    assert_eq!(rows(&session(&db).await, "SELECT state FROM t").await, "ff00000000000000");
}

#[tokio::test]
async fn bytes_that_are_not_text_need_a_binary_column() {
    let db = scratch().await;
    db.run("CREATE TABLE t ENGINE = Memory AS SELECT 'a' AS name, unhex('ff') AS payload").await;
    assert_fails(&session(&db).await, "SELECT * FROM t", "column `payload`").await;
    let ctx = session_at(&db.url("default", "strings=binary"), TableOptions::default()).await;
    assert_eq!(rows(&ctx, "SELECT * FROM t WHERE payload = X'ff'").await, "61,ff");
}

#[tokio::test]
async fn computed_columns_are_read_and_ephemeral_ones_are_not() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t (v Int32, e Int32 EPHEMERAL 7, m Int32 MATERIALIZED v * e, a Int32 ALIAS v + 1) ENGINE = Log",
    )
    .await;
    db.run("INSERT INTO t VALUES (1), (2)").await;
    assert_eq!(rows(&session(&db).await, "SELECT * FROM t WHERE a = 3 AND m > 0").await, "2,14,3");
}

#[tokio::test]
async fn odd_names_stay_names() {
    let db = scratch().await;
    db.run(
        r"CREATE TABLE `a.b``c` (`x\\'y` Int8, _c0 Int8, _t Tuple(_c0 Int8), `{p:Int8}` Int8, `1` Int8) ENGINE = Log",
    )
    .await;
    db.run("INSERT INTO `a.b``c` VALUES (1, 2, tuple(3), 4, 5), (2, 1, tuple(2), 0, 0)").await;
    let sql = r#"SELECT "x\'y", "1", "1" AS again FROM "a.b`c" WHERE _c0 = 2 AND "{p:Int8}" = 4"#;
    assert_eq!(rows(&session(&db).await, sql).await, "1,5,5");
}

#[tokio::test]
async fn a_query_is_a_table() {
    let client = Client::connect(&scratch().await.url("reader", "")).await.unwrap();
    let ctx = SessionContext::new();
    for (name, sql) in [
        ("squares", "SELECT number AS n, n * n FROM numbers(10) -- of digits"),
        ("repeats", "SELECT 1 AS x, x, 2 AS x_2 UNION ALL SELECT 3, 4, 5;\n"),
    ] {
        ctx.register_table(name, client.query_table(sql).await.unwrap()).unwrap();
    }
    assert_eq!(rows(&ctx, r#"SELECT n FROM squares WHERE "multiply(n, n)" = 49"#).await, "7");
    assert_eq!(rows(&ctx, "SELECT count(*) FROM squares").await, "10");
    assert_eq!(rows(&ctx, "SELECT x, x_3, x_2 FROM repeats WHERE x_3 = 4").await, "3,4,5");
    assert_fails(&ctx, "INSERT INTO squares VALUES (1, 1)", "result of a ClickHouse query").await;
    assert_eq!(client.table("missing").await.unwrap_err().code(), Some(60));
}

#[tokio::test]
async fn a_changed_type_is_an_error() {
    let db = scratch().await;
    db.run("CREATE TABLE t (id UInt8, v UInt8) ENGINE = MergeTree ORDER BY id AS SELECT 1, 2").await;
    let ctx = SessionContext::new();
    let client = Client::connect(&db.url("default", "")).await.unwrap();
    ctx.register_table("t", client.table("t").await.unwrap()).unwrap();
    db.run("ALTER TABLE t MODIFY COLUMN v Float64").await;

    assert_eq!(rows(&ctx, "SELECT id FROM t WHERE id = 1").await, "1");
    assert_fails(&ctx, "SELECT v FROM t", "column `v` changed its type").await;
    assert_fails(&ctx, "SELECT id FROM t WHERE v > 1", "changed").await;
    assert_fails(&ctx, "SELECT id FROM t WHERE v > 255", "changed").await;
}

#[tokio::test]
async fn the_schema_is_lazy_and_local_tables_win() {
    let db = scratch().await;
    db.run("CREATE VIEW early AS SELECT 'remote' AS v").await;
    let ctx = session(&db).await;
    db.run("CREATE VIEW late AS SELECT 'late' AS v").await;
    assert_eq!(rows(&ctx, "SELECT v FROM late WHERE v > 'a'").await, "late");
    assert_fails(&ctx, "SELECT * FROM missing", "not found").await;
    assert!(ctx.deregister_table("early").unwrap_err().to_string().contains("DROP is not supported"));

    let local = ctx.sql("SELECT 'local' AS v").await.unwrap().into_view();
    ctx.register_table("early", Arc::clone(&local)).unwrap();
    ctx.register_table("mine", local).unwrap();
    assert_eq!(rows(&ctx, "SELECT v FROM early").await, "local");
    let listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1";
    assert_eq!(rows(&ctx, listed).await, "early;mine");
}
