//! What reaches the server, and how much it then reads.

use arrowhouse::Client;
use arrowhouse::datafusion::TableOptions;

use super::{assert_fails, explain, rows, session, session_at};
use crate::support::{Scratch, scratch};

async fn with_numbers() -> Scratch {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id AS \
         SELECT number AS id, toString(number) AS s, number % 2 AS odd FROM numbers(100)",
    )
    .await;
    db
}

#[tokio::test]
async fn filters_use_the_primary_index() {
    let cases = [
        ("number", "k = 77", 1),
        ("toInt32(number)", "k BETWEEN 9.5 AND 19.5", 10),
        ("toNullable(number)", "k IN (1, 2, 3, 4, 5) OR k > 99997", 7),
        ("toInt128(number)", "NOT (k >= 3)", 3),
        ("number / 2", "k > 1 AND k <= 2.5", 3),
        ("toDecimal64(number, 2)", "k < 1.001", 2),
        ("toLowCardinality(toString(number))", "k LIKE '9999%'", 11),
        ("toDate32('1950-01-01') + number", "k < TIMESTAMP '1950-01-03 00:00:01'", 3),
        ("toDateTime(number * 3600, 'UTC')", "CAST(k AS DATE) = DATE '1971-01-01'", 24),
        ("toDateTime64(number, 2, 'Asia/Tokyo')", "k <= '1970-01-01T00:00:04.005Z'", 5),
        ("toIPv4(number)", "k = '0.0.1.1'", 1),
        ("reinterpretAsUUID(number)", "k = '00000000-0000-0005-0000-000000000000'", 1),
        ("toFixedString(toString(number), 5)", "k = '12345'", 1),
        ("CAST(number = 5, 'Enum8(\\'no\\' = 0, \\'yes\\' = 1)')", "k = 'yes'", 1),
    ];
    let db = scratch().await;
    let ctx = session_at(&db.url("odd", ""), TableOptions::default()).await;
    for (at, (key, filter, count)) in cases.iter().enumerate() {
        db.run(&format!(
            "CREATE TABLE t{at} ENGINE = MergeTree ORDER BY k SETTINGS index_granularity = 100, allow_nullable_key = 1 \
             AS SELECT {key} AS k FROM numbers(100000)"
        ))
        .await;
        assert_eq!(rows(&ctx, &format!("SELECT count(*) FROM t{at} WHERE {filter}")).await, count.to_string());
    }
    db.run("SYSTEM FLUSH LOGS query_log").await;
    let log = format!(
        "SELECT count(), groupArrayIf(query, read_rows > 1000 OR result_rows > 24) FROM system.query_log \
         WHERE type = 'QueryFinish' AND query LIKE 'SELECT 1 FROM%' AND current_database = '{}'",
        db.database
    );
    assert_eq!(db.text(&log).await, format!("{}\t[]", cases.len()));
}

#[tokio::test]
async fn a_decimal_with_more_digits_than_its_type_compares_by_its_value() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t (id UInt8, d Decimal(3, 0)) ENGINE = Memory AS SELECT number, number * 5000 FROM numbers(3)",
    )
    .await;
    let ctx = session(&db).await;
    assert_eq!(rows(&ctx, "SELECT id FROM t WHERE d > 7000").await, "2");
    assert_eq!(rows(&ctx, "SELECT id FROM t WHERE d = 5000").await, "1");
    assert_fails(&ctx, "SELECT d FROM t WHERE id = 1", "column `d`").await;
}

#[tokio::test]
async fn a_list_with_a_zero_means_the_same_beside_a_pushed_filter() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t (id UInt8, f Float32) ENGINE = Memory AS SELECT number, [0., -0.][number + 1] FROM numbers(2)",
    )
    .await;
    let local = session_at(&db.url("default", ""), TableOptions::default().pushdown(false)).await;
    let sql = "SELECT id FROM t WHERE f IN (0.1, -0.0, NULL) AND f < 0.7 ORDER BY id";
    assert_eq!(rows(&local, sql).await, "0;1");
    assert_eq!(rows(&session(&db).await, sql).await, "0;1");
}

