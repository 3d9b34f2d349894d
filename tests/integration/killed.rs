//! Loads and copies whose client or server is killed at each of their steps, and that are then run again.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use arrowhouse::local_server::LocalServer;

use crate::command::{Outcome, interrupt, offline};
use crate::relay::Relay;
use crate::staged::OTHER_TABLES;
use crate::support::{LONG_TERM, http, scratch};

const TABLE: &str = "t (n UInt32) ENGINE = MergeTree PARTITION BY intDiv(n, 10) ORDER BY n";
const OLD_ROWS: &str = "INSERT INTO t VALUES (1), (35)";
const ROWS: &str = "SELECT arraySort(groupArray(n)) FROM t";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Client,
    Server,
}

/// Whether the command came to the relay's pause before its end.
async fn reaches_pause(child: &mut Child, relay: &Relay) -> bool {
    while !relay.is_paused() {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success());
            return false;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    true
}

/// `job` is the command for the target's URL. Returns how many steps it has.
async fn at_each_step(victim: Victim, steps: usize, job: impl Fn(&str) -> Command, expected: &str) -> usize {
    let mut server = LocalServer::builder().version(LONG_TERM[0]).start().unwrap();
    for step in 0..steps {
        let database = format!("step_{step}");
        http(&server, "default", format!("CREATE DATABASE {database}")).unwrap();
        let run = |server: &LocalServer, sql: &str| String::from_utf8(http(server, &database, sql).unwrap()).unwrap();
        run(&server, &format!("CREATE TABLE {TABLE}"));
        run(&server, OLD_ROWS);
        let relay = Relay::start(server.port()).await;
        relay.pause_after(step);
        let mut child = job(&relay.url(&database, "")).stderr(Stdio::null()).spawn().unwrap();
        if !reaches_pause(&mut child, &relay).await {
            return step;
        }
        if victim == Victim::Server {
            server.kill();
            relay.go_down().await;
            child.wait().unwrap();
            server.restart().unwrap();
        } else {
            child.kill().and(child.wait()).unwrap();
            relay.go_down().await;
        }
        job(&format!("clickhouse://127.0.0.1:{}/{database}", server.port())).text();
        let found = (run(&server, ROWS), run(&server, OTHER_TABLES));
        assert_eq!((found.0.trim(), found.1.trim()), (expected, "0"), "{victim:?} killed at step {step}");
    }
    steps
}

async fn insert(victim: Victim, steps: usize, how: &[&str], expected: &str) -> usize {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), "n\n2\n11\n").unwrap();
    fs::write(folder.path().join("b.csv"), "n\n3\n").unwrap();
    let job = |url: &str| {
        let mut command = offline(&["insert", "t", "--url", url]);
        command.arg(folder.path()).args(how);
        command
    };
    at_each_step(victim, steps, job, expected).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replace_is_whole_after_a_repeat() {
    assert_eq!(insert(Victim::Client, usize::MAX, &["--replace=partitions"], "[2,3,11,35]").await, 8);
    for victim in [Victim::Client, Victim::Server] {
        assert_eq!(insert(victim, usize::MAX, &["--replace=table"], "[2,3,11]").await, 9);
    }
}

/// The last step drops the staging table, after which a repeat is a new load.
#[tokio::test(flavor = "multi_thread")]
async fn an_atomic_insert_adds_each_row_once() {
    assert_eq!(insert(Victim::Client, 7, &["--atomic"], "[1,2,3,11,35]").await, 7);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_is_whole_after_a_repeat() {
    let source = scratch().await;
    source.run(&format!("CREATE TABLE {TABLE}")).await;
    source.run("INSERT INTO t VALUES (11), (12), (21)").await;
    let url = source.url("default", "");
    for (victim, how, expected) in [
        (Victim::Client, "--create", "[1,11,12,21,35]"),
        (Victim::Client, "--replace=table", "[11,12,21]"),
        (Victim::Server, "--replace=partitions", "[1,11,12,21,35]"),
    ] {
        let job = |to: &str| offline(&["copy", "t", "--url", &url, "--to", to, how]);
        assert!(at_each_step(victim, usize::MAX, job, expected).await >= 8);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_leaves_no_staging_table() {
    let db = scratch().await;
    db.run(&format!("CREATE TABLE {TABLE}")).await;
    db.run(OLD_ROWS).await;
    db.run("CREATE VIEW endless AS SELECT toUInt32(sleep(0.05)) AS n FROM system.numbers SETTINGS max_block_size = 1")
        .await;
    let url = db.url("default", "");
    let mut source = offline(&["query", "SELECT * FROM endless", "--format=arrow", "--url", &url]);
    let mut source = source.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut commands = vec![offline(&["insert", "t", "-", "--replace=table", "--url", &url])];
    commands[0].stdin(source.stdout.take().unwrap());
    if cfg!(feature = "cli") {
        commands.push(offline(&["sql", "INSERT OVERWRITE t SELECT * FROM endless", "--url", &url]));
    }
    for mut command in commands {
        let mut child = command.spawn().unwrap();
        db.wait_for(OTHER_TABLES, "2").await;
        assert_eq!(interrupt(&mut child), Some(130));
        assert_eq!((db.text(ROWS).await, db.text(OTHER_TABLES).await), ("[1,35]".into(), "1".into()));
    }
    source.kill().and(source.wait()).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_while_publishing_keeps_the_staging_table_for_a_repeat() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    db.run(&format!("CREATE TABLE {TABLE}")).await;
    db.run(OLD_ROWS).await;
    let file = folder.path().join("a.csv");
    fs::write(&file, "n\n2\n11\n").unwrap();
    let job = |url: &str| offline(&["insert", "t", file.to_str().unwrap(), "--atomic", "--url", url]);
    let relay = Relay::start(crate::support::server().port()).await;
    relay.pause_after(4);
    let mut child = job(&relay.url(&db.database, "")).stderr(Stdio::null()).spawn().unwrap();
    assert!(reaches_pause(&mut child, &relay).await);
    db.wait_for(ROWS, "[1,2,35]").await;
    assert_eq!(interrupt(&mut child), Some(130));
    assert_eq!(db.text(OTHER_TABLES).await, "1");
    relay.go_down().await;
    job(&db.url("default", "")).text();
    assert_eq!((db.text(ROWS).await, db.text(OTHER_TABLES).await), ("[1,2,11,35]".into(), "0".into()));
}
