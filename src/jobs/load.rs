//! A load: an insert that may create its table, and may go through a staging table.

use std::convert::Infallible;
use std::path::PathBuf;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, stream};

use super::publish::{Input, Scope};
use super::rejecting::refuse_replace_by_rejects;
use super::staging::Staging;
use crate::client::write::insert::{LoadOptions, Staged};
use crate::client::write::rejects::Rejects;
use crate::client::write::tally::Tally;
use crate::client::{Layout, from_source, unless_cancelled};
use crate::error::{bail, error};
use crate::misfits::take_marked;
use crate::options::{at_least_one, flag, options};
use crate::{BoxError, CancelHandle, CreateTable, Error, Insert, InsertSummary, Replace, Result};

/// What a job does to its target.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Change {
    Append,
    Replace(Replace),
    ReplaceWhere(String),
}

impl Change {
    pub(crate) fn of(replace: Option<Replace>, condition: Option<&str>) -> Result<Self> {
        match (replace, condition) {
            (None, None) => Ok(Self::Append),
            (Some(what), None) => Ok(Self::Replace(what)),
            (None, Some(condition)) => Ok(Self::ReplaceWhere(condition.into())),
            (Some(_), Some(_)) => {
                bail!(Usage, "rows are replaced in one way"; "choose <replace> or <replace_where>, and not both")
            }
        }
    }
}

options! { Insert, |insert, value, column|
    /// Create the table from the input's columns, unless it exists
    "create": Flag => insert.create(flag(value)?),
    /// The new table's engine [default: MergeTree]
    "engine": Text("ENGINE") => insert.with(|load| load.layout.engine = Some(value.into())),
    /// The new table's sorting key [default: none]
    "order_by": Text("KEY") => insert.with(|load| load.layout.order_by = Some(value.into())),
    /// The new table's partitioning key [default: none]
    "partition_by": Text("KEY") => insert.with(|load| load.layout.partition_by = Some(value.into())),
    /// A ClickHouse type for a column of the new table instead of an inferred one
    "column_types": ColumnTypes => insert.column_type(column, value),
    /// Create the new table on every server of this cluster
    "on_cluster": Text("CLUSTER") => insert.with(|load| load.layout.cluster = Some(value.into())),
    /// Show no row until every input has loaded. After a failure, the same load stores each row once
    "atomic": Flag => insert.atomic(flag(value)?),
    /// Load atomically, and replace the `partitions` that the input has rows for, or the whole `table`
    "replace": Text("WHAT") => insert.replace(value.parse()?),
    /// Load atomically, and replace just the rows that meet this condition, in ClickHouse's SQL. The input has to meet it
    "replace_where": Text("CONDITION") => insert.replace_where(value),
    /// Drop the fractions of a second that a column cannot hold
    "truncate_time": Flag => insert.truncate_time(flag(value)?),
    /// Store a column's default for a NULL that it cannot hold
    "null_as_default": Flag => insert.null_as_default(flag(value)?),
    /// Leave out the input's columns that the table lacks
    "skip_unknown_columns": Flag => insert.skip_unknown_columns(flag(value)?),
    /// Add the input's columns that the table lacks, as Nullable ones
    "add_columns": Flag => insert.add_columns(flag(value)?),
    /// Add the rows that do not fit to this file of JSON Lines, each with its reason, and load the rest
    "rejects": Text("PATH") => insert.rejects(value),
    /// Fail once more rows than this are rejected [default: no limit]
    "max_rejects": Number => insert.max_rejects(value.parse().map_err(|_| error!(Usage, "write a whole number"))?),
    /// Allow conversions that can lose something, such as Float64 to Float32, text to a date or a struct to JSON
    "cast": Flag => insert.cast(flag(value)?),
    /// Allow those conversions for just these columns
    "cast_columns": Columns => insert.cast_column(value),
    /// Make the load safe to repeat, if the table deduplicates. Each file's token is TOKEN:its URL or absolute path
    "deduplication_token": Text("TOKEN") => insert.deduplication_token(value),
    /// The id under which the server logs the insert. Each file's is ID:its URL or absolute path
    "query_id": Text("ID") => insert.query_id(value),
    /// How many files are loaded at once. They go one by one where the table may keep only the last row of a key [default: 4]
    "jobs": Number => at_least_one(value).map(|files| insert.with(|load| load.files_at_once = Some(files)))?,
}

