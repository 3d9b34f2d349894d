//! Tables from Arrow schemas.

use arrowhouse::arrow::array::{Array, RecordBatch};
use arrowhouse::arrow::datatypes::{Field, Schema};
use arrowhouse::{ErrorKind, TYPE_METADATA_KEY};

use crate::arrays::*;
use crate::support::{Scratch, scratch};

async fn types(db: &Scratch, table: &str) -> String {
    let filter = format!("database = currentDatabase() AND table = '{table}'");
    db.text(&format!("SELECT type FROM system.columns WHERE {filter} ORDER BY position FORMAT TSVRaw")).await
}

fn plain(data_type: &str) -> Field {
    Field::new("v", data_type.parse().unwrap(), false)
}

fn marked(field: Field, key: &str, value: &str) -> Field {
    field.with_metadata([(key.to_owned(), value.to_owned())].into())
}

#[tokio::test]
async fn each_field_gets_a_type_that_holds_its_values() {
    let declared = |data_type, ty| marked(plain(data_type), TYPE_METADATA_KEY, ty);
    let cases = [
        (plain("UInt16"), "UInt16"),
        (plain("Boolean").with_nullable(true), "Nullable(Bool)"),
        (plain("Float16"), "Float32"),
        (plain("Decimal32(5, 2)"), "Decimal(5, 2)"),
        (plain("Decimal128(5, -2)"), "Decimal(7, 0)"),
        (plain("BinaryView"), "String"),
        (plain("FixedSizeBinary(300)"), "FixedString(300)"),
        (plain("Date64"), "Date32"),
        (plain("Timestamp(s)"), "DateTime64(0, 'UTC')"),
        (plain(r#"Timestamp(ns, "-03:30")"#), "DateTime64(9, 'Fixed/UTC-03:30:00')"),
        (plain("Time32(s)"), "Time"),
        (plain("Duration(ms)"), "Time64(3)"),
        (plain("Interval(YearMonth)"), "IntervalMonth"),
        (plain("Null").with_nullable(true), "Nullable(String)"),
        (plain("Dictionary(Int8, Utf8)").with_nullable(true), "LowCardinality(Nullable(String))"),
        (plain("Dictionary(Int8, Int64)"), "Int64"),
        (field("v", &runs(&[1], ints("1"))), "Nullable(Int64)"),
        (field("v", &list(&[1], ints("1"))), "Array(Nullable(Int64))"),
        (field("v", &map(&[1], text("a"), ints("1"))), "Map(String, Nullable(Int64))"),
        (field("v", &record([("a `b", ints("1"))])), r"Nullable(Tuple(`a \`b` Nullable(Int64)))"),
        (field("v", &union(&[0], [text("a"), ints("1")])), "Variant(Int64, String)"),
        (marked(plain("FixedSizeBinary(16)"), "ARROW:extension:name", "arrow.uuid"), "UUID"),
        (marked(plain("Utf8"), "ARROW:extension:name", "arrow.json"), "JSON"),
        (declared("UInt32", "IPv4").with_nullable(true), "Nullable(IPv4)"),
        (declared("Utf8View", "LowCardinality(String)"), "LowCardinality(String)"),
        // These no longer fit, or are no type at all.
        (declared("Int64", "UInt8"), "Int64"),
        (declared("Timestamp(ms)", "DateTime('Asia/Tokyo')"), "DateTime64(3, 'UTC')"),
        (declared("UInt8", "UInt8 DEFAULT 1, extra String"), "UInt8"),
    ];
    let db = scratch().await;
    let fields: Vec<_> =
        cases.iter().zip(0..).map(|((field, _), i)| field.clone().with_name(format!("c`{i}"))).collect();
    db.client.create_table("t", Schema::new(fields)).execute().await.unwrap();
    assert_eq!(types(&db, "t").await, cases.map(|(_, ty)| ty).join("\n"));
}

/// Creates `t` with many kinds of column, and one row of their defaults.
pub async fn table_of_defaults(db: &Scratch) {
    let columns = r"Int128; UInt256; BFloat16; Decimal(50, 3); Date; DateTime; DateTime64(2, 'Asia/Tokyo'); Time64(4);
        IntervalDay; FixedString(3); UUID; IPv6; Enum16('it\'s' = -300); LowCardinality(Nullable(UInt8)); Tuple();
        Nested(a UInt8, `b c` Array(Date)); Map(UUID, Nullable(IPv4)); Nullable(Tuple(a Int8)); Polygon; Geometry;
        Variant(Int8, Int16); Dynamic(max_types = 3); JSON(max_dynamic_paths = 2, a.b Date, SKIP c); QBit(Float32, 4);
        SimpleAggregateFunction(max, UInt8); SimpleAggregateFunction(anyLast, Nullable(String))";
    let columns: Vec<_> = columns.split(';').zip(0..).map(|(ty, i)| format!("c{i} {ty}")).collect();
    let odd_types =
        "allow_suspicious_low_cardinality_types = 1, allow_suspicious_variant_types = 1, flatten_nested = 0";
    db.run(&format!("CREATE TABLE t ({}) ENGINE = Memory SETTINGS {odd_types}", columns.join(", "))).await;
    db.run("INSERT INTO t (c0) VALUES (0)").await;
}

#[tokio::test]
async fn a_table_that_was_read_is_created_again_with_its_types() {
    let db = scratch().await;
    table_of_defaults(&db).await;
    let rows = db.client.query("SELECT * FROM t").collect().await.unwrap();
    db.client.create_table("copy", rows[0].schema()).execute().await.unwrap();
    db.client.insert("copy").batches(rows).await.unwrap();
    assert_eq!(types(&db, "copy").await, types(&db, "t").await);
    assert_eq!(db.text("SELECT * FROM copy").await, db.text("SELECT * FROM t").await);
}

#[tokio::test]
async fn options_set_the_engine_and_the_keys() {
    let db = scratch().await;
    let table = |name: &str| db.client.create_table(name, batch([("a", ints("1")), ("b", text("x"))]).schema());
    table("t1").execute().await.unwrap();
    table("t2").engine("ReplacingMergeTree()").order_by("b, a").partition_by("a % 2").execute().await.unwrap();
    table("t3").engine("Memory").execute().await.unwrap();
    table("t3").if_not_exists().execute().await.unwrap();
    assert_eq!(table("t3").execute().await.unwrap_err().code(), Some(57));
    let keys = "SELECT engine, sorting_key, partition_key FROM system.tables WHERE database = currentDatabase()";
    let expected = "MergeTree\t\t\nReplacingMergeTree\tb, a\t(a % 2)\nMemory\t\t";
    assert_eq!(db.text(&format!("{keys} ORDER BY name")).await, expected);
}

#[tokio::test]
async fn an_insert_creates_keys_without_null_and_columns_of_given_types() -> arrowhouse::Result<()> {
    let db = scratch().await;
    let columns =
        [("id", ints("1")), ("version", ints("1")), ("open", ints("1")), ("day", ints("1")), ("n", text("7"))];
    let rows = RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))?;
    let insert = db.client.insert("t").create(true).column_type("day", "Date").column_type("n", "UInt8");
    let insert = insert.with_option("engine", "ReplacingMergeTree(version)")?.with_option("order_by", "id")?;
    assert_eq!(insert.clone().batch(rows.clone()).await.unwrap_err().column(), Some("n"));
    insert.cast_column("n").batch(rows).await?;
    assert_eq!(types(&db, "t").await, "Int64\nInt64\nNullable(Int64)\nDate\nUInt8");
    assert_eq!(db.text("SELECT day, n FROM t").await, "1970-01-02\t7");
    Ok(())
}

#[tokio::test]
async fn a_nullable_list_or_map_refuses_null() {
    let db = scratch().await;
    for (table, values) in [("l", list(&[1, 0], ints("1"))), ("m", map(&[1, 0], text("a"), ints("1")))] {
        let rows = numbered(hide(values.len() - 1, values));
        db.client.create_table(table, rows.schema()).execute().await.unwrap();
        let error = db.client.insert(table).batch(rows.clone()).await.unwrap_err();
        assert!(error.to_string().contains("column `v`, row 1: NULL does not fit"), "{error}");
        assert_eq!(db.client.insert(table).batch(rows.slice(0, 1)).await.unwrap().rows, 1);
    }
}

#[tokio::test]
async fn a_schema_that_no_table_can_hold_is_refused() {
    let db = scratch().await;
    let error = db.client.create_table("t", Schema::empty()).execute().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
    for field in [plain("FixedSizeBinary(0)"), marked(plain("Null"), TYPE_METADATA_KEY, "Nullable(Nothing)")] {
        let error = db.client.create_table("t", Schema::new(vec![field])).execute().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("column `v`"), "{error}");
    }
}
