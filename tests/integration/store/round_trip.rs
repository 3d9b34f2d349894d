//! Tables go through each format and come back equal, by the server's own hash.

use std::fs;

use arrowhouse::arrow::datatypes::{DataType, TimeUnit};
use arrowhouse::store::{FileOptions, Files};
use arrowhouse::{ReadOptions, StringLayout};
use parquet::data_type::FixedLenByteArrayType;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::{fingerprint, read};
use crate::support::{Scratch, scratch, server, show};

const EXTENSIONS: [&str; 6] = ["parquet", "arrow", "arrows", "native", "native.zst", "NATIVE.LZ4"];
const AWKWARD_TYPES: &str = "a DateTime('Asia/Tokyo'), b LowCardinality(FixedString(3)), c LowCardinality(Nullable(UUID)), \
    d Array(LowCardinality(Nullable(String))), e Map(LowCardinality(String), Array(DateTime)), f Tuple(), g Time, \
    h Map(Tuple(Int8, Enum8('x' = 1, 'y' = 5)), IPv6), i MultiPolygon, j Array(Nullable(UInt256)), k Decimal(20, 3)";

async fn fill(db: &Scratch, structure: &str, seed: u64) {
    let random = format!("generateRandom('{}', {seed}, 20, 3)", structure.replace('\'', "''"));
    let rows = format!("SELECT * FROM {random} LIMIT 50 SETTINGS max_block_size = 20");
    let permission = "allow_suspicious_low_cardinality_types = 1";
    db.run(&format!("CREATE OR REPLACE TABLE original ENGINE = Memory AS {rows}, {permission}")).await;
}

#[tokio::test]
async fn random_tables_come_back_with_their_types() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let types = async |table| db.text(&format!("SELECT toTypeName(tuple(*)) FROM {table} LIMIT 1")).await;
    for seed in 0..std::env::var("ARROWHOUSE_RANDOM_TABLES").map_or(8, |count| count.parse().unwrap()) {
        let structure = match seed {
            0 => AWKWARD_TYPES.into(),
            _ => db.text(&format!("SELECT generateRandomStructure(8, toUInt64({seed})) FORMAT TSVRaw")).await,
        };
        fill(&db, &structure, seed).await;
        for extension in EXTENSIONS {
            let file = folder.path().join(format!("t.{extension}"));
            db.run("DROP TABLE IF EXISTS copy").await;
            let trip = async {
                db.client.query("SELECT * FROM original").export(&file).await?;
                let files = Files::open([&file]).await?;
                db.client.create_table("copy", files.schema()).engine("Memory").execute().await?;
                db.client.insert("copy").files(&files).await
            };
            trip.await.unwrap_or_else(|error| panic!("{extension}, seed {seed}: {structure}\n{error}"));
            assert_eq!(types("copy").await, types("original").await, "{extension}, seed {seed}");
            assert_eq!(fingerprint(&db, "copy").await, fingerprint(&db, "original").await, "{extension}: {structure}");
        }
    }
}

#[tokio::test]
async fn the_server_reads_our_files_and_we_read_its() {
    let db = scratch().await;
    let columns = "n UInt64, s String, t DateTime, d Date, u UUID, ip IPv4, v6 IPv6, e Enum8('a' = 1, 'b' = 5), \
        l LowCardinality(String), a Array(Nullable(Int32)), m Map(String, Float64), w Int128, c Decimal(18, 4)";
    fill(&db, columns, 1).await;
    db.run("INSERT INTO original (n, l) VALUES (0, '')").await;
    db.run("CREATE TABLE copy AS original").await;
    let folder = server().folder().join(&db.database);
    fs::create_dir(&folder).unwrap();
    let files = [("native", "Native"), ("native.zst", "Native"), ("native.lz4", "Native"), ("parquet", "Parquet")];
    for (extension, format) in files.into_iter().chain([("arrow", "Arrow"), ("arrows", "ArrowStream")]) {
        let path = folder.join(format!("theirs.{extension}"));
        db.run(&format!("INSERT INTO FUNCTION file('{}', {format}) SELECT * FROM original", path.display())).await;
        db.client.insert("copy").import(&path).await.unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(fingerprint(&db, "copy").await, fingerprint(&db, "original").await, "their {extension}");
        db.run("TRUNCATE copy").await;

        let path = folder.join(format!("ours.{extension}"));
        db.client.query("SELECT * FROM original").export(&path).await.unwrap();
        db.run(&format!("INSERT INTO copy SELECT * FROM file('{}', {format})", path.display())).await;
        assert_eq!(fingerprint(&db, "copy").await, fingerprint(&db, "original").await, "our {extension}");
        db.run("TRUNCATE copy").await;
    }
}

