//! What a server says about a table that a job writes to.

use super::host::Host;
use super::order::PLAIN_ENGINES;
use crate::Result;
use crate::client::TableName;
use crate::error::error;
use crate::sql::clauses;
use crate::sql::quote;
use crate::sql::tokens::tokens;

/// What a merge makes of the rows that have one sorting key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Folding {
    /// It keeps them all.
    None,
    /// The last one wins, so a row that is added twice counts once.
    Replaces,
    /// It combines them into one.
    Aggregates,
    /// It combines them, and may leave none: a sum of zero, or a state and its cancellation.
    Cancels,
}

impl Folding {
    pub(super) fn of(engine: &str) -> Self {
        let Some(kind) = engine.strip_suffix("MergeTree") else { return Self::None };
        match kind.trim_start_matches("Replicated").trim_start_matches("Shared") {
            "" => Self::None,
            "Replacing" => Self::Replaces,
            "Aggregating" | "Coalescing" | "Graphite" => Self::Aggregates,
            _ => Self::Cancels,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TableFacts {
    /// With its database.
    pub name: TableName,
    /// A table that is dropped and created again has another.
    pub(super) uuid: String,
    pub(super) engine: String,
    pub(super) partition_key: String,
    pub(super) sorting_key: String,
    /// Its `CREATE` statement.
    pub(super) definition: String,
    /// The engine with its arguments, keys and settings.
    engine_clause: String,
    database_engine: String,
    /// The names of the materialized views that read it.
    pub(super) views: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ColumnFacts {
    pub name: String,
    pub type_name: String,
    /// DEFAULT, MATERIALIZED, ALIAS, EPHEMERAL or nothing.
    pub kind: String,
    pub is_in_partition_key: bool,
    pub is_in_sorting_key: bool,
}

impl ColumnFacts {
    pub(super) fn is_stored(&self) -> bool {
        !matches!(self.kind.as_str(), "ALIAS" | "EPHEMERAL")
    }

    pub(super) async fn of(host: &Host, table: &TableName) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT name, type, default_kind, toString(is_in_partition_key), toString(is_in_sorting_key) \
             FROM system.columns WHERE {} ORDER BY position",
            table.is_in("table")
        );
        let column = |[name, type_name, kind, in_partition_key, in_sorting_key]: [String; 5]| Self {
            name,
            type_name,
            kind,
            is_in_partition_key: in_partition_key == "1",
            is_in_sorting_key: in_sorting_key == "1",
        };
        Ok(host.query(sql).text_rows().await?.into_iter().map(column).collect())
    }

    /// Whether an expression names it, or a part of it.
    pub(super) fn is_read_by(&self, expression: &str) -> bool {
        let first = self.name.split('.').next();
        tokens(expression).iter().any(|token| token.name() == Some(&self.name) || token.name() == first)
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
        let sql = format!(
            "SELECT t.database, toString(t.uuid), t.engine, t.partition_key, t.sorting_key, t.create_table_query, \
             t.engine_full, d.engine, arrayStringConcat(t.dependencies_table, ', ') \
             FROM (SELECT * FROM system.tables WHERE {}) AS t JOIN system.databases AS d ON d.name = t.database",
            table.is_in("name")
        );
        // Only the caller's session knows what a bare name means.
        let client = if table.database().is_some() { host.client.clone() } else { host.caller.for_insert().queueing() };
        let facts = |row: [String; 9]| {
            let [database, uuid, engine, partition_key, sorting_key, definition, engine_clause, database_engine, views] =
                row;
            let name = TableName::new(database, table.table());
            Self { name, uuid, engine, partition_key, sorting_key, definition, engine_clause, database_engine, views }
        };
        Ok(client.query(sql).text_rows().await?.pop().map(facts))
    }

    pub(super) fn has_partitions(&self) -> bool {
        self.engine.ends_with("MergeTree")
    }

    /// Whether the rows that it gives are its own.
    pub(super) fn holds_rows(&self) -> bool {
        self.has_partitions() || PLAIN_ENGINES.contains(&self.engine.as_str())
    }

    pub(super) fn has_partition_key(&self) -> bool {
        elements(&self.partition_key).next().is_some()
    }

    pub(super) fn is_replicated(&self) -> bool {
        self.engine.starts_with("Replicated")
    }

    pub(super) fn folding(&self) -> Folding {
        Folding::of(&self.engine)
    }

    pub(super) fn has_expiry(&self) -> bool {
        clauses::split(&self.engine_clause, " TTL ").len() > 1
    }

    /// An expression that is equal for the rows that a merge folds together.
    pub(super) fn key_hash(&self) -> String {
        let key: Vec<_> = ["_partition_id"].into_iter().chain(elements(&self.sorting_key)).collect();
        format!("cityHash64(formatRow('RowBinary', {}))", key.join(", "))
    }

    /// Whether a condition holds either for all rows of a sorting key or for none.
    pub(super) fn is_on_keys(&self, condition: &str, columns: &[ColumnFacts]) -> bool {
        let mut read = columns.iter().filter(|column| column.is_read_by(condition));
        read.all(|column| column.is_element_of(&self.sorting_key) || column.is_element_of(&self.partition_key))
    }

    /// Its columns, indexes, projections and constraints, and then its engine, keys and settings.
    pub(super) fn layout(&self) -> (&str, &str) {
        clauses::call(&self.definition).map_or(("", ""), |(_, columns, rest)| (columns, rest))
    }

    pub(super) fn is_on_one_server(&self) -> bool {
        matches!(self.database_engine.as_str(), "Atomic" | "Ordinary" | "Overlay")
            && !["Replicated", "Shared", "Distributed"].iter().any(|kind| self.engine.starts_with(kind))
    }

    /// Why it cannot take the parts of a table beside it.
    pub(super) fn obstacle_to_staging(&self) -> Option<String> {
        if !self.has_partitions() || self.engine.starts_with("Shared") {
            Some(format!("its engine is {}, and not a plain or replicated MergeTree", self.engine))
        } else if !matches!(self.database_engine.as_str(), "Atomic" | "Ordinary" | "Overlay") {
            Some(format!("its database's engine is {}", self.database_engine))
        } else {
            None
        }
    }

    pub(super) fn obstacle_of_views(&self) -> Option<String> {
        (!self.views.is_empty()).then(|| format!("its materialized views ({}) would miss the rows", self.views))
    }

    /// `ReplicatedSummingMergeTree('/path', '{replica}', n) ORDER BY k` → `SummingMergeTree(n) ORDER BY k`
    pub(super) fn unreplicated_engine(&self) -> Option<String> {
        let (name, arguments, rest) = clauses::call(self.engine_clause.strip_prefix("Replicated")?)?;
        let own: Vec<_> = clauses::split(arguments, ", ").into_iter().skip(2).collect();
        Some(format!("{name}({}){rest}", own.join(", ")))
    }

    /// How many of its latest blocks it knows again, and for how many seconds.
    pub(super) async fn deduplication_window(&self, host: &Host) -> Result<(u64, u64)> {
        let value = |defaults: &str, name: &str| {
            let own = format!("extract({}, '[ ,]{name} = (\\\\d+)')", quote::string(&self.engine_clause));
            format!("if({own} != '', {own}, (SELECT value FROM system.{defaults} WHERE name = '{name}'))")
        };
        let [blocks, seconds] = match self.is_replicated() {
            true => ["replicated_deduplication_window", "replicated_deduplication_window_seconds"]
                .map(|name| value("replicated_merge_tree_settings", name)),
            false => [value("merge_tree_settings", "non_replicated_deduplication_window"), format!("'{}'", u64::MAX)],
        };
        Ok(host.query(format!("SELECT {blocks}, {seconds}")).numbers().await?.into())
    }

    /// Waits until this replica has the parts that the others have.
    pub(super) async fn catch_up(&self, host: &Host) -> Result<()> {
        if self.is_replicated() {
            host.query(format!("SYSTEM SYNC REPLICA {} LIGHTWEIGHT", self.name)).execute().await?;
        }
        Ok(())
    }
}
