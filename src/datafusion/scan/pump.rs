//! Reading a scan on a task of its own, which can leave its connection to another scan.
//!
//! A plan may need more scans open than there are connections, as a merge of sorted inputs does. Then a scan that
//! nobody reads moves the rest of its result to a temporary file, so that no plan waits for itself.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::Client;
use crate::tasks::ahead::Ahead;

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Reads one batch ahead.
pub(crate) fn pumped(mut batches: Batches, client: Client, runtime: Arc<RuntimeEnv>) -> Batches {
    let batches = Ahead::<_, DataFusionError>::fed_by(1, |sender| async move {
        let mut is_connected = true;
        loop {
            tokio::select! {
                biased;
                room = sender.reserve() => {
                    let Ok(room) = room else { return Ok(()) };
                    let Some(batch) = batches.try_next().await? else { return Ok(()) };
                    room.send(batch);
                }
                _turn = client.admission().turn_to_make_room(), if is_connected => {
                    batches = spilled(batches, &runtime).await?;
                    is_connected = false;
                }
            }
        }
    });
    batches.boxed()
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
