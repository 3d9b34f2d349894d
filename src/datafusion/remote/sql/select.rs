//! The shape of a statement, and how large it may be.

use std::fmt::{self, Display};

use super::Scope;
use super::condition::Condition;
use crate::TableName;

/// What a query reads from.
#[derive(Clone, Debug)]
pub(crate) enum Relation {
    Table(TableName),
    /// A user's query, in ClickHouse's SQL.
    Query(String),
}

impl Relation {
    pub(crate) fn query(sql: &str) -> Self {
        Self::Query(sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace()).to_owned())
    }
}

impl Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(name) => name.fmt(f),
            // The line break ends a trailing comment.
            Self::Query(sql) => write!(f, "({sql}\n)"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Select {
    pub items: Vec<String>,
    from: String,
    pub filters: Vec<Condition>,
    pub limit: Option<usize>,
}

impl Select {
    pub(crate) fn new(relation: &Relation, scope: &Scope) -> Self {
        let from = format!("{relation} AS {}", scope.declaration());
        Self { items: Vec::new(), from, filters: Vec::new(), limit: None }
    }
}

impl Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A block needs a column to have rows.
        let items = if self.items.is_empty() { "1".into() } else { self.items.join(", ") };
        write!(f, "SELECT {items} FROM {}", self.from)?;
        for (at, filter) in self.filters.iter().enumerate() {
            write!(f, " {} {filter}", if at == 0 { "WHERE" } else { "AND" })?;
        }
        self.limit.map_or(Ok(()), |limit| write!(f, " LIMIT {limit}"))
    }
}

/// The largest statement that a server parses.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimit {
    pub bytes: usize,
    pub nodes: usize,
}

impl SizeLimit {
    pub(crate) const DEFAULT: Self = Self { bytes: 256 * 1024, nodes: 50_000 };
    /// Room for a LIMIT, and for the nodes that every statement has.
    const SPARE: usize = 64;

    pub(crate) fn admits(self, sql: &str) -> bool {
        sql.len() + Self::SPARE <= self.bytes && most_nodes(sql) + Self::SPARE <= self.nodes
    }
}

/// A call is a function, a list and a first argument. An operator is the same, and has a space on each side.
fn most_nodes(sql: &str) -> usize {
    let nodes = |byte| match byte {
        b'(' | b'[' | b' ' => 2,
        b',' => 1,
        _ => 0,
    };
    sql.bytes().map(nodes).sum()
}
