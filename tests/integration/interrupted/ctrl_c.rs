//! Loads that the user stops.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use super::job::Running;
use super::trap::{Moment, Place, Trap};
use crate::command::{Outcome, interrupt, offline};
use crate::staged::OTHER_TABLES;
use crate::support::scratch;

const TABLE: &str = "t (n UInt32) ENGINE = MergeTree PARTITION BY intDiv(n, 10) ORDER BY n";
const OLD_ROWS: &str = "INSERT INTO t VALUES (1), (35)";
const ROWS: &str = "SELECT arraySort(groupArray(n)) FROM t";
/// For the command to notice a signal.
const REACTION_TIME: Duration = Duration::from_millis(100);

#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_leaves_no_staging_table() {
    let db = scratch().await;
    db.run(&format!("CREATE TABLE {TABLE}")).await;
    db.run(OLD_ROWS).await;
    db.run("CREATE VIEW endless AS SELECT toUInt32(sleep(0.05)) AS n FROM system.numbers SETTINGS max_block_size = 1")
        .await;
    let url = db.url("default", "");
    let mut source = offline(&["query", "SELECT * FROM endless", "--format=arrow", "--url", &url]);
    let mut source = source.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut commands = vec![offline(&["insert", "t", "-", "--replace=table", "--url", &url])];
    commands[0].stdin(source.stdout.take().unwrap());
    if cfg!(feature = "cli") {
        commands.push(offline(&["sql", "INSERT OVERWRITE t SELECT * FROM endless", "--url", &url]));
    }
    for mut command in commands {
        let mut child = command.spawn().unwrap();
        db.wait_for(OTHER_TABLES, "2").await;
        assert_eq!(interrupt(&mut child), Some(130));
        assert_eq!((db.text(ROWS).await, db.text(OTHER_TABLES).await), ("[1,35]".into(), "1".into()));
    }
    source.kill().and(source.wait()).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_append_adds_each_row_once_after_ctrl_c_at_any_statement() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.csv");
    fs::write(&file, "n\n2\n11\n").unwrap();
    let job = |url: &str| offline(&["insert", "t", file.to_str().unwrap(), "--atomic", "--url", url]);
    let mut repeats = 0;
    for statement in 0.. {
        let db = scratch().await;
        db.run(&format!("CREATE TABLE {TABLE}")).await;
        db.run(OLD_ROWS).await;
        let trap = Trap::set(db.server.port(), Place { statement, moment: Moment::After }).await;
        let mut running = Running::spawn(&mut job(&format!("clickhouse://127.0.0.1:{}/{}", trap.port, db.database)));
        let (Ok(true), Running::Process(child)) = (running.springs(&trap).await, &mut running) else {
            assert_eq!(running.exit().await, Ok(Ok(())));
            break;
        };
        let status = thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(REACTION_TIME);
                trap.release();
            });
            interrupt(child)
        });
        if status != Some(0) {
            // Until the load begins, the signal itself ends the command.
            assert!(matches!(status, Some(130) | None), "{status:?} at statement {statement}");
            job(&db.url("default", "")).text();
            repeats += 1;
        }
        assert_eq!(db.text(ROWS).await, "[1,2,11,35]", "at statement {statement}");
        assert_eq!(db.text(OTHER_TABLES).await, "0", "at statement {statement}");
    }
    assert!(repeats > 0);
}
