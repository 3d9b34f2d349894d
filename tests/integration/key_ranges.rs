//! One table over several connections, and as partitions.

use std::sync::{Arc, Mutex};

use arrowhouse::arrow::array::{AsArray, RecordBatch};
use arrowhouse::arrow::datatypes::UInt64Type;
use arrowhouse::{CancelHandle, Client, ErrorKind, Partition, Query};
use futures::{StreamExt, TryStreamExt};

use crate::relay::relayed;
use crate::support::{Scratch, on_each_release, scratch, show, shown};

on_each_release!(
    plain_scans_give_each_row_once,
    other_statements_stay_whole,
    a_partition_means_the_same_to_any_reader,
    partitions_give_one_state,
    partitions_of_a_growing_table_outlast_its_merges,
    no_partition_holds_a_secret,
);

const ROWS: u64 = 100_000;

async fn fill(db: &Scratch) {
    db.run(&format!(
        "CREATE TABLE t (id UInt64, k Nullable(Float64), s String, twice UInt64 ALIAS id * 2) \
         ENGINE = ReplacingMergeTree ORDER BY (k, id) SETTINGS index_granularity = 256, allow_nullable_key = 1 \
         AS SELECT number, [NULL, nan, -1.5, number / 1, number / 1][number % 5 + 1], toString(number) FROM numbers({ROWS})"
    ))
    .await;
}

fn ids(batches: &[RecordBatch]) -> Vec<u64> {
    let mut ids: Vec<_> =
        batches.iter().flat_map(|it| it.column(0).as_primitive::<UInt64Type>().values().to_vec()).collect();
    ids.sort();
    ids
}

async fn read(partitions: &[Partition], client: &Client) -> Vec<Vec<RecordBatch>> {
    let mut parts = Vec::new();
    for partition in partitions {
        let partition = Partition::from_bytes(&partition.to_bytes()).unwrap();
        parts.push(partition.query(client).await.unwrap().collect().await.unwrap());
    }
    parts
}

async fn plain_scans_give_each_row_once(db: Scratch) {
    fill(&db).await;
    let (reader, session) = (db.client_of("odd").await, db.client.session().await.unwrap());
    for sql in [
        "SELECT * EXCEPT k FROM t".to_owned(),
        "SELECT t.id AS id, 2 * k FROM t".into(),
        format!("select x.id, twice, _part from {}.`t` x final -- all", db.database),
        "SELECT id FROM t PREWHERE s != '7' WHERE id % 2 = 0 OR id > {least:UInt64} SETTINGS max_threads = 1;".into(),
        "SELECT arrayJoin([id, id]) AS n FROM t WHERE n != 5 FORMAT CSV".into(),
    ] {
        let query = |client: &Client| client.query(&sql).param("least", 9);
        let whole = ids(&query(&db.client).collect().await.unwrap());
        let parts = read(&query(&db.client).partitions(4).await.unwrap(), &db.client).await;
        assert_eq!((parts.len(), ids(&parts.concat())), (4, whole.clone()), "{sql}");
        assert!(parts.iter().all(|part| ids(part).len() < whole.len() / 2), "{sql}");
        for client in [&db.client, &session].into_iter().chain((!sql.contains("SETTINGS")).then_some(&reader)) {
            assert_eq!(ids(&query(client).connections(4).collect().await.unwrap()), whole, "{sql}");
        }
    }
}

async fn other_statements_stay_whole(db: Scratch) {
    fill(&db).await;
    db.run("CREATE VIEW v AS SELECT * FROM t LIMIT 70000").await;
    for sql in [
        "SELECT count() FROM t",
        "SELECT sum(id) + 1 FROM t WHERE id > 1",
        "SELECT COLUMNS('id') APPLY max FROM t",
        "SELECT row_number() OVER () FROM t",
        "SELECT rowNumberInAllBlocks() FROM t",
        "SELECT id, now() FROM t",
        "SELECT DISTINCT id % 2 FROM t",
        "SELECT id FROM t ORDER BY id",
        "SELECT id FROM t LIMIT 90000",
        "SELECT id FROM t WHERE id > 1 GROUP BY id",
        "SELECT id FROM t SETTINGS limit = 90000",
        "SELECT id FROM t SETTINGS extremes = 1",
        "SELECT id FROM t SETTINGS max_result_rows = 90000",
        "SELECT rand64() AS id FROM t",
        "SELECT id FROM t WHERE id IN (SELECT id FROM t LIMIT 90000)",
        "SELECT id FROM t UNION ALL SELECT 1",
        "SELECT a.id FROM t a, t b WHERE a.id = b.id",
        "SELECT id FROM t WHERE k = 3",
        "SELECT * FROM v",
        "SELECT * FROM numbers(1000000)",
        "SHOW TABLES",
    ] {
        assert_eq!(db.client.query(sql).partitions(4).await.unwrap().len(), 1, "{sql}");
    }
    let limited = db.client_of("limited").await.query("SELECT id FROM t").connections(4);
    assert_eq!(ids(&limited.collect().await.unwrap()).len(), 10);
    let missing = db.client.query("SELECT nothing FROM t").connections(4).collect().await;
    assert_eq!(missing.unwrap_err().code(), Some(47));
}

