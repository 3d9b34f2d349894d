//! Exports and imports through a real S3 server.

use arrowhouse::store::object_store::ObjectStoreExt;
use arrowhouse::store::{Export, Files};

use super::seaweed::Seaweed;
use super::{fingerprint, parquet_of, read};
use crate::support::{numbers, scratch, show};

/// `ARROWHOUSE_S3_ROWS` sets the size. The default needs several parts.
#[tokio::test]
async fn a_table_goes_to_s3_and_comes_back_equal() {
    let (db, s3) = (scratch().await, Seaweed::start());
    let count = std::env::var("ARROWHOUSE_S3_ROWS").unwrap_or_else(|_| "300000".into());
    let columns = "number AS n, generateUUIDv4() AS u, base64Encode(randomString(24)) AS s, toDateTime(n) AS t, \
        toLowCardinality(toString(n % 9)) AS l, range(n % 3) AS a, nullIf(n % 5, 0) AS o";
    db.run(&format!("CREATE TABLE original ENGINE = MergeTree ORDER BY n AS SELECT {columns} FROM numbers({count})"))
        .await;
    for (table, key) in [("a", "a b/100%.parquet"), ("b", "b.native")] {
        let summary = db.client.query("SELECT * FROM original").export(s3.location(key)).await.unwrap();
        assert!(summary.bytes > 8 << 20, "{summary:?}");
        let files = Files::open([s3.location(key)]).await.unwrap();
        db.client.create_table(table, files.schema()).order_by("n").execute().await.unwrap();
        db.client.insert(table).files(&files).await.unwrap();
        assert_eq!(fingerprint(&db, table).await, fingerprint(&db, "original").await);
    }
}

#[tokio::test]
async fn s3_has_folders_patterns_and_no_trace_of_a_failed_export() {
    let (db, s3) = (scratch().await, Seaweed::start());
    let rows = |count| db.client.query(format!("SELECT number FROM numbers({count})"));
    let export = Export::to(s3.location("set/part.arrow")).file_bytes(10_000);
    assert!(export.clone().query(rows(9000)).await.unwrap().files.len() > 5);
    assert_eq!(export.clone().query(rows(3000)).await.unwrap().files.len(), 4);
    let failing = "SELECT number, throwIf(number = 5000) FROM numbers(6000) SETTINGS max_block_size = 1000";
    assert_eq!(export.query(db.client.query(failing)).await.unwrap_err().code(), Some(395));
    assert!(!s3.request("GET", "lake?uploads=").unwrap().contains("<Upload>"));
    for key in ["set", "set/", "", "s*", "set/part-0000?.arrow", "**/*.arrow"] {
        assert!(show(&read(s3.location(key)).await.unwrap()) == show(&rows(3000).collect().await.unwrap()), "{key}");
    }
    assert!(read(s3.location("se")).await.unwrap_err().to_string().starts_with("s3://lake/se: there is no"));

    let files = Files::open([s3.location("set")]).await.unwrap();
    s3.store().put(&"set/part-00001.arrow".into(), vec![0; 20_000].into()).await.unwrap();
    let error = db.client.insert("t").files(&files.concurrency(1)).await.unwrap_err();
    assert!(error.to_string().contains("part-00001.arrow: the file changed"), "{error}");
}

#[tokio::test]
async fn folder_markers_are_no_files() {
    let s3 = Seaweed::start();
    for marker in ["lake/set.parquet/", "lake/set.parquet/empty.parquet/"] {
        s3.request("PUT", marker).unwrap();
    }
    s3.store().put(&"set.parquet/k=1_$folder$".into(), Vec::new().into()).await.unwrap();
    s3.store().put(&"set.parquet/k=1/a.parquet".into(), parquet_of(&numbers(7..8)).into()).await.unwrap();
    for key in ["set.parquet", "set.parquet/", "**/*.parquet"] {
        assert_eq!(show(&read(s3.location(key)).await.unwrap()), "7\t1", "{key}");
    }
}

#[cfg(feature = "cli-lite")]
#[tokio::test]
async fn the_command_reaches_s3_through_the_environment() {
    use crate::command::{Outcome, arrowhouse};
    let (db, s3) = (scratch().await, Seaweed::start());
    let run = |args: &[&str]| {
        let mut command = arrowhouse(&db, args);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.envs(s3.environment());
        command
    };
    run(&["query", "SELECT number AS n FROM numbers(5)", "--output", "s3://lake/d/a.parquet"]).text();
    run(&["insert", "t", "s3://lake/d", "--create"]).text();
    assert_eq!(db.text("SELECT sum(n) FROM t").await, "10");
    for args in [&["convert", "s3://lake/d/a.parquet"][..], &["query", "SELECT 1", "--output", "s3://lake/b.csv"]] {
        let message = run(args).env("AWS_SECRET_ACCESS_KEY", "hunter2").fails_with("SignatureDoesNotMatch");
        assert!(message.contains("s3://lake/") && !message.contains("hunter2"), "{message}");
    }
    if cfg!(feature = "cli") {
        let sql = "COPY (SELECT * FROM p) TO 's3://lake/c.csv'; \
            CREATE EXTERNAL TABLE c STORED AS CSV LOCATION 's3://lake/c.csv'; SELECT sum(n) AS n FROM c";
        assert_eq!(run(&["sql", sql, "--table=p=s3://lake/d/*.parquet", "--format=csv"]).text(), "n\n10\n");
    }
}
