//! ClickHouse's SQL as text, with no I/O.

pub(crate) mod clauses;
pub(crate) mod connection_state;
pub(crate) mod file_clause;
pub(crate) mod functions;
pub(crate) mod insertion;
pub(crate) mod on_shard;
pub(crate) mod placeholders;
pub(crate) mod plain_scan;
pub(crate) mod quote;
pub(crate) mod script;
pub(crate) mod statement;
#[cfg(feature = "datafusion")]
pub(crate) mod structure;
pub(crate) mod table_name;
pub(crate) mod tokens;
