//! A client for code that is not async, whose results are Arrow's [`RecordBatchReader`].
//!
//! A result passes through the Arrow C stream interface without a copy:
//!
//! ```no_run
//! use arrowhouse::arrow::ffi_stream::FFI_ArrowArrayStream;
//!
//! let client = arrowhouse::blocking::Client::connect("clickhouse://localhost")?;
//! let reader = client.query_with("SELECT * FROM events WHERE id < {id:UInt64}", |query| query.param("id", 100))?;
//! let stream = FFI_ArrowArrayStream::new(Box::new(reader));
//! # Ok::<(), arrowhouse::Error>(())
//! ```

mod driver;

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::mpsc;

use self::driver::Driver;
use crate::client::unless_cancelled;
use crate::error::bail;
use crate::tasks::Task;
use crate::{Batches, CancelHandle, Config, Insert, InsertSummary, Query, Result, Summary, TableName};

/// A pool of connections with a thread of its own. Clones are cheap and share both.
#[derive(Clone, Debug)]
pub struct Client {
    client: crate::Client,
    driver: Arc<Driver>,
}

impl Client {
    /// Connects to the server of a URL. [`Config`] lists the options.
    pub fn connect(url: impl AsRef<str>) -> Result<Self> {
        Self::with_config(url.as_ref().parse()?)
    }

    /// Connects, so that a wrong host or password shows at once.
    pub fn with_config(config: Config) -> Result<Self> {
        let driver = Arc::new(Driver::new()?);
        Ok(Self { client: driver.wait(crate::Client::with_config(config))?, driver })
    }

    /// Opens a connection outside the pool, on which settings, `USE` and temporary tables last.
    pub fn session(&self) -> Result<Session> {
        let session = self.driver.wait(self.client.session())?;
        Ok(Session(Self { client: crate::Client::clone(&session), driver: self.driver.clone() }))
    }

    /// Runs a query, and returns once its first rows are there.
    pub fn query(&self, sql: impl Into<String>) -> Result<Reader> {
        self.query_with(sql, |query| query)
    }

    /// Like [`query`](Self::query), after `prepare` has added parameters, settings or other options.
    pub fn query_with(&self, sql: impl Into<String>, prepare: impl FnOnce(Query) -> Query) -> Result<Reader> {
        self.read(prepare(self.client.query(sql)))
    }

    /// Runs a statement to its end and discards its rows.
    pub fn execute(&self, sql: impl Into<String>) -> Result<Summary> {
        self.driver.wait(self.client.query(sql).execute())
    }

    /// Inserts batches, such as those of a [`RecordBatchReader`], as one statement. See [`Insert`].
    pub fn insert(
        &self,
        table: impl Into<TableName>,
        batches: impl IntoIterator<Item = Result<RecordBatch, ArrowError>>,
    ) -> Result<InsertSummary> {
        self.insert_with(table, batches, |insert| insert)
    }

    /// Like [`insert`](Self::insert), after `prepare` has added settings or other options.
    pub fn insert_with(
        &self,
        table: impl Into<TableName>,
        batches: impl IntoIterator<Item = Result<RecordBatch, ArrowError>>,
        prepare: impl FnOnce(Insert) -> Insert,
    ) -> Result<InsertSummary> {
        let (insert, batches) = (prepare(self.client.insert(table)), batches.into_iter());
        let insert = if batches.size_hint().1.is_some() { insert.of_short_input() } else { insert };
        self.feed(batches, |batches| insert.stream(batches))
    }

    /// Waits for async work that takes `batches` as a stream, such as [`CreateTable::ingest`](crate::CreateTable::ingest).
    #[doc(hidden)]
    pub fn feed<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        batches: impl IntoIterator<Item = Result<RecordBatch, ArrowError>>,
        work: impl FnOnce(BoxStream<'static, Result<RecordBatch>>) -> F,
    ) -> Result<T> {
        // The iterator may block, so it stays on this thread. Its end is a message, which a panic would not send.
        let (sender, receiver) = mpsc::channel::<Option<Result<RecordBatch, ArrowError>>>(1);
        let received = stream::try_unfold(receiver, |mut receiver| async move {
            let Some(item) = receiver.recv().await else { bail!(Source, "the batches broke off") };
            Ok(item.transpose()?.map(|batch| (batch, receiver)))
        });
        let work = self.driver.runtime().spawn(work(received.boxed()));
        for item in batches.into_iter().map(Some).chain([None]) {
            let has_failed = matches!(item, Some(Err(_)));
            if self.driver.wait(sender.send(item)).is_err() || has_failed {
                break;
            }
        }
        self.driver.wait(Task(work))?
    }

    /// Waits for any work of the async client, such as creating a table or an export.
    ///
    /// ```no_run
    /// # let client = arrowhouse::blocking::Client::connect("clickhouse://localhost")?;
    /// # let schema = arrowhouse::arrow::datatypes::Schema::empty();
    /// client.run(async |client| client.create_table("events", schema).order_by("id").execute().await)?;
    /// # Ok::<(), arrowhouse::Error>(())
    /// ```
    pub fn run<T>(&self, work: impl AsyncFnOnce(&crate::Client) -> T) -> T {
        self.driver.wait(work(&self.client))
    }

    /// Like [`run`](Self::run), but `handle` can stop the work.
    #[doc(hidden)]
    pub fn run_until<T>(
        &self,
        handle: &CancelHandle,
        work: impl AsyncFnOnce(&crate::Client) -> Result<T>,
    ) -> Result<T> {
        self.driver.wait(unless_cancelled(Some(handle), work(&self.client)))
    }

    /// Runs a query that was made with the async client inside [`run`](Self::run).
    #[doc(hidden)]
    pub fn read(&self, query: Query) -> Result<Reader> {
        Ok(Reader { batches: Some(self.driver.wait(query.stream())?), driver: self.driver.clone() })
    }
}

/// A [`Client`] on one connection of its own, from [`Client::session`]. See [`Session`](crate::Session).
#[derive(Clone, Debug)]
pub struct Session(Client);

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

/// A result, one batch for each of the server's blocks. Dropping it stops the query, and it may outlive its client.
///
/// It ends without an error only if the result is whole. An error is [`ArrowError::ExternalError`] around an
/// [`Error`](crate::Error).
#[derive(Debug)]
pub struct Reader {
    /// Taken only to be dropped.
    batches: Option<Batches>,
    driver: Arc<Driver>,
}

impl Reader {
    /// What the server has reported so far. It is complete once the last batch has been read.
    pub fn summary(&self) -> &Summary {
        self.batches().summary()
    }

    fn batches(&self) -> &Batches {
        self.batches.as_ref().expect("a reader has its batches until it is dropped")
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // The C stream interface aborts the process on a message with a NUL.
        Some(self.driver.wait(self.batches.as_mut()?.next())?.map_err(|error| error.for_c().into()))
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.batches().schema()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // Stopping the query is a task for the runtime.
        let _inside = self.driver.runtime().enter();
        self.batches = None;
    }
}
