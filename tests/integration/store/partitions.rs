//! Exports into Hive-style folders.

use std::fs;

use arrowhouse::Replace;
use arrowhouse::store::{Export, Files, Format};

use super::seaweed::Seaweed;
use super::{assert_says, fingerprint, names_in, put, read};
use crate::support::{Scratch, on_each_release, scratch, show};

const TEXTS: &str = r"['a/b', '../c', '..', 'NULL', 'null', '', NULL, '__HIVE_DEFAULT_PARTITION__', 'é %41=*', ' 007 ', '\\N', 'a\\b\n\0', 'x.csv']";

on_each_release!(keys_of_any_type_load_back_equal);

async fn keys_of_any_type_load_back_equal(db: Scratch) {
    let text = format!("{TEXTS}[number % 13 + 1]");
    let keys = [
        (text.as_str(), "", Format::Parquet),
        (&format!("toLowCardinality({text})"), "", Format::Csv),
        (&text, "strings=view", Format::ArrowStream),
        (r"['\xFF', '\xFE', '\\'][number % 3 + 1]", "strings=binary", Format::NativeZstd),
        (r"toFixedString(['\xFF', 'ab', '\\'][number % 3 + 1], 2)", "", Format::Parquet),
        ("if(number = 3, NULL, toDate32('1969-12-30') + number % 4)", "", Format::ArrowFile),
        // The clocks go back, so two of these show the same time.
        ("toDateTime64(1761438600.25 + number % 3 * 3600, 2, 'Europe/Berlin')", "", Format::Parquet),
        ("[0.1, -0., 0., 1e300, inf][number % 5 + 1]", "", Format::JsonLines),
        ("toDecimal64(number % 3, 2) - 1", "", Format::Parquet),
        ("toInt256(number % 3) - 1", "", Format::Parquet),
        ("number % 2 = 0 ? true : false", "", Format::Tsv),
        ("reinterpretAsUUID(number % 3)", "", Format::Parquet),
        ("toIPv4(toUInt32(number % 3))", "", Format::Parquet),
        ("CAST(number % 2, 'Enum8(''1'' = 0, ''a b'' = 1)')", "", Format::Parquet),
    ];
    for (key, options, format) in keys {
        let select =
            format!("SELECT {key} AS `_k/=`, number AS n, [toLowCardinality(toString(n))] AS a FROM numbers(40)");
        db.run(&format!("CREATE OR REPLACE TABLE original ENGINE = Memory AS {select}")).await;
        db.run("CREATE OR REPLACE TABLE t AS original").await;
        let (folder, client) =
            (tempfile::tempdir().unwrap(), arrowhouse::Client::connect(db.url("default", options)).await);
        let export = Export::to(folder.path().join("set")).format(format).partition_by(["_k/="]);
        export.query(client.unwrap().query("SELECT * FROM original")).await.unwrap();
        assert_eq!(names_in(folder.path()), ["set"]);
        db.client.insert("t").import(folder.path().join("set")).await.unwrap_or_else(|error| panic!("{key}: {error}"));
        assert_eq!(fingerprint(&db, "t").await, fingerprint(&db, "original").await, "{key}");
    }
}

#[tokio::test]
async fn a_repeat_replaces_its_partitions_and_a_failure_nothing() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let export = Export::to(folder.path()).format(Format::Csv).partition_by(["k"]).replace(Replace::Partitions);
    let rows =
        |from: &str| db.client.query(format!("SELECT ['a b', 'c'][number % 2 + 1] AS k, number AS n FROM {from}"));
    assert!(export.clone().file_bytes(20).query(rows("numbers(40)")).await.unwrap().files.len() > 4);
    // Another writer spells the same partition in its own way.
    put(folder.path().join("k=a b/theirs.csv"), "n\n99\n");
    put(folder.path().join("k=a%20b/_SUCCESS"), "");
    let before = show(&read(folder.path()).await.unwrap());
    let failing = rows("numbers(300000) WHERE NOT throwIf(number = 250000)");
    assert_eq!(export.clone().query(failing).await.unwrap_err().code(), Some(395));
    assert_eq!(export.clone().query(rows("numbers(0)")).await.unwrap().files, [""; 0]);
    assert_eq!(show(&read(folder.path()).await.unwrap()), before);

    export.query(rows("numbers(100, 1)")).await.unwrap();
    assert_eq!(names_in(&folder.path().join("k=a%20b")), ["_SUCCESS", "part-00001.csv"]);
    let kept = before.lines().filter(|line| line.ends_with("\tc"));
    assert_eq!(
        show(&read(folder.path()).await.unwrap()),
        ["100\ta b"].into_iter().chain(kept).collect::<Vec<_>>().join("\n")
    );
}