#[tokio::test]
async fn parquet_gets_json_text_and_real_timestamps() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("a.parquet");
    let sql = "SELECT toDateTime(1, 'UTC') AS t, '1'::Variant(String, Array(UInt8)) AS v, \
        [toInt64(1)::Dynamic, NULL, array(toInt64(2))::Dynamic] AS d, map('k', (toIntervalWeek(2), 'x')) AS i";
    db.client.query(sql).export(&file).await.unwrap();
    let batches = read(&file).await.unwrap();
    assert_eq!(show(&batches), "1970-01-01T00:00:01Z\t\"1\"\t[1, NULL, [2]]\t{k: {1: 2, 2: x}}");
    assert_eq!(*batches[0].column(0).data_type(), DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())));
    assert_eq!(batches[0].schema().field(1).extension_type_name(), Some("arrow.json"));
    db.run(&format!("CREATE TABLE t ENGINE = Memory AS {sql} WHERE 0")).await;
    db.client.insert("t").import(&file).await.unwrap();
    assert_eq!(db.text("SELECT * FROM t").await, db.text(sql).await);
}

#[tokio::test]
async fn the_server_reads_json_text_that_is_no_object() {
    let db = scratch().await;
    let file = server().folder().join(format!("{}.parquet", db.database));
    let sql = r#"SELECT [toInt64(1)::Dynamic] AS d, toIntervalDay(2) AS i, '{"a":1}'::JSON AS j"#;
    db.client.query(sql).export(&file).await.unwrap();
    let theirs = db.text(&format!("SELECT d, i, j.a FROM file('{}') FORMAT TSVRaw", file.display())).await;
    assert_eq!(theirs, "['1']\t2\t1");
}

/// DuckDB fills all three parts, and writes no Arrow schema.
#[tokio::test]
async fn a_parquet_interval_keeps_its_months() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.parquet");
    let schema = parse_message_type("message m { required fixed_len_byte_array(12) i (INTERVAL); }").unwrap();
    let out = fs::File::create(&file).unwrap();
    let mut writer = SerializedFileWriter::new(out, schema.into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let value = [14, 3, 3_000_000_000].map(u32::to_le_bytes).concat();
    column.typed::<FixedLenByteArrayType>().write_batch(&[value.into()], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    assert_eq!(show(&read(&file).await.unwrap()), "14 mons 3 days 833 hours 20 mins");
}

#[tokio::test]
async fn strings_of_any_bytes_are_loaded_and_are_still_text() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    db.run("CREATE TABLE t (s Array(String), u UUID) ENGINE = Memory").await;
    for format in ["Native", "Parquet"] {
        let file = folder.path().join(format!("a.{format}"));
        fs::write(&file, db.bytes(&format!("SELECT [unhex('FF00')] AS s FORMAT {format}")).await).unwrap();
        db.client.insert("t").import(&file).await.unwrap();
        assert!(read(&file).await.unwrap_err().to_string().to_uppercase().contains("UTF"));
        let binary = ReadOptions::default().strings(StringLayout::Binary);
        assert!(Files::open_as([&file], FileOptions::default().read_options(binary)).await.is_ok());
        fs::write(&file, db.bytes(&format!("SELECT 'sixteen letters!' AS u FORMAT {format}")).await).unwrap();
        assert!(db.client.insert("t").import(&file).await.unwrap_err().to_string().contains("column `u`"));
    }
    assert_eq!(db.text("SELECT hex(s[1]) FROM t").await, "FF00\nFF00");
}

#[tokio::test]
async fn an_empty_result_keeps_its_columns() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    db.run("CREATE TABLE t (l LowCardinality(String)) ENGINE = Memory").await;
    for extension in EXTENSIONS {
        let file = folder.path().join(format!("t.{extension}"));
        assert_eq!(db.client.query("SELECT * FROM t").export(&file).await.unwrap().rows, 0);
        let files = Files::open([&file]).await.unwrap();
        assert_eq!(files.schema().field(0).metadata()["clickhouse.type"], "LowCardinality(String)");
        assert_eq!(db.client.insert("t").files(&files).await.unwrap().rows, 0);
    }
    let theirs = folder.path().join("theirs.native");
    fs::write(&theirs, db.bytes("SELECT * FROM t FORMAT Native").await).unwrap();
    assert_eq!(db.client.insert("t").import(&theirs).await.unwrap().rows, 0);
}
