//! What succeeds has happened, and what fails says whether it may have.

use std::convert::Infallible;

use arrowhouse::{Client, Error, InserterOptions};

use crate::support::{Scratch, numbers, on_each_release, scratch, shown};

const WINDOW: &str = "ENGINE = MergeTree ORDER BY n SETTINGS non_replicated_deduplication_window = 10";
const TOKEN: &str = "insert_deduplication_token";

on_each_release!(
    a_token_is_refused_where_it_would_do_nothing,
    a_token_is_refused_on_every_path,
    a_token_reaches_the_tables_behind_views,
    a_statement_that_fails_halfway_says_so
);

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.to_string().contains(cause) && !error.may_have_taken_effect(), "{cause}: {error}");
}

async fn a_token_is_refused_where_it_would_do_nothing(db: Scratch) {
    db.run(&format!("CREATE TABLE sound (n UInt64) {WINDOW}")).await;
    for (table, engine, cause) in [
        ("plain", "MergeTree ORDER BY n", "non_replicated_deduplication_window"),
        ("memory", "Memory", "engine Memory"),
        ("log", "Log", "engine Log"),
        ("buffer", "Buffer(currentDatabase(), sound, 1, 9, 9, 9, 9, 99, 99)", "engine Buffer"),
    ] {
        db.run(&format!("CREATE TABLE {table} (n UInt64) ENGINE = {engine}")).await;
        assert_refused(db.client.insert(table).deduplication_token("a").batch(numbers(0..3)).await, cause);
        assert_eq!(db.text(&format!("SELECT count() FROM {table}")).await, "0");
    }
    let insert = db.client.insert("sound").deduplication_token("a");
    let (off, value) =
        if db.release() < (26, 2) { ("insert_deduplicate", "0") } else { ("deduplicate_insert", "disable") };
    assert_refused(insert.clone().setting(off, value).batch(numbers(0..3)).await, off);
    for is_queued in [0, 1, 1] {
        insert.clone().setting("async_insert", is_queued).batch(numbers(0..3)).await.unwrap();
    }
    assert_eq!(db.text("SELECT count() FROM sound").await, "3");
}

async fn a_token_is_refused_on_every_path(db: Scratch) {
    db.run("CREATE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n").await;
    let cause = "does not deduplicate";
    let by_url = Client::connect(db.url("default", &format!("setting.{TOKEN}=a"))).await.unwrap();
    assert_refused(by_url.insert("t").batch(numbers(0..3)).await, cause);
    assert_refused(by_url.query("INSERT INTO TABLE t VALUES (1)").execute().await, cause);
    assert_refused(by_url.query("INSERT INTO {to:Identifier} SELECT 1").param("to", "t").execute().await, cause);
    let rows = futures::stream::iter([Ok::<_, Infallible>(numbers(0..3))]);
    assert_refused(
        by_url.query("INSERT INTO t SELECT n FROM input('n UInt64') FORMAT Native").input(rows).await,
        cause,
    );
    let in_sql = format!("INSERT INTO t SETTINGS {TOKEN} = 'a' VALUES (1)");
    assert_refused(db.client.query(in_sql).execute().await, cause);

    let session = db.client.session().await.unwrap();
    session.query("CREATE TEMPORARY TABLE scrap (n UInt64)").execute().await.unwrap();
    session.query(format!("SET {TOKEN} = 'a'")).execute().await.unwrap();
    assert_refused(session.insert("scrap").batch(numbers(0..3)).await, "engine Memory");

    let with_token = by_url.insert("t").inserter(InserterOptions::default());
    with_token.write(numbers(0..3)).await.unwrap();
    assert_refused(with_token.flush().await, cause);
    assert_eq!(db.text("SELECT count() FROM t").await, "0");
    let without = db.client.insert("t").inserter(InserterOptions::default());
    without.write(numbers(0..3)).await.unwrap();
    assert_eq!(without.flush().await.unwrap(), 3);
}

async fn a_token_reaches_the_tables_behind_views(db: Scratch) {
    db.run("CREATE TABLE t (n UInt64) ENGINE = Null").await;
    db.run(&format!("CREATE TABLE kept (n UInt64) {WINDOW}")).await;
    db.run("CREATE MATERIALIZED VIEW to_kept TO kept AS SELECT n FROM t").await;
    db.run(&format!("CREATE MATERIALIZED VIEW within {WINDOW} AS SELECT n FROM kept")).await;
    let insert = db.client.insert("t").deduplication_token("a");
    for _ in 0..2 {
        insert.clone().batch(numbers(0..3)).await.unwrap();
    }
    let counts = "SELECT (SELECT count() FROM kept), (SELECT count() FROM within)";
    assert_eq!(db.text(counts).await, "3\t3");
    db.run("CREATE MATERIALIZED VIEW doubles ENGINE = MergeTree ORDER BY n AS SELECT n FROM kept").await;
    assert_refused(insert.batch(numbers(0..3)).await, "which gets the rows of `t`");
}

async fn a_statement_that_fails_halfway_says_so(db: Scratch) {
    db.run("CREATE TABLE a (n UInt64) ENGINE = MergeTree ORDER BY n AS SELECT 1").await;
    let fails = async |sql: &str| db.client.query(sql).execute().await.unwrap_err().may_have_taken_effect();
    assert!(fails("ALTER TABLE a DELETE WHERE throwIf(n = 1) SETTINGS mutations_sync = 1").await);
    assert_eq!(db.text("SELECT count() FROM system.mutations WHERE database = currentDatabase()").await, "1");
    assert!(fails("DROP TABLE a, missing").await);
    assert_eq!(db.text("EXISTS a").await, "0");
    for sql in ["DROP TABLE missing", "INSERT INTO missing VALUES (1)", "DROP TABLE ("] {
        assert!(!fails(sql).await, "{sql}");
    }
}

#[tokio::test]
async fn an_insert_with_returning_gives_its_result() {
    let db = scratch().await;
    db.run("CREATE TABLE returning (n UInt64) ENGINE = MergeTree ORDER BY n").await;
    let insert = |result: &str| db.client.query(format!("INSERT INTO returning (n) RETURNING ({result}) VALUES (2)"));
    assert_eq!(shown(insert("SELECT n + 1")).await, "3");
    assert_eq!(db.text("SELECT count() FROM returning").await, "1");
    assert!(insert("SELECT throwIf(n = 2)").execute().await.unwrap_err().may_have_taken_effect());
    assert_refused(db.client.query("INSERT INTO returning (n) VALUES").execute().await, "waits for the rows");
}
