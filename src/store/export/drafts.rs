//! The files of one export, until they are published together.

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, TryStreamExt, future};
use tokio::sync::mpsc;

use super::ExportSummary;
use super::cutter::{Cutter, Encoding};
use super::spool::{Piece, Pieces};
use super::staged::{self, NewFolders, Staged};
use super::worker::Worker;
use crate::error::error;
use crate::store::format::split_extension;
use crate::store::location::Place;
use crate::{Error, Result};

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
    worker: Worker,
    encoding: Encoding,
    files: Vec<Staged>,
    /// Comes after `files`, so that it is dropped after them.
    pub new_folders: NewFolders,
    pub summary: ExportSummary,
}

impl Drafts {
    pub(super) fn new(encoding: Encoding) -> Result<Self> {
        let (worker, summary) = (Worker::start()?, ExportSummary::default());
        Ok(Self { worker, encoding, files: Vec::new(), new_folders: NewFolders::default(), summary })
    }

    /// Writes all files of a series, and closes them.
    pub(super) async fn fill(
        &mut self,
        series: &Series,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        let (encoding, worker, (pieces, mut encoded)) = (self.encoding.clone(), self.worker.clone(), Pieces::new());
        // The end is a message, which a failure does not send.
        let (feed, mut fed) = mpsc::channel::<Option<RecordBatch>>(1);
        let feeding = async move {
            let (mut batches, mut rows) = (pin!(batches), 0);
            while let Ok(room) = feed.reserve().await {
                let Some(batch) = batches.try_next().await? else {
                    room.send(None);
                    break;
                };
                rows += batch.num_rows() as u64;
                room.send(Some(batch));
            }
            Ok(rows)
        };
        let encoding = worker.run(move || {
            let mut cutter = Cutter::new(encoding, schema, pieces);
            while let Some(batch) = fed.blocking_recv().ok_or_else(|| error!(Cancelled, "the export was stopped"))? {
                cutter.write(&batch)?;
            }
            cutter.finish()
        });
        let storing = async {
            let earlier = self.files.len();
            while let Some(piece) = encoded.recv().await {
                self.add(series, earlier, piece).await?;
            }
            Ok(())
        };
        // Storing goes on after a failure of the others: an upload that is cut off as it begins cannot be aborted.
        let producing = async { Ok::<_, Error>(future::try_join(feeding, encoding).await) };
        let (produced, ()) = future::try_join(producing, storing).await?;
        self.summary.rows += produced?.0;
        Ok(())
    }

    /// The `earlier` files belong to other series.
    async fn add(&mut self, series: &Series, earlier: usize, piece: Piece) -> Result<()> {
        if let Piece::Start = piece {
            let place = series.file(self.files.len() - earlier + 1);
            self.files.push(Staged::create(&place).await.map_err(|error| error.context(&place))?);
            self.summary.files.push(place.to_string());
        }
        let last = self.files.len() - 1;
        let outcome = match piece {
            Piece::Start => Ok(()),
            Piece::Bytes(bytes) => {
                self.summary.bytes += bytes.len() as u64;
                self.files[last].write(bytes).await
            }
            Piece::End => self.files[last].close().await,
        };
        outcome.map_err(|error| error.context(&self.summary.files[last]))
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
