//! The `arrowhouse` binary: arguments, pipes and exit status.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::process::{Command, Output, Stdio};

use crate::support::{Scratch, scratch, server};

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

/// The command with no server named.
pub fn offline(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arrowhouse"));
    command.args(args).stdin(Stdio::null());
    for name in ["CLICKHOUSE_URL", "CLICKHOUSE_USER", "CLICKHOUSE_PASSWORD"] {
        command.env_remove(name);
    }
    command
}

pub fn arrowhouse(db: &Scratch, args: &[&str]) -> Command {
    let mut command = offline(args);
    command.env("CLICKHOUSE_URL", db.url("default", ""));
    command
}

pub trait Outcome {
    /// Stdout, after a success with nothing on stderr.
    fn bytes(&mut self) -> Vec<u8>;

    /// Stderr, after exit status 1 with a message that has `cause` in it.
    fn fails_with(&mut self, cause: &str) -> String;

    fn text(&mut self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }
}

impl Outcome for Command {
    #[track_caller]
    fn bytes(&mut self) -> Vec<u8> {
        let output = self.output().unwrap();
        assert_eq!(status_and_message(&output), (Some(0), String::new()), "{self:?}");
        output.stdout
    }

    #[track_caller]
    fn fails_with(&mut self, cause: &str) -> String {
        let (status, message) = status_and_message(&self.output().unwrap());
        assert!(status == Some(1) && message.contains(cause), "{self:?} ended with {status:?}: {message}");
        message
    }
}

fn status_and_message(output: &Output) -> (Option<i32>, String) {
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Presses Ctrl-C, and returns the exit status.
pub fn interrupt(child: &mut std::process::Child) -> Option<i32> {
    // SAFETY: `kill` touches no memory, and the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id().cast_signed(), libc::SIGINT) }, 0);
    child.wait().unwrap().code()
}

pub fn input(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    file
}

fn arrow_stream(db: &Scratch, sql: &str) -> Vec<u8> {
    arrowhouse(db, &["query", sql, "--format", "arrow"]).bytes()
}

async fn with_empty_table() -> Scratch {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt64, s String DEFAULT 'filled') ENGINE = MergeTree ORDER BY n").await;
    db
}

#[test]
fn usage_errors_exit_1_and_help_exits_0() {
    offline(&[]).fails_with("Usage");
    offline(&["query", "SELECT 1"]).fails_with("CLICKHOUSE_URL");
    offline(&["query", "SELECT 1", "--format", "xml"]).fails_with("jsonl");
    offline(&["query", "SELECT 1", "--param", "=1"]).fails_with("NAME=VALUE");
    assert!(offline(&["query", "--help"]).text().contains("Examples:"));
}

#[test]
fn a_password_is_never_shown() {
    let url = format!("clickhouse://reader:hunter2@127.0.0.1:{}", server().port());
    let messages = [
        offline(&["query", "SELECT 1", "--url", &url]).fails_with("516"),
        offline(&["query", "SELECT 1", "--url", &format!("{url}?compression=zip")]).fails_with("compression"),
        offline(&["query", "SELECT 1", &url]).fails_with("unexpected argument"),
        offline(&["query", "--help"]).env("CLICKHOUSE_URL", &url).text(),
    ];
    assert!(messages.iter().all(|message| !message.contains("hunter2")), "{messages:?}");
}

#[test]
fn the_environment_fills_in_the_login() {
    let login = |url: &str, password: &str| {
        let mut command = offline(&["query", "SELECT currentUser() AS u", "--format=csv", "--url"]);
        command.arg(format!("{url}127.0.0.1:{}", server().port()));
        command.envs([("CLICKHOUSE_USER", "reader"), ("CLICKHOUSE_PASSWORD", password)]);
        command
    };
    assert_eq!(login("", "p@ss/w:rd").text(), "u\nreader\n");
    assert_eq!(login("odd@", "pw").text(), "u\nodd\n");
    assert_eq!(login("odd:pw@", "unused").text(), "u\nodd\n");
    assert!(!login("", "hunter2").fails_with("516").contains("hunter2"));
}

#[tokio::test]
async fn sql_comes_from_a_file_or_stdin() {
    let (db, sql) = (scratch().await, "\u{feff}-- saved on Windows\r\nSELECT 7 AS n;\r\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, sql).unwrap();
    for source in [&[][..], &["-"], &["--file", file.path().to_str().unwrap()]] {
        assert_eq!(
            arrowhouse(&db, &["query", "--format=csv"]).args(source).stdin(input(sql.as_bytes())).text(),
            "n\n7\n"
        );
    }
    arrowhouse(&db, &["query"]).fails_with("no statement");
    arrowhouse(&db, &["query", "--file", "absent.sql"]).fails_with("absent.sql: No such file");
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(offline(&["completions", shell]).text().contains("order-by"), "{shell}");
    }
}

