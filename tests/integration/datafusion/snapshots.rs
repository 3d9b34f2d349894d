//! A scan that is split gives one state of its table, in DataFusion and in the plain client.

use std::sync::atomic::{AtomicBool, Ordering};

use arrowhouse::Client;
use arrowhouse::arrow::array::{AsArray, RecordBatch};
use arrowhouse::arrow::datatypes::Int64Type;
use arrowhouse::datafusion::physical_plan::{collect, common};
use arrowhouse::datafusion::set_up;

use super::scans::{plan, splitting};
use crate::relay::Relay;
use crate::support::{Scratch, on_each_release, scratch, scratch_on, server_of};

on_each_release!(
    a_change_between_two_ranges_is_seen_whole_or_not_at_all,
    steady_inserts_and_merges_leave_most_scans_split
);

const ROWS: usize = 70_000;
const TRANSFER: &str = "INSERT INTO t VALUES (0, -100), (69999, 100)";
/// Only the query of a key range has this text.
const OF_A_RANGE: &str = "AND _part IN (";

async fn fill(db: &Scratch, engine: &str) {
    db.run(&format!("CREATE OR REPLACE TABLE t (id Int64, amount Int64) ENGINE = {engine}")).await;
    db.run(&format!("INSERT INTO t SELECT number, 0 FROM numbers({ROWS})")).await;
}

/// The number of rows, and the sum of the first column.
fn totals(batches: &[RecordBatch]) -> (usize, i64) {
    let sum = |batch: &RecordBatch| batch.column(0).as_primitive::<Int64Type>().values().iter().sum::<i64>();
    (batches.iter().map(RecordBatch::num_rows).sum(), batches.iter().map(sum).sum())
}

async fn read(url: &str, sql: &str, is_plain_client: bool) -> (usize, i64) {
    if is_plain_client {
        return totals(&Client::connect(url).await.unwrap().query(sql).connections(4).collect().await.unwrap());
    }
    let ctx = splitting(url).await;
    set_up(&ctx);
    totals(&ctx.sql(sql).await.unwrap().collect().await.unwrap())
}

/// How many queries of this database have read amounts, and were not of a split scan.
async fn whole_scans(db: &Scratch) -> usize {
    db.run("SYSTEM FLUSH LOGS").await;
    let own = "current_database = currentDatabase() AND type = 'QueryFinish' AND query LIKE 'SELECT%amount%'";
    db.text(&format!("SELECT count() FROM system.query_log WHERE {own} AND query NOT LIKE '%\\_part %'"))
        .await
        .parse()
        .unwrap()
}

async fn a_change_between_two_ranges_is_seen_whole_or_not_at_all(db: Scratch) {
    let (plain, replacing) = ("MergeTree ORDER BY id", "ReplacingMergeTree ORDER BY id");
    let updatable = "MergeTree ORDER BY id SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1";
    let change = "UPDATE amount = if(id = 0, -5, 5) WHERE id IN (0, 69999)";
    let mutation = format!("ALTER TABLE t {change} SETTINGS mutations_sync = 1");
    let update = format!("UPDATE t SET {} SETTINGS allow_experimental_lightweight_update = 1", &change[7..]);
    let exchange = [
        "CREATE OR REPLACE TABLE other AS t",
        "INSERT INTO other SELECT number, if(number < 35000, -1, 1) FROM numbers(70000)",
        "EXCHANGE TABLES t AND other",
    ];
    // The rows that the scan gives, and whether it has to begin again.
    let mut cases = vec![
        (plain, "t", vec![TRANSFER], ROWS, false),
        (plain, "t", vec![TRANSFER, "OPTIMIZE TABLE t FINAL"], ROWS + 2, true),
        (plain, "t", vec![&mutation], ROWS, true),
        (plain, "t", vec!["DELETE FROM t WHERE id IN (0, 69999)"], ROWS - 2, true),
        (plain, "t", exchange.to_vec(), ROWS, true),
        (replacing, "t FINAL", vec![TRANSFER], ROWS, false),
        (replacing, "t FINAL", vec![TRANSFER, "OPTIMIZE TABLE t FINAL"], ROWS, true),
    ];
    if db.release() >= (25, 8) {
        cases.push((updatable, "t", vec![&update], ROWS, true));
    }
    for (engine, from, statements, rows, begins_again) in cases {
        for is_plain_client in [false, true] {
            fill(&db, engine).await;
            let relay = Relay::start(db.server.port()).await;
            relay.close_gate(OF_A_RANGE, 1);
            let url = relay.url(&db.database, "").replace("://", "://odd:pw@");
            let sql = format!("SELECT amount FROM {from}");
            let meanwhile = async {
                relay.wait_at_gate().await;
                // The one range that has passed the gate takes its parts meanwhile.
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                for statement in &statements {
                    db.run(statement).await;
                }
                relay.open_gate();
            };
            let (found, ()) = tokio::join!(read(&url, &sql, is_plain_client), meanwhile);
            let ranges = String::from_utf8_lossy(&relay.requests()).matches(OF_A_RANGE).count();
            assert_eq!((found, ranges > 4), ((rows, 0), begins_again), "{from} during {statements:?}");
        }
    }
}

