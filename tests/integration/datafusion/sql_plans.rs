//! Subqueries, joins, set operations and sorts give SQL's rows, with pushdown and without.

use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{Pushdown, parse_sql};

use super::plans::session;
use super::{assert_fails, rows, text_of};
use crate::support::{Scratch, on_each_release, scratch};

on_each_release!(
    subqueries_know_null,
    correlated_subqueries_see_their_own_rows,
    using_merges_its_key,
    set_operations_count,
    sorts_and_pages_hold,
    joins_match_null_beside_a_condition,
    fields_leave_their_neighbours_alone,
    keys_stand_beside_their_casts,
    a_key_that_a_join_repeats_is_not_unique,
);

const TABLES: [&str; 6] = [
    "CREATE TABLE a (id Int64, k Nullable(Int64), x Int64) ENGINE = MergeTree ORDER BY id",
    "INSERT INTO a VALUES (1, 1, 10), (2, 2, 20), (3, 2, 20), (4, NULL, 30)",
    "CREATE TABLE b (k Nullable(Int64), y Int64) ENGINE = MergeTree ORDER BY y",
    "INSERT INTO b VALUES (2, 5), (3, 6), (NULL, 7)",
    "CREATE TABLE floats (k Int64, f Float64) ENGINE = Memory",
    "INSERT INTO floats VALUES (1, nan), (1, 1), (2, 1), (2, nan), (3, -inf)",
];

/// One with pushdown, and one without.
async fn sessions(db: &Scratch) -> [SessionContext; 2] {
    for statement in TABLES {
        db.run(statement).await;
    }
    let url = db.url("default", "");
    [session(&url, true).await, session(&url, false).await]
}

async fn check(sessions: &[SessionContext], cases: &[(&str, &str)]) {
    for ctx in sessions {
        for (sql, expected) in cases {
            assert_eq!(rows(ctx, sql).await, *expected, "{sql}");
        }
    }
}

/// As the command and Python plan a statement.
async fn check_parsed(sessions: &[SessionContext], cases: &[(&str, &str)]) {
    for ctx in sessions {
        for (sql, expected) in cases {
            let plan = ctx.state().statement_to_plan(parse_sql(sql).unwrap().remove(0).unwrap()).await.expect(sql);
            let frame = ctx.execute_logical_plan(plan).await.unwrap();
            assert_eq!(text_of(&frame.collect().await.expect(sql)), *expected, "{sql}");
        }
    }
}

/// Each test as a value of the four rows of `a`, and as a filter on its own, negated and under `OR`.
async fn check_tests(sessions: &[SessionContext], cases: &[(&str, &str)]) {
    for (test, truths) in cases {
        let ids = |wanted: &str| {
            let kept = truths.split(';').zip(1..).filter(|(truth, _)| *truth == wanted);
            kept.map(|(_, id)| id.to_string()).collect::<Vec<_>>().join(";")
        };
        let filtered = |filter: String| format!("SELECT id FROM a WHERE {filter} ORDER BY id");
        let queries = [
            (format!("SELECT {test} AS truth FROM a ORDER BY id"), truths.to_string()),
            (filtered(test.to_string()), ids("true")),
            (filtered(format!("NOT ({test})")), ids("false")),
            (filtered(format!("id = 0 OR NOT ({test})")), ids("false")),
            (filtered(format!("({test}) IS NULL")), ids("NULL")),
        ];
        for (sql, expected) in &queries {
            check(sessions, &[(sql, expected)]).await;
        }
    }
}

