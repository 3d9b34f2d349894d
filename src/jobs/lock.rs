//! Locks that a killed job does not keep. A server runs only one query of each id, and ends it when its client goes away.

use std::time::Duration;

use cityhash_rs::cityhash_102_128;
use futures::TryStreamExt;

use super::host::Host;
use crate::client::catalog::TableFacts;
use crate::client::catalog::replicas::{cluster_of_replicas, on_every_server};
use crate::client::net::identity::SERVER;
use crate::error::bail;
use crate::error::code::ID_IN_USE;
use crate::sql::quote;
use crate::tasks::Task;
use crate::{Batches, Error, Query, Result, TableName};

pub(super) const LOCK_PREFIX: &str = "_arrowhouse_staging_run_";
/// Ends the id of the statements that change a held table.
const CHANGE: &str = ":change";
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// After about five seconds.
const TRIES_BEFORE_NOTICE: u32 = 30;

/// An endless query that does next to nothing.
#[derive(Debug)]
pub(super) struct Lock {
    keeping: Task<()>,
}

impl Lock {
    /// Waits for whoever has `id`.
    pub(super) async fn take(host: &Host, id: &str) -> Result<Self> {
        let session = host.client.session().await?;
        let query = session.query("SELECT sleep(0.02) FROM system.numbers").exact().setting("max_block_size", 1);
        let mut query = with_id(query, id);
        query.request.returns_at_header = true;
        let first = in_turn(id, || query.clone().stream()).await?;
        Ok(Self { keeping: Task(tokio::spawn(keep(query, first))) })
    }

    /// Whether another server that may share the job's tables runs a query with this id, or a change under it.
    pub(super) async fn is_held_elsewhere(host: &Host, id: &str, skips_silent: bool) -> Result<bool> {
        let cluster = match &host.shards {
            Some(shards) => Some(shards.cluster.clone()),
            None => cluster_of_replicas(|sql| host.query(sql)).await?,
        };
        let Some(cluster) = cluster else { return Ok(false) };
        let ids = [id, &format!("{id}{CHANGE}")].map(quote::string).join(", ");
        let holders = format!("SELECT {SERVER} AS server FROM system.processes WHERE query_id IN ({ids})");
        let skipping = if skips_silent { " SETTINGS skip_unavailable_shards = 1" } else { "" };
        let holders = host.query(format!("SELECT server FROM {}{skipping}", on_every_server(&cluster, &holders)));
        let own = host.client.bound_server().map(|server| &*server.name);
        Ok(holders.text_rows().await?.iter().any(|[server]| Some(server.as_str()) != own))
    }

    pub(super) async fn is_held(host: &Host, id: &str) -> Result<bool> {
        match with_id(host.query("SELECT 1"), id).execute().await {
            Err(error) if error.code() == Some(ID_IN_USE) => Ok(true),
            outcome => outcome.map(|_| false),
        }
    }
}

/// A profile's limit on time may end the query, which then begins again. A broken session runs nothing more.
async fn keep(query: Query, mut rows: Batches) {
    loop {
        while let Ok(Some(_)) = rows.try_next().await {}
        match query.clone().stream().await {
            Ok(more) => rows = more,
            Err(error) => return tracing::debug!("a job has lost its lock: {error}"),
        }
    }
}

fn with_id(query: Query, id: &str) -> Query {
    query.query_id(id).setting("replace_running_query", 0)
}

/// Tries until no other query has the id.
async fn in_turn<T, F: Future<Output = Result<T>>>(id: &str, attempt: impl Fn() -> F) -> Result<T> {
    let mut tries = 0;
    loop {
        match attempt().await {
            Err(error) if error.code() == Some(ID_IN_USE) => tries += 1,
            outcome => return outcome,
        }
        pause(id, tries).await;
    }
}

async fn pause(id: &str, tries: u32) {
    if tries == TRIES_BEFORE_NOTICE {
        tracing::warn!("waiting for another job on this table, whose query has the id {id}");
    }
    tokio::time::sleep(LONGEST_PAUSE.min(Duration::from_millis(10) * tries)).await;
}

/// The right to change a table, which one job has at a time.
///
/// A statement outlives a client that is killed. So all that change the table share a second id, for which the next
/// job waits too.
#[derive(Debug)]
pub(super) struct Hold {
    host: Host,
    pub id: String,
    lock: Option<Lock>,
}

impl Hold {
    /// Each job shows its lock before it looks for those on the table's other servers, so of two at least one gives way.
    pub(super) async fn take(host: &Host, table: &TableFacts) -> Result<Self> {
        let is_shared = host.shards.is_some() || !table.is_on_one_server();
        let mut tries = 0;
        loop {
            let hold = Self::take_here(host, &table.name).await?;
            let looking = async { Ok(is_shared && Lock::is_held_elsewhere(host, &hold.id, true).await?) };
            match looking.await {
                Ok(true) => tries += 1,
                Ok(false) => return Ok(hold),
                Err::<_, Error>(error) if error.code().is_some() => {
                    tracing::warn!("jobs on the table's other servers cannot be seen: {error}");
                    return Ok(hold);
                }
                Err(error) => return Err(error),
            }
            let id = hold.id.clone();
            drop(hold);
            // Two that have both given way must not come back together.
            tokio::time::sleep(Duration::from_millis(50 + u64::from(uuid::Uuid::new_v4().as_bytes()[0]))).await;
            pause(&id, tries).await;
        }
    }

    /// On this server alone. `table` has its database.
    pub(super) async fn take_here(host: &Host, table: &TableName) -> Result<Self> {
        let id = format!("{LOCK_PREFIX}{:032x}", cityhash_102_128(table.to_string().as_bytes()));
        // Under a lower cap on concurrent queries, the lock would take the place of the work.
        let lock = if host.settings().most_at_once() > 2 { Some(Lock::take(host, &id).await?) } else { None };
        let hold = Self { host: host.clone(), id, lock };
        hold.wait_for_changes().await?;
        Ok(hold)
    }

    pub(super) fn has_lock(&self) -> bool {
        self.lock.is_some()
    }

    /// Fails if the server has restarted or the lock's connection has broken, since a rival may then have been at work.
    pub(super) fn check(&self) -> Result<()> {
        if self.lock.as_ref().is_some_and(|lock| lock.keeping.0.is_finished()) {
            bail!(Connection, "the connection that held the table against other jobs has broken");
        }
        Ok(())
    }

    /// Runs a statement that changes the table. It is never sent twice.
    pub(super) async fn change(&self, statement: Query) -> Result<()> {
        self.check()?;
        self.run_in_turn(statement.allowing_any_type().setting("max_partition_size_to_drop", 0)).await
    }

    /// Waits until the server runs no statement that changes the table.
    pub(super) async fn wait_for_changes(&self) -> Result<()> {
        self.run_in_turn(self.host.query("SELECT 1")).await
    }

    async fn run_in_turn(&self, statement: Query) -> Result<()> {
        let id = format!("{}{CHANGE}", self.id);
        let statement = with_id(statement, &id);
        in_turn(&id, || statement.clone().execute()).await.map(drop)
    }
}
