//! Loads that add their new columns to the table.

use std::fs;
use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrowhouse::{ErrorKind, Replace};

use crate::command::{Outcome, arrowhouse, input};
use crate::support::{Scratch, on_each_release, scratch, shown};

on_each_release!(text_gives_new_columns_their_types, batches_add_columns_of_any_name);

const COLUMNS: &str = "SELECT arrayStringConcat(groupArray(name || ' ' || type), ', ') FROM system.columns \
                       WHERE database = currentDatabase() AND table = 't' FORMAT TSVRaw";

/// Two rows, with 1 and 2 in every column.
pub fn with_columns(names: &[&str]) -> RecordBatch {
    let column = |name| (name, Arc::new(UInt64Array::from(vec![1, 2])) as ArrayRef);
    RecordBatch::try_from_iter(names.iter().map(column)).unwrap()
}

async fn text_gives_new_columns_their_types(db: Scratch) {
    let folder = tempfile::tempdir().unwrap();
    let csv = "ID;zip;price; day;code\n1;12;1,5;13.02.2026;7\n2;13;;01.02.2026;007\n";
    let json = "{\"id\":1,\"zip\":12,\"price\":1.5,\"day\":\"2026-02-13\",\"code\":\"7\"}\n\
                {\"id\":2,\"zip\":13,\"day\":\"2026-02-01\",\"code\":\"007\"}\n";
    for (format, text) in [("csv", csv), ("jsonl", json)] {
        fs::write(folder.path().join("in"), text).unwrap();
        for (source, flag) in [("in", "--atomic"), ("-", "--create"), ("in", "--replace-where=id > 0")] {
            db.run("CREATE OR REPLACE TABLE t (id UInt8, zip String) ENGINE = MergeTree ORDER BY id").await;
            db.run("INSERT INTO t VALUES (0, 'old')").await;
            let mut command =
                arrowhouse(&db, &["insert", "t", source, "--input-format", format, "--add-columns", flag]);
            command.current_dir(&folder).stdin(input(text.as_bytes())).text();
            let columns = "id UInt8, zip String, price Nullable(Float64), day Nullable(Date32), code Nullable(String)";
            assert_eq!(db.text(COLUMNS).await, columns);
            let rows = "0\told\t\\N\t\\N\t\\N\n1\t12\t1.5\t2026-02-13\t7\n2\t13\t\\N\t2026-02-01\t007";
            assert_eq!(db.text("SELECT * FROM t ORDER BY id").await, rows);
        }
    }

    let late = "{\"id\":3}\n".repeat(50_000) + "{\"id\":4,\"tags\":[\"a\"],\"at\":{\"x\":1}}\n";
    fs::write(folder.path().join("a.jsonl"), late).unwrap();
    fs::write(folder.path().join("b.csv"), "id,small\n5,5\n").unwrap();
    let args = ["insert", "t", "a.jsonl", "b.csv", "--add-columns", "--column-type=small=UInt8"];
    arrowhouse(&db, &args).current_dir(&folder).text();
    let rows = db.text("SELECT tags, at.x, small, toTypeName(small) FROM t WHERE id > 3 ORDER BY id").await;
    assert_eq!(rows, "['a']\t1\t\\N\tNullable(UInt8)\n[]\t\\N\t5\tNullable(UInt8)");
}

async fn batches_add_columns_of_any_name(db: Scratch) {
    db.run("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n").await;
    let odd = "a` UInt8, DROP COLUMN n -- {x:String}\\'\n例";
    let insert = db.client.insert("t").add_columns(true).replace(Replace::Table);
    for _ in 0..2 {
        insert.clone().batch(with_columns(&["n", odd, "a.b", "_id"])).await.unwrap();
    }
    let columns = format!("n UInt8, {odd} Nullable(UInt64), a.b Nullable(UInt64), _id Nullable(UInt64)");
    assert_eq!(db.text(COLUMNS).await, columns);
    assert_eq!(db.text("SELECT * FROM t ORDER BY n").await, "1\t1\t1\t1\n2\t2\t2\t2");
}

#[tokio::test]
async fn a_refusal_adds_nothing_and_a_later_failure_says_what_stays() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt8, p Tuple(x Int8), m Int8 MATERIALIZED n) ENGINE = Memory").await;
    db.run("CREATE TABLE void (n UInt8) ENGINE = Null").await;
    let (before, insert) = (db.text(COLUMNS).await, db.client.insert("t").add_columns(true));
    for name in ["N", "p.x", "m", "", "_partition_id", "new"] {
        let error = insert.clone().batch(with_columns(&["new", name])).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Usage, "{error}");
    }
    let void = db.client.insert("void").add_columns(true);
    for refused in [
        insert.clone().atomic(true),
        insert.clone().deduplication_token("a"),
        insert.clone().skip_unknown_columns(true),
        void,
    ] {
        assert!(!refused.batch(with_columns(&["n", "new"])).await.unwrap_err().may_have_taken_effect());
    }
    assert_eq!(db.text(COLUMNS).await, before);

    let error = insert.batch(with_columns(&["p", "new"])).await.unwrap_err();
    assert!(error.to_string().ends_with("the table keeps its new columns: new"), "{error}");
    assert_eq!(db.text("SELECT count(new) + count() FROM t").await, "0");
}

#[tokio::test]
async fn a_temporary_table_gains_them_and_not_the_one_that_it_hides() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n UInt8) ENGINE = Memory").await;
    let session = db.client.session().await.unwrap();
    session.query("CREATE TEMPORARY TABLE t (n UInt8)").execute().await.unwrap();
    session.insert("t").add_columns(true).batch(with_columns(&["n", "new"])).await.unwrap();
    assert_eq!(shown(session.query("SELECT sum(new) FROM t")).await, "3");
    assert_eq!(db.text(COLUMNS).await, "n UInt8");
}