#[tokio::test]
async fn explain_shows_the_query_and_no_password() {
    let db = with_numbers().await;
    let ctx = session_at(&db.url("reader", ""), TableOptions::default()).await;
    let sql = "SELECT s FROM t WHERE id = 7 LIMIT 2";
    let plan = explain(&ctx, sql).await;
    let sent = plan.split("sql=").nth(1).unwrap().trim();
    assert!(sent.starts_with("SELECT _t.`s` AS `s`\n") && sent.contains("WHERE _t.`id` = 7"), "{sent}");
    assert!(sent.ends_with("LIMIT 2"), "{sent}");
    assert_eq!(db.text(sent).await, "7");

    let physical = ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
    let shown = format!("{plan} {physical:?} {:?}", ctx.table_provider("t").await.unwrap());
    assert!(!shown.contains("w:rd") && !shown.contains("w%3Ard"), "{shown}");
}

#[tokio::test]
async fn nothing_is_pushed_when_pushdown_is_off() {
    let db = with_numbers().await;
    let ctx = session_at(&db.url("default", ""), TableOptions::default().pushdown(false)).await;
    for sql in ["SELECT s FROM t WHERE id = 7", "SELECT s FROM t LIMIT 2"] {
        let plan = explain(&ctx, sql).await;
        assert!(plan.trim().ends_with("AS _t"), "{plan}");
    }
}

#[tokio::test]
async fn a_local_filter_keeps_the_limit_local() {
    let db = with_numbers().await;
    let ctx = session(&db).await;
    let sql = "SELECT id FROM t WHERE id > 50 AND levenshtein(s, '77') = 0 LIMIT 1";
    assert_eq!(rows(&ctx, sql).await, "77");
    let plan = explain(&ctx, sql).await;
    assert!(plan.contains("`id` >= 51") && !plan.contains("LIMIT"), "{plan}");
}

#[tokio::test]
async fn filters_too_large_for_a_query_stay_local() {
    let db = with_numbers().await;
    let ctx = session(&db).await;
    let alone = format!("SELECT count(*) FROM t WHERE s < '{}'", "5".repeat(300_000));
    assert_eq!(rows(&ctx, &alone).await, "52");
    let together = format!("SELECT sum(id) FROM t WHERE s > '97{0}' AND s <> '99{0}'", "0".repeat(200_000));
    assert_eq!(rows(&ctx, &together).await, "197");

    let few_nodes = session_at(&db.url("default", "setting.max_ast_elements=300"), TableOptions::default()).await;
    let members: Vec<_> = (0..400).map(|n| (n * 2).to_string()).collect();
    let many = format!("SELECT count(*) FROM t WHERE id IN ({})", members.join(", "));
    assert_eq!(rows(&few_nodes, &many).await, "50");
    assert!(explain(&few_nodes, &many).await.contains("FilterExec"));
    assert!(!explain(&ctx, &many).await.contains("FilterExec"));
}

#[tokio::test]
async fn settings_that_cut_a_result_are_reset() {
    let db = with_numbers().await;
    let ctx = session_at(&db.url("default", "setting.limit=3&setting.offset=1"), TableOptions::default()).await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM t").await, "100");
    let url = db.url("default", "setting.max_rows_to_read=10&setting.read_overflow_mode=break");
    assert_fails(&session_at(&url, TableOptions::default()).await, "SELECT sum(id) FROM t", "max_rows_to_read").await;
}

#[tokio::test]
async fn settings_that_cannot_be_reset_are_refused_by_name() {
    let server = arrowhouse::local_server::LocalServer::builder()
        .user("capped", "", &[("limit", "3"), ("readonly", "1")])
        .start()
        .unwrap();
    let client = Client::connect(&format!("clickhouse://capped@127.0.0.1:{}", server.port())).await.unwrap();
    let error = client.table("system.one").await.unwrap_err();
    assert!(error.to_string().contains("limit = 3"), "{error}");
}
