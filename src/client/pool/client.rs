//! The handle through which statements get their connections. The layers above add its other methods.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::admission::{Admission, Policy, Purpose, Role};
use super::{Lease, Pinned, Pool};
use crate::client::net::identity::ServerId;
use crate::client::settings::Settings;
use crate::client::settings::overrides::Refusals;
use crate::client::{Config, TableName};
use crate::error::bail;
use crate::protocol::revision::Gate;
use crate::protocol::{Packet, table_status};
use crate::sql::statement::Kind;
use crate::{Result, ServerInfo, TableStatus};

/// A pool of connections to a server, or to several that hold the same data. Clones are cheap and share the pool.
///
/// It refuses `SET`, `USE`, temporary tables and transactions, which last for one connection. A [`Session`] keeps them.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    pub(in crate::client) pinned: Option<Pinned>,
    pub(in crate::client) policy: Policy,
    /// The one server that all of its statements go to, if they are bound to one.
    only: Option<ServerId>,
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
        Ok(Self { shared, pinned: None, policy: Policy::default(), only: None })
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
        let pinned = self.shared.pool.pin(self.only.as_ref()).await?;
        Ok(Session(Self { pinned: Some(pinned), ..self.clone() }))
    }

    /// Checks that a server answers.
    pub async fn ping(&self) -> Result<()> {
        self.lease(Kind::Read, false).await?.ping().await
    }

    /// Asks a server how current its copy of a table is. `None` if it has no such table.
    pub async fn table_status(&self, table: impl Into<TableName>) -> Result<Option<TableStatus>> {
        let table = table.into();
        let mut connection = self.lease(Kind::Read, false).await?;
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

    /// The client that a session was opened from, bound to that session's server.
    pub(crate) fn without_session(&self) -> Self {
        Self { pinned: None, only: self.bound_server().cloned(), ..self.clone() }
    }

    /// A session's server, or the one that this client is bound to.
    pub(crate) fn bound_server(&self) -> Option<&ServerId> {
        self.pinned.as_ref().map(|pinned| &pinned.server).or(self.only.as_ref())
    }

    /// This client, bound to the server that its next read would go to.
    pub(crate) async fn on_one_server(&self) -> Result<Self> {
        if self.bound_server().is_some() {
            return Ok(self.clone());
        }
        let server = self.lease(Kind::Read, false).await?.server_id(self.config()).await?;
        Ok(Self { only: Some(server), ..self.clone() })
    }

    /// The same for a job. Unless the client has just written elsewhere, that is the first host that answers, where the
    /// job's repeat will look too.
    pub(crate) async fn on_server_for_job(&self) -> Result<Self> {
        match self.config().hosts().len() > 1 && self.shared.pool.home.get().is_none() {
            true => self.on_server_at(0).await,
            false => self.on_one_server().await,
        }
    }

    /// This client, bound to the server that a new connection to its host at `position` reaches, unless it is bound.
    pub(crate) async fn on_server_at(&self, position: usize) -> Result<Self> {
        if self.bound_server().is_some() {
            return Ok(self.clone());
        }
        let mut connection = Box::pin(self.shared.pool.connections.manager().connect_from(position, None)).await?;
        Ok(Self { only: Some(connection.server_id(self.config()).await?), ..self.clone() })
    }

    /// The hosts that its statements may go to.
    #[cfg(feature = "ballista")]
    pub(crate) fn own_hosts(&self) -> Vec<(String, u16)> {
        let mut hosts = self.config().hosts();
        if let Some(server) = self.bound_server() {
            hosts.retain(|(name, port)| server.host.replace(['[', ']'], "") == format!("{name}:{port}"));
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

    /// A connection for a statement of this `kind`.
    pub(in crate::client) async fn lease(&self, kind: Kind, sends_rows: bool) -> Result<Lease> {
        let (pool, writes) = (&self.shared.pool, matches!(kind, Kind::Insert | Kind::Other));
        if let Some(pinned) = &self.pinned {
            if writes {
                pool.home.written(pinned.server.clone());
            }
            return pinned.lease(self.config()).await;
        }
        let own_role = if sends_rows { Role::Insert } else { Role::Query };
        let mut lease = pool.lease(self.policy.role.unwrap_or(own_role)).await?;
        Box::pin(pool.home.steer(pool.connections.manager(), &mut lease, self.only.as_ref(), writes)).await?;
        Ok(lease)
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
