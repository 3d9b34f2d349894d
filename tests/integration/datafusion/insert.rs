//! Statements that write.

use arrowhouse::datafusion::TableOptions;

use super::{assert_fails, explain, rows, session, session_at};
use crate::json_text::{AMBIGUOUS, assert_copied, tables};
use crate::json_values::{assert_same_objects, awkward_objects};
use crate::support::scratch;

#[tokio::test]
async fn members_of_a_variant_or_dynamic_are_copied_as_they_were() {
    let db = scratch().await;
    for (ty, values) in AMBIGUOUS {
        tables(&db, ty, values).await;
        rows(&session(&db).await, "INSERT INTO copy SELECT * FROM source").await;
        assert_copied(&db, ty).await;
    }
}

#[tokio::test]
async fn json_is_copied_with_its_types_and_a_declared_path_has_its_own() {
    let db = scratch().await;
    awkward_objects(&db, "JSON(n.price Decimal(5, 2))").await;
    let typed = session_at(&db.url("default", "json=struct"), TableOptions::default()).await;
    for (ctx, way) in [(&session(&db).await, "text"), (&typed, "struct")] {
        rows(ctx, "INSERT INTO copy SELECT * FROM source").await;
        assert_same_objects(&db, way).await;
    }
    let sql = "SELECT doc['n.price'], arrow_typeof(doc['n.price']) FROM source WHERE id = 0";
    assert_eq!(rows(&typed, sql).await, "1.25,Decimal128(5, 2)");
    db.run("CREATE TABLE untyped (id UInt32, doc JSON) ENGINE = Memory").await;
    let typed = session_at(&db.url("default", "json=struct"), TableOptions::default()).await;
    assert_fails(&typed, "INSERT INTO untyped SELECT * FROM source", "different typed paths").await;
}

#[tokio::test]
async fn omitted_columns_get_the_servers_defaults() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t (id Int32, n Nullable(Int32) DEFAULT 9, s LowCardinality(String) DEFAULT 'x', \
         m Int32 MATERIALIZED id * 2) ENGINE = MergeTree ORDER BY id",
    )
    .await;
    let ctx = session(&db).await;
    assert_eq!(rows(&ctx, "INSERT INTO t (id) VALUES (1), (2)").await, "2");
    assert_eq!(rows(&ctx, "INSERT INTO t (n, id) VALUES (NULL, 3)").await, "1");
    assert_eq!(rows(&ctx, "INSERT INTO t (id, n) SELECT id + 3, NULL FROM t ORDER BY id LIMIT 1").await, "1");
    assert_eq!(rows(&ctx, "INSERT INTO t (id) SELECT 5 WHERE false").await, "0");
    assert_eq!(rows(&ctx, "SELECT * FROM t ORDER BY id").await, "1,9,x,2;2,9,x,4;3,NULL,x,6;4,NULL,x,8");

    assert!(explain(&ctx, "INSERT INTO t (id) VALUES (1)").await.contains("`t` (`id`)"));
    assert_fails(&ctx, "INSERT INTO t (id, m) VALUES (1, 1)", "column `m`").await;
    assert_fails(&ctx, "INSERT INTO t (id) SELECT n FROM t", "column `id`").await;
    assert_eq!(db.text("SELECT count() FROM t").await, "4");
}

#[tokio::test]
async fn a_copy_keeps_every_value_over_one_pooled_connection() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE source ENGINE = MergeTree ORDER BY id AS SELECT number AS id, generateUUIDv4() AS u, \
         toIPv6(toIPv4(id)) AS ip, toFixedString(toString(id % 100), 3) AS f, toInt256(id) - 5 AS big, \
         CAST(id % 2, 'Enum8(\\'a\\' = 0, \\'b\\' = 1)') AS e, toDateTime64(id / 7, 2, 'Asia/Tokyo') AS at, \
         [toLowCardinality(toString(id % 3))] AS a, map('k', (id, 'v')) AS m FROM numbers(70000)",
    )
    .await;
    db.run("CREATE TABLE copy AS source").await;
    let ctx = session_at(&db.url("default", "pool_size=1"), TableOptions::default()).await;
    assert_eq!(rows(&ctx, "INSERT INTO copy SELECT * FROM source").await, "70000");
    let fingerprint = |table| format!("SELECT count(), sum(cityHash64(toString(tuple(*)))) FROM {table}");
    assert_eq!(db.text(&fingerprint("copy")).await, db.text(&fingerprint("source")).await);
}

#[tokio::test]
async fn statements_that_change_stored_rows_are_refused() {
    let db = scratch().await;
    db.run("CREATE TABLE t (id Int32) ENGINE = MergeTree ORDER BY id AS SELECT 1").await;
    let ctx = session(&db).await;
    for (sql, says) in [
        ("DELETE FROM t WHERE false", "DELETE is not supported"),
        ("UPDATE t SET id = 2", "UPDATE is not supported"),
        ("TRUNCATE TABLE t", "TRUNCATE is not supported"),
    ] {
        assert_fails(&ctx, sql, says).await;
    }
    assert_eq!(db.text("SELECT * FROM t").await, "1");
}

#[tokio::test]
async fn several_connections_share_an_insert_and_its_failure() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n Int32) ENGINE = MergeTree ORDER BY n").await;
    let options = TableOptions::default().insert_connections(3.try_into().unwrap());
    let ctx = session_at(&db.url("default", "pool_size=1"), options.clone().setting("log_comment", &db.database)).await;
    let last_is_null = "INSERT INTO t SELECT nullif(value, 99999) FROM range(100000)";
    assert_fails(&ctx, last_is_null, "column `n`").await;
    assert_fails(&ctx, "INSERT INTO t SELECT 1 / (99999 - value) FROM range(100000)", "Divide by zero").await;
    assert_eq!(rows(&ctx, "INSERT INTO t SELECT * FROM range(100000)").await, "100000");
    assert_eq!(db.text("SELECT count(), uniqExact(n) FROM t").await, "100000\t100000");
    db.run("SYSTEM FLUSH LOGS query_log").await;
    let finished = "SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND query_kind = 'Insert' \
        AND log_comment = currentDatabase()";
    assert_eq!(db.text(finished).await, "3");

    let with_token = session_at(&db.url("default", ""), options.setting("insert_deduplication_token", "x")).await;
    assert_fails(&with_token, "INSERT INTO t VALUES (1)", "insert_deduplication_token").await;
}

#[tokio::test]
async fn insert_overwrite_replaces_all_rows_and_may_read_them() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n Int32) ENGINE = MergeTree PARTITION BY n ORDER BY n").await;
    db.run("INSERT INTO t VALUES (1), (2)").await;
    let ctx =
        session_at(&db.url("default", ""), TableOptions::default().insert_connections(2.try_into().unwrap())).await;
    assert_eq!(rows(&ctx, "INSERT OVERWRITE t SELECT n + 1 FROM t").await, "2");
    assert_fails(&ctx, "INSERT OVERWRITE t SELECT 6 / (n - 3) FROM t", "no rows were stored").await;
    assert_eq!(db.text("SELECT arraySort(groupArray(n)) FROM t").await, "[2,3]");
    assert_eq!(db.text(crate::staged::OTHER_TABLES).await, "0");
}
