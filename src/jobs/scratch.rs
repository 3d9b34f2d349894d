//! The tables that a job makes for itself, and those that killed jobs have left.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::host::Host;
use super::lock::{Hold, LOCK_PREFIX, Lock};
use super::publish::is_mark;
use crate::client::catalog::replicas::database_engine;
use crate::client::catalog::{Fact, TableLookup};
use crate::{ErrorKind, Result, TableName};

pub(super) const PREFIX: &str = "_arrowhouse_staging_";
/// Takes the place of [`LOCK_PREFIX`] in the name of a table that is on all servers of a cluster.
const SHARDS_PREFIX: &str = "_arrowhouse_staging_all_";
/// Ends the name of a table that is to change places with the target.
pub(super) const SUCCESSOR: &str = "_next";
/// A name begins with the id of its job's lock, which ends with this many digits.
const ID_DIGITS: usize = 32;
const TRIES_TO_DROP: usize = 3;

/// Each job holds a read lock until it has cleaned up.
static UNDER_WAY: LazyLock<Arc<RwLock<()>>> = LazyLock::new(Arc::default);

/// Waits until no staged load is under way in this process.
///
/// Such a load whose future is dropped removes its staging table in the background, so call this before exiting.
pub async fn wait_for_clean_up() {
    drop(UNDER_WAY.write().await);
}

fn own_prefix(host: &Host) -> &'static str {
    if host.shards.is_some() { SHARDS_PREFIX } else { LOCK_PREFIX }
}

/// A name for a table that no later job clears away.
pub(super) fn lasting_name() -> String {
    format!("{PREFIX}{}", uuid::Uuid::new_v4().simple())
}

/// A name for a job's tables. They are dropped with it, unless they are [kept](Self::keep).
#[derive(Debug)]
pub(crate) struct Scratch {
    pub host: Host,
    database: String,
    /// The name of each table begins with it.
    pub name: String,
    /// Whether the tables are gone, or have to stay.
    is_settled: AtomicBool,
    held: Option<(Option<Lock>, OwnedRwLockReadGuard<()>)>,
}

impl Scratch {
    /// Clears what killed jobs have left beside `target`. A job that has a `hold` needs no other sign of life.
    pub(super) async fn beside(host: &Host, target: &TableName, hold: Option<&Hold>) -> Result<Self> {
        let id = uuid::Uuid::new_v4().simple();
        let under_way = UNDER_WAY.clone().read_owned().await;
        let (name, lock) = match hold.filter(|hold| hold.has_lock()) {
            Some(hold) => (format!("{}_{id}", hold.id), None),
            // A cap on concurrent queries has to leave room for the hold, the insert and its source.
            None if host.settings().most_at_once() > 3 => {
                let name = format!("{LOCK_PREFIX}{id}");
                (name.clone(), Some(Lock::take(host, &name).await?))
            }
            None => (lasting_name(), None),
        };
        let name = name.replace(LOCK_PREFIX, own_prefix(host));
        let database = host.stored(target).database().unwrap_or_default().to_owned();
        let scratch =
            Self { host: host.clone(), database, name, is_settled: false.into(), held: Some((lock, under_way)) };
        scratch.clear_leftovers(hold).await;
        Ok(scratch)
    }

    /// A table of the target's database.
    pub(crate) fn table(&self, name: &str) -> TableName {
        TableName::new(&self.database, name)
    }

    pub(super) fn successor(&self) -> TableName {
        self.table(&format!("{}{SUCCESSOR}", self.name))
    }

    /// The name and the comment of each table in the database whose name begins so.
    pub(crate) async fn tables_named(&self, prefix: &str) -> Result<Vec<[String; 2]>> {
        let lookup = TableLookup::starting_with(&self.database, prefix);
        let tables = lookup.all(&[Fact::COMMENT], |sql| self.host.query(sql)).await?;
        Ok(tables.into_iter().map(|table| [table.name.table().to_owned(), table.comment]).collect())
    }

    /// From now on the tables outlast a failure.
    pub(super) fn keep(&self) {
        self.is_settled.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_kept(&self) -> bool {
        self.is_settled.load(Ordering::Relaxed)
    }

    /// Drops the tables. A failure to do so says nothing about the job's outcome, so it is only logged.
    pub(crate) async fn discard(&self) {
        for tries in 1..=TRIES_TO_DROP {
            match self.drop_own().await {
                Ok(()) => break,
                Err(error) if tries < TRIES_TO_DROP && error.kind() == ErrorKind::Connection => {}
                Err(error) => {
                    tracing::warn!("tables named {}… were left behind: {error}", self.name);
                    break;
                }
            }
        }
        self.keep();
    }

    async fn drop_own(&self) -> Result<()> {
        for [name, _] in self.tables_named(&self.name).await? {
            self.drop_table(&name).await?;
        }
        Ok(())
    }

    /// `SYNC` frees the disk at once. It waits for a table's readers, and a former target may have some.
    pub(super) async fn drop_table(&self, name: &str) -> Result<()> {
        let at_once = if name.ends_with(SUCCESSOR) { "" } else { " SYNC" };
        let query =
            self.host.query(format!("DROP TABLE IF EXISTS {}{at_once}", self.host.everywhere(&self.table(name))));
        query.setting("max_table_size_to_drop", 0).execute().await.map(drop)
    }

    /// Where other servers have the same tables, their job may run on any of them.
    async fn is_held(&self, lock: &str) -> Result<bool> {
        let host = &self.host;
        if Lock::is_held(host, lock).await? {
            return Ok(true);
        }
        let engine = database_engine(&self.table(&self.name), |sql| host.query(sql)).await?;
        let is_shared = host.shards.is_some() || matches!(engine.as_str(), "Replicated" | "Shared");
        Ok(is_shared && Lock::is_held_elsewhere(host, lock, false).await?)
    }

    /// Drops the tables of dead jobs, apart from those that a repeat needs.
    pub(super) async fn clear_leftovers(&self, hold: Option<&Hold>) {
        let clearing = async {
            let prefix = own_prefix(&self.host);
            for [name, comment] in self.tables_named(prefix).await? {
                let Some(id) = name.get(prefix.len()..prefix.len() + ID_DIGITS) else { continue };
                let lock = format!("{LOCK_PREFIX}{id}");
                if name.starts_with(&self.name) || is_mark(&comment) {
                    continue;
                }
                let is_dead = hold.is_some_and(|hold| hold.id == lock) || !self.is_held(&lock).await?;
                // It may have been marked just before its job died.
                if is_dead && self.tables_named(&name).await?.contains(&[name.clone(), comment]) {
                    self.drop_table(&name).await?;
                }
            }
            Result::<_>::Ok(())
        };
        if let Err(error) = clearing.await {
            tracing::warn!("the staging tables of earlier jobs could not be cleared: {error}");
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_kept()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (host, database, name) = (self.host.clone(), self.database.clone(), self.name.clone());
            let rest = Self { host, database, name, is_settled: true.into(), held: self.held.take() };
            runtime.spawn(async move { rest.discard().await });
        }
    }
}
