//! Counts and hashes the rows of an insert, so that a repeat is known in whatever order and batches its rows come.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::row::{RowConverter, SortField};
use cityhash_rs::cityhash_102_128;

use crate::Result;
use crate::tasks::lock;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Content {
    pub rows: u64,
    /// The sum of the rows' hashes.
    pub hash: u128,
}

/// The content of the batches so far. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct Tally {
    content: Arc<Mutex<Content>>,
    files: Arc<Mutex<Vec<(String, u64)>>>,
    /// Those that every batch has.
    columns: Arc<Mutex<Option<BTreeSet<String>>>>,
    hashes: bool,
}

impl Tally {
    /// Only an append without a token needs the hash. Any other job has the same effect however often it runs.
    pub(crate) fn new(hashes: bool) -> Self {
        Self { content: Arc::default(), files: Arc::default(), columns: Arc::default(), hashes }
    }

    /// Notes the columns of one statement, which all of its batches have.
    pub(super) fn begin_statement(&self, schema: &Schema) {
        let own = BTreeSet::from_iter(schema.fields().iter().map(|field| field.name().clone()));
        lock(&self.columns).get_or_insert_with(|| own.clone()).retain(|name| own.contains(name));
    }

    pub(crate) fn add(&self, batch: &RecordBatch) -> Result<()> {
        let hash = if self.hashes { hash(batch)? } else { 0 };
        let content = &mut *lock(&self.content);
        *content = Content { rows: content.rows + batch.num_rows() as u64, hash: content.hash.wrapping_add(hash) };
        Ok(())
    }

    #[cfg(feature = "store")]
    pub(crate) fn end_file(&self, name: &str, rows: u64) {
        lock(&self.files).push((name.to_owned(), rows));
    }

    pub(crate) fn files(&self) -> Vec<(String, u64)> {
        lock(&self.files).clone()
    }

    pub(crate) fn columns(&self) -> Vec<String> {
        lock(&self.columns).iter().flatten().cloned().collect()
    }

    pub(crate) fn content(&self) -> Content {
        *lock(&self.content)
    }
}

fn hash(batch: &RecordBatch) -> Result<u128> {
    let fields = batch.columns().iter().map(|column| SortField::new(column.data_type().clone()));
    let rows = RowConverter::new(fields.collect())?.convert_columns(batch.columns())?;
    let names: Vec<_> = batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    let names = cityhash_102_128(names.join("\0").as_bytes());
    Ok(rows.iter().fold(0, |sum, row| sum.wrapping_add(cityhash_102_128(row.data()) ^ names)))
}

impl Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows {:032x}", self.rows, self.hash)
    }
}

impl Content {
    #[cfg(feature = "ballista")]
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (rows, hash) = text.split_once(" rows ")?;
        Some(Self { rows: rows.parse().ok()?, hash: u128::from_str_radix(hash, 16).ok()? })
    }
}
