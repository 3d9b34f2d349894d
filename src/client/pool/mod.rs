//! The pool, and the loan of a connection from it or from a session.

pub(crate) mod admission;
pub(crate) mod client;
mod home;
pub(crate) mod session;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleResult, Timeouts};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use self::admission::{Admission, Place, Role};
use self::home::Home;
use self::session::SetUp;
use super::Config;
use super::net::connection::{Connection, Phase};
use super::net::dial::Dialer;
use super::net::identity::ServerId;
use super::settings::Assigned;
use crate::error::{bail, error};
use crate::{Error, ErrorKind, Result};

impl managed::Manager for Dialer {
    type Type = Connection;
    type Error = Error;

    async fn create(&self) -> Result<Connection> {
        Box::pin(self.connect()).await
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Error> {
        Ok(connection.check(self.config.handshake_timeout).await?)
    }
}

struct Pool {
    connections: managed::Pool<Dialer>,
    admission: Admission,
    home: Home,
}

impl Pool {
    fn new(config: Config) -> Result<Self> {
        let size = config.pool_size;
        let builder = managed::Pool::builder(Dialer::new(config)?).max_size(size).runtime(deadpool::Runtime::Tokio1);
        let connections = builder.build().map_err(|cause| Error::wrap(ErrorKind::Usage, cause))?;
        Ok(Self { connections, admission: Admission::default(), home: Home::default() })
    }

    fn config(&self) -> &Config {
        &self.connections.manager().config
    }

    /// A pooled connection, or else one beyond the pool that is closed after its statement.
    async fn lease(&self, role: Role) -> Result<Lease> {
        let Config { pool_size, pool_timeout, .. } = *self.config();
        // The plan's other scans make room in the end, however long they take.
        let wait = matches!(role, Role::Query | Role::Insert).then_some(pool_timeout);
        let timeouts = Timeouts { wait, ..Timeouts::default() };
        let place = tokio::select! {
            biased;
            pooled = self.connections.timeout_get(&timeouts) => return match pooled {
                Ok(connection) => Ok(Lease { loan: Some(Loan::Pooled(connection)), place: self.admission.pooled(role) }),
                Err(PoolError::Backend(error)) => Err(error),
                Err(_) => bail!(
                    Timeout,
                    "timed out: all {pool_size} connections were busy for {pool_timeout:?} (pool_size, pool_timeout)"
                ),
            },
            place = self.admission.extra(role, pool_size) => place?,
        };
        let connection = Box::pin(self.connections.manager().connect()).await?;
        Ok(Lease { loan: Some(Loan::Extra(connection)), place })
    }

    /// A connection of its own, which takes no place in the pool.
    async fn pin(&self, only: Option<&ServerId>) -> Result<Pinned> {
        let dialer = self.connections.manager();
        let mut connection = match only {
            Some(server) => Box::pin(dialer.connect_to_server(server)).await?,
            None => Box::pin(dialer.connect()).await?,
        };
        Box::pin(self.home.steer(dialer, &mut connection, only, false)).await?;
        // Later, the connection may be busy with a result when another has to join it.
        let (server, assigned) = (connection.server_id(self.config()).await?, connection.assigned.clone());
        Ok(Pinned { assigned, server, set_up: SetUp::default(), connection: Arc::new(Mutex::new(Ok(connection))) })
    }
}

/// What a session has in the place of a pool.
#[derive(Clone)]
pub(super) struct Pinned {
    /// A session's connection, or why it was lost.
    pub connection: Arc<Mutex<Result<Connection>>>,
    pub assigned: Assigned,
    pub server: ServerId,
    pub set_up: SetUp,
}

impl Pinned {
    async fn lease(&self, config: &Config) -> Result<Lease> {
        let busy = |_| error!(Timeout, "timed out: the session is still busy with an earlier statement (pool_timeout)");
        let guard = timeout(config.pool_timeout, self.connection.clone().lock_owned()).await.map_err(busy)?;
        let limit = config.handshake_timeout;
        // On a task of its own, since a Ping that is dropped halfway would cost the session.
        let checked = tokio::spawn(async move {
            let mut guard = guard;
            if let Ok(connection) = &mut *guard
                && let Err(cause) = connection.check(limit).await
            {
                *guard = Err(cause);
            }
            guard
        });
        let guard = checked.await.map_err(|error| Error::wrap(ErrorKind::Cancelled, error))?;
        match &*guard {
            Ok(_) => {
                Ok(Lease { loan: Some(Loan::Pinned(guard, Handle::current())), place: Place::new(Role::Query, false) })
            }
            Err(cause) => bail!(Connection, "the session and its state were lost ({cause}); open a new one"),
        }
    }
}

enum Loan {
    Pooled(Object<Dialer>),
    Extra(Connection),
    /// With the runtime that winds it down, since any thread may drop it.
    Pinned(OwnedMutexGuard<Result<Connection>>, Handle),
}

/// A connection on loan. Dropping it stops whatever the connection is doing.
pub(crate) struct Lease {
    loan: Option<Loan>,
    pub place: Arc<Place>,
}

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        match &self.loan {
            Some(Loan::Pooled(connection)) => connection,
            Some(Loan::Extra(connection)) => connection,
            Some(Loan::Pinned(guard, _)) => guard.as_ref().expect("a lost session is not leased"),
            None => unreachable!("only drop takes the loan"),
        }
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Connection {
        match &mut self.loan {
            Some(Loan::Pooled(connection)) => connection,
            Some(Loan::Extra(connection)) => connection,
            Some(Loan::Pinned(guard, _)) => guard.as_mut().expect("a lost session is not leased"),
            None => unreachable!("only drop takes the loan"),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_idle = self.phase == Phase::Idle;
        let has_state = self.has_state;
        match self.loan.take() {
            Some(Loan::Pooled(connection)) if !is_idle || has_state => drop(Object::take(connection)),
            Some(Loan::Pinned(mut guard, runtime)) if !is_idle => {
                let cut_off = Err(error!(Connection, "a statement was cut off"));
                if let Ok(mut connection) = std::mem::replace(&mut *guard, cut_off) {
                    runtime.spawn(async move { *guard = connection.wind_down().await.map(|()| connection) });
                }
            }
            _ => {}
        }
    }
}
