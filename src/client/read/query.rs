//! Queries and other statements.

use arrow::array::RecordBatch;
use futures::TryStreamExt;

use super::reply::Reply;
use crate::client::Purpose;
use crate::client::exchange::Exchange;
use crate::client::exchange::cancel::unless_cancelled;
use crate::client::exchange::request::{Request, request_options};
use crate::client::exchange::retry::{Retries, can_run_again, with_outcome};
use crate::client::net::connection::Phase;
use crate::client::settings::overrides::is_refusal;
use crate::client::{Batches, Client, Parameter, Settings, Summary};
use crate::convert::{BatchDecoder, Mapping};
use crate::error::bail;
use crate::sql::statement::{Kind, Statement};
use crate::{ReadOptions, Result, Stage};

/// A statement in ClickHouse's SQL, from [`Client::query`].
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
/// use futures::TryStreamExt;
///
/// let query = client.query("SELECT * FROM events WHERE id IN {ids:Array(UInt64)}").param("ids", [1, 2, 3]);
/// let mut batches = query.setting("max_threads", 4).stream().await?;
/// while let Some(batch) = batches.try_next().await? {
///     println!("{} rows", batch.num_rows());
/// }
/// println!("the server read {} rows", batches.summary().progress.read_rows);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use = "a query runs only through stream, collect, execute or input"]
pub struct Query {
    pub(crate) client: Client,
    pub(crate) request: Request,
    pub(crate) read_options: Option<ReadOptions>,
}

impl Client {
    /// Begins a query, or any other statement in ClickHouse's SQL.
    pub fn query(&self, sql: impl Into<String>) -> Query {
        Query { client: self.clone(), request: Request { sql: sql.into(), ..Request::default() }, read_options: None }
    }
}

impl Query {
    request_options!();

    /// Gives a `{name:Type}` placeholder its value.
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Parameter>) -> Self {
        self.request.parameters.push((name.into(), value.into()));
        self
    }

    /// Sends batches along as a temporary table that only this query sees. The first one gives the columns.
    pub fn external_table(mut self, name: impl Into<String>, batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        self.request.external_tables.push((name.into(), batches.into_iter().collect()));
        self
    }

    /// Reads this result with other options than the client's.
    pub fn read_options(mut self, options: ReadOptions) -> Self {
        self.read_options = Some(options);
        self
    }

    /// Reads JSON with the type of each value.
    #[cfg(feature = "store")]
    pub(crate) fn with_typed_json(self) -> Self {
        let options = self.read_options.as_ref().unwrap_or(self.client.config().read_options()).clone();
        self.read_options(options.json(crate::JsonLayout::Struct))
    }

    /// Stops the query at an earlier stage.
    pub fn stage(mut self, stage: Stage) -> Self {
        self.request.stage = stage;
        self
    }

    /// Marks the query as one part of a distributed query, as a server does that asks another.
    pub fn secondary(mut self) -> Self {
        self.request.secondary = true;
        self
    }

    /// For SQL that the client wrote: no setting may add, drop or reshape rows.
    pub(crate) fn exact(mut self) -> Self {
        self.request.needs.exact = true;
        self
    }

    /// For a statement that reports no progress, such as a mutation.
    pub(crate) fn without_timeout(mut self) -> Self {
        self.request.may_be_silent = true;
        self
    }

    /// Makes it count as a query in its pool, whatever its client's other statements count as.
    pub(crate) fn counted_as_query(mut self) -> Self {
        self.client = self.client.for_purpose(Purpose::JobSource);
        self
    }

    /// The settings that it runs under.
    pub(crate) fn settings(&self) -> Settings {
        self.client.settings().with(&self.request.settings).with(&Statement::new(&self.request.sql).settings)
    }

    /// A look-up for this statement, with its settings, parameters and external tables.
    pub(crate) fn beside(&self, sql: String) -> Self {
        let request = Request { sql, query_id: None, on_progress: None, ..self.request.clone() };
        Self { client: self.client.for_purpose(Purpose::Part), request, read_options: None }.exact()
    }

    /// A look-up that has no use for the statement's external tables.
    pub(crate) fn beside_without_tables(&self, sql: String) -> Self {
        let mut query = self.beside(sql);
        query.request.external_tables.clear();
        query
    }

    /// Runs the statement, and returns once its first rows are there or it has ended.
    pub async fn stream(self) -> Result<Batches> {
        if let Some(parts) = self.stream_in_parts()
            && let Some(batches) = parts.await?
        {
            return Ok(batches);
        }
        let statement = Statement::new(&self.request.sql);
        let is_users_insert = statement.kind == Kind::Insert && !self.request.needs.exact;
        let query = if is_users_insert { Box::pin(self.honouring_token()).await? } else { self };
        // Boxed, so that the future of a job that runs many statements stays small.
        Box::pin(query.run(statement)).await
    }

    async fn run(self, statement: Statement) -> Result<Batches> {
        let (mut retries, mut sent) = (Retries::new(&self.client), false);
        let attempts = async {
            loop {
                sent = false;
                match self.attempt(&statement, &mut sent).await {
                    Err(error) if retries.allow(&error, !sent || can_run_again(statement.kind, &error)).await => {}
                    outcome => return outcome,
                }
            }
        };
        let outcome = unless_cancelled(self.request.cancel.as_ref(), attempts).await;
        outcome.and_then(|batches| self.client.remember(&self.request).map(|()| batches)).map_err(|error| match sent {
            true if self.request.needs.exact && statement.kind == Kind::Read && is_refusal(&error) => {
                error.note("if the profile has that setting, it would change the answer, and this user cannot reset it")
            }
            true => with_outcome(error, &statement),
            false => error,
        })
    }

    async fn attempt(&self, statement: &Statement, sent: &mut bool) -> Result<Batches> {
        let (config, mut summary) = (self.client.config(), Summary::default());
        let mut exchange = Exchange::start(&self.client, &self.request, statement, &mut summary, sent).await?;
        if self.request.may_be_silent {
            exchange.connection.receiver.reader()?.input.has_more().await?;
        }
        let first = exchange.first_block(&mut summary).await?;
        if first.is_some() && statement.kind == Kind::Insert && !statement.returns_rows {
            exchange.connection.phase = Phase::awaiting_rows(statement);
            *sent = false;
            bail!(
                Usage,
                "the server waits for the rows of this INSERT; put them in the SQL, or send them with `insert`"
            );
        }
        let mapping =
            Mapping::of_session(self.read_options.as_ref().unwrap_or(config.read_options()), exchange.settings.zone());
        let mut decoder =
            BatchDecoder::new(mapping, first.as_ref().map_or(&[], |block| &block.headers), config.limits())?;
        decoder.escaped_dots = exchange.settings.flag("json_type_escape_dots_in_keys") == Some(true);
        let reply = Reply::open(exchange, decoder, first, summary, statement.kind, &self.request);
        reply.await.map(Batches::new)
    }

    /// Runs the statement and returns all of its rows.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.stream().await?.try_collect().await
    }

    /// Runs the statement to its end and discards its rows.
    pub async fn execute(self) -> Result<Summary> {
        let mut batches = self.stream().await?;
        while batches.try_next().await?.is_some() {}
        Ok(batches.summary().clone())
    }
}

impl std::fmt::Debug for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // SQL can hold credentials.
        f.debug_struct("Query").field("query_id", &self.request.query_id).finish_non_exhaustive()
    }
}
