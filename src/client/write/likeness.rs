//! Whether an insert is one block, which a table that deduplicates may take for the repeat of an earlier one.
//!
//! Callers rely on that when they try an insert again. Any longer insert has to keep its like blocks.

use arrow::array::RecordBatch;
use futures::{FutureExt, Stream, StreamExt, stream};

use crate::Result;
use crate::client::Settings;
use crate::client::exchange::request::Extent;

/// The server begins another block after this many rows, by default.
const BLOCK_ROWS: f64 = 1_048_449.0;
/// Far below its limit on bytes, since it counts them otherwise.
const MOST_BYTES: f64 = (64 << 20) as f64;

/// Looks at the batches that are at hand, and returns them again with the rest.
pub(super) async fn is_one_block<T>(
    batches: impl Stream<Item = Result<T>> + Unpin,
    as_batch: fn(&T) -> Option<&RecordBatch>,
    extent: Extent,
    settings: &Settings,
) -> (bool, impl Stream<Item = Result<T>> + Unpin) {
    let limit = |name, usual: f64| settings.get(name).and_then(|it| it.parse().ok()).unwrap_or(usual).min(usual);
    let mut rows_left = limit("min_insert_block_size_rows", BLOCK_ROWS);
    let mut bytes_left = limit("min_insert_block_size_bytes", 4.0 * MOST_BYTES) / 4.0;
    let (mut batches, mut seen) = (batches.fuse(), Vec::new());
    let is_one = loop {
        let next = match extent {
            Extent::Part => None,
            Extent::Short => Some(batches.next().await),
            Extent::Unknown => batches.next().now_or_never(),
        };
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
    (is_one, stream::iter(seen).chain(batches))
}
