//! Staged jobs on shards and in Replicated databases.

use std::time::Duration;

use arrowhouse::{Client, Error, Replace};
use futures::future::join_all;
use futures::stream;

use super::{four_nodes, values};
use crate::nodes::{Nodes, two_shards};
use crate::support::{LONG_TERM, NEWEST, numbers};

const KEYS: &str = "PARTITION BY intDiv(n, 10) ORDER BY n";

/// Runs each kind of job on `table`, and has `expect` check the rows after each.
async fn every_job(db: &Nodes, client: &Client, table: &str, expect: impl AsyncFn(&[u64])) {
    let insert = || client.insert(table);
    insert().atomic(true).batches([numbers(0..2), numbers(10..12), numbers(20..22)]).await.unwrap();
    expect(&[0, 1, 10, 11, 20, 21]).await;
    let broken = stream::iter([Ok(numbers(0..9)), Err("the source failed")]);
    assert!(!insert().replace(Replace::Table).stream(broken).await.unwrap_err().may_have_taken_effect());
    // One shard gets no row, and loses its old one all the same.
    assert_eq!(insert().replace(Replace::Partitions).batch(numbers(12..13)).await.unwrap().removed_rows, 2);
    expect(&[0, 1, 12, 20, 21]).await;
    assert_eq!(insert().replace_where("n BETWEEN 1 AND 20").batch(numbers(3..5)).await.unwrap().removed_rows, 3);
    expect(&[0, 3, 4, 21]).await;
    for _ in 0..2 {
        insert().atomic(true).deduplication_token("once").batch(numbers(30..32)).await.unwrap();
    }
    expect(&[0, 3, 4, 21, 30, 31]).await;
    assert_eq!(insert().replace(Replace::Table).batch(numbers(40..41)).await.unwrap().removed_rows, 6);
    expect(&[40]).await;

    db.run(&format!("CREATE TABLE source (n UInt64) ENGINE = MergeTree {KEYS} AS SELECT number FROM numbers(9, 3)"))
        .await;
    let copy = || db.client.copy_table("source", client).target_table(table);
    copy().append(true).execute().await.unwrap();
    expect(&[9, 10, 11, 40]).await;
    copy().replace(Replace::Table).execute().await.unwrap();
    assert_eq!(copy().execute().await.unwrap().rows, 0);
    expect(&[9, 10, 11]).await;
    let staging =
        format!("SELECT name FROM system.tables WHERE database LIKE '{}%' AND name LIKE '\\_arrow%'", db.database);
    assert_eq!(db.everywhere(&format!("{staging} AND match(database, '^{}(_|$)')", db.database)).await.concat(), "");
}

