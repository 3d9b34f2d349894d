//! Ends the rows of a cancelled task.

use datafusion::common::exec_err;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

pub(super) fn until(input: SendableRecordBatchStream, stop: CancellationToken) -> SendableRecordBatchStream {
    let schema = input.schema();
    let batches = input.take_until(stop.clone().cancelled_owned());
    let end = stream::once(async move { stop.is_cancelled() });
    let end = end.filter_map(async |was_stopped| was_stopped.then(|| exec_err!("the task was cancelled")));
    Box::pin(RecordBatchStreamAdapter::new(schema, batches.chain(end)))
}
