//! The pool, sessions, several hosts and cancelling.

use std::time::{Duration, Instant};

use arrowhouse::{CancelHandle, Client, Error, ErrorKind};
use futures::future::{join_all, try_join_all};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::relay::{Relay, relayed};
use crate::support::{Scratch, numbers, scratch, server, shown};

const ENDLESS_ROWS: &str = "SELECT * FROM system.numbers";
const ENDLESS_SILENCE: &str = "SELECT sum(sleepEachRow(0.01)) FROM system.numbers SETTINGS max_block_size = 1";

async fn wait_for_running(db: &Scratch, count: &str) {
    let others = "current_database = currentDatabase() AND query_id != queryID()";
    db.wait_for(&format!("SELECT count() FROM system.processes WHERE {others}"), count).await;
}

#[tokio::test]
async fn state_lasts_in_a_session_and_a_pool_refuses_it() {
    let db = scratch().await;
    let client = Client::connect(db.url("default", "pool_size=1")).await.unwrap();
    let session = client.session().await.unwrap();
    for (change, probe, changed) in [
        ("/* a */ set max_block_size = 77", "SELECT getSetting('max_block_size')", "77"),
        ("CREATE TEMPORARY TABLE seen (n UInt8)", "EXISTS TEMPORARY TABLE seen", "1"),
        ("USE system", "SELECT currentDatabase()", "system"),
    ] {
        let refusal = client.query(change).execute().await.unwrap_err();
        assert!(refusal.to_string().contains("`session`") && !refusal.may_have_taken_effect(), "{refusal}");
        assert_ne!(shown(client.query(probe)).await, changed);
        session.query(change).execute().await.unwrap();
        assert_eq!(shown(session.query(probe)).await, changed);
    }
    for change in [
        "SET ROLE NONE",
        "SET TIME ZONE 'UTC'",
        "create or replace temporary table t (n UInt8)",
        "CREATE TEMPORARY VIEW v AS SELECT 1",
        "BEGIN TRANSACTION",
        "COMMIT;",
        "EXECUTE AS reader",
    ] {
        assert!(client.query(change).execute().await.unwrap_err().to_string().contains("`session`"), "{change}");
    }
    client.query("CREATE TABLE temporary (n UInt8) ENGINE = Memory").execute().await.unwrap();
}

#[tokio::test]
async fn a_session_survives_drops_and_refusals() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64, CONSTRAINT small CHECK n < 10) ENGINE = Memory").await;
    let session = db.client.session().await.unwrap();
    session.query("CREATE TEMPORARY TABLE kept AS SELECT 7").execute().await.unwrap();
    let survives = async |what: &str| {
        let kept = session.query("SELECT * FROM kept").collect().await;
        assert_eq!(kept.map(|rows| rows.len()).map_err(|error| error.to_string()), Ok(1), "{what}");
    };
    for sql in [ENDLESS_ROWS, "SELECT 1"] {
        drop(session.query(sql).stream().await.unwrap());
        survives(sql).await;
    }
    tokio::time::timeout(Duration::from_millis(200), session.query(ENDLESS_SILENCE).execute()).await.unwrap_err();
    survives("a dropped future").await;

    let handle = CancelHandle::default();
    let _unpolled = session.query(ENDLESS_ROWS).cancel_with(&handle).stream().await.unwrap();
    std::thread::spawn(move || handle.cancel()).join().unwrap();
    survives("a cancel from outside the runtime").await;

    for polls in 1..4 {
        poll_and_drop(polls, session.ping()).await;
        survives("a dropped ping").await;
        poll_and_drop(polls, session.insert("t").batches([])).await;
        survives("a dropped insert").await;
    }
    // However far a dropped SET got, the client and the server agree on the zone.
    poll_and_drop(2, session.query("SET session_timezone = 'Asia/Tokyo'").execute()).await;
    let both = shown(session.query("SELECT toDateTime(0)::DateTime, toString(toDateTime(0), timezone())")).await;
    assert_eq!(both[11..19], both[both.len() - 8..], "{both}");

    session.insert("missing").batch(numbers(0..1)).await.unwrap_err();
    survives("an unknown table").await;
    assert_eq!(session.insert("t").batch(numbers(0..20)).await.unwrap_err().code(), Some(469));
    survives("a broken constraint").await;
    let block_by_block = session.insert("t").setting("async_insert", 0).setting("min_insert_block_size_rows", 1);
    let unending = stream::repeat(()).then(async |()| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok::<_, Error>(numbers(0..100_000))
    });
    assert_eq!(block_by_block.stream(unending).await.unwrap_err().code(), Some(469));
    survives("a refusal between two batches").await;
    session.query("INSERT INTO t VALUES").execute().await.unwrap_err();
    survives("an insert without rows").await;

    let cut_off = stream::iter([Ok(numbers(0..1)), Err("the source failed")]);
    session.insert("t").stream(cut_off).await.unwrap_err();
    assert!(session.ping().await.unwrap_err().to_string().contains("session and its state were lost"));
    assert_eq!(db.text("SELECT count() FROM t").await, "0");
}

