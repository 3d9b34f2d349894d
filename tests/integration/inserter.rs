//! The long-lived inserter.

use std::time::Duration;

use arrowhouse::{Client, InserterOptions};

use crate::relay::{Damage, Relay, learn_the_server};
use crate::support::{numbers, scratch, server};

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
    for deduplicates in [false, true] {
        let (db, relay) = (scratch().await, Relay::start(server().port()).await);
        db.run(TABLE).await;
        let client = Client::connect(relay.url(&db.database, "receive_timeout=3")).await.unwrap();
        let inserter = client.insert("t").inserter(InserterOptions::default().table_deduplicates(deduplicates));
        learn_the_server(&client).await;
        relay.arm(Damage::None);
        inserter.write(numbers(0..3)).await.unwrap();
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
