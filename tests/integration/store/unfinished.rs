//! Exports that stop at any step and are run again, and exports that meet a rival.

use std::fs;
use std::path::Path;
use std::time::Duration;

use arrowhouse::Replace;
use arrowhouse::store::object_store::{ObjectStore, ObjectStoreExt};
use arrowhouse::store::{Export, ExportSummary, Format, Location};
use futures::{TryStreamExt, future};

use super::seaweed::Seaweed;
use super::{assert_says, names_in, put, read};
use crate::support::{Scratch, scratch, show};

/// Writes the numbers of a range into three partitions.
async fn write(db: &Scratch, export: &Export, from: u64, count: u64) -> arrowhouse::Result<ExportSummary> {
    export.clone().query(db.client.query(format!("SELECT number AS n, n % 3 AS k FROM numbers({from}, {count})"))).await
}

fn by_k(location: impl Into<Location>) -> Export {
    Export::to(location).partition_by(["k"])
}

async fn numbers_in(location: impl Into<Location>) -> Vec<u64> {
    let rows = show(&read(location.into()).await.unwrap());
    let mut numbers: Vec<_> = rows.lines().map(|line| line.split('\t').next().unwrap().parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

fn hidden_in(folder: &Path) -> Vec<String> {
    names_in(folder).into_iter().filter(|name| name.starts_with('.')).collect()
}

#[tokio::test]
async fn files_are_removed_only_when_the_export_is_told_to() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let export = by_k(folder.path());
    assert_eq!(write(&db, &export, 0, 2).await.unwrap().removed_rows, Some(0));
    assert_says(write(&db, &export, 1, 2).await, &["k=1 holds files", "option replace", "option append"]);
    write(&db, &export, 2, 1).await.unwrap();
    for _ in 0..2 {
        write(&db, &export.clone().append(true), 3, 2).await.unwrap();
    }
    assert_eq!(numbers_in(folder.path()).await, [0, 1, 2, 3, 3, 4, 4]);

    let replacing = export.clone().replace(Replace::Partitions);
    let summary = write(&db, &replacing.clone().format(Format::Csv), 6, 1).await.unwrap();
    assert_eq!((summary.removed_rows, summary.removed_files.len()), (Some(3), 3));
    let summary = write(&db, &replacing, 9, 1).await.unwrap();
    assert_eq!((summary.removed_rows, summary.removed_files.len()), (None, 1));
    assert_eq!(numbers_in(folder.path()).await, [1, 2, 4, 4, 9]);
    assert_eq!(hidden_in(folder.path()), [""; 0]);

    assert_says(replacing.append(true).check(), &["either"]);
    assert_says(export.replace(Replace::Table).check(), &["only `partitions`"]);
    assert_says(Export::to("a.csv").append(true).check(), &["partition keys"]);
}

/// Drops the export once `is_far_enough`, as a cancel does.
async fn stop_when(export: impl Future<Output = arrowhouse::Result<ExportSummary>>, is_far_enough: impl Fn() -> bool) {
    let mut export = std::pin::pin!(export);
    future::poll_fn(|cx| {
        assert!(export.as_mut().poll(cx).is_pending(), "it ended");
        if is_far_enough() { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
    })
    .await;
}

#[tokio::test]
async fn a_series_that_stops_among_its_stale_files_is_finished() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for number in (1..=200).chain([20_260_101]) {
        put(folder.path().join(format!("a-{number:05}.csv")), "n,k\n7,1\n");
    }
    let export = Export::to(folder.path().join("a.csv")).file_bytes(1 << 20);
    stop_when(write(&db, &export, 0, 2), || names_in(folder.path()).len() < 150).await;
    assert_eq!(write(&db, &export, 0, 2).await.unwrap().removed_rows, None);
    assert_eq!(names_in(folder.path()), ["a-00001.csv", "a-20260101.csv"]);
}

#[cfg(feature = "cli-lite")]
#[tokio::test]
async fn a_killed_export_is_finished_by_its_repeat() {
    use crate::command::{Outcome, arrowhouse};

    let db = scratch().await;
    for (how, earlier) in [(&[][..], 0), (&["--append"], 3), (&["--replace=partitions"], 0)] {
        for is_publishing in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            if !how.is_empty() {
                write(&db, &by_k(folder.path()), 0, 3).await.unwrap();
            }
            let output = format!("--output={}", folder.path().display());
            let rows = "SELECT number AS n, n % 300 AS k FROM numbers(3, 600)";
            let command = || arrowhouse(&db, &[&["query", rows, &output, "--partition-by=k"], how].concat());
            let is_far_enough = || match is_publishing {
                true => fs::read_dir(folder.path().join("k=10")).is_ok_and(|mut files| files.next().is_some()),
                false => hidden_in(folder.path()).len() > 20,
            };
            let mut first = command().spawn().unwrap();
            while !is_far_enough() && first.try_wait().unwrap().is_none() {}
            first.kill().unwrap();
            first.wait().unwrap();
            // On a busy machine it may have come to its end.
            if !hidden_in(folder.path()).is_empty() {
                command().text();
            }
            assert_eq!(numbers_in(folder.path()).await, Vec::from_iter(3 - earlier..603), "{how:?}");
            assert_eq!(hidden_in(folder.path()), [""; 0]);
        }
    }
}

