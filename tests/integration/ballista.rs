//! A real scheduler and two executor processes.

mod secret;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use arrowhouse::datafusion::ballista::{Secret, run_on_with};
use arrowhouse::datafusion::prelude::{ParquetReadOptions, SessionContext};
use tempfile::TempDir;

use crate::command::{Outcome, arrowhouse, offline};
use crate::datafusion::rows;
use crate::relay::Relay;
use crate::support::{Scratch, scratch, server};

const SECRET_FILE: &str = "secret";
const ONE_PARTITION_PER_TASK: &str = "SET ballista.scheduler.max_partitions_per_task = 1";
/// `bit_xor` is not pushed, so the rows have to be fetched.
const SPLIT_SCAN: &str = "SELECT label, count(*) AS c, bit_xor(n) AS m FROM events GROUP BY label ORDER BY label";

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Cluster {
    url: String,
    executors: Vec<Process>,
    _scheduler: Process,
    folder: TempDir,
}

impl Cluster {
    /// Each executor has one core, and its number as its client's name.
    pub fn start(urls: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut scheduler = offline(&["scheduler", "--port=0", "--executor-timeout=15", "--log=error"]);
        scheduler.arg("--secret-file").arg(folder.path().join(SECRET_FILE));
        let (mut scheduler, mut url) = (Process(scheduler.stdout(Stdio::piped()).spawn().unwrap()), String::new());
        BufReader::new(scheduler.0.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let mut cluster = Self { url: url.trim().into(), executors: Vec::new(), _scheduler: scheduler, folder };
        for (number, url) in urls.iter().enumerate() {
            let separator = if url.contains('?') { '&' } else { '?' };
            cluster.add_executor(&[format!("--url={url}{separator}client_name=executor{number}")]);
        }
        cluster
    }

    pub fn run_for(&self, ctx: &SessionContext) {
        run_on_with(ctx, &self.url, &Secret::at(self.secret_file())).unwrap();
    }

    fn secret_file(&self) -> PathBuf {
        self.folder.path().join(SECRET_FILE)
    }

    fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    fn add_executor(&mut self, args: &[String]) {
        let mut command = offline(&["executor", "--scheduler", &self.url, "--cores=1", "--log=info"]);
        command.env("ARROWHOUSE_SECRET_FILE", self.secret_file()).args(args).arg("--work-dir");
        let mut executor = Process(command.arg(self.folder.path()).stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(executor.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("registration succeed")), "an executor did not start");
        thread::spawn(move || log.count());
        self.executors.push(executor);
    }

    pub fn sql(&self, db: &Scratch, sql: &str) -> Command {
        let sql = format!("{ONE_PARTITION_PER_TASK}; SET datafusion.optimizer.repartition_file_min_size = 1; {sql}");
        let mut command = arrowhouse(db, &["sql", &sql, "--format=csv", "--partitions=6", "--cluster", &self.url]);
        command.env("ARROWHOUSE_SECRET_FILE", self.secret_file());
        command
    }
}

async fn events() -> Scratch {
    let db = scratch().await;
    let columns = "number AS n, toLowCardinality(toString(n % 3)) AS label, toString(n) AS s, generateUUIDv4() AS u";
    let engine = "MergeTree ORDER BY n SETTINGS index_granularity = 256";
    db.run(&format!("CREATE TABLE events ENGINE = {engine} AS SELECT {columns} FROM numbers(60000)")).await;
    db
}

async fn with_events() -> (Scratch, Cluster) {
    let db = events().await;
    let cluster = Cluster::start(&[&db.url("default", ""), &db.url("default", "")]);
    (db, cluster)
}

fn alone(db: &Scratch, sql: &str) -> Command {
    arrowhouse(db, &["sql", sql, "--format=csv"])
}

async fn executors_queries(db: &Scratch, columns: &str) -> String {
    db.run("SYSTEM FLUSH LOGS").await;
    let theirs = "client_name LIKE '%executor%' AND current_database = currentDatabase() AND type = 'QueryFinish'";
    let finds_a_replica = "query LIKE '%serverUUID())) AS value' OR query LIKE '%system.replication_queue%'";
    db.text(&format!("SELECT {columns} FROM system.query_log WHERE {theirs} AND NOT ({finds_a_replica})")).await
}

#[tokio::test]
async fn both_executors_read_and_each_range_is_read_once() {
    let (db, cluster) = with_events().await;
    assert_eq!(cluster.sql(&db, SPLIT_SCAN).text(), alone(&db, SPLIT_SCAN).text());
    let found = executors_queries(&db, "uniqExact(client_name), count(), uniqExact(query), sum(result_rows)").await;
    assert_eq!(found, "2\t6\t6\t60000");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_whose_parts_were_merged_runs_again_with_one_query() {
    let db = events().await;
    let relay = Relay::start(server().port()).await;
    let url = format!("clickhouse://127.0.0.1:{}/{}", relay.port, db.database);
    let cluster = Cluster::start(&[&url]);
    // The client tries the first range itself, and then the executor gets to read one.
    relay.close_gate("AND _part IN (", 2);
    let mut job = cluster.sql(&db, SPLIT_SCAN);
    job.env("CLICKHOUSE_URL", url);
    let job = tokio::task::spawn_blocking(move || job.text());
    relay.wait_at_gate().await;
    db.run("INSERT INTO events (n, label) VALUES (0, 'new'), (59999, 'new')").await;
    db.run("OPTIMIZE TABLE events FINAL").await;
    relay.open_gate();
    assert_eq!(job.await.unwrap(), alone(&db, SPLIT_SCAN).text());
    assert_eq!(executors_queries(&db, "count(), max(result_rows)").await, "7\t60002");
}

#[tokio::test]
async fn a_partitioned_copy_refuses_a_null_key() {
    let ((db, cluster), folder) = (with_events().await, TempDir::new().unwrap());
    let copy = |key: &str| {
        let target = folder.path().display();
        let sql =
            format!("COPY (SELECT n, {key} AS k FROM events) TO '{target}/' STORED AS PARQUET PARTITIONED BY (k)");
        cluster.sql(&db, &sql)
    };
    copy("CAST(n % 2 AS INT)").text();
    copy("CAST(n % 2 AS INT)").fails_with("holds files already");
    copy("concat('a', label)").text();
    assert!(["k=0", "k=1"].iter().all(|name| folder.path().join(name).is_dir()));
    copy("nullif(CAST(n % 2 AS INT), 1)").fails_with("the partition key k is NULL");
}

#[tokio::test]
async fn queries_give_the_answers_of_one_process() {
    let ((db, cluster), folder) = (with_events().await, TempDir::new().unwrap());
    let file = folder.path().join("wanted 1%.parquet");
    arrowhouse(&db, &["query", "SELECT number * 7000 AS n, toString(number) AS w FROM numbers(12)", "-o"])
        .arg(&file)
        .text();
    let table = format!("--table=wanted={}", file.display());
    let pushed = "SELECT label, sum(n) AS total FROM events GROUP BY label ORDER BY total DESC LIMIT 2";
    assert_eq!(cluster.sql(&db, pushed).text(), alone(&db, pushed).text());
    assert_eq!(executors_queries(&db, "count(), sum(result_rows)").await, "1\t2");
    assert!(cluster.sql(&db, &format!("EXPLAIN {pushed}")).text().contains("GROUP BY"));
    let many: Vec<_> = (0..1500).map(|n| (n * 3).to_string()).collect();
    for sql in [
        "SELECT w, label, s, u FROM events JOIN wanted USING (n) ORDER BY n",
        "SELECT count(*) AS c FROM wanted WHERE n NOT IN (SELECT n FROM events)",
        "SELECT count(*) AS c FROM (SELECT 1 FROM events LIMIT 50000) CROSS JOIN wanted",
        "SELECT bit_xor(n) AS m FROM events WHERE n < 9 UNION ALL SELECT bit_xor(n) FROM events WHERE n > 9 ORDER BY m",
        "SELECT n, row_number() OVER (PARTITION BY label ORDER BY n DESC) AS r FROM events ORDER BY r, n LIMIT 4",
        "SELECT count(*) AS c FROM (SELECT n FROM events WHERE initcap(s) ~ '^1' LIMIT 777)",
        "SELECT bit_xor(x) AS m FROM clickhouse('SELECT n * 2 AS x FROM events')",
        "SELECT s FROM events WHERE n > 1000000 AND initcap(s) ~ 'x'",
        "SELECT s FROM events WHERE false",
        "SELECT count(s) AS c FROM events WHERE false",
        "SELECT count(DISTINCT s) AS c FROM events WHERE false UNION ALL SELECT n FROM events WHERE initcap(s) ~ '^777$' ORDER BY c",
        "SELECT reverse(s) AS r FROM events WHERE n < 50000 UNION ALL SELECT initcap(s) FROM events ORDER BY r LIMIT 9",
        "SELECT count(*) AS c, count(w) AS d FROM wanted FULL JOIN events ON events.n + 70000 < wanted.n",
        "SELECT count(*) AS c FROM wanted WHERE NOT EXISTS (SELECT 1 FROM events WHERE events.n > wanted.n)",
        "SELECT count(*) AS c FROM wanted WHERE n NOT IN (SELECT nullif(n, 5) FROM events) OR w = '3'",
        "SELECT 'first' AS s UNION ALL SELECT s FROM events WHERE initcap(s) ~ '^777' ORDER BY s",
        "SELECT label, make_array(label) AS labels, s FROM events WHERE initcap(s) ~ '777$' ORDER BY label, s",
        &format!("SELECT bit_xor(n) AS m FROM events WHERE n IN ({})", many.join(",")),
    ] {
        assert_eq!(cluster.sql(&db, sql).arg(&table).text(), alone(&db, sql).arg(&table).text(), "{sql:.100}");
    }
    let stream = folder.path().join("a.arrows");
    arrowhouse(&db, &["query", "SELECT 1", "-o"]).arg(&stream).text();
    assert_eq!(cluster.sql(&db, "SELECT * FROM a").arg(format!("--table=a={}", stream.display())).text(), "1\n1\n");
    assert!(cluster.sql(&db, "SHOW TABLES").text().contains("events"));
}

#[tokio::test]
async fn text_and_floats_mean_the_same_on_a_cluster() {
    let ((db, cluster), folder) = (with_events().await, TempDir::new().unwrap());
    let files = [("k=1", "zip;day\n00123;01/07/2026\n"), ("k=x", "day;zip\n02/07/2026;\"a\nb\"\n")];
    for (name, text) in files {
        std::fs::create_dir_all(folder.path().join("text").join(name)).unwrap();
        std::fs::write(folder.path().join("text").join(name).join("a.csv"), text).unwrap();
    }
    let floats = folder.path().join("levels.parquet");
    arrowhouse(&db, &["query", "SELECT arrayJoin([7.5, nan, 7.5]) AS level, 'x' AS s", "-o"]).arg(&floats).text();
    let run = |sql| {
        let tables = [format!("--table=t={}/text", folder.path().display()), format!("--table=f={}", floats.display())];
        cluster.sql(&db, sql).args(tables).arg("--date-format=%d/%m/%Y").text()
    };
    assert_eq!(run("SELECT zip, day, k FROM t ORDER BY day"), "zip,day,k\n00123,2026-07-01,1\n\"a\nb\",2026-07-02,x\n");
    assert_eq!(run("SELECT count(*) AS c FROM t"), "c\n2\n");
    assert_eq!(run("SELECT isnan(level) AS n, s FROM f WHERE level <> 7.5"), "n,s\ntrue,x\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn nan_survives_groups_and_the_bounds_of_a_stock_parquet_table() {
    let ((db, cluster), folder) = (with_events().await, TempDir::new().unwrap());
    let file = folder.path().join("levels.parquet");
    let levels = "SELECT 1 AS k, arrayJoin([7.5, nan, 7.5]) AS level, -inf AS floor";
    arrowhouse(&db, &["query", levels, "-o"]).arg(&file).text();
    let ctx = SessionContext::new();
    cluster.run_for(&ctx);
    ctx.register_parquet("f", file.to_str().unwrap(), ParquetReadOptions::default()).await.unwrap();
    for (sql, expected) in [
        ("SELECT level FROM f WHERE level <> 7.5", "NaN"),
        ("SELECT count(*) FROM f WHERE level > 8", "1"),
        ("SELECT max(level) FROM f", "NaN"),
        ("SELECT max(level) FROM f GROUP BY k", "NaN"),
        ("SELECT min(level) FROM f GROUP BY k", "7.5"),
        ("SELECT max(floor) FROM f GROUP BY k", "-inf"),
    ] {
        assert_eq!(rows(&ctx, sql).await, expected, "{sql}");
    }
}

async fn tables(db: &Scratch) -> String {
    db.text("SELECT arraySort(groupArray(name)) FROM system.tables WHERE database = currentDatabase()").await
}

#[tokio::test]
async fn an_insert_is_published_whole_or_refused() {
    let (db, cluster) = with_events().await;
    db.run("CREATE TABLE copy (n UInt64, s String, d String DEFAULT 'filled') ENGINE = MergeTree PARTITION BY n % 3 ORDER BY n").await;
    let insert = |rest: &str| cluster.sql(&db, &format!("INSERT INTO copy (s, n) {rest}"));
    assert_eq!(insert("SELECT s, n FROM events").text(), "count\n60000\n");
    assert_eq!(insert("SELECT s, n FROM events WHERE initcap(s) ~ 'none'").text(), "count\n0\n");
    assert_eq!(insert("VALUES ('60000', 60000)").text(), "count\n1\n");
    insert("SELECT s, n / (59999 - CAST(regexp_replace(s, 'x', '') AS BIGINT)) FROM events")
        .fails_with("no rows were stored");
    assert!(cluster.sql(&db, "EXPLAIN INSERT INTO copy (n) SELECT n FROM events").text().contains("staging"));
    let summary = "SELECT count(), uniqExact(n), countIf(s = toString(n) AND d = 'filled') FROM copy";
    assert_eq!((db.text(summary).await, tables(&db).await), ("60001\t60001\t60001".into(), "['copy','events']".into()));

    for (rows, expected) in [("n < 2", "2\t2\t2"), ("s ~ 'none'", "0\t0\t0")] {
        cluster.sql(&db, &format!("INSERT OVERWRITE copy (s, n) SELECT s, n FROM events WHERE {rows}")).text();
        assert_eq!((db.text(summary).await, tables(&db).await), (expected.into(), "['copy','events']".into()));
    }
    cluster.sql(&db, "DELETE FROM copy").fails_with("DELETE is not supported");
    db.run("CREATE MATERIALIZED VIEW seen ENGINE = Memory AS SELECT n FROM copy").await;
    insert("SELECT s, n FROM events").fails_with("materialized views (seen)");
    db.run("CREATE TABLE plain (n UInt64) ENGINE = Memory").await;
    cluster.sql(&db, "INSERT INTO plain SELECT n FROM events").fails_with("its engine is Memory");
}

/// Passes connections on to a port, and keeps all that the clients sent. It hangs up at the first reply to `fatal`.
fn tap(port: u16, fatal: &'static [u8]) -> (u16, Arc<Mutex<Vec<u8>>>) {
    let (listener, sent) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<u8>>>::default());
    let found = (listener.local_addr().unwrap().port(), sent.clone());
    thread::spawn(move || {
        for mut near in listener.incoming().map_while(Result::ok) {
            let (mut far, sent) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), sent.clone());
            let (mut from, mut to) = (far.try_clone().unwrap(), near.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut from, &mut to));
            thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(len @ 1..) = near.read(&mut buffer) {
                    let mut sent = sent.lock().unwrap();
                    if !fatal.is_empty() && holds(&buffer[..len], fatal) && !holds(&sent, fatal) {
                        near.shutdown(Shutdown::Both).unwrap();
                    }
                    sent.extend(&buffer[..len]);
                    drop(sent);
                    let _ = far.write_all(&buffer[..len]);
                }
            });
        }
    });
    found
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_has_no_password_and_reaches_only_hosts_that_executors_know() {
    let db = events().await;
    let (replicas, stranger) = ([tap(server().port(), b""), tap(server().port(), b"")], tap(server().port(), b""));
    let url = |hosts: String| db.url("reader", "").replace(&format!("127.0.0.1:{}", server().port()), &hosts);
    let both = url(format!("127.0.0.1:{},127.0.0.1:{}", replicas[0].0, replicas[1].0));
    let mut cluster = Cluster::start(&[&both]);
    let plans = secret::tap_scheduler(&mut cluster).await;
    assert_eq!(cluster.sql(&db, SPLIT_SCAN).env("CLICKHOUSE_URL", &both).text(), alone(&db, SPLIT_SCAN).text());
    // Replicas need not have the same parts, so the scan is one query.
    assert_eq!(executors_queries(&db, "count()").await, "1");
    let plans = plans.lock().unwrap().clone();
    assert!(holds(&plans, b"reader") && !holds(&plans, b"p@ss") && !holds(&plans, b"p%40ss"));

    let elsewhere = url(format!("127.0.0.1:{}", stranger.0));
    cluster.sql(&db, SPLIT_SCAN).env("CLICKHOUSE_URL", elsewhere).fails_with("no credentials for 127.0.0.1:");
    assert!(!holds(&stranger.1.lock().unwrap(), b"executor0"));
}

