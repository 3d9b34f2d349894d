//! What the client asks the server about its tables.

pub(crate) mod listing;
pub(crate) mod schema;

use arrow::array::{AsArray, RecordBatch};

use super::{Query, TableName};
use crate::error::code::ACCESS_DENIED;
use crate::error::error;
use crate::sql::quote;
use crate::{ReadOptions, Result, StringLayout};

/// A row of `DESCRIBE TABLE`.
#[derive(Clone, Debug)]
pub(crate) struct Described {
    pub name: String,
    pub type_name: String,
    /// DEFAULT, MATERIALIZED, ALIAS, EPHEMERAL or nothing.
    pub kind: String,
    pub default: String,
}

impl Described {
    /// Whether the server computes its values.
    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.kind.as_str(), "MATERIALIZED" | "ALIAS")
    }
}

impl Query {
    /// The first `N` columns of a result about the server's own state. They are strings.
    pub(crate) async fn text_rows<const N: usize>(mut self) -> Result<Vec<[String; N]>> {
        self.request.is_lookup = true;
        let options = ReadOptions::default().strings(StringLayout::Binary).plain_dictionaries(true);
        let mut rows = Vec::new();
        for batch in self.exact().read_options(options).collect().await? {
            for row in 0..batch.num_rows() {
                let mut cells = [const { String::new() }; N];
                for (column, cell) in cells.iter_mut().enumerate() {
                    *cell = text(&batch, column, row)?;
                }
                rows.push(cells);
            }
        }
        Ok(rows)
    }

    /// The answer to a `DESCRIBE TABLE`.
    pub(crate) async fn described(self) -> Result<Vec<Described>> {
        let column = |[name, type_name, kind, default]: [String; 4]| Described { name, type_name, kind, default };
        Ok(self.text_rows().await?.into_iter().map(column).collect())
    }
}

/// A table's columns. A user with a grant on only some of them may not describe the table, and gets just those.
pub(crate) async fn columns_of(table: &TableName, query: impl Fn(String) -> Query) -> Result<Vec<Described>> {
    match query(format!("DESCRIBE TABLE {table}")).described().await {
        Err(refusal) if refusal.code() == Some(ACCESS_DENIED) => {
            let columns = "name, type, default_kind, default_expression";
            let granted =
                format!("SELECT {columns} FROM system.columns WHERE {} ORDER BY position", table.is_in("table"));
            query(granted).described().await.ok().filter(|granted| !granted.is_empty()).ok_or(refusal)
        }
        outcome => outcome,
    }
}

impl TableName {
    /// The SQL for the name of its database.
    pub(crate) fn database_sql(&self) -> String {
        self.database().map_or("currentDatabase()".into(), quote::string)
    }

    /// The condition for its rows in a system table, which has the table's name in `column`.
    pub(crate) fn is_in(&self, column: &str) -> String {
        format!("database = {} AND {column} = {}", self.database_sql(), quote::string(self.table()))
    }

    /// The table function that lists its primary index.
    pub(crate) fn index_sql(&self) -> String {
        format!("mergeTreeIndex({}, {})", self.database_sql(), quote::string(self.table()))
    }
}

fn text(batch: &RecordBatch, column: usize, row: usize) -> Result<String> {
    let values = batch.columns().get(column).and_then(|column| column.as_binary_opt::<i32>());
    let bytes = values.ok_or_else(|| error!(Malformed, "the server's description lacks a column of text"))?.value(row);
    String::from_utf8(bytes.to_vec())
        .map_err(|_| error!(Unsupported, "`{}` is not UTF-8", String::from_utf8_lossy(bytes)))
}
