//! Windows, grouping sets, local rows and the server's own words.

use arrowhouse::Client;
use arrowhouse::datafusion::{TableOptions, parse_sql, set_up};

use super::plans::{check, session, with_tables};
use super::{assert_fails, explain, rows, session_at};

#[tokio::test]
async fn windows() {
    let queries = [
        "SELECT id, row_number() OVER (ORDER BY f DESC, id), rank() OVER (ORDER BY n), dense_rank() OVER (ORDER BY e) FROM l ORDER BY id",
        "SELECT id, lag(k) OVER w, lead(n, 2, -1) OVER w, first_value(n) OVER w, last_value(s) OVER w, nth_value(k, 2) OVER w \
         FROM l WINDOW w AS (ORDER BY id) ORDER BY id",
        "SELECT id, sum(n) OVER w, min(s) OVER w, count(n) OVER w, avg(d) OVER w FROM l \
         WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) ORDER BY id",
        "SELECT id, sum(d) OVER (PARTITION BY n), count(*) OVER (ORDER BY k), percent_rank() OVER (PARTITION BY b ORDER BY k) \
         FROM l ORDER BY id",
        "SELECT id FROM l QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) = 1 ORDER BY id",
        "SELECT id FROM l QUALIFY count(n) OVER (PARTITION BY s) > 1 ORDER BY id",
        "SELECT k, sum(sum(id)) OVER (ORDER BY k) FROM l GROUP BY k ORDER BY k",
    ];
    check("DataSource", &queries).await;
}

#[tokio::test]
async fn grouping_sets_and_unnest() {
    let queries = [
        "SELECT k, n, count(*), grouping(k, n) FROM l GROUP BY ROLLUP (k, n) ORDER BY 4, 1, 2",
        "SELECT s, b, sum(d), min(id) FROM l GROUP BY CUBE (s, b) ORDER BY 1, 2",
        "SELECT k, s, count(*) FROM l GROUP BY GROUPING SETS ((k), (s)) ORDER BY 1, 2",
        "SELECT k, count(*), sum(id), min(s) FROM nothing GROUP BY ROLLUP (k)",
        "SELECT k FROM l GROUP BY ROLLUP (k) ORDER BY k",
        "SELECT count(*) FROM (SELECT k, sum(id) FROM nothing GROUP BY CUBE (k))",
        "SELECT id, unnest(a) AS x FROM l ORDER BY id, x",
    ];
    check("DataSource", &queries).await;
}

#[tokio::test]
async fn ordered_aggregates_and_spreads() {
    let queries = [
        "SELECT k, first_value(n ORDER BY id DESC), last_value(s ORDER BY n, id) FROM l GROUP BY k ORDER BY k",
        "SELECT DISTINCT ON (k) k, id FROM l ORDER BY k, id DESC",
        "SELECT DISTINCT ON (f) id FROM l ORDER BY f, id",
        "SELECT median(id), median(n), median(d), percentile_cont(0.25) WITHIN GROUP (ORDER BY id) FROM l",
        "SELECT median(d), median(d) FILTER (WHERE id > 10), median(CAST(k AS DECIMAL(50, 3))) FROM r",
        "SELECT median(k), median(d), var_samp(k), stddev_pop(k), first_value(s ORDER BY id) FROM nothing",
        "SELECT k, round(var_samp(id), 9), round(stddev_pop(n), 9) FROM l GROUP BY k ORDER BY k",
        "SELECT count(DISTINCT (k, s)), count(DISTINCT f), bit_and(n), bit_or(-k) FROM l",
        "SELECT k, first_value(n ORDER BY id) FILTER (WHERE id > 1), last_value(s ORDER BY id) FILTER (WHERE n > 0) \
         FROM l GROUP BY k ORDER BY k",
    ];
    check("DataSource", &queries).await;
}

#[tokio::test]
async fn functions_of_arrays_that_an_outer_join_leaves_null() {
    let join = "FROM r LEFT JOIN l ON r.k = l.k";
    let whole = format!("SELECT r.id, l.id, a[1], cardinality(a), array_has(a, 1), empty(a) {join} ORDER BY 1, 2");
    check("DataSource", &[&whole]).await;
    check("Sort HashJoin DataSource DataSource", &[&format!("SELECT r.id, l.id, a {join} ORDER BY 1, 2")]).await;
}

const LOCAL: &str = "(VALUES (1, 'it''s'), (1, NULL), (NULL, 'none'), (9, '')) AS v(key, name)";

#[tokio::test]
async fn small_local_tables_go_to_the_server() {
    let queries = [
        format!("SELECT name, count(*) FROM l JOIN {LOCAL} ON n = key GROUP BY name ORDER BY name"),
        format!("SELECT id, key, name FROM l FULL JOIN {LOCAL} ON n = key ORDER BY id, key, name"),
        format!("SELECT id FROM l WHERE NOT EXISTS (SELECT 1 FROM {LOCAL} WHERE key = n) ORDER BY id"),
        format!("SELECT count(*) FROM l WHERE k < (SELECT max(key) - 7 FROM {LOCAL})"),
    ];
    check("DataSource", &queries.each_ref().map(String::as_str)).await;
}

crate::support::on_each_release!(signed_local_keys_meet_any_unsigned_key);