async fn subqueries_know_null(db: Scratch) {
    let sessions = sessions(&db).await;
    let tests = [
        ("k IN (SELECT k FROM b)", "NULL;true;true;NULL"),
        ("k NOT IN (SELECT k FROM b WHERE y < 7)", "true;false;false;NULL"),
        ("k NOT IN (SELECT k FROM b WHERE y > 9)", "true;true;true;true"),
        ("9 NOT IN (SELECT k FROM b)", "NULL;NULL;NULL;NULL"),
        ("k > ANY (SELECT k - 1 FROM b)", "NULL;true;true;NULL"),
        ("k >= ALL (SELECT k FROM b WHERE y = 5)", "false;true;true;NULL"),
        ("k = ALL (SELECT k FROM b WHERE y > 9)", "true;true;true;true"),
        ("k NOT IN (SELECT b.k FROM b WHERE y = id + 4)", "true;true;NULL;true"),
    ];
    check_tests(&sessions, &tests).await;
    let cases = [
        ("SELECT (SELECT y FROM b WHERE y > 9) IS NULL", "true"),
        ("SELECT (SELECT substr('apple', 2) FROM b WHERE y > 9) IS NULL", "true"),
        ("SELECT (SELECT y IS NULL FROM b WHERE y > 9) IS NULL", "true"),
        ("SELECT (SELECT CASE WHEN true THEN y END FROM b WHERE y > 9) FROM a WHERE id = 1", "NULL"),
        ("SELECT (SELECT 1 FROM b WHERE y > 9) IS NULL", "true"),
        ("SELECT sum(CASE WHEN x > ANY (SELECT max(y) FROM b WHERE b.k = a.k) THEN 1 ELSE 0 END) FROM a", "2"),
        ("SELECT * FROM (SELECT min(x) FROM a) WHERE 1 >= (SELECT max(y) FROM b WHERE y > 9)", ""),
        ("SELECT count(*) FROM a GROUP BY ROLLUP (k) HAVING 1 >= (SELECT max(y) FROM b WHERE y > 9)", ""),
        ("SELECT k FROM a GROUP BY k HAVING (k IN (SELECT k FROM b)) IS NULL ORDER BY k", "1;NULL"),
    ];
    check(&sessions, &cases).await;
    let rows = [
        ("SELECT (k, x) IN (SELECT k, y * 4 FROM b) AS truth FROM a ORDER BY id", "false;true;true;false"),
        ("SELECT id FROM a WHERE (k, x) NOT IN (SELECT k, 10 FROM b) ORDER BY id", "2;3;4"),
    ];
    check_parsed(&sessions, &rows).await;
}

async fn correlated_subqueries_see_their_own_rows(db: Scratch) {
    let sessions = sessions(&db).await;
    let tests = [
        ("EXISTS (SELECT max(y) FROM b WHERE b.k = a.k)", "true;true;true;true"),
        ("EXISTS (SELECT 1 FROM b WHERE b.k = a.k HAVING count(*) = 0)", "true;false;false;true"),
        ("0 IN (SELECT count(*) FROM b WHERE b.k = a.k)", "true;false;false;true"),
        ("x > ALL (SELECT max(y) FROM b WHERE b.k = a.k)", "NULL;true;true;NULL"),
        ("EXISTS (SELECT 1 FROM b WHERE b.k > a.k LIMIT 1 OFFSET 1)", "true;false;false;false"),
    ];
    check_tests(&sessions, &tests).await;
    let cases = [
        ("SELECT (SELECT count(*) FROM b WHERE b.k > a.k) FROM a ORDER BY id", "2;1;1;0"),
        ("SELECT (SELECT y FROM b WHERE b.k >= a.k ORDER BY y DESC LIMIT 1) AS top FROM a ORDER BY id", "6;6;6;NULL"),
        ("SELECT (SELECT y + x FROM b WHERE b.k = a.k) AS v FROM a ORDER BY id", "NULL;25;25;NULL"),
        ("SELECT id FROM a ORDER BY (SELECT count(*) FROM b WHERE b.k = a.k) DESC, id", "2;3;1;4"),
        ("SELECT n FROM a, LATERAL (SELECT count(*) AS n FROM b WHERE b.k = a.k) c ORDER BY id", "0;1;1;0"),
    ];
    check(&sessions, &cases).await;
    for ctx in &sessions {
        assert_fails(ctx, "SELECT (SELECT x FROM a WHERE a.k = b.k) FROM b", "more than one row").await;
        rows(ctx, "PREPARE p(BIGINT) AS SELECT count(*) FROM a WHERE id = $1 OR k NOT IN (SELECT k FROM b)").await;
        assert_eq!(rows(ctx, "EXECUTE p(2)").await, "1");
    }
}

