//! The command's files, and what a terminal sees.

use std::fs;
use std::time::Duration;

use crate::command::{Outcome, arrowhouse, input, offline};
use crate::store::names_in;
use crate::support::scratch;

#[tokio::test]
async fn a_result_is_converted_from_format_to_format_and_into_a_new_table() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let run = |args: &[&str]| arrowhouse(&db, args).current_dir(&folder).text();
    let sql = "SELECT toLowCardinality(toString(number)) AS l, toIPv4(number) AS ip FROM numbers(3) SETTINGS max_block_size = 1";
    run(&["query", sql, "--output", "new/0.Feather"]);
    let names = ["new/0.Feather", "1.native.lz4", "2.parquet", "3.arrows"];
    for pair in names.windows(2) {
        offline(&["convert", pair[0], "-o", pair[1]]).current_dir(&folder).text();
    }
    assert_eq!(run(&["convert", "./3.*", "--format=csv"]), "l,ip\n0,0.0.0.0\n1,0.0.0.1\n2,0.0.0.2\n");
    let stream = input(&fs::read(folder.path().join("3.arrows")).unwrap());
    assert!(offline(&["convert", "-"]).stdin(stream).text().contains("0.0.0.2"));
    run(&["insert", "t", "new", "2.parquet", "--create", "--engine=ReplacingMergeTree", "--order-by=ip, l"]);
    assert_eq!(db.text("SELECT count(), any(toTypeName(l)) FROM t FINAL").await, "3\tLowCardinality(String)");
    let table = "SELECT engine, sorting_key FROM system.tables WHERE database = currentDatabase()";
    assert_eq!(db.text(table).await, "ReplacingMergeTree\tip, l");
    arrowhouse(&db, &["insert", "t", "x.parquet", "--order-by=l"]).fails_with("--create");
}

#[tokio::test]
async fn the_format_and_the_extension_work_together() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for (format, name, start) in [
        ("arrow", "a.arrow", &b"ARROW1"[..]),
        ("arrow", "a.bin", b"\xff\xff\xff\xff"),
        ("native", "a.native.zst", b"\x28\xb5\x2f\xfd"),
        ("csv", "a.parquet", b"n\n1\n"),
    ] {
        arrowhouse(&db, &["query", "SELECT 1 AS n", "--format", format, "--output", name]).current_dir(&folder).text();
        assert!(fs::read(folder.path().join(name)).unwrap().starts_with(start), "{name}");
    }
    assert_eq!(arrowhouse(&db, &["query", "SELECT 1 AS n", "--format=csv", "--output=/dev/stdout"]).text(), "n\n1\n");
    let any_bytes = "SELECT unhex('FF') AS s";
    assert_eq!(
        arrowhouse(&db, &["query", any_bytes, "--format=native"]).bytes(),
        db.bytes(&format!("{any_bytes} FORMAT Native")).await
    );
    arrowhouse(&db, &["query", "SELECT * FROM numbers(9000)", "-o=p/a.csv", "--file-size=16 KiB"])
        .current_dir(&folder)
        .text();
    assert_eq!(names_in(&folder.path().join("p")), ["a-00001.csv", "a-00002.csv", "a-00003.csv"]);
    offline(&["query", "SELECT 1", "-o=a.csv", "--file-size=big"]).fails_with("256MB");
}

#[tokio::test]
async fn a_refusal_of_text_names_the_flag_that_loads_it() {
    let db = scratch().await;
    db.run("CREATE TABLE t (day Date) ENGINE = Memory").await;
    let mut args = vec!["insert", "t", "-"];
    for flag in ["--input-format=csv", "--skip-unknown-columns", "--date-format=%d/%m/%Y"] {
        arrowhouse(&db, &args).stdin(input(b"day,n\n01/07/2026,1\n")).fails_with(flag.split('=').next().unwrap());
        args.push(flag);
    }
    arrowhouse(&db, &args).stdin(input(b"day,n\n01/07/2026,1\n")).text();
    assert_eq!(
        arrowhouse(&db, &["query", "SELECT *, NULL AS n FROM t", "--format=tsv"]).text(),
        "day\tn\n2026-07-01\t\\N\n"
    );
}

#[tokio::test]
async fn an_interrupted_export_leaves_nothing() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for (signal, status) in [(libc::SIGINT, 130), (libc::SIGTERM, 143)] {
        let mut command = arrowhouse(&db, &["query", "SELECT * FROM system.numbers", "--output=a.parquet"]);
        let mut child = command.current_dir(&folder).spawn().unwrap();
        while names_in(folder.path()).is_empty() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(10));
        }
        // SAFETY: `kill` touches no memory, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(child.id().cast_signed(), signal) }, 0);
        assert_eq!((child.wait().unwrap().code(), names_in(folder.path())), (Some(status), vec![]));
    }
}

