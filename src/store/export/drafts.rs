//! The files of one export, until they are published together.

use std::collections::VecDeque;
use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, TryStreamExt, future};
use tokio::sync::mpsc;

use super::ExportSummary;
use super::claim::{Additions, Claim};
use super::cutter::{Cutter, Encoding};
use super::hidden::{HiddenNames, Workspace};
use super::removal::{self, Earlier};
use super::series::Series;
use super::spool::{Piece, Pieces};
use super::staged::{NewFolders, Staged};
use crate::error::error;
use crate::store::location::Place;
use crate::store::storage;
use crate::tasks::workers::Workers;
use crate::{Error, Result};

/// What happens to a destination beside the new files' arrival, in the order of the fields.
#[derive(Default)]
pub(super) struct Publication {
    pub claim: Option<Claim>,
    /// What unfinished exports have added. It is removed before the claims that list it.
    pub undone: Vec<Earlier>,
    pub dead_claims: Vec<Place>,
    /// The new files, if a later export is to remove them should this one die.
    pub additions: Option<Additions>,
    /// Those that have the names of new files.
    pub overwritten: Vec<Earlier>,
    pub stale: Vec<Earlier>,
    /// Whether the store keeps to itself what is overwritten.
    pub is_blind: bool,
}

impl Publication {
    fn check(&self) -> Result<()> {
        self.claim.as_ref().map_or(Ok(()), Claim::check)
    }
}

/// The fields are dropped in their order, each before the folder that it lies in.
pub(super) struct Drafts {
    files: VecDeque<Staged>,
    sizes: Vec<u64>,
    /// Only a local export has one.
    pub workspace: Option<Workspace>,
    pub new_folders: NewFolders,
    pub summary: ExportSummary,
    has_changed_files: bool,
}

impl Drafts {
    pub(super) fn new(home: &Place, names: &HiddenNames) -> Result<Self> {
        let (mut new_folders, mut workspace) = (NewFolders::default(), None);
        if let Place::Local(folder) = home {
            new_folders.expect(folder);
            workspace = Some(Workspace::open(folder, names).map_err(|cause| storage(cause).context(home))?);
        }
        let (files, sizes, summary) = Default::default();
        Ok(Self { files, sizes, workspace, new_folders, summary, has_changed_files: false })
    }

    /// The name and the size of each file.
    pub(super) fn sizes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.summary.files.iter().map(String::as_str).zip(self.sizes.iter().copied())
    }

    /// Writes all files of a series, and closes them.
    pub(super) async fn fill(
        &mut self,
        series: &Series,
        (encoding, worker): (Encoding, &Workers),
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        let (pieces, mut encoded) = Pieces::new();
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
            let file = Staged::create(&place, self.workspace.as_mut()).await.map_err(|error| error.context(&place))?;
            self.push(file, &place, 0);
        }
        let last = self.files.len() - 1;
        let outcome = match piece {
            Piece::Start => Ok(()),
            Piece::Bytes(bytes) => {
                self.sizes[last] += bytes.len() as u64;
                self.files[last].write(bytes).await
            }
            Piece::End => self.files[last].close().await,
        };
        outcome.map_err(|error| error.context(&self.summary.files[last]))
    }

    /// Takes a local file that is written already.
    #[cfg(feature = "datafusion")]
    pub(super) async fn adopt(&mut self, draft: &std::path::Path, place: &Place) -> Result<()> {
        let size = draft.metadata().map_err(storage)?.len();
        self.push(Staged::adopt(draft, place).await?, place, size);
        Ok(())
    }

    fn push(&mut self, file: Staged, place: &Place, size: u64) {
        self.files.push_back(file);
        self.sizes.push(size);
        self.summary.files.push(place.to_string());
    }

    pub(super) async fn publish(&mut self, publication: Publication) -> Result<()> {
        let removed = [&publication.undone[..], &publication.overwritten, &publication.stale].concat();
        self.summary.bytes = self.sizes.iter().sum();
        self.summary.removed_files = removed.iter().map(|file| file.place.to_string()).collect();
        self.summary.removed_rows = removal::rows_of(removed).await.filter(|_| !publication.is_blind);
        self.change_destination(publication).await.map_err(|error| match self.has_changed_files {
            true => error.with_possible_effect("the export is unfinished: run it again"),
            false => error,
        })
    }

    /// It may stop after any step.
    async fn change_destination(&mut self, mut publication: Publication) -> Result<()> {
        let undone = publication.undone.iter().map(|file| &file.place);
        for place in undone.chain(&publication.dead_claims).collect::<Vec<_>>() {
            publication.check()?;
            self.has_changed_files = true;
            removal::remove(place).await?;
        }
        if let (Some(claim), Some(additions)) = (&mut publication.claim, &publication.additions)
            && !additions.is_empty()
        {
            claim.record(additions).await?;
        }
        for name in &self.summary.files {
            publication.check()?;
            let Some(file) = self.files.pop_front() else { break };
            // A store may have acted on a request whose answer is lost.
            self.has_changed_files |= matches!(file, Staged::Remote(_));
            file.publish().await.map_err(|error| error.context(name))?;
            self.has_changed_files = true;
        }
        for file in &publication.stale {
            publication.check()?;
            removal::remove(&file.place).await?;
        }
        // As little as can be is left to do once the export counts as finished.
        self.workspace = None;
        if !self.sizes.is_empty() {
            self.new_folders = NewFolders::default();
        }
        match publication.claim {
            Some(claim) => claim.release().await,
            None => Ok(()),
        }
    }

    /// Discards what is not published. `outcome` is that of writing and publishing.
    pub(super) async fn end(mut self, outcome: Result<()>) -> Result<ExportSummary> {
        future::join_all(self.files.drain(..).map(Staged::discard)).await;
        outcome.map(|()| std::mem::take(&mut self.summary))
    }
}
