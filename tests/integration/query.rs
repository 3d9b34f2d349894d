//! Streaming results.

use arrowhouse::arrow::array::AsArray;
use arrowhouse::arrow::datatypes::{DataType, UInt64Type};
use arrowhouse::{Client, ErrorKind};
use futures::{StreamExt, TryStreamExt};

use crate::support::{scratch, shown};

#[tokio::test]
async fn every_codec_gives_the_same_rows_to_every_user() {
    let db = scratch().await;
    let sql = "SELECT cityHash64(number) AS n, toString(n) AS s FROM numbers(200000)";
    let expected = db.client.query(sql).collect().await.unwrap();
    let sum = expected.iter().flat_map(|batch| batch["n"].as_primitive::<UInt64Type>().values().to_vec());
    assert_eq!(sum.fold(0, u64::wrapping_add).to_string(), db.text(&format!("SELECT sum(n) FROM ({sql})")).await);
    for user in ["default", "reader"] {
        for codec in ["lz4", "zstd"] {
            let client = Client::connect(db.url(user, &format!("compression={codec}"))).await.unwrap();
            assert!(client.query(sql).collect().await.unwrap() == expected, "{user} {codec}");
        }
    }
}

#[tokio::test]
async fn large_columns_are_read_in_place() {
    let sql = "SELECT number, repeat('x', number % 100) FROM numbers(1000000)";
    let bytes = scratch().await.client.query(sql).execute().await.unwrap().bytes;
    assert!(bytes.received > 60_000_000 && bytes.in_place * 10 >= bytes.received * 9, "{bytes:?}");
    assert_eq!(bytes.in_place + bytes.copied, bytes.received);
}

#[tokio::test]
async fn an_empty_result_has_its_schema() {
    let mut batches = scratch().await.client.query("SELECT 1 AS a, 'x' AS b WHERE 0;").stream().await.unwrap();
    let schema = batches.schema();
    assert_eq!((schema.field(1).name().as_str(), schema.field(1).data_type()), ("b", &DataType::Utf8));
    assert_eq!(schema.field(0).metadata()[arrowhouse::TYPE_METADATA_KEY], "UInt8");
    assert!(batches.next().await.is_none());
}

#[tokio::test]
async fn an_error_after_rows_ends_the_stream_and_spares_the_client() {
    let client = scratch().await.client;
    let sql = "SELECT throwIf(number = 3000000) FROM numbers(4000000)";
    let items: Vec<_> = client.query(sql).stream().await.unwrap().collect().await;
    let error = items.last().unwrap().as_ref().unwrap_err();
    assert_eq!((items[0].is_ok(), error.kind(), error.code()), (true, ErrorKind::Server, Some(395)));
    assert_eq!(shown(client.query("SELECT 7")).await, "7");
}

#[tokio::test]
async fn dropping_a_stream_stops_its_query() {
    let db = scratch().await;
    let query = db.client.query("SELECT number FROM system.numbers").query_id(&db.database);
    let mut batches = query.stream().await.unwrap();
    batches.try_next().await.unwrap();
    let running = format!("SELECT count() FROM system.processes WHERE query_id = '{}'", db.database);
    assert_eq!(db.text(&running).await, "1");
    drop(batches);
    db.wait_for(&running, "0").await;
    assert_eq!(shown(db.client.query("SELECT 7")).await, "7");
}

#[tokio::test]
async fn sparse_and_replicated_columns_are_expanded() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id, if(id % 500 = 3, toString(id), '') AS s, \
         if(id % 700 = 1, id, NULL) AS n, (s, id) AS pair FROM numbers(2000)",
    )
    .await;
    let kinds =
        "SELECT serialization_kind FROM system.parts_columns WHERE database = currentDatabase() AND column = 's'";
    assert_eq!(db.text(kinds).await, "Sparse");
    let dense = Client::connect(db.url("default", "revision=54453")).await.unwrap();
    for sql in ["SELECT * FROM t", "SELECT *, k FROM t ARRAY JOIN range(id % 4) AS k"] {
        assert_eq!(shown(db.client.query(sql)).await, shown(dense.query(sql)).await);
    }
}

/// A large column is checked in pieces as it arrives.
#[tokio::test]
async fn a_byte_that_is_not_utf8_is_found_anywhere_in_a_large_block() {
    let db = scratch().await;
    for row in [0, 2621, 9000, 19_999] {
        let sql = |odd| format!("SELECT if(number = {row}, unhex('{odd}'), repeat('a', 100)) FROM numbers(20000)");
        assert!(db.client.query(sql("C3")).collect().await.unwrap_err().to_string().contains("UTF-8"), "row {row}");
        assert_eq!(db.client.query(sql("C3A9")).collect().await.unwrap()[0].num_rows(), 20_000);
    }
}
