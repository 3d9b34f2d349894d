//! `COPY … PARTITIONED BY`.

use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{file_table, set_up};

use super::{assert_fails, rows};
use crate::store::names_in;

const ROWS: &str = "SELECT * FROM (VALUES (1, 0, ''), (2, NULL, NULL), (3, 0, 'NULL'), (4, 0, 'a/b:c')) AS t (n, i, k)";

fn context() -> SessionContext {
    let ctx = SessionContext::new();
    set_up(&ctx);
    ctx
}

#[tokio::test]
async fn a_null_key_stays_null() {
    for (format, options) in [
        ("PARQUET", "'format.compression' 'snappy'"),
        ("PARQUET", "'execution.keep_partition_by_columns' 'true'"),
        ("CSV", "'format.compression' 'gzip'"),
        ("JSON", "'format.compression' 'uncompressed'"),
    ] {
        let (ctx, folder) = (context(), tempfile::tempdir().unwrap());
        let path = folder.path().display();
        let copy = format!("COPY ({ROWS}) TO '{path}/' STORED AS {format} PARTITIONED BY (i, k) OPTIONS ({options})");
        assert_eq!(rows(&ctx, &copy).await, "4");
        assert_eq!(names_in(folder.path()), ["i=0", "i=__HIVE_DEFAULT_PARTITION__"]);
        assert_eq!(names_in(&folder.path().join("i=0")), ["k=", "k=%4EULL", "k=a%2Fb:c"]);
        ctx.register_table("back", file_table(&ctx.state(), folder.path()).await.unwrap()).unwrap();
        let found = rows(&ctx, "SELECT n, i, k, k IS NULL FROM back ORDER BY n").await;
        assert_eq!(found, "1,0,,false;2,NULL,NULL,true;3,0,NULL,false;4,0,a/b:c,false", "{format}");
    }
}

#[tokio::test]
async fn a_writer_that_would_lose_a_null_key_refuses_it() {
    let (ctx, folder) = (context(), tempfile::tempdir().unwrap());
    let copy = |filter| {
        format!("COPY ({ROWS} WHERE {filter}) TO '{}/' STORED AS ARROW PARTITIONED BY (i)", folder.path().display())
    };
    assert_fails(&ctx, &copy("true"), "the partition key i is NULL").await;
    assert_eq!(rows(&ctx, &copy("n <> 2")).await, "3");
}

#[tokio::test]
async fn a_partition_that_holds_files_needs_replace_or_append() {
    for format in ["PARQUET", "CSV", "ARROW"] {
        let (ctx, folder) = (context(), tempfile::tempdir().unwrap());
        let copy = |values: &str, options: &str| {
            let (path, rows) = (folder.path().display(), format!("SELECT * FROM (VALUES {values}) AS t (n, k, j)"));
            format!("COPY ({rows}) TO '{path}/' STORED AS {format} PARTITIONED BY (k, j) {options}")
        };
        let stored = async || {
            ctx.deregister_table("back").unwrap();
            ctx.register_table("back", file_table(&ctx.state(), folder.path()).await.unwrap()).unwrap();
            rows(&ctx, "SELECT n FROM back ORDER BY n").await
        };
        rows(&ctx, &copy("(1, 'a/b', 1)", "")).await;
        rows(&ctx, &copy("(2, 'a/b', 2)", "")).await;
        assert_fails(&ctx, &copy("(3, 'a/b', 1)", ""), "holds files already").await;
        rows(&ctx, &copy("(4, 'a/b', 1)", "OPTIONS (append true)")).await;
        assert_eq!(stored().await, "1;2;4", "{format}");
        let replacing = copy("(5, 'a/b', 1)", "OPTIONS (replace 'partitions')");
        if format == "ARROW" {
            assert_fails(&ctx, &replacing, "only in Parquet, CSV and JSON").await;
            continue;
        }
        rows(&ctx, &replacing).await;
        assert_eq!(stored().await, "2;5", "{format}");
        assert_eq!(names_in(folder.path()), ["k=a%2Fb"]);
    }
}
