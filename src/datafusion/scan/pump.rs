//! Reading a scan on a task of its own, which can leave its connection to another scan.
//!
//! A plan may need more scans open than there are connections, as a merge of sorted inputs does. Then a scan that
//! nobody reads moves the rest of its result to a temporary file, so that no plan waits for itself.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::time::timeout;

use crate::Client;

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A scan that has not been read for this long counts as stalled.
const STALLED_AFTER: Duration = Duration::from_millis(200);

/// Reads one batch ahead.
pub(crate) fn pumped(mut batches: Batches, schema: SchemaRef, client: Client, runtime: Arc<RuntimeEnv>) -> Batches {
    let mut output = RecordBatchReceiverStream::builder(schema, 1);
    let sender = output.tx();
    output.spawn(async move {
        let mut is_connected = true;
        loop {
            match timeout(STALLED_AFTER, sender.reserve()).await {
                Ok(Ok(room)) => match batches.try_next().await? {
                    Some(batch) => room.send(Ok(batch)),
                    None => return Ok(()),
                },
                Ok(Err(_dropped)) => return Ok(()),
                Err(_stalled) if is_connected => {
                    if let Some(_turn) = client.load().turn_to_make_room() {
                        (batches, is_connected) = (spilled(batches, &runtime).await?, false);
                    }
                }
                Err(_stalled) => {}
            }
        }
    });
    output.build().boxed()
}

async fn spilled(mut batches: Batches, runtime: &Arc<RuntimeEnv>) -> Result<Batches> {
    let Some(first) = batches.try_next().await? else { return Ok(stream::empty().boxed()) };
    let manager =
        SpillManager::new(runtime.clone(), SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0), first.schema());
    let mut file = manager.create_in_progress_file("a ClickHouse scan that leaves its connection to another")?;
    file.append_batch(&first)?;
    while let Some(batch) = batches.try_next().await? {
        file.append_batch(&batch)?;
    }
    match file.finish()? {
        Some(file) => Ok(manager.read_spill_as_stream(file, None)?.boxed()),
        None => Ok(stream::empty().boxed()),
    }
}
