//! Files appear whole or not at all.

use std::fs;

use arrowhouse::ErrorKind;
use arrowhouse::store::{Export, Format};
use futures::{StreamExt, stream};
use parquet::basic::Encoding;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};

use super::{fingerprint, names_in, read};
use crate::support::{LONG_TERM, NEWEST, http, numbers, scratch, scratch_on, server_of, show};

const FAILING: &str = "SELECT number, throwIf(number = 250000) FROM numbers(300000)";

#[tokio::test]
async fn an_export_and_an_import_can_be_tasks_of_their_own() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let (path, query) = (folder.path().join("a.parquet"), db.client.query("SELECT 1 AS n"));
    assert_eq!(tokio::spawn(query.export(path.clone())).await.unwrap().unwrap().rows, 1);
    db.client.query("CREATE TABLE t (n UInt8) ENGINE = Memory").execute().await.unwrap();
    assert_eq!(tokio::spawn(db.client.insert("t").import(path)).await.unwrap().unwrap().rows, 1);
}

#[tokio::test]
async fn a_failed_export_leaves_everything_as_it_was() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for name in ["a.native", "a-00001.native"] {
        fs::write(folder.path().join(name), "earlier").unwrap();
    }
    let export = Export::to(folder.path().join("a.native"));
    for export in [export.clone(), export.file_bytes(100_000)] {
        assert_eq!(export.query(db.client.query(FAILING)).await.unwrap_err().code(), Some(395));
    }
    assert_eq!(names_in(folder.path()), ["a-00001.native", "a.native"]);
    for name in names_in(folder.path()) {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), "earlier");
    }
}

#[tokio::test]
async fn a_dropped_export_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let batches = stream::iter([arrowhouse::Result::<_>::Ok(numbers(0..10))]).chain(stream::pending());
    let has_begun = async {
        while names_in(folder.path()).is_empty() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        _ = Export::to(folder.path().join("a.csv")).stream(numbers(0..0).schema(), batches) => panic!("it ended"),
        () = has_begun => assert!(names_in(folder.path()).iter().all(|name| name.starts_with('.'))),
    }
    assert_eq!(names_in(folder.path()), [""; 0]);
}

#[tokio::test]
async fn files_have_about_the_given_size_and_replace_a_longer_export() {
    const SIZE: u64 = 100_000;
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let rows =
        |count| db.client.query(format!("SELECT number AS n, toString(cityHash64(n)) AS s FROM numbers({count})"));
    for extension in ["parquet", "arrow", "native.zst", "csv"] {
        let folder = folder.path().join(extension);
        let export = Export::to(folder.join(format!("part.{extension}"))).file_bytes(SIZE);
        let long = export.clone().query(rows(70_000)).await.unwrap();
        let sizes: Vec<_> = long.files.iter().map(|file| fs::metadata(file).unwrap().len()).collect();
        assert!(sizes[..sizes.len() - 1].iter().all(|size| size.abs_diff(SIZE) <= SIZE / 5), "{extension}: {sizes:?}");
        assert_eq!((long.rows, long.bytes), (70_000, sizes.iter().sum()));
        let short = export.query(rows(20_000)).await.unwrap();
        assert!(short.files.len() > 1 && short.files[1].ends_with(&format!("part-00002.{extension}")), "{short:?}");
        assert_eq!(names_in(&folder).len(), short.files.len());
        if extension != "csv" {
            assert!(show(&read(&folder).await.unwrap()) == show(&rows(20_000).collect().await.unwrap()), "{extension}");
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_replaced_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let (file, link) = (folder.path().join("file"), folder.path().join("link"));
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    Export::to(&link).format(Format::Csv).query(db.client.query("SELECT 1 AS n")).await.unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "n\n1\n");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_name_that_cannot_work_is_refused_before_any_query() {
    for (name, says) in [("a.txt", "names no format"), ("a.parquet.gz", "compress"), ("ftp://host/a.csv", "s3://")] {
        let error = Export::to(name).check().unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(says), "{error}");
    }
}

#[tokio::test]
async fn files_keep_their_size_when_rows_grow_or_stop_compressing() {
    const SIZE: u64 = 100_000;
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let grown = "if(number < 20000, '', base64Encode(randomString(1500)))";
    let values = [
        grown.to_owned(),
        format!("[{grown}]"),
        format!("toLowCardinality({grown})"),
        format!("[toLowCardinality({grown})]"),
        format!("CAST({grown}, 'Variant(String, UInt8)')"),
        "if(number < 20000, repeat('a', 2000), base64Encode(randomString(1500)))".to_owned(),
    ];
    for (value, extension) in
        values.iter().flat_map(|value| ["parquet", "arrows", "native.zst", "csv"].map(|it| (value, it)))
    {
        let query = db.client.query(format!("SELECT {value} AS v FROM numbers(19000, 1300)"));
        let summary =
            Export::to(folder.path().join(format!("a.{extension}"))).file_bytes(SIZE).query(query).await.unwrap();
        let sizes: Vec<_> = summary.files.iter().map(|file| fs::metadata(file).unwrap().len()).collect();
        let (last, full) = sizes.split_last().unwrap();
        assert!(
            *last <= SIZE * 6 / 5 && full.iter().all(|size| size.abs_diff(SIZE) <= SIZE / 5),
            "{value} as {extension}: {sizes:?}"
        );
    }
}

#[tokio::test]
async fn a_large_row_begins_the_next_file() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let query = db.client.query("SELECT repeat('a', [700, 700, 3000, 10][number + 1]) AS v FROM numbers(4)");
    let summary = Export::to(folder.path().join("a.csv")).file_bytes(1000).query(query).await.unwrap();
    let sizes: Vec<_> = summary.files.iter().map(|file| fs::metadata(file).unwrap().len()).collect();
    assert_eq!(sizes, [703, 703, 3003, 13]);
}