async fn poll_and_drop(polls: usize, work: impl Future) {
    let mut work = std::pin::pin!(work.fuse());
    for _ in 0..polls {
        tokio::task::yield_now().await;
        let _ = futures::poll!(&mut work);
    }
}

#[tokio::test]
async fn a_connection_that_closed_while_idle_is_replaced() {
    let db = scratch().await;
    let (relay, client) = relayed(&db.database, "retries=0").await;
    relay.close_connections().await;
    // Past the time for which a connection is trusted without a Ping.
    tokio::time::sleep(Duration::from_millis(600)).await;
    client.query("CREATE TABLE t (n UInt8) ENGINE = Memory").execute().await.unwrap();
    assert_eq!(relay.connections(), 2);
}

#[tokio::test]
async fn connections_spread_over_hosts_and_fail_over() {
    for (balancing, spread) in [("round_robin", [3, 3]), ("in_order", [6, 0])] {
        let hosts = [Relay::start(server().port()).await, Relay::start(server().port()).await];
        let url = format!("127.0.0.1:{},127.0.0.1:{}?load_balancing={balancing}", hosts[0].port, hosts[1].port);
        let client = Client::connect(url).await.unwrap();
        let six_at_once = async || {
            let streams = try_join_all((0..6).map(|_| client.query("SELECT 1").stream())).await?;
            try_join_all(streams.into_iter().map(TryStreamExt::try_collect::<Vec<_>>)).await
        };
        six_at_once().await.unwrap();
        assert_eq!(hosts.each_ref().map(Relay::connections), spread);

        hosts[0].go_down().await;
        six_at_once().await.unwrap();
        assert_eq!(hosts[1].connections(), 6);

        hosts[1].go_down().await;
        let message = client.query("SELECT 1").execute().await.unwrap_err().to_string();
        assert!(hosts.iter().all(|host| message.contains(&host.port.to_string())), "{message}");
    }
}

#[tokio::test]
async fn a_handle_stops_queries_unpolled_streams_and_inserts() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    let handle = CancelHandle::default();
    let mut unpolled = db.client.query(ENDLESS_ROWS).cancel_with(&handle).stream().await.unwrap();
    let query = tokio::spawn(db.client.query(ENDLESS_SILENCE).cancel_with(&handle).execute());
    let stuck = stream::iter([Ok::<_, Error>(numbers(0..5))]).chain(stream::pending());
    let insert = tokio::spawn(db.client.insert("t").cancel_with(&handle).stream(stuck));
    wait_for_running(&db, "3").await;
    handle.cancel();
    wait_for_running(&db, "0").await;
    let errors = [
        unpolled.try_next().await.unwrap_err(),
        query.await.unwrap().unwrap_err(),
        insert.await.unwrap().unwrap_err(),
        db.client.insert("t").cancel_with(&handle).batch(numbers(0..5)).await.unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Cancelled; 4]);
    assert_eq!(db.text("SELECT count() FROM t").await, "0");
}

