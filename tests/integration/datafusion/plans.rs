//! Whole plans: where they run, and that the answer is the one without pushdown.

use arrowhouse::Client;
use arrowhouse::datafusion::physical_plan::displayable;
use arrowhouse::datafusion::prelude::{SessionContext, col};
use arrowhouse::datafusion::{Pushdown, TableOptions, set_up};

use super::{assert_fails, explain, rows, session_at, try_rows};
use crate::support::{LONG_TERM, NEWEST, Scratch, on_each_release, scratch, scratch_on, server_of, show};

const TABLES: [&str; 6] = [
    "CREATE TABLE l (id Int32, k Int32, n Nullable(Int32), s LowCardinality(String), f Float64, d Decimal(9, 2), \
     e Enum8('z' = 1, 'a' = 2), b Bool, a Array(Int32), t Tuple(x Int32, y String)) ENGINE = MergeTree ORDER BY id",
    "INSERT INTO l VALUES (1, 1, 1, 'a', nan, 1.1, 'z', true, [1], (1, 'p')), (2, 2, NULL, 'b', 0, -2.55, 'a', false, [], (2, 'q')), \
     (3, 0, 0, '', -0., 0.01, 'a', true, [1], (1, 'r')), (4, 1, 4, 'a', -inf, 9999999.99, 'z', true, [0], (0, ''))",
    "CREATE TABLE r (id Int64, k Int32, n Nullable(Int32), s String, f Float64, d Decimal(38, 2), b Nullable(Bool), _c0 UInt8) \
     ENGINE = MergeTree ORDER BY id",
    "INSERT INTO r VALUES (10, 1, 1, 'a', nan, 1.1, true, 0), (11, 1, NULL, 'z', 0, 5, NULL, 1), (12, 0, 0, '', 1.5, -7, false, 2), \
     (9223372036854775807, 5, 5, 'y', -0., 0, NULL, 3)",
    "CREATE TABLE nothing AS r",
    "CREATE VIEW seen AS SELECT id, k FROM l",
];

pub(super) async fn with_tables() -> Scratch {
    tables_in(scratch().await).await
}

async fn tables_in(db: Scratch) -> Scratch {
    for statement in TABLES {
        db.run(statement).await;
    }
    db
}

pub(super) async fn session(url: &str, pushdown: bool) -> SessionContext {
    let ctx = session_at(url, TableOptions::default().pushdown(pushdown)).await;
    set_up(&ctx);
    ctx
}

/// The operators that do work in DataFusion, and the scans, from the top.
async fn operators(ctx: &SessionContext, sql: &str) -> String {
    let plan = ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
    let text = displayable(plan.as_ref()).indent(false).to_string();
    let names = text.lines().filter_map(|line| Some(line.trim().split_once("Exec")?.0));
    let moves_rows = ["Projection", "Cooperative", "Repartition", "CoalescePartitions", "SortPreservingMerge"];
    names.filter(|name| !moves_rows.contains(name)).collect::<Vec<_>>().join(" ")
}

/// Each query must leave DataFusion these operators, and give each user the rows that it gives without pushdown.
///
/// A long-term release may keep a step local, if it says that the release, or an odd setting on it, is the reason.
pub(super) async fn check(expected: &str, queries: &[&str]) {
    for release in [NEWEST, LONG_TERM[0], LONG_TERM[1]] {
        check_on(&tables_in(scratch_on(server_of(release)).await).await, expected, queries).await;
    }
}

async fn check_on(db: &Scratch, expected: &str, queries: &[&str]) {
    let oracle = session(&db.url("default", ""), false).await;
    let mut failures = Vec::new();
    for user in ["default", "odd"] {
        let ctx = session(&db.url(user, ""), true).await;
        for sql in queries {
            let want = Ok(rows(&oracle, sql).await);
            let (got, left) =
                (try_rows(&ctx, sql).await.map_err(|error| error.to_string()), operators(&ctx, sql).await);
            let is_excused = |plan: String| {
                plan.contains("it needs ClickHouse")
                    || (user == "odd" && plan.contains("a setting makes the server refuse"))
            };
            let is_gated = db.release() < (26, 0) && left != expected && is_excused(explain(&ctx, sql).await);
            if got != want || (left != expected && !is_gated) {
                failures.push(format!("{user}: {sql}\nwant {want:?}\ngot  {got:?}\nin   {left}"));
            }
        }
    }
    assert!(failures.is_empty(), "{:?}: {}", db.release(), failures.join("\n\n"));
}

