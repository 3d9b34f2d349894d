//! The long-lived inserter.

use std::sync::Arc;
use std::time::Duration;

use arrowhouse::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrowhouse::{Client, ErrorKind, InserterOptions};

use crate::relay::{Damage, Relay, learn_the_server};
use crate::support::{Scratch, numbers, on_each_release, scratch, server};

const TABLE: &str = "CREATE TABLE t (n UInt64, CONSTRAINT small CHECK n < 1000) ENGINE = MergeTree ORDER BY n \
    SETTINGS non_replicated_deduplication_window = 100";

#[tokio::test]
async fn it_flushes_by_rows_bytes_and_time() {
    let never = InserterOptions::default().max_delay(Duration::MAX);
    for (options, by_itself) in
        [(never.max_rows(20), "40"), (never.max_bytes(240), "30"), (never.max_delay(Duration::from_millis(20)), "50")]
    {
        let db = scratch().await;
        db.run(TABLE).await;
        // Equal flushes are no duplicates, whatever token the caller set.
        let inserter = db.client.insert("t").deduplication_token("one").inserter(options);
        for _ in 0..5 {
            inserter.write(numbers(0..10)).await.unwrap();
        }
        db.wait_for("SELECT count() FROM t", by_itself).await;
        assert_eq!(inserter.flush().await.unwrap(), 50);
        assert_eq!(db.text("SELECT count() FROM t").await, "50");
    }
}

#[tokio::test]
async fn a_failure_stays_and_gives_the_batches_back() {
    let db = scratch().await;
    db.run(TABLE).await;
    let inserter = db.client.insert("t").inserter(InserterOptions::default().max_rows(1));
    inserter.write(numbers(0..3)).await.unwrap();
    inserter.write(numbers(1000..1001)).await.unwrap();
    assert_eq!(inserter.flush().await.unwrap_err().code(), Some(469));
    assert_eq!(inserter.write(numbers(0..1)).await.unwrap_err().code(), Some(469));
    assert_eq!(inserter.acknowledged_rows(), 3);
    assert_eq!(inserter.into_unacknowledged().await, [numbers(1000..1001)]);
}

#[tokio::test]
async fn a_lost_reply_is_retried_only_into_a_table_that_deduplicates() {
    let options = InserterOptions::default().max_delay(Duration::MAX);
    for deduplicates in [false, true] {
        let (db, relay) = (scratch().await, Relay::start(server().port()).await);
        db.run(TABLE).await;
        let client = Client::connect(relay.url(&db.database, "receive_timeout=3")).await.unwrap();
        let inserter = client.insert("t").inserter(options.table_deduplicates(deduplicates));
        learn_the_server(&client).await;
        inserter.write(numbers(0..3)).await.unwrap();
        relay.arm(Damage::None);
        inserter.flush().await.unwrap();
        // The block that asks for the rows ends with its column's type and a flag. Nothing comes after it.
        let header = relay.recording().windows(8).position(|bytes| bytes == b"\x06UInt64\0").unwrap();
        relay.arm(Damage::Stall(header + 8));
        inserter.write(numbers(3..6)).await.unwrap();
        match inserter.flush().await {
            Ok(rows) => assert!(deduplicates && rows == 6),
            Err(error) => assert!(!deduplicates && error.may_have_taken_effect(), "{error}"),
        }
        db.wait_for("SELECT count() FROM t", "6").await;
    }
}

on_each_release!(a_bad_batch_is_refused_alone);

async fn a_bad_batch_is_refused_alone(db: Scratch) {
    let inserter = db.client.insert("t").inserter(InserterOptions::default().max_delay(Duration::MAX));
    assert_eq!(inserter.write(numbers(0..1)).await.unwrap_err().code(), Some(60));
    db.run("CREATE TABLE t (n UInt8, twice UInt16 MATERIALIZED 2 * n) ENGINE = MergeTree ORDER BY n").await;
    inserter.write(numbers(0..3)).await.unwrap();
    let one = |name, array: ArrayRef| RecordBatch::try_from_iter([(name, array)]).unwrap();
    for (batch, kind) in [
        (numbers(254..257), ErrorKind::Value),
        (one("n", Arc::new(Int64Array::from(vec![Some(9), None]))), ErrorKind::Value),
        (one("n", Arc::new(StringArray::from(vec!["9"]))), ErrorKind::Unsupported),
        (one("m", Arc::new(Int64Array::from(vec![9]))), ErrorKind::Usage),
        (one("twice", Arc::new(Int64Array::from(vec![9]))), ErrorKind::Usage),
        (numbers(9..10).project(&[0, 0]).unwrap(), ErrorKind::Usage),
    ] {
        let error = inserter.write(batch).await.unwrap_err();
        assert_eq!((error.kind(), error.may_have_taken_effect()), (kind, false), "{error}");
    }
    assert_eq!(inserter.write(numbers(254..257)).await.unwrap_err().row(), Some(2));
    inserter.write(numbers(3..4)).await.unwrap();
    assert_eq!(inserter.flush().await.unwrap(), 4);

    db.run("ALTER TABLE t ADD COLUMN m Int64").await;
    inserter.write(one("m", Arc::new(Int64Array::from(vec![9])))).await.unwrap();
    inserter.flush().await.unwrap();
    assert_eq!(db.text("SELECT arraySort(groupArray(n + m)) FROM t").await, "[0,1,2,3,9]");
}

#[tokio::test]
async fn it_creates_widens_and_rejects_as_its_insert_would() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("bad.jsonl");
    let insert = db.client.insert("t").create(true).add_columns(true).rejects(&path);
    let inserter = insert.inserter(InserterOptions::default());
    inserter.write(numbers(1..2)).await.unwrap();
    inserter.flush().await.unwrap();
    let values = Arc::new(Int64Array::from(vec![-1, 2])) as ArrayRef;
    for _ in 0..2 {
        inserter
            .write(RecordBatch::try_from_iter([("n", values.clone()), ("m", values.clone())]).unwrap())
            .await
            .unwrap();
        inserter.flush().await.unwrap();
    }
    assert_eq!(db.text("SELECT n, m FROM t ORDER BY n").await, "1\t\\N\n2\t2\n2\t2");
    assert_eq!(std::fs::read_to_string(path).unwrap().matches(r#""values":{"n":-1,"m":-1}"#).count(), 2);
}