#[tokio::test]
async fn an_export_that_fails_halfway_is_undone_by_its_repeat() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let export = by_k(folder.path());
    // A folder takes the name of the second file just before its turn.
    let obstacle = folder.path().join("k=1/part-00001.parquet");
    let (batch, schema) = {
        let batch =
            db.client.query("SELECT number AS n, n % 3 AS k FROM numbers(3)").collect().await.unwrap().remove(0);
        (batch.clone(), batch.schema())
    };
    let mut failing =
        std::pin::pin!(export.clone().stream(schema, futures::stream::iter([Ok::<_, arrowhouse::Error>(batch)])));
    let error = future::poll_fn(|cx| {
        let polled = failing.as_mut().poll(cx);
        if folder.path().join("k=0").exists() {
            fs::create_dir_all(&obstacle).unwrap();
        }
        polled
    });
    let error = error.await.unwrap_err();
    assert!(error.may_have_taken_effect() && error.to_string().contains("run it again"), "{error}");
    assert_eq!(numbers_in(folder.path()).await, [0]);
    fs::remove_dir(obstacle).unwrap();

    // An export into other partitions is not its repeat.
    export.clone().query(db.client.query("SELECT toUInt64(9) AS n, 9 AS k")).await.unwrap();
    assert_eq!(numbers_in(folder.path()).await, [0, 9]);
    assert_eq!(write(&db, &export.append(true), 0, 3).await.unwrap().removed_rows, Some(1));
    assert_eq!(numbers_in(folder.path()).await, [0, 1, 2, 9]);
    assert_eq!(hidden_in(folder.path()), [""; 0]);
}

async fn rivals_take_turns(db: &Scratch, location: impl Fn(&str) -> Location) {
    let at_once = async |export: Export| {
        let outcomes = future::join_all([0, 100, 200].map(|from| write(db, &export, from, 30))).await;
        outcomes.into_iter().filter(Result::is_ok).count()
    };
    let is_of_one = |numbers: Vec<u64>| numbers == Vec::from_iter(numbers[0]..numbers[0] + 30);
    assert_eq!(at_once(by_k(location("new"))).await, 1);
    assert!(is_of_one(numbers_in(location("new")).await));
    assert_eq!(at_once(by_k(location("new")).replace(Replace::Partitions)).await, 3);
    assert!(is_of_one(numbers_in(location("new")).await));
    assert_eq!(at_once(by_k(location("added")).append(true)).await, 3);
    assert_eq!(numbers_in(location("added")).await, Vec::from_iter((0..30).chain(100..130).chain(200..230)));
    assert_eq!(at_once(Export::to(location("series/a.csv")).file_bytes(40)).await, 3);
    assert!(is_of_one(numbers_in(location("series")).await));
}

#[tokio::test]
async fn local_rivals_take_turns() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    rivals_take_turns(&db, |name| folder.path().join(name).into()).await;
}

#[tokio::test]
async fn rivals_in_s3_take_turns() {
    let (db, s3) = (scratch().await, Seaweed::start());
    rivals_take_turns(&db, |name| s3.location(name)).await;
}

#[tokio::test]
async fn an_append_to_s3_that_stops_halfway_is_not_doubled() {
    let (db, s3) = (scratch().await, Seaweed::start());
    let (store, export) = (s3.store(), by_k(s3.location("set")).append(true));
    let rows = || db.client.query("SELECT number AS n, n % 40 AS k FROM numbers(80)");
    let keys =
        async || store.list(None).map_ok(|meta| meta.location.to_string()).try_collect::<Vec<_>>().await.unwrap();
    store.put(&"set/_SUCCESS".into(), Vec::new().into()).await.unwrap();
    let has_begun = async {
        while !keys().await.iter().any(|key| key.ends_with(".parquet")) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        outcome = export.clone().query(rows()) => panic!("it ended: {outcome:?}"),
        () = has_begun => {}
    }
    assert!(export.query(rows()).await.unwrap().removed_rows > Some(0));
    assert_eq!(numbers_in(s3.location("set")).await, Vec::from_iter(0..80));
    assert_eq!(keys().await.len(), 41);
}

#[tokio::test]
async fn a_partition_that_is_spelt_otherwise_is_not_doubled() {
    let db = scratch().await;
    let time = "toDateTime64('2026-01-01 03:00:00', 3, 'UTC')";
    for (key, theirs) in [("1", "k=01"), (time, "k=2026-01-01%2003%3A00%3A00")] {
        let lake = tempfile::tempdir().unwrap();
        fs::create_dir(lake.path().join(theirs)).unwrap();
        fs::write(lake.path().join(theirs).join("old.csv"), "n\n1\n").unwrap();
        let rows = db.client.query(format!("SELECT {key} AS k, 2 AS n"));
        assert_says(by_k(lake.path()).replace(Replace::Partitions).query(rows).await, &["in another way"]);
        assert!(lake.path().join(theirs).join("old.csv").exists());
    }
}