#[tokio::test]
async fn an_insert_whose_last_reply_is_lost_asks_its_target() {
    let db = events().await;
    db.run("CREATE TABLE copy (n UInt64) ENGINE = MergeTree PARTITION BY n % 3 ORDER BY n").await;
    let (port, sent) = tap(server().port(), b"ATTACH PARTITION");
    let url = db.url("default", "").replace(&format!(":{}", server().port()), &format!(":{port}"));
    let cluster = Cluster::start(&[&url]);
    assert_eq!(
        cluster.sql(&db, "INSERT INTO copy SELECT n FROM events").env("CLICKHOUSE_URL", url).text(),
        "count\n60000\n"
    );
    assert!(holds(&sent.lock().unwrap(), b"ATTACH PARTITION"));
    assert_eq!(db.text("SELECT count(), uniqExact(n) FROM copy").await, "60000\t60000");
}

#[tokio::test]
async fn an_insert_whose_executor_is_killed_runs_again_and_stores_its_rows_once() {
    let (db, mut cluster) = with_events().await;
    db.run("CREATE TABLE copy (n UInt64) ENGINE = MergeTree ORDER BY n").await;
    // Each block is stored as it arrives, and the rows take seconds.
    let slow = "SELECT number AS n FROM numbers(40) WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1";
    let mut command = cluster.sql(&db, &format!("INSERT INTO copy SELECT n FROM clickhouse('{slow}')"));
    command.args(["--setting=min_insert_block_size_rows=1"]);
    let job = thread::spawn(move || command.text());
    let staged =
        "SELECT sum(total_rows) > 0 FROM system.tables WHERE database = currentDatabase() AND name LIKE '%staging%'";
    db.wait_for(staged, "1").await;
    let writer = "SELECT right(client_name, 1) FROM system.processes WHERE current_database = currentDatabase() AND query_kind = 'Insert'";
    cluster.executors.remove(db.text(writer).await.parse().unwrap());
    assert_eq!(job.join().unwrap(), "count\n40\n");
    assert_eq!(db.text("SELECT count(), uniqExact(n) FROM copy").await, "40\t40");
    assert_eq!(tables(&db).await, "['copy','events']");
}

