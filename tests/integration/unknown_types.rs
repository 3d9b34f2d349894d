//! A column of a type that the client does not know. A relay gives UInt128 another name, in both directions.

use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use arrowhouse::arrow::datatypes::DataType;
use arrowhouse::{Client, Error, ErrorKind, TYPE_METADATA_KEY};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Scratch, numbers, on_each_release, shown};

on_each_release!(the_other_columns_are_listed_and_read, the_other_columns_take_rows);
#[cfg(feature = "store")]
on_each_release!(files_fill_the_other_columns, a_copy_never_drops_it);
#[cfg(feature = "datafusion")]
on_each_release!(datafusion_reads_its_text);

const KNOWN: &[u8; 7] = b"UInt128";
const UNKNOWN: &[u8; 7] = b"Quat128";

async fn rename(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    [old, new]: [&[u8; 7]; 2],
) -> std::io::Result<()> {
    let mut buffer = vec![0; 1 << 20];
    while let len @ 1.. = from.read(&mut buffer).await? {
        let bytes = &mut buffer[..len];
        while let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
            bytes[at..at + new.len()].copy_from_slice(new);
        }
        to.write_all(bytes).await?;
    }
    Ok(())
}

/// Makes the table `t`, and gives a client that does not know the types of its columns `q` and `qs`.
async fn newer_server(db: &Scratch) -> Client {
    db.run(
        "CREATE TABLE t (n UInt64, q Nullable(UInt128) DEFAULT nullIf(n, 0), qs Array(UInt128) DEFAULT [n], \
         s String DEFAULT 'none') ENGINE = MergeTree ORDER BY n SETTINGS index_granularity = 256",
    )
    .await;
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), db.server.port());
    let url = format!("clickhouse://{}/{}?compression=none", listener.local_addr().unwrap(), db.database);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (from_server, to_server) = TcpStream::connect(("127.0.0.1", target)).await.unwrap().into_split();
            let (from_client, to_client) = client.into_split();
            tokio::spawn(rename(from_server, to_client, [KNOWN, UNKNOWN]));
            tokio::spawn(rename(from_client, to_server, [UNKNOWN, KNOWN]));
        }
    });
    Client::connect(url).await.unwrap()
}

fn assert_names_column_and_type(error: Error) {
    assert_eq!((error.kind(), error.column()), (ErrorKind::Unsupported, Some("q")), "{error}");
    assert!(error.to_string().contains("Nullable(Quat128) is not a known type"), "{error}");
}

async fn the_other_columns_are_listed_and_read(db: Scratch) {
    let client = newer_server(&db).await;
    db.run("INSERT INTO t (n) SELECT number FROM numbers(100000)").await;
    let tables = client.listing().databases_like(&db.database).columns_like("%").tables().await.unwrap();
    let listed: Vec<_> = tables[0].columns.iter().map(|it| (&*it.type_name, it.is_nullable)).collect();
    assert_eq!(listed, [("UInt64", false), ("Nullable(Quat128)", true), ("Array(Quat128)", false), ("String", false)]);

    let schema = client.table_schema("t").await.unwrap();
    let types: Vec<_> = schema.fields().iter().map(|field| field.data_type().clone()).collect();
    assert_eq!(types, [DataType::UInt64, DataType::Utf8, DataType::Utf8, DataType::Utf8]);
    assert_eq!(schema.field(2).metadata()[TYPE_METADATA_KEY], "Array(Quat128)");

    assert_names_column_and_type(client.query("SELECT * FROM t").collect().await.unwrap_err());
    assert_names_column_and_type(client.query("SELECT q FROM t").schema().await.unwrap_err());
    assert_eq!(shown(client.query("SELECT s, toString(qs) FROM t WHERE q = 7")).await, "none\t[7]");

    let (partitions, mut rows) = (client.query("SELECT n FROM t").partitions(3).await.unwrap(), 0);
    for partition in &partitions {
        let batches = partition.query(&client).await.unwrap().collect().await.unwrap();
        rows += batches.iter().map(RecordBatch::num_rows).sum::<usize>();
    }
    assert_eq!((partitions.len(), rows), (3, 100_000));
}

