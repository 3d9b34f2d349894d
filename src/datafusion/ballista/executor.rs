//! An executor whose ports ask for the cluster's secret.
//!
//! Ballista 55 has no hook for the port to which a scheduler pushes tasks. So executors fetch their tasks, and that port
//! is ours, and only cancels them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::executor_grpc_server::{ExecutorGrpc, ExecutorGrpcServer};
use ballista_core::serde::protobuf::{
    CancelTasksParams, CancelTasksResult, LaunchMultiTaskParams, LaunchMultiTaskResult, LaunchTaskParams,
    LaunchTaskResult, RemoveJobDataParams, RemoveJobDataResult, StopExecutorParams, StopExecutorResult,
};
use ballista_core::utils::{GrpcServerConfig, default_config_producer};
use ballista_executor::execution_engine::DefaultExecutionEngine;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::shutdown::Shutdown;
use datafusion::prelude::SessionContext;
use tokio::time::sleep;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::engine::{self, StoppingEngine};
use super::net::dial::check_scheduler;
use super::net::listen::Port;
use super::net::tunnel;
use super::{LogicalCodec, PhysicalCodec, SCHEDULER_PATIENCE, Secret, scheduler_address, stores};
use crate::tasks::Task;
use crate::{Config, Error, ErrorKind, Result};

/// Ballista's defaults for an executor that works for the scheduler at `df://host:port`, with the codecs, the
/// environment's object stores and the default [`Secret`]. See [`PhysicalCodec::new`] for `servers`.
pub fn executor_config(scheduler: &str, servers: impl IntoIterator<Item = Config>) -> Result<ExecutorProcessConfig> {
    let (scheduler_host, scheduler_port) = scheduler_address(scheduler)?;
    let config = ExecutorProcessConfig {
        scheduler_host,
        scheduler_port,
        // One reply of the scheduler holds a plan for each core.
        grpc_max_decoding_message_size: u32::MAX,
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::new(servers))),
        // Ballista's own leaves out the functions on arrays and maps.
        override_function_registry: Some(Arc::new((&SessionContext::new().state()).into())),
        override_execution_engine: Some(Arc::new(StoppingEngine(DefaultExecutionEngine::new()))),
        override_runtime_producer: Some(Arc::new(|_| stores::runtime())),
        ..ExecutorProcessConfig::default()
    };
    Ok(with_secret(config, &Secret::default()))
}

/// Waits for the scheduler, and works for it until the process gets Ctrl-C or SIGTERM.
///
/// It takes the place of Ballista's `start_executor_process`, under which the tasks of a cancelled job run on.
pub async fn run_executor(config: ExecutorProcessConfig, secret: &Secret) -> Result<()> {
    let scheduler = format!("{}:{}", config.scheduler_host, config.scheduler_port);
    while let Err(error) = check_scheduler(&scheduler, secret, SCHEDULER_PATIENCE).await {
        if error.kind() != ErrorKind::Connection {
            return Err(error);
        }
        tracing::warn!("{error}; trying again");
        sleep(Duration::from_millis(500)).await;
    }
    let port = Port::bind(&format!("{}:{}", config.bind_host, config.grpc_port), secret.clone()).await?;
    let _cancelling =
        Task(tokio::spawn(port.serve(Routes::new(ExecutorGrpcServer::new(Canceller)).into_axum_router())));
    let _logging = Task(tokio::spawn(log_registration(config.health.clone())));
    let outcome = start_executor_process(Arc::new(with_secret(config, secret))).await;
    outcome.map_err(|cause| Error::wrap(ErrorKind::Connection, cause))
}

async fn log_registration(health: ExecutorHealth) {
    while !health.is_ready() {
        sleep(Duration::from_millis(20)).await;
    }
    tracing::info!("the executor's registration succeeded");
}

fn with_secret(config: ExecutorProcessConfig, secret: &Secret) -> ExecutorProcessConfig {
    let session = config.override_config_producer.clone().unwrap_or_else(|| Arc::new(default_config_producer));
    let hook = tunnel::hook(secret);
    let secret = secret.clone();
    let results = move |folder: String, address: SocketAddr, shutdown: Shutdown, _: GrpcServerConfig| {
        tokio::spawn(serve_results(folder, address, secret.clone(), shutdown))
    };
    ExecutorProcessConfig {
        task_scheduling_policy: TaskSchedulingPolicy::PullStaged,
        override_arrow_flight_service: Some(Arc::new(results)),
        override_create_grpc_client_endpoint: Some(hook.clone()),
        // A task fetches the results of other executors.
        override_config_producer: Some(Arc::new(move || {
            session().with_ballista_override_create_grpc_client_endpoint(hook.clone())
        })),
        ..config
    }
}

async fn serve_results(
    folder: String,
    address: SocketAddr,
    secret: Secret,
    mut shutdown: Shutdown,
) -> Result<(), BallistaError> {
    let routes = Routes::new(FlightServiceServer::new(BallistaFlightService::new(folder)));
    let serving = async { Port::bind(&address.to_string(), secret).await?.serve(routes.into_axum_router()).await };
    tokio::select! {
        outcome = serving => outcome
            .inspect_err(|error| tracing::error!("{error}"))
            .map_err(|error| BallistaError::General(error.to_string())),
        () = shutdown.recv() => Ok(()),
    }
}

struct Canceller;

type Reply<T> = Result<Response<T>, Status>;

fn not_pushed<T>() -> Reply<T> {
    Err(Status::unimplemented("this executor fetches its work from the scheduler"))
}

#[async_trait::async_trait]
impl ExecutorGrpc for Canceller {
    async fn cancel_tasks(&self, request: Request<CancelTasksParams>) -> Reply<CancelTasksResult> {
        request.get_ref().task_infos.iter().for_each(engine::cancel);
        Ok(Response::new(CancelTasksResult { cancelled: true }))
    }

    /// The scheduler took this executor for dead. It joins again when it next asks for work.
    async fn stop_executor(&self, _: Request<StopExecutorParams>) -> Reply<StopExecutorResult> {
        Ok(Response::new(StopExecutorResult {}))
    }

    async fn launch_task(&self, _: Request<LaunchTaskParams>) -> Reply<LaunchTaskResult> {
        not_pushed()
    }

    async fn launch_multi_task(&self, _: Request<LaunchMultiTaskParams>) -> Reply<LaunchMultiTaskResult> {
        not_pushed()
    }

    async fn remove_job_data(&self, _: Request<RemoveJobDataParams>) -> Reply<RemoveJobDataResult> {
        not_pushed()
    }
}
