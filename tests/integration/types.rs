//! The Arrow type and value of each ClickHouse type, and the options that change them.

use arrowhouse::arrow::array::{Array, AsArray, RecordBatch};
use arrowhouse::arrow::datatypes::{DataType, FieldRef, Int32Type};
use arrowhouse::{ErrorKind, ReadOptions, StringLayout, TYPE_METADATA_KEY};

use crate::support::{Scratch, scratch, show};

async fn read(db: &Scratch, sql: &str, options: ReadOptions) -> RecordBatch {
    let mut batches =
        db.client.query(sql).read_options(options).collect().await.unwrap_or_else(|e| panic!("{sql}: {e}"));
    assert_eq!(batches.len(), 1, "{sql}");
    batches[0].columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
    batches.remove(0)
}

/// A type with the names of its fields, and without their metadata.
fn shape(data_type: &DataType) -> String {
    let named = |field: &FieldRef| format!("{}: {}", field.name(), shape(field.data_type()));
    match data_type {
        DataType::List(item) | DataType::Map(item, _) => format!("[{}]", named(item)),
        DataType::FixedSizeList(item, len) => format!("[{}; {len}]", named(item)),
        DataType::Struct(fields) => format!("{{{}}}", fields.iter().map(named).collect::<Vec<_>>().join(", ")),
        DataType::Union(fields, _) => {
            fields.iter().map(|(_, field)| field.name().as_str()).collect::<Vec<_>>().join(" | ")
        }
        other => other.to_string(),
    }
}

fn shapes(batch: &RecordBatch) -> Vec<String> {
    batch.columns().iter().map(|array| shape(array.data_type())).collect()
}

