//! Values that pass through JSON text on their way back into a table.

use arrowhouse::Client;

use crate::support::{Scratch, on_each_release, scratch, shown};

on_each_release!(members_come_back_as_they_were);

/// Types, with values that their plain text would not tell from others.
pub const AMBIGUOUS: [(&str, &str); 6] = [
    ("Dynamic", "nan | inf | -inf | 1.5 | 'nan' | '-inf' | NULL | [toNullable(inf), NULL]"),
    ("Variant(Float64, String)", "nan | -inf | 'inf' | NULL"),
    ("Variant(Array(Float32), Map(Float64, UInt8))", "[nan, -inf]::Array(Float32) | map(inf, 1)"),
    ("Variant(FixedString(3), UInt8)", r"toFixedString('a\\b', 3) | 7"),
    (
        "Variant(Date, DateTime('UTC'), IPv6, String)",
        "toDate(1) | toIPv6('::1') | toDateTime(1, 'UTC') | '1970-01-02'::Variant(String) | '1.2.3.4'::Variant(String) \
         | '1970-01-01T00:00:01Z'::Variant(String)",
    ),
    // The clocks of Berlin show 02:30 at both.
    (
        "Variant(DateTime('Europe/Berlin'), String)",
        "toDateTime(1729989000, 'Europe/Berlin') | toDateTime(1729992600, 'Europe/Berlin')",
    ),
];

const EXPERIMENTAL: &str = "setting.allow_experimental_variant_type=1&setting.allow_experimental_dynamic_type=1\
&setting.allow_suspicious_variant_types=1";

/// Makes the table `source` with these values, and the empty table `copy`.
pub async fn tables(db: &Scratch, ty: &str, values: &str) {
    let client = Client::connect(db.url("default", EXPERIMENTAL)).await.unwrap();
    let rows = values.split(" | ").zip(0..).map(|(value, id)| format!("SELECT {id} AS id, CAST({value} AS {ty}) AS v"));
    let rows = rows.collect::<Vec<_>>().join(" UNION ALL ");
    for sql in
        [&format!("CREATE OR REPLACE TABLE source ENGINE = Memory AS {rows}"), "CREATE OR REPLACE TABLE copy AS source"]
    {
        client.query(sql).execute().await.unwrap();
    }
}

/// Compares the binary values, which have their types, and empties `copy`.
pub async fn assert_copied(db: &Scratch, way: &str) {
    let stored =
        async |table| db.text(&format!("SELECT v, hex(formatRow('RowBinary', v)) FROM {table} ORDER BY id")).await;
    assert_eq!(stored("copy").await, stored("source").await, "{way}");
    db.run("TRUNCATE TABLE copy").await;
}

async fn members_come_back_as_they_were(db: Scratch) {
    let client = Client::connect(db.url("default", &format!("portable=true&{EXPERIMENTAL}"))).await.unwrap();
    for (ty, values) in AMBIGUOUS {
        tables(&db, ty, values).await;
        client.insert("copy").stream(client.query("SELECT * FROM source").stream().await.unwrap()).await.unwrap();
        assert_copied(&db, ty).await;
    }
}

#[cfg(feature = "cli-lite")]
#[tokio::test]
async fn members_come_back_from_files_and_a_plain_nan_stays_a_string() {
    use crate::command::{Outcome, arrowhouse};
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let path = |name: &str| folder.path().join(name).display().to_string();
    let run =
        |args: &[&str]| arrowhouse(&db, args).output().map(|done| assert!(done.status.success(), "{done:?}")).unwrap();
    for (at, (ty, values)) in AMBIGUOUS.into_iter().enumerate() {
        tables(&db, ty, values).await;
        for format in ["jsonl", "csv", "tsv", "parquet"] {
            let file = path(&format!("{at}.{format}"));
            run(&["query", "SELECT * FROM source", "--output", &file]);
            run(&["insert", "copy", &file]);
            assert_copied(&db, &file).await;
        }
    }
    let line = arrowhouse(&db, &["query", "SELECT nan AS f, nan::Dynamic AS d", "--format", "jsonl"]).text();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap(), serde_json::json!({"f": "nan", "d": "nan"}));

    tables(&db, "Dynamic", "'nan' | NULL").await;
    std::fs::write(path("plain.jsonl"), "{\"id\":0,\"v\":\"nan\"}\n{\"id\":1,\"v\":null}\n").unwrap();
    run(&["insert", "copy", &path("plain.jsonl")]);
    assert_copied(&db, "plain").await;
}

