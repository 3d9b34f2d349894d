//! Whether an insert is one block, which a table that deduplicates may take for the repeat of an earlier one.
//!
//! Callers rely on that when they try an insert again. Any longer insert has to keep its like blocks.

use arrow::array::RecordBatch;
use futures::stream::Fuse;
use futures::{FutureExt, Stream, StreamExt, stream};

use crate::Result;
use crate::client::Settings;
use crate::client::exchange::request::Extent;

/// The server begins another block after this many rows, by default.
const BLOCK_ROWS: f64 = 1_048_449.0;
/// Far below its limit on bytes, since it counts them otherwise.
const MOST_BYTES: f64 = (64 << 20) as f64;

/// A source whose first batches have been looked at.
pub(super) struct Lookahead<S: Stream> {
    seen: Vec<S::Item>,
    rest: Fuse<S>,
    /// Whether the source was asked for a batch that it did not have yet.
    is_waiting: bool,
    pub is_one_block: bool,
}

impl<T, S: Stream<Item = Result<T>> + Unpin> Lookahead<S> {
    /// Looks at the batches that are at hand.
    pub(super) async fn new(
        batches: S,
        as_batch: fn(&T) -> Option<&RecordBatch>,
        extent: Extent,
        settings: &Settings,
    ) -> Self {
        let limit = |name, usual: f64| settings.get(name).and_then(|it| it.parse().ok()).unwrap_or(usual).min(usual);
        let mut rows_left = limit("min_insert_block_size_rows", BLOCK_ROWS);
        let mut bytes_left = limit("min_insert_block_size_bytes", 4.0 * MOST_BYTES) / 4.0;
        let (mut rest, mut seen, mut is_waiting) = (batches.fuse(), Vec::new(), false);
        let is_one_block = loop {
            let next = match extent {
                Extent::Part => break false,
                Extent::Short => Some(rest.next().await),
                Extent::Unknown => rest.next().now_or_never(),
            };
            is_waiting = next.is_none();
            let Some(next) = next else { break false };
            let Some(next) = next else { break true };
            let is_full = !seen.is_empty() && (rows_left <= 0.0 || bytes_left <= 0.0);
            let size = next.as_ref().ok().and_then(as_batch).filter(|_| !is_full).map(|batch| {
                let bytes = batch.columns().iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or(0));
                (batch.num_rows(), bytes.sum::<usize>())
            });
            seen.push(next);
            let Some((rows, bytes)) = size else { break false };
            (rows_left, bytes_left) = (rows_left - rows as f64, bytes_left - bytes as f64);
        };
        Self { seen, rest, is_waiting, is_one_block }
    }

    /// Lets the source finish the batch that it has begun while `work` runs. It may stand in the pool's queue, where
    /// it would block `work`.
    pub(super) async fn during<W: Future + Unpin>(&mut self, mut work: W) -> W::Output {
        if self.is_waiting {
            tokio::select! {
                biased;
                done = &mut work => return done,
                next = self.rest.next() => self.seen.extend(next),
            }
            self.is_waiting = false;
        }
        work.await
    }

    pub(super) fn into_stream(self) -> impl Stream<Item = Result<T>> + Unpin {
        stream::iter(self.seen).chain(self.rest)
    }
}
