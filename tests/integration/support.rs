//! The shared server, and a database of its own for each test.
#![allow(dead_code, reason = "each set of features uses its own part")]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrowhouse::arrow::util::display::{ArrayFormatter, FormatOptions};
use arrowhouse::local_server::LocalServer;
use arrowhouse::{Client, Query};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Settings that change what ordinary SQL means, for a user who cannot change them back.
const ODD_PROFILE: &[(&str, &str)] = &[
    ("aggregate_functions_null_for_empty", "1"),
    ("cast_keep_nullable", "1"),
    ("count_distinct_implementation", "uniq"),
    ("date_time_overflow_behavior", "saturate"),
    ("enable_extended_results_for_datetime_functions", "1"),
    ("join_default_strictness", "ANY"),
    ("join_use_nulls", "1"),
    ("precise_float_parsing", "0"),
    ("prefer_column_name_to_alias", "1"),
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

/// The server that all tests share. Its users are `default` and the read-only `reader` and `odd`.
pub fn server() -> &'static LocalServer {
    static SERVER: LazyLock<arrowhouse::Result<LocalServer>> = LazyLock::new(|| {
        LocalServer::builder()
            .user("reader", password("reader"), &[("readonly", "1")])
            .user("odd", password("odd"), ODD_PROFILE)
            .start()
    });
    SERVER.as_ref().unwrap()
}

/// Runs a statement over HTTP, so that the code under test plays no part in it.
pub fn http(server: &LocalServer, database: &str, sql: &str) -> Result<Vec<u8>, String> {
    let mut socket = TcpStream::connect(("127.0.0.1", server.http_port())).unwrap();
    // HTTP 1.0 has no chunks, and waiting for the query's end puts any failure in the status line.
    let target = format!("/?database={database}&wait_end_of_query=1&async_insert=0&log_queries=0");
    let request = format!("POST {target} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{sql}", sql.len());
    socket.write_all(request.as_bytes()).unwrap();
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply).unwrap();
    let body = reply.split_off(reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    match reply.split(|byte| *byte == b' ').nth(1) {
        Some(b"200") => Ok(body),
        _ => Err(String::from_utf8_lossy(&body).into_owned()),
    }
}

/// A fresh database on the shared server.
pub struct Scratch {
    pub database: String,
    /// As the user `default`.
    pub client: Client,
}

pub async fn scratch() -> Scratch {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let database = format!("test_{}", NEXT.fetch_add(1, Ordering::Relaxed));
    fetch("default", &format!("CREATE DATABASE {database}")).await;
    Scratch { client: Client::connect(url("default", &database, "")).await.unwrap(), database }
}

impl Scratch {
    /// The URL of this database. `options` is a query string without its `?`, and may be empty.
    pub fn url(&self, user: &str, options: &str) -> String {
        url(user, &self.database, options)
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
        fetch(&self.database, sql).await
    }
}

fn url(user: &str, database: &str, options: &str) -> String {
    let password = utf8_percent_encode(password(user), NON_ALPHANUMERIC);
    let separator = if options.is_empty() { "" } else { "?" };
    format!("clickhouse://{user}:{password}@127.0.0.1:{}/{database}{separator}{options}", server().port())
}

async fn fetch(database: &str, sql: &str) -> Vec<u8> {
    let (database, statement) = (database.to_owned(), sql.to_owned());
    let reply = tokio::task::spawn_blocking(move || http(server(), &database, &statement)).await.unwrap();
    reply.unwrap_or_else(|message| panic!("{sql}\n{message}"))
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