async fn the_other_columns_take_rows(db: Scratch) {
    let client = newer_server(&db).await;
    let with_null = |column: &str| {
        let (n, null) = (UInt64Array::from(vec![2]), StringArray::new_null(1));
        RecordBatch::try_from_iter([("n", Arc::new(n) as ArrayRef), (column, Arc::new(null) as ArrayRef)]).unwrap()
    };
    client.insert("t").batches(Vec::<RecordBatch>::new()).await.unwrap();
    client.insert("t").batch(numbers(1..2)).await.unwrap();
    client.insert("t").null_as_default(true).batch(with_null("s")).await.unwrap();
    assert_names_column_and_type(client.insert("t").batch(with_null("q")).await.unwrap_err());
    assert_eq!(db.text("SELECT * FROM t ORDER BY n").await, "1\t1\t[1]\tnone\n2\t2\t[2]\tnone");
}

#[cfg(feature = "store")]
async fn files_fill_the_other_columns(db: Scratch) {
    let (client, folder) = (newer_server(&db).await, tempfile::tempdir().unwrap());
    let load = async |name: &str, text: &str| {
        let file = folder.path().join(name);
        std::fs::write(&file, text).unwrap();
        client.insert("t").atomic(true).import(&file).await
    };
    load("a.csv", "n,s\n1,one\n").await.unwrap();
    load("b.jsonl", "{\"n\":2}\n").await.unwrap();
    assert_names_column_and_type(load("c.csv", "n,q\n3,3\n").await.unwrap_err());
    assert_names_column_and_type(load("d.jsonl", "{\"n\":4,\"q\":4}\n").await.unwrap_err());
    assert_eq!(db.text("SELECT * FROM t ORDER BY n").await, "1\t1\t[1]\tone\n2\t2\t[2]\tnone");
}

#[cfg(feature = "store")]
async fn a_copy_never_drops_it(db: Scratch) {
    let (client, other) = (newer_server(&db).await, crate::support::scratch_on(db.server).await);
    assert_names_column_and_type(client.copy_table("t", &other.client).create(true).execute().await.unwrap_err());
    assert_eq!(other.text("SHOW TABLES").await, "");

    other.run("CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT toUInt64(5) AS n").await;
    other.client.copy_table("t", &client).execute().await.unwrap();
    assert_eq!(db.text("SELECT * FROM t").await, "5\t5\t[5]\tnone");
}

#[cfg(feature = "datafusion")]
async fn datafusion_reads_its_text(db: Scratch) {
    use arrowhouse::datafusion::prelude::{SessionConfig, SessionContext};
    use arrowhouse::datafusion::{ClickHouseSchema, TableOptions};

    use crate::datafusion::rows;

    let schema = ClickHouseSchema::new(newer_server(&db).await, TableOptions::default()).await.unwrap();
    let ctx = SessionContext::new_with_config(SessionConfig::new().with_information_schema(true));
    ctx.catalog("datafusion").unwrap().register_schema("public", Arc::new(schema)).unwrap();
    for (sql, expected) in [
        ("INSERT INTO t (n, s) VALUES (0, 'a'), (7, 'b')", "2"),
        ("SELECT * FROM t ORDER BY n", "0,NULL,[0],a;7,7,[7],b"),
        ("SELECT sum(n) FROM t WHERE s > 'a'", "7"),
        ("SELECT n FROM t WHERE q IS NULL AND qs = '[0]'", "0"),
        ("SELECT column_name FROM information_schema.columns WHERE table_name = 't' ORDER BY 1", "n;q;qs;s"),
    ] {
        assert_eq!(rows(&ctx, sql).await, expected, "{sql}");
    }
}
