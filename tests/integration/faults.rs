//! Connections that break and servers that die.

use std::ops::Range;
use std::time::Duration;

use arrowhouse::local_server::LocalServer;
use arrowhouse::{Client, ErrorKind};
use futures::{TryStreamExt, stream};

use crate::relay::{Damage, Relay, learn_the_server, relayed};
use crate::support::{http, numbers, scratch, server, show, shown};

const SMALL: &str = "SELECT number AS n, [toString(n)] AS s FROM numbers(2)";
const SMALL_ROWS: &str = "0\t[0]\n1\t[1]";

#[tokio::test]
async fn a_reply_cut_at_any_byte_is_an_error_and_the_client_works_afterwards() {
    for options in ["compression=none", "compression=lz4"] {
        let (relay, client) = relayed("", &format!("retries=0&pool_size=1&{options}")).await;
        for at in 0.. {
            relay.arm(Damage::Cut(at));
            match client.query(SMALL).collect().await {
                Err(error) => assert_eq!(error.kind(), ErrorKind::Connection, "{options}, {at}: {error}"),
                Ok(rows) => {
                    assert!(at > 100 && relay.recording().len() <= at, "{options}: {at} bytes passed as whole");
                    assert_eq!(show(&rows), SMALL_ROWS);
                    break;
                }
            }
            assert_eq!(shown(client.query(format!("SELECT {at}"))).await, at.to_string());
        }
    }
}

/// Finds the compression frames of a reply by their checksums.
fn frames(reply: &[u8]) -> Vec<Range<usize>> {
    let frame_at = |start: usize| {
        let end = start + 16 + u32::from_le_bytes(*reply.get(start + 17..)?.first_chunk()?) as usize;
        let checksum = cityhash_rs::cityhash_102_128(reply.get(start + 16..end)?).rotate_right(64);
        (checksum.to_le_bytes() == reply[start..start + 16]).then_some(start..end)
    };
    (0..reply.len()).filter_map(frame_at).collect()
}

#[tokio::test]
async fn a_flipped_byte_in_any_frame_is_an_error_and_the_client_works_afterwards() {
    for codec in ["lz4", "zstd"] {
        // A size that has grown a little shows only when the missing bytes fail to come.
        let (relay, client) = relayed("", &format!("pool_size=1&receive_timeout=3&compression={codec}")).await;
        relay.arm(Damage::None);
        assert_eq!(shown(client.query(SMALL)).await, SMALL_ROWS);
        let usual = frames(&relay.recording());
        assert!(usual.len() >= 3, "{usual:?}");
        for (index, frame) in usual.iter().enumerate() {
            let (mut start, mut offset) = (frame.start, 0);
            while offset < frame.len() {
                relay.arm(Damage::Flip(start + offset));
                let outcome = client.query(SMALL).collect().await;
                // Progress packets vary in size, so the flip counts only if the frame was where we expected it.
                match frames(&relay.recording()).get(index) {
                    Some(actual) if actual.start == start => {
                        assert!(outcome.is_err(), "{codec}: byte {offset} of frame {index} passed");
                        offset += 1;
                    }
                    actual => start = actual.unwrap_or(frame).start,
                }
                relay.arm(Damage::None);
                assert_eq!(shown(client.query(format!("SELECT {offset}"))).await, offset.to_string());
            }
        }
    }
}

#[tokio::test]
async fn a_read_is_retried_only_before_its_first_row() {
    let (relay, client) = relayed("", "").await;
    let query = client.query("SELECT number FROM numbers(3000)").setting("max_block_size", 1000);
    for (at, connections) in [(0, 2), (4000, 3)] {
        relay.arm(Damage::Cut(at));
        let batches = query.clone().collect().await.unwrap();
        assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 3000);
        assert_eq!(relay.connections(), connections);
    }
    relay.arm(Damage::Cut(12_000));
    let mut batches = query.stream().await.unwrap();
    assert_eq!(batches.try_next().await.unwrap().unwrap().num_rows(), 1000);
    let error = batches.try_next().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Connection && !error.may_have_taken_effect(), "{error}");
    assert_eq!(relay.connections(), 3);
}

#[tokio::test]
async fn a_statement_whose_reply_is_lost_is_not_repeated() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    for sql in ["INSERT INTO t SELECT 1", "INSERT INTO t VALUES (1)", "CREATE TABLE u (n UInt8) ENGINE = Memory"] {
        let (relay, client) = relayed(&db.database, "").await;
        learn_the_server(&client).await;
        relay.arm(Damage::Cut(0));
        let error = client.query(sql).execute().await.unwrap_err();
        assert!(error.may_have_taken_effect() && error.to_string().contains("outcome is unknown"), "{sql}: {error}");
        assert_eq!(relay.connections(), 1);
    }
    db.wait_for("SELECT count() FROM t", "2").await;
}

#[tokio::test]
async fn an_insert_is_retried_before_its_rows_and_never_after_them() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    let (relay, client) = relayed(&db.database, "").await;
    relay.arm(Damage::Cut(0));
    client.insert("t").batch(numbers(0..5)).await.unwrap();
    assert_eq!(relay.connections(), 2);

    // The source is asked for more only once the server has asked for rows.
    let loses_the_final_reply = std::iter::from_fn(|| {
        relay.arm(Damage::CutBeforeEnd);
        None
    });
    let error =
        client.insert("t").batches([numbers(5..10)].into_iter().chain(loses_the_final_reply)).await.unwrap_err();
    assert!(error.may_have_taken_effect() && error.to_string().contains("outcome is unknown"), "{error}");
    assert_eq!((relay.connections(), &*db.text("SELECT count(), uniqExact(n) FROM t").await), (2, "10\t10"));
}

