//! Folders and typed files as Spark, pandas and their kin write them.

use std::sync::Arc;

use arrowhouse::TYPE_METADATA_KEY;
use arrowhouse::arrow::array::*;
use arrowhouse::arrow::datatypes::{DataType, Field, Int32Type, Schema};
use arrowhouse::store::Files;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::{assert_says, parquet_of, put, read, rows, table};
use crate::support::{numbers, scratch, show};

fn file_of(array: impl Array + 'static) -> Vec<u8> {
    parquet_of(&RecordBatch::try_from_iter([("v", Arc::new(array) as ArrayRef)]).unwrap())
}

#[tokio::test]
async fn each_file_has_its_own_token_however_its_path_is_spelt() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    db.run("CREATE TABLE t (n UInt64) ORDER BY n SETTINGS non_replicated_deduplication_window = 100").await;
    let first = put(folder.path().join("d/0.parquet"), parquet_of(&numbers(0..1)));
    put(folder.path().join("d/1.parquet"), parquet_of(&numbers(1..2)));
    let client = arrowhouse::Client::connect(db.url("default", "setting.insert_deduplication_token=k")).await.unwrap();
    for spelling in ["d", "./d/", "d/../d/*.parquet"] {
        client.insert("t").import(folder.path().join(spelling)).await.unwrap();
    }
    db.client.insert("t").deduplication_token(format!("k:{}", first.display())).batch(numbers(0..1)).await.unwrap();
    assert_eq!(rows(&db).await, "0\n1");
}

#[tokio::test]
async fn a_tables_columns_come_from_the_whole_path() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let below = "hour=08/zip=10115/a=NULL/b=__HIVE_DEFAULT_PARTITION__/0.parquet";
    let day = folder.path().join("other=1/day=2026-01-02");
    put(day.join(below), parquet_of(&numbers(1..2)));
    for input in ["", "*/*/**/*.parquet", below] {
        table(&db, "n UInt64, day Date, hour UInt8, zip String, a Nullable(String), b Nullable(Int8)").await;
        db.client.insert("t").import(day.join(input)).await.unwrap();
        assert_eq!(rows(&db).await, "1\t2026-01-02\t8\t10115\t\\N\t\\N", "{input}");
    }
}

#[tokio::test]
async fn a_table_with_a_log_is_refused_and_a_pattern_gives_its_loose_files() {
    for (log, kind) in [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")] {
        let folder = tempfile::tempdir().unwrap();
        put(folder.path().join("data/a.parquet"), parquet_of(&numbers(1..2)));
        put(folder.path().join(log), "{}");
        assert_says(read(folder.path()).await, &[kind, "**/*.parquet"]);
        assert_says(read(folder.path().join("data")).await, &[kind]);
        assert_eq!(show(&read(folder.path().join("**/*.parquet")).await.unwrap()), "1");
    }
}

/// Each time is a Julian day and its nanoseconds.
fn int96_file(times: &[(u32, u32)]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type("message m { required int96 v; }").unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let times: Vec<_> = times.iter().map(|(day, nanoseconds)| Int96::from(vec![*nanoseconds, 0, *day])).collect();
    column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[tokio::test]
async fn int96_keeps_far_years_or_nanoseconds() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let file = |times: &[_]| put(folder.path().join("a.parquet"), int96_file(times));
    assert_eq!(show(&read(file(&[(2_440_588, 1)])).await.unwrap()), "1970-01-01T00:00:00.000000001");
    assert_says(read(file(&[(2_440_588, 1), (5_373_484, 0)])).await, &["`v`", "nanoseconds"]);
    let far = file(&[(1_721_426, 0), (5_373_484, 1000)]);
    assert_eq!(show(&read(&far).await.unwrap()), "0001-01-01T00:00:00\n9999-12-31T00:00:00.000001");
    table(&db, "v DateTime64(9)").await;
    assert_says(db.client.insert("t").import(&far).await, &["`v`", "range"]);
}

#[tokio::test]
async fn a_link_to_a_subfolder_adds_no_rows() {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path().join("2026/a.parquet"), parquet_of(&numbers(1..2)));
    std::os::unix::fs::symlink("2026", folder.path().join("latest")).unwrap();
    for input in ["", "*/*.parquet", "**/*.parquet", "latest"] {
        assert_eq!(show(&read(folder.path().join(input)).await.unwrap()), "1", "{input}");
    }
}

#[tokio::test]
async fn row_groups_count_where_the_footer_says_no_rows() {
    let (folder, mut bytes) = (tempfile::tempdir().unwrap(), parquet_of(&numbers(0..3)));
    // In Thrift: the field with the count 3, and then the list of one row group.
    let count = bytes.windows(4).rposition(|field| field == [0x16, 6, 0x19, 0x1c]).unwrap();
    bytes[count + 1] = 0;
    assert_eq!(show(&read(put(folder.path().join("a.parquet"), bytes)).await.unwrap()), "0\n1\n2");
}

