//! Copies a table from one server to another.

mod columns;
mod definition;
mod job;
mod plan;
mod source;
mod transfer;

use std::fmt;
use std::sync::Arc;

use crate::client::Layout;
use crate::options::{at_least_one, flag, options};
use crate::{CancelHandle, Client, Replace, Result, TableName};

/// A copy of a table to another server, from [`Client::copy_table`].
///
/// Each partition appears whole or not at all, so a copy that has failed can be run again. By default it passes over
/// the partitions that have the same rows already, and refuses to begin if one has other rows.
///
/// ```no_run
/// # async fn example(old: arrowhouse::Client, new: arrowhouse::Client) -> arrowhouse::Result<()> {
/// let summary = old.copy_table("events", &new).create(true).filter("day >= '2026-01-01'").execute().await?;
/// println!("copied {} rows", summary.rows);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use = "the table is copied only by execute"]
pub struct CopyTable {
    source: Client,
    table: TableName,
    target: Client,
    target_table: TableName,
    creates: bool,
    /// Only its engine and its cluster.
    layout: Layout,
    filter: Option<String>,
    replace: Option<Replace>,
    condition: Option<String>,
    skips_existing: bool,
    appends: bool,
    concurrency: usize,
    on_progress: Option<Arc<dyn Fn(CopyProgress) + Send + Sync>>,
    cancel: Option<CancelHandle>,
}

/// How far a copy is.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CopyProgress {
    /// The rows that have been read.
    pub rows: u64,
    /// The rows that there were to copy when it began.
    pub total_rows: u64,
}

/// What a copy did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CopySummary {
    /// The rows that it stored.
    pub rows: u64,
    /// The target's rows that gave way to them.
    pub removed_rows: u64,
    /// The source's partitions that these came from.
    pub partitions: usize,
    /// The source's partitions that the target had already.
    pub skipped_partitions: usize,
    /// The settings that the new table lacks, because its server does not know them.
    pub omitted_settings: Vec<String>,
}

impl Client {
    /// Begins copying a table to the server of another client.
    pub fn copy_table(&self, table: impl Into<TableName>, to: &Self) -> CopyTable {
        let table = table.into();
        CopyTable {
            source: self.clone(),
            target: to.clone(),
            target_table: TableName::bare(table.table()),
            table,
            creates: false,
            layout: Layout::default(),
            filter: None,
            replace: None,
            condition: None,
            skips_existing: false,
            appends: false,
            concurrency: 4,
            on_progress: None,
            cancel: None,
        }
    }
}

options! { CopyTable, |copy, value, _|
    /// The target's name [default: the source's]
    "to_table": Text("TABLE") => copy.target_table(value),
    /// Create the target with the source's engine, keys, codecs, defaults and indexes, unless it exists
    "create": Flag => copy.create(flag(value)?),
    /// The new table's engine, in the place of the source's. It keeps the source's keys unless this has an ORDER BY
    "engine": Text("ENGINE") => copy.engine(value),
    /// Create the new table on every server of this cluster
    "on_cluster": Text("CLUSTER") => copy.on_cluster(value),
    /// Copy only the rows that meet this condition, in ClickHouse's SQL
    "where": Text("CONDITION") => copy.filter(value),
    /// Replace the `partitions` that there are rows for, or the whole `table`
    "replace": Text("WHAT") => copy.replace(value.parse()?),
    /// Replace just the rows that meet this condition. Without `where`, it chooses the source's rows too
    "replace_where": Text("CONDITION") => copy.replace_where(value),
    /// Skip the partitions that have as many rows in the target, without comparing them
    "skip_existing": Flag => copy.skip_existing(flag(value)?),
    /// Add the rows whatever the target has
    "append": Flag => copy.append(flag(value)?),
    /// How many partitions are copied at once [default: 4]
    "jobs": Number => copy.concurrency(at_least_one(value)?),
}

impl CopyTable {
    /// Names the target. By default it has the source's name, in the database of the target's client.
    pub fn target_table(mut self, table: impl Into<TableName>) -> Self {
        self.target_table = table.into();
        self
    }

    /// Creates the target, unless it exists, with the source's engine, keys, codecs, defaults and indexes.
    pub fn create(mut self, create: bool) -> Self {
        self.creates = create;
        self
    }

    /// Gives a table that it creates another engine than the source's, with its arguments. A MergeTree keeps the source's
    /// keys and settings, unless this has an `ORDER BY`.
    pub fn engine(mut self, engine: impl Into<String>) -> Self {
        self.layout.engine = Some(engine.into());
        self
    }

    /// Makes it create the table on every server of a cluster.
    pub fn on_cluster(mut self, cluster: impl Into<String>) -> Self {
        self.layout.cluster = Some(cluster.into());
        self
    }

    /// Copies only the rows that meet a condition. It is ClickHouse's SQL, and goes into the statements as it is.
    pub fn filter(mut self, condition: impl Into<String>) -> Self {
        self.filter = Some(condition.into());
        self
    }

    /// Puts the rows in the place of the target's own.
    pub fn replace(mut self, what: Replace) -> Self {
        self.replace = Some(what);
        self
    }

    /// Puts the rows in the place of those of the target that meet a condition, as
    /// [`Insert::replace_where`](crate::Insert::replace_where) does. Unless there is a [`filter`](Self::filter), it
    /// chooses the source's rows too.
    pub fn replace_where(mut self, condition: impl Into<String>) -> Self {
        self.condition = Some(condition.into());
        self
    }

    fn replaces(&self) -> bool {
        self.replace.is_some() || self.condition.is_some()
    }

    /// Passes over each partition that has as many rows in the target, without comparing them.
    pub fn skip_existing(mut self, skip: bool) -> Self {
        self.skips_existing = skip;
        self
    }

    /// Adds the rows whatever the target has. They are published after all have arrived, as in an atomic insert.
    pub fn append(mut self, append: bool) -> Self {
        self.appends = append;
        self
    }

    /// Sets how many partitions are copied at once. The default is 4.
    pub fn concurrency(mut self, partitions: usize) -> Self {
        self.concurrency = partitions.max(1);
        self
    }

    /// Calls `callback` after each block.
    pub fn on_progress(mut self, callback: impl Fn(CopyProgress) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Arc::new(callback));
        self
    }

    /// Lets `handle` stop the copy.
    pub fn cancel_with(mut self, handle: &CancelHandle) -> Self {
        self.cancel = Some(handle.clone());
        self
    }

    /// Copies the rows, and checks that as many were stored as the source has.
    pub async fn execute(self) -> Result<CopySummary> {
        Box::pin(job::run(&self)).await
    }
}

impl fmt::Debug for CopyTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CopyTable").field("table", &self.table).finish_non_exhaustive()
    }
}