async fn using_merges_its_key(db: Scratch) {
    let sessions = sessions(&db).await;
    let cases = [
        (
            "SELECT count(*) FROM (SELECT k, y AS x FROM b) AS r RIGHT JOIN (SELECT k, x FROM a WHERE x > 0) AS l \
             USING (k) WHERE l.x > coalesce(r.x, 100)",
            "2",
        ),
        ("SELECT k FROM a RIGHT JOIN b USING (k) ORDER BY y", "2;2;3;NULL"),
        ("SELECT k FROM a NATURAL FULL JOIN b ORDER BY k", "1;2;2;3;NULL;NULL"),
        ("SELECT a.k AS l, b.k AS r FROM a FULL JOIN b USING (k) WHERE y = 6", "NULL,3"),
        ("SELECT * FROM a FULL JOIN b USING (k) WHERE y = 6", "NULL,3,NULL,6"),
        ("SELECT a.* FROM a FULL JOIN b USING (k) WHERE y = 6", "NULL,NULL,NULL"),
        ("SELECT k, count(*) FROM a FULL JOIN b USING (k) GROUP BY k ORDER BY k", "1,1;2,2;3,1;NULL,2"),
        ("SELECT count(*) FROM (SELECT DISTINCT a.k, b.k FROM a FULL JOIN b USING (k))", "4"),
        ("SELECT count(*) FROM a FULL JOIN b USING (k) JOIN b c USING (k)", "3"),
    ];
    check(&sessions, &cases).await;
    check_parsed(&sessions, &cases).await;
    let twice = "SELECT count(k) AS merged, count(a.k) AS own FROM a FULL JOIN b USING (k)";
    let cases = [
        ("SELECT k, a.k, b.k FROM a FULL JOIN b USING (k) WHERE k = 3", "3,NULL,3"),
        ("SELECT * FROM b z LEFT JOIN a USING (k) WHERE y = 6", "3,6,NULL,NULL"),
        ("SELECT k FROM a FULL JOIN b USING (k) FULL JOIN floats USING (k) WHERE f < 0", "3"),
        ("SELECT y FROM b WHERE 3 IN (SELECT k FROM a FULL JOIN b c USING (k)) ORDER BY y", "5;6;7"),
        ("SELECT y FROM a FULL JOIN b USING (k) WHERE EXISTS (SELECT 1 FROM (SELECT 3 AS c) WHERE c = k)", "6"),
        (twice, "4,3"),
    ];
    check_parsed(&sessions, &cases).await;
    assert_fails(&sessions[0], twice, "the key `k` of USING").await;
}

