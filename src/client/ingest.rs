//! Creating a table and filling it, as one step.

use std::pin::pin;

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt, stream};

use super::cancel::cancelled;
use super::rows::from_source;
use super::staging::PREFIX;
use super::{CancelHandle, CreateTable, Insert, InsertSummary, TableName};
use crate::error::bail;
use crate::{BoxError, Error, Result};

const NOT_IMPLEMENTED: i32 = 48;
const UNKNOWN_TABLE: i32 = 60;

/// What [`CreateTable::ingest`] does about its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IngestMode {
    /// Creates it, and fails if it exists. If the load fails, the table is dropped again.
    Create,
    /// Adds to it, and fails if it is missing.
    Append,
    /// Adds to it, and creates it if it is missing.
    CreateAppend,
    /// Fills a new table, which then takes the place of any old one. If the load fails, the old one stays.
    Replace,
}

impl CreateTable {
    /// Loads `batches` into the table as one insert, after `prepare` has added settings or other options to that.
    ///
    /// A session outlives a load that fails. A temporary table that is added to then keeps the rows that were sent.
    ///
    /// ```no_run
    /// # async fn example(client: arrowhouse::Client, batches: arrowhouse::Batches) -> arrowhouse::Result<()> {
    /// let table = client.create_table("report", batches.schema()).order_by("day");
    /// table.ingest(arrowhouse::IngestMode::Replace, batches, |insert| insert).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn ingest<E: Into<BoxError>>(
        mut self,
        mode: IngestMode,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
        prepare: impl FnOnce(Insert) -> Insert,
    ) -> Result<InsertSummary> {
        // A temporary table would hide one of the same bare name.
        if !self.is_temporary && self.client.is_session() && self.table.database().is_none() {
            self.table = TableName::new(self.client.current_database().await?, self.table.table());
        }
        let (insert, batches) = (prepare(self.client.insert(&self.table)), pin!(batches.map(from_source)));
        self.if_not_exists = mode == IngestMode::CreateAppend;
        match mode {
            IngestMode::Create => return self.create_and_fill(insert, batches).await,
            IngestMode::Replace => return self.replace(insert, batches).await,
            IngestMode::CreateAppend if !self.exists().await? => self.clone().execute().await?,
            IngestMode::Append if self.is_temporary && !self.exists().await? => {
                return Err(Error::server(UNKNOWN_TABLE, format_args!("there is no temporary table {}", self.table)));
            }
            IngestMode::Append | IngestMode::CreateAppend => {}
        }
        self.fill(insert, batches).await
    }

    async fn exists(&self) -> Result<bool> {
        if self.is_temporary {
            self.sql()?;
            return self.client.is_temporary(Some(&self.table)).await;
        }
        let sql = format!("SELECT name FROM system.tables WHERE {}", self.table.is_in("name"));
        Ok(!self.client.query(sql).text_rows::<1>().await?.is_empty())
    }

    async fn fill(
        &self,
        mut insert: Insert,
        mut batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<InsertSummary> {
        // Even a load without rows has to name columns that the table has.
        let first = batches.next().await;
        let rest = batches.take(if first.is_some() { usize::MAX } else { 0 });
        let batches =
            stream::iter([first.unwrap_or_else(|| Ok(RecordBatch::new_empty(self.schema.clone())))]).chain(rest);
        let (client, batches) = self.client.carrier(Some(&self.table), &mut insert.request, batches).await?;
        Box::pin(Insert { client, table: self.table.clone(), ..insert }.stream(batches)).await
    }

    async fn create_and_fill(
        &self,
        insert: Insert,
        batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<InsertSummary> {
        self.clone().execute().await?;
        match self.fill(insert, batches).await {
            Err(error) if self.discard().await => Err(error.without_effect("no rows were stored")),
            outcome => outcome,
        }
    }

    async fn replace(
        &self,
        insert: Insert,
        batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<InsertSummary> {
        let (fresh, cancel) = (self.another(), insert.request.cancel.clone());
        let summary = fresh.create_and_fill(insert.setting("async_insert", 0), batches).await?;
        let swapped = match cancel.as_ref().is_some_and(CancelHandle::is_cancelled) {
            true => Err(cancelled().note("no rows were stored")),
            false => self.swap_in(&fresh).await,
        };
        fresh.discard().await;
        swapped.map(|()| summary)
    }

    /// Gives this table the place or the rows of `fresh`. What is then left under that name is waste.
    async fn swap_in(&self, fresh: &Self) -> Result<()> {
        let (table, new) = (&self.table, &fresh.table);
        if self.is_temporary {
            // A temporary table cannot be renamed. A copy between two in memory shares their columns.
            if !self.discard().await {
                bail!(Usage, "the temporary table {table} cannot be dropped");
            }
            self.clone().execute().await?;
            return self.run(format!("INSERT INTO {table} SELECT * FROM {new}")).await;
        }
        if !self.exists().await? {
            return self.run(format!("RENAME TABLE {new} TO {table}")).await;
        }
        match self.run(format!("EXCHANGE TABLES {new} AND {table}")).await {
            // Only some databases and file systems can do it in one step.
            Err(error) if error.code() == Some(NOT_IMPLEMENTED) => {
                let old = self.another();
                self.run(format!("RENAME TABLE {table} TO {}, {new} TO {table}", old.table)).await?;
                old.discard().await;
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// The same table under a name that nothing has.
    fn another(&self) -> Self {
        let name = format!("{PREFIX}new_{}", uuid::Uuid::new_v4().simple());
        let table =
            self.table.database().map_or_else(|| TableName::bare(&name), |database| TableName::new(database, &name));
        let mut other = self.clone();
        other.table = table;
        other
    }

    /// Drops the table, and returns whether it is gone.
    async fn discard(&self) -> bool {
        let kind = if self.is_temporary { "TEMPORARY TABLE" } else { "TABLE" };
        let query = self.client.query(format!("DROP {kind} IF EXISTS {}", self.table));
        let dropped = query.setting("max_table_size_to_drop", 0).execute().await;
        dropped.inspect_err(|error| tracing::warn!("the table {} was left behind: {error}", self.table)).is_ok()
    }

    async fn run(&self, sql: String) -> Result<()> {
        self.client.query(sql).exact().execute().await.map(drop)
    }
}
