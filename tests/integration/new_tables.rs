//! What becomes of a table that a load created, if the load fails.

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::{Error, IngestMode};
use futures::channel::mpsc;
use futures::{Stream, StreamExt, stream};

use crate::support::{Scratch, numbers, on_each_release};

on_each_release!(
    a_failed_load_takes_back_only_its_own_table,
    the_rows_of_a_rival_stay,
    a_rival_that_is_still_sending_keeps_the_table,
);

/// Gives rows, waits for `meanwhile`, and fails.
fn breaking(meanwhile: impl Future<Output = ()>) -> impl Stream<Item = Result<RecordBatch, &'static str>> {
    stream::iter([Ok(numbers(0..1)), Ok(numbers(1..2))]).chain(stream::once(async {
        meanwhile.await;
        Err("broken")
    }))
}

async fn failed_load(db: &Scratch, meanwhile: impl Future<Output = ()>) -> Error {
    db.client.insert("t").create(true).stream(breaking(meanwhile)).await.unwrap_err()
}

async fn a_failed_load_takes_back_only_its_own_table(db: Scratch) {
    let session = db.client.session().await.unwrap();
    for insert in [db.client.insert("t"), db.client.insert("t").atomic(true), session.insert("t")] {
        let error = insert.create(true).stream(breaking(async {})).await.unwrap_err();
        assert!(!error.may_have_taken_effect(), "{error}");
        assert_eq!(db.text("SHOW TABLES").await, "");
    }
    let table = db.client.create_table("t", numbers(0..0).schema());
    table.clone().ingest(IngestMode::CreateAppend, breaking(async {}), |insert| insert).await.unwrap_err();
    assert_eq!(db.text("SHOW TABLES").await, "");

    table.execute().await.unwrap();
    failed_load(&db, async {}).await;
    assert_eq!(db.text("SHOW TABLES").await, "t");
}

async fn the_rows_of_a_rival_stay(db: Scratch) {
    let error = failed_load(&db, db.run("INSERT INTO t VALUES (7)")).await;
    assert!(error.to_string().contains("stays"), "{error}");
    assert_eq!(db.text("SELECT * FROM t").await, "7");
}

async fn a_rival_that_is_still_sending_keeps_the_table(db: Scratch) {
    for is_atomic in [false, true] {
        let (sender, rows) = mpsc::unbounded::<Result<RecordBatch, &'static str>>();
        let id = format!("rival {is_atomic} of {}", db.database);
        let rival = tokio::spawn(db.client.insert("t").create(true).atomic(is_atomic).query_id(&id).stream(rows));
        let begin_rival = async {
            sender.unbounded_send(Ok(numbers(7..8))).unwrap();
            db.wait_for(&format!("SELECT count() FROM system.processes WHERE query_id = '{id}'"), "1").await;
        };
        failed_load(&db, begin_rival).await;
        drop(sender);
        assert_eq!(rival.await.unwrap().unwrap().rows, 1);
        assert_eq!((db.text("SHOW TABLES").await, db.text("SELECT * FROM t").await), ("t".into(), "7".into()));
        db.run("DROP TABLE t").await;
    }
}

#[cfg(feature = "cli-lite")]
#[tokio::test]
async fn a_table_stays_if_files_are_stored_in_it() {
    use crate::command::{Outcome, arrowhouse};

    let (db, folder) = (crate::support::scratch().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("a.csv"), "n\n1\n").unwrap();
    std::fs::write(folder.path().join("b.csv"), "n\n0\n").unwrap();
    let fails = |inputs: &[&str], cause| {
        let mut command = arrowhouse(&db, &["insert", "t", "--create", "--partition-by=intDiv(1, n)", "--jobs=1"]);
        command.args(inputs).current_dir(&folder).fails_with(cause);
    };
    fails(&["b.csv"], "no rows were stored");
    fails(&["a.csv", "b.csv", "--atomic"], "no rows were stored");
    assert_eq!(db.text("SHOW TABLES").await, "");
    fails(&["a.csv", "b.csv"], "already loaded: 1 rows from a.csv");
    assert_eq!(db.text("SELECT * FROM t").await, "1");
}
