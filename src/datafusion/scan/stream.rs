//! Running one partition of a scan.

use std::sync::Arc;
use std::task::ready;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use futures::{StreamExt, TryStreamExt, stream};

use super::super::remote::Task;
use super::ScanProgress;
use super::metrics::Traffic;
use super::pump::{Batches, pumped};

pub(super) async fn run(task: Task, traffic: Traffic, context: Arc<TaskContext>) -> Result<Batches> {
    let (client, schema) = (task.profile.client().clone(), task.schema.clone());
    traffic.external_rows.add(task.externals.iter().map(|external| external.batch.num_rows()).sum());
    let progress = context.session_config().get_extension::<ScanProgress>().map(ScanProgress::reporter);
    let mut rows = task.run(move |so_far| progress.iter().for_each(|report| report(so_far))).await?;
    let batches = stream::poll_fn(move |cx| {
        let batch = ready!(rows.poll_next_unpin(cx));
        traffic.record(rows.summary());
        batch.into()
    });
    let batches = batches.err_into().boxed();
    if client.is_session() {
        buffered(batches, &context).await
    } else {
        Ok(pumped(batches, schema, client, context.runtime_env()))
    }
}

/// Reads to the end at once. A session has one connection, which another scan of the plan may need before it goes on.
async fn buffered(mut batches: Batches, context: &TaskContext) -> Result<Batches> {
    let memory = MemoryConsumer::new("ClickHouse scan in a session").register(context.memory_pool());
    let mut held = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        memory.try_grow(batch.get_array_memory_size())?;
        held.push(batch);
    }
    Ok(stream::iter(held).inspect(move |batch| memory.shrink(batch.get_array_memory_size())).map(Ok).boxed())
}
