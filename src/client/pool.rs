//! The pool, and the loan of a connection from it or from a session.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleResult, Timeouts};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use super::Config;
use super::connection::{Connection, Phase};
use super::dial::Dialer;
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

#[derive(Clone)]
pub(super) struct Pool(managed::Pool<Dialer>);

impl Pool {
    pub(super) fn new(config: Config) -> Result<Self> {
        let (size, wait) = (config.pool_size, config.pool_timeout);
        let builder = managed::Pool::builder(Dialer::new(config)?).max_size(size).wait_timeout(Some(wait));
        builder.runtime(deadpool::Runtime::Tokio1).build().map(Self).map_err(|e| Error::wrap(ErrorKind::Usage, e))
    }

    pub(super) fn config(&self) -> &Config {
        &self.0.manager().config
    }

    pub(super) async fn lease(&self) -> Result<Lease> {
        match self.0.get().await {
            Ok(connection) => Ok(Lease(Some(Loan::Pooled(connection)))),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) => {
                let Config { pool_size, pool_timeout, .. } = self.config();
                bail!(
                    Timeout,
                    "timed out: all {pool_size} connections were busy for {pool_timeout:?} (pool_size, pool_timeout)"
                )
            }
        }
    }

    /// A pooled connection if one comes free within `patience`, or else one that is closed after its statement.
    pub(super) async fn lease_or_dial(&self, patience: Duration) -> Result<Lease> {
        match self.0.timeout_get(&Timeouts { wait: Some(patience), ..self.0.timeouts() }).await {
            Ok(connection) => Ok(Lease(Some(Loan::Pooled(connection)))),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) => Ok(Lease(Some(Loan::Extra(Box::pin(self.0.manager().connect()).await?)))),
        }
    }

    /// A connection of its own, which takes no place in the pool.
    pub(super) async fn pin(&self) -> Result<Pinned> {
        Ok(Pinned(Arc::new(Mutex::new(Ok(Box::pin(self.0.manager().connect()).await?)))))
    }
}

/// A session's connection, or why it was lost.
#[derive(Clone)]
pub(super) struct Pinned(pub(super) Arc<Mutex<Result<Connection>>>);

impl Pinned {
    pub(super) async fn lease(&self, config: &Config) -> Result<Lease> {
        let busy = |_| error!(Timeout, "timed out: the session is still busy with an earlier statement (pool_timeout)");
        let guard = timeout(config.pool_timeout, self.0.clone().lock_owned()).await.map_err(busy)?;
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
            Ok(_) => Ok(Lease(Some(Loan::Pinned(guard, Handle::current())))),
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
pub(super) struct Lease(Option<Loan>);

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        match &self.0 {
            Some(Loan::Pooled(connection)) => connection,
            Some(Loan::Extra(connection)) => connection,
            Some(Loan::Pinned(guard, _)) => guard.as_ref().expect("a lost session is not leased"),
            None => unreachable!("only drop takes the loan"),
        }
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Connection {
        match &mut self.0 {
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
        match self.0.take() {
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
