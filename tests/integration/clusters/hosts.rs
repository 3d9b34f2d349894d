//! Staying on one replica, and passing over one that lags.

use arrowhouse::Client;
use arrowhouse::arrow::array::RecordBatch;
use futures::future::join_all;

use super::{four_nodes, values};
use crate::nodes::Nodes;
use crate::support::{LONG_TERM, http, numbers, shown, with_users};

async fn with_table() -> Nodes {
    let db = four_nodes(LONG_TERM[0]).await;
    db.everywhere(&format!("CREATE TABLE t (n UInt64) ENGINE = {} ORDER BY n", db.replicated("t"))).await;
    db
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_reads_what_it_has_written() {
    for (is_balanced, is_atomic) in [(false, false), (false, true), (true, false), (true, true)] {
        let db = with_table().await;
        db.everywhere("SYSTEM STOP FETCHES t").await;
        let client =
            Client::connect(if is_balanced { db.balanced().await } else { db.url_of([0, 1], "") }).await.unwrap();
        let counts = || join_all((0..6).map(|_| shown(client.query("SELECT count() + sleep(0.05) FROM t"))));
        assert_eq!(counts().await, ["0"; 6]);
        client.insert("t").atomic(is_atomic).batch(numbers(0..10)).await.unwrap();
        assert_eq!(counts().await, ["10"; 6]);
        assert_eq!(shown(client.session().await.unwrap().query("SELECT count() FROM t")).await, "10");
        client.insert("new").create(true).batch(numbers(0..3)).await.unwrap();
        assert_eq!(shown(client.query("SELECT count() FROM new")).await, "3");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_behind_a_balancer_is_split_on_one_replica() {
    let db = with_table().await;
    db.run("INSERT INTO t SELECT number FROM numbers(200000)").await;
    db.0[1].run("SYSTEM SYNC REPLICA t").await;
    let client = Client::connect(db.balanced().await).await.unwrap();
    let rows = client.query("SELECT n FROM t").connections(4).collect().await.unwrap();
    assert_eq!(rows.iter().map(RecordBatch::num_rows).sum::<usize>(), 200_000);
    db.everywhere("SYSTEM FLUSH LOGS").await;
    let ranges = "current_database = currentDatabase() AND type = 'QueryFinish' AND query LIKE 'SELECT n %\\_part IN%'";
    let mut ranges = db.everywhere(&format!("SELECT count() FROM system.query_log WHERE {ranges}")).await;
    ranges.sort();
    assert_eq!(ranges, ["0", "0", "0", "4"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lagging_replica_is_passed_over_until_it_is_the_last() {
    // Its own, since any table that lags counts against a host.
    let cluster = Box::leak(Box::new(with_users(LONG_TERM[0]).cluster(1, 2).unwrap()));
    let db = Nodes::of(cluster).await;
    db.everywhere(&format!("CREATE TABLE t (n UInt64) ENGINE = {} ORDER BY n", db.replicated("t"))).await;
    db.0[1].run("SYSTEM STOP FETCHES t").await;
    db.run("INSERT INTO t VALUES (1), (2)").await;
    db.0[1].wait_for("SELECT count() FROM system.replication_queue WHERE num_postponed > 0", "1").await;

    let both = Client::connect(db.url_of([1, 0], "load_balancing=in_order")).await.unwrap();
    assert_eq!(shown(both.query("SELECT count() FROM t")).await, "2");
    for (at, url) in [db.url_of([1, 0], ""), db.balanced().await, db.balanced().await].into_iter().enumerate() {
        let source = Client::connect(&url).await.unwrap();
        // The balancer's next connection goes to the other replica.
        let source = if at == 2 { Client::connect(&url).await.unwrap() } else { source };
        let copy = source.copy_table("t", &db.client).target_table(format!("copy{at}")).create(true);
        copy.engine("MergeTree").execute().await.unwrap();
        assert_eq!(db.text(&values(&format!("copy{at}"))).await, "[1,2]");
    }
    let lagging = Client::connect(db.0[1].url("default", "setting.receive_timeout=1")).await.unwrap();
    let error = lagging.copy_table("t", &db.client).target_table("copy0").execute().await.unwrap_err();
    assert!(error.to_string().contains("has fetched all of its rows"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn reads_go_on_when_the_replica_of_the_last_write_is_gone() {
    let mut cluster = with_users(LONG_TERM[0]).cluster(1, 2).unwrap();
    for node in cluster.nodes() {
        http(
            node,
            "default",
            "CREATE TABLE part (n UInt64) ENGINE = ReplicatedMergeTree('/t', '{replica}') ORDER BY n",
        )
        .unwrap();
        http(node, "default", "CREATE TABLE t AS part ENGINE = Distributed(main, default, part)").unwrap();
    }
    let ports = [0, 1].map(|node| cluster.nodes()[node].port());
    let url = format!("127.0.0.1:{},127.0.0.1:{}?load_balancing=in_order", ports[0], ports[1]);
    let client = Client::connect(url).await.unwrap();
    client.insert("part").setting("insert_quorum", 2).batch(numbers(0..3)).await.unwrap();
    cluster.nodes_mut()[0].kill();
    let count = client.query("SELECT count() FROM t").setting("prefer_localhost_replica", 0);
    assert_eq!(shown(count.setting("load_balancing", "in_order")).await, "3");
}
