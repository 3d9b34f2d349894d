//! The pool, and the loan of a connection from it or from a session.

pub(crate) mod admission;
pub(crate) mod session;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleResult, Timeouts};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use self::admission::{Hold, Load, PATIENCE, Role};
use self::session::SetUp;
use super::Config;
use super::net::connection::{Connection, Phase};
use super::net::dial::Dialer;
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

pub(super) struct Pool {
    connections: managed::Pool<Dialer>,
    pub load: Load,
}

impl Pool {
    pub(super) fn new(config: Config) -> Result<Self> {
        let size = config.pool_size;
        let builder = managed::Pool::builder(Dialer::new(config)?).max_size(size).runtime(deadpool::Runtime::Tokio1);
        Ok(Self { connections: builder.build().map_err(|e| Error::wrap(ErrorKind::Usage, e))?, load: Load::default() })
    }

    pub(super) fn config(&self) -> &Config {
        &self.connections.manager().config
    }

    /// A pooled connection, or else one beyond the pool that is closed after its statement.
    pub(super) async fn lease(&self, role: Role) -> Result<Lease> {
        let Config { pool_size, pool_timeout, .. } = *self.config();
        let is_range = role == Role::Range;
        let (role, patience) = if is_range { (Role::Scan, PATIENCE / 20) } else { (role, PATIENCE) };
        // The plan's other scans make room in the end, however long they take.
        let wait = (role != Role::Scan).then_some(pool_timeout);
        let timeouts = Timeouts { wait, ..Timeouts::default() };
        let beyond = async {
            loop {
                tokio::time::sleep(patience).await;
                // A place that is being filled with a new connection is no reason to open another.
                if self.load.pooled_count() < pool_size {
                    continue;
                }
                match self.load.extra(role, pool_size) {
                    Some(hold) => return Ok(hold),
                    None if is_range => return Err(error!(Timeout, "no connection is free for a key range")),
                    None if role == Role::Scan => self.load.want_room(),
                    None => {}
                }
            }
        };
        let hold = tokio::select! {
            biased;
            pooled = self.connections.timeout_get(&timeouts) => return match pooled {
                Ok(connection) => Ok(Lease { loan: Some(Loan::Pooled(connection)), hold: self.load.pooled(role) }),
                Err(PoolError::Backend(error)) => Err(error),
                Err(_) => bail!(
                    Timeout,
                    "timed out: all {pool_size} connections were busy for {pool_timeout:?} (pool_size, pool_timeout)"
                ),
            },
            hold = beyond => hold?,
        };
        Ok(Lease { loan: Some(Loan::Extra(self.dial().await?)), hold })
    }

    /// A connection of its own, which takes no place in the pool. It goes to `host`, or else to any.
    pub(super) async fn pin(&self, host: Option<&str>) -> Result<Pinned> {
        let connection = Box::pin(self.connections.manager().connect_among(host)).await?;
        let (assigned, host) = (connection.assigned.clone(), connection.host.clone());
        Ok(Pinned { assigned, host, set_up: SetUp::default(), connection: Arc::new(Mutex::new(Ok(connection))) })
    }

    async fn dial(&self) -> Result<Connection> {
        Box::pin(self.connections.manager().connect()).await
    }
}

#[derive(Clone)]
pub(super) struct Pinned {
    /// A session's connection, or why it was lost.
    pub connection: Arc<Mutex<Result<Connection>>>,
    pub assigned: Assigned,
    pub host: String,
    pub set_up: SetUp,
}

impl Pinned {
    pub(super) async fn lease(&self, config: &Config) -> Result<Lease> {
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
                Ok(Lease { loan: Some(Loan::Pinned(guard, Handle::current())), hold: Hold::new(Role::Query, false) })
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
    hold: Hold,
}

impl Lease {
    pub(super) fn hold(&self) -> &Hold {
        &self.hold
    }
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
        let (is_idle, has_state) = (self.phase == Phase::Idle, self.has_state);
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
