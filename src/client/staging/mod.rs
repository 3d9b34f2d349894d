//! Loads that show no row until all have arrived.
//!
//! Rows go into a staging table beside the target, and are then published a partition at a time. Each step of that can
//! be repeated without adding a row twice.
//!
//! ```text
//! lock → create → fill → mark → publish each partition → drop
//!        └ a failure drops it ┘ └ a failure keeps it for a repeat ┘
//! ```

mod content;
mod leftovers;
mod load;
mod lock;
mod publish;
mod table;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

pub(crate) use self::content::{Content, Tally};
pub use self::load::Replace;
use self::lock::Lock;
pub(crate) use self::table::{Host, TableFacts};
use super::insert::TOKEN_SETTING;
use super::{Client, Insert, TableName};
use crate::Result;
use crate::error::bail;
use crate::protocol::settings::Setting;

pub(super) const PREFIX: &str = "_arrowhouse_staging_";
/// The names of the staging tables whose load holds a lock, and so is known to be dead once it is free.
const LOCKED_PREFIX: &str = "_arrowhouse_staging_run_";

/// Each staged load holds a read lock until it has cleaned up.
static UNDER_WAY: LazyLock<Arc<RwLock<()>>> = LazyLock::new(Arc::default);

/// Waits until no staged load is under way in this process.
///
/// Such a load whose future is dropped removes its staging table in the background, so call this before exiting.
pub async fn wait_for_clean_up() {
    drop(UNDER_WAY.write().await);
}

#[derive(Debug)]
pub(crate) struct Staging {
    pub host: Host,
    pub target: TableFacts,
    /// Its table's name. The names of any further tables begin with it.
    pub name: String,
    /// Whether its tables are gone, or have to stay.
    is_settled: AtomicBool,
    held: Option<(Option<Lock>, OwnedRwLockReadGuard<()>)>,
}

impl Staging {
    /// Checks the target, and clears what killed loads have left. It creates nothing yet.
    pub(crate) async fn prepare(client: &Client, settings: Vec<Setting>, table: &TableName) -> Result<Self> {
        let host = Host::of(client, settings).await?;
        let target = TableFacts::of(&host, table).await?;
        Self::on(host, target).await
    }

    pub(crate) async fn on(host: Host, target: TableFacts) -> Result<Self> {
        let has_token = host.settings().get(TOKEN_SETTING).is_some_and(|token| !token.is_empty());
        let token = has_token.then(|| format!("published parts would bypass the {TOKEN_SETTING}"));
        if let Some(obstacle) = target.obstacle_to_staging().or(token) {
            bail!(Unsupported, "rows for {} cannot go through a staging table: {obstacle}", target.name);
        }
        let (id, under_way) = (uuid::Uuid::new_v4().simple(), UNDER_WAY.clone().read_owned().await);
        let (name, lock) = match Lock::has_room(&host) {
            true => (format!("{LOCKED_PREFIX}{id}"), Some(Lock::take(&host, format!("{LOCKED_PREFIX}{id}")).await?)),
            false => (format!("{PREFIX}{id}"), None),
        };
        let staging = Self { host, target, name, is_settled: false.into(), held: Some((lock, under_way)) };
        staging.clear_leftovers(|_| false).await;
        Ok(staging)
    }

    pub(crate) fn table(&self) -> TableName {
        self.target.beside(&self.name)
    }

    pub(crate) async fn create(&self) -> Result<()> {
        create(&self.host.client, &self.table(), &self.target.name, self.target.unreplicated_engine().as_deref()).await
    }

    /// Drops its tables.
    pub(crate) async fn discard(&self) {
        if let Err(error) = self.drop_own().await {
            tracing::warn!("tables named {}… were left behind: {error}", self.name);
        }
        self.is_settled.store(true, Ordering::Relaxed);
    }

    async fn drop_own(&self) -> Result<()> {
        for [name, _] in self.tables_named(&self.name).await? {
            self.drop_table(&name).await?;
        }
        Ok(())
    }

    async fn drop_table(&self, name: &str) -> Result<()> {
        let query = self.host.query(format!("DROP TABLE IF EXISTS {}", self.target.beside(name)));
        query.setting("max_table_size_to_drop", 0).execute().await.map(drop)
    }

    /// The name and the comment of each table in the target's database whose name begins so.
    pub(crate) async fn tables_named(&self, prefix: &str) -> Result<Vec<[String; 2]>> {
        let (database, prefix) = (self.target.name.database_sql(), crate::quote::string(prefix));
        let sql = format!(
            "SELECT name, comment FROM system.tables WHERE database = {database} AND startsWith(name, {prefix})"
        );
        self.host.query(sql).text_rows().await
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !*self.is_settled.get_mut()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (host, target, name) = (self.host.clone(), self.target.clone(), self.name.clone());
            let rest = Self { host, target, name, is_settled: true.into(), held: self.held.take() };
            runtime.spawn(async move { rest.discard().await });
        }
    }
}

/// Creates a table whose parts `target` can take.
pub(crate) async fn create(client: &Client, table: &TableName, target: &TableName, engine: Option<&str>) -> Result<()> {
    let engine = engine.map(|engine| format!(" ENGINE = {engine}")).unwrap_or_default();
    client.query(format!("CREATE TABLE {table} AS {target}{engine}")).allowing_any_type().execute().await?;
    // Two files with the same rows are both loaded.
    let sql = format!("ALTER TABLE {table} MODIFY SETTING non_replicated_deduplication_window = 0");
    client.query(sql).allowing_any_type().execute().await.map(drop)
}

impl Insert {
    /// Sends the rows to a staging table instead, and counts them in `tally`.
    pub(crate) fn into_staging(self, table: TableName, tally: &Tally) -> Self {
        let staged = Self { table, is_atomic: false, replace: None, tally: Some(tally.clone()), ..self };
        staged.setting("async_insert", 0)
    }
}
