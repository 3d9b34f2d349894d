//! The client: connections, their pool, queries and inserts.

pub(crate) mod catalog;
mod config;
mod exchange;
pub(crate) mod net;
mod pool;
mod prepared;
pub(crate) mod ranges;
mod read;
mod settings;
pub(crate) mod write;

use std::ops::Deref;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;

pub use self::catalog::listing::{ColumnInfo, Listing, Sizes, TableInfo, TableKind};
pub use self::exchange::cancel::CancelHandle;
pub use self::exchange::parameter::Parameter;
pub use self::exchange::summary::Summary;
pub use self::ranges::partition::Partition;
pub use self::read::batches::Batches;
pub use self::read::query::Query;
pub use self::write::create::CreateTable;
pub use self::write::insert::Insert;
pub use self::write::inserter::{Inserter, InserterOptions};
pub use self::write::rows::InsertSummary;
pub use crate::sql::script::ScriptStatement;
pub use crate::sql::table_name::TableName;
pub use config::Config;
pub use prepared::Prepared;

#[cfg(feature = "datafusion")]
pub(crate) use self::config::url::{Url, decode};
use crate::error::bail;
use crate::protocol::revision::Gate;
use crate::protocol::{Packet, table_status};
use crate::{Result, ServerInfo, TableStatus};

pub(crate) use self::exchange::cancel::{cancelled, lock, unless_cancelled};
use self::pool::admission::Role;
pub(crate) use self::settings::Settings;
use self::settings::overrides::Refusals;
pub(crate) use self::write::create::Layout;
pub(crate) use self::write::deduplication::{TOKEN_SETTING, part_token};
pub(crate) use self::write::rows::from_source;
use pool::{Lease, Pinned, Pool};

/// A pool of connections to a server, or to several that hold the same data. Clones are cheap and share the pool.
///
/// It refuses `SET`, `USE`, temporary tables and transactions, which last for one connection. A [`Session`] keeps them.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    pinned: Option<Pinned>,
    /// What its statements count as in the pool, if not as what they are.
    role: Option<Role>,
    /// Whether they wait while the server has too many queries, instead of failing.
    queues: bool,
}

struct Shared {
    pool: Pool,
    server: Arc<ServerInfo>,
    refusals: Refusals,
}

impl Client {
    /// Connects to the server of a URL. [`Config`] lists the options.
    pub async fn connect(url: impl AsRef<str>) -> Result<Self> {
        Self::with_config(url.as_ref().parse()?).await
    }

    /// Connects, so that a wrong host or password shows at once.
    pub async fn with_config(config: Config) -> Result<Self> {
        let pool = Pool::new(config)?;
        let server = pool.lease(Role::Query).await?.server.clone();
        let shared = Arc::new(Shared { pool, server, refusals: Refusals::default() });
        Ok(Self { shared, pinned: None, role: None, queues: false })
    }

    /// The options that this client was made with.
    pub fn config(&self) -> &Config {
        self.shared.pool.config()
    }

    /// What the first server that answered said about itself.
    pub fn server(&self) -> &ServerInfo {
        &self.shared.server
    }

    /// Begins a query, or any other statement in ClickHouse's SQL.
    pub fn query(&self, sql: impl Into<String>) -> Query {
        Query::new(self, sql.into())
    }

    /// Begins an insert.
    pub fn insert(&self, table: impl Into<TableName>) -> Insert {
        Insert::new(self, table.into())
    }

    /// Begins creating a table for batches of `schema`.
    pub fn create_table(&self, table: impl Into<TableName>, schema: impl Into<SchemaRef>) -> CreateTable {
        CreateTable::new(self, table.into(), schema.into())
    }

    /// Opens a connection outside the pool, on which settings, `USE` and temporary tables last.
    pub async fn session(&self) -> Result<Session> {
        Ok(Session(Self { pinned: Some(self.shared.pool.pin(None).await?), ..self.clone() }))
    }

    /// Checks that a server answers.
    pub async fn ping(&self) -> Result<()> {
        self.lease(false).await?.ping().await
    }