async fn steady_inserts_and_merges_leave_most_scans_split(db: Scratch) {
    const SCANS: usize = 12;
    // Merges leave a large part alone, but to the server this table's first part is as small as any.
    fill(&db, "MergeTree ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 20000").await;
    let (url, is_done) = (db.url("reader", ""), AtomicBool::new(false));
    let inserts = async {
        while !is_done.load(Ordering::Relaxed) {
            db.run(TRANSFER).await;
        }
    };
    let scans = async {
        for at in 0..SCANS {
            let (rows, sum) = read(&url, "SELECT amount FROM t", at % 2 == 0).await;
            assert!(rows >= ROWS && rows % 2 == 0 && sum == 0, "{rows} rows with a sum of {sum}");
        }
        is_done.store(true, Ordering::Relaxed);
    };
    tokio::join!(inserts, scans);
    let whole = whole_scans(&db).await;
    assert!(whole < SCANS / 2, "{whole} of {SCANS} scans were not split");
    let merges = "SELECT max(level) > 1 FROM system.parts WHERE database = currentDatabase()";
    assert_eq!(db.text(merges).await, "1");
}

#[tokio::test]
async fn each_execution_of_a_plan_sees_the_table_as_it_is_then() {
    let db = scratch().await;
    fill(&db, "MergeTree ORDER BY id").await;
    let ctx = splitting(&db.url("default", "")).await;
    let scan = plan(&ctx, "SELECT amount FROM t").await;
    for transfers in 1..=2 {
        db.run(TRANSFER).await;
        db.run("OPTIMIZE TABLE t FINAL").await;
        assert_eq!(totals(&collect(scan.clone(), ctx.task_ctx()).await.unwrap()), (ROWS + 2 * transfers, 0));
    }

    // One partition after another, each with a context of its own.
    let mut batches = Vec::new();
    for partition in (0..4).rev() {
        batches.extend(common::collect(scan.execute(partition, ctx.task_ctx()).unwrap()).await.unwrap());
        db.run(TRANSFER).await;
    }
    assert_eq!((totals(&batches), whole_scans(&db).await), ((ROWS + 4, 0), 0));

    let context = ctx.task_ctx();
    let _first = scan.execute(0, context.clone()).unwrap();
    assert!(scan.execute(0, context).err().unwrap().to_string().contains("overlap"));
}

#[tokio::test]
async fn a_column_or_alias_named_like_the_part_loses_no_row() {
    let db = scratch().await;
    fill(&db, "MergeTree ORDER BY id").await;
    let url = db.url("default", "");
    assert_eq!(read(&url, "SELECT amount, 'x' AS _part FROM t", true).await, (ROWS, 0));
    db.run("ALTER TABLE t ADD COLUMN _part String").await;
    for is_plain_client in [false, true] {
        assert_eq!(read(&url, "SELECT amount FROM t", is_plain_client).await, (ROWS, 0));
    }
}

#[tokio::test]
async fn ranges_stay_on_one_of_several_hosts() {
    let db = scratch().await;
    fill(&db, "MergeTree ORDER BY id").await;
    let relays = [Relay::start(db.server.port()).await, Relay::start(db.server.port()).await];
    let url = format!("clickhouse://127.0.0.1:{},127.0.0.1:{}/{}", relays[0].port, relays[1].port, db.database);
    assert_eq!(read(&url, "SELECT amount FROM t", false).await, (ROWS, 0));
    let has_ranges = |relay: &&Relay| String::from_utf8_lossy(&relay.requests()).contains(OF_A_RANGE);
    assert_eq!((relays.iter().filter(has_ranges).count(), whole_scans(&db).await), (1, 0));
}

#[tokio::test]
async fn a_user_with_a_grant_on_only_the_table_gets_ranges() {
    let db = scratch_on(server_of("25.8")).await;
    let user = format!("analyst_{}", db.database);
    db.run(&format!("CREATE USER {user}")).await;
    db.run(&format!("GRANT SELECT ON {}.t TO {user}", db.database)).await;
    let updatable = "MergeTree ORDER BY id SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1";
    // This user cannot tell whether a lightweight update has happened.
    for (engine, whole) in [("MergeTree ORDER BY id", 0), (updatable, 1)] {
        fill(&db, engine).await;
        assert_eq!(read(&db.url(&user, ""), "SELECT amount FROM t", false).await, (ROWS, 0));
        assert_eq!(whole_scans(&db).await, whole);
    }
}
