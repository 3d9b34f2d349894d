//! A user's SQL may end with comments, semicolons or a `FORMAT` wherever the client puts it inside its own.

use crate::support::{Scratch, numbers, on_each_release, shown};

on_each_release!(a_query_may_end_in_any_way, so_may_an_engine_a_key_and_a_condition);

async fn a_query_may_end_in_any_way(db: Scratch) {
    for sql in [
        "SELECT length(';--') AS x; -- done",
        "SELECT length(';--') AS x /* a */ ; /* b */ ;\n",
        "SELECT length(';--') AS x -- a\nFORMAT CSV; # b",
        "SELECT length(‘;--’) AS x FORMAT CSV SETTINGS max_threads = 1;",
        "(SELECT length(';--') AS x) UNION ALL (SELECT 0 WHERE 0) SETTINGS max_threads = 1 -- done",
    ] {
        let query = db.client.query(sql);
        assert_eq!(shown(query.clone()).await, "3", "{sql}");
        assert_eq!(query.schema().await.unwrap().field(0).name(), "x", "{sql}");
        assert_eq!(query.partitions(2).await.unwrap().len(), 1, "{sql}");
        #[cfg(feature = "datafusion")]
        {
            let ctx = arrowhouse::datafusion::prelude::SessionContext::new();
            let rows = ctx.read_table(db.client.query_table(sql).await.unwrap()).unwrap().collect().await.unwrap();
            assert_eq!(crate::support::show(&rows), "3", "{sql}");
        }
    }
    for sql in ["SELECT 1 'open", "SELECT 1 /* open", "SELECT 1; SELECT 2"] {
        assert_eq!(db.client.query(sql).schema().await.unwrap_err().code(), Some(62), "{sql}");
    }
}

async fn so_may_an_engine_a_key_and_a_condition(db: Scratch) {
    let table = db.client.create_table("t", numbers(0..0).schema()).engine("ReplacingMergeTree -- keeps the last");
    table.order_by("n -- unique").partition_by("intDiv(n, 2); -- pairs").execute().await.unwrap();
    let keys = "SELECT engine, sorting_key, partition_key FROM system.tables WHERE database = currentDatabase()";
    assert_eq!(db.text(keys).await.replace(['(', ')'], ""), "ReplacingMergeTree\tn\tintDivn, 2");

    db.run("INSERT INTO t VALUES (0), (1), (2)").await;
    db.client.insert("t").replace_where("n < 2; -- the first pair").batch(numbers(1..2)).await.unwrap();
    assert_eq!(db.text("SELECT arraySort(groupArray(n)) FROM t").await, "[1,2]");
}