    /// Asks a server how current its copy of a table is. `None` if it has no such table.
    pub async fn table_status(&self, table: impl Into<TableName>) -> Result<Option<TableStatus>> {
        let (table, mut connection) = (table.into(), self.lease(false).await?);
        if !connection.server.revision.has(Gate::TablesStatus) {
            bail!(Unsupported, "a table's status needs revision {}", Gate::TablesStatus as u64);
        }
        let answer =
            |packet| if let Packet::TablesStatus(status) = packet { Ok(status) } else { Err(packet.unexpected()) };
        connection.ask(&table_status::request(table.database().unwrap_or_default(), table.table()), answer).await
    }

    /// Tells one session from another, since each has its own temporary tables and settings.
    #[cfg(feature = "datafusion")]
    pub(crate) fn session_key(&self) -> Option<usize> {
        self.pinned.as_ref().map(|pinned| Arc::as_ptr(&pinned.connection).addr())
    }

    /// A client on one connection that the pool does not count. A session is one already.
    #[cfg(feature = "datafusion")]
    pub(crate) async fn outside_pool(&self) -> Result<Self> {
        if self.pinned.is_some() { Ok(self.clone()) } else { Ok(self.session().await?.0.queueing()) }
    }

    /// The client that a session was opened from.
    pub(crate) fn without_session(&self) -> Self {
        Self { pinned: None, ..self.clone() }
    }

    /// The hosts that its statements may go to.
    pub(crate) fn own_hosts(&self) -> Vec<(String, u16)> {
        let mut hosts = self.config().hosts();
        if let Some(pinned) = &self.pinned {
            hosts.retain(|(name, port)| pinned.host.replace(['[', ']'], "") == format!("{name}:{port}"));
        }
        hosts
    }

    /// For the statements of a plan, which may need all of them at once.
    pub(crate) fn for_scans(&self) -> Self {
        Self { role: Some(Role::Scan), ..self.queueing() }
    }

    /// For the queries of a split scan, which give up where they would have to wait for a place.
    fn for_ranges(&self) -> Self {
        Self { role: Some(Role::Range), queues: false, ..self.clone() }
    }

    /// For what an insert asks before it begins, when its source may hold a connection already.
    pub(crate) fn for_insert(&self) -> Self {
        Self { role: self.role.or(Some(Role::Insert)), ..self.clone() }
    }

    /// For a job that runs several statements at once, and so may reach a cap on concurrent queries by itself.
    pub(crate) fn queueing(&self) -> Self {
        Self { queues: true, ..self.clone() }
    }

    #[cfg(feature = "datafusion")]
    pub(crate) fn load(&self) -> &pool::admission::Load {
        &self.shared.pool.load
    }

    /// The settings of a statement that has none of its own.
    pub(crate) fn settings(&self) -> Settings {
        Settings::new(&self.shared.server, self.config(), self.pinned.as_ref().map(|pinned| &pinned.assigned))
    }

    /// How many statements can run side by side.
    pub(crate) fn most_at_once(&self) -> usize {
        if self.is_session() { 1 } else { self.config().pool_size.min(self.settings().most_at_once()) }
    }

    pub(crate) fn is_session(&self) -> bool {
        self.pinned.is_some()
    }

    async fn lease(&self, sends_rows: bool) -> Result<Lease> {
        match &self.pinned {
            Some(pinned) => pinned.lease(self.config()).await,
            None => {
                self.shared.pool.lease(self.role.unwrap_or(if sends_rows { Role::Insert } else { Role::Query })).await
            }
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("config", self.config()).finish_non_exhaustive()
    }
}

/// A [`Client`] on one connection of its own, from [`Client::session`]. It runs one statement at a time.
///
/// If the connection breaks, or an insert is cut off after its first batch, the session's state is gone and every
/// later statement fails.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
/// let session = client.session().await?;
/// session.query("CREATE TEMPORARY TABLE seen (id UInt64)").execute().await?;
/// let rows = session.query("SELECT count() FROM seen").collect().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Session(Client);

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}
