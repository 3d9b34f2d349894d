//! Reading a Distributed table from its shards. The Distributed table itself says what is right, over HTTP, and each
//! node's log says who was asked.

use arrowhouse::Client;
use arrowhouse::local_server::{LocalServer, LocalServerBuilder};

use crate::nodes::{Nodes, two_shards};
use crate::relay::Relay;
use crate::support::{LONG_TERM, NEWEST, Scratch, numbers, scratch_named, shown};

const DIRECT: &str = "shards=direct";

/// The table `t`, with the even numbers below 100 on the first shard and the odd ones on the second.
async fn spread(release: &str) -> Nodes {
    let db = Nodes::of(two_shards(release)).await;
    db.spread("t", "(n UInt64, s String, twice UInt64 ALIAS n * 2) ENGINE = ReplacingMergeTree ORDER BY n", "n").await;
    db.run("INSERT INTO t SELECT number, toString(number % 3) FROM numbers(100)").await;
    db
}

async fn direct(db: &Scratch, user: &str) -> Client {
    Client::connect(db.url(user, DIRECT)).await.unwrap()
}

/// How often each node has been asked for `t_part` by a client, and not by a server.
async fn direct_reads(db: &Nodes) -> Vec<usize> {
    db.everywhere("SYSTEM FLUSH LOGS").await;
    // The log has a statement with parameters as the server writes it, without our quotes.
    let own = "type = 'QueryStart' AND is_initial_query AND query_kind = 'Select' AND interface = 1 \
               AND position(replaceAll(query, '`', ''), concat('FROM ', currentDatabase(), '.t_part')) > 0";
    let counts = db.everywhere(&format!("SELECT count() FROM system.query_log WHERE {own}")).await;
    counts.iter().map(|count| count.parse().unwrap()).collect()
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

async fn assert_as_the_table(client: &Client, db: &Scratch, sql: &str) {
    assert_eq!(sorted(&shown(client.query(sql)).await), sorted(&db.text(sql).await), "{sql}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_scan_asks_each_shard_once_and_only_with_the_option() {
    for release in [NEWEST].into_iter().chain(LONG_TERM) {
        let db = spread(release).await;
        assert_as_the_table(&db.client, &db, "SELECT * FROM t").await;
        assert_eq!(direct_reads(&db).await, [0, 0], "{release}");

        db.everywhere("SYSTEM STOP MERGES t_part").await;
        db.run("INSERT INTO t VALUES (6, 'new'), (7, 'new')").await;
        let engine = format!("Distributed('{{cluster}}', {}, t_part)", db.database);
        db.run(&format!("CREATE TABLE by_macro AS t ENGINE = {engine}")).await;
        let qualified = format!("SELECT x.n FROM {}.t x PREWHERE n > 90", db.database);
        let scans = ["SELECT * FROM t", "SELECT t.s, twice FROM t FINAL WHERE n IN (6, 7)", "SELECT n FROM by_macro"];
        for user in ["default", "reader"] {
            let client = direct(&db, user).await;
            for sql in scans.into_iter().chain([&*qualified]) {
                assert_as_the_table(&client, &db, sql).await;
            }
        }
        assert_eq!(direct_reads(&db).await, [8, 8], "{release}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn parameters_external_tables_and_a_sessions_settings_reach_the_shards() {
    let db = spread(NEWEST).await;
    db.everywhere("SYSTEM STOP MERGES t_part").await;
    db.run("INSERT INTO t VALUES (6, 'new'), (7, 'new')").await;
    let session = direct(&db, "default").await.session().await.unwrap();
    session.query("SET final = 1").execute().await.unwrap();
    let query = session.query("SELECT n, s FROM t WHERE n IN sent AND n > {least:UInt8}").param("least", 5);
    let query = query.external_table("sent", [numbers(4..8)]);
    assert_eq!(sorted(&shown(query).await), ["6\tnew", "7\tnew"]);
    assert_eq!(direct_reads(&db).await, [1, 1]);

    session.query("CREATE TEMPORARY TABLE t AS SELECT 'hidden' AS s").execute().await.unwrap();
    assert_eq!(shown(session.query("SELECT s FROM t")).await, "hidden");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_shard_would_answer_otherwise_goes_through_the_server() {
    let db = spread(NEWEST).await;
    let over = |table| format!("ENGINE = Distributed(main, {}, {table})", db.database);
    db.run(&format!("CREATE TABLE retyped (n Int8, s String, twice UInt64 ALIAS n * 2) {}", over("t_part"))).await;
    db.run(&format!("CREATE TABLE realiased (n UInt64, s String, twice UInt64 ALIAS n * 3) {}", over("t_part"))).await;
    db.run(&format!("CREATE TABLE narrow (s String) {}", over("t_part"))).await;
    db.run(&format!("CREATE TABLE nested AS t {}", over("t"))).await;
    db.everywhere("CREATE TABLE few ENGINE = Memory AS SELECT number AS n FROM numbers(3)").await;
    let client = direct(&db, "default").await;
    for sql in [
        "SELECT count() FROM t",
        "SELECT sum(n) OVER () FROM t",
        "SELECT n, _shard_num FROM t",
        "SELECT n, shardNum(), shardCount() FROM t",
        "SELECT n, currentDatabase() FROM t",
        "SELECT n FROM t WHERE now() > n",
        "SELECT n FROM t WHERE n GLOBAL IN few",
        "SELECT s FROM t WHERE s = 'none' SETTINGS limit = 1",
        "SELECT * FROM retyped",
        "SELECT twice FROM realiased",
        "SELECT * FROM narrow",
        "SELECT n FROM nested",
    ] {
        assert_as_the_table(&client, &db, sql).await;
    }
    assert_eq!(direct_reads(&db).await, [0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_policy_keeps_its_meaning() {
    for release in LONG_TERM {
        let db = spread(release).await;
        let (reader, through) = (direct(&db, "reader").await, db.client_of("reader").await);
        let whole_database = format!("{}.*", db.database);
        // The second shard is read as the cluster's user, who is `default`.
        for (node, table, user) in [(0, "t", "reader"), (1, "t_part", "default"), (1, &*whole_database, "reader")] {
            db.0[node].run(&format!("CREATE ROW POLICY p ON {table} USING n < 10 TO {user}")).await;
            let expected = shown(through.query("SELECT n FROM t")).await;
            assert_eq!(sorted(&shown(reader.query("SELECT n FROM t")).await), sorted(&expected), "{table}");
            db.0[node].run(&format!("DROP ROW POLICY p ON {table}")).await;
        }
        assert_eq!(direct_reads(&db).await, [0, 0], "{release}");
    }
}

/// A server outside the shards, whose `t` is over these ports. Only the cluster names the shards' database.
async fn in_front(builder: LocalServerBuilder, db: &Nodes, shards: [&[u16]; 2]) -> Scratch {
    let database = format!("<default_database>{}</default_database>", db.database);
    let replica = |port| format!("<replica><host>127.0.0.1</host><port>{port}</port>{database}</replica>");
    let shards = shards.map(|ports| format!("<shard>{}</shard>", String::from_iter(ports.iter().map(replica))));
    let server = builder.config(format!("<remote_servers><far>{}</far></remote_servers>", shards.concat())).start();
    let front = scratch_named(Box::leak(Box::new(server.unwrap())), "front".into()).await;
    let columns = "n UInt64, s String, twice UInt64 ALIAS n * 2";
    front.run(&format!("CREATE TABLE t ({columns}) ENGINE = Distributed(far, '', t_part)")).await;
    front
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_fails_over_to_its_next_replica_and_is_never_left_out() {
    let db = spread(NEWEST).await;
    let [first, second] = [0, 1].map(|at| db.0[at].server.port());
    let replicas = [Relay::start(second).await, Relay::start(second).await];
    let front = in_front(LocalServer::builder(), &db, [&[first], &[replicas[0].port, replicas[1].port]]).await;
    let client = Client::connect(front.url("default", "shards=direct&load_balancing=in_order")).await.unwrap();
    let rows = async || sorted(&shown(client.query("SELECT n FROM t")).await).len();
    assert_eq!(rows().await, 100);
    replicas[0].go_down().await;
    assert_eq!(rows().await, 100);
    assert_eq!(direct_reads(&db).await, [2, 2]);
    replicas[1].go_down().await;
    client.query("SELECT n FROM t").collect().await.unwrap_err();
}

#[tokio::test(flavor = "multi_thread")]
async fn shards_with_another_zone_release_or_profile_are_read_through_the_server() {
    let db = spread(NEWEST).await;
    let [first, second] = [0, 1].map(|at| db.0[at].server.port());
    for (builder, user) in [
        (LocalServer::builder().timezone("Pacific/Chatham"), "default"),
        (LocalServer::builder().version("25.8"), "default"),
        (LocalServer::builder().user("tolerant", "", &[("final", "1")]), "tolerant"),
    ] {
        let front = in_front(builder, &db, [&[first], &[second]]).await;
        assert_as_the_table(&direct(&front, user).await, &front, "SELECT n FROM t").await;
    }
    assert_eq!(direct_reads(&db).await, [0, 0]);
}

#[cfg(feature = "datafusion")]
mod in_datafusion {
    use arrowhouse::datafusion::prelude::SessionConfig;
    use arrowhouse::datafusion::{SqlSession, TableOptions, parse_sql};

    use super::*;
    use crate::support::show;

    /// Each with its rows, and with what each shard has to be asked for.
    const QUESTIONS: [(&str, &str, &str); 7] = [
        ("SELECT n, twice FROM t WHERE n BETWEEN 4 AND 5", "4\t8\n5\t10", "WHERE"),
        ("SELECT s || '!' FROM t WHERE n < 2", "0!\n1!", "WHERE"),
        ("SELECT count(*), min(n), max(n), avg(n) FROM t", "100\t0\t99\t49.5", "count("),
        ("SELECT count(*), sum(n) FROM t WHERE n > 100", "0\tNULL", "count("),
        ("SELECT s, sum(n) FROM t GROUP BY s HAVING count(*) = 33 ORDER BY 2 LIMIT 1", "1\t1617", "GROUP BY"),
        ("SELECT twice FROM t ORDER BY n DESC LIMIT 2 OFFSET 1", "194\n196", "LIMIT 3"),
        ("SELECT length(s) FROM t LIMIT 2 OFFSET 97", "1\n1", "LIMIT 99"),
    ];

    #[tokio::test(flavor = "multi_thread")]
    async fn each_shard_filters_aggregates_sorts_and_limits_its_own_rows() {
        for release in [NEWEST].into_iter().chain(LONG_TERM) {
            let db = spread(release).await;
            let client = direct(&db, "reader").await;
            let session = SqlSession::open(SessionConfig::new(), Some(&client), TableOptions::default()).await.unwrap();
            let answer = async |sql: &str| {
                let frame = session.run(parse_sql(sql).unwrap(), Default::default()).await.unwrap();
                show(&frame.collect().await.unwrap())
            };
            for (sql, rows, share) in QUESTIONS {
                assert_eq!(sorted(&answer(sql).await), sorted(rows), "{release}: {sql}");
                let plan = answer(&format!("EXPLAIN {sql}")).await;
                assert!(plan.split_once("shards=2").is_some_and(|(_, sent)| sent.contains(share)), "{release}: {plan}");
            }
            assert_eq!(answer("SELECT n FROM t WHERE n < 4 ORDER BY n DESC").await, "3\n2\n1\n0");
            assert_eq!(answer("SELECT count(DISTINCT s) FROM t").await, "3");
            assert_eq!(direct_reads(&db).await, [QUESTIONS.len() + 1; 2], "{release}");

            // The plans stay the same, and their scans turn to the one server.
            db.0[1].run("ALTER TABLE t_part ADD COLUMN more UInt8").await;
            for (sql, rows, _) in QUESTIONS {
                assert_eq!(sorted(&answer(sql).await), sorted(rows), "{release}: {sql}");
            }
            assert_eq!(direct_reads(&db).await, [QUESTIONS.len() + 1; 2], "{release}");
        }
    }

    #[cfg(all(feature = "cli", feature = "ballista"))]
    #[tokio::test(flavor = "multi_thread")]
    async fn an_executor_reads_a_shard_only_if_its_own_url_says_so() {
        use crate::ballista::Cluster;
        use crate::command::Outcome;

        let db = spread(NEWEST).await;
        for (options, reads) in [("", 0), (DIRECT, 2)] {
            let cluster = Cluster::start(&[&db.url("default", options)]);
            let answer = |sql| cluster.sql(&db, sql).env("CLICKHOUSE_URL", db.url("default", DIRECT)).text();
            assert_eq!(answer("SELECT count(*) AS c, sum(n) AS m FROM t"), "c,m\n100,4950\n");
            assert_eq!(answer("SELECT n FROM t ORDER BY n DESC LIMIT 3"), "n\n99\n98\n97\n");
            assert_eq!(direct_reads(&db).await, [reads; 2]);
        }
    }
}
