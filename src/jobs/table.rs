//! What a table's facts mean for a job.

use super::host::{Host, row_hash};
use crate::client::catalog::{ColumnFacts, Fact, Folding, TableFacts, TableLookup};
use crate::client::{Purpose, TableName};
use crate::error::error;
use crate::sql::{clauses, quote};
use crate::{Error, Result};

pub(super) const FACTS: [Fact; 8] = [
    Fact::UUID,
    Fact::ENGINE,
    Fact::ENGINE_CLAUSE,
    Fact::DATABASE_ENGINE,
    Fact::DEFINITION,
    Fact::PARTITION_KEY,
    Fact::SORTING_KEY,
    Fact::VIEWS,
];

impl ColumnFacts {
    pub(super) async fn of(host: &Host, table: &TableName) -> Result<Vec<Self>> {
        Self::with_keys(&host.stored(table), |sql| host.query(sql)).await
    }

    /// Whether it is a whole element of a key, and not just an argument in one.
    pub(super) fn is_element_of(&self, key: &str) -> bool {
        elements(key).any(|element| element == self.name || element == quote::identifier(&self.name))
    }
}

/// `(a, f(b, c) DESC)` → `a` and `f(b, c)`
fn elements(key: &str) -> impl Iterator<Item = &str> {
    let list = match clauses::call(key) {
        Some(("" | "tuple", inside, "")) => inside,
        _ => key,
    };
    clauses::split(list, ", ").into_iter().map(|it| it.trim_end_matches(" DESC")).filter(|it| !it.is_empty())
}

impl TableFacts {
    pub(crate) async fn of(host: &Host, table: &TableName) -> Result<Self> {
        Self::find(host, table).await?.ok_or_else(|| error!(Usage, "there is no table {table}"))
    }

    pub(super) async fn find(host: &Host, table: &TableName) -> Result<Option<Self>> {
        // Only the caller's session knows what a bare name means.
        let client =
            if table.database().is_some() { host.client.clone() } else { host.caller.for_purpose(Purpose::Job) };
        match (TableLookup::named(table).one(&FACTS, |sql| client.query(sql)).await?, &host.shards) {
            (Some(front), Some(shards)) if shards.is_front(table) => shards.facts(host, front).await.map(Some),
            (found, _) => Ok(found),
        }
    }

    /// The table that stores its rows, as far as the user may see that. A shard's stands for all.
    pub(super) async fn storing(&self, host: &Host) -> Result<Self> {
        let Some(name) = self.passes_rows_to() else { return Ok(self.clone()) };
        let found =
            TableLookup::named(&name).here_or_on(self.cluster().as_deref(), &FACTS, |sql| host.query(sql)).await?;
        Ok(found.unwrap_or_else(|| self.clone()))
    }

    pub(super) fn has_partition_key(&self) -> bool {
        elements(&self.partition_key).next().is_some()
    }

    /// Whether the order in which rows arrive is part of the data. A view, or an engine such as Distributed, may hand
    /// them to a table that keeps the last one.
    pub(super) fn order_matters(&self) -> bool {
        let keeps_all = self.holds_rows() && self.folding() == Folding::None;
        !self.views.is_empty() || !(keeps_all || self.engine == "Null")
    }

    /// An expression that is equal for the rows that a merge folds together.
    pub(super) fn key_hash(&self) -> String {
        let key: Vec<_> = ["_partition_id"].into_iter().chain(elements(&self.sorting_key)).collect();
        row_hash(&key.join(", "))
    }

    /// Whether a condition holds either for all rows of a sorting key or for none.
    pub(super) fn is_on_keys(&self, condition: &str, columns: &[ColumnFacts]) -> bool {
        let mut read = columns.iter().filter(|column| column.is_read_by(condition));
        read.all(|column| column.is_element_of(&self.sorting_key) || column.is_element_of(&self.partition_key))
    }

    pub(super) fn is_on_one_server(&self) -> bool {
        self.has_local_database() && !self.shares_parts() && self.engine != "Distributed"
    }

    pub(super) fn has_local_database(&self) -> bool {
        matches!(self.database_engine.as_str(), "Atomic" | "Ordinary" | "Overlay")
    }

    pub(super) fn view_names(&self) -> String {
        Vec::from_iter(self.views.iter().map(TableName::table)).join(", ")
    }

    /// Why it cannot take the parts of a table beside it.
    pub(super) fn obstacle_to_staging(&self) -> Option<String> {
        let database = &self.database_engine;
        if !self.is_merge_tree() {
            Some(format!("its engine is {}, and not of the MergeTree family", self.engine))
        } else if !self.has_local_database() && !matches!(database.as_str(), "Replicated" | "Shared") {
            Some(format!("its database's engine is {database}"))
        } else if !self.has_local_database() && !self.shares_parts() {
            Some(format!("its database is {database}, and yet each replica has rows of its own"))
        } else {
            None
        }
    }

    pub(super) fn obstacle_of_views(&self) -> Option<String> {
        (!self.views.is_empty()).then(|| format!("its materialized views ({}) would miss the rows", self.view_names()))
    }

    /// Waits until this replica has the parts that the others have. On shards, that goes for every replica.
    pub(super) async fn catch_up(&self, host: &Host) -> Result<()> {
        if self.shares_parts() { host.sync(&self.name).await } else { host.drain_queue().await }
    }
}

pub(super) fn altered(table: &TableName) -> Error {
    error!(Storage, "{table} was altered during the job, which can be run again")
}

impl Host {
    pub(super) async fn sync(&self, table: &TableName) -> Result<()> {
        let sql = format!("SYSTEM SYNC REPLICA{} {} LIGHTWEIGHT", self.on_cluster(), self.stored(table));
        self.query(sql).execute().await.map(drop)
    }
}
