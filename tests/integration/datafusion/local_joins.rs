//! Join keys and long lists on their way to the server.

use std::sync::Arc;

use arrowhouse::arrow::datatypes::SchemaRef;
use arrowhouse::datafusion::catalog::{Session, TableProvider};
use arrowhouse::datafusion::datasource::{MemTable, TableType};
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::physical_plan::{ExecutionPlan, collect};
use arrowhouse::datafusion::prelude::{Expr, SessionContext, col, lit};
use arrowhouse::datafusion::{TableOptions, set_up};

use super::edge_values::{ADDRESSES, BOOLEANS, DECIMALS, FLOATS, INTEGERS, TEXTS, TIMES};
use super::scans::{metric, plan, splitting};
use super::{explain, rows, session_at};
use crate::support::{Scratch, scratch, show};

async fn with_events() -> Scratch {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 100 AS SELECT toInt32(number) AS id, \
         toInt64(number % 10) AS k, if(number % 1000 = 0, NULL, toString(number)) AS s FROM numbers(100000)",
    )
    .await;
    db
}

/// A table of a program's own. Its rows are never sent, only its keys.
#[derive(Debug)]
struct OwnTable(MemTable);

#[async_trait::async_trait]
impl TableProvider for OwnTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.0.scan(session, projection, filters, limit).await
    }
}

pub(super) async fn keep_locally(ctx: &SessionContext, name: &str, sql: &str) {
    let frame = ctx.sql(sql).await.unwrap();
    let table = MemTable::try_new(frame.schema().inner().clone(), vec![frame.collect().await.unwrap()]).unwrap();
    ctx.deregister_table(name).ok();
    ctx.register_table(name, Arc::new(OwnTable(table))).unwrap();
}

/// The answer, and the rows that were received, read on the server and sent to it.
pub(super) async fn traffic(ctx: &SessionContext, sql: &str) -> (String, [usize; 3]) {
    let plan = plan(ctx, sql).await;
    let answer =
        show(&collect(plan.clone(), ctx.task_ctx()).await.unwrap_or_else(|error| panic!("{sql:.300}\n{error}")));
    (answer, ["output_rows", "server_rows_read", "external_rows_sent"].map(|name| metric(&plan, name)))
}

/// Joins of small tables are otherwise not partitioned.
async fn partition_joins(ctx: &SessionContext) {
    rows(ctx, "SET datafusion.optimizer.hash_join_single_partition_threshold = 0").await;
    rows(ctx, "SET datafusion.optimizer.hash_join_single_partition_threshold_rows = 0").await;
}

#[tokio::test]
async fn a_few_keys_prune_the_scan_without_the_set_up_call() {
    let db = with_events().await;
    let ctx = splitting(&db.url("odd", "")).await;
    keep_locally(&ctx, "l", "SELECT CAST(column1 AS INT) AS id FROM (VALUES (5), (5), (NULL), (99001))").await;
    let (answer, [received, read, sent]) = traffic(&ctx, "SELECT count(s), max(s) FROM t JOIN l USING (id)").await;
    // Each of four ranges gets both keys.
    assert_eq!((answer.as_str(), received, sent), ("3\t99001", 2, 8));
    assert!(read <= 400 + sent, "{read}");
}