#[tokio::test]
async fn a_json_column_takes_back_nan_at_any_path() {
    let db = scratch().await;
    let client = db.client_of("default").await;
    let ty = "JSON(a Float64, b.c Array(Nullable(Float32)), t DateTime('Europe/Berlin'))";
    let object = r#"'{"a": "nan", "b": {"c": ["-inf", null]}, "s": "inf", "t": "2024-10-27T01:30:00Z"}'"#;
    tables(&db, ty, object).await;
    let source = async || client.query("SELECT * FROM source").stream().await.unwrap();
    client.insert("copy").stream(source().await).await.unwrap();
    let stored = db.text("SELECT v.a, v.b.c, v.s, dynamicType(v.s), toUInt32(v.t) FROM copy").await;
    assert_eq!(stored, "nan\t[-inf,NULL]\tinf\tString\t1729992600");
    assert_eq!(shown(client.query(r#"SELECT '{"a": "inf"}'::JSON(a Float64)"#)).await, r#"{"a":"in\u0066"}"#);

    db.run("CREATE TABLE untyped (id UInt8, v JSON) ENGINE = Memory").await;
    client.insert("untyped").stream(source().await).await.unwrap();
    assert_eq!(db.text("SELECT v.a, dynamicType(v.a), v.b.c FROM untyped").await, "nan\tFloat64\t[-inf,NULL]");
}

#[tokio::test]
async fn a_value_goes_into_the_member_that_is_its_own_type() {
    let db = scratch().await;
    let portable = Client::connect(db.url("default", "portable=true")).await.unwrap();
    for (ty, value, member) in [
        ("Variant(Array(Date), Array(UInt64))", "[19000]", "Array(UInt64)"),
        ("Variant(Array(Float64), Array(Int64))", "[1]", "Array(Int64)"),
        ("Variant(Array(Int64), Array(String))", "['1']", "Array(String)"),
        ("Variant(Map(String, Date), Map(String, UInt64))", "map('a', toUInt32(7))", "Map(String, UInt64)"),
        ("Variant(Date, DateTime)", "toDateTime64('2026-01-02 00:00:00', 0)", "DateTime"),
    ] {
        tables(&db, ty, "NULL").await;
        for (client, source) in [(&db.client, "_"), (&db.client, "_::Dynamic"), (&portable, "_::Dynamic")] {
            let source = client.query(format!("SELECT {} AS v", source.replace('_', &format!("materialize({value})"))));
            client.insert("copy").stream(source.stream().await.unwrap()).await.unwrap();
        }
        assert_eq!(db.text("SELECT DISTINCT variantType(v) FROM copy").await, member, "{ty}");
    }
    for (ty, value) in [("Variant(Array(Date), String)", "[19000]"), ("Variant(String, UInt8)", "true")] {
        tables(&db, ty, "NULL").await;
        let source = db.client.query(format!("SELECT {value} AS v")).stream().await.unwrap();
        assert!(db.client.insert("copy").stream(source).await.unwrap_err().to_string().contains(ty));
    }
}

#[cfg(feature = "store")]
#[tokio::test]
async fn a_cell_that_no_other_member_holds_goes_into_the_string() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    tables(&db, "Variant(Date, Float64, String)", "NULL").await;
    let file = folder.path().join("a.csv");
    std::fs::write(&file, "id,v\n0,1.5\n1,9007199254740993\n2,true\n3,\"[1, 2]\"\n4,red\n").unwrap();
    db.client.insert("copy").import(&file).await.unwrap();
    let stored = db.text("SELECT v, variantType(v) FROM copy ORDER BY id").await;
    assert_eq!(stored, "1.5\tFloat64\n9007199254740993\tString\ntrue\tString\n[1, 2]\tString\nred\tString");
}