async fn set_operations_count(db: Scratch) {
    let cases = [
        ("SELECT k FROM a EXCEPT ALL SELECT k FROM b ORDER BY 1", "1;2"),
        ("SELECT k FROM a INTERSECT ALL SELECT k FROM b ORDER BY 1", "2;NULL"),
        ("SELECT k, x FROM a INTERSECT ALL SELECT k, x FROM a WHERE id > 1 ORDER BY 1", "2,20;2,20;NULL,30"),
        ("SELECT k FROM a EXCEPT ALL SELECT k FROM a INTERSECT SELECT CAST(k AS INT) FROM b ORDER BY 1", "1;2"),
        ("SELECT count(*) FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k JOIN b c ON b.y = c.y", "3"),
        ("SELECT count(*) FROM a JOIN b ON a.k = b.k JOIN b c ON b.y IS NOT DISTINCT FROM c.y", "2"),
    ];
    check(&sessions(&db).await, &cases).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_alias_is_not_taken_for_a_cast_key_of_its_name() {
    let grouped = "SELECT CAST(x AS INT) AS d, max(-x) AS x FROM a GROUP BY 1 ORDER BY";
    let texts = ["x", "2", "max(-x)"].map(|key| format!("{grouped} {key}"));
    let cases = texts.each_ref().map(|sql| (sql.as_str(), "30,-30;20,-20;10,-10"));
    check_parsed(&sessions(&scratch().await).await, &cases).await;
}

async fn sorts_and_pages_hold(db: Scratch) {
    let unnested = "(SELECT k, unnest([1, 2]) AS u FROM (SELECT k FROM b GROUP BY k))";
    let distinct = format!("SELECT count(*) FROM (SELECT DISTINCT k, u FROM {unnested})");
    let grouped = format!("SELECT count(*) FROM {unnested} AS s GROUP BY k");
    let cases = [
        ("SELECT id FROM (SELECT id, k FROM a ORDER BY id LIMIT 2 OFFSET 1) ORDER BY id, k", "2;3"),
        (
            "SELECT CAST(k AS BOOLEAN) AS p, x > 10 AS q FROM (SELECT k, max(x) AS x FROM a GROUP BY k) AS s \
             WHERE k IS NOT NULL GROUP BY ROLLUP (CAST(k AS BOOLEAN), x > 10) ORDER BY p, q DESC",
            "true,NULL;true,true;true,false;NULL,NULL",
        ),
        (
            "SELECT sum(x) FROM (SELECT k, max(x) OVER (PARTITION BY id) AS x FROM a ORDER BY k DESC OFFSET 2) AS s \
             HAVING EXISTS (SELECT 1 FROM b WHERE k = 2)",
            "30",
        ),
        ("SELECT sum(x) FROM (SELECT x FROM a ORDER BY k DESC NULLS FIRST OFFSET 2)", "30"),
        (
            "SELECT CAST(t AS TIME) AS c FROM (SELECT to_timestamp(x * 3600) AS t FROM a ORDER BY 1 LIMIT 9) ORDER BY c",
            "06:00:00;10:00:00;20:00:00;20:00:00",
        ),
        ("SELECT k FROM a WHERE k = 1 GROUP BY ROLLUP (k) ORDER BY k NULLS LAST", "1;NULL"),
        ("SELECT k FROM a WHERE k = 1 GROUP BY ROLLUP (k) ORDER BY k NULLS FIRST", "NULL;1"),
        ("SELECT id FROM a LEFT JOIN (SELECT k, 1 AS c FROM b) u ON a.k = u.k ORDER BY c, id", "2;3;1;4"),
        ("SELECT x FROM (SELECT k, max(x) AS x FROM a GROUP BY k) ORDER BY CAST(k AS BOOLEAN), x DESC", "20;10;30"),
        ("SELECT DISTINCT ON (k) id FROM a ORDER BY k, k, id DESC", "1;3;4"),
        ("SELECT DISTINCT f FROM floats ORDER BY f DESC LIMIT 2", "NaN;1.0"),
        ("SELECT min(f), max(f) FROM floats GROUP BY k ORDER BY k", "1.0,NaN;1.0,NaN;-inf,-inf"),
        (
            "SELECT count(*) FROM (SELECT 1 FROM (SELECT k, max(x) AS x FROM a GROUP BY k) s GROUP BY CAST(k AS BOOLEAN), x)",
            "3",
        ),
        (&distinct, "6"),
        (&grouped, "2;2;2"),
    ];
    check(&sessions(&db).await, &cases).await;
}

async fn joins_match_null_beside_a_condition(db: Scratch) {
    let count = |kind| {
        format!("SELECT count(*) FROM a {kind} JOIN b ON (a.k IS NOT DISTINCT FROM b.k) AND (id + 3 = y OR x = 30)")
    };
    let queries = ["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"].map(count);
    let cases = Vec::from_iter(queries.iter().map(String::as_str).zip(["2", "4", "3", "5", "2", "2"]));
    check(&sessions(&db).await, &cases).await;
}

async fn fields_leave_their_neighbours_alone(db: Scratch) {
    db.run("CREATE TABLE l (k Int64, t Tuple(x Nullable(Int64)), z Int64) ENGINE = MergeTree ORDER BY k").await;
    db.run("INSERT INTO l VALUES (1, tuple(5), 8), (2, tuple(20), 9)").await;
    let cases = [
        ("SELECT k, t['x'], t FROM (SELECT k + 100 AS k, t FROM l WHERE k < 2)", "101,5,{x: 5}"),
        (
            "SELECT k, max(t['x']) FROM (SELECT k * 2 AS k, t FROM (SELECT * FROM l LIMIT 5) a) b GROUP BY k ORDER BY k",
            "2,5;4,20",
        ),
        ("SELECT z, t['x'] FROM (SELECT * FROM l WHERE k > 1 LIMIT 5) a WHERE t['x'] > k", "9,20"),
        ("SELECT z FROM l r WHERE r.t['x'] NOT IN (SELECT y + 0 * k FROM b WHERE y < 7)", "9"),
        ("SELECT max(r.t['x'] + k) FROM l r RIGHT JOIN b USING (k)", "22"),
    ];
    check_parsed(&sessions(&db).await, &cases).await;
}

async fn keys_stand_beside_their_casts(db: Scratch) {
    let grouped = |call| {
        format!("SELECT x AS c0, CAST(x AS DOUBLE) AS c1, {call} FROM a WHERE x = 20 GROUP BY CAST(x AS DOUBLE), x")
    };
    let [rows, values] = ["count(*)", "count(DISTINCT k)"].map(grouped);
    let cases = [(&*rows, "20,20.0,2"), (&*values, "20,20.0,1")];
    check(&sessions(&db).await, &cases).await;
}

async fn a_key_that_a_join_repeats_is_not_unique(db: Scratch) {
    let sessions = sessions(&db).await;
    let joined = "(SELECT x FROM a GROUP BY x) u CROSS JOIN b";
    for pairs in [
        format!("SELECT x, y FROM {joined} GROUP BY x, y"),
        format!("SELECT DISTINCT x, y FROM {joined}"),
        format!("SELECT DISTINCT ON (x, y) x, y FROM {joined}"),
        "SELECT x, y FROM (SELECT x FROM a GROUP BY x) u FULL JOIN b ON x > y WHERE x > 0 GROUP BY x, y".to_owned(),
    ] {
        for (sql, expected) in [
            ("SELECT DISTINCT x FROM pairs ORDER BY x", "10;20;30"),
            ("SELECT count(*) FROM pairs GROUP BY x", "3;3;3"),
            ("SELECT count(*) FROM (SELECT x FROM pairs GROUP BY x, y) groups", "9"),
            ("SELECT y FROM pairs ORDER BY x, y DESC LIMIT 4", "7;6;5;7"),
            ("SELECT DISTINCT n FROM (SELECT count(*) OVER (ORDER BY x) AS n FROM pairs) w ORDER BY n", "3;6;9"),
            ("SELECT count(a.id) FROM a LEFT JOIN pairs ON a.x = pairs.x", "12"),
        ] {
            check(&sessions, &[(&format!("WITH pairs AS ({pairs}) {sql}"), expected)]).await;
        }
    }
    let cases = [
        (
            &*format!("SELECT count(*), sum(n) FROM (SELECT count(DISTINCT k) AS n FROM {joined} GROUP BY x, y) v"),
            "9,6",
        ),
        (
            "SELECT id FROM a WHERE 6 IN (SELECT sum(DISTINCT y) FROM b WHERE y > id GROUP BY y % 2) ORDER BY id",
            "1;2;3;4",
        ),
    ];
    check(&sessions, &cases).await;
}

#[tokio::test]
async fn repaired_plans_run_wholly_on_the_server() {
    let db = scratch().await;
    let [ctx, _] = sessions(&db).await;
    for sql in [
        "SELECT k NOT IN (SELECT b.k FROM b WHERE y = id + 4) FROM a",
        "SELECT id FROM a WHERE k > ALL (SELECT k FROM b)",
        "SELECT (SELECT count(*) FROM b WHERE b.k > a.k) FROM a",
        "SELECT (SELECT y FROM b WHERE b.k = a.k ORDER BY y LIMIT 1) FROM a",
        "SELECT (SELECT 1 FROM b WHERE y > 9) FROM a",
        "SELECT id FROM a WHERE x > (SELECT DISTINCT y + 1 FROM b WHERE k = 2)",
        "SELECT k FROM a FULL JOIN b USING (k)",
        "SELECT k FROM a EXCEPT ALL SELECT k FROM b",
    ] {
        let plan = ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
        let pushdown = Pushdown::of(plan.as_ref());
        assert!(pushdown.queries.len() == 1 && pushdown.local_steps.is_empty(), "{sql}\n{pushdown:?}");
    }
}

#[tokio::test]
async fn a_join_on_maps_is_answered() {
    let db = scratch().await;
    db.run("CREATE TABLE m ENGINE = Memory AS SELECT map('a', number) AS m FROM numbers(3)").await;
    let ctx = session(&db.url("default", ""), true).await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM m a JOIN m b ON a.m = b.m").await, "3");
}

#[tokio::test]
async fn a_join_finds_negative_zero_in_parquet() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("zeros.parquet").display().to_string();
    let ctx = SessionContext::new();
    arrowhouse::datafusion::set_up(&ctx);
    rows(&ctx, "SET datafusion.execution.parquet.pushdown_filters = true").await;
    rows(&ctx, &format!("COPY (SELECT CAST('-0' AS DOUBLE) AS f FROM generate_series(1, 400)) TO '{file}'")).await;
    rows(&ctx, &format!("CREATE EXTERNAL TABLE zeros STORED AS PARQUET LOCATION '{file}'")).await;
    rows(&ctx, "CREATE TABLE zero AS SELECT CAST(0 AS DOUBLE) AS g").await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM zero JOIN zeros ON f = g").await, "400");
}
