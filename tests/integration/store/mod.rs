//! Exports and imports.

mod export;
mod import;
mod round_trip;
mod s3;
mod seaweed;

use std::fs;
use std::path::Path;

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

pub fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
