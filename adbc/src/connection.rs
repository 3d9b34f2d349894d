//! A connection is one session, which serves one call at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, TryLockError, Weak};

use adbc_core::constants::{
    ADBC_CONNECTION_OPTION_AUTOCOMMIT as AUTOCOMMIT, ADBC_CONNECTION_OPTION_CURRENT_CATALOG as CATALOG,
    ADBC_CONNECTION_OPTION_CURRENT_DB_SCHEMA as SCHEMA, ADBC_CONNECTION_OPTION_ISOLATION_LEVEL as ISOLATION,
    ADBC_CONNECTION_OPTION_READ_ONLY as READ_ONLY, ADBC_OPTION_ISOLATION_LEVEL_DEFAULT as DEFAULT_ISOLATION,
};
use arrowhouse::blocking::{Reader, Session};
use arrowhouse::{Partition, Query};

use crate::database::Database;
use crate::error::{Result, bail, error};
use crate::operation::{Operation, Operations, lock};
use crate::options::{Options, flag, unknown};
use crate::output::Output;

#[derive(Default)]
pub(crate) struct Connection {
    session: OnceLock<Session>,
    /// Held by the call that has the session. It has the result that may still occupy it.
    turn: Mutex<Weak<Output>>,
    pub operations: Operations,
    /// Before there is a session, the one that is asked for.
    database: Mutex<Option<String>>,
    is_read_only: AtomicBool,
}

/// The session, for the length of one call.
pub(crate) struct Call<'a> {
    pub session: &'a Session,
    pub operation: Arc<Operation>,
    connection: &'a Connection,
    turn: MutexGuard<'a, Weak<Output>>,
}

impl Connection {
    pub(crate) fn init(&self, database: &Database) -> Result<()> {
        if self.session.get().is_some() {
            bail!(InvalidState, "the connection is initialized already");
        }
        let (session, wanted) = (database.client()?.session()?, lock(&self.database).clone());
        let current = session.run(async |client| {
            if let Some(wanted) = wanted {
                client.use_database(&wanted).await?;
            }
            client.current_database().await
        });
        *lock(&self.database) = Some(current?);
        self.session.get_or_init(|| session);
        Ok(())
    }

    pub(crate) fn session(&self) -> Result<&Session> {
        self.session.get().ok_or_else(|| error!(InvalidState, "the connection is not initialized"))
    }

    pub(crate) fn call(&self) -> Result<Call<'_>> {
        self.call_for(Arc::default())
    }

    /// Waiting for another call could be waiting for ever, since a bound stream can run its caller's code.
    pub(crate) fn call_for(&self, operation: Arc<Operation>) -> Result<Call<'_>> {
        let session = self.session()?;
        let turn = match self.turn.try_lock() {
            Ok(turn) => turn,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => bail!(InvalidState, "another call is using this connection"),
        };
        self.operations.add(&operation);
        turn.upgrade().map(|earlier| earlier.make_room(&operation)).transpose()?;
        Ok(Call { session, operation, connection: self, turn })
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.is_read_only.load(Ordering::Relaxed) {
            bail!(Unauthorized, "the connection is read-only ({READ_ONLY})");
        }
        Ok(())
    }

    pub(crate) fn end_transaction(&self) -> Result<()> {
        bail!(InvalidState, "autocommit is on, so there is no transaction")
    }

    pub(crate) fn read_partition(&self, descriptor: &[u8]) -> Result<Arc<Output>> {
        let partition = Partition::from_bytes(descriptor)?;
        if partition.needs_its_session() {
            let mut call = self.call()?;
            let query = call.run(async |client| partition.query(client).await)?;
            let reader = call.session.read(query.cancel_with(&call.operation.handle))?;
            return Ok(call.output(reader, Vec::new()));
        }
        let (session, operation) = (self.session()?, Arc::<Operation>::default());
        self.operations.add(&operation);
        let query = session.run_until(&operation.handle, async |client| partition.query(client).await)?;
        Ok(Output::streaming(session, session.read(query.cancel_with(&operation.handle))?, Vec::new(), &operation))
    }
}

impl Call<'_> {
    pub(crate) fn run<T>(&self, work: impl AsyncFnOnce(&arrowhouse::Client) -> arrowhouse::Result<T>) -> Result<T> {
        Ok(self.session.run_until(&self.operation.handle, work)?)
    }

    /// A result that occupies the session until it has been read.
    pub(crate) fn output(&mut self, reader: Reader, later: Vec<Query>) -> Arc<Output> {
        let output = Output::streaming(self.session, reader, later, &self.operation);
        *self.turn = Arc::downgrade(&output);
        output
    }

    /// After a statement that may have changed the current database.
    pub(crate) fn learn_database(&self) -> Result<()> {
        *lock(&self.connection.database) = Some(self.session.run(async |client| client.current_database().await)?);
        Ok(())
    }
}

/// ClickHouse's databases are ADBC's schemas, in a catalog without a name.
pub(crate) fn check_catalog(catalog: Option<&str>) -> Result<()> {
    match catalog {
        None | Some("") => Ok(()),
        Some(name) => bail!(NotFound, "there is no catalog `{name}`; name a ClickHouse database as the schema"),
    }
}

impl Options for Connection {
    fn set(&self, key: &str, value: Option<&str>) -> Result<()> {
        match (key, value) {
            (AUTOCOMMIT, Some(value)) if !flag(key, value)? => {
                bail!(NotImplemented, "ClickHouse has no transactions, so autocommit stays on")
            }
            (AUTOCOMMIT, _) | (ISOLATION, None | Some(DEFAULT_ISOLATION)) => {}
            (ISOLATION, _) => bail!(NotImplemented, "ClickHouse has no transactions, and so no isolation levels"),
            (READ_ONLY, _) => self.is_read_only.store(flag(key, value.unwrap_or("false"))?, Ordering::Relaxed),
            (CATALOG, _) => check_catalog(value)?,
            (SCHEMA, _) if self.session.get().is_none() => *lock(&self.database) = value.map(Into::into),
            (SCHEMA, None | Some("")) => bail!(InvalidArguments, "the option `{key}` needs the name of a database"),
            (SCHEMA, Some(name)) => {
                let call = self.call()?;
                call.session.run(async |client| client.use_database(name).await)?;
                call.learn_database()?;
            }
            _ => return Err(unknown(key)),
        }
        Ok(())
    }

    fn get(&self, key: &str) -> Option<String> {
        match key {
            AUTOCOMMIT => Some(true.to_string()),
            ISOLATION => Some(DEFAULT_ISOLATION.into()),
            READ_ONLY => Some(self.is_read_only.load(Ordering::Relaxed).to_string()),
            CATALOG => Some(String::new()),
            SCHEMA => lock(&self.database).clone(),
            _ => None,
        }
    }
}
