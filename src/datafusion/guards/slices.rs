//! Makes a join give way to the runtime, which can stop a task only then.
//!
//! DataFusion yields between the batches of a scan. A join may work for hours on one of those.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{TryStreamExt, stream};

/// How long a join should work on one slice.
const SLICE_TIME: Duration = Duration::from_millis(200);
const FIRST_SLICE_ROWS: usize = 8;
const MAX_GROWTH: f64 = 8.0;

/// Hands batches on in slices that their reader gets through quickly, and yields between them.
pub(super) fn sliced(input: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let schema = input.schema();
    let slices = Slices { input, rest: None, rows: FIRST_SLICE_ROWS, last: None, last_yield: Instant::now() };
    Box::pin(RecordBatchStreamAdapter::new(schema, stream::try_unfold(slices, Slices::next)))
}

struct Slices {
    input: SendableRecordBatchStream,
    rest: Option<RecordBatch>,
    /// The most that the next slice has.
    rows: usize,
    /// When the last slice was handed on, and its rows.
    last: Option<(Instant, usize)>,
    last_yield: Instant,
}

impl Slices {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        if let Some((handed_on, rows)) = self.last {
            let fitting = rows.max(1) as f64 * SLICE_TIME.div_duration_f64(handed_on.elapsed());
            self.rows = (fitting.min(self.rows as f64 * MAX_GROWTH) as usize).max(1);
        }
        if self.last_yield.elapsed() > SLICE_TIME / 4 {
            tokio::task::yield_now().await;
            self.last_yield = Instant::now();
        }
        let batch = match self.rest.take() {
            Some(rest) => Some(rest),
            None => self.input.try_next().await?,
        };
        let Some(mut batch) = batch else { return Ok(None) };
        if batch.num_rows() > self.rows {
            self.rest = Some(batch.slice(self.rows, batch.num_rows() - self.rows));
            batch = batch.slice(0, self.rows);
        }
        self.last = Some((Instant::now(), batch.num_rows()));
        Ok(Some((batch, self)))
    }
}