/// `ARROWHOUSE_STRESS_SECONDS` makes it run longer.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn many_tasks_share_a_small_pool_and_drop_work_at_random() {
    let seconds = std::env::var("ARROWHOUSE_STRESS_SECONDS").map_or(3, |seconds| seconds.parse().unwrap());
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    let client = Client::connect(db.url("default", "pool_size=8&retries=0")).await.unwrap();
    let end = Instant::now() + Duration::from_secs(seconds);
    let tasks = (0..64).map(|task| tokio::spawn(work_at_random(client.clone(), task, end)));
    let acknowledged: Vec<u64> = join_all(tasks).await.into_iter().flat_map(Result::unwrap).collect();
    wait_for_running(&db, "0").await;
    assert_eq!(db.text("SELECT n DIV 10 AS id FROM t GROUP BY id HAVING count() != 10").await, "");
    let stored = db.text("SELECT DISTINCT n DIV 10 FROM t").await;
    assert!(acknowledged.iter().all(|id| stored.lines().any(|line| line.parse() == Ok(*id))));
    // No place in the pool has leaked.
    try_join_all((0..8).map(|_| client.query("SELECT 1").stream())).await.unwrap();
}

/// Returns the inserts that the server acknowledged.
async fn work_at_random(client: Client, task: u64, end: Instant) -> Vec<u64> {
    let (mut random, mut acknowledged) = (fastrand::Rng::with_seed(task), Vec::new());
    for id in (task << 32..).take_while(|_| Instant::now() < end) {
        let choice = random.u8(..8);
        let work = async {
            match choice {
                0 => drop(client.query(ENDLESS_ROWS).stream().await.unwrap()),
                1 => drop(client.query("SELECT 1").setting("max_block_size", 77).execute().await.unwrap()),
                2 => assert_eq!(client.query("SELECT throwIf(1)").execute().await.unwrap_err().code(), Some(395)),
                3 => {
                    let halves = [0, 5].map(|half| numbers(id * 10 + half..id * 10 + half + 5));
                    client.insert("t").batches(halves).await.unwrap();
                    acknowledged.push(id);
                }
                4 => assert_ne!(shown(client.query("SELECT getSetting('max_block_size')")).await, "77"),
                _ => {
                    let query = client.query(format!("SELECT number AS n FROM numbers({id}, 300)"));
                    let expected = [0, 100, 200].map(|at| numbers(id + at..id + at + 100).column(0).clone());
                    let batches = query.setting("max_block_size", 100).setting("max_threads", 1).collect().await;
                    assert!(batches.unwrap().iter().map(|batch| batch.column(0)).eq(&expected));
                }
            }
        };
        // Counting wake-ups instead of time reaches every await, however busy the machine is.
        let mut wakes_left = if random.bool() { random.usize(..8) } else { usize::MAX };
        let dropper = std::future::poll_fn(|_| match wakes_left.checked_sub(1) {
            Some(fewer) => {
                wakes_left = fewer;
                std::task::Poll::Pending
            }
            None => std::task::Poll::Ready(()),
        });
        futures::future::select(std::pin::pin!(work), dropper).await;
    }
    acknowledged
}

#[tokio::test(flavor = "multi_thread")]
async fn copies_that_fill_the_pool_go_on() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    let client = Client::connect(db.url("default", "pool_size=4&pool_timeout=30")).await.unwrap();
    let source = || client.query("SELECT toNullable(number) AS n FROM numbers(200000)").stream();
    // Each source holds a connection before its insert asks for one, and the second opens after it.
    let copy = async |defaults| {
        let both = futures::StreamExt::chain(source().await?, futures::stream::once(source()).try_flatten());
        client.insert("t").null_as_default(defaults).stream(both).await
    };
    futures::future::try_join_all((0..12).map(|at| copy(at % 2 == 0))).await.unwrap();
    assert_eq!(db.text("SELECT count() FROM t").await, "4800000");
}

#[tokio::test(flavor = "multi_thread")]
async fn four_hundred_queries_at_once_take_turns_on_the_pool() {
    let (relay, client) = relayed("", "pool_size=4").await;
    let answers = join_all((0..400).map(|n| shown(client.query(format!("SELECT {n}"))))).await;
    assert_eq!(answers, Vec::from_iter((0..400).map(|n| n.to_string())));
    assert_eq!(relay.connections(), 4);
}

#[tokio::test]
async fn a_byte_order_mark_does_not_hide_a_statement_that_needs_a_session() {
    let refusal = scratch().await.client.query("\u{feff}USE system").execute().await.unwrap_err();
    assert!(refusal.to_string().contains("session"), "{refusal}");
}
