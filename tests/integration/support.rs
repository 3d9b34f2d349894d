//! The shared server, and a database of its own for each test.
#![allow(dead_code, reason = "each set of features uses its own part")]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{env, fs};

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrowhouse::arrow::util::display::{ArrayFormatter, FormatOptions};
use arrowhouse::local_server::{LocalServer, LocalServerBuilder};
use arrowhouse::{Client, Query};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Settings that change what ordinary SQL means, for a user who cannot change them back.
const ODD_PROFILE: &[(&str, &str)] = &[
    ("aggregate_functions_null_for_empty", "1"),
    ("cast_keep_nullable", "1"),
    ("count_distinct_implementation", "uniq"),
    ("date_time_overflow_behavior", "saturate"),
    ("distributed_product_mode", "local"),
    ("enable_extended_results_for_datetime_functions", "1"),
    ("join_default_strictness", "ANY"),
    ("join_use_nulls", "1"),
    ("optimize_skip_unused_shards", "1"),
    ("precise_float_parsing", "0"),
    ("prefer_column_name_to_alias", "1"),
    ("prefer_localhost_replica", "0"),
    ("session_timezone", "Asia/Tokyo"),
    ("transform_null_in", "1"),
    ("validate_enum_literals_in_operators", "1"),
    ("readonly", "1"),
];

pub fn password(user: &str) -> &'static str {
    match user {
        "reader" => "p@ss/w:rd",
        "odd" => "pw",
        _ => "",
    }
}

/// Profiles as administrators write them. Each has a user of its name.
const PROFILES: &[(&str, &[(&str, &str)])] = &[
    ("reader", &[("readonly", "1")]),
    ("limited", &[("compatibility", "24.8"), ("limit", "10")]),
    ("limited_reader", &[("compatibility", "24.8"), ("limit", "10"), ("use_query_cache", "1"), ("readonly", "1")]),
    ("shifted", &[("compatibility", "24.8"), ("offset", "5"), ("session_timezone", "Asia/Tokyo")]),
    ("breaks", &[("compatibility", "24.8"), ("max_result_rows", "1000"), ("result_overflow_mode", "break")]),
    ("breaks_reader", &[("max_result_rows", "1000"), ("result_overflow_mode", "break"), ("readonly", "1")]),
    ("skims_reader", &[("max_rows_to_read", "100000"), ("read_overflow_mode", "break"), ("readonly", "1")]),
    ("cached", &[("use_query_cache", "1")]),
    ("cached_reader", &[("use_query_cache", "1"), ("readonly", "1")]),
    ("tolerant", &[("skip_unavailable_shards", "1")]),
    ("tolerant_reader", &[("skip_unavailable_shards", "1"), ("readonly", "1")]),
    ("one_at_once", &[("max_concurrent_queries_for_user", "1")]),
    ("two_at_once", &[("compatibility", "24.8"), ("max_concurrent_queries_for_user", "2")]),
];

pub const NEWEST: &str = "26.11.1";
/// It is tested for its protocol and its new types.
pub const LATEST: &str = "26.12.0";
pub const LONG_TERM: [&str; 2] = ["25.8", "24.8"];

/// The server that most tests share. `ARROWHOUSE_RELEASE` makes it another tested release.
pub fn server() -> &'static LocalServer {
    server_of(&env::var("ARROWHOUSE_RELEASE").unwrap_or(NEWEST.into()))
}

/// The shared server of a release. Its users are `default`, the read-only `odd` and those of [`PROFILES`].
pub fn server_of(release: &str) -> &'static LocalServer {
    static SERVERS: [OnceLock<arrowhouse::Result<LocalServer>>; 4] = [const { OnceLock::new() }; 4];
    let position =
        [NEWEST, LATEST].iter().chain(&LONG_TERM).position(|known| *known == release).expect("a tested release");
    SERVERS[position].get_or_init(|| with_users(release).start()).as_ref().unwrap()
}

pub fn with_users(release: &str) -> LocalServerBuilder {
    let is_known = |(name, _): &(&str, &str)| (release, *name) != ("24.8", "validate_enum_literals_in_operators");
    let odd: Vec<_> = ODD_PROFILE.iter().copied().filter(is_known).collect();
    let builder = LocalServer::builder().version(release).user("odd", password("odd"), &odd);
    PROFILES.iter().fold(builder, |builder, (user, profile)| builder.user(user, password(user), profile))
}

/// Makes a test for each release out of an async function that takes a [`Scratch`].
macro_rules! on_each_release {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            $crate::support::on_each_release!(@ $test, newest, $crate::support::NEWEST);
            $crate::support::on_each_release!(@ $test, on_25_8, "25.8");
            $crate::support::on_each_release!(@ $test, on_24_8, "24.8");
        }
    )+};
    (@ $test:ident, $name:ident, $release:expr) => {
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            super::$test($crate::support::scratch_on($crate::support::server_of($release)).await).await;
        }
    };
}
pub(crate) use on_each_release;

