//! Folders, patterns and damaged files.

use std::fs;
use std::path::Path;

use arrowhouse::store::Files;

use super::read;
use crate::support::{Scratch, scratch, show};

async fn with_table() -> Scratch {
    let db = scratch().await;
    let settings = "non_replicated_deduplication_window = 100";
    db.run(&format!(
        "CREATE TABLE t (n UInt64, s String DEFAULT '-') ENGINE = MergeTree ORDER BY n SETTINGS {settings}"
    ))
    .await;
    db
}

async fn write(db: &Scratch, path: &Path, sql: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, db.bytes(sql).await).unwrap();
}

#[tokio::test]
async fn a_folder_gives_its_data_and_a_pattern_what_it_matches() {
    let (db, root) = (with_table().await, tempfile::tempdir().unwrap());
    let folder = root.path().join("data [1]");
    for (name, sql) in [
        ("1.PARQUET", "SELECT 1 AS n, 'a' AS s FORMAT Parquet"),
        ("2.arrow", "SELECT 'b' AS s, 2 AS n FORMAT ArrowStream"),
        ("deep/3.native", "SELECT 3 AS n FORMAT Native"),
        ("deep/4", "SELECT 4 AS n FORMAT Parquet"),
        ("_temporary/5.parquet", "SELECT 5 AS n FORMAT Parquet"),
        ("._1.parquet", "SELECT 'a resource fork'"),
        ("_SUCCESS", "SELECT 1"),
        ("README.md", "SELECT 'notes'"),
        ("manifest.json", "SELECT '{}'"),
    ] {
        write(&db, &folder.join(name), sql).await;
    }
    let files = Files::open([&folder]).await.unwrap();
    assert_eq!(files.skipped().len(), 3, "{:?}", files.skipped());
    // The second round is dropped, and within one round the token does not make the files duplicates.
    for _ in 0..2 {
        assert_eq!(db.client.insert("t").deduplication_token("once").files(&files).await.unwrap().rows, 4);
    }
    assert_eq!(db.text("SELECT * FROM t ORDER BY n").await, "1\ta\n2\tb\n3\t-\n4\t-");
    assert_eq!(show(&read(&folder).await.unwrap()), "1\ta\n2\tb\n3\tNULL\n4\tNULL");
    assert_eq!(show(&read(root.path().join("**/[13].*")).await.unwrap()), "1\ta\n3\tNULL");
    assert!(read(root.path().join("*.nothing")).await.unwrap_err().to_string().contains("*.nothing: there is no"));

    write(&db, &folder.join("6.native"), "SELECT 'six' AS n FORMAT Native").await;
    assert!(read(&folder).await.unwrap_err().to_string().contains("6.native: column `n` is Utf8"));
    fs::remove_file(folder.join("6.native")).unwrap();
    write(&db, &folder.join("7.csv"), "SELECT 7 AS n FORMAT CSVWithNames").await;
    write(&db, &folder.join("8.tsv"), "SELECT 8 AS n FORMAT TSVWithNames").await;
    assert_eq!(show(&read(&folder).await.unwrap()), "1\ta\n2\tb\n7\tNULL\n3\tNULL\n4\tNULL");
}

#[tokio::test]
async fn folder_names_give_the_columns_of_a_partitioned_dataset() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for (path, n) in
        [("day=2026-01-01/code=007/k=-1", 1), ("day=2026-01-02/code=a%2Fb/k=__HIVE_DEFAULT_PARTITION__", 2)]
    {
        write(&db, &folder.path().join(path).join("0.parquet"), &format!("SELECT {n} AS n FORMAT Parquet")).await;
    }
    let files = Files::open([folder.path()]).await.unwrap();
    db.client.create_table("t", files.schema()).execute().await.unwrap();
    db.client.insert("t").files(&files).await.unwrap();
    assert_eq!(db.text("SELECT * FROM t ORDER BY n").await, "1\t2026-01-01\t007\t-1\n2\t2026-01-02\ta/b\t\\N");
    assert_eq!(
        db.text("SELECT any(toTypeName((day, code, k))) FROM t").await,
        "Tuple(Date32, String, Nullable(Int64))"
    );
}

#[tokio::test]
async fn a_damaged_file_is_named_with_what_was_loaded() {
    let (db, folder) = (with_table().await, tempfile::tempdir().unwrap());
    let rows = "SELECT number AS n FROM numbers(100) SETTINGS max_block_size = 10 FORMAT Native";
    for name in ["a", "b", "c"] {
        write(&db, &folder.path().join(format!("{name}.native")), rows).await;
    }
    let whole = db.bytes(rows).await;
    fs::write(folder.path().join("b.native"), &whole[..whole.len() - 7]).unwrap();
    let files = Files::open([folder.path()]).await.unwrap().concurrency(1);
    let error = db.client.insert("t").files(&files).await.unwrap_err();
    let (text, first) = (error.to_string(), folder.path().join("a.native"));
    assert!(text.contains("b.native: ") && text.contains("ends in the middle"), "{text}");
    assert!(text.ends_with(&format!("already loaded: 100 rows from {}", first.display())), "{text}");
    assert!(error.may_have_taken_effect());
    assert_eq!(db.text("SELECT count() FROM t").await, "100");
}

#[tokio::test]
async fn a_cut_file_is_an_error_and_a_changed_byte_never_a_crash() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let sql = "SELECT number AS n, toLowCardinality(toString(n)) AS l, range(n) AS a FROM numbers(5)";
    let mut random = fastrand::Rng::with_seed(1);
    for (extension, theirs) in [
        ("parquet", ""),
        ("arrow", "Arrow"),
        ("arrows", "ArrowStream"),
        ("native", ""),
        ("native.zst", ""),
        ("native.lz4", ""),
    ] {
        let file = folder.path().join(format!("hurt.{extension}"));
        match theirs {
            "" => drop(db.client.query(sql).export(&file).await.unwrap()),
            // The server compresses Arrow's buffers.
            format => write(&db, &file, &format!("{sql} FORMAT {format}")).await,
        }
        let whole = fs::read(&file).unwrap();
        for round in 0..400 {
            let mut bytes = whole.clone();
            match round % 4 {
                0 => bytes.truncate(random.usize(1..whole.len())),
                _ => bytes[random.usize(..whole.len())] ^= 1 << random.u8(..8),
            }
            fs::write(&file, &bytes).unwrap();
            match read(&file).await {
                Ok(_) => assert_eq!(bytes.len(), whole.len(), "{extension}"),
                Err(error) => assert!(error.to_string().contains("hurt."), "{error}"),
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_parquet_file_keeps_its_order_on_several_cores_and_damage_is_noticed() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let sql = "SELECT number AS n, hex(MD5(toString(n))) AS s, (n, [n % 3]) AS t, toLowCardinality(toString(n % 9)) AS l \
        FROM numbers(200000) SETTINGS max_threads = 1, output_format_parquet_row_group_size = 70000";
    let mut bytes = db.bytes(&format!("{sql} FORMAT Parquet")).await;
    db.run(&format!("CREATE TABLE t ENGINE = Log EMPTY AS {sql}")).await;
    db.client.insert("t").import(super::put(folder.path().join("a.parquet"), &bytes)).await.unwrap();
    assert!(db.text("SELECT * FROM t SETTINGS max_threads = 1").await == db.text(sql).await);

    let middle = bytes.len() / 2;
    bytes[middle..middle + 1000].fill(0);
    super::assert_says(
        super::read(super::put(folder.path().join("b.parquet"), &bytes)).await,
        &["b.parquet", "damaged"],
    );
}
