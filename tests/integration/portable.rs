//! The read option `portable`.

use arrowhouse::arrow::datatypes::{DataType, TimeUnit};
use arrowhouse::{Client, ReadOptions};

use crate::support::{Scratch, on_each_release, show};

on_each_release!(odd_types_become_common_ones, portable_values_go_back_into_their_table);

async fn portable(db: &Scratch) -> Client {
    let options = "portable=true&strings=view&setting.allow_experimental_variant_type=1&setting.allow_experimental_dynamic_type=1";
    Client::connect(db.url("default", options)).await.unwrap()
}

async fn odd_types_become_common_ones(db: Scratch) {
    let client = portable(&db).await;
    let seconds = |zone: &str| DataType::Timestamp(TimeUnit::Second, Some(zone.into()));
    for (value, data_type, text) in [
        ("'1'::Variant(String, Array(UInt8))", DataType::Utf8, r#""1""#),
        ("NULL::Variant(String, UInt8)", DataType::Utf8, "NULL"),
        ("[1, 2]::Array(UInt8)::Dynamic", DataType::Utf8, "[1,2]"),
        ("bitNot(toUInt128(0))", DataType::Utf8, "340282366920938463463374607431768211455"),
        ("toNullable(toInt256(-7))", DataType::Utf8, "-7"),
        ("toDecimal256('-1.25', 2)", DataType::Utf8, "-1.25"),
        ("toDecimal128('1.25', 2)", DataType::Decimal128(38, 2), "1.25"),
        ("INTERVAL 3 QUARTER", DataType::Int64, "3"),
        ("toDateTime(0, 'Fixed/UTC+05:45:00')", seconds("UTC"), "1970-01-01T00:00:00Z"),
        ("toDateTime(0, 'Asia/Tokyo')", seconds("Asia/Tokyo"), "1970-01-01T09:00:00+09:00"),
        ("toLowCardinality('a')", DataType::Utf8, "a"),
        ("tuple()", DataType::Utf8, "[]"),
    ] {
        let batches = client.query(format!("SELECT {value} AS v, [v] AS nested")).collect().await.unwrap();
        let schema = batches[0].schema();
        let DataType::List(item) = schema.field(1).data_type() else { panic!("{schema}") };
        assert_eq!([schema.field(0).data_type(), item.data_type()], [&data_type; 2], "{value}");
        assert_eq!(show(&batches), format!("{text}\t[{text}]"));
    }
    let options = ReadOptions::default().run_end_encoded("v").portable(true);
    let batches = client.query("SELECT 1 AS v").read_options(options).collect().await.unwrap();
    assert_eq!(batches[0].column(0).data_type(), &DataType::UInt8);
}

async fn portable_values_go_back_into_their_table(db: Scratch) {
    let client = portable(&db).await;
    let columns = "-toInt128(number) AS i, bitNot(toUInt256(number)) AS u, toDecimal256(number, 40) / 3 AS d, \
        toDateTime(number, 'Fixed/UTC+05:45:00') AS t, toString(number)::Variant(String, Array(UInt8)) AS v, \
        toIntervalDay(number) AS days";
    for sql in [&format!("CREATE TABLE a ENGINE = Memory AS SELECT {columns} FROM numbers(3)"), "CREATE TABLE b AS a"] {
        client.query(sql).execute().await.unwrap();
    }
    client.insert("b").stream(client.query("SELECT * FROM a").stream().await.unwrap()).await.unwrap();
    assert_eq!(db.text("SELECT * FROM b").await, db.text("SELECT * FROM a").await);
}
