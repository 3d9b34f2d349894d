//! The handle through which statements get their connections. The layers above add its other methods.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::admission::{Admission, Policy, Purpose, Role};
use super::{Lease, Pinned, Pool};
use crate::client::settings::Settings;
use crate::client::settings::overrides::Refusals;
use crate::client::{Config, TableName};
use crate::error::bail;
use crate::protocol::revision::Gate;
use crate::protocol::{Packet, table_status};
use crate::{Result, ServerInfo, TableStatus};

/// A pool of connections to a server, or to several that hold the same data. Clones are cheap and share the pool.
///
/// It refuses `SET`, `USE`, temporary tables and transactions, which last for one connection. A [`Session`] keeps them.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    pub(in crate::client) pinned: Option<Pinned>,
    pub(in crate::client) policy: Policy,
}

struct Shared {
    pool: Pool,
    server: Arc<ServerInfo>,
    refusals: Refusals,
    shard_clients: Mutex<Vec<Client>>,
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
        let shared = Arc::new(Shared { pool, server, refusals: Refusals::default(), shard_clients: Mutex::default() });
        Ok(Self { shared, pinned: None, policy: Policy::default() })
    }

    /// The options that this client was made with.
    pub fn config(&self) -> &Config {
        self.shared.pool.config()
    }

    /// What the first server that answered said about itself.
    pub fn server(&self) -> &ServerInfo {
        &self.shared.server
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
        let table = table.into();
        let mut connection = self.lease(false).await?;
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

    /// This client if it is a session, and else a new one. Either way, the pool does not count its connection.
    pub(crate) async fn as_session(&self) -> Result<Self> {
        if self.is_session() { Ok(self.clone()) } else { Ok(self.session().await?.0) }
    }

    /// A session of its own on the host of `other`, with none of its state.
    pub(in crate::client) async fn session_beside(&self, other: &Pinned) -> Result<Self> {
        Ok(Self { pinned: Some(self.shared.pool.pin(Some(&other.host)).await?), ..self.clone() })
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

    pub(crate) fn for_purpose(&self, purpose: Purpose) -> Self {
        Self { policy: self.policy.for_purpose(purpose), ..self.clone() }
    }

    pub(crate) fn admission(&self) -> &Admission {
        &self.shared.pool.admission
    }

    pub(in crate::client) fn refusals(&self) -> &Refusals {
        &self.shared.refusals
    }

    /// One for each shard that it has read directly.
    pub(in crate::client) fn shard_clients(&self) -> &Mutex<Vec<Self>> {
        &self.shared.shard_clients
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

    pub(in crate::client) async fn lease(&self, sends_rows: bool) -> Result<Lease> {
        let own_role = if sends_rows { Role::Insert } else { Role::Query };
        match &self.pinned {
            Some(pinned) => pinned.lease(self.config()).await,
            None => self.shared.pool.lease(self.policy.role.unwrap_or(own_role)).await,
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