#[tokio::test]
async fn ctrl_c_cancels_the_job_and_drops_its_staging_tables() {
    let (db, cluster) = with_events().await;
    db.run("CREATE TABLE copy (n UInt64) ENGINE = MergeTree ORDER BY n").await;
    let endless =
        "clickhouse('SELECT number AS n FROM system.numbers WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1')";
    let running = "SELECT count() FROM system.processes WHERE current_database = currentDatabase() AND client_name LIKE '%executor%'";
    for (sql, statements) in
        [(format!("INSERT INTO copy SELECT n FROM {endless}"), "2"), (format!("SELECT n FROM {endless}"), "1")]
    {
        let mut child = cluster.sql(&db, &sql).spawn().unwrap();
        db.wait_for(running, statements).await;
        assert_eq!(crate::command::interrupt(&mut child), Some(130));
        assert_eq!(
            (tables(&db).await, db.text("SELECT count() FROM copy").await),
            ("['copy','events']".into(), "0".into())
        );
        db.wait_for(running, "0").await;
    }
}

#[tokio::test]
async fn a_cluster_that_is_not_there_is_named() {
    let db = scratch().await;
    // It holds the port without listening, so that no other test's scheduler takes it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = closed.local_addr().unwrap().port();
    let folder = TempDir::new().unwrap();
    let secret = format!("--secret-file={}", folder.path().join(SECRET_FILE).display());
    arrowhouse(&db, &["sql", "SELECT 1", &secret, &format!("--cluster=df://127.0.0.1:{port}")])
        .fails_with(&format!("127.0.0.1:{port}"));
    arrowhouse(&db, &["sql", "SELECT 1", "--cluster=clickhouse://host"]).fails_with("df://host:port");
    offline(&["scheduler", &secret, &format!("--port={}", server().port())]).fails_with("cannot listen");
}
