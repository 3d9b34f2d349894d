//! CSV, TSV and JSON Lines, as people and programs write them.

use std::io::Cursor;

use arrowhouse::store::{FileOptions, Files, Format, Reader};
use futures::TryStreamExt;

use super::{assert_says, fingerprint, put, read, rows, table};
use crate::support::{Scratch, scratch, show};

const SALES: &str = "zip String, amount Decimal(20, 2), day Date, paid Bool, note Nullable(String)";
const CLEAN: &str = "zip,amount,day,paid,note\n00123,12345678901234567.89,2026-07-13,true,\n";

fn usual() -> FileOptions {
    FileOptions::default()
}

pub(super) async fn load(
    db: &Scratch,
    columns: &str,
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: FileOptions,
) -> arrowhouse::Result<String> {
    let (folder, insert) = (tempfile::tempdir().unwrap(), db.client.insert("t"));
    table(db, columns).await;
    let files = Files::open_as([put(folder.path().join(name), bytes)], options.for_insert(&insert).await?).await?;
    insert.files(&files).await?;
    Ok(rows(db).await)
}

#[tokio::test]
async fn each_way_of_saving_a_file_gives_the_same_row() {
    let db = scratch().await;
    let object = r#"{"paid": true, "ZIP": "00123", "amount": 12345678901234567.89, "day": "2026-07-13"}"#;
    let utf16: Vec<_> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, Vec<u8>); 15] = [
        ("a.csv", CLEAN.into()),
        ("a.csv", "Note, PAID ,day,amount,zip\n,yes,13 Jul 2026,\"12,345,678,901,234,567.89\",00123".into()),
        ("A.CSV", format!("\u{feff}{},,,,\r\n\r\n", CLEAN.replace('\n', "\r\n")).into()),
        ("a.csv", "zip;amount;day;paid;note\n00123;12345678901234567,89;13.07.2026;TRUE;\n".into()),
        ("a.csv", format!("Sales,,,,\n\n{CLEAN}").into()),
        ("a.csv", CLEAN.replace("2026-07-13", "7/13/2026").replace(",\n", ",\\N\n").into()),
        ("a.csv", CLEAN.replace(',', "\t").into()),
        ("a.csv", utf16),
        ("a.csv.zst", zstd::encode_all(CLEAN.as_bytes(), 0).unwrap()),
        ("a.tsv", CLEAN.replace(",\n", ",\\N\n").replace(',', "\t").into()),
        ("a.jsonl", format!("\n{object}\r\n\n").into()),
        ("a.json", format!("[\n{}\n]\n", object.replace(", ", ",\n  ")).into()),
        ("a.tsv", CLEAN.into()),
        ("a.csv", "day, zip, amount, paid, note\n2026-07-13, 00123,\"12345678901234567.89\", true, \n".into()),
        ("a.txt", CLEAN.into()),
    ];
    for (name, bytes) in cases {
        let stored = load(&db, SALES, name, &bytes, usual()).await.unwrap();
        assert_eq!(stored, "00123\t12345678901234567.89\t2026-07-13\ttrue\t\\N", "{}", String::from_utf8_lossy(&bytes));
    }
}

#[tokio::test]
async fn what_is_ambiguous_is_refused_with_the_option_that_settles_it() {
    let db = scratch().await;
    for (columns, bytes, option, options, stored) in [
        ("d Date", &b"d\n01/07/2026\n"[..], "date_format", usual().date_format("DD/MM/YYYY"), "2026-07-01"),
        ("n Float64, s String", b"n;s\n1,234;x\n", "decimal_comma", usual().decimal_comma(true), "1.234\tx"),
        ("n Int8, s String", b"1,x\n", "header(false)", usual().header(false), "1\tx"),
        ("n Int8, s String", b"n~s\n1~x\n", "delimiter", usual().delimiter('~'), "1\tx"),
        ("n Int8, s String", b"Sales,2026\nn,s\n1,x\n", "skip_rows", usual().skip_rows(1), "1\tx"),
        ("s String", b"s\ncaf\xe9\n", "encoding", usual().encoding("windows-1252"), "café"),
    ] {
        assert_says(load(&db, columns, "a.csv", bytes, usual()).await, &[&format!("the option {option}")]);
        assert_eq!(rows(&db).await, "");
        assert_eq!(load(&db, columns, "a.csv", bytes, options).await.unwrap(), stored);
    }
}

#[tokio::test]
async fn an_error_names_the_file_the_line_the_column_and_the_value() {
    let db = scratch().await;
    for (name, text, line) in [
        ("a.csv", "s,n\n\"x\ny\",1\nz,many\n", "line 4"),
        ("a.tsv", "s\tn\nz\tmany\n", "line 2"),
        ("a.jsonl", "{\"n\":1}\n\n{\"n\":\"many\"}\n", "line 3"),
    ] {
        assert_says(load(&db, "s String, n Int8", name, text, usual()).await, &[name, line, "`n`", "many"]);
    }
    for (ty, value, cause) in [
        ("Int8", "128", "range"),
        ("Decimal(9, 2)", "1.2345", "lose digits"),
        ("Date", "2026-02-30", "not a value"),
        ("DateTime", "2026-07-01 12:00:00.5", "the option truncate_time"),
        ("Int8", "\\N", "the option null_as_default"),
    ] {
        assert_says(load(&db, &format!("v {ty}"), "a.csv", format!("v\n{value}\n"), usual()).await, &[cause]);
    }
}

