//! A stream reads ahead of a reader that takes its time, and behaves as any other.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arrowhouse::arrow::array::AsArray;
use arrowhouse::arrow::datatypes::UInt64Type;
use arrowhouse::{Batches, CancelHandle, Client, ErrorKind, Query};
use futures::TryStreamExt;
use tokio::time::sleep;

use crate::support::{scratch, shown};

const PAUSE: Duration = Duration::from_millis(5);

/// A stream whose first two batches have been read, with a pause after each.
async fn after_pauses(query: Query) -> Batches {
    let mut batches = query.setting("max_block_size", 10).setting("max_threads", 1).stream().await.unwrap();
    for _ in 0..2 {
        batches.try_next().await.unwrap().unwrap();
        sleep(PAUSE).await;
    }
    batches
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_batch_is_received_while_the_reader_is_away() {
    let db = scratch().await;
    let client = Client::connect(db.url("default", "pool_size=1&pool_timeout=20")).await.unwrap();
    let mut batches = after_pauses(client.query("SELECT number FROM numbers(30)")).await;
    // The only connection is free once the reply has been read to its end.
    assert_eq!(shown(client.query("SELECT 7")).await, "7");
    assert_eq!(batches.try_next().await.unwrap().unwrap().column(0).as_primitive::<UInt64Type>().value(9), 29);
    assert!(batches.try_next().await.unwrap().is_none() && batches.try_next().await.unwrap().is_none());
    assert_eq!(batches.summary().progress.read_rows, 30);
}

#[tokio::test(flavor = "multi_thread")]
async fn reading_ahead_is_bounded_and_ends_with_a_drop_or_a_cancel() {
    let db = scratch().await;
    let running = format!("SELECT count() FROM system.processes WHERE query_id = '{}'", db.database);
    for by_handle in [false, true] {
        let (handle, reported) = (CancelHandle::default(), Arc::new(AtomicU64::new(0)));
        let report = reported.clone();
        let query = db.client.query("SELECT number FROM system.numbers").query_id(&db.database).cancel_with(&handle);
        let query = query.on_progress(move |progress| report.store(progress.read_rows, Ordering::Relaxed));
        let mut batches = after_pauses(query.setting("interactive_delay", 1000)).await;
        sleep(Duration::from_millis(300)).await;
        assert_eq!(db.text(&running).await, "1");
        assert!(reported.load(Ordering::Relaxed) <= 200, "{reported:?}");
        if by_handle {
            handle.cancel();
            db.wait_for(&running, "0").await;
            assert_eq!(batches.try_next().await.unwrap_err().kind(), ErrorKind::Cancelled);
        }
        drop(batches);
        db.wait_for(&running, "0").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_keep_their_order_and_an_error_comes_after_them() {
    let db = scratch().await;
    let mut batches = after_pauses(db.client.query("SELECT number + throwIf(number = 995) FROM numbers(2000)")).await;
    let mut next = 20;
    let error = loop {
        match batches.try_next().await {
            Ok(batch) => assert_eq!(batch.unwrap().column(0).as_primitive::<UInt64Type>().value(0), next),
            Err(error) => break error,
        }
        next += 10;
    };
    assert!(error.code() == Some(395) && next > 900, "{next}: {error}");
}