/// Checks that the nodes have `rows`, with the even ones on the first of `shards`.
async fn expect_on(nodes: &[crate::support::Scratch], shards: u64, table: &str, rows: &[u64]) {
    for (at, node) in (0..).zip(nodes) {
        let shard = at * shards / nodes.len() as u64;
        let own: Vec<_> = rows.iter().filter(|n| *n % shards == shard).map(u64::to_string).collect();
        node.wait_for(&values(table), &format!("[{}]", own.join(","))).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_reach_plain_shards() {
    for release in LONG_TERM {
        let db = Nodes::of(two_shards(release)).await;
        let window = "SETTINGS non_replicated_deduplication_window = 100";
        db.spread("t", &format!("(n UInt64) ENGINE = MergeTree {KEYS} {window}"), "n").await;
        every_job(&db, &db.client, "t", async |rows| expect_on(&db.0, 2, "t_part", rows).await).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_reach_replicated_shards_through_a_balancer() {
    for release in LONG_TERM {
        let db = four_nodes(release).await;
        db.spread("t", &format!("(n UInt64) ENGINE = {} {KEYS}", db.replicated("t")), "n").await;
        let client = Client::connect(db.balanced().await).await.unwrap();
        every_job(&db, &client, "t", async |rows| expect_on(&db.0, 2, "t_part", rows).await).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_work_in_a_replicated_database_through_a_balancer() {
    for release in LONG_TERM {
        let db = four_nodes(release).await;
        let table = format!("{}.t", db.replicated_database(2).await);
        db.run(&format!("CREATE TABLE {table} (n UInt64) ENGINE = ReplicatedMergeTree {KEYS}")).await;
        let client = Client::connect(db.balanced().await).await.unwrap();
        every_job(&db, &client, &table, async |rows| expect_on(&db.0[..2], 1, &table, rows).await).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_work_in_a_replicated_database_of_two_shards() {
    for release in LONG_TERM {
        let db = four_nodes(release).await;
        let database = db.replicated_database(4).await;
        let (table, part) = (format!("{database}.t"), format!("{database}.part"));
        db.run(&format!("CREATE TABLE {part} (n UInt64) ENGINE = ReplicatedMergeTree {KEYS}")).await;
        db.run(&format!("CREATE TABLE {table} AS {part} ENGINE = Distributed('{{cluster}}', {database}, part, n)"))
            .await;
        every_job(&db, &db.client, &table, async |rows| expect_on(&db.0, 2, &part, rows).await).await;
        let refusal = db.client.insert(&*part).replace(Replace::Table).batch(numbers(0..1)).await.unwrap_err();
        assert!(refusal.to_string().contains("load its Distributed table"), "{refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_staged_on_all_shards_is_refused() {
    let definition = "(n UInt64) ENGINE = MergeTree ORDER BY n";
    let refusal = async |db: &Nodes, condition: &str, says: &str| {
        let error = db.client.insert("t").replace_where(condition).batch(numbers(0..2)).await.unwrap_err();
        assert!(error.to_string().contains(says) && !error.may_have_taken_effect(), "{error}");
        assert_eq!(db.text(&values("t")).await, "[7]");
    };
    let [without_keeper, db] = [Nodes::of(two_shards(NEWEST)).await, Nodes::of(two_shards(LONG_TERM[0])).await];
    for db in [&without_keeper, &db] {
        db.spread("t", definition, "n").await;
        db.run("INSERT INTO t VALUES (7)").await;
    }
    refusal(&without_keeper, "1", "cannot be staged on its shards").await;
    refusal(&db, "n NOT IN (SELECT n + 9 FROM t_part)", "its own tables").await;
    for condition in ["shardNum() = 1", "getMacro('shard') = '1'", "_shard_num = 1"] {
        refusal(&db, condition, "in its own way").await;
    }
    db.0[1].run("CREATE MATERIALIZED VIEW seen ENGINE = Null AS SELECT n FROM t_part").await;
    refusal(&db, "1", "materialized views (seen)").await;
    db.0[1].run("ALTER TABLE t_part ADD COLUMN more UInt8").await;
    refusal(&db, "1", "one definition on all servers").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rivals_on_different_nodes_take_turns() {
    let db = four_nodes(LONG_TERM[0]).await;
    db.spread("t", &format!("(n UInt64) ENGINE = {} {KEYS}", db.replicated("t")), "n").await;
    db.everywhere(&format!("CREATE TABLE own (n UInt64) ENGINE = {} {KEYS}", db.replicated("own"))).await;
    for (table, nodes) in [("t", &db.0[..]), ("own", &db.0[..2])] {
        let replace = |(at, node): (u64, &crate::support::Scratch)| {
            node.client.insert(table).replace(Replace::Table).batch(numbers(at * 10..at * 10 + 4))
        };
        join_all((0..).zip(nodes).map(replace)).await.into_iter().collect::<Result<Vec<_>, Error>>().unwrap();
        db.run("SYSTEM SYNC REPLICA own").await;
        assert_eq!(db.text(&format!("SELECT count(), uniqExact(intDiv(n, 10)) FROM {table}")).await, "4\t1");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_staged_load_keeps_to_the_quorum() {
    for release in LONG_TERM {
        let db = four_nodes(release).await;
        db.everywhere(&format!("CREATE TABLE t (n UInt64) ENGINE = {} {KEYS}", db.replicated("t"))).await;
        let load = |quorum: &str| db.client.insert("t").atomic(true).setting("insert_quorum", quorum);
        let refusal = load("3").batch(numbers(0..2)).await.unwrap_err();
        assert!(refusal.to_string().contains("2 are up") && !refusal.may_have_taken_effect(), "{refusal}");
        let refusal = load("2").setting("insert_quorum_parallel", 0).batch(numbers(0..2)).await.unwrap_err();
        assert!(refusal.to_string().contains("sequential reads"), "{refusal}");

        db.0[1].run("SYSTEM STOP FETCHES t").await;
        let error = load("auto").setting("insert_quorum_timeout", 300).batch(numbers(0..2)).await.unwrap_err();
        assert!(error.to_string().contains("insert_quorum_timeout") && error.may_have_taken_effect(), "{error}");
        let resume = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            db.0[1].run("SYSTEM START FETCHES t").await;
        };
        tokio::join!(load("2").batch(numbers(0..2)), resume).0.unwrap();
        assert_eq!(db.everywhere(&values("t")).await[..2], ["[0,1]", "[0,1]"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_were_deleted_are_stored_again() {
    let db = four_nodes(LONG_TERM[0]).await;
    db.everywhere(&format!("CREATE TABLE t (n UInt64) ENGINE = {} {KEYS}", db.replicated("t"))).await;
    db.run(&format!("CREATE TABLE source (n UInt64) ENGINE = MergeTree {KEYS} AS SELECT number FROM numbers(3)")).await;
    for step in 0..6 {
        if step == 4 {
            db.run("CREATE MATERIALIZED VIEW seen ENGINE = Null AS SELECT n FROM t").await;
        }
        match step {
            0 | 1 => drop(db.client.insert("t").atomic(true).batch(numbers(0..3)).await.unwrap()),
            _ => drop(db.client.copy_table("source", &db.client).target_table("t").execute().await.unwrap()),
        }
        assert_eq!(db.text(&values("t")).await, "[0,1,2]", "{step}");
        db.run("ALTER TABLE t DELETE WHERE 1 SETTINGS mutations_sync = 2").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_wait_in_a_queue_reach_their_shards_before_a_job() {
    for release in LONG_TERM {
        let db = Nodes::of(two_shards(release)).await;
        db.everywhere("CREATE TABLE t_part (n UInt64) ENGINE = MergeTree ORDER BY n").await;
        db.everywhere(&format!("CREATE TABLE t AS t_part ENGINE = Distributed(main, {}, t_part, n)", db.database))
            .await;
        db.run("CREATE TABLE copied AS t_part").await;
        let copy = db.client.copy_table("t", &db.client).target_table("copied").replace(Replace::Table);
        let replace = db.client.insert("t").replace_where("n < 10");
        for node in &db.0 {
            db.everywhere("TRUNCATE TABLE t_part").await;
            node.run("SYSTEM STOP DISTRIBUTED SENDS t").await;
            node.run("INSERT INTO t SETTINGS distributed_foreground_insert = 0 VALUES (4), (5)").await;
            let refusals = [copy.clone().execute().await.err(), replace.clone().batch(numbers(0..2)).await.err()];
            assert!(refusals.iter().all(|error| format!("{error:?}").contains("queued")), "{release}: {refusals:?}");
            node.run("SYSTEM START DISTRIBUTED SENDS t").await;
            assert_eq!(copy.clone().execute().await.unwrap().rows, 2);
            assert_eq!(replace.clone().batch(numbers(0..2)).await.unwrap().removed_rows, 2);
            assert_eq!(db.text(&values("t")).await, "[0,1]");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_takes_keys_and_versions_from_the_tables_of_the_shards() {
    for release in [NEWEST, LONG_TERM[0], LONG_TERM[1]] {
        let db = Nodes::of(two_shards(release)).await;
        db.spread("t", &format!("(n UInt64, state String) ENGINE = ReplacingMergeTree {KEYS}"), "n").await;
        db.everywhere("SYSTEM STOP MERGES t_part").await;
        db.run("INSERT INTO t SETTINGS distributed_foreground_insert = 1 SELECT number, 'open' FROM numbers(4)").await;
        db.run("INSERT INTO t SETTINGS distributed_foreground_insert = 1 VALUES (0, 'shut'), (1, 'shut')").await;
        // From here on, the server knows that the newer parts have no such row.
        assert_eq!(db.text("SELECT count() FROM t WHERE state = 'open'").await, "4");
        for user in ["default", "reader"] {
            let copy = db.client_of(user).await.copy_table("t", &db.client).create(true).engine("ReplacingMergeTree");
            copy.target_table(format!("of_{user}")).filter("state = 'open'").execute().await.unwrap();
            assert_eq!(db.text(&values(&format!("of_{user} FINAL"))).await, "[2,3]", "{release} {user}");
        }

        db.run("CREATE VIEW seen AS SELECT * FROM t").await;
        let copy = db.client.copy_table("seen", &db.client).target_table("one").create(true);
        let insert = db.client.insert("one").create(true).with_option("engine", "SummingMergeTree").unwrap();
        for error in [copy.engine("ReplacingMergeTree").execute().await.err(), insert.batch(numbers(0..2)).await.err()]
        {
            assert!(format!("{error:?}").contains("fold all rows into one"), "{release}: {error:?}");
        }
    }
}