#[tokio::test]
async fn an_insert_of_200_000_one_row_blocks_finishes() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    // With profile events the server answers each block, and stalls unless the client reads while it writes.
    let insert = db.client.insert("t").profile_events().setting("async_insert", 0);
    assert_eq!(insert.batches((0..200_000).map(|n| numbers(n..n + 1))).await.unwrap().rows, 200_000);
    assert_eq!(db.text("SELECT count(), uniqExact(n) FROM t").await, "200000\t200000");
}

#[tokio::test(flavor = "multi_thread")]
async fn inserts_with_tokens_are_stored_exactly_once_across_crashes() {
    let mut server = LocalServer::start().unwrap();
    let client = Client::connect(format!("{}?setting.async_insert=0", server.url())).await.unwrap();
    // The engine keeps its `default` database in memory.
    let table = "CREATE TABLE d.t (n UInt64) ORDER BY n SETTINGS non_replicated_deduplication_window = 1000";
    for sql in ["CREATE DATABASE d", table] {
        client.query(sql).execute().await.unwrap();
    }
    let (progress, mut acknowledged) = tokio::sync::watch::channel(0);
    let inserts = tokio::spawn(async move {
        let mut failures = 0;
        for id in 0..200 {
            let insert = client.insert("d.t").deduplication_token(id.to_string());
            while let Err(error) = insert.clone().batch(numbers(id * 10..id * 10 + 10)).await {
                assert_eq!(error.kind(), ErrorKind::Connection, "{error}");
                failures += 1;
            }
            progress.send_replace(id);
        }
        // The server still knows a token from before the crashes.
        client.insert("d.t").deduplication_token("0").batch(numbers(0..10)).await.unwrap();
        failures
    });
    for (after, millis) in [(50, 1), (120, 4)] {
        let _ = acknowledged.wait_for(|id| *id >= after).await;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        tokio::task::block_in_place(|| server.restart()).unwrap();
    }
    assert!(inserts.await.unwrap() > 0);
    assert_eq!(http(&server, "d", "SELECT count(), uniqExact(n) FROM t").unwrap(), b"2000\t2000\n");
}

#[tokio::test]
async fn each_timeout_names_its_option() {
    let names = |error: arrowhouse::Error, option: &str| {
        assert!(error.kind() == ErrorKind::Timeout && error.to_string().contains(option), "{option}: {error}");
    };
    // A listener whose queue is full ignores further connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let full = socket.listen(1).unwrap();
    let address = full.local_addr().unwrap();
    let connect = || std::net::TcpStream::connect_timeout(&address, Duration::from_millis(200)).ok();
    let _queued: Vec<_> = std::iter::from_fn(connect).collect();
    names(Client::connect(format!("{address}?connect_timeout=0.1")).await.unwrap_err(), "connect_timeout");

    let relay = Relay::start(server().port()).await;
    relay.arm(Damage::Stall(3));
    names(Client::connect(relay.url("", "handshake_timeout=0.1")).await.unwrap_err(), "handshake_timeout");

    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Null").await;
    let (relay, client) =
        relayed(&db.database, "receive_timeout=2&send_timeout=0.2&pool_size=1&pool_timeout=0.1").await;
    relay.arm(Damage::Stall(30));
    names(client.query(SMALL).collect().await.unwrap_err(), "receive_timeout");

    let busy = client.query("SELECT * FROM system.numbers").stream().await.unwrap();
    names(client.ping().await.unwrap_err(), "pool_timeout");
    drop(busy);

    let endless = std::iter::repeat(numbers(0..100_000)).enumerate().map(|(at, batch)| {
        // The client looks at a block's worth of batches before it sends the statement.
        relay.hold_requests(at > 20);
        Ok::<_, arrowhouse::Error>(batch)
    });
    names(client.insert("t").stream(stream::iter(endless)).await.unwrap_err(), "send_timeout");
    relay.hold_requests(false);
    client.ping().await.unwrap();
}

#[tokio::test]
async fn a_slow_reader_or_source_is_no_timeout() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    let client = Client::connect(db.url("default", "receive_timeout=2&send_timeout=2")).await.unwrap();
    let batches = client.query("SELECT number AS n FROM numbers(3000000)").stream().await.unwrap();
    let mut seen = 0;
    let slow = batches.and_then(|batch| {
        seen += 1;
        let pause = Duration::from_secs(if seen == 2 { 3 } else { 0 });
        async move {
            tokio::time::sleep(pause).await;
            Ok(batch)
        }
    });
    assert_eq!(client.insert("t").stream(slow).await.unwrap().rows, 3_000_000);
}

#[tokio::test]
async fn each_limit_is_refused_by_name_and_its_default_is_not() {
    let db = scratch().await;
    let long = "SELECT repeat('x', 100000)";
    for (limit, others, sql) in [
        ("max_frame_bytes=10000", "compression=lz4", long),
        ("max_block_bytes=10000", "", "SELECT * FROM numbers(5000)"),
        ("max_string_bytes=10000", "", long),
        ("max_string_bytes=10000", "revision=54488", long),
        ("max_metadata_bytes=10000", "", &format!("SELECT 1 AS {}", "x".repeat(100_000))),
        ("max_type_depth=3", "", "SELECT [[[[1]]]]"),
    ] {
        db.client.query(sql).execute().await.unwrap();
        let client = Client::connect(db.url("default", &format!("{limit}&{others}"))).await.unwrap();
        let (error, name) = (client.query(sql).execute().await.unwrap_err(), limit.split_once('=').unwrap().0);
        assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(name), "{limit}: {error}");
        assert_eq!(shown(client.query("SELECT 1")).await, "1");
    }
    let error = Client::connect(db.url("odd", "max_list_entries=3")).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("max_list_entries"), "{error}");
}