#[tokio::test]
async fn many_keys_travel_as_an_external_table() {
    let db = with_events().await;
    let cases = [
        ("t JOIN l ON t.id = l.n", 2000, 2000, 5000),
        ("t WHERE id IN (SELECT n FROM l)", 2000, 2000, 5000),
        ("l LEFT JOIN t ON t.id = l.n", 2000, 2000, 5000),
        ("t JOIN l ON t.id = l.n AND t.k = l.four", 400, 400, 5000),
        ("t JOIN l ON t.id = l.n AND t.k + 1 = l.four + 1", 400, 2000, 5000),
        ("t JOIN l ON t.s = l.text", 1996, 1996, 101_000),
        ("t JOIN l ON t.id = l.n AND l.n < l.four - 9", 0, 0, 0),
        ("t LEFT JOIN l ON t.id = l.n", 100_000, 100_000, 101_000),
    ];
    for (user, partitioned) in [("reader", false), ("odd", true)] {
        let ctx = splitting(&db.url(user, "")).await;
        set_up(&ctx);
        if partitioned {
            partition_joins(&ctx).await;
        }
        let keys = "SELECT value * 2 + value / 1000 * 90000 AS n FROM range(2000)";
        keep_locally(&ctx, "l", &format!("SELECT n, CAST(n AS TEXT) AS text, 4 AS four FROM ({keys})")).await;
        for (from, count, most_received, most_read) in cases {
            let (answer, [received, read, sent]) = traffic(&ctx, &format!("SELECT count(*) FROM {from}")).await;
            assert_eq!(answer, count.to_string(), "{from}");
            // The server counts the external table among the rows that it reads.
            assert!(received <= most_received && read <= most_read + sent, "{from}: {received} of {read}");
            assert_eq!(sent > 0, (1..=2000).contains(&count), "{from}");
        }
    }
}

#[tokio::test]
async fn joins_give_the_same_answer_with_and_without_their_keys() {
    let db = with_events().await;
    let queries = [
        "SELECT count(*) FROM l JOIN t ON l.s IS NOT DISTINCT FROM t.s",
        "SELECT count(*) FROM l JOIN t ON (l.s IS NOT DISTINCT FROM t.s) AND (l.k IS NOT DISTINCT FROM t.k)",
        "SELECT count(*) FROM l WHERE coalesce(s, 'x') NOT IN (SELECT s FROM t)",
        "SELECT count(*) FROM l WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.s = l.s)",
        "SELECT count(*) FROM l FULL JOIN t USING (id)",
        "SELECT sum(id) FROM l JOIN (SELECT id FROM t ORDER BY id LIMIT 5) USING (id)",
        "SELECT sum(n) FROM l JOIN (SELECT k, count(*) AS n FROM t GROUP BY k) USING (k)",
        // DataFusion hands these filters to the first column of their name.
        "SELECT count(*), sum(m.id) FROM l JOIN (t m JOIN big ON m.k = big.k) ON l.id = big.id",
        "SELECT count(*), sum(m.id) FROM l JOIN (big JOIN t m ON m.k = big.k) ON l.id = m.id WHERE big.id > m.k",
        "SELECT count(*), sum(a.id) FROM l JOIN (t a JOIN big b ON a.id = b.id + 50) ON l.id = b.id",
        "WITH RECURSIVE r AS (SELECT CAST(1 AS INT) AS id UNION ALL SELECT CAST(t.id + 1 AS INT) FROM r JOIN t USING (id) \
         WHERE t.id < 4) SELECT sum(id) FROM r",
    ];
    let mut answers = Vec::new();
    for (pushdown, is_set_up, partitioned) in
        [(false, false, false), (true, false, true), (true, true, true), (true, true, false)]
    {
        let ctx = session_at(&db.url("odd", ""), TableOptions::default().pushdown(pushdown)).await;
        rows(&ctx, "SET datafusion.execution.target_partitions = 3").await;
        rows(&ctx, "SET datafusion.optimizer.join_reordering = false").await;
        keep_locally(&ctx, "l", "SELECT * FROM t WHERE id IN (0, 3, 77, 5000)").await;
        keep_locally(&ctx, "big", "SELECT id, k FROM t WHERE id < 5").await;
        if is_set_up {
            set_up(&ctx);
        }
        if partitioned {
            partition_joins(&ctx).await;
        }
        for (at, sql) in queries.iter().enumerate() {
            answers.push(rows(&ctx, sql).await);
            assert_eq!(answers.last(), answers.get(at), "{sql}, set up: {is_set_up}, partitioned: {partitioned}");
        }
    }
}

