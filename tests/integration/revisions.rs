//! Every gate of the protocol, from both sides, and real servers of other releases.

use std::collections::BTreeSet;

use arrowhouse::arrow::array::AsArray;
use arrowhouse::local_server::LocalServer;
use arrowhouse::{Client, ErrorKind};

use crate::support::{LATEST, numbers, scratch, shown};

/// From 54448 on, nearly every revision is a gate.
const EARLY_GATES: [u64; 13] =
    [54058, 54060, 54226, 54337, 54372, 54401, 54405, 54406, 54410, 54420, 54429, 54441, 54442];

/// Reads, inserts, settings and exceptions, in SQL that every release understands.
async fn exercise(client: &Client, table: &str) {
    let revision = client.server().revision();
    println!("revision {revision}");
    assert!(client.server().timezone().ends_with("UTC"));
    let columns = "n UInt64, s String, maybe Nullable(Int64), list Array(String), at DateTime, d UInt8 DEFAULT 7";
    client.query(format!("CREATE TABLE {table} ({columns}) ENGINE = Memory")).execute().await.unwrap();
    let source = "SELECT number AS n, toString(n) AS s, nullIf(toInt64(n), 1) AS maybe, [s, ''] AS list, \
                  toDateTime(n) AS at FROM system.numbers LIMIT 2";
    let batches = client.query(source).collect().await.unwrap();
    assert_eq!(client.insert(table).batches(batches).await.unwrap().rows, 2);
    let rows = "0\t0\t0\t[0, ]\t1970-01-01T00:00:00Z\t7\n1\t1\tNULL\t[1, ]\t1970-01-01T00:00:01Z\t7";
    assert_eq!(shown(client.query(format!("SELECT * FROM {table} ORDER BY n"))).await, rows);

    let query = client.query(format!("SELECT n, count() FROM {table} GROUP BY n WITH TOTALS ORDER BY n LIMIT 1"));
    let query = query.setting("extremes", true).setting("send_logs_level", "trace").profile_events();
    let summary = query.execute().await.unwrap();
    assert_eq!((summary.progress.read_rows, summary.profile.unwrap().rows_before_limit), (2, Some(2)));
    assert!(summary.totals.is_some() && summary.extremes.is_some());
    assert_eq!(summary.profile_events.contains_key("SelectedRows"), revision >= 54451);

    for (name, value) in
        [("totals_auto_threshold", "0.25"), ("distributed_ddl_task_timeout", "-3"), ("priority", "300")]
    {
        let query = client.query(format!("SELECT value FROM system.settings WHERE name = '{name}'"));
        assert_eq!(shown(query.setting(name, value)).await, value);
    }
    let misspelt = client.query("SELECT 1").setting("max_treads", 1).execute().await.unwrap_err();
    assert!(misspelt.to_string().contains("max_treads"), "{misspelt}");
    assert_eq!(client.query("SELECT * FROM missing").execute().await.unwrap_err().code(), Some(60));
    assert_eq!(client.insert("missing").batch(numbers(0..1)).await.unwrap_err().code(), Some(60));

    let parameter = client.query("SELECT {n:UInt8}").param("n", 1).execute().await;
    assert_eq!(parameter.err().map(|error| error.kind()), (revision < 54459).then_some(ErrorKind::Unsupported));
    let status = client.table_status(table).await.map(|status| status.is_some()).map_err(|error| error.kind());
    assert_eq!(status, if revision < 54226 { Err(ErrorKind::Unsupported) } else { Ok(true) });
    let external = client.query("SELECT sum(n) FROM given").external_table("given", [numbers(0..5)]);
    assert_eq!(shown(external).await, "10");
}

/// Sends back the value of every setting. One in the wrong form garbles the rest of the packet.
async fn echo_settings(client: &Client, condition: &str) {
    let sql = format!("SELECT name, value FROM system.settings WHERE {condition}");
    let mut query = client.query("SELECT 'whole'");
    for batch in client.query(sql).collect().await.unwrap() {
        for (name, value) in batch.column(0).as_string::<i32>().iter().zip(batch.column(1).as_string::<i32>()) {
            let (name, value) = (name.unwrap(), value.unwrap());
            query = query.setting(name, value);
        }
    }
    assert_eq!(shown(query).await, "whole");
}

#[tokio::test]
async fn every_gate_works_at_its_revision_and_just_below() {
    let db = scratch().await;
    let gates = EARLY_GATES.into_iter().chain(54448..=54493).flat_map(|gate| [gate - 1, gate]);
    db.run(
        "CREATE TABLE sparse ENGINE = MergeTree ORDER BY n AS
         SELECT number AS n, if(n = 99, 'x', '') AS s, if(n = 99, 1, NULL) AS maybe FROM numbers(100)",
    )
    .await;
    for revision in gates.chain([54032]).collect::<BTreeSet<_>>() {
        for codec in ["none", "lz4"] {
            let options = format!("revision={revision}&compression={codec}&retries=0");
            let client = Client::connect(db.url("default", &options)).await.unwrap();
            assert_eq!(client.server().revision(), revision);
            exercise(&client, &format!("t_{revision}_{codec}")).await;
            let layouts =
                "SELECT s, maybe, toLowCardinality(s), CAST('{\"a\":1}', 'JSON') FROM sparse ARRAY JOIN [1, 2]";
            assert!(shown(client.query(layouts)).await.ends_with("\nx\t1\tx\t{\"a\":1}"));
        }
    }
}

#[tokio::test]
async fn every_setting_has_its_binary_form() {
    let client = Client::connect(scratch().await.url("default", "revision=54428")).await.unwrap();
    echo_settings(&client, "NOT match(type, 'Map|BoolForce|Auto$') AND value NOT LIKE '%auto(%'").await;
    for (name, value, advice) in [
        ("max_threads", "many", "whole number"),
        ("additional_table_filters", "{}", "54429"),
        ("insert_quorum", "auto", "54429"),
    ] {
        let error = client.query("SELECT 1").setting(name, value).execute().await.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
}

async fn exercise_release(port: u16, release: (u64, u64), revision: u64) {
    for codec in ["none", "lz4", "zstd"] {
        let client = Client::connect(format!("127.0.0.1:{port}?compression={codec}&retries=0")).await.unwrap();
        let (major, minor, _) = client.server().version();
        assert_eq!(((major, minor), client.server().revision()), (release, revision));
        exercise(&client, codec).await;
        echo_settings(&client, "value NOT LIKE '%auto(%'").await;
    }
}

#[tokio::test]
async fn release_26_12_works() {
    let server = LocalServer::builder().version(LATEST).start().unwrap();
    exercise_release(server.port(), (26, 12), 54493).await;
}

#[tokio::test]
async fn release_26_7_works() {
    let server = LocalServer::builder().version("26.7.3").start().unwrap();
    exercise_release(server.port(), (26, 7), 54488).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn release_18_16_from_debian_works() {
    let server = crate::debian_server::DebianServer::start();
    exercise_release(server.port, (18, 16), 54412).await;
}
