//! Split scans, their statistics and their metrics.

use std::sync::Arc;

use arrowhouse::Client;
use arrowhouse::arrow::array::AsArray;
use arrowhouse::arrow::datatypes::UInt64Type;
use arrowhouse::datafusion::TableOptions;
use arrowhouse::datafusion::common::stats::Precision;
use arrowhouse::datafusion::datasource::source::DataSourceExec;
use arrowhouse::datafusion::physical_plan::{ExecutionPlan, collect, collect_partitioned};
use arrowhouse::datafusion::prelude::SessionContext;

use super::{explain, rows, session_at};
use crate::support::{Scratch, scratch, show};

/// Splits any scan of a table with 16,384 rows into four.
pub(super) async fn splitting(url: &str) -> SessionContext {
    let ctx = session_at(url, TableOptions::default()).await;
    rows(&ctx, "SET datafusion.execution.target_partitions = 4").await;
    rows(&ctx, "SET datafusion.optimizer.repartition_file_min_size = 1").await;
    ctx
}

pub(super) async fn plan(ctx: &SessionContext, sql: &str) -> Arc<dyn ExecutionPlan> {
    ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap()
}

/// The sum of a metric over the ClickHouse scans of a plan.
pub(super) fn metric(plan: &Arc<dyn ExecutionPlan>, name: &str) -> usize {
    let metrics = plan.metrics().filter(|metrics| metrics.sum_by_name("bytes_received").is_some());
    let own = metrics.and_then(|metrics| metrics.sum(|metric| metric.value().name() == name));
    own.map_or(0, |value| value.as_usize())
        + plan.children().into_iter().map(|child| metric(child, name)).sum::<usize>()
}

/// The values of the first column, for each partition.
async fn partitions(ctx: &SessionContext, plan: Arc<dyn ExecutionPlan>) -> Vec<Vec<u64>> {
    let partitions = collect_partitioned(plan, ctx.task_ctx()).await.unwrap();
    let values =
        |batch: &arrowhouse::arrow::array::RecordBatch| batch.column(0).as_primitive::<UInt64Type>().values().to_vec();
    partitions.iter().map(|batches| batches.iter().flat_map(values).collect()).collect()
}

fn assert_each_once(partitions: &[Vec<u64>], count: u64, case: &str) {
    let mut ids = partitions.concat();
    ids.sort_unstable();
    assert!(ids.iter().copied().eq(0..count), "{case}: {} rows", ids.len());
}

async fn with_table(rows: u64) -> Scratch {
    let db = scratch().await;
    db.run(&format!(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 128 AS \
         SELECT number AS id, repeat(toString(number), 20) AS s FROM numbers({rows})"
    ))
    .await;
    db
}

#[tokio::test]
async fn every_row_is_read_once_whatever_the_key() {
    let floats = "[nan, -nan, 0., -0., inf, -inf, n / 7, -n / 3, 1.5][n % 9 + 1]";
    let nullable_floats = format!("if(n % 5 = 0, NULL, toFloat32({floats}))");
    let repeated_hour = "toDateTime(1730610000 + intDiv(n, 3), 'America/New_York')";
    // The column `k`, the sorting key, and whether a user with a time zone of their own gets ranges too.
    let cases = [
        ("toInt64(n) - 9000", "k", true),
        ("if(n % 2 = 0, NULL, n)", "k", true),
        ("CAST(NULL, 'Nullable(Int8)')", "(k, id)", true),
        (floats, "k", true),
        (floats, "(k, id)", true),
        (floats, "(`a, b`, k)", true),
        (&nullable_floats, "(k, `a, b`, id)", true),
        (&nullable_floats, "(`a, b`, k DESC, id)", true),
        ("toLowCardinality(if(n % 3 = 0, NULL, toString(n % 4)))", "(k, id)", true),
        (r"concat('\'\\\xff', reinterpretAsString(n), repeat('x', 200))", "k", true),
        ("toFixedString(toString(n), 6)", "k", true),
        ("reinterpretAsUUID(sipHash128(n))", "k", true),
        ("CAST(sipHash128(n), 'IPv6')", "k", true),
        (r"CAST(n % 3, 'Enum8(\'z\' = 0, \'2\' = 1, \'a\' = 2)')", "(k, id)", true),
        ("toBool(n % 2)", "(k, id)", true),
        ("toDecimal128(n, 3) / 7", "k", true),
        ("toDate32('1950-01-01') + n", "k", true),
        ("toDateTime64(n / 8, 3)", "k", true),
        (repeated_hour, "(k, id)", true),
        ("toDateTime(n * 60)", "(toDate(k), id)", false),
        ("n", "(k % 3, cityHash64(k, ','))", false),
        ("[n]", "(id, k)", true),
    ];
    let db = scratch().await;
    let sessions = [splitting(&db.url("reader", "")).await, splitting(&db.url("odd", "")).await];
    for (at, (column, key, splits_for_odd)) in cases.into_iter().enumerate() {
        db.run(&format!(
            "CREATE TABLE t{at} ENGINE = MergeTree PARTITION BY id % 2 ORDER BY {key} SETTINGS index_granularity = 100, \
             allow_nullable_key = 1, allow_experimental_reverse_key = 1 AS \
             WITH number AS n SELECT n AS id, {column} AS k, intDiv(n, 7) % 2 AS `a, b` FROM numbers(20000)"
        ))
        .await;
        for (ctx, splits) in sessions.iter().zip([true, splits_for_odd]) {
            let case = format!("{column} by {key}");
            let partitions = partitions(ctx, plan(ctx, &format!("SELECT id FROM t{at}")).await).await;
            assert_each_once(&partitions, 20_000, &case);
            let sizes: Vec<_> = partitions.iter().map(Vec::len).collect();
            assert_eq!(sizes.iter().all(|size| *size < 13_000), splits, "{case}: {sizes:?}");
        }
    }
}

