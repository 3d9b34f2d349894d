//! Running a session's queries on an Apache DataFusion Ballista cluster.
//!
//! The session does all that needs the server's answers: it pushes plans down, cuts scans into key ranges and publishes
//! inserts. So a scheduler needs no credentials, and a plan never holds a password. Every connection within the
//! cluster needs its [`Secret`].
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
mod executor;
mod fallback;
mod files;
mod job;
mod messages;
mod net;
mod planner;
mod publish;
mod repairs;
mod scan;
mod scheduler;
mod shards;
mod stages;
mod staging;
mod stores;

use std::sync::Arc;
use std::time::Duration;

use ballista_core::config::BALLISTA_CLIENT_PULL;
use ballista_core::extension::{SessionConfigExt, SessionStateExt};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
pub use {ballista_core, ballista_executor, ballista_scheduler};

pub use self::codec::{LogicalCodec, PhysicalCodec};
pub use self::executor::{executor_config, run_executor};
use self::job::Jobs;
pub use self::net::secret::Secret;
use self::net::tunnel;
use self::planner::ClusterPlanner;
pub use self::scheduler::{Scheduler, scheduler_config};
use super::session::configure;
use crate::error::bail;
use crate::{Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 50050;
/// How long a scheduler may take to start listening, when it is started along with its users.
const SCHEDULER_PATIENCE: Duration = Duration::from_secs(3);

/// Sends a session's queries to the scheduler at `df://host:port`, with all that [`set_up`](super::set_up) gives.
///
/// The session's `target_partitions` is the most key ranges that a scan is cut into.
pub fn run_on(ctx: &SessionContext, scheduler: &str) -> Result<()> {
    run_on_with(ctx, scheduler, &Secret::default())
}

/// As [`run_on`], with another [`Secret`] than the default.
pub fn run_on_with(ctx: &SessionContext, scheduler: &str, secret: &Secret) -> Result<()> {
    let (host, port) = scheduler_address(scheduler)?;
    let (scheduler, state) = (format!("{host}:{port}"), ctx.state_ref());
    let mut state = state.write();
    // Setting it up first keeps Ballista from replacing the catalog.
    let upgraded = configure(state.clone()).upgrade_for_ballista(format!("http://{scheduler}"));
    let builder = SessionStateBuilder::new_from_existing(upgraded.map_err(|e| Error::wrap(ErrorKind::Usage, e))?);
    let planner = ClusterPlanner { scheduler, secret: secret.clone() };
    let builder = builder.with_session_id(ctx.session_id()).with_query_planner(Arc::new(planner));
    *state = configure(builder.build());
    *state.config_mut() =
        state.config().clone().with_ballista_override_create_grpc_client_endpoint(tunnel::hook(secret));
    // The adaptive planner passes sorted rows between stages through Arrow Flight, which loses dictionaries.
    *state.config_mut() = state.config().clone().with_ballista_adaptive_query_planner(false);
    // Only a client that polls learns its job's id in time to cancel it.
    *state.config_mut() =
        state.config().clone().set_bool(BALLISTA_CLIENT_PULL, true).with_extension(Arc::<Jobs>::default());
    state.config_mut().set_extension(Arc::new(super::write::on_server::StagedInserts));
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

fn scheduler_address(text: &str) -> Result<(String, u16)> {
    let text = text.trim();
    let url = url::Url::parse(&if text.contains("://") { text.to_owned() } else { format!("df://{text}") });
    match url.as_ref().map(|url| (url.scheme(), url.host_str(), url.port())) {
        Ok(("df" | "http", Some(host), port)) => Ok((host.to_owned(), port.unwrap_or(DEFAULT_PORT))),
        _ => bail!(Usage, "write a scheduler's address as df://host:port"),
    }
}
