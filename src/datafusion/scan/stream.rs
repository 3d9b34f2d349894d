//! Running the queries of a scan.

use std::sync::Arc;
use std::task::ready;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::{StreamExt, TryStreamExt, stream};

use super::ScanProgress;
use super::metrics::StreamCounters;
use super::pump::{Batches, pumped};
use crate::Query;
use crate::client::ranges::{Distribution, Ranges};
use crate::datafusion::pushdown::remote::{RemoteQuery, Task};

/// A plan on shards holds back this many rows, since one shard's rows may arrive before another's error.
const HELD_ROWS: usize = 65_536;

/// One execution of a scan.
#[derive(Clone)]
pub(super) struct Reading {
    pub query: RemoteQuery,
    pub metrics: ExecutionPlanMetricsSet,
    pub context: Arc<TaskContext>,
}

impl Reading {
    /// All rows, from one query.
    pub(super) async fn whole(self) -> Result<Batches> {
        let task = self.query.task();
        let answer = self.answer(&task).await;
        let batches = match self.query.has_shards() {
            true => stream::once(self.clone().or_second_answer(answer)).try_flatten().boxed(),
            false => answer?,
        };
        if task.profile.client().is_session() {
            buffered(batches, &self.context).await
        } else {
            Ok(self.pumped(&task, batches))
        }
    }

    async fn answer(&self, task: &Task) -> Result<Batches> {
        self.counted(task, task.begin(self.request(task)).await?, 0)
    }

    /// Asks again in a simpler form, if the server fails at the query before any row has been passed on.
    async fn or_second_answer(self, first: Result<Batches>) -> Result<Batches> {
        let held_rows = if self.query.is_row_by_row() { 1 } else { HELD_ROWS };
        let error = match async { once_begun(first?, held_rows).await }.await {
            Ok(batches) => return Ok(batches),
            Err(error) => error,
        };
        let own = if let DataFusionError::External(cause) = &error { cause.downcast_ref() } else { None };
        let Some(task) = own.and_then(|own| self.query.task_after(own)) else { return Err(error) };
        tracing::warn!(code = own.and_then(crate::Error::code), "the shards failed at a query, and will only filter");
        self.answer(&task).await
    }

    /// A stream for each range, or else one for all.
    pub(super) async fn in_ranges(self, ranges: &Ranges) -> Result<Vec<Batches>> {
        let task = self.query.task();
        let narrowed = |_, condition: &str| self.request(&self.query.within(condition).task());
        let Some(replies) = ranges.begin(&task.query(), narrowed).await? else { return Ok(vec![self.whole().await?]) };
        let mut streams: Vec<Batches> = Vec::new();
        for (at, reply) in replies.into_iter().enumerate() {
            let partition = at % ranges.conditions.len();
            let batches = self.pumped(&task, self.counted(&task, reply, partition)?);
            match streams.get_mut(partition) {
                Some(own) => *own = stream::select(std::mem::replace(own, stream::empty().boxed()), batches).boxed(),
                None => streams.push(batches),
            }
        }
        Ok(streams)
    }

    /// A stream for each shard, or else one for all.
    pub(super) async fn by_shard(self, planned: &Distribution) -> Result<Vec<Batches>> {
        let (task, count) = (self.query.task(), planned.shards.len());
        // The table or its cluster may have changed since the plan was made.
        let replies = match Distribution::of(&planned.table, &task.query()).await {
            Some(now) if now.shards.len() == count => now.begin(0..count, |_| self.request(&task)).await?,
            _ => None,
        };
        let Some(replies) = replies else { return Ok(vec![self.whole().await?]) };
        let stream = |(partition, reply)| Ok(self.pumped(&task, self.counted(&task, reply, partition)?));
        replies.into_iter().enumerate().map(stream).collect()
    }

    fn request(&self, task: &Task) -> Query {
        match self.context.session_config().get_extension::<ScanProgress>() {
            Some(progress) => task.query().on_progress(progress.reporter()),
            None => task.query(),
        }
    }

    fn counted(&self, task: &Task, reply: crate::Batches, partition: usize) -> Result<Batches> {
        let traffic = StreamCounters::new(&self.metrics, partition);
        traffic.external_rows.add(task.externals.iter().map(|external| external.batch.num_rows()).sum());
        let mut rows = task.clone().rows(reply)?;
        let batches = stream::poll_fn(move |cx| {
            let batch = ready!(rows.poll_next_unpin(cx));
            traffic.record(rows.summary());
            batch.into()
        });
        Ok(batches.err_into().boxed())
    }

    fn pumped(&self, task: &Task, batches: Batches) -> Batches {
        pumped(batches, task.profile.client().clone(), self.context.runtime_env())
    }
}

/// The same batches, once `rows` rows or the end have arrived.
async fn once_begun(mut batches: Batches, mut rows: usize) -> Result<Batches> {
    let mut held = Vec::new();
    while rows > 0 {
        let Some(batch) = batches.try_next().await? else { return Ok(stream::iter(held).boxed()) };
        rows = rows.saturating_sub(batch.num_rows());
        held.push(Ok(batch));
    }
    Ok(stream::iter(held).chain(batches).boxed())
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
