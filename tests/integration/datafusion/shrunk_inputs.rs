//! Beneath a step that stays local, the server sends partial aggregates or top rows, and not its whole table.

use arrowhouse::Client;
use arrowhouse::datafusion::TableOptions;
use arrowhouse::datafusion::physical_plan::{ExecutionPlan, collect};
use arrowhouse::datafusion::prelude::SessionContext;

use super::plans::session;
use crate::support::{Scratch, on_each_release, show};

on_each_release!(partial_aggregates, top_rows_of_each_branch, all_rows_where_halves_would_differ);

const ROWS: usize = 3000;

/// With `t` and `names` as another user sees them, who stands for a second server.
async fn two_servers(db: &Scratch, pushdown: bool) -> SessionContext {
    let ctx = session(&db.url("default", ""), pushdown).await;
    let client = Client::connect(db.url("reader", "")).await.unwrap();
    ctx.sql("CREATE SCHEMA far").await.unwrap();
    for table in ["t", "names"] {
        let provider = client.table_with(table, TableOptions::default().pushdown(pushdown)).await.unwrap();
        ctx.register_table(format!("far.{table}"), provider).unwrap();
    }
    ctx
}

fn rows_sent(plan: &dyn ExecutionPlan) -> usize {
    match &plan.children()[..] {
        [] => plan.metrics().and_then(|metrics| metrics.output_rows()).unwrap_or(0),
        children => children.iter().map(|child| rows_sent(child.as_ref())).sum(),
    }
}

/// Each query must give the answer that it gives without pushdown, from so many rows.
async fn check(db: &Scratch, sent: std::ops::RangeInclusive<usize>, queries: &[&str]) {
    db.run(&format!(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT toInt32(number) AS id, toInt32(number % 5) AS k, \
         nullIf(toInt32(number % 7), 3) AS n, ['a b', 'A b', 'c'][number % 3 + 1] AS s, toDecimal32(number, 2) / 7 AS d, \
         [0., -0., 1.5][number % 3 + 1] AS f FROM numbers({ROWS})"
    ))
    .await;
    db.run(
        "CREATE TABLE names ENGINE = Memory AS \
         SELECT * FROM values('key Nullable(Int32), name String', (1, 'x'), (1, 'y'), (2, 'x'), (9, 'z'), (NULL, 'z'))",
    )
    .await;
    let (oracle, ctx) = (two_servers(db, false).await, two_servers(db, true).await);
    for sql in queries {
        let plan = ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
        let got = collect(plan.clone(), ctx.task_ctx()).await.unwrap();
        assert_eq!(show(&got), show(&oracle.sql(sql).await.unwrap().collect().await.unwrap()), "{sql}");
        assert!(sent.contains(&rows_sent(plan.as_ref())), "{sql} fetched {} rows", rows_sent(plan.as_ref()));
    }
}

async fn partial_aggregates(db: Scratch) {
    let calls =
        "count(*), count(n), sum(n), sum(d), min(s), max(id), avg(n), bool_and(id > 0), sum(id) FILTER (WHERE n > 4)";
    let queries = [
        format!("SELECT initcap(s), {calls} FROM t GROUP BY 1 ORDER BY 1"),
        format!("SELECT {calls} FROM t WHERE initcap(s) = 'A B'"),
        format!("SELECT {calls} FROM t WHERE initcap(s) = 'none'"),
        "SELECT n, max(n), count(*) FROM (SELECT initcap(s), count(*) AS n FROM t GROUP BY 1) GROUP BY 1 ORDER BY 1"
            .to_owned(),
        format!("SELECT name, {calls} FROM t JOIN far.names ON k = key GROUP BY 1 ORDER BY 1"),
        format!("SELECT name, {calls} FROM t LEFT JOIN far.names ON n = key GROUP BY 1 ORDER BY 1"),
        format!("SELECT name, {calls} FROM far.names RIGHT JOIN t ON n = key AND k > key GROUP BY 1 ORDER BY 1"),
        format!("SELECT {calls} FROM t WHERE k IN (SELECT key FROM far.names)"),
        format!("SELECT {calls} FROM t WHERE NOT EXISTS (SELECT 1 FROM far.names WHERE key = n)"),
        format!(
            "SELECT k, {calls} FROM (SELECT * FROM t UNION ALL SELECT * FROM far.t WHERE id > 9) GROUP BY 1 ORDER BY 1"
        ),
        format!("SELECT {calls} FROM (SELECT * FROM t WHERE id < 0 UNION ALL SELECT * FROM far.t)"),
    ];
    check(&db, 1..=50, &queries.each_ref().map(String::as_str)).await;
}

async fn top_rows_of_each_branch(db: Scratch) {
    let both = "(SELECT id, n, s FROM t UNION ALL SELECT id + 1, k, s FROM far.t)";
    let queries = [
        format!("SELECT id, n FROM {both} ORDER BY id DESC, n LIMIT 5"),
        format!("SELECT id, n FROM {both} ORDER BY n NULLS FIRST, id LIMIT 3 OFFSET 4"),
        format!("SELECT initcap(s) AS name, id FROM {both} AS b ORDER BY id % 1000, id, s LIMIT 6"),
    ];
    check(&db, 2..=14, &queries.each_ref().map(String::as_str)).await;
}

async fn all_rows_where_halves_would_differ(db: Scratch) {
    let queries = [
        "SELECT name, count(*), count(id) FROM far.names LEFT JOIN t ON id % 5 = key GROUP BY 1 ORDER BY 1",
        "SELECT initcap(s), median(id), count(DISTINCT n) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT CAST(f AS VARCHAR), count(*) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT count(*) > 0 FROM t WHERE random() < 0.5",
    ];
    check(&db, ROWS..=ROWS + 5, &queries).await;
}