async fn signed_local_keys_meet_any_unsigned_key(db: crate::support::Scratch) {
    let keys = "SELECT number % 2 ? bitNot(number) : number AS id FROM numbers(1000)";
    db.run(&format!("CREATE TABLE t ENGINE = MergeTree ORDER BY id AS {keys}")).await;
    let ctx = session_at(&db.url("default", "setting.transform_null_in=1"), TableOptions::default()).await;
    set_up(&ctx);
    let sql = "SELECT n FROM (VALUES (2), (-2)) AS v(n) LEFT ANTI JOIN t ON n = id";
    assert_eq!(rows(&ctx, sql).await, "-2");
}

#[tokio::test]
async fn local_rows_can_be_kept_on_the_machine() {
    let db = with_tables().await;
    let ctx = session_at(&db.url("default", ""), TableOptions::default().send_local_rows(false)).await;
    set_up(&ctx);
    let sql = format!("SELECT count(*) FROM l JOIN {LOCAL} ON n = key");
    let plan = explain(&ctx, &sql).await;
    assert!(plan.contains("HashJoinExec") && !plan.contains("dynamic_filters"), "{plan}");
    assert!(plan.contains("Inner Join: sending local rows is forbidden"), "{plan}");
    assert_eq!(rows(&ctx, &sql).await, "2");
}

#[tokio::test]
async fn local_rows_that_are_not_sent_say_why() {
    let db = with_tables().await;
    let ctx = session_at(&db.url("default", ""), TableOptions::default().send_local_rows(true)).await;
    set_up(&ctx);
    for (local, why) in [
        ("SELECT value AS key, 1 AS x FROM range(200000)", "too many rows or bytes"),
        (
            "SELECT value AS key, make_time(1, 2, value) AS x FROM range(3)",
            "a local column of this type cannot be sent",
        ),
    ] {
        let plan = explain(&ctx, &format!("SELECT id, x FROM l JOIN ({local}) ON n = key")).await;
        assert!(plan.contains(why) && !plan.contains("_rows_"), "{plan}");
    }
}

#[tokio::test]
async fn the_servers_functions_and_json_paths() {
    let db = with_tables().await;
    db.run(r#"CREATE VIEW docs AS SELECT materialize('{"a": {"b": [7, "x"]}, "c": null}') AS raw"#).await;
    let ctx = session(&db.url("default", ""), true).await;
    Client::connect(db.url("default", "").as_str()).await.unwrap().add_functions(&ctx).await.unwrap();
    assert_eq!(rows(&ctx, "SELECT uniqExact(k), argMax(s, d) FROM l").await, "3,a");
    assert_eq!(rows(&ctx, "SELECT id FROM l WHERE hasToken(s, 'a') AND id > 1").await, "4");
    assert_eq!(rows(&ctx, "SELECT raw->'a'->'b'->>1, raw->>'c', raw->>'none' FROM docs").await, "x,NULL,NULL");
    assert_fails(&ctx, "SELECT cityHash64(column1) FROM (VALUES (1))", "runs only on ClickHouse").await;
}

#[tokio::test]
async fn final_follows_a_table() {
    let db = with_tables().await;
    db.run("CREATE TABLE v (k UInt8, n UInt8) ENGINE = ReplacingMergeTree ORDER BY k").await;
    for statement in ["SYSTEM STOP MERGES v", "INSERT INTO v VALUES (1, 1)", "INSERT INTO v VALUES (1, 2)"] {
        db.run(statement).await;
    }
    let ctx = session(&db.url("default", ""), true).await;
    let state = ctx.state();
    let plan =
        state.statement_to_plan(parse_sql("SELECT n FROM v AS a FINAL").unwrap().remove(0).unwrap()).await.unwrap();
    ctx.register_table("latest", ctx.execute_logical_plan(plan).await.unwrap().into_view()).unwrap();
    assert_eq!(rows(&ctx, "SELECT n FROM latest").await, "2");
    assert_eq!(rows(&ctx, "SELECT count(*) FROM v").await, "2");
}

#[tokio::test]
async fn pushdown_loses_no_cast_that_changes_the_answer() {
    let db = with_tables().await;
    db.run("CREATE TABLE times ENGINE = Memory AS SELECT toInt32(number) AS id, toDateTime(number, 'UTC') AS at FROM numbers(3)").await;
    for (cast, table, bounds, expected) in [
        ("CAST(d AS BIGINT)", "l", "id - id AND 1", "1;3"),
        ("CAST(d AS DECIMAL(9, 0))", "l", "id - id AND 1", "1;3"),
        ("TRY_CAST(id AS TINYINT)", "r", "11 AND 100 OR c > 50", "11;12"),
        (
            "CAST(at AS TIMESTAMP)",
            "times",
            "TIMESTAMP '1970-01-01 00:00:00.5' AND TIMESTAMP '1970-01-01 00:00:01.5'",
            "1",
        ),
    ] {
        let sql = format!("SELECT id FROM (SELECT id, {cast} AS c FROM {table}) WHERE c BETWEEN {bounds} ORDER BY id");
        for pushdown in [false, true] {
            assert_eq!(
                rows(&session(&db.url("default", ""), pushdown).await, &sql).await,
                expected,
                "{pushdown}: {sql}"
            );
        }
    }
}

#[tokio::test]
async fn field_access_beneath_joins_is_planned() {
    let sql = "SELECT count(a.t['x']) FROM l a FULL JOIN l b ON a.id = b.id WHERE b.t['y'] LIKE 'p' AND CAST(NULL AS BOOLEAN)";
    assert_eq!(rows(&session(&with_tables().await.url("default", ""), true).await, sql).await, "0");
}
