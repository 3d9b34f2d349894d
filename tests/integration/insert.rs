//! Bulk inserts.

use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, StringViewArray, UInt64Array};
use arrowhouse::{Client, ErrorKind};
use futures::{StreamExt, stream};

use crate::support::{LONG_TERM, NEWEST, numbers, scratch, scratch_on, server_of};

#[tokio::test]
async fn a_result_streams_into_a_table_under_every_codec() {
    let db = scratch().await;
    let sql = "SELECT number AS n, toLowCardinality(toString(n % 9)) AS l, [if(n % 3, NULL, hex(n))] AS a FROM numbers(150000)";
    for codec in ["none", "lz4", "zstd"] {
        db.run(&format!("CREATE TABLE t_{codec} ENGINE = Memory EMPTY AS {sql}")).await;
        let client = Client::connect(db.url("default", &format!("compression={codec}"))).await.unwrap();
        let summary = client.insert(format!("t_{codec}")).stream(client.query(sql).stream().await.unwrap()).await;
        assert_eq!(summary.unwrap().rows, 150_000);
        let digest = |from| format!("SELECT sum(cityHash64(toString((n, l, a)))) FROM {from}");
        assert_eq!(db.text(&digest(format!("t_{codec}"))).await, db.text(&digest(format!("({sql})"))).await);
    }
}

#[tokio::test]
async fn columns_match_by_name_and_the_rest_get_defaults() {
    let db = scratch().await;
    db.run("CREATE TABLE `a b` (n UInt64, twice UInt64 DEFAULT n * 2, `it's` String) ENGINE = Memory").await;
    let (n, text): (ArrayRef, ArrayRef) =
        (Arc::new(UInt64Array::from(vec![4])), Arc::new(StringViewArray::from(vec!["x"])));
    let batch = RecordBatch::try_from_iter([("it's", text), ("n", n)]).unwrap();
    db.client.insert("a b").batches([batch.project(&[1, 0]).unwrap(), batch.clone()]).await.unwrap();
    assert_eq!(db.text("SELECT * FROM `a b`").await, "4\t8\tx\n4\t8\tx");
    let error = db.client.insert("a b").batches([batch, numbers(0..1)]).await.unwrap_err();
    assert!(error.to_string().contains("lacks the column `it's`"), "{error}");
}

#[tokio::test]
async fn an_empty_stream_still_needs_its_table() {
    let db = scratch().await;
    assert_eq!(db.client.insert("t").batches([]).await.unwrap_err().code(), Some(60));
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    assert_eq!(db.client.insert("t").batches([]).await.unwrap().rows, 0);
}

#[tokio::test]
async fn a_failed_or_dropped_insert_is_not_committed() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n").await;
    let insert = |end| db.client.insert("t").query_id(format!("{}_{end}", db.database));

    let failing = stream::iter([Ok(numbers(0..10)), Err("the disk is gone")]);
    let error = insert("failed").stream(failing).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Source && error.to_string().contains("the disk is gone"), "{error}");

    let (stalled, has_stalled) = tokio::sync::oneshot::channel();
    let stall = stream::once(async {
        stalled.send(()).unwrap();
        std::future::pending().await
    });
    tokio::select! {
        _ = insert("dropped").stream(stream::iter([Ok::<_, String>(numbers(0..10))]).chain(stall)) => unreachable!(),
        _ = has_stalled => {}
    }
    db.wait_for("SELECT count() FROM system.processes WHERE startsWith(query_id, currentDatabase() || '_')", "0").await;
    db.client.insert("t").batch(numbers(0..1)).await.unwrap();
    assert_eq!(db.text("SELECT count() FROM t").await, "1");
}

#[tokio::test]
async fn the_servers_refusal_arrives_while_rows_are_still_being_sent() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64, CONSTRAINT tiny CHECK n < 5) ENGINE = Memory").await;
    let error = db.client.insert("t").batches(std::iter::repeat(numbers(0..100_000))).await.unwrap_err();
    assert!(error.code() == Some(469) && error.to_string().contains("tiny"), "{error}");
}

#[tokio::test]
async fn bytes_that_hardly_shrink_arrive_whole_under_lz4() {
    const ROWS: &str = "SELECT intHash64(number) AS hash, toString(hash) AS digits, number FROM numbers(100000)";
    for release in LONG_TERM.into_iter().chain([NEWEST]) {
        let db = scratch_on(server_of(release)).await;
        db.run(&format!("CREATE TABLE t ENGINE = Memory AS {ROWS} LIMIT 0")).await;
        let client = Client::connect(db.url("default", "compression=lz4")).await.unwrap();
        client.insert("t").batches(client.query(ROWS).collect().await.unwrap()).await.unwrap();
        let right = "SELECT uniqExactIf(number, hash = intHash64(number) AND digits = toString(hash)) FROM t";
        assert_eq!(db.text(right).await, "100000", "{release}");
    }
}