#[tokio::test]
async fn aggregates() {
    let queries = [
        "SELECT count(*), count(n), count(DISTINCT s), sum(k), sum(d), avg(d), avg(k), min(e), max(s), min(b) FROM l",
        "SELECT count(*), count(DISTINCT s), sum(k), avg(d), avg(k), min(s), max(f), bool_and(b) FROM nothing",
        "SELECT min(f), max(f), max(f) FILTER (WHERE id IN (2, 3)), min(f) FILTER (WHERE id IN (2, 3)) FROM l",
        "SELECT sum(id), min(id + 1), sum(DISTINCT k), avg(d), bool_or(b) FROM r",
        "SELECT k, sum(n) FILTER (WHERE id > 3), count(*) FILTER (WHERE b), avg(d) FILTER (WHERE n > 1) FROM l GROUP BY k ORDER BY k",
        "SELECT s, count(DISTINCT n) FROM l GROUP BY s HAVING count(DISTINCT n) < 2 ORDER BY s",
        "SELECT f, count(*) FROM l GROUP BY f ORDER BY f",
        "SELECT min(id) FROM l GROUP BY a, e ORDER BY 1",
        "SELECT k, 2 AS two, count(*) FROM l GROUP BY k, two ORDER BY k",
        "SELECT DISTINCT n, b FROM r ORDER BY n",
        "SELECT count(*) FROM (SELECT sum(k) FROM nothing GROUP BY s)",
        "SELECT max(c) - min(c) FROM (SELECT count(*) AS c FROM seen GROUP BY k)",
    ];
    check("DataSource", &queries).await;
}

#[tokio::test]
async fn sorts_and_slices() {
    let queries = [
        "SELECT id FROM l ORDER BY f",
        "SELECT id FROM l ORDER BY e, n DESC LIMIT 3",
        "SELECT id, a FROM l ORDER BY n NULLS FIRST LIMIT 2 OFFSET 1",
        "SELECT _c0 FROM r ORDER BY id + 1 OFFSET 1",
        "SELECT id * 2 FROM (SELECT * FROM l ORDER BY d DESC LIMIT 3) WHERE k > 0",
        "SELECT id FROM (SELECT * FROM l ORDER BY d LIMIT 3) ORDER BY s DESC LIMIT 2",
        "SELECT sum(id) FROM (SELECT id FROM l ORDER BY d LIMIT 2)",
    ];
    check("DataSource", &queries).await;
}

