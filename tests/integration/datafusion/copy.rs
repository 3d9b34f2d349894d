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