impl Insert {
    /// Creates the table from the columns of the first batch or of the files, unless it exists. The
    /// [options](Self::with_option) `engine`, `order_by`, `partition_by` and `on_cluster` describe it. The
    /// columns of its keys and its version hold no NULL, unless [`column_type`](Self::column_type) says so.
    ///
    /// If the load fails, that table is dropped again, unless it holds rows or another insert is writing to it.
    pub fn create(self, create: bool) -> Self {
        self.with(|load| load.creates = create)
    }

    /// Adds the columns of the first batch or of the files that the table lacks, before any row is sent. They are
    /// Nullable where their type can be, and stay if the load then fails. A Distributed table gains them on its shards too.
    pub fn add_columns(self, add: bool) -> Self {
        self.with(|load| load.adds_columns = add)
    }

    /// Leaves out the rows that do not fit, and adds them to a local file of JSON Lines, each with its reason. That
    /// includes broken lines of text, where the next row is certain and the files are opened for this insert. A load
    /// that stores nothing adds nothing.
    ///
    /// ```no_run
    /// # async fn example(client: arrowhouse::Client, batch: arrowhouse::arrow::array::RecordBatch) -> arrowhouse::Result<()> {
    /// let summary = client.insert("events").rejects("bad.jsonl").max_rejects(100).batch(batch).await?;
    /// println!("{} rows were stored, and {} rejected", summary.rows, summary.rejected_rows);
    /// # Ok(())
    /// # }
    /// ```
    pub fn rejects(self, path: impl Into<PathBuf>) -> Self {
        self.with(|load| load.rejects = Some(path.into()))
    }

    /// Fails the load once it has more [rejects](Self::rejects) than this. By default there is no limit.
    pub fn max_rejects(self, rows: u64) -> Self {
        self.with(|load| load.max_rejects = Some(rows))
    }

    fn with(mut self, change: impl FnOnce(&mut LoadOptions)) -> Self {
        change(&mut self.load);
        self
    }

    /// Fails now if its options contradict each other, which spares opening the input first.
    pub fn check(&self) -> Result<()> {
        if !self.load.creates && self.load.layout != Layout::default() {
            bail!(Usage, "an engine, keys, types and a cluster describe a new table"; "give <create=true> too");
        }
        if self.load.max_rejects.is_some() && self.load.rejects.is_none() {
            bail!(Usage, "rejected rows need a file"; "give <rejects> beside <max_rejects>");
        }
        if self.load.adds_columns && self.skips_unknown {
            bail!(Usage, "a new column is added or left out"; "choose <add_columns=true> or <skip_unknown_columns=true>");
        }
        Change::of(self.staged.replace, self.staged.condition.as_deref()).map(drop)
    }

    /// Runs `load`, for which a table of this `schema` is created if the options ask for one.
    pub(super) async fn creating<T, F: Future<Output = Result<T>>>(
        mut self,
        schema: Option<SchemaRef>,
        load: impl FnOnce(Self) -> F,
    ) -> Result<T> {
        let Some(schema) = schema.filter(|_| self.load.creates) else { return load(self).await };
        let table = self.client.create_table(&self.table, schema).if_not_exists();
        let table = CreateTable { layout: std::mem::take(&mut self.load.layout), has_strict_keys: true, ..table };
        Box::pin(table.create_and_load(self.create(false), load)).await
    }

    /// Shows no row until all have arrived, by way of a staging table.
    ///
    /// After a failure, running the same load again stores each row once. With a
    /// [token](Self::deduplication_token), so does running it again after a success. A table that is neither a MergeTree
    /// nor a Distributed table over one is refused, and without a token so is one that has materialized views.
    pub fn atomic(mut self, atomic: bool) -> Self {
        self.staged.is_atomic = atomic;
        self
    }

