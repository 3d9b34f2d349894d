//! What the `arrowhouse` binary prints in each format.

use arrowhouse::arrow::ipc::reader::StreamReader;

use crate::command::{Outcome, arrowhouse};
use crate::support::{Scratch, scratch};

fn print(db: &Scratch, format: &str, sql: &str) -> String {
    arrowhouse(db, &["query", sql, "--format", format]).text()
}

/// An expression, and its JSON.
const VALUES: &[(&str, &str)] = &[
    ("18446744073709551615", "18446744073709551615"),
    ("-9223372036854775808", "-9223372036854775808"),
    ("toFloat32(0.1)", "0.1"),
    ("[1., nan, -inf]", r#"[1.0,"nan","-inf"]"#),
    ("true", "true"),
    ("toDecimal128('-0.00000000000000000000000000000000012', 35)", "-0.00000000000000000000000000000000012"),
    ("toDate32('1900-01-01')", r#""1900-01-01""#),
    ("toDateTime('2026-01-01 09:00:00', 'Asia/Tokyo')", r#""2026-01-01T09:00:00+09:00""#),
    ("toDateTime64('1969-12-31 23:59:59.25', 2, 'UTC')", r#""1969-12-31T23:59:59.25Z""#),
    ("toUUID('00112233-4455-6677-8899-aabbccddeeff')", r#""00112233-4455-6677-8899-aabbccddeeff""#),
    ("'b'::Enum8('a' = -1, 'b' = 7)", r#""b""#),
    ("toLowCardinality(toNullable('é'))", r#""é""#),
    (r#"['it\'s', 'a"\\b', NULL]"#, r#"["it's","a\"\\b",null]"#),
    ("map(1, [toDate('2024-02-29')])", r#"{"1":["2024-02-29"]}"#),
    ("(1, 'a')", r#"[1,"a"]"#),
    ("CAST((1, 'a'), 'Tuple(n UInt8, s String)')", r#"{"n":1,"s":"a"}"#),
    ("CAST('x', 'Variant(String, UInt8)')", r#""x""#),
    ("7::UInt8::Dynamic", "7"),
    ("[1, 2]::Array(UInt8)::Dynamic", "[1,2]"),
];

#[tokio::test]
async fn json_lines_keep_every_value() {
    let db = scratch().await;
    for (expression, json) in VALUES {
        assert_eq!(print(&db, "jsonl", &format!("SELECT {expression} AS v")), format!("{{\"v\":{json}}}\n"));
    }
}

#[tokio::test]
async fn a_table_shows_values_as_the_server_does() {
    let db = scratch().await;
    for (expression, _) in VALUES {
        let sql = format!("SELECT {expression} AS v");
        let table = print(&db, "table", &sql);
        let cell = table.lines().nth(1).unwrap().trim_matches(['│', ' ']);
        assert_eq!(cell, db.text(&format!("SELECT toString(v) FROM ({sql}) FORMAT TSVRaw")).await);
    }
}

#[tokio::test]
async fn a_table_is_aligned_and_cannot_drive_the_terminal() {
    let db = scratch().await;
    let sql = r"SELECT * FROM values('n Nullable(Int8), text String', (1, '日本語'), (NULL, 'a\n\e[m'))";
    let lines =
        [r"┌────n─┬─text────────┐", r"│    1 │ 日本語      │", r"│ NULL │ a\n\u{1b}[m │", r"└──────┴─────────────┘"];
    assert_eq!(arrowhouse(&db, &["query", sql]).text().lines().collect::<Vec<_>>(), lines);
}

#[tokio::test]
async fn csv_quotes_what_needs_it_and_tells_null_from_empty() {
    let db = scratch().await;
    let sql = r#"SELECT 'x\n"y"' AS `a,b`, NULL AS n, '' AS e, map('k', [1, 2]) AS m, toFixedString('\xFF\\', 2) AS f"#;
    let lines = [r#""a,b",n,e,m,f"#, r#""x"#, r#"""y""",,"","{""k"":[1,2]}",\xFF\\"#];
    assert_eq!(print(&db, "csv", sql).lines().collect::<Vec<_>>(), lines);
}

#[tokio::test]
async fn a_result_without_rows_keeps_its_columns() {
    let db = scratch().await;
    let sql = "SELECT toLowCardinality('a') AS v WHERE 0";
    assert_eq!(print(&db, "table", sql), "┌─v─┐\n└───┘\n");
    assert_eq!(print(&db, "csv", sql), "v\n");
    assert_eq!(print(&db, "jsonl", sql), "");
    let stream = arrowhouse(&db, &["query", sql, "--format", "arrow"]).bytes();
    let schema = StreamReader::try_new(stream.as_slice(), None).unwrap().schema();
    assert_eq!(schema.field(0).metadata()[arrowhouse::TYPE_METADATA_KEY], "LowCardinality(String)");
}

#[tokio::test]
async fn null_prints_nothing_but_still_decodes() {
    let db = scratch().await;
    assert_eq!(print(&db, "null", "SELECT number FROM numbers(10)"), "");
    arrowhouse(&db, &["query", r"SELECT '\xFF' AS not_text", "--format", "null"]).fails_with("not_text");
}

#[tokio::test]
async fn raw_adds_nothing_and_vertical_has_a_line_for_each_value() {
    let db = scratch().await;
    let sql = r"SELECT 'a\n\\\xFF', NULL, ['it\'s'], toDateTime(0, 'UTC')";
    assert_eq!(
        arrowhouse(&db, &["query", sql, "--format=raw"]).bytes(),
        db.bytes(&format!("{sql} FORMAT TSVRaw")).await
    );
    let sql = r"SELECT number AS n, ['a\nb\e', NULL][n + 1] AS `日本` FROM numbers(2)";
    let lines =
        ["Row 1:", "──────", "n:    0", "日本: a", r"      b\u{1b}", "", "Row 2:", "──────", "n:    1", "日本: NULL"];
    assert_eq!(print(&db, "vertical", sql).lines().collect::<Vec<_>>(), lines);
}

#[tokio::test]
async fn csv_for_a_spreadsheet_has_no_formula() {
    let db = scratch().await;
    let sql = r"SELECT -1.5 AS `=n`, -inf AS f, toLowCardinality(arrayJoin(['=1+1', '+1', '-1', '@a', ' =1', '\t1', 'a;=1', 'a-b'])) AS s";
    let cells = [r#""'=1+1""#, r#""'+1""#, r#""'-1""#, r#""'@a""#, r#""' =1""#, "\"'\t1\"", r#""a;=1""#, "a-b"];
    let expected = format!("\"'=n\",f,s\n{}", cells.map(|cell| format!("-1.5,\"'-inf\",{cell}\n")).concat());
    assert_eq!(arrowhouse(&db, &["query", sql, "--format=csv", "--spreadsheet-safe"]).text(), expected);
    let folder = tempfile::tempdir().unwrap();
    let to = |name| {
        let mut command = arrowhouse(&db, &["query", sql, "--spreadsheet-safe", "--output"]);
        command.arg(folder.path().join(name));
        command
    };
    to("a.csv").text();
    assert_eq!(std::fs::read_to_string(folder.path().join("a.csv")).unwrap(), expected);
    to("a.tsv").fails_with("only csv");
    assert!(print(&db, "csv", sql).starts_with("=n,f,s\n-1.5,-inf,=1+1\n"));
}

#[cfg(unix)]
#[tokio::test]
async fn many_partitions_need_few_file_handles() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -n 40 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_arrowhouse"), "query"]);
    limited.args(["SELECT number % 2 AS a, number % 300 AS b, number AS n FROM numbers(900)", "--partition-by=a,b"]);
    limited.args(["--url", &db.url("default", ""), "--output"]).arg(folder.path()).text();
    assert_eq!(std::fs::read_dir(folder.path().join("a=1")).unwrap().count(), 150);
    assert!(folder.path().join("a=1/b=299/part-00001.parquet").is_file());
    arrowhouse(&db, &["query", "SELECT 1 AS a, 2", "--partition-by=a", "--output=-"]).fails_with("needs a folder");
}
