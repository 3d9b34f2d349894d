//! What a `SqlSession` runs, and the bounds on its work.

use std::sync::Arc;
use std::time::Duration;

use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::prelude::{DataFrame, SessionConfig};
use arrowhouse::datafusion::{SqlSession, TableOptions, parse_sql};
use futures::TryStreamExt;

use super::dropped_clauses::text;
use crate::support::scratch;

async fn local(partitions: usize) -> SqlSession {
    let config = SessionConfig::new().with_target_partitions(partitions);
    SqlSession::open(config, None, TableOptions::default()).await.unwrap()
}

async fn run(session: &SqlSession, sql: &str) -> Result<DataFrame> {
    session.run(parse_sql(sql)?, Default::default()).await
}

async fn answer(session: &SqlSession, sql: &str) -> Result<String> {
    let batches = session.stream(run(session, sql).await?).await?;
    Ok(text(&batches.try_collect::<Vec<_>>().await?))
}

fn joined(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

#[tokio::test]
async fn a_write_runs_once_whether_or_not_it_is_read() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n Int64) ENGINE = Memory").await;
    let session = SqlSession::open(SessionConfig::new(), Some(&db.client), TableOptions::default()).await.unwrap();
    run(&session, "INSERT INTO t VALUES (1)").await.unwrap();
    run(&session, "PREPARE p AS INSERT INTO t VALUES (10); EXECUTE p").await.unwrap();
    run(&session, "EXPLAIN INSERT INTO t VALUES (1000)").await.unwrap();
    let frame = run(&session, "INSERT INTO t VALUES (100), (100)").await.unwrap();
    assert_eq!(text(&frame.clone().collect().await.unwrap()), "2");
    assert_eq!(text(&frame.collect().await.unwrap()), "2");
    assert_eq!(db.text("SELECT sum(n) FROM t").await, "211");

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.csv");
    run(&session, &format!("COPY (SELECT 7 AS n) TO '{}'", file.display())).await.unwrap();
    assert_eq!(std::fs::read_to_string(file).unwrap(), "n\n7\n");
}

#[test]
fn a_statement_past_a_limit_is_refused() {
    let doubling = joined(40, "", |at| format!(", c{} AS (SELECT * FROM c{at} UNION ALL SELECT * FROM c{at})", at + 1));
    let chained = joined(3000, "", |at| format!(", c{} AS (SELECT * FROM c{at})", at + 1));
    for (sql, says) in [
        (format!("SELECT {}", joined(40_000, " OR ", |at| format!("n = {at}"))), "2048 operators"),
        (format!("SELECT {}", joined(3000, " + ", |_| "n".into())), "2048 operators"),
        (format!("SELECT n{}", "::INT".repeat(100_000)), "2048 operators"),
        (joined(50_000, " UNION ALL ", |at| format!("SELECT {at}, 1")), "2048 SELECTs"),
        (format!("WITH c0 AS (SELECT 1){doubling} SELECT * FROM c40"), "2048 SELECTs"),
        (format!("WITH c0 AS (SELECT 1){chained} SELECT 1"), "256 tables"),
        (format!("SELECT 1 FROM {}", joined(5000, " CROSS JOIN ", |at| format!("t t{at}"))), "256 tables"),
        (format!("SELECT {}1{}", "(".repeat(10_000), ")".repeat(10_000)), "50 levels"),
        (format!("SELECT CAST(1 AS {}INT)", "STRUCT<a INT, b ".repeat(10_000)), "50 levels"),
        (format!("{}SELECT 1", "EXPLAIN ".repeat(10_000)), "50 levels"),
    ] {
        let message = parse_sql(&sql).map(drop).unwrap_err().to_string();
        assert!(message.contains(says), "{sql:.80}\n{message}");
    }
}

#[tokio::test]
async fn long_statements_within_the_limits_run() {
    let session = local(1).await;
    let count = "SELECT count(*) FROM generate_series(1, 9) AS t(n) WHERE";
    for (sql, expected) in [
        (format!("{count} {}", joined(2000, " OR ", |at| format!("n = {}", at + 5))), "5"),
        (format!("DESCRIBE {}", joined(2000, " UNION ALL ", |at| format!("SELECT {at} AS n"))), "n,Int64,NO"),
        (format!("{count} -n IN ({})", joined(30_000, ", ", |at| format!("-{}", at + 5))), "5"),
        (format!("SELECT count(*) FROM (VALUES {})", joined(10_000, ", ", |at| format!("(-{at}, NULL)"))), "10000"),
    ] {
        assert_eq!(answer(&session, &sql).await.unwrap(), expected, "{sql:.80}");
    }
}

#[tokio::test]
async fn a_step_spills_or_fails_at_the_memory_limit() {
    let session = local(2).await.with_memory_limit(8 << 20).unwrap();
    let rows = "(SELECT value * 7919 % 600011 AS a, value AS b, -value AS c FROM generate_series(1, 600000))";
    let plan = answer(&session, &format!("EXPLAIN ANALYZE SELECT * FROM {rows} ORDER BY a")).await.unwrap();
    let sort = plan.lines().find(|line| line.contains("SortExec")).unwrap();
    assert!(sort.contains("spill_count=") && !sort.contains("spill_count=0"), "{plan}");
    let groups = format!("SELECT count(*) FROM (SELECT DISTINCT a, c FROM {rows})");
    assert_eq!(answer(&session, &groups).await.unwrap(), "600000");
    for sql in [
        format!("SELECT sum(x.c + y.c) FROM {rows} x JOIN {rows} y ON x.a = y.b"),
        format!("SELECT a, c, sum(b) OVER () FROM {rows}"),
    ] {
        let message = answer(&session, &sql).await.map(drop).unwrap_err().to_string();
        assert!(message.contains("the memory limit of 8.0 MB"), "{message}");
    }
}

