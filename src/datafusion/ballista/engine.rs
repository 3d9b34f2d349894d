//! Makes a cancelled task stop, and keeps a task's files private.
//!
//! It is not enough to drop the future that waits for a stage. The stage runs on a task of its own, which would go on
//! reading from the server and writing to it.

use std::fmt::{self, Formatter};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::{
    RunningTaskInfo, RuntimeStatsReport, ShuffleWritePartition, TaskColumnStats, WindowStateReport,
};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;
use tokio_util::sync::CancellationToken;

use crate::datafusion::guards::stoppable;
use crate::datafusion::hooks::Plan;
use crate::datafusion::steps::replace;
use crate::tasks::lock;

/// The tasks of this process. A job's id is unique, so several executors can share it.
static RUNNING: Mutex<Vec<Weak<StoppableStage>>> = Mutex::new(Vec::new());

pub(super) fn cancel(task: &RunningTaskInfo) {
    let running = lock(&RUNNING);
    running.iter().filter_map(Weak::upgrade).filter(|stage| stage.task == *task).for_each(|stage| stage.stop.cancel());
}

pub(super) struct StoppingEngine(pub DefaultExecutionEngine);

impl ExecutionEngine for StoppingEngine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Plan,
        work_dir: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        // Ballista would make the folder of the job's shuffle files for all to read.
        DirBuilder::new().recursive(true).mode(0o700).create(Path::new(work_dir).join(job.as_str()))?;
        let name = RunningTaskInfo { job_id: job.as_str().to_owned(), stage_id: stage as u32, task_id: task as u32 };
        let stop = CancellationToken::new();
        let plan =
            replace(plan, |step| step.children().is_empty().then(|| stoppable(step.clone(), stop.clone())))?.data;
        let inner = self.0.create_query_stage_exec(job, stage, task, partitions, plan, work_dir, config)?;
        let stage = Arc::new(StoppableStage { task: name, inner, stop });
        let mut running = lock(&RUNNING);
        running.retain(|stage| stage.strong_count() > 0);
        running.push(Arc::downgrade(&stage));
        Ok(stage)
    }
}

#[derive(Debug)]
struct StoppableStage {
    task: RunningTaskInfo,
    inner: Arc<dyn QueryStageExecutor>,
    stop: CancellationToken,
}

#[async_trait]
impl QueryStageExecutor for StoppableStage {
    async fn execute_query_stage(&self, task: usize, context: Arc<TaskContext>) -> Result<Vec<ShuffleWritePartition>> {
        let _stop_when_dropped = self.stop.drop_guard_ref();
        tokio::select! {
            biased;
            () = self.stop.cancelled() => Err(BallistaError::Cancelled.into_datafusion()),
            outcome = self.inner.execute_query_stage(task, context) => outcome,
        }
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.inner.collect_plan_metrics()
    }

    fn collect_runtime_stats_reports(&self) -> Vec<RuntimeStatsReport> {
        self.inner.collect_runtime_stats_reports()
    }

    fn collect_window_state_reports(&self) -> Result<Vec<WindowStateReport>> {
        self.inner.collect_window_state_reports()
    }

    fn collect_column_stats(&self) -> Vec<TaskColumnStats> {
        self.inner.collect_column_stats()
    }
}

impl fmt::Display for StoppableStage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.inner, f)
    }
}
