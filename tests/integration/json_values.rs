//! What a JSON column stores for a text, and what comes back into one.

use std::sync::Arc;

use arrowhouse::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array};
use arrowhouse::arrow::datatypes::DataType;
use arrowhouse::{Client, JsonLayout, ReadOptions};

use crate::support::{Scratch, on_each_release, scratch, show};

on_each_release!(text_is_stored_as_it_is_written, objects_come_back_with_their_types);

const EXPERIMENTAL: &str = "setting.allow_experimental_json_type=1";

/// A value, the type that holds it, and the server's text for it where that is another.
const VALUES: [(&str, &str, &str); 23] = [
    (r#""2026-03-04 05:06:07""#, "DateTime", ""),
    (r#""7""#, "String", ""),
    (r#""2.5""#, "String", ""),
    (r#""2026-03-04""#, "Date", ""),
    (r#""1960-01-02""#, "Date32", ""),
    (r#""1800-01-02""#, "String", ""),
    (r#""2026-03-04 05:06:07.80""#, "DateTime64(2)", ""),
    (r#""2026/03/04""#, "String", r#""2026\/03\/04""#),
    (r#""2026-03-04T05:06:07Z""#, "String", ""),
    (r#""2026-03-0\u0034""#, "String", r#""2026-03-04""#),
    (r#""na\u006e""#, "Float64", r#""nan""#),
    ("[0.25]", "Array(Nullable(Float64))", ""),
    ("[9007199254740993]", "Array(Nullable(Int64))", ""),
    ("[0.25,9007199254740993]", "Array(Dynamic)", ""),
    ("[true,1]", "Array(Dynamic)", ""),
    ("[[1],null]", "Array(Dynamic)", ""),
    (r#"["2026-03-04","2026-03-04 05:06:07"]"#, "Array(Nullable(String))", ""),
    ("18446744073709551615", "UInt64", ""),
    ("18446744073709551616", "Int128", ""),
    ("12345678901234567.1234567891", "Decimal(38, 10)", ""),
    ("0.10000000000000001", "Float64", "0.1"),
    ("0.100000000000000010", "Decimal(38, 17)", "0.10000000000000001"),
    (r#"[{"a":"in\u0066"}]"#, "Array(JSON(max_dynamic_types=16, max_dynamic_paths=256))", r#"[{"a":"inf"}]"#),
];

async fn create(db: &Scratch, table: &str, ty: &str) {
    let columns = format!("(id UInt32, doc {ty}) ENGINE = MergeTree ORDER BY id");
    let client = Client::connect(db.url("default", EXPERIMENTAL)).await.unwrap();
    client.query(format!("CREATE OR REPLACE TABLE {table} {columns}")).execute().await.unwrap();
}

fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> RecordBatch {
    let texts = StringArray::from_iter_values(texts);
    let ids = Arc::new(UInt32Array::from_iter_values(0..texts.len() as u32));
    RecordBatch::try_from_iter([("id", ids as ArrayRef), ("doc", Arc::new(texts))]).unwrap()
}

async fn stored(db: &Scratch, table: &str, columns: &str) -> String {
    let settings = "output_format_json_quote_denormals = 1, output_format_json_quote_64bit_integers = 0";
    db.text(&format!("SELECT {columns} FROM {table} ORDER BY id SETTINGS {settings} FORMAT TSVRaw")).await
}

/// Fills the table `source`.
pub async fn awkward_objects(db: &Scratch, ty: &str) {
    create(db, "source", ty).await;
    create(db, "copy", ty).await;
    let objects = VALUES.map(|(value, ..)| format!(r#"{{"v": {value}, "n": {{"price": 1.25, "s": "2026-03-04"}}}}"#));
    db.client.insert("source").batches([texts(objects)]).await.unwrap();
}

/// Empties `copy` afterwards.
pub async fn assert_same_objects(db: &Scratch, way: &str) {
    let columns = "toJSONString(doc), JSONAllPathsWithTypes(doc)";
    assert_eq!(stored(db, "copy", columns).await, stored(db, "source", columns).await, "{way}");
    db.run("TRUNCATE copy").await;
}

async fn text_is_stored_as_it_is_written(db: Scratch) {
    awkward_objects(&db, "JSON").await;
    let expected = VALUES.map(|(value, ty, shown)| format!("{}\t{ty}", if shown.is_empty() { value } else { shown }));
    assert_eq!(stored(&db, "source", "toJSONString(doc.v), dynamicType(doc.v)").await, expected.join("\n"));
    assert_eq!(db.text("SELECT DISTINCT JSONDynamicPaths(doc) FROM source").await, "['n.price','n.s','v']");
}

async fn objects_come_back_with_their_types(db: Scratch) {
    for ty in
        ["JSON", "JSON(max_dynamic_paths = 1, max_dynamic_types = 2)", "JSON(n.price Decimal(5, 2), e Enum8('a' = 3))"]
    {
        awkward_objects(&db, ty).await;
        for options in ["json=text", "json=struct", "json=struct&portable=true", "json_paths=v%20String,n.s%20Date"] {
            let client = Client::connect(db.url("default", options)).await.unwrap();
            let source = || client.query("SELECT * FROM source");
            client.insert("copy").stream(source().stream().await.unwrap()).await.unwrap();
            assert_same_objects(&db, &format!("{ty}, {options}")).await;
            #[cfg(feature = "store")]
            for name in ["a.native", "a.arrow", "a.parquet", "a.jsonl", "a.csv"] {
                let folder = tempfile::tempdir().unwrap();
                source().export(folder.path().join(name)).await.unwrap();
                client.insert("copy").import(folder.path().join(name)).await.unwrap();
                assert_same_objects(&db, &format!("{ty}, {options}, {name}")).await;
            }
        }
    }
}

#[tokio::test]
async fn ordinary_text_is_stored_as_the_server_would_store_it() {
    let db = scratch().await;
    let declared =
        "JSON(s String, n UInt8, at DateTime, t Tuple(a Int64, b String), p Int8, SKIP k, SKIP REGEXP 'tmp')";
    for (ty, object) in [
        ("JSON", r#"{"a": 1, "b": {"c": -1.5e3, "d": null, "e": {}}, "f.g": true, "": {"": "é\n"}}"#),
        ("JSON", r#"{"a": [], "b": [null], "c": [[], [1]], "d": [1, 2.5], "e": [1, "a"], "f": [[1], ["a"]]}"#),
        ("JSON", r#"{"a": [[1, "a"], [2, "b"]], "b": [{"c": [{"d": 1}]}, null], "e": [1, 18446744073709551615]}"#),
        ("JSON", r#"{"a": ["2020-01-02", null], "b": ["2020-01-02", "x"], "c": "2020-01-02 03:04:05.123456789"}"#),
        ("JSON(max_dynamic_paths = 10, max_dynamic_types = 5)", r#"{"a": [{"b": 1}]}"#),
        (declared, r#"{"s": {"a": [1, "b"]}, "n": "5", "at": 1700000000, "t": {"a": 5.0}, "p": null}"#),
        (declared, r#"{"s": 12, "n": true, "at": "2020-01-02T03:04:05Z", "k": {"a": 1}, "ka": 1, "a": {"a_tmp": 1}}"#),
    ] {
        create(&db, "source", ty).await;
        create(&db, "copy", ty).await;
        db.run(&format!(r#"INSERT INTO source FORMAT JSONEachRow {{"doc": {object}}}"#)).await;
        db.client.insert("copy").batches([texts([object])]).await.unwrap();
        assert_same_objects(&db, object).await;
    }
}

#[tokio::test]
async fn the_servers_settings_for_json_text_apply() {
    let db = scratch().await;
    for (setting, value, object, expected) in [
        ("input_format_try_infer_dates", 0, r#"{"a": "2020-01-02"}"#, "{'a':'String','n':'Int8'}"),
        ("input_format_try_infer_datetimes", 0, r#"{"a": "2020-01-02 03:04:05"}"#, "{'a':'String','n':'Int8'}"),
        ("json_type_escape_dots_in_keys", 1, r#"{"a.b": 1}"#, "{'a%2Eb':'Int64','n':'Int8'}"),
        ("type_json_skip_duplicated_paths", 1, r#"{"a": true, "a": 2}"#, "{'a':'Bool','n':'Int8'}"),
        ("type_json_skip_invalid_typed_paths", 1, r#"{"n": "x"}"#, "{'n':'Int8'}"),
    ] {
        create(&db, "t", "JSON(n Int8)").await;
        db.client.insert("t").setting(setting, value).batches([texts([object])]).await.unwrap();
        assert_eq!(stored(&db, "t", "JSONAllPathsWithTypes(doc)").await, expected, "{setting}");
    }
}

#[tokio::test]
async fn a_value_that_would_change_is_refused_with_its_path() {
    let db = scratch().await;
    create(&db, "t", "JSON(n Int64, d Decimal(9, 2), l Array(Int64), t Tuple(a Int8), at DateTime)").await;
    let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (object, words) in [
        (r#"{"n": 5.5}"#, r#"path "n""#),
        (r#"{"d": 1.234}"#, "would lose digits"),
        (r#"{"l": [1, null]}"#, "null does not fit"),
        (r#"{"t": {"a": 1, "b": 2}}"#, r#"path "t""#),
        (r#"{"at": "2020-01-02 03:04:05.5"}"#, "would lose digits"),
        (r#"{"a": {"b": 1e999}}"#, r#"path "a.b""#),
        (r#"{"a": {"b": 1}, "a.b": 2}"#, "occurs twice"),
        ("[1]", "not an object"),
        ("{", "not JSON"),
        (&deep, "max_type_depth"),
    ] {
        let error = db.client.insert("t").batches([texts(["{}", object])]).await.unwrap_err();
        assert!(error.to_string().contains(words) && error.row() == Some(1), "{error}");
    }
    assert_eq!(db.text("SELECT count() FROM t").await, "0");
}

#[tokio::test]
async fn times_keep_their_instant_from_one_sessions_zone_to_anothers() {
    let db = scratch().await;
    create(&db, "source", "JSON(at DateTime)").await;
    create(&db, "copy", "JSON(at DateTime)").await;
    db.run(r#"INSERT INTO source VALUES (1, '{"at": "2026-01-02 03:04:05", "seen": "2026-01-02 03:04:05"}')"#).await;
    // The clocks of Berlin show 02:30 twice on that day.
    db.run(r#"INSERT INTO source VALUES (2, '{"at": "2024-10-27 01:30:00", "seen": "2024-10-27 01:30:00"}')"#).await;
    for json in ["text", "struct&portable=true"] {
        let options = format!("setting.session_timezone=Europe/Berlin&json={json}");
        let berlin = Client::connect(db.url("default", &options)).await.unwrap();
        db.client.insert("copy").stream(berlin.query("SELECT * FROM source").stream().await.unwrap()).await.unwrap();
        assert_same_objects(&db, json).await;
    }
}

#[tokio::test]
async fn a_struct_has_a_field_for_each_declared_or_asked_path() {
    let db = scratch().await;
    let objects = [r#"{"id": 1, "a": {"n": 5, "tags": ["x"]}, "z": true}"#, r#"{"id": 2, "a": {"n": "five"}}"#];
    let options = ReadOptions::default().json_paths("a.n Int64, a.tags Array(Nullable(String)), id String").unwrap();
    for limits in ["", ", max_dynamic_paths = 0", ", max_dynamic_types = 0"] {
        create(&db, "t", &format!("JSON(id UInt16{limits})")).await;
        db.run(&format!("INSERT INTO t VALUES (0, '{}'), (1, '{}')", objects[0], objects[1])).await;
        for as_text in [0, 1] {
            let query = db.client.query("SELECT doc FROM t ORDER BY id").read_options(options.clone());
            let batches = query.setting("output_format_native_write_json_as_string", as_text).collect().await.unwrap();
            batches[0].column(0).to_data().validate_full().unwrap();
            assert_eq!(batches[0].column(0).as_struct().column(0).data_type(), &DataType::UInt16);
            let expected = "{id: 1, a.n: 5, a.tags: [x], other_paths: {z: {Bool=true}}}\n\
                            {id: 2, a.n: NULL, a.tags: NULL, other_paths: {a.n: {String=five}}}";
            assert_eq!(show(&batches), expected, "{limits}");
        }
    }
    for wrong in ["a", "a Nullable(Int8)", "SKIP a"] {
        assert!(ReadOptions::default().json_paths(wrong).is_err(), "{wrong}");
    }
}

#[tokio::test]
async fn a_struct_goes_into_a_column_that_declares_other_paths() {
    let db = scratch().await;
    create(&db, "source", "JSON(a UInt8, b DateTime('Asia/Tokyo'), other_paths Bool)").await;
    db.run(r#"INSERT INTO source VALUES (1, '{"a": 1, "b": "2026-01-02 09:00:00", "c": 3, "d": "2026-01-02 00:00:00", "e": 5}')"#).await;
    let copy = async |ty: &str| {
        create(&db, "copy", ty).await;
        let query =
            db.client.query("SELECT * FROM source").read_options(ReadOptions::default().json(JsonLayout::Struct));
        db.client.insert("copy").stream(query.stream().await?).await
    };
    copy("JSON(a String, c Float32, d DateTime('Asia/Tokyo'), SKIP e)").await.unwrap();
    assert_eq!(
        stored(&db, "copy", "doc, dynamicType(doc.b)").await,
        r#"{"a":"1","b":"2026-01-02 09:00:00","c":3,"d":"2026-01-02 09:00:00","other_paths":false}	DateTime('Asia/Tokyo')"#
    );
    copy("String").await.unwrap();
    assert_eq!(stored(&db, "copy", "doc").await, stored(&db, "source", "doc").await);
    assert!(copy("JSON(c UUID)").await.unwrap_err().to_string().contains(r#"path "c""#));
}
