//! Creating and filling a table as one step.

use arrowhouse::IngestMode::{Append, Create, CreateAppend, Replace};
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::{Client, CreateTable, IngestMode, Result};
use futures::stream;

use crate::support::{Scratch, numbers, on_each_release, shown};

on_each_release!(each_mode_does_its_part, a_failed_load_keeps_the_old_rows_and_the_session);

fn table(client: &Client, is_temporary: bool) -> CreateTable {
    let table = client.create_table("t", numbers(0..0).schema());
    if is_temporary { table.temporary() } else { table }
}

async fn load(table: CreateTable, mode: IngestMode, batches: Vec<Result<RecordBatch, &'static str>>) -> Result<u64> {
    Ok(table.ingest(mode, stream::iter(batches), |insert| insert).await?.rows)
}

async fn each_mode_does_its_part(db: Scratch) {
    let session = db.client.session().await.unwrap();
    // The temporary table hides the other one from the second round.
    for (is_temporary, name) in [(true, "t".to_owned()), (false, format!("{}.t", db.database))] {
        let run = |mode, from| load(table(&session, is_temporary), mode, vec![Ok(numbers(from..from + 1)); 2]);
        let rows = || shown(session.query(format!("SELECT arraySort(groupArray(n)) FROM {name}")));
        assert_eq!(run(Append, 0).await.unwrap_err().code(), Some(60));
        assert_eq!(run(CreateAppend, 1).await.unwrap(), 2);
        assert_eq!(run(Create, 2).await.unwrap_err().code(), Some(57));
        run(Append, 3).await.unwrap();
        run(CreateAppend, 4).await.unwrap();
        assert_eq!(rows().await, "[1, 1, 3, 3, 4, 4]");
        run(Replace, 5).await.unwrap();
        assert_eq!(rows().await, "[5, 5]");
        assert_eq!(load(table(&session, is_temporary), Replace, Vec::new()).await.unwrap(), 0);
        assert_eq!(rows().await, "[]");
    }
    assert_eq!(
        (db.text("SHOW TABLES").await, shown(session.query("SHOW TEMPORARY TABLES")).await),
        ("t".into(), "t".into())
    );
    assert!(table(&db.client, true).execute().await.unwrap_err().to_string().contains("needs a session"));
}

async fn a_failed_load_keeps_the_old_rows_and_the_session(db: Scratch) {
    let session = db.client.session().await.unwrap();
    let broken = || vec![Ok(numbers(10..20)), Ok(numbers(20..30)), Err("broken")];
    for is_temporary in [false, true] {
        let table = || table(&session, is_temporary);
        assert!(!load(table(), Create, broken()).await.unwrap_err().may_have_taken_effect());
        load(table(), Create, vec![Ok(numbers(7..8))]).await.unwrap();
        assert!(!load(table(), Replace, broken()).await.unwrap_err().may_have_taken_effect());
        assert_eq!(shown(session.query("SELECT * FROM t")).await, "7");
        assert!(load(table(), Append, broken()).await.unwrap_err().may_have_taken_effect());
        assert_eq!(shown(session.query("SELECT count() FROM t")).await, if is_temporary { "21" } else { "1" });
    }
    assert_eq!(
        (db.text("SHOW TABLES").await, shown(session.query("SHOW TEMPORARY TABLES")).await),
        ("t".into(), "t".into())
    );
}
