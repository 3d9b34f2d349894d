//! NULL as a column's default.

use arrowhouse::arrow::array::RecordBatch;

use crate::arrays::*;
use crate::conversions::{accepts, refuses};
use crate::create_table::table_of_defaults;
use crate::support::scratch;

#[tokio::test]
async fn a_null_becomes_the_default_of_its_column() {
    let lists = || hide(1, list(&[1, 1], ints("1|999")));
    let cases = vec![
        ("UInt8", hide(1, ints("1|999")), "1|0"),
        ("UInt8 DEFAULT id + 40", ints("0|NULL|NULL"), "0|41|42"),
        ("Nullable(UInt8) DEFAULT 7", ints("1|NULL"), r"1|\N"),
        ("String DEFAULT 'it''s'", nulls(2), "it's|it's"),
        ("LowCardinality(String)", text("a|NULL"), "a|"),
        ("LowCardinality(String) DEFAULT 'x'", keyed("0|1|NULL|2", text("a|NULL|")), "a|x|x|"),
        ("Enum8('a' = 5, 'b' = 6)", text("b|NULL"), "b|a"),
        ("Enum8('a' = 5, 'b' = 6) DEFAULT 'b'", runs(&[1, 2], text("a|NULL")), "a|b"),
        (
            "DateTime('Asia/Tokyo') DEFAULT 60",
            ticks("86400|NULL", "Timestamp(s)"),
            "1970-01-02 00:00:00|1970-01-01 09:01:00",
        ),
        ("SimpleAggregateFunction(max, UInt8) DEFAULT 3", ints("1|NULL"), "1|3"),
        ("JSON", text(r#"{"a":1}|NULL"#), r#"{"a":1}|{}"#),
        ("Array(UInt8)", lists(), "[1]|[]"),
        ("Array(UInt8) DEFAULT [id, 9]", lists(), "[1]|[1,9]"),
        ("Array(LowCardinality(String))", hide(1, list(&[1, 0], text("a"))), "['a']|[]"),
        ("QBit(Float32, 1)", lists(), "[1]|[0]"),
        ("Nested(a UInt8)", hide(1, list(&[1, 0], record([("a", ints("1"))]))), "[(1)]|[]"),
        ("Map(String, UInt8) DEFAULT map('z', 9)", hide(1, map(&[1, 0], text("a"), ints("1"))), "{'a':1}|{'z':9}"),
        ("Tuple(e Enum8('a' = 5, 'b' = 6))", hide(1, record([("e", text("b|junk"))])), "('b')|('a')"),
        ("Point DEFAULT (5, 6)", hide(1, record([("x", ints("1|2")), ("y", ints("3|4"))])), "(1,3)|(5,6)"),
    ];
    accepts(|insert| insert.null_as_default(true), cases).await;
}

#[tokio::test]
async fn other_misfits_are_still_refused() {
    let cases = vec![
        ("UInt8", ints("NULL|NULL|256"), "outside the range"),
        ("Array(UInt8)", hide(1, list(&[1, 0, 1], ints("NULL|256"))), "outside the range"),
    ];
    refuses(|insert| insert.null_as_default(true), cases).await;
}

#[tokio::test]
async fn a_default_sees_what_is_stored_in_the_other_columns() {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t (id UInt8, unsent UInt8 DEFAULT id + 10, `a is null` UInt8 MATERIALIZED id + 20, \
         a UInt8 DEFAULT unsent, b UInt8 DEFAULT a + 1, c Array(UInt8) DEFAULT [a, b, unsent, `a is null`]) ENGINE = Memory",
    )
    .await;
    let rows = batch([("c", nulls(2)), ("b", nulls(2)), ("a", ints("5|NULL")), ("id", ints("0|1"))]);
    db.client.insert("t").null_as_default(true).batch(rows).await.unwrap();
    assert_eq!(db.text("SELECT a, b, c FROM t ORDER BY id").await, "5\t6\t[5,6,10,20]\n11\t12\t[11,12,11,21]");
}

#[tokio::test]
async fn every_kind_of_column_has_a_default() {
    let db = scratch().await;
    table_of_defaults(&db).await;
    let expected = db.text("SELECT * FROM t").await;
    let names = db.text("SELECT name FROM system.columns WHERE database = currentDatabase()").await;
    let rows = RecordBatch::try_from_iter_with_nullable(names.lines().map(|name| (name, nulls(1), true))).unwrap();
    db.client.insert("t").null_as_default(true).batch(rows).await.unwrap();
    assert_eq!(db.text("SELECT * FROM t").await, format!("{expected}\n{expected}"));
}