async fn a_partition_means_the_same_to_any_reader(db: Scratch) {
    fill(&db).await;
    let (session, elsewhere) = (db.client.session().await.unwrap(), Client::connect(db.server.url()).await.unwrap());
    session.query("SET session_timezone = 'Asia/Tokyo', param_step = 0.5").execute().await.unwrap();
    let sql = "SELECT id, timezoneOf(toDateTime(id)), {step:Float64}, {text:String} FROM t";
    let query = session.query(sql).param("text", "a\\'b");
    let parts = read(&query.partitions(3).await.unwrap(), &elsewhere).await;
    for batches in parts.into_iter().chain([query.connections(3).collect().await.unwrap()]) {
        assert!(show(&batches).lines().all(|line| line.ends_with("\tAsia/Tokyo\t0.5\ta\\'b")));
    }

    session.query("CREATE TEMPORARY TABLE t AS SELECT toUInt64(7) AS id").execute().await.unwrap();
    assert_eq!(shown(session.query("SELECT id FROM t").connections(4)).await, "7");
    let partitions = session.query("SELECT id FROM t").partitions(4).await.unwrap();
    assert_eq!(ids(&read(&partitions, &session).await.concat()), [7]);
    assert!(partitions[0].query(&db.client).await.unwrap_err().to_string().contains("temporary table"));
}

async fn partitions_give_one_state(db: Scratch) {
    let create =
        |name| format!("CREATE OR REPLACE TABLE {name} (id UInt64, v UInt8) ENGINE = ReplacingMergeTree ORDER BY id");
    let fill = |name, first| format!("INSERT INTO {name} SELECT number, 1 FROM numbers({first}, {})", ROWS / 2);
    let insert = "INSERT INTO t VALUES (1000000, 1)";
    let merge = "OPTIMIZE TABLE t FINAL";
    let (other, exchange) = ([create("u"), fill("u", 0), fill("u", ROWS / 2)], "EXCHANGE TABLES t AND u");
    for (changes, lasts) in [
        (&[merge, "SYSTEM STOP MERGES t", insert][..], true),
        (&[insert, merge], false),
        (&["ALTER TABLE t UPDATE v = 2 WHERE id = 7 SETTINGS mutations_sync = 2"], false),
        (&["TRUNCATE TABLE t"], false),
        (&[&other[0], &other[1], &other[2], exchange], false),
    ] {
        for statement in [create("t"), fill("t", 0), fill("t", ROWS / 2)] {
            db.run(&statement).await;
        }
        let plain = db.client.query("SELECT id FROM t").partitions(3).await.unwrap();
        let merged = db.client.query("SELECT id FROM t FINAL").partitions(3).await.unwrap();
        for change in changes {
            db.run(change).await;
        }
        for partitions in [plain, merged] {
            assert_eq!(partitions.len(), 3);
            if lasts {
                assert_eq!(ids(&read(&partitions, &db.client).await.concat()), Vec::from_iter(0..ROWS));
                continue;
            }
            let refusal = partitions[0].query(&db.client).await.unwrap().collect().await.expect_err(changes[0]);
            assert!(refusal.to_string().contains("the_table_has_changed"), "{refusal}");
        }
    }
}

async fn partitions_of_a_growing_table_outlast_its_merges(db: Scratch) {
    db.run("CREATE TABLE t (id UInt64) ENGINE = MergeTree ORDER BY id").await;
    let many_inserts = "SETTINGS max_block_size = 800, min_insert_block_size_rows = 1, min_insert_block_size_bytes = 1";
    db.run(&format!("INSERT INTO t SELECT * FROM numbers({ROWS}) {many_inserts}")).await;
    db.run("OPTIMIZE TABLE t FINAL").await;
    db.run("ALTER TABLE t MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 10000").await;
    db.run(&format!("INSERT INTO t VALUES ({ROWS})")).await;
    let partitions = db.client.query("SELECT id FROM t").partitions(4).await.unwrap();
    db.run(&format!("INSERT INTO t SELECT {ROWS} + 1 + number FROM numbers(8000) {many_inserts}")).await;
    assert_eq!(partitions.len(), 4);
    assert_eq!(ids(&read(&partitions, &db.client).await.concat()), Vec::from_iter(0..=ROWS + 8000));
}

