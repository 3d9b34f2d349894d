//! The blocking client, and the hand-over through Arrow's C stream interface.

use std::panic::{self, AssertUnwindSafe};

use arrowhouse::arrow::array::RecordBatchReader;
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use arrowhouse::blocking::Client;

use crate::support::{numbers, scratch, server, show};

fn through_c(reader: impl RecordBatchReader + Send + 'static) -> ArrowArrayStreamReader {
    ArrowArrayStreamReader::try_new(FFI_ArrowArrayStream::new(Box::new(reader))).unwrap()
}

#[test]
fn a_result_outlives_its_client_and_crosses_the_c_interface() {
    let sql = "SELECT number AS n, toIPv4(n) AS ip FROM numbers({rows:UInt8}) SETTINGS max_block_size = 2";
    let reader = Client::connect(server().url()).unwrap().query_with(sql, |query| query.param("rows", 3)).unwrap();
    let reader = through_c(reader);
    assert_eq!(reader.schema().field(1).metadata()["clickhouse.type"], "IPv4");
    assert_eq!(show(&reader.collect::<Result<Vec<_>, _>>().unwrap()), "0\t0\n1\t1\n2\t2");
}

#[test]
fn a_failure_crosses_the_c_interface_with_its_message() {
    // So many rows come first that the server has to send some before it fails.
    let sql = r"SELECT throwIf(number = 50000000, 'odd\0text') FROM system.numbers";
    let reader = through_c(Client::connect(server().url()).unwrap().query(sql).unwrap());
    let error = reader.collect::<Result<Vec<_>, _>>().unwrap_err().to_string();
    assert!(error.contains("395") && error.contains("odd"), "{error}");
}

#[tokio::test]
async fn a_reader_feeds_an_insert_and_dropping_one_stops_its_query() {
    let db = scratch().await;
    let client = Client::connect(db.url("default", "")).unwrap();
    let rows = client.query("SELECT number AS n FROM numbers(300000)").unwrap();
    client.run(async |client| client.create_table("t", rows.schema()).execute().await).unwrap();
    assert_eq!(client.insert("t", rows).unwrap().rows, 300_000);
    assert_eq!(db.text("SELECT sum(n) FROM t").await, "44999850000");

    let running = "SELECT count() FROM system.processes WHERE query_id = 'endless-blocking'";
    let endless = client.query_with("SELECT * FROM system.numbers", |query| query.query_id("endless-blocking"));
    assert_eq!(db.text(running).await, "1");
    drop(endless);
    db.wait_for(running, "0").await;
}

#[tokio::test]
async fn a_source_that_fails_or_panics_commits_nothing() {
    let db = scratch().await;
    let client = Client::connect(db.url("default", "")).unwrap();
    client.execute("CREATE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n").unwrap();
    let error = client.insert("t", [Ok(numbers(0..3)), Err(ArrowError::ComputeError("broken".into()))]).unwrap_err();
    assert!(error.to_string().contains("broken"), "{error}");
    let panicking = (0..5).map(|step| if step < 4 { Ok(numbers(0..3)) } else { panic!("as planned") });
    assert!(panic::catch_unwind(AssertUnwindSafe(|| client.insert("t", panicking))).is_err());
    db.wait_for("SELECT count() FROM system.processes WHERE current_database = currentDatabase()", "1").await;
    assert_eq!(db.text("SELECT count() FROM t").await, "0");
}

#[test]
fn a_call_can_be_made_inside_another() {
    let client = Client::connect(server().url()).unwrap();
    let session = client.session().unwrap();
    session.execute("CREATE TEMPORARY TABLE t (n UInt64)").unwrap();
    let source = || client.query("SELECT number AS n FROM numbers(200000)").unwrap();
    session.run(async |session| session.insert("t").stream(futures::stream::iter(source())).await).unwrap();
    // This one runs on the thread that watches the sockets.
    let inner = session.clone();
    let sum = move || show(&inner.query("SELECT sum(n) FROM t").unwrap().collect::<Result<Vec<_>, _>>().unwrap());
    assert_eq!(client.run(async |_| tokio::spawn(async move { sum() }).await).unwrap(), "19999900000");
}