#[tokio::test]
async fn ranges_follow_the_filter_and_read_only_their_own_rows() {
    let db = with_table(100_000).await;
    let ctx = splitting(&db.url("odd", "")).await;
    let scan = plan(&ctx, "SELECT id FROM t WHERE id < 20000").await;
    let partitions = partitions(&ctx, scan.clone()).await;
    assert_each_once(&partitions, 20_000, "filtered");
    assert!(partitions.iter().all(|ids| (4500..5500).contains(&ids.len())));
    assert!((20_000..21_000).contains(&metric(&scan, "server_rows_read")));
}

#[tokio::test]
async fn final_and_merges_neither_lose_nor_double_a_row() {
    let db = scratch().await;
    db.run("CREATE TABLE t (id UInt64, v UInt64) ENGINE = ReplacingMergeTree(v) ORDER BY (id % 3, id) SETTINGS index_granularity = 128").await;
    db.run("SYSTEM STOP MERGES t").await;
    for version in 1..=3 {
        db.run(&format!("INSERT INTO t SELECT number, {version} FROM numbers(20000)")).await;
    }
    let ctx = splitting(&db.url("default", "")).await;
    let table = db.client.table_with("t", TableOptions::default().use_final(true)).await.unwrap();
    ctx.register_table("latest", table).unwrap();
    let sql = "SELECT id FROM latest";
    let (before, after) = (plan(&ctx, sql).await, plan(&ctx, sql).await);
    let before = partitions(&ctx, before).await;
    assert_eq!(before.len(), 4);
    assert_each_once(&before, 20_000, "FINAL");
    assert_eq!(rows(&ctx, "SELECT count(*) FROM latest WHERE v < 3").await, "0");

    for statement in
        ["INSERT INTO t SELECT number, 4 FROM numbers(30000)", "SYSTEM START MERGES t", "OPTIMIZE TABLE t FINAL"]
    {
        db.run(statement).await;
    }
    assert_each_once(&partitions(&ctx, after).await, 30_000, "merged after planning");
}

#[tokio::test]
async fn a_key_that_changes_its_type_after_planning_loses_no_row() {
    let db = with_table(20_000).await;
    let ctx = splitting(&db.url("default", "")).await;
    let scan = plan(&ctx, "SELECT s FROM t").await;
    db.run(
        "CREATE OR REPLACE TABLE t ENGINE = MergeTree ORDER BY s AS \
         SELECT CAST(NULL, 'Nullable(UInt64)') AS id, 'kept' AS s",
    )
    .await;
    assert_eq!(show(&collect(scan, ctx.task_ctx()).await.unwrap()), "kept");
}

