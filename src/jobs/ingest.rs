//! Creating a table and filling it, as one step.

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt, stream};

use super::host::Host;
use super::lock::Hold;
use super::publish::exchange;
use super::rejecting::refuse_replace_by_rejects;
use super::scratch::{Scratch, lasting_name};
use crate::client::catalog::{ColumnFacts, ColumnKind, TableFacts, TableLookup};
use crate::client::{Layout, commit, from_source, unless_cancelled};
use crate::error::bail;
use crate::error::code::UNKNOWN_TABLE;
use crate::{BoxError, CancelHandle, CreateTable, Error, Insert, InsertSummary, Replace, Result, TableName};

/// What [`CreateTable::ingest`] does about its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IngestMode {
    /// Creates it, and fails if it exists. A load that fails takes it back, as with [`Insert::create`].
    Create,
    /// Adds to it, and fails if it is missing.
    Append,
    /// Adds to it, and does as `Create` if it is missing.
    CreateAppend,
    /// Fills a new table, which then takes the place of any old one. If the load fails, the old one stays. It keeps its
    /// engine unless another is named. A table that materialized views read is refused. One that is on several servers
    /// keeps its whole definition, and has to fit the rows.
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
        let mut insert = prepare(self.client.insert(&self.table));
        let Layout { engine, order_by, partition_by, cluster, column_types } = std::mem::take(&mut insert.load.layout);
        self.layout.column_types.extend(column_types);
        self = engine.into_iter().fold(self, Self::engine);
        self = order_by.into_iter().fold(self, Self::order_by);
        self = partition_by.into_iter().fold(self, Self::partition_by);
        self = cluster.into_iter().fold(self, Self::on_cluster);
        let batches = Box::pin(batches.map(from_source));
        self.if_not_exists = mode == IngestMode::CreateAppend;
        self.qualify_in_session().await?;
        match mode {
            IngestMode::Create | IngestMode::CreateAppend => Box::pin(self.create_and_fill(insert, batches)).await,
            IngestMode::Replace if self.is_temporary => Box::pin(self.replace_temporary(insert, batches)).await,
            IngestMode::Replace => {
                self.qualify().await?;
                Box::pin(self.replace(insert, batches)).await
            }
            IngestMode::Append if self.is_temporary && !self.exists().await? => {
                Err(Error::server(UNKNOWN_TABLE, format_args!("there is no temporary table {}", self.table)))
            }
            IngestMode::Append => self.fill(insert, batches).await,
        }
    }

    pub(super) async fn exists(&self) -> Result<bool> {
        if self.is_temporary {
            self.sql()?;
            return self.client.is_temporary(Some(&self.table)).await;
        }
        Ok(TableLookup::named(&self.table).one(&[], |sql| self.client.query(sql)).await?.is_some())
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
        let (client, batches) =
            insert.client.client_for_insert(Some(&self.table), &mut insert.request, batches).await?;
        Box::pin(Insert { client, table: self.table.clone(), ..insert }.stream(batches)).await
    }

    async fn create_and_fill(
        &self,
        insert: Insert,
        batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<InsertSummary> {
        self.clone().create_and_load(insert, |insert| self.fill(insert, batches)).await
    }

    async fn replace(
        &self,
        insert: Insert,
        batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<InsertSummary> {
        let host = Host::of(&self.client, Vec::new()).await?;
        let (insert, old) = (Insert { client: host.caller.clone(), ..insert }, replaceable(&host, &self.table).await?);
        match &old {
            Some(old) if !old.is_on_one_server() || self.layout.cluster.is_some() => {
                self.refuse_other_columns(&host, old).await?;
                return self.fill(insert.replace(Replace::Table), batches).await;
            }
            None if self.layout.cluster.is_some() => return self.create_and_fill(insert, batches).await,
            _ => {}
        }
        let layout = old.map_or(Ok(self.layout.clone()), |old| self.layout_in_place_of(&old))?;
        let (scratch, cancel) = (Scratch::beside(&host, &self.table, None).await?, insert.request.cancel.clone());
        let work = async {
            let successor = Self { client: host.caller.clone(), layout, ..self.named(scratch.successor()) };
            successor.clone().execute().await?;
            let filled = successor.fill(insert.setting("async_insert", 0), batches).await;
            let filled = filled.and_then(|it| refuse_replace_by_rejects(it.rows, it.rejected_rows).map(|()| it));
            let summary = filled.map_err(Error::without_stored_rows)?;
            let hold = unless_cancelled(cancel.as_ref(), Hold::take_here(&host, &self.table)).await?;
            let removed_rows = self.give_way_to(&successor.table, &scratch, &hold, cancel.as_ref()).await?;
            scratch.clear_leftovers(Some(&hold)).await;
            Ok(InsertSummary { removed_rows, ..summary })
        };
        let outcome = Box::pin(work).await;
        scratch.discard().await;
        outcome
    }

    /// Unless the caller names an engine, the table keeps its own, with the keys that give it its meaning.
    fn layout_in_place_of(&self, old: &TableFacts) -> Result<Layout> {
        let own = self.layout.clone();
        if own.engine.is_some() || old.engine == "MergeTree" {
            return Ok(own);
        }
        if !old.holds_rows() {
            bail!(
                Unsupported,
                "{} has the engine {}, which a replace would change; drop it first",
                old.name,
                old.engine
            );
        }
        let key = |key: &String| Some(key.clone()).filter(|key| !key.is_empty());
        let (order_by, partition_by) =
            (own.order_by.or(key(&old.sorting_key)), own.partition_by.or(key(&old.partition_key)));
        Ok(Layout { engine: Some(old.engine_parts().unreplicated()), order_by, partition_by, ..Layout::default() })
    }

    /// Returns how many rows the old table had.
    async fn give_way_to(
        &self,
        successor: &TableName,
        scratch: &Scratch,
        hold: &Hold,
        cancel: Option<&CancelHandle>,
    ) -> Result<u64> {
        let (host, table) = (&scratch.host, &self.table);
        let old = replaceable(host, table).await?;
        let removed_rows = match &old {
            Some(old) if old.holds_rows() => host.count(table, "1").await?,
            _ => 0,
        };
        commit(cancel).map_err(Error::without_stored_rows)?;
        match old {
            None => hold.change(host.query(format!("RENAME TABLE {successor} TO {table}"))).await?,
            Some(old) if exchange(host, hold, &old, successor).await? => {}
            Some(_) => {
                // The server can stop between the two renames, so the old rows get a name that nothing clears.
                let former = scratch.table(&lasting_name());
                let rename = host.query(format!("RENAME TABLE {table} TO {former}, {successor} TO {table}"));
                let hint = |error: Error| error.note(format_args!("if {table} is gone, its rows are in {former}"));
                hold.change(rename).await.map_err(hint)?;
                scratch.drop_table(former.table()).await?;
            }
        }
        Ok(removed_rows)
    }

    /// A new table would be on this server alone.
    async fn refuse_other_columns(&self, host: &Host, old: &TableFacts) -> Result<()> {
        let columns = ColumnFacts::of(host, &old.name).await?;
        let is_given = |column: &ColumnFacts| self.schema.fields().find(&column.name).is_some();
        if columns.iter().filter(|column| is_given(column)).count() < self.schema.fields().len()
            || columns.iter().any(|column| column.kind == ColumnKind::Plain && !is_given(column))
        {
            bail!(Unsupported, "{} is on several servers, so a replace cannot give it other columns", old.name);
        }
        Ok(())
    }

    /// A temporary table cannot be renamed. A copy between two in memory shares their columns.
    async fn replace_temporary(
        &self,
        insert: Insert,
        batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<InsertSummary> {
        let (table, cancel) = (&self.table, insert.request.cancel.clone());
        let fresh = self.named(TableName::bare(lasting_name()));
        let summary = Box::pin(fresh.create_and_fill(insert.setting("async_insert", 0), batches)).await?;
        let work = async {
            commit(cancel.as_ref()).map_err(Error::without_stored_rows)?;
            let count = self.client.query(format!("SELECT toString(count()) FROM {table}"));
            let [removed_rows] = if self.exists().await? { count.numbers().await? } else { [0] };
            if !self.discard().await {
                bail!(Usage, "the temporary table {table} cannot be dropped");
            }
            self.clone().execute().await?;
            self.client.query(format!("INSERT INTO {table} SELECT * FROM {}", fresh.table)).exact().execute().await?;
            Ok(InsertSummary { removed_rows, ..summary })
        };
        let outcome = Box::pin(work).await;
        fresh.discard().await;
        outcome
    }

    fn named(&self, table: TableName) -> Self {
        Self { table, ..self.clone() }
    }

    /// Drops the table, and returns whether it is gone.
    pub(super) async fn discard(&self) -> bool {
        let kind = if self.is_temporary { "TEMPORARY TABLE" } else { "TABLE" };
        let query = self.client.query(format!("DROP {kind} IF EXISTS {}", self.table));
        let dropped = query.setting("max_table_size_to_drop", 0).execute().await;
        dropped.inspect_err(|error| tracing::warn!("the table {} was left behind: {error}", self.table)).is_ok()
    }
}

/// The table, if there is one.
async fn replaceable(host: &Host, table: &TableName) -> Result<Option<TableFacts>> {
    let old = TableFacts::find(host, table).await?;
    if let Some(obstacle) = old.as_ref().and_then(TableFacts::obstacle_of_views) {
        bail!(Unsupported, "{table} cannot be replaced: {obstacle}");
    }
    Ok(old)
}
