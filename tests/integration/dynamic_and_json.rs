//! Dynamic and JSON in every layout that the server sends, against the server's own text.

use arrowhouse::Client;
use arrowhouse::arrow::array::{Array, AsArray, RecordBatch};
use serde_json::Value;

use crate::support::{Scratch, scratch, show};

const BINARY_TYPES: &str = "setting.output_format_native_encode_types_in_binary_format=1";
const FLATTENED: &str = "setting.output_format_native_use_flattened_dynamic_and_json_serialization=1";
const AS_STRING: &str = "setting.output_format_native_write_json_as_string=1";

/// One value of each kind that a Dynamic keeps in its `other` child.
const OTHER_VALUES: [&str; 32] = [
    "bitNot(toUInt256(0))",
    "toInt128(-5)",
    "1.5::BFloat16",
    "'-0.050'::Decimal(40, 3)",
    "toDate32('1900-01-01')",
    "toDateTime('2106-01-01 12:00:00', 'America/New_York')",
    "toDateTime64('1969-12-31 23:59:59.25', 4, 'Asia/Kathmandu')",
    "'-100:00:01.5'::Time64(2)",
    "toIntervalDay(-3)",
    "toUUID('00112233-4455-6677-8899-aabbccddeeff')",
    "toIPv4('192.0.2.1')",
    "['1:0:2:3:4:5:6:7', '1:0:0:2:3:0:0:4', '::2:3', '::3', '::', '::ffff:1.2.3.4', '::1:0:0']::Array(IPv6)",
    "toFixedString('a', 3)",
    r#"CAST(-1 AS Enum16('"q\\' = -1))"#,
    "toLowCardinality('low')",
    "['0001-01-01', '1850-01-01', '2250-07-01', '9999-07-01']::Array(DateTime64(0, 'Europe/Berlin'))",
    "[]",
    "[NULL]",
    "[nan, -inf, 1e300, -0.25]",
    r"['tab\t/\x01é', NULL]::Array(LowCardinality(Nullable(String)))",
    "tuple()",
    "(1, 'a')",
    "CAST((1, [true]) AS Tuple(`a b` UInt8, c Array(Bool)))",
    "map(1, 'a')",
    "map(true, map(toDate(1), 2))",
    "CAST([(1, 'a')] AS Nested(n UInt8, s String))",
    "[(1.5, 2.5)]::Ring",
    "[1.5, -2.5]::QBit(Float32, 2)",
    "CAST(7 AS SimpleAggregateFunction(sum, UInt64))",
    "[7, 'hi', NULL]::Array(Variant(String, UInt8))",
    "[1::Int8::Dynamic, [toDate(1)]::Dynamic, NULL]",
    r#"'{"a": {"b": [{"c": 1}]}, "t": 2}'::JSON(t UInt8, max_dynamic_paths = 0)"#,
];

const OBJECTS: [&str; 9] = [
    "{}",
    r#"{"a": 1, "b": {"c": "x", "d": [1, null]}, "z": true}"#,
    r#"{"a": "text", "b": {"c": -9223372036854775808}, "big": 18446744073709551615}"#,
    r#"{"a": [{"x": 1, "y": [{"deep": "2020-01-02"}]}, {"x": "s"}], "f": 0.25}"#,
    r#"{"a": [1, "two", [3], {"four": 4}], "at": "2020-01-02 03:04:05.678"}"#,
    r#"{"b-": 1, "b": {"e": {"f": 2}}, "b0": 3, "": {"": 4}}"#,
    r#"{"quote\"\\\n": "\u0001\/é😀", "none": null, "empty": {}, "list": []}"#,
    r#"{"t": {"id": 7, "tags": ["p"], "kind": "on", "pair": {"l": 1, "r": "s"}, "price": 1.25}}"#,
    r#"{"t": {"id": 8, "free": 1, "inner": {"k": [1]}}}"#,
];

/// A client for each layout.
async fn clients(db: &Scratch) -> Vec<(String, Client)> {
    let mut clients = Vec::new();
    let both = format!("{BINARY_TYPES}&{FLATTENED}");
    for options in ["compression=none", "revision=54472", "revision=54483", BINARY_TYPES, FLATTENED, AS_STRING, &both] {
        clients.push((options.to_owned(), Client::connect(db.url("default", options)).await.unwrap()));
    }
    clients
}

async fn read(client: &Client, sql: &str) -> Vec<RecordBatch> {
    let batches = client.query(sql).collect().await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    batches.iter().flat_map(RecordBatch::columns).for_each(|array| array.to_data().validate_full().unwrap());
    batches
}

fn parsed(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"))).collect()
}

