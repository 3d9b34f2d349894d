//! The facts of one table, and what follows from them.

use super::columns::ColumnFacts;
use crate::client::TableName;
use crate::sql::clauses;
use crate::sql::functions::{begins_with, functions, is_clock};
use crate::sql::tokens::{strings, table_name, tokens};

/// The engines besides MergeTree that keep every row.
const PLAIN_ENGINES: [&str; 4] = ["Memory", "Log", "TinyLog", "StripeLog"];
/// How the names begin of the functions besides clocks that give another value each time.
const CHANGING: [&str; 5] = ["rand", "generate", "current_", "UTC", "dateTimeToUUID"];

/// A table as the server lists it. A fact that was not asked for is empty.
#[derive(Clone, Debug)]
pub(crate) struct TableFacts {
    /// With its database, unless it is temporary.
    pub name: TableName,
    #[cfg(feature = "datafusion")]
    pub is_in_current_database: bool,
    /// A table that is dropped and created again has another.
    pub uuid: String,
    pub engine: String,
    /// The engine with its arguments, keys and settings.
    pub engine_clause: String,
    pub database_engine: String,
    /// Its `CREATE` statement.
    pub definition: String,
    pub comment: String,
    pub partition_key: String,
    pub sorting_key: String,
    pub primary_key: String,
    /// The primary key, if a scan may be cut into ranges of it.
    pub range_key: String,
    /// The materialized views that read it.
    pub views: Vec<TableName>,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
}

/// What a merge makes of the rows that have one sorting key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Folding {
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
    /// That of the engine with this name.
    pub(crate) fn of(engine: &str) -> Self {
        let Some(kind) = engine.strip_suffix("MergeTree") else { return Self::None };
        match kind.trim_start_matches("Replicated").trim_start_matches("Shared") {
            "" => Self::None,
            "Replacing" => Self::Replaces,
            "Aggregating" | "Coalescing" | "Graphite" => Self::Aggregates,
            _ => Self::Cancels,
        }
    }
}

impl TableFacts {
    /// A table of which nothing is known yet.
    pub(crate) fn named(name: TableName) -> Self {
        Self {
            name,
            #[cfg(feature = "datafusion")]
            is_in_current_database: false,
            uuid: String::new(),
            engine: String::new(),
            engine_clause: String::new(),
            database_engine: String::new(),
            definition: String::new(),
            comment: String::new(),
            partition_key: String::new(),
            sorting_key: String::new(),
            primary_key: String::new(),
            range_key: String::new(),
            views: Vec::new(),
            rows: None,
            bytes: None,
        }
    }

    pub(crate) fn is_merge_tree(&self) -> bool {
        self.engine.ends_with("MergeTree")
    }

    /// Whether the rows that it gives are its own.
    pub(crate) fn holds_rows(&self) -> bool {
        self.is_merge_tree() || PLAIN_ENGINES.contains(&self.engine.as_str())
    }

    /// A table that the server did not list has no engine, and may do so too.
    #[cfg(feature = "datafusion")]
    pub(crate) fn reads_other_tables(&self) -> bool {
        let engine = self.engine.as_str();
        self.is_proxy()
            || matches!(engine, "" | "Alias" | "Buffer" | "Distributed" | "MaterializedView" | "Merge" | "View")
    }

    /// Whether it was created `AS` a table function.
    #[cfg(feature = "datafusion")]
    pub(crate) fn is_proxy(&self) -> bool {
        matches!(self.engine.as_str(), "Proxy" | "StorageProxy")
    }

    pub(crate) fn is_replicated(&self) -> bool {
        self.engine.starts_with("Replicated")
    }

    /// Whether other servers have the same parts, as replicas or in shared storage.
    pub(crate) fn shares_parts(&self) -> bool {
        self.is_replicated() || self.engine.starts_with("Shared")
    }

    pub(crate) fn folding(&self) -> Folding {
        Folding::of(&self.engine)
    }

    pub(crate) fn has_expiry(&self) -> bool {
        clauses::split(&self.engine_clause, " TTL ").len() > 1
    }

    /// Its columns, indexes, projections and constraints, and then its engine, keys and settings.
    pub(crate) fn layout(&self) -> (&str, &str) {
        clauses::call(&self.definition).map_or(("", ""), |(_, columns, rest)| (columns, rest))
    }

    /// The setting for how many of its latest blocks it knows again.
    pub(crate) fn deduplication_window_setting(&self) -> &'static str {
        if self.shares_parts() { "replicated_deduplication_window" } else { "non_replicated_deduplication_window" }
    }

    /// That of a Distributed table.
    pub(crate) fn cluster(&self) -> Option<String> {
        strings(&self.engine_clause).into_iter().next().filter(|_| self.engine == "Distributed")
    }

    /// Whether a row may reach another shard each time, if the server fills these `columns` with their defaults.
    pub(crate) fn shards_at_random(&self, mut columns: Vec<ColumnFacts>) -> bool {
        let mut expressions = Vec::from_iter(self.engine_parts().arguments.get(3).map(|key| key.to_string()));
        while let Some(expression) = expressions.pop() {
            if functions(&tokens(&format!("({expression})"))).any(|name| is_clock(name) || begins_with(name, &CHANGING))
            {
                return true;
            }
            expressions.extend(columns.extract_if(.., |it| it.is_read_by(&expression)).map(|it| it.default));
        }
        false
    }

    /// The table that stores its rows for it.
    pub(crate) fn passes_rows_to(&self) -> Option<TableName> {
        let beside = |table: &str| TableName::new(self.name.database().unwrap_or_default(), table);
        match (self.engine.as_str(), &strings(&self.engine_clause)[..]) {
            ("Distributed", [_, database, table, ..]) | ("Alias", [database, table]) => {
                Some(if database.is_empty() { beside(table) } else { TableName::new(database, table) })
            }
            ("Alias", [table]) => Some(beside(table)),
            ("MaterializedView", _) => {
                let tokens = tokens(&self.definition);
                let mut head = tokens.iter().take_while(|token| !token.is_symbol("("));
                let named = head
                    .position(|token| token.is("TO"))
                    .filter(|at| !tokens[at + 1..].first().is_some_and(|next| next.is("INNER")));
                match named {
                    Some(at) => table_name(&tokens[at + 1..]).map(|(name, _)| name),
                    None if self.uuid.starts_with("00000000") => Some(beside(&format!(".inner.{}", self.name.table()))),
                    None => Some(beside(&format!(".inner_id.{}", self.uuid))),
                }
            }
            _ => None,
        }
    }
}
