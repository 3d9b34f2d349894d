//! A job on the cluster, from its start to its clean-up.
//!
//! A task of its own sees each job through. So dropping the result cancels the job and drops its staging tables, and
//! never interrupts a publish.

use std::fmt::{self, Formatter};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::UInt64Type;
use ballista_core::execution_plans::DistributedQueryExec;
use ballista_core::serde::protobuf::CancelJobParams;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::protobuf::LogicalPlanNode;
use futures::{StreamExt, TryStreamExt, future, stream};
use tokio::sync::{RwLock, mpsc};
use tokio::time::{sleep, timeout};
use tonic::transport::Endpoint;

use super::Secret;
use super::fallback::{Fallback, is_from_a_split};
use super::net::tunnel;
use super::publish::Publisher;
use crate::BoxError;
use crate::error::error;

/// For each step of cancelling, so that a scheduler that has gone does not hold up the clean-up.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(1500);

/// The jobs of a session that have not ended. Each holds a read lock.
#[derive(Debug, Default)]
pub(super) struct Jobs(pub Arc<RwLock<()>>);

#[derive(Clone, Debug)]
pub(super) struct JobExec {
    /// Ballista's own plan.
    pub inner: Arc<dyn ExecutionPlan>,
    pub scheduler_url: String,
    pub secret: Secret,
    pub publisher: Option<Publisher>,
    /// For a job with split scans.
    pub fallback: Option<Arc<Fallback>>,
}

type Output = mpsc::Sender<Result<RecordBatch>>;

impl JobExec {
    fn run(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let jobs = context.session_config().get_extension::<Jobs>().unwrap_or_default();
        let (job, this) = (self.inner.execute(partition, context)?, self.clone());
        let start = async move {
            let ((output, mut receiver), running) = (mpsc::channel(1), jobs.0.clone().read_owned().await);
            let task = tokio::spawn(async move {
                this.see_through(job, output).await;
                drop(running);
            });
            // A task that panics must not look like the end of the result.
            let failure =
                stream::once(task).filter_map(async |end| Some(Err(DataFusionError::ExecutionJoin(end.err()?.into()))));
            stream::poll_fn(move |cx| receiver.poll_recv(cx)).chain(failure)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(start).flatten())))
    }

    async fn see_through(self, mut job: SendableRecordBatchStream, output: Output) {
        let outcome = tokio::select! {
            outcome = self.receive(&mut job, &output) => Some(outcome),
            () = output.closed() => None,
        };
        if outcome.is_none()
            && let Err(error) = self.cancel(job).await
        {
            tracing::warn!("a job could not be cancelled: {error}");
        }
        let last = match (outcome, &self.publisher) {
            (None, Some(publisher)) => return publisher.clean_up().await,
            (Some(outcome), Some(publisher)) => {
                let staged = outcome.map_err(|error| error!(Source, "{}", error.message()));
                publisher.finish(staged).await.map_err(DataFusionError::from).and_then(|rows| {
                    Ok(RecordBatch::try_new(self.schema(), vec![Arc::new(UInt64Array::from(vec![rows]))])?)
                })
            }
            (Some(Err(error)), None) => Err(error),
            (None | Some(Ok(_)), None) => return,
        };
        let _ = output.send(last).await;
    }

    /// Passes on the rows of a query, or sums the counts of an insert.
    async fn receive(&self, job: &mut SendableRecordBatchStream, output: &Output) -> Result<u64> {
        if self.publisher.is_some() {
            let counts = job.map_ok(|batch| batch.column(0).as_primitive::<UInt64Type>().iter().flatten().sum::<u64>());
            return counts.try_fold(0, |sum, count| future::ok(sum + count)).await;
        }
        while let Some(batch) = job.try_next().await? {
            if output.send(Ok(batch)).await.is_err() {
                break;
            }
        }
        Ok(0)
    }

    async fn cancel(&self, mut job: SendableRecordBatchStream) -> Result<(), BoxError> {
        let accepted = async {
            loop {
                match job_id(&self.inner) {
                    Some(id) => return id,
                    None => sleep(Duration::from_millis(10)).await,
                }
            }
        };
        // The job has no id until the scheduler has answered, which takes polling it.
        let job_id = tokio::select! {
            biased;
            id = timeout(CANCEL_TIMEOUT, accepted) => id?,
            _ended = job.next() => return Ok(()),
        };
        let request = async {
            let endpoint = tunnel::endpoint_for(&Endpoint::from_shared(self.scheduler_url.clone())?, &self.secret)?;
            let mut scheduler = SchedulerGrpcClient::new(endpoint.connect().await?);
            Ok::<_, BoxError>(scheduler.cancel_job(CancelJobParams { job_id }).await?)
        };
        timeout(CANCEL_TIMEOUT, request).await??;
        // Once the job has failed, its tasks have been told to stop.
        Ok(timeout(CANCEL_TIMEOUT, job.next()).await.map(drop)?)
    }
}

fn job_id(plan: &Arc<dyn ExecutionPlan>) -> Option<String> {
    match plan.downcast_ref::<DistributedQueryExec<LogicalPlanNode>>() {
        Some(query) => query.job_id().map(|id| id.as_str().to_owned()),
        None => plan.children().into_iter().find_map(job_id),
    }
}

impl ExecutionPlan for JobExec {
    fn name(&self) -> &str {
        "JobExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.inner.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.inner]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let inner = children.into_iter().next().unwrap_or_else(|| self.inner.clone());
        Ok(Arc::new(Self { inner, ..Self::clone(&self) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut job = self.run(partition, context.clone())?;
        let Some(fallback) = self.fallback.clone() else { return Ok(job) };
        let whole = Self { inner: fallback.plan.clone(), ..self.clone() };
        let checked = async move {
            let first = job.next().await;
            let has_strayed = matches!(&first, Some(Err(error)) if is_from_a_split(error));
            if has_strayed || fallback.is_needed().await {
                return whole.run(partition, context).map(StreamExt::boxed);
            }
            Ok(if first.is_some() { stream::iter(first).chain(job).boxed() } else { stream::empty().boxed() })
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(checked).try_flatten())))
    }
}

impl DisplayAs for JobExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        match &self.publisher {
            Some(Publisher { message, .. }) => write!(f, "ClickHouse publishing to {}", message.name(&message.table)),
            None => f.write_str("JobExec"),
        }
    }
}
