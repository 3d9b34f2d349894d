//! What an insert accepts and refuses, judged by what the server then prints.

use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, ListViewArray, RecordBatch};
use arrowhouse::arrow::datatypes::Schema;
use arrowhouse::{ErrorKind, Insert, Result};

use crate::arrays::*;
use crate::support::{Scratch, scratch};

const ENUM: &str = "Enum8('a' = -1, 'b' = 7)";
const UUID: &str = "30313233-3435-3637-3839-616263646566";
const LONG: &str = "|short|longer than twelve bytes";

/// Inserts into a new table `t`, and returns the stored values with `|` between them.
pub async fn store(db: &Scratch, ty: &str, insert: Insert, batches: Vec<RecordBatch>) -> Result<String> {
    let odd_types = "allow_suspicious_low_cardinality_types = 1, flatten_nested = 0";
    db.run("DROP TABLE IF EXISTS t").await;
    db.run(&format!("CREATE TABLE t (id UInt32, v {ty}) ENGINE = Memory SETTINGS {odd_types}")).await;
    let outcome = insert.batches(batches).await;
    let stored = db.text("SELECT v FROM t ORDER BY id FORMAT TSVRaw").await.replace('\n', "|");
    assert!(outcome.is_ok() || stored.is_empty(), "{ty} kept {stored} of a refused insert");
    outcome.map(|_| stored)
}

/// The first row and the rest as slices, so that every case has offsets and a second batch.
pub fn sliced(values: ArrayRef) -> Vec<RecordBatch> {
    let whole = numbered(values);
    vec![whole.slice(0, 1), whole.slice(1, whole.num_rows() - 1)]
}

