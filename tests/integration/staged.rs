//! Atomic inserts, and inserts that replace rows.

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::{CancelHandle, ErrorKind, Replace};
use futures::channel::mpsc;
use futures::stream;

use crate::support::{Scratch, numbers, on_each_release, scratch};

const KEYS: &str = "PARTITION BY intDiv(n, 10) ORDER BY n";
const ROWS: &str = "SELECT arraySort(groupArray(n)) FROM t";
pub const OTHER_TABLES: &str = "SELECT count() FROM system.tables WHERE database = currentDatabase() AND name != 't'";

on_each_release!(
    rows_appear_only_at_the_end,
    a_failure_stores_nothing,
    a_replace_can_be_repeated,
    a_capped_user_can_replace
);

async fn create(db: &Scratch) {
    let settings = "SETTINGS non_replicated_deduplication_window = 10";
    db.run(&format!("CREATE TABLE t (n UInt32, twice UInt64 MATERIALIZED n * 2) ENGINE = MergeTree {KEYS} {settings}"))
        .await;
    db.run("INSERT INTO t VALUES (1), (15)").await;
}

async fn rows_appear_only_at_the_end(db: Scratch) {
    create(&db).await;
    let (sender, batches) = mpsc::unbounded::<arrowhouse::Result<RecordBatch>>();
    let insert = db.client.insert("t").atomic(true).setting("min_insert_block_size_rows", 1);
    let live = tokio::spawn(insert.stream(batches));
    (0..4).for_each(|_| sender.unbounded_send(Ok(numbers(9..11))).unwrap());
    db.wait_for("SELECT count() > 0 FROM system.parts WHERE database = currentDatabase() AND table != 't'", "1").await;
    // Another load leaves the live one's table alone.
    db.client.insert("t").atomic(true).batch(numbers(2..3)).await.unwrap();
    assert_eq!((db.text(ROWS).await, db.text(OTHER_TABLES).await), ("[1,2,15]".into(), "1".into()));
    drop(sender);
    assert_eq!(live.await.unwrap().unwrap().rows, 8);
    assert_eq!((db.text(ROWS).await, db.text(OTHER_TABLES).await), ("[1,2,9,9,9,9,10,10,10,10,15]".into(), "0".into()));
    assert_eq!(db.text("SELECT countIf(twice != n * 2) FROM t").await, "0");
}

