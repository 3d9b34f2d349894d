//! Running a session's queries on an Apache DataFusion Ballista cluster.
//!
//! The session does all that needs the server's answers: it pushes plans down, cuts scans into key ranges and publishes
//! inserts. So a scheduler needs no credentials, and a plan never holds a password.
//!
//! ```no_run
//! use arrowhouse::datafusion::prelude::SessionContext;
//!
//! # async fn example(client: arrowhouse::Client) -> Result<(), Box<dyn std::error::Error>> {
//! let ctx = SessionContext::new();
//! arrowhouse::datafusion::ballista::run_on(&ctx, "df://scheduler:50050")?;
//! ctx.register_table("events", client.table("events").await?)?;
//! ctx.sql("SELECT median(duration) FROM events").await?.show().await?;
//! # Ok(())
//! # }
//! ```

mod codec;
mod credentials;
mod engine;
mod fallback;
mod files;
mod job;
mod messages;
mod planner;
mod publish;
mod repairs;
mod scan;
mod stages;
mod staging;
mod stores;

use std::sync::Arc;

use ballista_core::config::BALLISTA_CLIENT_PULL;
use ballista_core::extension::{SessionConfigExt, SessionStateExt};
use ballista_core::utils::default_session_builder;
use ballista_executor::execution_engine::DefaultExecutionEngine;
use ballista_executor::executor_process::ExecutorProcessConfig;
use ballista_scheduler::config::SchedulerConfig;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
pub use {ballista_core, ballista_executor, ballista_scheduler};

pub use self::codec::{LogicalCodec, PhysicalCodec};
use self::engine::StoppingEngine;
use self::job::Jobs;
use self::planner::ClusterPlanner;
use self::stages::SafeStages;
use super::session::configure;
use crate::error::bail;
use crate::{Config, Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 50050;

/// Sends a session's queries to the scheduler at `df://host:port`, with all that [`set_up`](super::set_up) gives.
///
/// The session's `target_partitions` is the most key ranges that a scan is cut into.
pub fn run_on(ctx: &SessionContext, scheduler: &str) -> Result<()> {
    let (host, port) = scheduler_address(scheduler)?;
    let (scheduler, state) = (format!("{host}:{port}"), ctx.state_ref());
    let mut state = state.write();
    // Setting it up first keeps Ballista from replacing the catalog.
    let upgraded = configure(state.clone()).upgrade_for_ballista(format!("http://{scheduler}"));
    let builder = SessionStateBuilder::new_from_existing(upgraded.map_err(|e| Error::wrap(ErrorKind::Usage, e))?);
    let builder = builder.with_session_id(ctx.session_id()).with_query_planner(Arc::new(ClusterPlanner { scheduler }));
    *state = configure(builder.build());
    // The adaptive planner passes sorted rows between stages through Arrow Flight, which loses dictionaries.
    *state.config_mut() = state.config().clone().with_ballista_adaptive_query_planner(false);
    // Only a client that polls learns its job's id in time to cancel it.
    *state.config_mut() =
        state.config().clone().set_bool(BALLISTA_CLIENT_PULL, true).with_extension(Arc::<Jobs>::default());
    // The columns that this rule invents lose their names in a serialized plan.
    state.config_mut().options_mut().optimizer.enable_leaf_expression_pushdown = false;
    Ok(())
}

/// Waits until the session has no job left. Call it before exiting: a job whose result was dropped is cancelled, and
/// its staging tables are dropped, in the background.
pub async fn wait_for_jobs(ctx: &SessionContext) {
    if let Some(jobs) = ctx.copied_config().get_extension::<Jobs>() {
        drop(jobs.0.write().await);
    }
}

/// Ballista's defaults for a scheduler, with the codecs, a rule that joins and unions need, and the environment's object stores.
pub fn scheduler_config() -> SchedulerConfig {
    let session = |config| {
        let builder = super::repairs::on_scheduler(default_session_builder(config)?);
        Ok(builder.with_physical_optimizer_rule(Arc::new(SafeStages)).with_runtime_env(stores::runtime()?).build())
    };
    SchedulerConfig {
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::new([]))),
        override_session_builder: Some(Arc::new(session)),
        ..SchedulerConfig::default()
    }
}

/// The same for an executor that works for the scheduler at `df://host:port`. See [`PhysicalCodec::new`] for `servers`.
pub fn executor_config(scheduler: &str, servers: impl IntoIterator<Item = Config>) -> Result<ExecutorProcessConfig> {
    let (scheduler_host, scheduler_port) = scheduler_address(scheduler)?;
    Ok(ExecutorProcessConfig {
        scheduler_host,
        scheduler_port,
        override_logical_codec: Some(Arc::new(LogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PhysicalCodec::new(servers))),
        // Ballista's own leaves out the functions on arrays and maps.
        override_function_registry: Some(Arc::new((&SessionContext::new().state()).into())),
        override_execution_engine: Some(Arc::new(StoppingEngine(DefaultExecutionEngine::new()))),
        override_runtime_producer: Some(Arc::new(|_| stores::runtime())),
        ..ExecutorProcessConfig::default()
    })
}

fn scheduler_address(text: &str) -> Result<(String, u16)> {
    let text = text.trim();
    let url = url::Url::parse(&if text.contains("://") { text.to_owned() } else { format!("df://{text}") });
    match url.as_ref().map(|url| (url.scheme(), url.host_str(), url.port())) {
        Ok(("df" | "http", Some(host), port)) => Ok((host.to_owned(), port.unwrap_or(DEFAULT_PORT))),
        _ => bail!(Usage, "write a scheduler's address as df://host:port"),
    }
}
