//! The files of one export, until they are published together.

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, TryStreamExt, future};

use super::ExportSummary;
use super::cutter::{Cutter, Encoding, Piece};
use super::staged::{self, NewFolders, Staged};
use super::worker::Worker;
use crate::Result;
use crate::store::format::split_extension;
use crate::store::location::Place;

/// One file, or files that are numbered from 1.
pub(super) struct Series {
    pub base: Place,
    pub is_numbered: bool,
}

impl Series {
    fn file(&self, number: usize) -> Place {
        let numbered = |name: &str| {
            let (stem, extension) = name.split_at(split_extension(name).map_or(name.len(), |(stem, ..)| stem));
            format!("{stem}-{number:05}{extension}")
        };
        match &self.base {
            base if !self.is_numbered => base.clone(),
            Place::Local(path) => Place::Local(numbered(&path.to_string_lossy()).into()),
            Place::Remote { bucket, key } => Place::Remote { bucket: bucket.clone(), key: numbered(key) },
        }
    }

    /// Removes the files that a longer export left after the first `count`.
    pub(super) async fn remove_after(&self, count: usize) -> Result<()> {
        let mut number = count + 1;
        while self.is_numbered && remove_stale(&self.file(number)).await? {
            number += 1;
        }
        Ok(())
    }
}

/// Returns whether there was such a file.
pub(super) async fn remove_stale(place: &Place) -> Result<bool> {
    let outcome = staged::remove(place).await;
    outcome.map_err(|error| error.context(place).with_possible_effect("this file is from an earlier export"))
}

pub(super) struct Drafts {
    pub worker: Worker,
    encoding: Encoding,
    files: Vec<Staged>,
    /// Comes after `files`, so that it is dropped after them.
    pub new_folders: NewFolders,
    /// How many files the current series has.
    in_series: usize,
    /// Whether the last file takes more bytes.
    is_open: bool,
    pub summary: ExportSummary,
}

impl Drafts {
    pub(super) fn new(encoding: Encoding) -> Result<Self> {
        let (worker, summary) = (Worker::start()?, ExportSummary::default());
        Ok(Self {
            worker,
            encoding,
            files: Vec::new(),
            new_folders: NewFolders::default(),
            in_series: 0,
            is_open: false,
            summary,
        })
    }

    /// Writes all files of a series, and closes them.
    pub(super) async fn fill(
        &mut self,
        series: &Series,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        self.in_series = 0;
        let mut cutter = Cutter::new(self.encoding.clone(), schema);
        let mut batches = pin!(batches.try_filter(|batch| future::ready(batch.num_rows() > 0)));
        let mut next = batches.try_next().await?;
        while let Some(batch) = next {
            self.summary.rows += batch.num_rows() as u64;
            (cutter, next) = future::try_join(self.add_batch(series, cutter, batch), batches.try_next()).await?;
        }
        match self.worker.run(move || cutter.finish()).await? {
            Some(piece) => self.add(series, piece).await.map(drop),
            None => Ok(()),
        }
    }

    async fn add_batch(&mut self, series: &Series, mut cutter: Cutter, batch: RecordBatch) -> Result<Cutter> {
        let mut rest = Some(batch);
        while let Some(batch) = rest {
            let piece;
            (piece, cutter) = self.worker.run(move || Ok((cutter.write(batch)?, cutter))).await?;
            rest = self.add(series, piece).await?;
        }
        Ok(cutter)
    }

    async fn add(&mut self, series: &Series, piece: Piece) -> Result<Option<RecordBatch>> {
        if !self.is_open {
            self.in_series += 1;
            let place = series.file(self.in_series);
            self.files.push(Staged::create(&place).await.map_err(|error| error.context(&place))?);
            self.summary.files.push(place.to_string());
        }
        let last = self.files.len() - 1;
        let (file, name) = (&mut self.files[last], &self.summary.files[last]);
        (self.is_open, self.summary.bytes) = (!piece.ends_file, self.summary.bytes + piece.bytes.len() as u64);
        file.write(piece.bytes).await.map_err(|error| error.context(name))?;
        if piece.ends_file {
            file.close().await.map_err(|error| error.context(name))?;
        }
        Ok(piece.rest)
    }

    pub(super) async fn publish(&mut self) -> Result<()> {
        let count = self.files.len();
        self.files.reverse();
        while let Some(file) = self.files.pop() {
            let done = count - self.files.len() - 1;
            file.publish().await.map_err(|error| match (error.context(&self.summary.files[done]), done) {
                (error, 0) => error,
                (error, _) => {
                    error.with_possible_effect(&format!("only the first {done} of {count} files are in place"))
                }
            })?;
        }
        Ok(())
    }

    /// Discards what is not published.
    pub(super) async fn end(self) -> ExportSummary {
        future::join_all(self.files.into_iter().map(Staged::discard)).await;
        self.summary
    }
}