#[tokio::test]
async fn joins() {
    let conditions = [
        "l.k = r.k",
        "l.n = r.n AND l.id + 8 < r.id",
        "l.n IS NOT DISTINCT FROM r.n",
        "l.f = r.f",
        "l.e = r.s AND l.d = r.d",
        "l.k > r.k",
        "l.id = r._c0 OR l.s = r.s",
    ];
    let kinds = [
        ("INNER", "l.id, r.id, r.s"),
        ("LEFT", "l.id, r.id, r.s"),
        ("RIGHT", "l.id, r.id, l.e, l.s"),
        ("FULL", "l.id, r.id, l.b"),
        ("LEFT SEMI", "l.id, l.s"),
        ("LEFT ANTI", "l.id, l.s"),
        ("RIGHT SEMI", "r.id, r.s"),
        ("RIGHT ANTI", "r.id, r.s"),
    ];
    let join = |(kind, columns), on| format!("SELECT {columns} FROM l {kind} JOIN r ON {on} ORDER BY 1, 2");
    let queries: Vec<_> = kinds.into_iter().flat_map(|kind| conditions.map(|on| join(kind, on))).collect();
    check("DataSource", &queries.iter().map(String::as_str).collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn subqueries_and_unions() {
    let queries = [
        "SELECT count(*) FROM l, r, seen",
        "SELECT l.id, c FROM l LEFT JOIN (SELECT k, 5 AS c FROM r GROUP BY k) x ON l.k = x.k ORDER BY 1",
        "SELECT id FROM l WHERE n IN (SELECT n FROM r) ORDER BY id",
        "SELECT id FROM l WHERE k NOT IN (SELECT n FROM r) ORDER BY id",
        "SELECT id FROM l WHERE n NOT IN (SELECT k FROM r) ORDER BY id",
        "SELECT id FROM l WHERE n NOT IN (SELECT n FROM nothing) ORDER BY id",
        "SELECT id FROM l WHERE id = 2 OR EXISTS (SELECT 1 FROM r WHERE r.n = l.n) ORDER BY id",
        "SELECT id FROM l WHERE id = 2 OR EXISTS (SELECT 1 FROM r WHERE r.k = l.k AND r._c0 >= l.id) ORDER BY id",
        "SELECT id, (SELECT n FROM l WHERE id = 9), (SELECT e FROM l WHERE id = 1) FROM r ORDER BY id",
        "SELECT id FROM r WHERE s = (SELECT s FROM l WHERE id = 9) OR id = 10",
        "SELECT id FROM l WHERE d > (SELECT avg(d) FROM r) ORDER BY id",
        "SELECT id, (SELECT count(*) FROM r WHERE r.k = l.k) FROM l ORDER BY id",
        "SELECT e, b FROM l UNION ALL SELECT s, b FROM r ORDER BY 1, 2",
        "SELECT id, 0.0 FROM l UNION ALL SELECT id, -0.0 FROM r ORDER BY 1",
        "SELECT d, n FROM l UNION SELECT d, k FROM r ORDER BY 1, 2",
        "SELECT * FROM (SELECT n FROM l INTERSECT SELECT n FROM r) ORDER BY 1",
        "SELECT * FROM (SELECT n FROM l EXCEPT SELECT n FROM r) ORDER BY 1",
    ];
    check("DataSource", &queries).await;
}

#[tokio::test]
async fn what_lies_under_a_local_step_is_still_pushed() {
    let grouped = "(SELECT s, count(*) AS c FROM l GROUP BY s)";
    check("Aggregate Aggregate DataSource", &[&format!("SELECT bit_xor(c) FROM {grouped}")]).await;
    let filtered = format!("SELECT s FROM {grouped} WHERE c > 1 AND levenshtein(s, CAST(c AS VARCHAR)) = 1");
    check("Filter DataSource", &[&filtered]).await;

    let db = with_tables().await;
    let ctx = session(&db.url("default", ""), true).await;
    let plan = explain(&ctx, &filtered).await;
    assert!(plan.split("sql=").nth(1).unwrap().contains(">= 2"), "{plan}");
    let plan = explain(&ctx, "SELECT levenshtein(t['y'], s) FROM l").await;
    assert!(!plan.contains("`t` AS"), "{plan}");
    assert_eq!(rows(&ctx, "SELECT levenshtein(t['y'], 'q'), t['x'] FROM l WHERE id = 2").await, "0,2");
    let look_alikes = "SELECT (SELECT max(k) FROM l WHERE id < 2), (SELECT max(k) AS m FROM l WHERE id < 3)";
    assert_eq!(rows(&ctx, look_alikes).await, "1,2");
    let arrays = "SELECT r.id, a FROM r LEFT JOIN l ON l.id = r.k WHERE _c0 IN (0, 2) ORDER BY 1";
    assert_eq!(rows(&ctx, arrays).await, "10,[1];12,NULL");
    assert_fails(&ctx, "SELECT id, (SELECT k FROM r) FROM l", "more than one row").await;
}

#[tokio::test]
async fn only_tables_of_one_user_share_a_query() {
    let db = with_tables().await;
    let ctx = session(&db.url("default", ""), true).await;
    set_up(&ctx);
    for (user, scans) in [("default", 1), ("reader", 2)] {
        let client = Client::connect(db.url(user, "")).await.unwrap();
        ctx.register_table(format!("r_{user}"), client.table("r").await.unwrap()).unwrap();
        let sql = format!("SELECT count(*) FROM l JOIN r_{user} USING (k)");
        assert_eq!(operators(&ctx, &sql).await.matches("DataSource").count(), scans);
        assert_eq!(rows(&ctx, &sql).await, "5");
    }
}

#[tokio::test]
async fn settings_and_limits_of_the_server_keep_steps_local() {
    let db = with_tables().await;
    let ctx = session(&db.url("default", "setting.empty_result_for_aggregation_by_empty_set=1"), true).await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM nothing").await, "0");
    let ctx = session(&db.url("default", "setting.join_algorithm=full_sorting_merge"), true).await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM l LEFT JOIN r ON l.k > r.k").await, "6");
}

#[tokio::test]
async fn a_plan_deeper_than_the_server_allows_is_pushed_in_part() {
    let db = with_tables().await;
    let ctx = session(&db.url("default", ""), true).await;
    let mut frame = ctx.sql("SELECT id FROM l").await.unwrap();
    for level in 0..55 {
        frame = frame.sort(vec![col("id").sort(level % 2 == 0, false)]).unwrap().limit(0, Some(100 - level)).unwrap();
    }
    assert_eq!(show(&frame.collect().await.unwrap()), "1\n2\n3\n4");
}

#[tokio::test]
async fn an_insert_runs_a_pushed_plan_and_keeps_defaults() {
    let db = with_tables().await;
    db.run("CREATE TABLE totals (k Int32, c Int64, note String DEFAULT 'x') ENGINE = MergeTree ORDER BY k").await;
    let ctx = session(&db.url("default", ""), true).await;
    let insert = "INSERT INTO totals (k, c) SELECT k, count(*) FROM l GROUP BY k";
    assert!(explain(&ctx, insert).await.contains("GROUP BY"));
    assert_eq!(rows(&ctx, insert).await, "3");
    assert_eq!(db.text("SELECT sum(c), min(note) FROM totals").await, "4\tx");
}

#[tokio::test]
async fn a_type_that_changed_after_planning_is_an_error() {
    let db = with_tables().await;
    let ctx = session(&db.url("default", ""), true).await;
    let planned = ctx.sql("SELECT max(k) FROM r").await.unwrap();
    db.run("ALTER TABLE r MODIFY COLUMN k String").await;
    let error = planned.collect().await.unwrap_err().to_string();
    assert!(error.contains("changed"), "{error}");
}

#[tokio::test]
async fn each_local_step_says_why() {
    let db = with_tables().await;
    let ctx = session(&db.url("default", ""), true).await;
    let sql = "SELECT k, count(*) AS c FROM l WHERE id > 1 AND levenshtein(s, 'a') = 1 GROUP BY k";
    let pushdown = Pushdown::of(ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap().as_ref());
    let [query] = &pushdown.queries[..] else { panic!("{pushdown:?}") };
    assert!(query.contains("\nWHERE _t.`id` >= 2"), "{query}");
    let (cause, above) = pushdown.local_steps.split_last().unwrap();
    assert!(
        cause.step.starts_with("Filter") && cause.expression.as_ref().unwrap().starts_with("levenshtein("),
        "{cause:?}"
    );
    assert!(
        above.iter().any(|step| step.step.starts_with("Aggregate") && step.reason == "its input is local"),
        "{above:?}"
    );
    for explained in [explain(&ctx, sql).await, explain(&ctx, &format!("ANALYZE {sql}")).await] {
        assert!(explained.contains(&format!("-- stays local: {cause}")), "{explained}");
    }
}

#[tokio::test]
async fn views_and_distributed_tables_have_estimates() {
    let db = with_tables().await;
    db.run(&format!("CREATE TABLE far AS remote('127.0.0.1:{}', {}.l)", db.server.port(), db.database)).await;
    let ctx = session(&db.url("default", ""), true).await;
    for table in ["seen", "far"] {
        let plan = ctx.sql(&format!("SELECT id FROM {table}")).await.unwrap().create_physical_plan().await.unwrap();
        let shown = displayable(plan.as_ref()).set_show_statistics(true).indent(false).to_string();
        assert!(shown.contains("Rows=Inexact(4)"), "{shown}");
    }
}

on_each_release!(lists_beside_computed_values_reach_shards_and_scalar_subqueries);

async fn lists_beside_computed_values_reach_shards_and_scalar_subqueries(db: Scratch) {
    let db = tables_in(db).await;
    db.run(&format!("CREATE TABLE far AS remote('127.0.0.1:{}', {}.l)", db.server.port(), db.database)).await;
    let ctx = session(&db.url("default", "setting.prefer_localhost_replica=0"), true).await;
    let day = "date_part('day', to_timestamp_seconds(n * 86400))";
    for (filter, sum) in [
        (format!("{day} IN (1, 2, 7, 8)"), "4"),
        (format!("{day} NOT IN (1, 2, 7, 8)"), "4"),
        (format!("{day} IN (1, 2, 7)"), "4"),
        (format!("{day} NOT IN (1, 7, 8)"), "5"),
        ("CASE WHEN b THEN d ELSE CAST(7.5 AS DECIMAL(9, 2)) END IN (7.5, 0.01, 3, 4)".to_owned(), "5"),
    ] {
        for sql in [
            format!("SELECT sum(id) FROM far WHERE {filter}"),
            format!("SELECT (SELECT sum(id) FROM l WHERE {filter}) FROM l WHERE id = 1"),
        ] {
            assert_eq!(
                (rows(&ctx, &sql).await.as_str(), operators(&ctx, &sql).await.as_str()),
                (sum, "DataSource"),
                "{sql}"
            );
        }
    }
}

on_each_release!(aggregates_keep_the_rows_beside_a_null);

async fn aggregates_keep_the_rows_beside_a_null(db: Scratch) {
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY k SETTINGS allow_nullable_key = 1, index_granularity = 2 \
         AS SELECT nullIf(toInt32(number), 0) AS k, toInt32(number % 2) AS odd, 'x' AS s FROM numbers(6)",
    )
    .await;
    let ctx = session(&db.url("default", ""), true).await;
    Client::connect(db.url("default", "").as_str()).await.unwrap().add_functions(&ctx).await.unwrap();
    for (sql, expected) in [
        ("SELECT min(k), max(k) FROM t", "1,5"),
        ("SELECT max(k) FROM t", "5"),
        ("SELECT count(*) FROM t WHERE odd < (SELECT max(k) FROM t)", "6"),
        ("SELECT count(nullif(odd, k)) FROM t", "5"),
        ("SELECT count(DISTINCT nullif(odd, k)), count(*) FROM t WHERE k IS NULL", "1,1"),
        ("SELECT count(CASE WHEN k > 0 THEN NULL ELSE s END) FROM t", "1"),
        ("SELECT uniqExact(CASE WHEN k > 0 THEN NULL ELSE s END) FROM t", "1"),
        ("SELECT first_value(CASE WHEN k > 0 THEN NULL ELSE s END) IGNORE NULLS FROM t", "x"),
    ] {
        assert_eq!(rows(&ctx, sql).await, expected, "{sql}");
        assert_eq!(operators(&ctx, sql).await, "DataSource", "{sql}");
    }
}

on_each_release!(a_join_key_may_turn_out_constant);

async fn a_join_key_may_turn_out_constant(db: Scratch) {
    let db = tables_in(db).await;
    let ctx = session(&db.url("default", ""), true).await;
    let sql = "SELECT count(*) FROM l JOIN r ON (cardinality(l.a) IS NOT NULL) = (r.n IS NULL)";
    assert_eq!(rows(&ctx, sql).await, "4");
}