#[tokio::test]
async fn a_missing_key_takes_its_default_and_only_a_bare_cell_is_null() {
    let db = scratch().await;
    let objects = "{\"n\":1}\n{\"n\":2,\"s\":null}\n{\"n\":3,\"s\":\"\"}\n";
    let columns = "n Int8, s Nullable(String) DEFAULT toString(n * 2)";
    assert_eq!(load(&db, columns, "a.jsonl", objects, usual()).await.unwrap(), "1\t2\n2\t\\N\n3\t");
    let cells = "n,s\n1,\n2,\"\"\n3,\\N\n4,\"\\N\"\n";
    assert_eq!(load(&db, columns, "a.csv", cells, usual()).await.unwrap(), "1\t\\N\n2\t\n3\t\\N\n4\t\\\\N");
}

#[tokio::test]
async fn inferred_types_lose_nothing() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let early = "1,1,1,1.5,2026-07-01\n".repeat(60_000);
    let text = format!("zip,wide,exact,float,day\n{early}007,18446744073709551615,12345678901234567.89,2,\n");
    let files = Files::open([put(folder.path().join("a.csv"), text)]).await.unwrap();
    db.client.create_table("t", files.schema()).execute().await.unwrap();
    db.client.insert("t").files(&files).await.unwrap();
    assert_eq!(
        db.text("SELECT *, toTypeName(tuple(*)) FROM t WHERE zip != '1'").await,
        "007\t18446744073709551615\t12345678901234567.89\t2\t\\N\t\
         Tuple(String, UInt64, Decimal(38, 2), Float64, Nullable(Date32))"
    );
}

#[tokio::test]
async fn a_new_table_takes_objects_that_omit_a_list() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let objects = "{\"n\":1,\"tags\":[\"x\"]}\n{\"n\":2}\n";
    let files = Files::open([put(folder.path().join("a.jsonl"), objects)]).await.unwrap();
    db.client.create_table("t", files.schema()).execute().await.unwrap();
    db.client.insert("t").files(&files).await.unwrap();
    assert_eq!(rows(&db).await, "1\t['x']\n2\t[]");
}

#[tokio::test]
async fn a_late_row_on_a_pipe_says_how_to_name_the_type() {
    let text = format!("n,s\n{}007,x\n", format!("1,{}\n", "x".repeat(1 << 20)).repeat(17));
    let last = async |options: FileOptions| {
        let reader = Reader::open("pipe", Cursor::new(text.clone()), options.input_format(Format::Csv)).await?;
        let batch = reader.try_collect::<Vec<_>>().await?.pop().unwrap();
        Ok(show(&[batch.slice(batch.num_rows() - 1, 1)]))
    };
    assert_says(last(usual()).await, &["line 19", "007", "the option column_type"]);
    assert_eq!(last(usual().column_type("n", "String")).await.unwrap(), "007\tx");
}

#[tokio::test]
async fn files_match_by_their_own_headers() {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path().join("a.csv"), "sold,returned\n10,1\n");
    put(folder.path().join("b.csv"), "returned,sold\n2,20.5\n");
    assert_eq!(show(&read(folder.path()).await.unwrap()), "10.0\t1\n20.5\t2");
}

#[tokio::test]
async fn our_text_and_the_servers_load_back_equal() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let columns = "n UInt64, s Nullable(String), t DateTime64(3, 'Asia/Tokyo'), d Date, u UUID, ip IPv6, w Int256, \
        e Enum8('a' = 1, 'b' = 5), l LowCardinality(String), a Array(Array(Nullable(String))), m Map(String, Date), \
        p Tuple(x Int8, y String), c Decimal(38, 4), b Bool, x Nested(k Int8, v String)";
    table(&db, columns).await;
    db.run("CREATE TABLE original AS t").await;
    db.run("INSERT INTO original SELECT * FROM generateRandom(1, 20, 3) LIMIT 100").await;
    db.run(r#"INSERT INTO original (s, l, a) VALUES ('\\N', '"\t\r\n\\', [['\'"\\\n', NULL]]), ('', ' ', [[]])"#).await;
    let mut files = Vec::new();
    for name in ["a.csv", "a.tsv", "a.jsonl", "a.csv.gz", "a.tsv.zst", "a.jsonl.bz2", "a.csv.xz", "a.csv.lz4"] {
        db.client.query("SELECT * FROM original").export(folder.path().join(name)).await.unwrap();
        files.push(folder.path().join(name));
    }
    for format in ["CSVWithNames.csv", "TSVWithNames.tsv", "TSVWithNamesAndTypes.tsv", "JSONEachRow.jsonl"] {
        let sql = format!("SELECT * FROM original FORMAT {}", format.split_once('.').unwrap().0);
        files.push(put(folder.path().join(format), db.bytes(&sql).await));
    }
    for file in files {
        db.run("TRUNCATE TABLE t").await;
        db.client.insert("t").import(&file).await.unwrap();
        assert_eq!(fingerprint(&db, "t").await, fingerprint(&db, "original").await, "{file:?}");
    }
}

#[tokio::test]
async fn without_a_table_a_file_shows_its_own_syntax() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name, text| put(folder.path().join(name), text);
    let python = "{\"v\": 1.5}\n{\"v\": -Infinity}\n{\"v\": NaN}\n";
    assert_eq!(show(&read(file("a.jsonl", python)).await.unwrap()), "1.5\n-inf\nNaN");
    assert_eq!(show(&read(file("a.tsv", "f(a, b)\nx,y\n")).await.unwrap()), "x,y");
    assert_says(read(file("a.tsv", "a,b\nx,y\n")).await, &["the option delimiter"]);
}
