//! A scheduler whose port asks for the cluster's secret.

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::flight_proxy_service::BallistaFlightProxyService;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_core::utils::default_session_builder;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tonic::service::Routes;

use super::net::listen::Port;
use super::net::tunnel;
use super::stages::safe_stages;
use super::{LogicalCodec, PhysicalCodec, Secret, stores};
use crate::datafusion::hooks::hook;
use crate::datafusion::repairs;
use crate::{Error, ErrorKind, Result};

/// An executor whose cores are all busy reports only every five seconds.
const MIN_EXECUTOR_TIMEOUT_SECONDS: u64 = 10;

/// Ballista's defaults for a [`Scheduler`], with the codecs, a rule that joins and unions need, and the environment's object stores.
pub fn scheduler_config() -> SchedulerConfig {
    let session = |config| {
        let builder = repairs::on_scheduler(default_session_builder(config)?);
        let builder = builder.with_physical_optimizer_rule(hook("safe_stages", safe_stages));
        Ok(builder.with_runtime_env(stores::runtime()?).build())
    };
    SchedulerConfig {
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::new([]))),
        override_session_builder: Some(Arc::new(session)),
        ..SchedulerConfig::default()
    }
}

/// A scheduler that has its port, and serves only those who have its [`Secret`].
///
/// It takes the place of Ballista's `start_server`, which serves anyone, and with which no executor or client of
/// this crate talks.
pub struct Scheduler {
    port: Port,
    routes: Routes,
    url: String,
}

impl Scheduler {
    /// Makes the secret unless it is there, and takes the port of `config`, or for 0 a free one.
    pub async fn bind(mut config: SchedulerConfig, secret: &Secret) -> Result<Self> {
        secret.create()?;
        let port = Port::bind(&format!("{}:{}", config.bind_host, config.bind_port), secret.clone()).await?;
        config.bind_port = port.number()?;
        config.scheduling_policy = TaskSchedulingPolicy::PullStaged;
        config.override_create_grpc_client_endpoint = Some(tunnel::hook(secret));
        config.executor_timeout_seconds = config.executor_timeout_seconds.max(MIN_EXECUTOR_TIMEOUT_SECONDS);
        let url = format!("df://{}:{}", config.external_host, config.bind_port);
        let routes = routes(Arc::new(config)).await.map_err(|cause| Error::wrap(ErrorKind::Usage, cause))?;
        Ok(Self { port, routes, url })
    }

    /// Its address, as `df://host:port`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves until the future is dropped.
    pub async fn serve(self) -> Result<()> {
        self.port.serve(self.routes.into_axum_router()).await
    }
}

async fn routes(config: Arc<SchedulerConfig>) -> ballista_core::error::Result<Routes> {
    let cluster = BallistaCluster::new_from_config(&config).await?;
    let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.clone()).await?;
    let max_bytes = config.grpc_server_max_decoding_message_size as usize;
    // Replies have no limit: one holds a plan for each of an executor's cores, and its tasks would be lost with it.
    let routes = Routes::new(SchedulerGrpcServer::new(scheduler).max_decoding_message_size(max_bytes));
    if !config.enable_embedded_flight_proxy {
        return Ok(routes);
    }
    let hook = config.override_create_grpc_client_endpoint.clone().map(BallistaConfigGrpcEndpoint::new);
    let proxy = BallistaFlightProxyService::new(max_bytes, max_bytes, false, hook.map(Arc::new));
    Ok(routes.add_service(FlightServiceServer::new(proxy).max_decoding_message_size(max_bytes)))
}