#[tokio::test]
async fn a_result_larger_than_memory_has_one_file_in_each_partition() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let columns = "number % 50 AS k, number AS n, repeat(toString(n), 400) AS s, toLowCardinality(toString(n % 7)) AS l, \
        map('a', [n]) AS m, if(n % 2, n::Variant(UInt64, String), NULL) AS v, tuple() AS e";
    db.run(&format!("CREATE TABLE original ENGINE = Memory AS SELECT {columns} FROM numbers(40000)")).await;
    db.run("CREATE TABLE t AS original").await;
    let export = Export::to(folder.path().join("set.native.lz4/")).partition_by(["k"]);
    let summary = export.query(db.client.query("SELECT * FROM original")).await.unwrap();
    assert!(summary.files.len() == 50 && summary.files[0].ends_with("k=0/part-00001.native.lz4"), "{summary:?}");
    db.client.insert("t").import(folder.path()).await.unwrap();
    assert_eq!(fingerprint(&db, "t").await, fingerprint(&db, "original").await);
}

#[tokio::test]
async fn what_cannot_load_back_is_refused() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let export = async |name: &str, keys: &[&str]| {
        let query = db.client.query("SELECT 'a' AS k, [1] AS list, repeat('/', 90) AS long");
        Export::to(folder.path().join(name)).partition_by(keys.iter().copied()).query(query).await
    };
    assert_says(export("set", &["K"]).await, &["`K`", "k, list, long"]);
    assert_says(export("set", &["k", "k"]).await, &["twice"]);
    assert_says(export("set", &["list"]).await, &["`list`", "nested"]);
    assert_says(export("set", &["k", "long"]).await, &["`long`", "255 bytes"]);
    assert_says(
        Export::to(folder.path()).partition_by(["k"]).query(db.client.query("SELECT 1 AS k")).await,
        &["every column"],
    );
    assert_says(Export::to("set").partition_by(["k"]).format(Format::Table).check(), &["cannot be read"]);
    assert_eq!(names_in(folder.path()), [""; 0]);
    for (name, file, says) in [
        ("file", "file", "this is a file"),
        ("flat", "flat/a.parquet", "not partitioned by k"),
        ("deep", "deep/k=a/j=1/a.parquet", "not partitioned by k"),
        ("delta", "delta/_delta_log/0.json", "does not write into"),
    ] {
        let file = put(folder.path().join(file), "earlier");
        assert_says(export(name, &["k"]).await, &[says]);
        assert_eq!(fs::read_to_string(file).unwrap(), "earlier");
    }
    // The link stands for a file system that ignores the letter case.
    #[cfg(target_os = "linux")]
    {
        let file = put(folder.path().join("case/k=A/part-00001.parquet"), "earlier");
        std::os::unix::fs::symlink("k=A", folder.path().join("case/k=a")).unwrap();
        assert_says(export("case", &["k"]).await, &["takes the folder for"]);
        assert_eq!(names_in(file.parent().unwrap()), ["part-00001.parquet"]);
    }
}

#[tokio::test]
async fn an_export_that_is_dropped_while_it_writes_leaves_nothing() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let query = db.client.query("SELECT number AS k, 1 AS n FROM numbers(1000)");
    let has_begun = async {
        while !folder.path().join("set/k=1").exists() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        _ = Export::to(folder.path().join("set")).partition_by(["k"]).query(query) => panic!("it ended"),
        () = has_begun => {}
    }
    assert_eq!(names_in(folder.path()), [""; 0]);
}

#[tokio::test]
async fn partitions_in_s3_are_replaced_too() {
    let (db, s3) = (scratch().await, Seaweed::start());
    let select = |count| format!("SELECT {TEXTS}[number % 13 + 1] AS k, number AS n FROM numbers({count})");
    let export = Export::to(s3.location("set")).format(Format::Csv).partition_by(["k"]).replace(Replace::Partitions);
    assert!(export.clone().file_bytes(10).query(db.client.query(select(70))).await.unwrap().files.len() > 13);
    export.query(db.client.query(select(26))).await.unwrap();
    db.run("CREATE TABLE t (k Nullable(String), n UInt64) ENGINE = Memory").await;
    db.client.insert("t").files(&Files::open([s3.location("set")]).await.unwrap()).await.unwrap();
    assert_eq!(db.text("SELECT * FROM t ORDER BY n").await, db.text(&select(26)).await);
}