async fn no_partition_holds_a_secret(db: Scratch) {
    let session = db.client.session().await.unwrap();
    session.query("SET param_password = 'hunter2'").execute().await.unwrap();
    let plain = session.query("SELECT * FROM values('n UInt8', 1)").partitions(1).await.unwrap();
    assert!(!String::from_utf8(plain[0].to_bytes()).unwrap().contains("hunter2"));
    let remote = format!("SELECT * FROM remote('127.0.0.1:{}', 'system', 'one', 'odd', 'pw')", db.server.port());
    assert!(session.query(remote).partitions(1).await.unwrap_err().to_string().contains("credentials"));
    let altered = String::from_utf8(plain[0].to_bytes()).unwrap().replace("SELECT *", "DROP TABLE");
    for bytes in [altered.as_bytes(), b"", b"[1]"] {
        assert_eq!(Partition::from_bytes(bytes).unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[tokio::test]
async fn ranges_follow_the_filter() {
    let db = scratch().await;
    db.run("CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id, 1 AS v FROM numbers(1000000)").await;
    let query = db.client.query("SELECT id FROM t WHERE v = 1 AND id BETWEEN 700000 AND 999999");
    let sizes: Vec<_> =
        read(&query.partitions(3).await.unwrap(), &db.client).await.iter().map(|it| ids(it).len()).collect();
    assert!(sizes.len() == 3 && sizes.iter().all(|size| (80_000..120_000).contains(size)), "{sizes:?}");
}

#[tokio::test]
async fn the_summary_and_the_progress_cover_all_parts() {
    let db = scratch().await;
    fill(&db).await;
    let (relay, client) = relayed(&db.database, "connections=4").await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let report = seen.clone();
    let query = client.query("SELECT id FROM t").on_progress(move |now| report.lock().unwrap().push(now.read_rows));
    let summary = query.query_id("in parts").execute().await.unwrap();
    assert_eq!((summary.query_id.as_str(), summary.profile.unwrap().rows), ("in parts", ROWS));
    assert!(summary.progress.read_rows >= ROWS && summary.bytes.received > 8 * ROWS && relay.connections() >= 4);
    let seen = seen.lock().unwrap();
    assert!(seen.is_sorted() && seen.last() == Some(&summary.progress.read_rows));
}

#[tokio::test]
async fn one_failure_a_cancel_or_a_drop_stops_all_parts() {
    let db = scratch().await;
    fill(&db).await;
    let slow = |id: &str| -> Query {
        let sql = "SELECT id, sleepEachRow(0.002), throwIf(id = {bad:UInt64}) FROM t";
        let query =
            db.client.query(sql).setting("max_block_size", 64).param("bad", if id == "fails" { 502 } else { ROWS });
        query.connections(4).query_id(format!("{}-{id}", db.database))
    };
    let running = format!("SELECT count() FROM system.processes WHERE startsWith(query_id, '{}-')", db.database);

    let mut batches = slow("fails").stream().await.unwrap();
    assert_eq!(batches.by_ref().try_collect::<Vec<_>>().await.unwrap_err().code(), Some(395));
    assert!(batches.next().await.is_none());
    db.wait_for(&running, "0").await;

    let handle = CancelHandle::default();
    let mut batches = slow("cancelled").cancel_with(&handle).stream().await.unwrap();
    db.wait_for(&running, "4").await;
    handle.cancel();
    db.wait_for(&running, "0").await;
    assert_eq!(batches.try_next().await.unwrap_err().kind(), ErrorKind::Cancelled);

    let batches = slow("dropped").stream().await.unwrap();
    db.wait_for(&running, "4").await;
    drop(batches);
    db.wait_for(&running, "0").await;
}

#[tokio::test]
async fn a_small_pool_or_a_cap_only_slows_it_down() {
    let db = scratch().await;
    fill(&db).await;
    for url in [db.url("default", "connections=4&pool_size=2"), db.url("two_at_once", "connections=4")] {
        let client = Client::connect(&url).await.unwrap();
        let reads =
            (0..if url.contains("pool_size") { 3 } else { 1 }).map(|_| client.query("SELECT id FROM t").collect());
        for batches in futures::future::try_join_all(reads).await.unwrap() {
            assert_eq!(ids(&batches), Vec::from_iter(0..ROWS));
        }
    }
}
