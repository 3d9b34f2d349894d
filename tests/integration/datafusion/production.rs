//! Table scans under the profiles, grants and load of production, on each release.

use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{TableOptions, set_up};
use futures::{StreamExt, TryStreamExt};

use super::{assert_fails, rows, session_at};
use crate::support::{LONG_TERM, Scratch, on_each_release, scratch_on, server_of};

on_each_release!(a_scan_is_whole_or_an_error, scans_keep_to_their_connections_and_never_wait_for_each_other);

/// DataFusion counts these itself.
const SCAN: &str = "SELECT count(*) FROM t WHERE levenshtein(s, 'x') > 0";

async fn with_table(db: &Scratch, count: usize) {
    let table = "t ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 1024";
    db.run(&format!(
        "CREATE TABLE {table} AS SELECT number AS id, toString(id) AS s, 1 AS secret FROM numbers({count})"
    ))
    .await;
}

async fn splitting(url: &str) -> SessionContext {
    let ctx = session_at(url, TableOptions::default()).await;
    set_up(&ctx);
    rows(&ctx, "SET datafusion.execution.target_partitions = 4").await;
    rows(&ctx, "SET datafusion.optimizer.repartition_file_min_size = 1").await;
    ctx
}

async fn a_scan_is_whole_or_an_error(db: Scratch) {
    with_table(&db, 500_000).await;
    for user in ["limited", "shifted", "cached", "cached_reader", "two_at_once"] {
        assert_eq!(rows(&splitting(&db.url(user, "")).await, SCAN).await, "500000", "{user}");
    }
    for (user, cause) in
        [("breaks", "Limit for result"), ("breaks_reader", "max_result_rows"), ("skims_reader", "max_rows_to_read")]
    {
        assert_fails(&splitting(&db.url(user, "")).await, SCAN, cause).await;
    }
    // Only the newest release lets a read-only user lift a limit.
    match db.client_of("limited_reader").await.table("t").await {
        Ok(_) => assert_eq!(rows(&splitting(&db.url("limited_reader", "")).await, SCAN).await, "500000"),
        Err(refusal) => assert!(refusal.to_string().contains("would change the answer"), "{refusal}"),
    }

    let (session, ctx) = (db.client.session().await.unwrap(), SessionContext::new());
    ctx.register_table("t", session.table("t").await.unwrap()).unwrap();
    session.query("SET limit = 3").execute().await.unwrap();
    assert_eq!(rows(&ctx, SCAN).await, "500000");
}

/// The streams are read in step, as a merge of sorted inputs reads them, and each is larger than a socket's buffers.
async fn scans_keep_to_their_connections_and_never_wait_for_each_other(db: Scratch) {
    db.run("CREATE VIEW t AS SELECT number AS id FROM numbers(3000000)").await;
    let running = "SELECT count() FROM system.processes WHERE current_database = currentDatabase() AND query LIKE '%`id`%' AND interface = 1";
    for (user, options, most) in [("default", "pool_size=1", 2), ("one_at_once", "", 1)] {
        let (ctx, mut scans) = (splitting(&db.url(user, options)).await, Vec::new());
        let plans = futures::stream::iter(0..4).then(async |_| ctx.sql("SELECT id FROM t").await.unwrap());
        for plan in plans.collect::<Vec<_>>().await {
            scans.push(plan.execute_stream().await.unwrap());
        }
        let mut total = 0;
        while !scans.is_empty() {
            let mut scan = scans.remove(0);
            if let Some(batch) = scan.try_next().await.unwrap() {
                total += batch.num_rows();
                scans.push(scan);
            }
            if total < 500_000 {
                assert!(db.text(running).await.parse::<usize>().unwrap() <= most);
            }
        }
        assert_eq!(total, 12_000_000);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_keeps_to_a_row_policy_and_to_the_columns_that_are_granted() {
    for release in LONG_TERM {
        let db = scratch_on(server_of(release)).await;
        with_table(&db, 100_000).await;
        let user = &db.database;
        db.run(&format!("CREATE USER {user}")).await;
        db.run(&format!("GRANT SELECT(id, s) ON t TO {user}")).await;
        db.run(&format!("CREATE ROW POLICY even ON t USING id % 2 = 0 TO {user}")).await;
        let ctx = splitting(&db.url(user, "")).await;
        assert_eq!(rows(&ctx, SCAN).await, "50000");
        assert_eq!(rows(&ctx, "SELECT count(*), max(id) FROM t").await, "50000,99998");
        assert_eq!(rows(&ctx, "SELECT * FROM t WHERE id BETWEEN 3 AND 4").await, "4,4");
    }
}
