//! One stream of batches inserted over several connections.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, stream};
use tokio::sync::{Barrier, Mutex};

use crate::tasks::Task;
use crate::{Insert, Result};

/// Gives each batch to whichever insert is free, and returns the number of rows.
///
/// No insert ends, and so commits, until all have sent their rows. The first failure drops the others.
pub(crate) async fn fan_out(inserts: Vec<Insert>, batches: SendableRecordBatchStream) -> Result<u64> {
    let count = inserts.len();
    let shared = Arc::new((Mutex::new(Some(batches)), Barrier::new(count)));
    let mut tasks = FuturesUnordered::new();
    for insert in inserts {
        let own_batches = stream::unfold(shared.clone(), |shared| async move {
            let (source, all_sent) = &*shared;
            let Some(batch) = next(source).await else {
                all_sent.wait().await;
                return None;
            };
            Some((batch, shared))
        });
        tasks.push(Task(tokio::spawn(insert.among_others().stream(own_batches))));
    }
    let mut rows = 0;
    while let Some(outcome) = tasks.next().await {
        let summary = outcome.flatten().map_err(|error| {
            let error = error.context(format_args!("on one of {count} connections, which each count their own rows"));
            error.with_possible_effect("the other connections may have stored some of theirs")
        })?;
        rows += summary.rows;
    }
    Ok(rows)
}

/// A stream that has ended or failed is not polled again.
async fn next(source: &Mutex<Option<SendableRecordBatchStream>>) -> Option<Result<RecordBatch, DataFusionError>> {
    let mut source = source.lock().await;
    let batch = source.as_mut()?.next().await;
    if !matches!(batch, Some(Ok(_))) {
        *source = None;
    }
    batch
}