#[tokio::test]
async fn keys_and_long_lists_of_every_type_match_the_same_rows() {
    let db = scratch().await;
    let local = session_at(&db.url("odd", ""), TableOptions::default().pushdown(false)).await;
    let pushed = session_at(&db.url("odd", ""), TableOptions::default()).await;
    set_up(&local);
    set_up(&pushed);
    rows(&pushed, "SET datafusion.optimizer.join_reordering = false").await;
    let groups = [INTEGERS, FLOATS, DECIMALS, TIMES, TEXTS, ADDRESSES, BOOLEANS];
    for (at, (_, ty, values)) in groups.iter().flat_map(|group| group.columns).enumerate() {
        db.run(&format!(
            "CREATE TABLE t{at} (id UInt8, v {ty}) ENGINE = MergeTree ORDER BY v SETTINGS allow_nullable_key = 1, \
             index_granularity = 1 AS SELECT id, v FROM system.one \
             ARRAY JOIN {values} AS v, arrayEnumerate({values}) AS id \
             SETTINGS allow_suspicious_low_cardinality_types = 1, allow_suspicious_primary_key = 1"
        ))
        .await;
        for half in 0..2 {
            let some = format!("SELECT * FROM t{at} WHERE id % 2 = {half}");
            let batches = local.sql(&some).await.unwrap().collect().await.unwrap();
            let members = batches.iter().flat_map(|batch| {
                let member = |row| arrowhouse::datafusion::scalar::ScalarValue::try_from_array(batch.column(1), row);
                (0..batch.num_rows()).map(move |row| lit(member(row).unwrap()))
            });
            let members: Vec<_> = members.collect();
            let mut answers = Vec::new();
            for ctx in [&local, &pushed] {
                keep_locally(ctx, "l", &some).await;
                let mut answer = Vec::new();
                for on in ["l.v = t.v", "l.v = t.v AND l.id = t.id"] {
                    let ids = rows(ctx, &format!("SELECT t.id FROM l JOIN t{at} t ON {on}")).await;
                    let mut ids: Vec<_> = ids.split(';').collect();
                    ids.sort_unstable();
                    answer.push(ids.join(";"));
                }
                let list = members.iter().cycle().take(1001).cloned().collect();
                let table =
                    ctx.table(format!("t{at}")).await.unwrap().filter(col("v").in_list(list, half == 1)).unwrap();
                let ids = table.select_columns(&["id"]).unwrap().sort_by(vec![col("id")]).unwrap();
                answer.push(show(&ids.collect().await.unwrap_or_else(|error| panic!("{ty}: {error}"))));
                answers.push(answer);
            }
            assert_eq!(answers[0], answers[1], "{ty}, half {half}");
        }
    }
}

#[tokio::test]
async fn keys_that_reach_a_sort_lose_no_row() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t ENGINE = Memory AS SELECT toInt32(number) AS id, [0., -0., 1.5, 7][number + 1] AS f, \
         toLowCardinality(toUInt8(number)) AS coded FROM numbers(4) SETTINGS allow_suspicious_low_cardinality_types = 1",
    )
    .await;
    let ctx = session_at(&db.url("default", ""), TableOptions::default().pushdown(false)).await;
    set_up(&ctx);
    for (key, expected) in [("f", "0;1"), ("coded", "0")] {
        let sql = format!("SELECT id FROM t WHERE {key} IN (SELECT {key} FROM t WHERE id = 0 LIMIT 1) ORDER BY id");
        assert_eq!(rows(&ctx, &sql).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn a_list_of_any_length_reaches_the_index() {
    let db = with_events().await;
    db.run("CREATE TABLE spread AS t ENGINE = Merge(currentDatabase(), '^t$')").await;
    let ctx = splitting(&db.url("odd", "")).await;
    let numbers = (-60_000..100).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let (answer, [received, read, sent]) =
        traffic(&ctx, &format!("SELECT sum(id) FROM t WHERE id IN ({numbers})")).await;
    assert_eq!((answer.as_str(), received), ("4950", 100));
    assert!(sent >= 60_100 && read <= sent + 400, "{read} {sent}");

    let texts =
        (0..100).map(|n| format!("'{}'", n.to_string().repeat(1 + 3000 * (n % 2)))).collect::<Vec<_>>().join(",");
    for (filter, count) in [("IN", "49"), ("NOT IN", "99851")] {
        let sql = format!("SELECT count(*) FROM spread WHERE s {filter} ({texts})");
        assert_eq!(rows(&ctx, &sql).await, count);
        assert!(!explain(&ctx, &sql).await.contains("FilterExec"));
    }
}
