//! `arrowhouse query`, as someone who knows `clickhouse-client` expects it.

use std::fs;

use crate::command::{Outcome, arrowhouse};
use crate::support::{Scratch, on_each_release, scratch};

on_each_release!(a_script_runs_in_one_session, a_trailing_format_counts_last, definitions_and_plans_are_lines);

async fn a_script_runs_in_one_session(db: Scratch) {
    let script = r#"SET max_block_size = 7; -- ;
        CREATE TEMPORARY TABLE seen (s String);
        INSERT INTO seen VALUES ('a;');
        INSERT INTO seen FORMAT JSONEachRow {"s":"b';"};
        SELECT s FROM seen ORDER BY s FORMAT Raw;
        SELECT getSetting('max_block_size') + {n:UInt8} AS n FORMAT JSONEachRow;
        CREATE TABLE t (s String) ENGINE = Memory;
        INSERT INTO t FORMAT TSV
it's; FORMAT CSV"#;
    assert_eq!(arrowhouse(&db, &["query", script, "--param=n=1"]).text(), "a;\nb';\n{\"n\":8}\n");
    assert_eq!(db.text("SELECT s FROM t FORMAT TSVRaw").await, "it's; FORMAT CSV");
    let failing = "TRUNCATE TABLE t;\n\nSELECT throwIf(1); DROP TABLE t";
    arrowhouse(&db, &["query", failing]).fails_with("statement 2, line 3: ClickHouse error 395");
    assert_eq!(db.text("SELECT count() FROM t").await, "0");
}

async fn a_trailing_format_counts_last(db: Scratch) {
    let query = |format: &str| arrowhouse(&db, &["query", &format!("SELECT 1 AS n, 2 AS m FORMAT {format};")]);
    for format in ["CSV", "TabSeparated", "TSVWithNames", "JSONEachRow", "TSVRaw", "Vertical", "Null"] {
        assert_eq!(
            query(format).bytes(),
            db.bytes(&format!("SELECT 1 AS n, 2 AS m FORMAT {format}")).await,
            "{format}"
        );
    }
    assert!(query("Parquet").bytes().starts_with(b"PAR1"));
    let folder = tempfile::tempdir().unwrap();
    for format in ["Vertical", "Null", "XML", "CSV SETTINGS max_threads = 1"] {
        assert_eq!(query(format).arg("--format=csv").text(), "n,m\n1,2\n");
        query(format).arg("--output").arg(folder.path().join("a.csv")).text();
        assert_eq!(fs::read_to_string(folder.path().join("a.csv")).unwrap(), "n,m\n1,2\n");
    }
    query("TSV").arg("--output").arg(folder.path().join("a.txt")).text();
    assert_eq!(fs::read_to_string(folder.path().join("a.txt")).unwrap(), "1\t2\n");
    let output = query("XML").output().unwrap();
    assert!(output.status.success() && output.stdout.starts_with("┌".as_bytes()));
    assert!(output.stderr.starts_with(b"note: FORMAT XML is ignored"));
}

async fn definitions_and_plans_are_lines(db: Scratch) {
    db.run("CREATE TABLE t (n UInt8 COMMENT 'it''s') ENGINE = MergeTree ORDER BY n").await;
    for sql in ["SHOW CREATE TABLE t", "/* c */ explain syntax SELECT n FROM t"] {
        assert_eq!(arrowhouse(&db, &["query", sql]).text().trim_end(), db.text(&format!("{sql} FORMAT TSVRaw")).await);
    }
    for args in [&["query", "EXPLAIN ESTIMATE SELECT n FROM t"][..], &["query", "SHOW CREATE t", "--format=table"]] {
        assert!(arrowhouse(&db, args).text().starts_with('┌'));
    }
    if cfg!(feature = "cli") {
        assert!(arrowhouse(&db, &["sql", "EXPLAIN SELECT 1"]).text().starts_with("logical_plan\nProjection"));
    }
}

#[tokio::test]
async fn a_file_holds_the_result_of_the_only_query() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("a.csv");
    let script = "CREATE TABLE t ENGINE = Memory AS SELECT 5 AS n; SELECT n FROM t; DROP TABLE t";
    arrowhouse(&db, &["query", script, "--output"]).arg(&file).text();
    assert_eq!(fs::read_to_string(&file).unwrap(), "n\n5\n");
    let script = "CREATE TABLE t (n UInt8) ENGINE = Memory; SELECT 1; SELECT 2";
    arrowhouse(&db, &["query", script, "--output"]).arg(&file).fails_with("several queries");
    arrowhouse(&db, &["query", script, "--format=arrow"]).fails_with("several queries");
    arrowhouse(&db, &["query", "/* nothing */ ;"]).fails_with("no statement");
    assert_eq!(db.text("EXISTS t").await, "0");
}
