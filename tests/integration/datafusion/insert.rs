//! Statements that write.

use arrowhouse::datafusion::TableOptions;

use super::{assert_fails, explain, rows, session, session_at};
use crate::support::scratch;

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
        ("INSERT OVERWRITE t VALUES (2)", "INSERT OVERWRITE is not supported"),
    ] {
        assert_fails(&ctx, sql, says).await;
    }
    assert_eq!(db.text("SELECT * FROM t").await, "1");
}