#[tokio::test]
async fn only_large_plain_scans_of_sorted_tables_are_split() {
    let db = with_table(20_000).await;
    db.run("CREATE VIEW v AS SELECT * FROM t").await;
    db.run("CREATE TABLE unsorted ENGINE = MergeTree ORDER BY () AS SELECT * FROM t").await;
    db.run("CREATE TABLE nested ENGINE = MergeTree ORDER BY k AS SELECT [id] AS k, id FROM t").await;
    let ctx = splitting(&db.url("default", "pool_size=3")).await;
    assert!(explain(&ctx, "SELECT id FROM t").await.contains("key_ranges=3"));
    for from in ["v", "unsorted", "nested", "t LIMIT 20000"] {
        let sql = format!("SELECT id FROM {from}");
        assert!(!explain(&ctx, &sql).await.contains("key_ranges"), "{sql}");
        assert_each_once(&partitions(&ctx, plan(&ctx, &sql).await).await, 20_000, &sql);
    }
    rows(&ctx, "SET datafusion.optimizer.repartition_file_min_size = 1000000").await;
    assert!(!explain(&ctx, "SELECT id FROM t").await.contains("key_ranges"));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_pool_is_too_small() {
    let db = with_table(60_000).await;
    db.run("CREATE TABLE sink AS t").await;
    let mut sessions = Vec::new();
    for size in [1, 2] {
        // Any wait for the pool would be an error.
        sessions.push(splitting(&db.url("default", &format!("pool_size={size}&pool_timeout=0.001"))).await);
    }
    let one_connection = Client::connect(db.url("default", "pool_timeout=20")).await.unwrap().session().await.unwrap();
    let ctx = splitting(&db.url("default", "")).await;
    for name in ["t", "sink"] {
        ctx.register_table(name, one_connection.table(name).await.unwrap()).unwrap();
    }
    sessions.push(ctx);
    for ctx in sessions {
        let join = "SELECT count(*) FROM t a JOIN t b ON a.id = b.id JOIN t c ON b.s = c.s";
        assert_eq!(rows(&ctx, join).await, "60000");
        rows(&ctx, "SET datafusion.optimizer.prefer_hash_join = false").await;
        assert_eq!(rows(&ctx, join).await, "60000");
        let merge = "SELECT id FROM (SELECT id FROM t UNION ALL SELECT id FROM t) ORDER BY id LIMIT 3 OFFSET 100000";
        assert_eq!(rows(&ctx, merge).await, "50000;50000;50001");
        assert_eq!(rows(&ctx, "INSERT INTO sink SELECT * FROM t").await, "60000");

        // Two streams that are read in step, as a merge of sorted inputs reads them.
        let open = async || ctx.sql("SELECT id FROM t").await.unwrap().execute_stream().await.unwrap();
        let pairs = futures::StreamExt::zip(open().await, open().await);
        assert!(futures::StreamExt::all(pairs, async |(left, right)| left.is_ok() && right.is_ok()).await);
    }
}

#[tokio::test]
async fn statistics_are_estimates_after_the_index() {
    let db = with_table(100_000).await;
    db.run("CREATE TABLE small ENGINE = Memory AS SELECT number AS id FROM numbers(7)").await;
    db.run("CREATE VIEW v AS SELECT id FROM t").await;
    let ctx = session_at(&db.url("odd", ""), TableOptions::default()).await;
    let cases = [
        ("t", Some(100_000)),
        ("t WHERE id < 200", Some(256)),
        ("t LIMIT 5", Some(5)),
        ("small", Some(7)),
        ("v", Some(100_000)),
    ];
    for (from, expected) in cases {
        let mut scan = plan(&ctx, &format!("SELECT id FROM {from}")).await;
        while let Some(child) = scan.children().first() {
            scan = Arc::clone(child);
        }
        let statistics =
            scan.downcast_ref::<DataSourceExec>().unwrap().data_source().partition_statistics(None).unwrap();
        let rows = expected.map_or(Precision::Absent, Precision::Inexact);
        assert_eq!((statistics.num_rows, statistics.total_byte_size), (rows, rows.map(|rows| rows * 8)), "{from}");
    }
    for join in ["t JOIN small", "small JOIN t"] {
        let plan = explain(&ctx, &format!("SELECT s FROM {join} USING (id)")).await;
        assert!(plan.find("`small` AS").unwrap() < plan.find("`t` AS").unwrap(), "{plan}");
    }
}

#[tokio::test]
async fn explain_analyze_shows_what_was_read_and_received() {
    let db = with_table(1000).await;
    let ctx = session_at(&db.url("reader", "compression=none"), TableOptions::default()).await;
    let sql = "SELECT id FROM t WHERE id < 500 AND s LIKE '%7'";
    let scan = plan(&ctx, sql).await;
    collect(scan.clone(), ctx.task_ctx()).await.unwrap();
    assert_eq!((metric(&scan, "output_rows"), metric(&scan, "server_rows_read")), (50, 512));
    assert!(metric(&scan, "server_bytes_read") > 512 * 8 && metric(&scan, "bytes_received") > 50 * 8);
    let shown = explain(&ctx, &format!("ANALYZE {sql}")).await;
    for part in ["output_rows=50,", "server_rows_read=512", "server_bytes_read=", "bytes_received="] {
        assert!(shown.contains(part), "{shown}");
    }
}