#[tokio::test]
async fn parameters_and_settings_reach_the_server() {
    let db = scratch().await;
    let sql = "-- a comment\nSELECT {s:String} AS s, {a:Array(UInt8)} AS a, getSetting('max_block_size') AS size";
    let mut command = arrowhouse(&db, &["query", sql, "--format", "jsonl", "--setting", "max_block_size=7"]);
    command.args(["--param", "s=a='b\t\\N", "--param", "a=[1, 2]"]);
    assert_eq!(command.text().trim_end(), r#"{"s":"a='b\t\\N","a":[1,2],"size":7}"#);
}

#[tokio::test]
async fn a_statement_without_a_result_prints_nothing() {
    let db = scratch().await;
    assert_eq!(arrowhouse(&db, &["query", "CREATE TABLE t (n UInt8) ENGINE = Memory"]).text(), "");
    assert_eq!(arrowhouse(&db, &["query", "INSERT INTO t VALUES (7)", "--format", "csv"]).text(), "");
    assert_eq!(db.text("SELECT n FROM t").await, "7");
}

#[tokio::test]
async fn a_query_pipes_into_an_insert() {
    let db = with_empty_table().await;
    let mut query = arrowhouse(&db, &["query", "SELECT number AS n FROM numbers(200000)", "--format", "arrow"]);
    let mut query = query.stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(arrowhouse(&db, &["insert", "t", "-"]).stdin(query.stdout.take().unwrap()).text(), "");
    assert!(query.wait().unwrap().success());
    assert_eq!(db.text("SELECT count(), sum(n), any(s) FROM t").await, "200000\t19999900000\tfilled");
}

#[tokio::test]
async fn insert_reads_a_file_and_names_one_that_it_cannot() {
    let (db, folder) = (with_empty_table().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("rows.arrows");
    let insert = || {
        let mut command = arrowhouse(&db, &["insert", &format!("{}.t", db.database)]);
        command.arg(&file);
        command
    };
    insert().fails_with("rows.arrows: No such file");
    fs::write(&file, "n\n1\n").unwrap();
    insert().fails_with("rows.arrows: the data is damaged");
    fs::write(&file, db.bytes("SELECT 5 AS n, 'x' AS s FORMAT ArrowStream").await).unwrap();
    insert().text();
    assert_eq!(db.text("SELECT * FROM t").await, "5\tx");
}

#[tokio::test]
async fn a_stream_without_rows_still_has_its_columns_checked() {
    let db = with_empty_table().await;
    arrowhouse(&db, &["insert", "t", "-"]).stdin(input(&arrow_stream(&db, "SELECT 1 AS n WHERE 0"))).text();
    let unknown = arrow_stream(&db, "SELECT 1 AS unheard_of WHERE 0");
    arrowhouse(&db, &["insert", "t", "-"]).stdin(input(&unknown)).fails_with("unheard_of");
}

#[tokio::test]
async fn a_stream_that_is_not_whole_stores_nothing() {
    let db = with_empty_table().await;
    let stream = arrow_stream(&db, "SELECT number AS n FROM numbers(3000) SETTINGS max_block_size = 1000");
    assert!(stream.ends_with(&END_OF_STREAM));
    let refuses = |bytes: &[u8], cause| arrowhouse(&db, &["insert", "t", "-"]).stdin(input(bytes)).fails_with(cause);
    for length in [0, 6, stream.len() - 4000, stream.len() - 8, stream.len() - 1] {
        refuses(&stream[..length], "stdin: the Arrow stream ends before its end-of-stream marker");
    }
    refuses(&stream.repeat(2), "more data follows");
    refuses(b"n,s\n1,a\n", "--input-format");
    assert_eq!(db.text("SELECT count() FROM t").await, "0");
}

#[tokio::test]
async fn a_failed_query_leaves_its_stream_open_ended() {
    let db = scratch().await;
    // The server drops the few blocks that wait to be sent when the query fails.
    let sql = "SELECT throwIf(number = 300) FROM numbers(600) SETTINGS max_block_size = 1";
    let output = arrowhouse(&db, &["query", sql, "--format", "arrow"]).output().unwrap();
    let (status, message) = status_and_message(&output);
    assert!(status == Some(1) && message.contains("395"), "{message}");
    assert!(!output.stdout.is_empty() && !output.stdout.ends_with(&END_OF_STREAM));
}

#[tokio::test]
async fn a_closed_pipe_ends_an_endless_query_quietly() {
    let db = scratch().await;
    for format in ["table", "csv", "jsonl", "arrow", "feather", "parquet", "native", "native.lz4", "native.zst"] {
        let mut command = arrowhouse(&db, &["query", "SELECT number FROM system.numbers", "--format", format]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 1000]).unwrap();
        assert_eq!(status_and_message(&child.wait_with_output().unwrap()), (Some(0), String::new()), "{format}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_a_failure() {
    let db = scratch().await;
    for format in ["table", "csv", "jsonl", "arrow", "feather", "parquet", "native", "native.lz4", "native.zst"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        arrowhouse(&db, &["query", "SELECT 1", "--format", format]).stdout(full).fails_with("No space left");
    }
}

#[tokio::test]
async fn ctrl_c_stops_a_query_whose_output_is_not_read() {
    let db = scratch().await;
    let mut command = arrowhouse(&db, &["query", "SELECT number AS endless FROM system.numbers", "--format", "csv"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 1000]).unwrap();
    let running = "SELECT count() FROM system.processes \
        WHERE current_database = currentDatabase() AND query LIKE 'SELECT number AS endless%'";
    assert_eq!(db.text(running).await, "1");
    assert_eq!(interrupt(&mut child), Some(130));
    for _ in 0..600 {
        if db.text(running).await == "0" {
            return;
        }
        db.run("SELECT sleep(0.1)").await;
    }
    panic!("the query still runs");
}

#[tokio::test]
async fn a_table_is_read_over_several_connections() {
    let db = scratch().await;
    db.run("CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT number AS n FROM numbers(100000)").await;
    let relay = crate::relay::Relay::start(db.server.port()).await;
    let mut command = offline(&["query", "SELECT n FROM t", "--connections", "4", "--format", "csv", "--url"]);
    command.arg(relay.url(&db.database, ""));
    let text = tokio::task::spawn_blocking(move || command.text()).await.unwrap();
    let mut rows: Vec<u64> = text.lines().skip(1).map(|line| line.parse().unwrap()).collect();
    rows.sort();
    assert!(rows.into_iter().eq(0..100_000) && relay.connections() >= 4);
}
