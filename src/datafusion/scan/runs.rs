//! The executions of a split scan.
//!
//! DataFusion opens each partition by itself, while the key ranges have to begin together. So the partitions of one
//! execution share a run, and whichever is polled first begins it for all.

use std::sync::{Arc, Mutex, Weak};

use datafusion::common::{DataFusionError, Result, exec_err};
use datafusion::execution::TaskContext;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, stream};

use super::pump::Batches;
use crate::tasks::lock;

/// Each partition takes its stream out. One that has none has no rows.
type Streams = Arc<Mutex<Vec<Option<Batches>>>>;
type OpeningStreams = Shared<BoxFuture<'static, Result<Streams, Arc<DataFusionError>>>>;

#[derive(Default)]
pub(super) struct Runs(Mutex<Vec<Run>>);

struct Run {
    /// Who has opened each partition. An execution has one context, or else one for each partition.
    openers: Vec<Option<Weak<TaskContext>>>,
    /// Until all partitions are open.
    beginning: Option<OpeningStreams>,
}

impl Runs {
    /// The rows of one of `count` partitions. `begin` gives those of all, if this one is the first of its execution.
    pub(super) fn open(
        &self,
        partition: usize,
        count: usize,
        context: &Arc<TaskContext>,
        begin: impl FnOnce() -> BoxFuture<'static, Result<Vec<Batches>>>,
    ) -> Result<Batches> {
        let opener = Arc::downgrade(context);
        let mut runs = lock(&self.0);
        runs.retain(|run| run.beginning.is_some() || run.openers().any(|opener| opener.strong_count() > 0));
        if runs.iter().any(|run| run.is_confused_by(partition, &opener)) {
            return exec_err!("two executions of one split ClickHouse scan overlap; make a physical plan for each");
        }
        let is_free = |run: &Run| run.openers[partition].is_none();
        let own = runs.iter().rposition(|run| is_free(run) && run.has(&opener));
        let found = own.or_else(|| runs.iter().rposition(|run| is_free(run) && !run.repeats_an_opener()));
        let mut run = found.map_or_else(|| Run::new(count, begin()), |at| runs.remove(at));
        let beginning = run.beginning.clone().expect("a run with a free partition keeps its beginning");
        run.openers[partition] = Some(opener.clone());
        run.beginning.take_if(|_| run.openers.iter().all(Option::is_some));
        if run.beginning.is_some() || run.openers().any(|other| !other.ptr_eq(&opener)) {
            runs.push(run);
        }
        let own_stream = move |streams: Streams| {
            let mut streams = lock(&streams);
            streams.get_mut(partition).and_then(Option::take).unwrap_or_else(|| stream::empty().boxed())
        };
        Ok(beginning.map_ok(own_stream).map_err(DataFusionError::Shared).try_flatten_stream().boxed())
    }
}

impl Run {
    fn new(count: usize, begin: BoxFuture<'static, Result<Vec<Batches>>>) -> Self {
        let share = |streams: Vec<Batches>| Arc::new(Mutex::new(streams.into_iter().map(Some).collect::<Vec<_>>()));
        Self { openers: vec![None; count], beginning: Some(begin.map_ok(share).map_err(Arc::new).boxed().shared()) }
    }

    fn openers(&self) -> impl Iterator<Item = &Weak<TaskContext>> {
        self.openers.iter().flatten()
    }

    fn has(&self, opener: &Weak<TaskContext>) -> bool {
        self.openers().any(|known| known.ptr_eq(opener))
    }

    fn repeats_an_opener(&self) -> bool {
        self.openers().enumerate().any(|(at, opener)| self.openers().take(at).any(|known| known.ptr_eq(opener)))
    }

    /// Whether an execution that has a share in this run would now get a share in another one too.
    fn is_confused_by(&self, partition: usize, opener: &Weak<TaskContext>) -> bool {
        let is_in_the_way = |known: &Weak<TaskContext>| self.beginning.is_some() || !known.ptr_eq(opener);
        self.has(opener) && self.openers[partition].as_ref().is_some_and(is_in_the_way)
    }
}

impl std::fmt::Debug for Runs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runs").finish_non_exhaustive()
    }
}