#[tokio::test]
async fn a_files_metadata_never_becomes_sql() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for (function, ty) in [("sum", "SimpleAggregateFunction(sum, UInt64)"), ("any((SELECT 1))", "UInt64")] {
        let metadata = [(TYPE_METADATA_KEY.into(), format!("SimpleAggregateFunction({function}, UInt64)"))];
        let schema = Schema::new(vec![Field::new("n", DataType::UInt64, false).with_metadata(metadata.into())]);
        let file = put(folder.path().join("a.parquet"), parquet_of(&numbers(0..1).with_schema(schema.into()).unwrap()));
        db.run("DROP TABLE IF EXISTS t").await;
        db.client.create_table("t", Files::open([file]).await.unwrap().schema()).execute().await.unwrap();
        assert_eq!(db.text("SELECT type FROM system.columns WHERE database = currentDatabase()").await, ty);
    }
}

#[tokio::test]
async fn widths_and_spellings_of_utc_may_differ_between_files() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    put(folder.path().join("n/a.parquet"), file_of(Int32Array::from(vec![1])));
    put(folder.path().join("n/b.parquet"), file_of(Int64Array::from(vec![1 << 40])));
    for (zone, time) in [("utc", 1), ("Z", 2)] {
        let times = TimestampMillisecondArray::from(vec![time]).with_timezone(zone);
        put(folder.path().join(format!("time/{time}.parquet")), file_of(times));
    }
    for (input, stored) in [("n", "1\n1099511627776"), ("time", "1970-01-01 00:00:00.001\n1970-01-01 00:00:00.002")] {
        let files = Files::open([folder.path().join(input)]).await.unwrap();
        db.run("DROP TABLE IF EXISTS t").await;
        db.client.create_table("t", files.schema()).execute().await.unwrap();
        db.client.insert("t").files(&files).await.unwrap();
        assert_eq!(rows(&db).await, stored);
    }
}

#[tokio::test]
async fn a_list_of_structs_fills_a_nested_column() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let sql = "SELECT [(1, 'x'), (2, 'y')]::Array(Tuple(a Int64, b String)) AS items FORMAT";
    for (name, format) in [("a.parquet", "Parquet"), ("a.jsonl", "JSONEachRow"), ("a.tsv", "TSVWithNames")] {
        table(&db, "items Nested(a Int64, b String)").await;
        let file = put(folder.path().join(name), db.bytes(&format!("{sql} {format}")).await);
        db.client.insert("t").import(file).await.unwrap();
        assert_eq!(rows(&db).await, "[1,2]\t['x','y']", "{name}");
    }
}

#[tokio::test]
async fn nulls_inside_a_value_take_defaults_on_request() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), None]);
    let outer = StructArray::try_from(vec![("tags", Arc::new(lists) as ArrayRef)]).unwrap();
    let file = put(folder.path().join("a.parquet"), file_of(outer));
    table(&db, "v Tuple(tags Array(Int32))").await;
    assert_says(db.client.insert("t").import(&file).await, &["`v`", "the option null_as_default"]);
    db.client.insert("t").null_as_default(true).import(&file).await.unwrap();
    assert_eq!(rows(&db).await, "([])\n([1,0])");
}

#[tokio::test]
async fn unknown_columns_are_left_out_on_request() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for (name, format) in [("a.parquet", "Parquet"), ("a.csv", "CSVWithNames"), ("a.jsonl", "JSONEachRow")] {
        let file = put(folder.path().join(name), db.bytes(&format!("SELECT 7 AS extra, 1 AS n FORMAT {format}")).await);
        table(&db, "n Int64").await;
        assert_says(db.client.insert("t").import(&file).await, &["extra", "the option skip_unknown_columns"]);
        db.client.insert("t").skip_unknown_columns(true).import(&file).await.unwrap();
        assert_eq!(rows(&db).await, "1");
    }
}

#[tokio::test]
async fn lossy_conversions_need_a_cast() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for (value, ty, stored) in [
        ("0.1", "Float32", "0.1"),
        ("-1.9", "Int8", "-1"),
        ("'2026-01-02'", "Date", "2026-01-02"),
        ("tuple(1)::Tuple(a Int8)", "JSON", "{\"a\":1}"),
    ] {
        let file = put(folder.path().join("a.parquet"), db.bytes(&format!("SELECT {value} AS v FORMAT Parquet")).await);
        table(&db, &format!("v {ty}")).await;
        assert_says(db.client.insert("t").import(&file).await, &["`v`", "the option cast"]);
        db.client.insert("t").cast(true).import(&file).await.unwrap();
        assert_eq!(db.text("SELECT * FROM t").await, stored);
    }
}