/// Each case is a column's type, the values to insert, and what is stored.
pub async fn accepts(options: fn(Insert) -> Insert, cases: Vec<(&str, ArrayRef, &str)>) {
    let (db, mut wrong) = (scratch().await, Vec::new());
    for (ty, values, expected) in cases {
        let stored = store(&db, ty, options(db.client.insert("t")), sliced(values.clone())).await;
        if stored.as_deref().ok() != Some(expected) {
            wrong.push(format!("{} into {ty}: {stored:?} is not {expected}", values.data_type()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Each case has its misfit in row 2, and ends with words of the message.
pub async fn refuses(options: fn(Insert) -> Insert, cases: Vec<(&str, ArrayRef, &str)>) {
    let (db, mut wrong) = (scratch().await, Vec::new());
    for (ty, values, cause) in cases {
        match store(&db, ty, options(db.client.insert("t")), sliced(values.clone())).await {
            Err(error)
                if (error.kind(), error.row()) == (ErrorKind::Value, Some(2))
                    && error.to_string().contains("column `v`, row 2")
                    && error.to_string().contains(cause) => {}
            outcome => wrong.push(format!("{} into {ty}: {outcome:?} lacks {cause}", values.data_type())),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn numbers_of_any_width() {
    let mut cases = vec![
        ("UInt64", parsed("18446744073709551615|0", "Decimal128(20, 0)"), "18446744073709551615|0"),
        ("Int256", ints("-1|5"), "-1|5"),
        ("UInt256", fixed(&[[0; 32], std::array::from_fn(|i| u8::from(i == 1))]), "0|256"),
        ("Int128", text("-18446744073709551617|1"), "-18446744073709551617|1"),
        ("Int32", cast(ints("100|-2500"), "Decimal128(9, 2)"), "100|-2500"),
        ("Bool", ints("0|1"), "false|true"),
        ("UInt8", parsed("true|false", "Boolean"), "1|0"),
        ("Decimal(76, 70)", parsed("-0.125|3", "Decimal32(5, 3)"), "-0.125|3"),
        ("Decimal(4, 1)", parsed("-0.5|999.9", "Decimal256(60, 40)"), "-0.5|999.9"),
        ("Decimal(9, 2)", parsed("0.1|19.99", "Float32"), "0.1|19.99"),
        ("Float64", parsed("0.1|19.99", "Decimal64(9, 2)"), "0.1|19.99"),
        ("Float64", ints("1|9007199254740994"), "1|9007199254740994"),
        ("Float32", parsed("0.5|NaN|-inf", "Float64"), "0.5|nan|-inf"),
        ("BFloat16", parsed("1.5|-2", "Float16"), "1.5|-2"),
        ("Nullable(UInt8)", hide(1, ints("1|999")), r"1|\N"),
        ("Nullable(Int8)", nulls(2), r"\N|\N"),
    ];
    for source in ["Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64", "Float64"] {
        cases.extend(["Int8", "UInt128", "Decimal(9, 2)"].map(|ty| (ty, parsed("0|127", source), "0|127")));
    }
    accepts(|insert| insert, cases).await;
}

#[tokio::test]
async fn text_in_any_layout() {
    let (uuids, bytes) = (format!("{UUID}|{UUID}"), *b"0123456789abcdef");
    let mut cases = vec![
        ("String", fixed(&[*b"ab", *b"cd"]), "ab|cd"),
        ("FixedString(3)", text("a|abc"), "a\0\0|abc"),
        ("UUID", parsed(&uuids.to_uppercase(), "Utf8View"), &uuids),
        ("UUID", fixed(&[bytes; 2]), &uuids),
        ("UUID", cast(fixed(&[bytes; 2]), "Binary"), &uuids),
        ("Nullable(UUID)", hide(0, text("junk|NULL")), r"\N|\N"),
        ("IPv4", text("192.0.2.1|0.0.0.0"), "192.0.2.1|0.0.0.0"),
        ("IPv4", ints("1|3221225985"), "0.0.0.1|192.0.2.1"),
        ("IPv6", text("2001:db8::1|192.0.2.1"), "2001:db8::1|::ffff:192.0.2.1"),
        (ENUM, text("b|a"), "b|a"),
        (ENUM, ints("7|-1"), "b|a"),
        ("Nullable(Enum16('a' = 300))", keyed("1|NULL|1", text("unused|a")), r"a|\N|a"),
        ("JSON", parsed(r#"{}| {"a": {"b": 9007199254740993}}"#, "LargeUtf8"), r#"{}|{"a":{"b":9007199254740993}}"#),
        ("Nullable(JSON)", text(r#"{"a":1}|NULL"#), r#"{"a":1}|\N"#),
        ("Array(JSON)", list(&[0, 1], text(r#"{"a":1}"#)), r#"[]|['{"a":1}']"#),
    ];
    for layout in ["Utf8", "LargeUtf8", "Utf8View", "Binary", "LargeBinary", "BinaryView", "Dictionary(UInt64, Utf8)"] {
        cases.extend(["String", "LowCardinality(String)"].map(|ty| (ty, parsed(LONG, layout), LONG)));
    }
    accepts(|insert| insert, cases).await;
}

#[tokio::test]
async fn times_in_any_unit() {
    let tokyo = "DateTime('Asia/Tokyo')";
    let cases = vec![
        (tokyo, ticks("0|1000000000", r#"Timestamp(ns, "+01:00")"#), "1970-01-01 09:00:00|1970-01-01 09:00:01"),
        (tokyo, ticks("86400|86401", "Timestamp(s)"), "1970-01-02 00:00:00|1970-01-02 00:00:01"),
        (tokyo, ticks("1|2", "Date32"), "1970-01-02 00:00:00|1970-01-03 00:00:00"),
        ("DateTime64(2, 'UTC')", ticks("-10|10", "Timestamp(ms)"), "1969-12-31 23:59:59.99|1970-01-01 00:00:00.01"),
        ("DateTime64(1, 'UTC')", ticks("-1|1", "Timestamp(s)"), "1969-12-31 23:59:59.0|1970-01-01 00:00:01.0"),
        ("Date", ticks("0|86400000", "Date64"), "1970-01-01|1970-01-02"),
        ("Date", ticks("-32400|54000", r#"Timestamp(s, "Asia/Tokyo")"#), "1970-01-01|1970-01-02"),
        ("Date32", ticks("-719528|2932896", "Date32"), "0000-01-01|9999-12-31"),
        ("Time", parsed("00:00:01|23:59:59", "Time64(ns)"), "00:00:01|23:59:59"),
        ("Time64(3)", parsed("00:00:01|12:00:00", "Time32(s)"), "00:00:01.000|12:00:00.000"),
        ("Time64(1)", ticks("-1500|360000000", "Duration(ms)"), "-00:00:01.5|100:00:00.0"),
        ("IntervalMinute", ticks("60|-120", "Duration(s)"), "1|-2"),
        ("IntervalYear", parsed("1 year|24 months", "Interval(YearMonth)"), "1|2"),
        ("IntervalWeek", parsed("7 days|14 days", "Interval(DayTime)"), "1|2"),
    ];
    accepts(|insert| insert, cases).await;
}

#[tokio::test]
async fn nested_and_encoded_layouts() {
    let (pairs, item) = (|| list(&[2, 2], ints("1|2|3|4")), field("item", &ints("1")));
    let overlapping = ListViewArray::new(item.into(), vec![2, 0, 1].into(), vec![1, 3, 1].into(), ints("1|2|3"), None);
    let people = || record([("name", text("x|y")), ("age", ints("1|2"))]);
    let cases = vec![
        ("Array(UInt8)", cast(pairs(), "LargeList(Int64)"), "[1,2]|[3,4]"),
        ("Array(UInt8)", cast(pairs(), "FixedSizeList(2 x Int64)"), "[1,2]|[3,4]"),
        ("Array(UInt8)", cast(pairs(), "LargeListView(Int64)"), "[1,2]|[3,4]"),
        ("Array(UInt8)", Arc::new(overlapping), "[3]|[1,2,3]|[2]"),
        ("Array(Array(Nullable(Int8)))", list(&[1, 2], list(&[1, 0, 2], ints("1|NULL|3"))), "[[1]]|[[],[NULL,3]]"),
        ("Array(LowCardinality(String))", list(&[0, 2], runs(&[2], text("a"))), "[]|['a','a']"),
        ("Array(String)", list(&[0, 0], nulls(0)), "[]|[]"),
        ("Array(UInt8)", keyed("1|0|1", pairs()), "[3,4]|[1,2]|[3,4]"),
        ("Array(UInt8)", runs(&[2, 3], cast(pairs(), "FixedSizeList(2 x Int64)")), "[1,2]|[1,2]|[3,4]"),
        ("QBit(Float32, 2)", pairs(), "[1,2]|[3,4]"),
        ("Map(LowCardinality(String), UInt8)", map(&[1, 2], text("a|b|c"), ints("1|2|3")), "{'a':1}|{'b':2,'c':3}"),
        ("Map(String, UInt8)", list(&[1, 1], people()), "{'x':1}|{'y':2}"),
        ("Nested(age UInt8, name String)", list(&[0, 2], people()), "[]|[(1,'x'),(2,'y')]"),
        ("Tuple(age UInt8, name String)", people(), "(1,'x')|(2,'y')"),
        ("Tuple(String, UInt8)", people(), "('x',1)|('y',2)"),
        ("Point", record([("y", ints("1|2")), ("x", ints("3|4"))]), "(3,1)|(4,2)"),
        ("Nullable(Tuple(e Enum8('a' = 1)))", hide(1, record([("e", text("a|junk"))])), r"('a')|\N"),
        ("Nullable(Tuple(a Array(UInt8)))", hide(1, record([("a", list(&[1, 1], ints("1|999")))])), r"([1])|\N"),
        ("Nullable(Int8)", runs(&[2, 3, 5], ints("5|NULL|6")), r"5|5|\N|6|6"),
        ("LowCardinality(Nullable(String))", keyed("0|1|NULL|2|3", text("x|NULL||x")), r"x|\N|\N||x"),
        ("LowCardinality(UInt8)", keyed("1|1|1", ints("999|4")), "4|4|4"),
        ("Variant(String, UInt8)", union(&[0, 1, 0], [ints("1|999|NULL"), text("|b|")]), r"1|b|\N"),
        ("Variant(Array(UInt8), String)", pairs(), "[1,2]|[3,4]"),
        ("Dynamic", union(&[0, 1], [pairs(), ticks("0|1", "Date32")]), "[1,2]|1970-01-02"),
        ("Dynamic", text("[1|NULL"), r"[1|\N"),
    ];
    accepts(|insert| insert, cases).await;
}

#[tokio::test]
async fn dictionaries_and_layouts_may_change_between_batches() {
    let db = scratch().await;
    let layouts = [keyed("0|1", text("a|b")), keyed("0|1", text("c|a")), text("d|e")];
    for ty in ["LowCardinality(String)", "String", "Enum8('e', 'd', 'c', 'b', 'a')"] {
        let batches = ["0|1", "2|3", "4|5"].into_iter().zip(layouts.clone());
        let batches = batches.map(|(ids, values)| batch([("v", values), ("id", ints(ids))])).collect();
        assert_eq!(store(&db, ty, db.client.insert("t"), batches).await.unwrap(), "a|b|c|a|d|e");
    }
}

#[tokio::test]
async fn text_marked_as_json_is_parsed() {
    let db = scratch().await;
    let rows = numbered(text(r#"1|"1"|[1.5]|null"#));
    let marked =
        rows.schema().field(1).clone().with_metadata([("ARROW:extension:name".into(), "arrow.json".into())].into());
    let schema = Schema::new(vec![rows.schema().field(0).clone(), marked]);
    let rows = RecordBatch::try_new(schema.into(), rows.columns().to_vec()).unwrap();
    assert_eq!(store(&db, "Dynamic", db.client.insert("t"), vec![rows]).await.unwrap(), r"1|1|[1.5]|\N");
    assert_eq!(db.text("SELECT dynamicType(v) FROM t WHERE id < 2 ORDER BY id").await, "Int64\nString");
}

#[tokio::test]
async fn a_misfit_is_refused_with_its_column_and_row() {
    let (range, digits, null) = ("outside the range", "lose digits", "NULL does not fit");
    let (berlin, uuids) = ("DateTime('Europe/Berlin')", format!("{UUID}|{UUID}|0123456789abcdef"));
    let cases = vec![
        ("UInt8", ints("0|255|256"), "256 lies outside the range of UInt8"),
        ("UInt256", ints("0|1|-1"), range),
        ("Int64", parsed("0|1|9223372036854775808", "UInt64"), range),
        ("Bool", ints("0|1|2"), range),
        ("Int32", parsed("0|1|1.5", "Float64"), digits),
        ("Int32", parsed("0|1|NaN", "Float64"), range),
        ("Float32", parsed("0|0.5|0.1", "Float64"), digits),
        ("BFloat16", parsed("0|1|257", "Float32"), digits),
        ("Float64", ints("0|1|9007199254740993"), digits),
        ("Decimal(5, 2)", parsed("0|999.99|1000", "Decimal128(9, 2)"), range),
        ("Decimal(5, 1)", parsed("0|0.1|0.01", "Decimal128(9, 2)"), digits),
        ("Date", ticks("0|65535|65536", "Date32"), range),
        ("Date32", ticks("0|1|2147483647", "Date32"), "the value lies outside"),
        ("Date", ticks("0|0|1", "Timestamp(s)"), "time of day"),
        ("DateTime('UTC')", ticks("0|0|-1", "Timestamp(s)"), range),
        ("DateTime('UTC')", ticks("0|1000|1001", "Timestamp(ms)"), digits),
        ("DateTime64(9, 'UTC')", ticks("0|0|9223372036854775807", "Timestamp(s)"), range),
        (berlin, ticks("9000|9000|1729996200", "Timestamp(s)"), "skip or repeat"),
        ("Time", ticks("0|3599999|3600000", "Duration(s)"), range),
        ("Time", ticks("0|0|-9223372036854775808", "Duration(s)"), range),
        ("IntervalDay", parsed("1 day|2 days|1 month", "Interval(MonthDayNano)"), "not in the unit"),
        ("FixedString(2)", text("a|ab|abc"), "3 bytes"),
        (ENUM, text("a|b|c"), r#""c" is not a value"#),
        (ENUM, ints("7|7|0"), "no label"),
        ("UUID", text(&uuids), "not a value of UUID"),
        ("IPv4", text("1.1.1.1|1.1.1.1|::1"), "not a value of IPv4"),
        ("JSON", text("{}|{}|{"), "not JSON"),
        ("JSON", text("{}|{}|[]"), "not an object"),
        ("String", text("a|b|NULL"), null),
        ("LowCardinality(String)", keyed("0|0|1", text("a|NULL")), null),
        ("LowCardinality(UInt8)", keyed("1|1|0", ints("256|1")), range),
        ("UInt8", runs(&[2, 4], ints("1|256")), range),
        ("Array(UInt8)", hide(2, list(&[1, 0, 0], ints("1"))), null),
        ("Array(UInt8)", list(&[1, 3, 1], ints("1|2|3|4|NULL")), null),
        ("Array(Array(UInt8))", list(&[1, 0, 2], list(&[1, 2, 1], ints("1|2|3|256"))), range),
        ("Map(String, UInt8)", map(&[2, 0, 1], text("a|b|c"), ints("1|2|256")), range),
        ("Tuple(a UInt8)", hide(2, record([("a", ints("1|2|3"))])), null),
        ("QBit(Float32, 1)", list(&[1, 1, 2], ints("1|2|3|4")), "2 elements"),
        ("Variant(String, UInt8)", union(&[0, 1, 0], [ints("1|0|256"), text("|b|")]), range),
    ];
    refuses(|insert| insert, cases).await;
}

#[tokio::test]
async fn a_type_that_holds_other_values_is_refused_by_column() {
    let db = scratch().await;
    for (ty, values) in [
        ("String", ints("1|2")),
        ("Int32", text("1|2")),
        ("DateTime64(3)", ints("1|2")),
        ("Int64", ticks("1|2", "Timestamp(s)")),
        ("Array(Int8)", ints("1|2")),
        ("Tuple(a Int8)", record([("b", ints("1|2"))])),
    ] {
        let error = store(&db, ty, db.client.insert("t"), sliced(values)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert!(error.to_string().contains("column `v`") && error.to_string().contains(ty), "{error}");
    }
}

#[tokio::test]
async fn truncate_time_drops_only_fractions_of_a_second() {
    let truncated = vec![
        ("DateTime('UTC')", ticks("999|1999", "Timestamp(ms)"), "1970-01-01 00:00:00|1970-01-01 00:00:01"),
        ("DateTime64(1, 'UTC')", ticks("-1|199", "Timestamp(ms)"), "1969-12-31 23:59:59.9|1970-01-01 00:00:00.1"),
        ("Array(Time)", list(&[1, 1], ticks("-1999|1999", "Duration(ms)")), "['-00:00:01']|['00:00:01']"),
    ];
    accepts(|insert| insert.truncate_time(true), truncated).await;
    let refused = vec![
        ("Decimal(5, 1)", parsed("0|0.1|0.01", "Decimal128(9, 2)"), "lose digits"),
        ("Date", ticks("0|999|1000", "Timestamp(ms)"), "time of day"),
        ("DateTime('UTC')", ticks("0|0|-1", "Timestamp(ms)"), "outside the range"),
    ];
    refuses(|insert| insert.truncate_time(true), refused).await;
}
