//! Names of tables.

use std::fmt::{self, Display};

use super::quote::{identifier, unquote};

/// A table's name, with or without its database. It prints quoted for ClickHouse's SQL.
///
/// Text is split at its first dot. A part that holds a dot goes in backticks or double quotes.
///
/// ```
/// use arrowhouse::TableName;
///
/// assert_eq!(TableName::from("logs.page views"), TableName::new("logs", "page views"));
/// assert_eq!(TableName::from("`a.b`").table(), "a.b");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    database: Option<String>,
    table: String,
}

impl TableName {
    /// Both names, exactly as they are.
    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self { database: Some(database.into()), table: table.into() }
    }

    /// A table of the client's database, named exactly so.
    pub fn bare(table: impl Into<String>) -> Self {
        Self { database: None, table: table.into() }
    }

    /// The database, unless it is the client's.
    pub fn database(&self) -> Option<&str> {
        self.database.as_deref()
    }

    /// The table.
    pub fn table(&self) -> &str {
        &self.table
    }
}

impl From<&str> for TableName {
    fn from(text: &str) -> Self {
        fn quoted(text: &str) -> Option<(String, &str)> {
            unquote(text).filter(|_| !text.starts_with('\''))
        }
        let last = |text: &str| quoted(text).filter(|(_, rest)| rest.is_empty()).map_or(text.into(), |(name, _)| name);
        match (quoted(text), text.split_once('.')) {
            (Some((table, "")), _) => Self::bare(table),
            (Some((database, rest)), _) if rest.starts_with('.') => Self::new(database, last(&rest[1..])),
            (_, Some((database, table))) if !database.is_empty() && !table.is_empty() => {
                Self::new(database, last(table))
            }
            _ => Self::bare(text),
        }
    }
}

impl From<String> for TableName {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for TableName {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Self> for TableName {
    fn from(name: &Self) -> Self {
        name.clone()
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(database) = &self.database {
            write!(f, "{}.", identifier(database))?;
        }
        f.write_str(&identifier(&self.table))
    }
}