    /// Like [`atomic`](Self::atomic), with the new rows in the place of old ones. Each partition changes in one step.
    ///
    /// ```no_run
    /// # async fn example(client: arrowhouse::Client, day: arrowhouse::arrow::array::RecordBatch) -> arrowhouse::Result<()> {
    /// client.insert("events").replace(arrowhouse::Replace::Partitions).batch(day).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn replace(mut self, what: Replace) -> Self {
        self.staged.replace = Some(what);
        self
    }

    /// Like [`atomic`](Self::atomic), with the new rows in the place of those that meet a condition, whatever the
    /// table's partitions are. New rows that do not meet it are refused. It is ClickHouse's SQL, and goes into the
    /// statements as it is.
    ///
    /// ```no_run
    /// # async fn example(client: arrowhouse::Client, day: arrowhouse::arrow::array::RecordBatch) -> arrowhouse::Result<()> {
    /// let summary = client.insert("events").replace_where("day = '2026-01-01'").batch(day).await?;
    /// println!("{} rows took the place of {}", summary.rows, summary.removed_rows);
    /// # Ok(())
    /// # }
    /// ```
    pub fn replace_where(mut self, condition: impl Into<String>) -> Self {
        self.staged.condition = Some(condition.into());
        self
    }

    /// Inserts one batch.
    pub async fn batch(self, batch: RecordBatch) -> Result<InsertSummary> {
        self.batches([batch]).await
    }

    /// Inserts several batches as one statement.
    pub async fn batches(self, batches: impl IntoIterator<Item = RecordBatch>) -> Result<InsertSummary> {
        self.stream(stream::iter(batches).map(Ok::<_, Infallible>)).await
    }

    /// Inserts a stream as one statement, holding one batch at a time. The first batch names the columns.
    pub async fn stream<E: Into<BoxError>>(
        self,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<InsertSummary> {
        let marked = self.marking_casts();
        let mut rest = Box::pin(batches.map(from_source).map(move |batch| batch.and_then(&marked)).fuse());
        let mut first = None;
        if self.load.creates || self.load.adds_columns {
            let peeking = unless_cancelled(self.request.cancel.as_ref(), async { rest.next().await.transpose() });
            first = peeking.await.map_err(Error::without_stored_rows)?;
        }
        let schema = first.clone().map(|first| take_marked(first).0.schema());
        let batches = stream::iter(first.map(Ok)).chain(rest);
        let columns = schema.clone();
        let load = |insert: Self| insert.widening(columns, |insert| insert.load_stream(batches));
        let (summary, rejected_rows) = self.rejecting(|insert| insert.creating(schema, load)).await?;
        Ok(InsertSummary { rejected_rows, ..summary })
    }

    async fn load_stream(self, batches: impl Stream<Item = Result<RecordBatch>>) -> Result<InsertSummary> {
        let (insert, load) = self.begin(Scope::All).await?;
        let outcome = Box::pin(insert.send(batches)).await;
        let (summary, removed_rows) = load.finish(outcome).await?;
        Ok(InsertSummary { removed_rows, ..summary })
    }

    pub(super) fn is_staged(&self) -> bool {
        self.staged != Staged::default()
    }

    /// Returns the insert to send the rows with, and the load to finish after that.
    pub(crate) async fn begin(self, scope: Scope) -> Result<(Self, Load)> {
        if !self.is_staged() {
            return Ok((self, Load(None)));
        }
        // Boxed, so that the future of a plain insert stays small.
        Box::pin(self.begin_staged(scope)).await.map_err(Error::without_stored_rows)
    }

    async fn begin_staged(self, scope: Scope) -> Result<(Self, Load)> {
        let change = Change::of(self.staged.replace, self.staged.condition.as_deref())?;
        let tally = Tally::new(change == Change::Append && self.settings().token().is_none());
        let cancel = self.request.cancel.clone();
        let preparing = Staging::prepare(&self.client, self.request.settings.clone(), &self.table, change);
        let staging = Staging { scope, ..unless_cancelled(cancel.as_ref(), preparing).await? };
        if let Err(error) = staging.create().await {
            staging.scratch.discard().await;
            return Err(error);
        }
        let rejects = self.rejects.clone();
        Ok((staging.filler(self, &tally), Load(Some(Box::new(StagedLoad { staging, tally, cancel, rejects })))))
    }
}

/// A load whose rows are on their way.
#[must_use]
pub(crate) struct Load(Option<Box<StagedLoad>>);

struct StagedLoad {
    staging: Staging,
    tally: Tally,
    cancel: Option<CancelHandle>,
    rejects: Option<Rejects>,
}

impl Load {
    /// Publishes any staged rows, if they were `sent`. Returns that outcome, and how many rows were removed.
    pub(crate) async fn finish<T>(self, sent: Result<T>) -> Result<(T, u64)> {
        let Some(StagedLoad { staging, tally, cancel, rejects }) = self.0.as_deref() else { return Ok((sent?, 0)) };
        let rejected_rows = rejects.as_ref().filter(|_| staging.change != Change::Append).map_or(0, Rejects::count);
        let sent = sent.and_then(|sent| refuse_replace_by_rejects(tally.content().rows, rejected_rows).map(|()| sent));
        let input =
            sent.as_ref().map(|_| Input::Rows(tally.content(), tally.files(), tally.columns())).map_err(Error::clone);
        let removed_rows = Box::pin(staging.finish(input, cancel.as_ref())).await?;
        Ok((sent?, removed_rows))
    }
}
