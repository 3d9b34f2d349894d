//! An insert's rows are stored when it returns, and an answer is whole.

use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrowhouse::{Client, IngestMode};
use futures::stream;

use super::{four_nodes, values};
use crate::nodes::{Nodes, two_shards};
use crate::support::{LONG_TERM, NEWEST, http, numbers, password, shown, with_users};

const DEDUPLICATING: &str =
    "(n UInt64) ENGINE = MergeTree ORDER BY n SETTINGS non_replicated_deduplication_window = 100";
const RELEASES: [&str; 3] = [NEWEST, LONG_TERM[0], LONG_TERM[1]];

fn ones() -> RecordBatch {
    RecordBatch::try_from_iter([("n", Arc::new(UInt64Array::from(vec![1; 10])) as ArrayRef)]).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_shards_have_the_rows_unless_the_caller_chose_the_queue() {
    for release in RELEASES {
        let db = Nodes::of(two_shards(release)).await;
        db.spread("t", "(n UInt64, CONSTRAINT small CHECK n != 7) ENGINE = MergeTree ORDER BY n", "n").await;
        db.run(&format!("SYSTEM STOP DISTRIBUTED SENDS {}.t", db.database)).await;
        assert!(!db.client.insert("t").batch(numbers(0..4)).await.unwrap().queued);
        db.client.query("INSERT INTO t VALUES (4), (5)").execute().await.unwrap();
        assert_eq!(db.everywhere(&values("t_part")).await, ["[0,2,4]", "[1,3,5]"], "{release}");
        db.client.insert("t").batch(numbers(7..8)).await.unwrap_err();
        let queueing = db.client.insert("t").setting("distributed_foreground_insert", 0);
        assert!(queueing.batch(numbers(9..10)).await.unwrap().queued);
        assert_eq!(db.0[1].text(&values("t_part")).await, "[1,3,5]", "{release}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn like_blocks_of_one_insert_stay_and_a_small_repeat_is_still_dropped() {
    for release in RELEASES {
        let db = Nodes::of(two_shards(release)).await;
        db.spread("t", DEDUPLICATING, "n").await;
        db.spread("moved", DEDUPLICATING, "intDiv(n, 2)").await;
        db.everywhere(&format!("CREATE MATERIALIZED VIEW onward TO moved AS SELECT n FROM {}.t_part", db.database))
            .await;
        let in_blocks =
            |table| db.client.insert(table).setting("min_insert_block_size_rows", 1).setting("async_insert", 0);
        db.run(&format!("CREATE TABLE own {DEDUPLICATING}")).await;
        in_blocks("own").batches([ones(), ones(), ones()]).await.unwrap();
        assert_eq!(db.text("SELECT count() FROM own").await, "30", "{release}");
        for _ in 0..2 {
            db.client.insert("own").batches([numbers(0..2), numbers(2..4)]).await.unwrap();
        }
        assert_eq!(db.text("SELECT count() FROM own").await, "34", "{release}");

        // Both shards pass rows on to both.
        in_blocks("t").batches([numbers(0..4), numbers(0..4)]).await.unwrap();
        assert_eq!(db.text(&values("t")).await, "[0,0,1,1,2,2,3,3]", "{release}");
        assert_eq!(db.text(&values("moved")).await, "[0,0,1,1,2,2,3,3]", "{release}");
        let refusal = db.client.insert("t").deduplication_token("a").batch(numbers(0..4)).await.unwrap_err();
        assert!(refusal.to_string().contains("every shard passes rows on"), "{refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_keeps_every_block_on_its_way_to_the_shards() {
    for release in RELEASES {
        let db = Nodes::of(two_shards(release)).await;
        db.spread("t", DEDUPLICATING, "n").await;
        for is_atomic in [false, true] {
            db.everywhere("TRUNCATE TABLE t_part").await;
            let insert = db.client.insert("t").deduplication_token(format!("{is_atomic}")).atomic(is_atomic);
            let insert = insert.setting("min_insert_block_size_rows", 1);
            for _ in 0..2 {
                insert.clone().batches([numbers(0..2), numbers(2..4), numbers(0..2)]).await.unwrap();
            }
            assert_eq!(db.everywhere(&values("t_part")).await, ["[0,0,2]", "[1,1,3]"], "{release} {is_atomic}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_refused_where_a_default_picks_the_shard_at_random() {
    let db = Nodes::of(two_shards(LONG_TERM[0])).await;
    let columns = "(n UInt64 DEFAULT rand(), key UInt64 DEFAULT n + 1, other UInt8)";
    db.spread("t", &DEDUPLICATING.replace("(n UInt64)", columns), "cityHash64(key)").await;
    let keyless = RecordBatch::try_from_iter([("other", ones().column(0).clone())]).unwrap();
    for is_atomic in [false, true] {
        db.everywhere("TRUNCATE TABLE t_part").await;
        let insert = db.client.insert("t").deduplication_token(format!("{is_atomic}")).atomic(is_atomic);
        let error = insert.clone().batch(keyless.clone()).await.unwrap_err();
        assert!(error.to_string().contains("at random") && !error.may_have_taken_effect(), "{error}");
        for _ in 0..2 {
            insert.clone().batch(numbers(0..4)).await.unwrap();
        }
        assert_eq!(db.text(&values("t")).await, "[0,1,2,3]");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_that_is_down_is_an_error_unless_the_caller_skips_it() {
    for release in RELEASES {
        let mut cluster = with_users(release).cluster(2, 1).unwrap();
        for node in cluster.nodes() {
            for sql in [
                "CREATE TABLE part ENGINE = MergeTree ORDER BY n AS SELECT 1 AS n",
                "CREATE TABLE t AS part ENGINE = Distributed(main, default, part)",
                "CREATE TABLE lenient AS part ENGINE = Distributed(main, default, part) SETTINGS skip_unavailable_shards = 1",
            ] {
                http(node, "default", sql).unwrap();
            }
        }
        let port = cluster.nodes()[0].port();
        let count = async |user: &str, table: &str| {
            let config = format!("{user}@127.0.0.1:{port}").parse::<arrowhouse::Config>().unwrap();
            let client = Client::with_config(config.with_password(password(user))).await.unwrap();
            client.query(format!("SELECT count() FROM {table}"))
        };
        let cases = [("tolerant", "t"), ("tolerant_reader", "t"), ("default", "lenient"), ("reader", "lenient")];
        for (user, table) in cases {
            assert_eq!(shown(count(user, table).await).await, "2");
        }
        cluster.nodes_mut()[1].kill();
        for (user, table) in cases {
            assert!(count(user, table).await.collect().await.is_err(), "{release}: {user} reads {table}");
        }
        assert_eq!(shown(count("default", "t").await.setting("skip_unavailable_shards", 1)).await, "1");
        assert_eq!(shown(count("default", "t SETTINGS skip_unavailable_shards = 1").await).await, "1");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_table_is_replicated_where_its_database_or_its_cluster_is() {
    for release in LONG_TERM {
        let db = four_nodes(release).await;
        let database = db.replicated_database(2).await;
        db.run(
            "CREATE TABLE source (n UInt64) ENGINE = ReplacingMergeTree ORDER BY n AS SELECT number FROM numbers(3)",
        )
        .await;
        let name = |table: &str| format!("{database}.{table}");
        db.client.insert(name("loaded")).create(true).batch(numbers(0..3)).await.unwrap();
        db.client.copy_table("source", &db.client).target_table(name("copied")).create(true).execute().await.unwrap();
        let ingest = db.client.create_table(name("ingested"), numbers(0..0).schema());
        ingest
            .ingest(IngestMode::Replace, stream::iter([Ok::<_, arrowhouse::Error>(numbers(0..3))]), |it| it)
            .await
            .unwrap();
        let everywhere = db.client.insert("spread").create(true).with_option("on_cluster", "main").unwrap();
        everywhere.batch(numbers(0..3)).await.unwrap();
        let copy = db.client.copy_table("source", &db.client).target_table("other").create(true).on_cluster("main");
        copy.engine(db.replicated("other")).execute().await.unwrap();

        for table in [name("loaded"), name("copied"), name("ingested"), "spread".into(), "other".into()] {
            db.0[1].run(&format!("SYSTEM SYNC REPLICA {table}")).await;
            assert_eq!(db.0[1].text(&values(&table)).await, "[0,1,2]", "{release}: {table}");
        }
        assert_eq!(db.everywhere("EXISTS spread").await, ["1"; 4]);
        let layout =
            "SELECT engine, sorting_key FROM system.tables WHERE name IN ('copied', 'other') AND database LIKE";
        let layout = db.text(&format!("{layout} '{}%' ORDER BY name", db.database)).await;
        assert_eq!(layout, "ReplicatedReplacingMergeTree\tn\nReplicatedMergeTree\tn");
    }
}

#[tokio::test]
async fn a_replace_keeps_the_engine() {
    let db = crate::support::scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = ReplacingMergeTree ORDER BY n").await;
    db.run("CREATE TABLE other (n UInt64) ENGINE = Merge(currentDatabase(), '^t$')").await;
    let replace = |table| {
        let rows = stream::iter([Ok::<_, arrowhouse::Error>(numbers(0..2)), Ok(numbers(1..3))]);
        db.client.create_table(table, numbers(0..0).schema()).ingest(IngestMode::Replace, rows, |insert| insert)
    };
    replace("t").await.unwrap();
    assert_eq!(db.text(&values("t FINAL")).await, "[0,1,2]");
    assert!(replace("other").await.unwrap_err().to_string().contains("has the engine Merge"));
}