/// What a terminal shows that is the command's stdout and stderr.
fn on_a_terminal(mut command: std::process::Command) -> String {
    use std::io::{BufRead, BufReader, Write};
    use std::os::fd::FromRawFd;
    use std::ptr::null_mut;
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: `openpty` writes two new descriptors, which the files then own.
    let (screen, mut terminal) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()), 0);
        (fs::File::from_raw_fd(screen), fs::File::from_raw_fd(terminal))
    };
    command.env("TERM", "xterm").stdout(terminal.try_clone().unwrap()).stderr(terminal.try_clone().unwrap());
    // Other tests' children may inherit the terminal and keep it open, so a NUL marks the end.
    let runner = std::thread::spawn(move || command.status().and_then(|_| terminal.write_all(b"\0")).unwrap());
    let mut shown = Vec::new();
    BufReader::new(screen).read_until(0, &mut shown).unwrap();
    runner.join().unwrap();
    String::from_utf8_lossy(&shown[..shown.len() - 1]).into_owned()
}

#[tokio::test]
async fn a_terminal_gets_progress_and_no_binary() {
    let db = scratch().await;
    let slow = "SELECT sum(sleepEachRow(0.2)) AS n FROM numbers(5) SETTINGS max_block_size = 1";
    let shown = on_a_terminal(arrowhouse(&db, &["query", slow]));
    assert!(shown.contains("rows read") && shown.contains('%') && shown.contains("1 row, 8 B in "), "{shown:?}");
    assert_eq!(on_a_terminal(arrowhouse(&db, &["query", slow, "--quiet", "--format=csv"])), "n\r\n0\r\n");
    assert!(on_a_terminal(arrowhouse(&db, &["query", slow, "--format=parquet"])).contains("--output"));
}

#[tokio::test]
async fn null_in_a_csv_of_one_column_loads_back() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    db.run("CREATE TABLE t (k UInt8, s Nullable(String)) ENGINE = MergeTree ORDER BY k").await;
    let rows = r"FROM values('s Nullable(String)', NULL, '', '\\N', 'a', NULL)";
    for (name, columns, how) in [("one.csv", "s", None), ("lake", "1 AS k, s", Some("--partition-by=k"))] {
        let (path, sql) = (folder.path().join(name), format!("SELECT {columns} {rows}"));
        arrowhouse(&db, &["query", &sql, "--format=csv", "--output"]).arg(&path).args(how).text();
        arrowhouse(&db, &["insert", "t", "--replace=table"]).arg(&path).text();
        let found = db.text("SELECT arraySort(groupArray(ifNull(hex(s), 'null'))) FROM t").await;
        assert_eq!(found.replace('\\', ""), "['','5C4E','61','null','null']", "{name}");
    }
}

#[tokio::test]
async fn a_late_key_of_a_column_is_never_skipped() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    db.run("CREATE TABLE t (id UInt8, n Nested(a UInt8), e UInt8 EPHEMERAL, d UInt8 DEFAULT e) ENGINE = Memory").await;
    let file = folder.path().join("late.jsonl");
    for (key, value) in [("n", r#"[{"a":1}]"#), ("e", "1")] {
        let (early, late) = ("{\"id\":1,\"other\":1}\n".repeat(200_000), format!("{{\"{key}\":{value}}}\n"));
        let mut insert = arrowhouse(&db, &["insert", "t", "--skip-unknown-columns"]);
        fs::write(&file, format!("{early}{late}")).unwrap();
        insert.arg(&file).fails_with(&format!("the key `{key}` is new"));
        db.run("TRUNCATE TABLE t").await;
        fs::write(&file, format!("{late}{early}{late}")).unwrap();
        insert.text();
        assert_eq!(db.text("SELECT sum(d + length(n.a)) FROM t").await, "2");
    }
}

#[tokio::test]
async fn advice_names_flags_and_a_cell_is_quoted_as_it_is() {
    let db = scratch().await;
    db.run("CREATE TABLE t (a UInt8, b UInt8) ENGINE = Memory").await;
    let folder = tempfile::tempdir().unwrap();
    for (text, words) in [
        ("a,b\n1,the option skip_rows\n", "column `b`: \"the option skip_rows\" is not"),
        ("a,b\n1,\\N\n", "; --null-as-default stores"),
        ("5,6\n7,8\n", "use --no-header, or name the separator with --delimiter"),
    ] {
        fs::write(folder.path().join("rows.csv"), text).unwrap();
        arrowhouse(&db, &["insert", "t", "rows.csv"]).current_dir(&folder).fails_with(words);
    }
}