#[tokio::test]
async fn each_type_has_its_arrow_type_and_value() {
    let db = scratch().await;
    let dynamic = "Null | Bool | Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 | Float32 | Float64 | String | other";
    let (least_int128, greatest_uint128) = (i128::MIN.to_string(), u128::MAX.to_string());
    #[rustfmt::skip]
    let cases = [
        ("Int128", "bitShiftLeft(toInt128(1), 127)", "Decimal256(39, 0)", &*least_int128),
        ("UInt128", "bitNot(toUInt128(0))", "Decimal256(39, 0)", &greatest_uint128),
        ("Int256", "-2", "FixedSizeBinary(32)", &format!("fe{}", "ff".repeat(31))),
        ("BFloat16", "-1.5", "Float32", "-1.5"),
        ("Decimal(5, 2)", "'-1.25'", "Decimal128(5, 2)", "-1.25"),
        ("Decimal(39, 1)", "'0.5'", "Decimal256(39, 1)", "0.5"),
        ("Date32", "'1900-01-01'", "Date32", "1900-01-01"),
        ("DateTime('Fixed/UTC+05:45:00')", "0", r#"Timestamp(s, "+05:45")"#, "1970-01-01T05:45:00+05:45"),
        ("DateTime64(1, 'Asia/Tokyo')", "-0.5", r#"Timestamp(ms, "Asia/Tokyo")"#, "1970-01-01T08:59:59.500+09:00"),
        ("DateTime64(7, 'UTC')", "'2000-01-01 00:00:00.0000001'", r#"Timestamp(ns, "UTC")"#, "2000-01-01T00:00:00.000000100Z"),
        ("Time", "'-100:00:00'", "Duration(s)", "-PT360000S"),
        ("Time64(2)", "'00:00:01.25'", "Duration(ms)", "PT1.25S"),
        ("IntervalWeek", "2", "Interval(MonthDayNano)", "14 days"),
        ("IntervalYear", "-1", "Interval(MonthDayNano)", "-12 mons"),
        ("UUID", "'00112233-4455-6677-8899-aabbccddeeff'", "FixedSizeBinary(16)", "00112233445566778899aabbccddeeff"),
        ("IPv4", "'0.0.1.2'", "UInt32", "258"),
        ("IPv6", "'ab::1'", "FixedSizeBinary(16)", "00ab0000000000000000000000000001"),
        (r"Enum8('it\'s, (a)' = -3)", "-3", "Dictionary(Int32, Utf8)", "it's, (a)"),
        ("Nullable(Enum8('a' = 1))", "NULL", "Dictionary(Int32, Utf8)", "NULL"),
        ("LowCardinality(Nullable(String))", "''", "Dictionary(Int32, Utf8)", ""),
        ("Nullable(Nothing)", "NULL", "Null", "NULL"),
        ("Tuple()", "tuple()", "{}", "{}"),
        ("Nullable(Tuple(Enum8('a' = 1), String))", "NULL", "{1: Dictionary(Int32, Utf8), 2: Utf8}", "NULL"),
        ("Nested(`a b` UInt8)", "[tuple(1)]", "[item: {a b: UInt8}]", "[{a b: 1}]"),
        ("Map(String, UInt8)", "map('k', 1, 'k', 2)", "[entries: {key: Utf8, value: UInt8}]", "{k: 1, k: 2}"),
        ("Polygon", "[[(1, 2)]]", "[rings: [vertices: {x: Float64, y: Float64}]]", "[[{x: 1.0, y: 2.0}]]"),
        ("QBit(Float32, 3)", "[1, -2, 0.5]", "[item: Float32; 3]", "[1.0, -2.0, 0.5]"),
        ("SimpleAggregateFunction(sum, UInt64)", "7", "UInt64", "7"),
        ("Variant(String, UInt8)", "7", "Null | String | UInt8", "{UInt8=7}"),
        ("Dynamic", "toInt16(7)", dynamic, "{Int16=7}"),
        ("Dynamic", "[toDate(1)]", dynamic, r#"{other={type: Array(Date), json: ["1970-01-02"], bytes: 010100}}"#),
        ("JSON", r#"'{"a.b": 1.0, "n": 18446744073709551615}'"#, "Utf8", r#"{"a":{"b":1.0},"n":18446744073709551615}"#),
        ("Nullable(JSON(e Enum8('a' = 1)))", "materialize(NULL)", "Utf8", "NULL"),
    ];
    for (ty, value, arrow_type, text) in cases {
        let sql = format!("SELECT CAST({value} AS {ty}) AS v");
        let batch = read(&db, &sql, ReadOptions::default()).await;
        assert_eq!(batch.schema().field(0).metadata()[TYPE_METADATA_KEY], ty);
        assert_eq!((&*shapes(&batch)[0], &*show(&[batch])), (arrow_type, text), "{sql}");
    }
}

#[tokio::test]
async fn extensions_are_named() {
    let sql = "SELECT generateUUIDv4(), '{}'::JSON, (1, 2)::Point, [(1, 2)]::Ring, [[[(1, 2)]]]::MultiPolygon";
    let schema = read(&scratch().await, sql, ReadOptions::default()).await.schema();
    let names: Vec<_> = schema.fields().iter().filter_map(|field| field.extension_type_name()).collect();
    assert_eq!(names, ["arrow.uuid", "arrow.json", "geoarrow.point", "geoarrow.linestring", "geoarrow.multipolygon"]);
}

#[tokio::test]
async fn a_value_that_arrow_cannot_hold_names_its_column_and_the_way_out() {
    let db = scratch().await;
    for (value, kind, hint) in [
        (r"['\xff']", ErrorKind::Value, "strings=binary"),
        (r"CAST(map('a', '\xff') AS JSON(a String))", ErrorKind::Value, "toString"),
        ("CAST(1000 AS Decimal(2, 0))", ErrorKind::Value, "widen_decimals"),
        ("toDateTime64('2290-01-01', 7)", ErrorKind::Value, "range"),
        ("toIntervalYear(1000000000)", ErrorKind::Value, "range"),
        ("sumState(1)", ErrorKind::Unsupported, "finalizeAggregation"),
    ] {
        let error = db.client.query(format!("SELECT {value} AS odd")).collect().await.unwrap_err();
        let message = error.to_string();
        assert!(error.kind() == kind && message.contains("odd") && message.contains(hint), "{value}: {message}");
    }
}

#[tokio::test]
async fn options_change_the_layout() {
    let (db, default) = (scratch().await, ReadOptions::default);
    let text = "'a' AS s, ['b'] AS l, toLowCardinality('c'), 'd'::Enum8('d' = 1)";
    let labels = "Dictionary(Int32, Utf8)";
    #[rustfmt::skip]
    let cases = [
        (default().strings(StringLayout::View), text, vec!["Utf8View", "[item: Utf8View]", "Dictionary(Int32, Utf8View)", labels], "a\t[b]\tc\td"),
        (default().strings(StringLayout::Large).plain_dictionaries(true), text, vec!["LargeUtf8", "[item: LargeUtf8]", "LargeUtf8", "Utf8"], "a\t[b]\tc\td"),
        (default().column_strings("l", StringLayout::Binary), text, vec!["Utf8", "[item: Binary]", labels, labels], "a\t[62]\tc\td"),
        (default().widen_decimals(true), "CAST(1000 AS Decimal(2, 0)), 1::Decimal(10, 1)", vec!["Decimal128(10, 0)", "Decimal128(19, 1)"], "1000\t1.0"),
    ];
    for (options, columns, types, row) in cases {
        let batch = read(&db, &format!("SELECT {columns}"), options).await;
        assert_eq!(shapes(&batch), types);
        assert_eq!(show(&[batch]), row);
    }
}

#[tokio::test]
async fn sparse_columns_can_stay_runs() {
    let db = scratch().await;
    let engine = "MergeTree ORDER BY () SETTINGS nullable_serialization_version = 'allow_sparse'";
    let columns = "if(number = 5, 7, 0) AS n, if(number = 5, 'x', '') AS s, if(number = 5, 0, NULL) AS maybe";
    db.run(&format!("CREATE TABLE t ENGINE = {engine} AS SELECT {columns} FROM numbers(1000)")).await;
    let options = ReadOptions::default().run_end_encoded("n").run_end_encoded("s").run_end_encoded("maybe");
    let runs = read(&db, "SELECT * FROM t", options).await;
    for array in runs.columns() {
        assert_eq!(array.as_run::<Int32Type>().run_ends().values(), [5, 6, 1000]);
    }
    assert_eq!(show(&[runs]), show(&[read(&db, "SELECT * FROM t", ReadOptions::default()).await]));
}

#[tokio::test]
async fn replicated_columns_can_stay_dictionaries() {
    let db = scratch().await;
    let source = "SELECT toString(number) AS s, [s] AS l, nullIf(s, '1') AS maybe, range(100) AS r FROM numbers(3)";
    let sql = format!("SELECT s, l, maybe FROM ({source}) ARRAY JOIN r");
    let options = ReadOptions::default().dictionary_encoded("s").dictionary_encoded("l").dictionary_encoded("maybe");
    let keyed = read(&db, &sql, options).await;
    for array in keyed.columns() {
        assert_eq!((array.len(), array.as_any_dictionary().values().len()), (300, 3));
    }
    assert_eq!(keyed.column(2).null_count(), 100);
    assert_eq!(show(&[keyed]), show(&[read(&db, &sql, ReadOptions::default()).await]));
}

#[tokio::test]
async fn a_dynamic_type_can_have_its_own_child() {
    let db = scratch().await;
    for max_types in [0, 32] {
        let sql = format!(
            "SELECT arrayJoin([toDate(1)::Dynamic, [2]::Array(UInt8)::Dynamic, NULL])::Dynamic(max_types = {max_types})"
        );
        let options = ReadOptions::default().dynamic_type("Date").unwrap().dynamic_type("Array(UInt8)").unwrap();
        assert_eq!(show(&[read(&db, &sql, options).await]), "{Date=1970-01-02}\n{Array(UInt8)=[2]}\n{Null=NULL}");
    }
    assert_eq!(ReadOptions::default().dynamic_type("Nullable(Date)").unwrap_err().kind(), ErrorKind::Usage);
}
