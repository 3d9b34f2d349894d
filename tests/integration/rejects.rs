//! Loads that keep their bad rows aside.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use arrowhouse::Replace;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::{Outcome, arrowhouse, input};
use crate::store::names_in;
use crate::support::{Scratch, numbers, on_each_release, scratch};

on_each_release!(values_are_rejected_in_every_format, a_repeat_rejects_each_row_once);

struct Site {
    db: Scratch,
    folder: TempDir,
}

impl Site {
    async fn new(db: Scratch) -> Self {
        db.run(
            "CREATE TABLE t (id UInt32, n UInt8, s String DEFAULT 'none') ENGINE = MergeTree ORDER BY id \
             SETTINGS non_replicated_deduplication_window = 100",
        )
        .await;
        Self { db, folder: tempfile::tempdir().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn insert(&self, args: &[&str]) -> Command {
        let mut command = arrowhouse(&self.db, &["insert", "--rejects=bad.jsonl"]);
        command.args(args).current_dir(&self.folder);
        command
    }

    fn rejects(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.path("bad.jsonl")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn each(&self, key: &str) -> Value {
        self.rejects().iter().map(|reject| reject[key].clone()).collect()
    }

    async fn ids(&self) -> String {
        self.db.text("SELECT arraySort(groupArray(id)) FROM t").await
    }

    async fn reset(&self) {
        self.db.run("TRUNCATE TABLE t").await;
        self.write("bad.jsonl", "");
    }
}

#[track_caller]
fn rejects(command: &mut Command, rows: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && message.contains(&format!("rejected {rows} row")), "{command:?}: {message}");
}

async fn values_are_rejected_in_every_format(db: Scratch) {
    let site = Site::new(db).await;
    let sql = "SELECT number AS id, [1, 300, 2, NULL, 3][id + 1] AS n, 'x' AS s FROM numbers(5)";
    for name in ["in.parquet", "in.arrow", "in.arrows", "in.native", "in.csv", "in.tsv.gz", "in.jsonl"] {
        arrowhouse(&site.db, &["query", sql, "--output", name]).current_dir(&site.folder).text();
        rejects(&mut site.insert(&["t", name, "--max-rejects=2"]), "2");
        assert_eq!(site.db.text("SELECT groupArray((id, n, s)) FROM t").await, "[(0,1,'x'),(2,2,'x'),(4,3,'x')]");
        let first = &site.rejects()[0];
        assert!(first["reason"].as_str().unwrap().contains("300"), "{first}");
        assert!(first["rejected_from"].as_str().unwrap().ends_with(name), "{first}");
        assert_eq!(site.each("column"), json!(["n", "n"]));
        match name {
            "in.csv" => assert_eq!((site.each("line"), site.each("text")), (json!([3, 5]), json!(["1,300,x", "3,,x"]))),
            "in.tsv.gz" => assert_eq!(site.each("text"), json!(["1\t300\tx", "3\t\\N\tx"])),
            "in.jsonl" => assert_eq!(site.each("line"), json!([2, 4])),
            _ => {
                assert_eq!((site.each("row"), &first["values"]), (json!([1, 3]), &json!({"id": 1, "n": 300, "s": "x"})))
            }
        }
        site.reset().await;
        rejects(&mut site.insert(&["t", name, "--null-as-default", "--atomic"]), "1");
        assert_eq!(site.ids().await, "[0,2,3,4]");
        site.reset().await;
    }
}

#[tokio::test]
async fn broken_lines_are_rejected_where_the_next_row_is_certain() {
    let site = Site::new(scratch().await).await;
    let cases: [(&str, &[u8], Value); 8] = [
        ("csv", b"id,n,s\n1,1,a\n2,1\n3,1,a,b\n4,1,\"a\"b\n5,x,\"a\nb\"\n9,1,\"a\nb\"\n", json!([3, 4, 5, 6])),
        ("csv", b"id,n,s\r\n\"2\",1,\"say \"hi\" now\"\r\n1,1,a\r\n\r\n9,1,a\r\n3,1,\"a\"b", json!([2, 6])),
        ("csv", b"id,n,s\n1,1,a\n2,1,caf\xe9\n9,1,a", json!([3])),
        ("tsv", b"id\tn\ts\n2\n1\t1\ta\\tb\n3\t1\ta\tb\n9\t1\t\n", json!([2, 4])),
        (
            "jsonl",
            b"{\"id\":2,\"s\":\"a\n{\"id\":1}\noops\n{\"id\":3},\"n\":1}\n{\"id\":4,\n{\"id\":9}\n{\"id\"",
            json!([1, 3, 4, 5, 7]),
        ),
        (
            "jsonl",
            b"{\"id\":1}\r\n{\"id\":2,\"x\":1}\r\n{\"id\" 3}\r\n{\"s\":\"\xff\"}\r\n[4]\r\n{\"id\":9}",
            json!([2, 3, 4, 5]),
        ),
        ("jsonl", b"{\n \"id\": 1\n}\n{\n \"id\": -1\n}\n{\"id\":9} {\"id\":-1}\n", json!([4, 7])),
        ("jsonl", b"[{\"id\":1},\n {\"id\":-1}, {\"id\":9}]", json!([2])),
    ];
    for (format, text, lines) in cases {
        let (name, count) = (format!("in.{format}"), lines.as_array().unwrap().len().to_string());
        site.write(&name, text);
        for source in [&name, "-"] {
            rejects(site.insert(&["t", source, "--input-format", format]).stdin(input(text)), &count);
            assert_eq!((site.ids().await, site.each("line")), ("[1,9]".into(), lines.clone()), "{:?}", site.rejects());
            site.reset().await;
        }
    }
    site.write("in.csv", b"id,s\n1,\xe9\n");
    rejects(&mut site.insert(&["t", "in.csv"]), "1");
    assert_eq!(site.each("hex"), json!(["312ce9"]));
}

#[tokio::test]
async fn a_load_fails_where_a_piece_of_a_row_could_pass_for_one() {
    let site = Site::new(scratch().await).await;
    for (name, text, cause) in [
        ("in.csv", "id,n,s\n1,1,a\n2,1,\"a\n3,1,a\n", "never closed"),
        ("in.csv", "id,n,s\n1,1,a\n2,1,\"a\n3,1,a\n4,1,\"a\"\n", "not certain"),
        ("in.csv", "id,n,s\n1,1,a\n2,1,\"say \"hi\n3,1,a\nnow\" ok\"\n", "not certain"),
        ("in.csv", "id,n,s\n1,1,a\n2,\"a\n3,1,a\n4,1,a\"\n", "not certain"),
        ("in.jsonl", "{\"id\":1,\"s\":[\n{\"id\":2}\n]\n{\"id\":3}\n", "not certain"),
        ("in.jsonl", "{\n \"id\": 1,\n \"s\":\n  {\"id\":2}\n{\"id\":3}\n", "not certain"),
        ("in.jsonl", "[{\"id\":1}, oops, {\"id\":2}]", "an object"),
        ("in.csv", "id,other\n1,1\n", "no column `other`"),
    ] {
        site.write(name, text);
        site.insert(&["t", name, "--atomic"]).fails_with(cause);
        assert_eq!((site.ids().await, site.each("line")), ("[]".into(), json!([])), "{text}");
    }
}

#[tokio::test]
async fn a_broken_row_has_no_say_in_types_and_conventions() {
    let site = Site::new(scratch().await).await;
    site.write("in.csv", "id,day\n1,13/02/2026\n2,02/13/2026,x\nx\n\"x\"y,1\n3,01/02/2026\n");
    site.write("in.jsonl", "{\"id\":\"x\n{\"id\":1,\"day\":\"13/02/2026\"}\n{\"id\":3,\"day\":\"01/02/2026\"}\n");
    for (name, count) in [("in.csv", "3"), ("in.jsonl", "1")] {
        for source in [name, "-"] {
            let mut command = site.insert(&["new", source, "--create", "--input-format", &name[3..]]);
            rejects(command.stdin(fs::File::open(site.path(name)).unwrap()), count);
            let rows = site.db.text("SELECT id + 1, day, toTypeName(day) FROM new ORDER BY id").await;
            assert_eq!(rows, "2\t2026-02-13\tDate32\n4\t2026-02-01\tDate32");
            site.db.run("DROP TABLE new").await;
        }
    }
}

#[tokio::test]
async fn a_rejected_number_does_not_settle_the_decimal_mark() {
    let site = Site::new(scratch().await).await;
    site.db.run("CREATE TABLE prices (n Int8, price Float64) ENGINE = Memory").await;
    site.write("in.csv", "n,price\n1,1.500\n\"1,5\",2.250\n");
    site.insert(&["prices", "in.csv"]).fails_with("--decimal-comma");
    site.write("in.csv", "n,price\n1,1.500\n\"1,5\",2.250\n2,0.5\n");
    rejects(&mut site.insert(&["prices", "in.csv"]), "1");
    assert_eq!(site.db.text("SELECT groupArray(price) FROM prices").await, "[1.5,0.5]");
}

#[tokio::test]
async fn each_of_many_rows_is_in_one_place() {
    let site = Site::new(scratch().await).await;
    let csv = ["#,1,\"a\nb\"", "#,256,a", "#,1", "#,1,\"a\"b"].map(|row| row.replace('a', &"a".repeat(40)));
    let json = [r#"{"id":#,"s":"a"}"#, r#"{"id":#,"n":256}"#, r#"{"id":#,"s":"a"#, r#"{"id":#,"s":{"#];
    let json = json.map(|row| row.replace('a', &"a".repeat(40)));
    for (name, header, rows) in [("in.csv", "id,n,s\n", csv), ("in.jsonl", "", json)] {
        // Of two megabytes, a long stretch has no good row.
        let kind = |id: usize| if (20_000..25_000).contains(&id) { 2 } else { id % 4 };
        let lines = (0..60_000).map(|id| rows[kind(id)].replace('#', &id.to_string()) + "\n");
        site.write(name, header.to_owned() + &lines.collect::<String>());
        rejects(&mut site.insert(&["t", name]), "46,250");
        let stored = site.db.text("SELECT id FROM t").await;
        let id = |text: &str| text.trim_start_matches("{\"id\":").split(',').next().unwrap().parse::<usize>().unwrap();
        let mut ids: Vec<_> = stored.lines().map(id).collect();
        ids.extend(site.rejects().iter().map(|reject| id(reject["text"].as_str().unwrap())));
        ids.sort();
        assert!(ids.into_iter().eq(0..60_000), "{name}");
        assert_eq!(site.rejects().last().unwrap()["line"], if name == "in.csv" { 73_751 } else { 60_000 });
        site.reset().await;
    }
}

async fn a_repeat_rejects_each_row_once(db: Scratch) {
    let site = Site::new(db).await;
    site.write("a.csv", "id,n\n1,1\n2,300\n");
    site.write("b.csv", "id,n\n2,300\n3,1\n");
    let choices: [&[&str]; 4] = [
        &["--replace=table"],
        &["--replace-where=id < 9"],
        &["--deduplication-token=a"],
        &["--deduplication-token=b", "--atomic"],
    ];
    for flags in choices {
        for _ in 0..2 {
            rejects(site.insert(&["t", "a.csv", "b.csv"]).args(flags), "2");
            assert_eq!((site.ids().await, site.rejects().len()), ("[1,3]".into(), 2), "{flags:?}");
        }
        site.reset().await;
    }

    site.insert(&["t", "a.csv", "b.csv", "--atomic", "--max-rejects=1"]).fails_with("more than 1 rejected");
    assert_eq!((site.ids().await, site.rejects().len()), ("[]".into(), 0));
    site.write("b.csv", "id,n\n4,300\n5,300\n3,1\n");
    site.insert(&["t", "a.csv", "b.csv", "--jobs=1", "--max-rejects=2"]).fails_with("line 3: column `n`");
    assert_eq!((site.ids().await, site.each("text")), ("[1]".into(), json!(["2,300"])));
    rejects(&mut site.insert(&["t", "b.csv"]), "2");
    assert_eq!((site.ids().await, site.each("text")), ("[1,3]".into(), json!(["2,300", "4,300", "5,300"])));

    site.write("b.csv", "id,n\n4,300\n");
    site.insert(&["t", "b.csv", "--replace=table"]).fails_with("none of the input's 1 rows fits");
    assert_eq!(site.ids().await, "[1,3]");
    assert_eq!(names_in(site.folder.path()), ["a.csv", "b.csv", "bad.jsonl"]);
}

#[tokio::test]
async fn no_other_file_is_written_to() {
    let site = Site::new(scratch().await).await;
    site.write("in.csv", "id,n\n1,300\n");
    let insert = |args: &[&str]| {
        let mut command = arrowhouse(&site.db, &["insert", "t"]);
        command.args(args).current_dir(&site.folder).stdin(fs::File::open(site.path("in.csv")).unwrap());
        command
    };
    insert(&["in.csv", "--rejects=./in.csv"]).fails_with("is an input");
    insert(&["-", "--input-format=csv", "--rejects=in.csv"]).fails_with("something other than rejected rows");
    insert(&["in.csv", "--rejects=."]).fails_with("no regular file");
    insert(&["in.csv", "--rejects=s3://key:secret@lake/bad.jsonl"]).fails_with("a local file");
    insert(&["in.csv", "--max-rejects=1"]).fails_with("--rejects");
    assert_eq!(fs::read_to_string(site.path("in.csv")).unwrap(), "id,n\n1,300\n");
    assert_eq!(names_in(site.folder.path()), ["in.csv"]);
}

#[tokio::test]
async fn batches_count_their_rows_across_the_insert() {
    let site = Site::new(scratch().await).await;
    let insert = site.db.client.insert("t").rejects(site.path("bad.jsonl"));
    let summary =
        insert.clone().replace(Replace::Table).batches([numbers(250..256), numbers(255..70_000)]).await.unwrap();
    assert_eq!((summary.rows, summary.rejected_rows), (7, 69_744));
    let first = json!({"rejected_from": null, "column": "n", "row": 7, "values": {"n": 256},
        "reason": "column `n`: 256 lies outside the range of UInt8"});
    assert_eq!((&site.rejects()[0], site.rejects().len()), (&first, 69_744));
    assert_eq!(site.db.text("SELECT count(), max(n) FROM t").await, "7\t255");
}
