//! The columns of a table or of a result.

use crate::client::{Query, TableName};
use crate::error::code::ACCESS_DENIED;
use crate::limits::Depth;
use crate::sql::tokens::tokens;
use crate::types::Type;
use crate::{Limits, Result};

/// Where a column's values come from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum ColumnKind {
    #[default]
    Plain,
    Default,
    Materialized,
    Alias,
    Ephemeral,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ColumnFacts {
    pub name: String,
    pub type_name: String,
    pub kind: ColumnKind,
    /// The SQL for its default or its value. [`with_keys`](Self::with_keys) leaves it out.
    pub default: String,
    /// Only `with_keys` asks for these two.
    pub is_in_partition_key: bool,
    pub is_in_sorting_key: bool,
}

impl ColumnFacts {
    /// From a row of `DESCRIBE TABLE`.
    pub(super) fn new([name, type_name, kind, default]: [String; 4]) -> Self {
        let kind = match kind.as_str() {
            "DEFAULT" => ColumnKind::Default,
            "MATERIALIZED" => ColumnKind::Materialized,
            "ALIAS" => ColumnKind::Alias,
            "EPHEMERAL" => ColumnKind::Ephemeral,
            _ => ColumnKind::Plain,
        };
        Self { name, type_name, kind, default, ..Self::default() }
    }

    /// A table's columns, with the keys that each is in.
    pub(crate) async fn with_keys(table: &TableName, query: impl FnOnce(String) -> Query) -> Result<Vec<Self>> {
        let sql = select(table, "toString(is_in_partition_key), toString(is_in_sorting_key)");
        let column = |[name, type_name, kind, in_partition_key, in_sorting_key]: [String; 5]| Self {
            is_in_partition_key: in_partition_key == "1",
            is_in_sorting_key: in_sorting_key == "1",
            ..Self::new([name, type_name, kind, String::new()])
        };
        Ok(query(sql).text_rows().await?.into_iter().map(column).collect())
    }

    /// Whether an expression names it, or a part of it.
    pub(crate) fn is_read_by(&self, expression: &str) -> bool {
        let first = self.name.split('.').next();
        tokens(expression).iter().any(|token| token.name() == Some(&self.name) || token.name() == first)
    }

    pub(crate) fn ty(&self, limits: &Limits) -> Result<Type> {
        Type::of_column(&self.type_name, Depth::new(limits)).map_err(|error| error.in_column(&self.name))
    }

    /// Whether the server computes its values.
    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.kind, ColumnKind::Materialized | ColumnKind::Alias)
    }

    pub(crate) fn is_stored(&self) -> bool {
        !matches!(self.kind, ColumnKind::Alias | ColumnKind::Ephemeral)
    }
}

impl Query {
    /// The answer to a `DESCRIBE TABLE`.
    pub(crate) async fn described(self) -> Result<Vec<ColumnFacts>> {
        Ok(self.text_rows().await?.into_iter().map(ColumnFacts::new).collect())
    }
}

/// A table's columns. A user with a grant on only some of them may not describe the table, and gets just those.
pub(crate) async fn columns_of(table: &TableName, query: impl Fn(String) -> Query) -> Result<Vec<ColumnFacts>> {
    match query(format!("DESCRIBE TABLE {table}")).described().await {
        Err(refusal) if refusal.code() == Some(ACCESS_DENIED) => {
            let granted = query(select(table, "default_expression")).described().await;
            granted.ok().filter(|granted| !granted.is_empty()).ok_or(refusal)
        }
        outcome => outcome,
    }
}

fn select(table: &TableName, more: &str) -> String {
    format!(
        "SELECT name, type, default_kind, {more} FROM system.columns WHERE {} ORDER BY position",
        table.is_in("table")
    )
}

/// The types of all columns that have this name, with those of the current database first.
#[cfg(feature = "datafusion")]
pub(crate) async fn types_of_columns_named(name: &str, query: impl FnOnce(String) -> Query) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT type FROM system.columns WHERE name = {} ORDER BY database != currentDatabase(), database, table",
        crate::sql::quote::string(name)
    );
    query(sql).texts().await
}
