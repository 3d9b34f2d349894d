//! Makes a cancelled task stop.
//!
//! Ballista 55 aborts only the future that waits for a stage. The stage runs on a task of its own, which would go on
//! reading from the server and writing to it.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::{RuntimeStatsReport, ShuffleWritePartition, TaskColumnStats, WindowStateReport};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

type Plan = Arc<dyn ExecutionPlan>;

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
        let stop = CancellationToken::new();
        let stoppable = |input: Plan| match input.children().is_empty() {
            true => Ok(Transformed::yes(Arc::new(StoppableExec { input, stop: stop.clone() }) as Plan)),
            false => Ok(Transformed::no(input)),
        };
        let plan = plan.transform_up(stoppable)?.data;
        let inner = self.0.create_query_stage_exec(job, stage, task, partitions, plan, work_dir, config)?;
        Ok(Arc::new(StoppableStage { inner, stop }))
    }
}

#[derive(Debug)]
struct StoppableStage {
    inner: Arc<dyn QueryStageExecutor>,
    stop: CancellationToken,
}

#[async_trait]
impl QueryStageExecutor for StoppableStage {
    async fn execute_query_stage(&self, task: usize, context: Arc<TaskContext>) -> Result<Vec<ShuffleWritePartition>> {
        let _stop_when_dropped = self.stop.drop_guard_ref();
        self.inner.execute_query_stage(task, context).await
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

/// A leaf whose rows end in an error once its task has been dropped.
#[derive(Debug)]
struct StoppableExec {
    input: Plan,
    stop: CancellationToken,
}

impl ExecutionPlan for StoppableExec {
    fn name(&self) -> &str {
        "StoppableExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let input = children.into_iter().next().unwrap_or_else(|| self.input.clone());
        Ok(Arc::new(Self { input, stop: self.stop.clone() }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (batches, stop) = (self.input.execute(partition, context)?, self.stop.clone());
        let batches = batches.take_until(stop.clone().cancelled_owned());
        let end = stream::once(async move { stop.is_cancelled() });
        let end = end.filter_map(async |was_stopped| was_stopped.then(|| exec_err!("the task was cancelled")));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.chain(end))))
    }
}

impl DisplayAs for StoppableExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