async fn a_failure_stores_nothing(db: Scratch) {
    create(&db).await;
    let insert = db.client.insert("t").replace(Replace::Table).setting("min_insert_block_size_rows", 1);
    let error =
        insert.clone().batches([numbers(0..9), numbers(0..9), numbers(1 << 40..(1 << 40) + 1)]).await.unwrap_err();
    assert!(!error.may_have_taken_effect() && error.to_string().ends_with("no rows were stored"), "{error}");
    assert!(!error.to_string().contains("may have"), "{error}");
    assert_eq!(db.text(OTHER_TABLES).await, "0");

    let (cancel, never) = (CancelHandle::default(), stream::pending::<arrowhouse::Result<RecordBatch>>);
    let cancelled = tokio::spawn(insert.clone().cancel_with(&cancel).stream(never()));
    db.wait_for(OTHER_TABLES, "1").await;
    cancel.cancel();
    assert_eq!(cancelled.await.unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(db.text(OTHER_TABLES).await, "0");

    let dropped = tokio::spawn(insert.stream(never()));
    db.wait_for(OTHER_TABLES, "1").await;
    dropped.abort();
    db.wait_for(OTHER_TABLES, "0").await;
    assert_eq!(db.text(ROWS).await, "[1,15]");
}

async fn replaces(db: &Scratch, client: &arrowhouse::Client) {
    for (what, rows, expected) in [
        (Replace::Partitions, 19..21, "[1,19,20]"),
        (Replace::Partitions, 0..0, "[1,19,20]"),
        (Replace::Table, 11..13, "[11,12]"),
        (Replace::Table, 0..0, "[]"),
    ] {
        for _ in 0..2 {
            client.insert("t").replace(what).batch(numbers(rows.clone())).await.unwrap();
            assert_eq!((db.text(ROWS).await, db.text(OTHER_TABLES).await), (expected.into(), "0".into()));
        }
    }
}

async fn a_replace_can_be_repeated(db: Scratch) {
    create(&db).await;
    replaces(&db, &db.client).await;
}

async fn a_capped_user_can_replace(db: Scratch) {
    create(&db).await;
    replaces(&db, &db.client_of("limited").await).await;
    db.run("INSERT INTO t VALUES (15), (1), (16)").await;
    replaces(&db, &db.client_of("one_at_once").await).await;
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn every_replica_gets_the_rows() {
    for release in crate::support::LONG_TERM {
        let [db, other] = crate::replicas::replicated(release, "n UInt32, INDEX i n TYPE minmax", KEYS).await;
        other.run("INSERT INTO t VALUES (1), (15), (35)").await;
        let insert = db.client.insert("t").setting("min_insert_block_size_rows", 1);
        insert.clone().atomic(true).batches([numbers(9..11), numbers(9..11), numbers(2..3)]).await.unwrap();
        other.wait_for(ROWS, "[1,2,9,9,10,10,15,35]").await;
        for _ in 0..2 {
            insert.clone().replace(Replace::Partitions).batch(numbers(9..11)).await.unwrap();
            other.wait_for(ROWS, "[9,10,35]").await;
        }
        insert.replace(Replace::Table).batch(numbers(3..4)).await.unwrap();
        other.wait_for(ROWS, "[3]").await;
        assert_eq!(db.text(OTHER_TABLES).await, "0");
        let refusal = db.client.copy_table("t", &other.client).execute().await.unwrap_err();
        assert!(refusal.to_string().contains("replicas of each other"), "{refusal}");
    }
}

#[tokio::test]
async fn what_staging_would_change_is_refused() {
    let db = scratch().await;
    create(&db).await;
    let refusal =
        async |insert: arrowhouse::Insert| insert.atomic(true).batch(numbers(0..1)).await.unwrap_err().to_string();
    let replace = db.client.insert("t").replace(Replace::Table);
    assert!(refusal(replace.clone().deduplication_token("x")).await.contains("insert_deduplication_token"));
    assert!(refusal(replace.replace_where("n = 0")).await.contains("not both"));
    db.run("CREATE TABLE plain (n UInt32) ENGINE = Memory").await;
    assert!(refusal(db.client.insert("plain")).await.contains("its engine is Memory"));
    db.run("CREATE MATERIALIZED VIEW seen TO plain AS SELECT n FROM t").await;
    assert!(refusal(db.client.insert("t")).await.contains("materialized views (seen)"));
    assert_eq!((db.text(ROWS).await, db.text(OTHER_TABLES).await), ("[1,15]".into(), "2".into()));
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_replicated_table_gets_identical_parts_once() {
    for release in crate::support::LONG_TERM {
        let [db, _] = crate::replicas::replicated(release, "n UInt32", KEYS).await;
        let insert = db.client.insert("t").atomic(true).setting("min_insert_block_size_rows", 1);
        for _ in 0..2 {
            insert.clone().batches([numbers(1..2), numbers(1..2), numbers(1..2)]).await.unwrap();
            assert_eq!(db.text(ROWS).await, "[1,1,1]", "{release}");
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_replicated_table_drops_only_what_it_would_drop_of_an_insert() {
    let ([db, _], source) =
        (crate::replicas::replicated(crate::support::LONG_TERM[0], "n UInt32", KEYS).await, scratch().await);
    source.run(&format!("CREATE TABLE t ENGINE = MergeTree {KEYS} AS SELECT toUInt32(1) AS n")).await;
    for _ in 0..2 {
        db.client.insert("t").atomic(true).batch(numbers(5..6)).await.unwrap();
    }
    // After a mutation the rows may be gone, so that a repeat is stored.
    for _ in 0..2 {
        db.run("ALTER TABLE t DELETE WHERE n = 1 SETTINGS mutations_sync = 1").await;
        source.client.copy_table("t", &db.client).filter("n = 1").execute().await.unwrap();
        db.client.insert("t").replace_where("n = 2").batch(numbers(2..3)).await.unwrap();
        db.client.insert("t").atomic(true).setting("insert_deduplicate", 0).batch(numbers(3..4)).await.unwrap();
        db.client.insert("t").atomic(true).batch(numbers(4..5)).await.unwrap();
    }
    assert_eq!(db.text(ROWS).await, "[1,2,3,3,4,4,5]");
}

#[tokio::test]
async fn the_futures_of_loads_are_small() {
    let client = scratch().await.client.clone();
    let sizes = [
        size_of_val(&client.insert("t").batch(numbers(0..1))),
        size_of_val(&client.copy_table("t", &client).execute()),
    ];
    assert!(sizes.iter().all(|size| *size < 16 << 10), "{sizes:?}");
}