#[tokio::test]
async fn dynamic_values_keep_their_type_text_and_bytes() {
    let db = scratch().await;
    let clients = clients(&db).await;
    let rows =
        OTHER_VALUES.iter().enumerate().map(|(id, value)| format!("SELECT {id} AS id, CAST({value} AS Dynamic) AS v"));
    db.run(&format!("CREATE TABLE source ENGINE = Memory AS {}", rows.collect::<Vec<_>>().join(" UNION ALL "))).await;
    let quoted = "SETTINGS output_format_json_quote_denormals = 1";
    let texts =
        parsed(&db.text(&format!("SELECT toJSONString(v) FROM source ORDER BY id {quoted} FORMAT TSVRaw")).await);
    let stored = async |table| db.text(&format!("SELECT dynamicType(v), v FROM {table} ORDER BY id")).await;
    // Small blocks change their types, and a low limit fills the shared variant.
    for (max_types, block_rows) in [(0, 100), (3, 100), (254, 100), (32, 2)] {
        let sql = format!("SELECT id, v::Dynamic(max_types = {max_types}) AS v FROM source ORDER BY id");
        for (layout, client) in &clients {
            let batches = read(client, &format!("{sql} SETTINGS max_block_size = {block_rows}")).await;
            let json = |batch: &RecordBatch| {
                let union = batch.column(1).as_union();
                let text = |row| union.value(row).as_struct().column(1).as_string::<i32>().value(0).to_owned() + "\n";
                (0..union.len()).map(text).collect::<String>()
            };
            let ours = parsed(&batches.iter().map(json).collect::<String>());
            assert_eq!(ours.len(), texts.len());
            ours.iter().zip(&texts).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{layout}: {sql}"));
            db.run("CREATE OR REPLACE TABLE copy AS source").await;
            client.insert("copy").batches(batches).await.unwrap();
            assert_eq!(stored("copy").await, stored("source").await, "{layout}: {sql}");
        }
    }
}

#[tokio::test]
async fn json_text_has_the_servers_content() {
    let db = scratch().await;
    let clients = clients(&db).await;
    let rows = OBJECTS.iter().enumerate().map(|(id, text)| format!("({id}, '{}')", text.replace('\\', r"\\")));
    db.run("CREATE TABLE source (id UInt8, text String) ENGINE = Memory").await;
    db.run(&format!("INSERT INTO source VALUES {}", rows.collect::<Vec<_>>().join(", "))).await;
    let typed = "t.id UInt32, t.tags Array(LowCardinality(String)), t.kind Enum8('off' = 1, 'on' = 2), \
                 t.pair Tuple(l UInt8, r String), t.price Nullable(Decimal(5, 2)), t.inner JSON, SKIP z";
    for parameters in ["", "max_dynamic_paths = 0", "max_dynamic_paths = 3, max_dynamic_types = 1", typed] {
        let value = format!("CAST(text AS JSON({parameters}))");
        let texts =
            parsed(&db.text(&format!("SELECT toJSONString({value}) FROM source ORDER BY id FORMAT TSVRaw")).await);
        assert_eq!(texts.len(), OBJECTS.len());
        for (layout, client) in &clients {
            for block_rows in [1, 2, 100] {
                let sql = format!("SELECT {value} FROM source ORDER BY id SETTINGS max_block_size = {block_rows}");
                assert_eq!(parsed(&show(&read(client, &sql).await)), texts, "{layout}: {sql}");
            }
        }
    }
}

#[tokio::test]
async fn json_text_is_the_same_whether_or_not_all_rows_have_the_same_paths() {
    let object = r#"format('{{"id": {0}, "a": {{"list": {1}, "mixed": {2}}}, "text": "{3}"}}', number,
        range(number % 4), number < 1500 OR number % 3 = 0 ? '1.5' : '"x"', repeat('\\n\\"é', number % 9))"#;
    let sql = |rows| format!("SELECT (number < 3000 ? {object} : '{{\"other\": 1}}')::JSON FROM numbers({rows})");
    for (layout, client) in clients(&scratch().await).await {
        let (alike, unlike) = (show(&read(&client, &sql(3000)).await), show(&read(&client, &sql(3001)).await));
        assert_eq!(alike.lines().count(), 3000);
        assert_eq!(format!("{alike}\n{{\"other\":1}}"), unlike, "{layout}");
    }
}

#[tokio::test]
async fn escaped_dots_stay_inside_their_key() {
    let sql = r#"SELECT '{"a.b": {"c": 1}}'::JSON SETTINGS json_type_escape_dots_in_keys = 1"#;
    assert_eq!(show(&read(&scratch().await.client, sql).await), r#"{"a.b":{"c":1}}"#);
}

#[tokio::test]
async fn logs_and_profile_events_decode_under_binary_type_names() {
    let db = scratch().await;
    let in_url = format!("{BINARY_TYPES}&setting.send_logs_level=trace");
    let in_sql = "SETTINGS output_format_native_encode_types_in_binary_format = 1, send_logs_level = 'trace'";
    for (options, clause) in [(&*in_url, ""), ("", in_sql), ("setting.send_logs_level=trace", in_sql)] {
        let client = Client::connect(db.url("default", options)).await.unwrap();
        let query = client.query(format!("SELECT sum(number) FROM numbers(1000) {clause}"));
        assert_eq!(query.profile_events().execute().await.unwrap().profile_events["SelectedRows"], 1000);
        let error = client.query(format!("SELECT missing {clause}")).execute().await.unwrap_err();
        assert_eq!(error.code(), Some(47), "{error}");
    }
}
