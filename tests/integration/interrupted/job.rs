//! A job that is running: the command, or a task for what only the library offers.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrowhouse::arrow::array::{ArrayRef, Int8Array, Int32Array, RecordBatch, UInt8Array};
use arrowhouse::{Client, CreateTable, IngestMode};
use futures::stream;
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::case::{Input, Verb};
use super::model::{Mode, Row, Table};
use super::site::{Site, engine_sql, partition_key};
use super::trap::Trap;
use super::{Checked, DEADLINE, POLL, ensure};
use crate::command::offline;

/// A success, or the message of a failure.
pub type Exit = Result<(), String>;

/// A job that can be started again and again.
pub struct Job<'a> {
    /// Of the source table, and of the token.
    name: &'static str,
    input: &'a Input,
    files: TempDir,
}

impl<'a> Job<'a> {
    pub fn new(name: &'static str, input: &'a Input) -> Self {
        let files = tempfile::tempdir().unwrap();
        for (number, rows) in input.iter().enumerate() {
            let lines: String = rows.iter().map(|row| format!("{},{},{}\n", row.key, row.value, row.sign)).collect();
            fs::write(files.path().join(format!("{number}.csv")), format!("key,value,sign\n{lines}")).unwrap();
        }
        Self { name, input, files }
    }

    pub async fn run(&self, site: &Site<'_>) -> Checked<Exit> {
        self.start(site, site.port()).exit().await
    }

    pub fn start(&self, site: &Site, port: u16) -> Running {
        let url = |database: &str| format!("clickhouse://127.0.0.1:{port}/{database}");
        let target = url(&site.database);
        let mut command = match site.case.verb {
            Verb::Insert => offline(&["insert", "t", self.files.path().to_str().unwrap(), "--url", &target]),
            Verb::Copy => offline(&["copy", self.name, "--url", &url(&site.aside), "--to", &target, "--to-table=t"]),
            Verb::Ingest => return Running::Task(tokio::spawn(ingest(target, site.case.table, self.input.clone()))),
        };
        match &site.case.mode {
            Mode::Append if site.case.verb == Verb::Copy => command.arg("--append"),
            Mode::Append => command.arg("--atomic"),
            Mode::AppendWithToken => command.args(["--atomic", "--deduplication-token", self.name]),
            Mode::Fill => &mut command,
            Mode::ReplacePartitions => command.arg("--replace=partitions"),
            Mode::ReplaceTable => command.arg("--replace=table"),
            Mode::ReplaceWhere(condition) => command.args(["--replace-where", &condition.sql()]),
        };
        Running::spawn(&mut command)
    }
}

async fn ingest(url: String, table: Table, input: Input) -> arrowhouse::Result<()> {
    let client = Client::connect(url).await?;
    let create = client.create_table("t", batch(&[]).schema()).engine(engine_sql(table.engine)).order_by("key");
    let create = partition_key(table).into_iter().fold(create, CreateTable::partition_by);
    let batches: Vec<_> = input.iter().map(|rows| Ok::<_, arrowhouse::Error>(batch(rows))).collect();
    create.ingest(IngestMode::Replace, stream::iter(batches), |insert| insert).await.map(drop)
}

fn batch(rows: &[Row]) -> RecordBatch {
    let keys: ArrayRef = Arc::new(UInt8Array::from_iter_values(rows.iter().map(|row| row.key)));
    let values = Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.value)));
    let signs = Arc::new(Int8Array::from_iter_values(rows.iter().map(|row| row.sign)));
    RecordBatch::try_from_iter([("key", keys), ("value", values), ("sign", signs)]).unwrap()
}

/// Killed when dropped.
pub enum Running {
    Process(Child),
    Task(JoinHandle<arrowhouse::Result<()>>),
}

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        Self::Process(command.stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Returns false if the job ends first.
    pub async fn springs(&mut self, trap: &Trap) -> Checked<bool> {
        let started = Instant::now();
        while !trap.is_sprung() && !self.has_ended() {
            ensure!(started.elapsed() < DEADLINE, "the job hangs");
            tokio::time::sleep(POLL).await;
        }
        Ok(trap.is_sprung())
    }

    pub async fn ends_within(&mut self, time: Duration) -> bool {
        let started = Instant::now();
        while !self.has_ended() && started.elapsed() < time {
            tokio::time::sleep(POLL).await;
        }
        self.has_ended()
    }

    pub async fn exit(mut self) -> Checked<Exit> {
        ensure!(self.ends_within(DEADLINE).await, "the job hangs");
        match &mut self {
            Self::Process(child) => {
                let message = std::io::read_to_string(child.stderr.take().unwrap()).unwrap();
                let status = child.wait().unwrap();
                ensure!(matches!(status.code(), Some(0 | 1)), "the job ended with {status}: {message}");
                Ok(if status.success() { Ok(()) } else { Err(message) })
            }
            Self::Task(task) => Ok(task.await.map_err(|panic| panic.to_string())?.map_err(|error| error.to_string())),
        }
    }

    fn has_ended(&mut self) -> bool {
        match self {
            Self::Process(child) => child.try_wait().unwrap().is_some(),
            Self::Task(task) => task.is_finished(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        match self {
            Self::Process(child) => drop(child.kill().and_then(|()| child.wait())),
            Self::Task(task) => task.abort(),
        }
    }
}