/// Runs a statement over HTTP, so that the code under test plays no part in it.
pub fn http(server: &LocalServer, database: &str, sql: impl AsRef<[u8]>) -> Result<Vec<u8>, String> {
    let mut socket = TcpStream::connect(("127.0.0.1", server.http_port())).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(300))).unwrap();
    // HTTP 1.0 has no chunks, and waiting for the query's end puts any failure in the status line.
    let target =
        format!("/?database={database}&wait_end_of_query=1&async_insert=0&insert_distributed_sync=1&log_queries=0");
    let request = format!("POST {target} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", sql.as_ref().len());
    socket.write_all(&[request.as_bytes(), sql.as_ref()].concat()).unwrap();
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply).unwrap();
    let body = reply.split_off(reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    match reply.split(|byte| *byte == b' ').nth(1) {
        Some(b"200") => Ok(body),
        _ => Err(String::from_utf8_lossy(&body).into_owned()),
    }
}

/// A fresh database on a shared server.
pub struct Scratch {
    pub server: &'static LocalServer,
    pub database: String,
    /// As the user `default`.
    pub client: Client,
}

pub async fn scratch() -> Scratch {
    scratch_on(server()).await
}

pub async fn scratch_on(server: &'static LocalServer) -> Scratch {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    scratch_named(server, format!("test_{}", NEXT.fetch_add(1, Ordering::Relaxed))).await
}

pub async fn scratch_named(server: &'static LocalServer, database: String) -> Scratch {
    fetch(server, "default", &format!("CREATE DATABASE {database}")).await;
    Scratch { server, client: Client::connect(url(server, "default", &database, "")).await.unwrap(), database }
}

impl Scratch {
    /// The URL of this database. `options` is a query string without its `?`, and may be empty.
    pub fn url(&self, user: &str, options: &str) -> String {
        url(self.server, user, &self.database, options)
    }

    pub async fn client_of(&self, user: &str) -> Client {
        Client::connect(self.url(user, "")).await.unwrap()
    }

    /// A type for test data that the server's release has.
    pub fn nearest_type<'a>(&self, ty: &'a str) -> &'a str {
        if ty == "BFloat16" && self.release() < (25, 8) { "Float32" } else { ty }
    }

    /// The server's release, as year and month.
    pub fn release(&self) -> (u64, u64) {
        let (year, month, _) = self.client.server().version();
        (year, month)
    }

    pub async fn run(&self, sql: &str) {
        self.bytes(sql).await;
    }

    /// The server's own answer, as TSV unless `sql` names a format, without the last newline.
    pub async fn text(&self, sql: &str) -> String {
        let bytes = self.bytes(sql).await;
        String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into_owned()
    }

    /// Waits until the server's answer is `expected`, and fails if that never happens.
    pub async fn wait_for(&self, sql: &str, expected: &str) {
        for _ in 0..1200 {
            if self.text(sql).await == expected {
                return;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        panic!("{sql} never gave {expected}");
    }

    pub async fn bytes(&self, sql: &str) -> Vec<u8> {
        fetch(self.server, &self.database, sql).await
    }
}

fn url(server: &LocalServer, user: &str, database: &str, options: &str) -> String {
    let password = utf8_percent_encode(password(user), NON_ALPHANUMERIC);
    let separator = if options.is_empty() { "" } else { "?" };
    format!("clickhouse://{user}:{password}@127.0.0.1:{}/{database}{separator}{options}", server.port())
}

async fn fetch(server: &'static LocalServer, database: &str, sql: &str) -> Vec<u8> {
    let (database, statement) = (database.to_owned(), sql.to_owned());
    let reply = tokio::task::spawn_blocking(move || http(server, &database, &statement)).await.unwrap();
    reply.unwrap_or_else(|message| panic!("{sql}\n{message}"))
}

/// The seeds of a generated test. The variable `count_variable` overrides their number.
pub fn seeds(count_variable: &str, default_count: u64) -> Vec<u64> {
    let number = |variable, default| env::var(variable).map_or(default, |text| text.parse().unwrap());
    let first = number("ARROWHOUSE_SEED", 0);
    match env::var("ARROWHOUSE_SEEDS") {
        Ok(list) => list.split_whitespace().map(|seed| seed.parse().unwrap()).collect(),
        Err(_) => (first..first + number(count_variable, default_count)).collect(),
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Where the servers that the tests fetch are kept.
pub fn cache_folder() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    fs::create_dir_all(cache.join("arrowhouse")).unwrap();
    cache.join("arrowhouse")
}

/// A batch with the one column `n`.
pub fn numbers(range: std::ops::Range<u64>) -> RecordBatch {
    RecordBatch::try_from_iter([("n", Arc::new(UInt64Array::from_iter_values(range)) as ArrayRef)]).unwrap()
}

/// A query's rows as Arrow displays them, with tabs between the values.
pub async fn shown(query: Query) -> String {
    show(&query.collect().await.unwrap())
}

pub fn show(batches: &[RecordBatch]) -> String {
    let mut lines = Vec::new();
    for batch in batches {
        let options = FormatOptions::default().with_null("NULL");
        let columns: Vec<_> =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        let line = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("\t");
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines.join("\n")
}
