//! Exports and imports.

mod export;
mod import;
mod lakes;
mod limits;
mod partitions;
mod random_values;
mod round_trip;
mod s3;
#[cfg(feature = "cli-lite")]
mod s3_requests;
mod seaweed;
mod text;
mod text_conventions;
mod unfinished;

use std::fs;
use std::path::{Path, PathBuf};

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::store::{Files, Location};
use futures::TryStreamExt;

use crate::support::Scratch;

async fn read(location: impl Into<Location>) -> arrowhouse::Result<Vec<RecordBatch>> {
    Files::open([location]).await?.read()?.try_collect().await
}

/// A hash of all rows that does not depend on their order, after their count.
async fn fingerprint(db: &Scratch, table: &str) -> String {
    db.text(&format!("SELECT count(), sum(cityHash64(formatRow('RowBinary', *))) FROM {table}")).await
}

/// Writes a file and the folders above it.
fn put(path: PathBuf, bytes: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

fn parquet_of(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// Makes the table `t` anew.
async fn table(db: &Scratch, columns: &str) {
    db.run(&format!("CREATE OR REPLACE TABLE t ({columns}) ENGINE = Memory")).await;
}

async fn rows(db: &Scratch) -> String {
    db.text("SELECT * FROM t ORDER BY ALL").await
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: arrowhouse::Result<T>, words: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)) && !message.contains(" --"), "{words:?}: {message}");
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