#[tokio::test(flavor = "multi_thread")]
async fn parquet_of_several_row_groups_is_repeatable_and_the_servers_read_it() {
    const ROWS: &str = "SELECT number AS id, (intHash32(number) % 100000 + 2147450000)::UInt32 AS near, \
        intHash32(number)::Int16 AS small, number % 7 ? toDateTime(number, 'UTC') : NULL AS time, [number % 3] AS list \
        FROM numbers(1100000) SETTINGS max_threads = 1";
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let [one, other] = ["one.parquet", "other.parquet"].map(|name| folder.path().join(name));
    db.client.query(ROWS).export(&one).await.unwrap();
    tokio::spawn(db.client.query(ROWS).export(other.clone())).await.unwrap().unwrap();
    assert!(fs::read(&one).unwrap() == fs::read(&other).unwrap());

    let footer = ParquetMetaDataReader::new().parse_and_finish(&fs::File::open(&one).unwrap()).unwrap();
    assert_eq!(footer.row_groups().iter().map(|group| group.num_rows()).collect::<Vec<_>>(), [1 << 20, 51_424]);
    let has_deltas = |column: &ColumnChunkMetaData| column.encodings().any(|it| it == Encoding::DELTA_BINARY_PACKED);
    assert_eq!(
        footer.row_group(1).columns().iter().map(has_deltas).collect::<Vec<_>>(),
        [true, true, true, true, false]
    );

    db.run(&format!("CREATE TABLE expected ENGINE = Memory AS {ROWS}")).await;
    db.run("CREATE TABLE t AS expected").await;
    db.client.insert("t").import(&one).await.unwrap();
    assert_eq!(fingerprint(&db, "t").await, fingerprint(&db, "expected").await);
    for release in LONG_TERM.into_iter().chain([NEWEST]) {
        let db = scratch_on(server_of(release)).await;
        db.run(&format!("CREATE TABLE expected ENGINE = Memory AS {ROWS}")).await;
        db.run("CREATE TABLE t AS expected").await;
        http(db.server, &db.database, [&b"INSERT INTO t FORMAT Parquet\n"[..], &fs::read(&one).unwrap()].concat())
            .unwrap();
        assert_eq!(fingerprint(&db, "t").await, fingerprint(&db, "expected").await, "{release}");
    }
}