#[tokio::test]
async fn sessions_share_their_memory_limit() {
    let pool = |session: &SqlSession| session.context().runtime_env().memory_pool.clone();
    let sessions = [local(1).await, local(2).await];
    assert!(Arc::ptr_eq(&pool(&sessions[0]), &pool(&sessions[1])));
    let sessions = sessions.map(|session| session.with_memory_limit(77 << 20).unwrap());
    assert!(Arc::ptr_eq(&pool(&sessions[0]), &pool(&sessions[1])));
}

/// On this runtime of one thread, the timer fires only if the join yields.
#[tokio::test]
async fn an_endless_join_can_be_stopped() {
    let session = local(1).await;
    for condition in ["x + y < 0", "x % 2 = y % 2 AND x + y < 0", "true"] {
        let sql = format!(
            "SELECT max(x - y) FROM generate_series(1, 300000) a(x) JOIN generate_series(1, 100000000) b(y) ON {condition}"
        );
        let started = std::time::Instant::now();
        assert!(tokio::time::timeout(Duration::from_secs(1), answer(&session, &sql)).await.is_err());
        assert!(started.elapsed() < Duration::from_secs(15), "{condition}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_tables_are_joined() {
    let db = scratch().await;
    db.run("CREATE TABLE t (k Int64) ENGINE = MergeTree ORDER BY k AS SELECT number FROM numbers(10)").await;
    let session = SqlSession::open(SessionConfig::new(), Some(&db.client), TableOptions::default()).await.unwrap();
    let sql = format!("SELECT count(*) FROM t {}", joined(59, " ", |at| format!("JOIN t t{at} ON t{at}.k = t.k")));
    assert_eq!(answer(&session, &sql).await.unwrap(), "10");
}

#[cfg(all(feature = "cli", target_os = "linux"))]
fn under_a_cap(sql: &str) -> std::process::Output {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -d 1000000 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_arrowhouse"), "sql", sql]);
    shell.env_remove("CLICKHOUSE_URL").args(["--format", "raw"]).output().unwrap()
}

#[cfg(all(feature = "cli", target_os = "linux"))]
#[test]
fn a_join_fails_only_if_its_copies_outgrow_a_cap() {
    let values =
        ["range(n)", "arrow_cast(repeat('x', 8 * n), 'Utf8')", "struct([arrow_cast(repeat('x', 8 * n), 'Utf8')])"];
    // The smaller side is the one that the join keeps.
    for (value, rows) in values.into_iter().flat_map(|value| [(value, 1), (value, 30_000)]) {
        let joined = |condition: &str| {
            under_a_cap(&format!(
                "SELECT CAST(count(CASE WHEN b.k >= a.k THEN wide END) AS VARCHAR) \
                 FROM (SELECT k, {value} AS wide FROM (SELECT value AS k, CASE value WHEN 0 THEN 50000 ELSE 1 END AS n \
                 FROM range({rows}))) a JOIN range(9000) b(k) ON {condition}"
            ))
        };
        let mut conditions = vec!["a.k = b.k / 9000"];
        if rows == 1 {
            conditions.extend(["true", "a.k <= b.k"]);
        }
        for condition in conditions {
            let outcome = joined(condition);
            let message = String::from_utf8_lossy(&outcome.stderr);
            assert!(message.contains("a join that repeats"), "{value} in {rows} on {condition}\n{message}");
        }
        let outcome = joined("a.k = b.k");
        assert_eq!(String::from_utf8_lossy(&outcome.stdout).trim(), rows.min(9000).to_string(), "{value}: {outcome:?}");
    }
}

#[cfg(all(feature = "cli", target_os = "linux"))]
#[test]
fn a_batch_that_outgrows_a_cap_is_an_error() {
    for (sql, maker) in [
        ("SELECT repeat('x', 1500000000)", "repeat"),
        ("SELECT repeat('x', 200000 + value) FROM range(8192)", "repeat"),
        ("SELECT lpad('x', 200000 + value) FROM range(8192)", "lpad"),
        ("SELECT array_repeat(value, 200000) FROM range(8192)", "array_repeat"),
        ("SELECT range(value + 200000) FROM range(8192)", "range"),
        ("SELECT repeat('x', 200000) AS wide FROM range(8192)", "constant"),
        ("SELECT unnest(range(8000)), wide FROM (SELECT range(value + 30000) AS wide FROM range(1))", "unnest"),
    ] {
        let outcome = under_a_cap(sql);
        let message = String::from_utf8_lossy(&outcome.stderr);
        assert!(outcome.status.code().is_some() && message.contains("no room"), "{sql}\n{message}");
        assert!(message.contains(maker), "{sql}\n{message}");
    }
}
