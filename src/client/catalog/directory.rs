//! The names of all tables that can be read, with the current database and the empty ones, in one query.

use std::collections::BTreeMap;

use super::listing::{TableKind, is_listed_by_default};
use crate::Result;
use crate::client::Query;

#[derive(Default)]
pub(crate) struct Directory {
    pub current_database: String,
    /// Whatever is not an ordinary view counts as a table.
    pub databases: BTreeMap<String, BTreeMap<String, TableKind>>,
}

impl Directory {
    pub(crate) async fn of_current_database(query: impl Fn(String) -> Query) -> Result<Self> {
        Self::read(|database| format!("{database} = currentDatabase()"), query).await
    }

    pub(crate) async fn of_server(query: impl Fn(String) -> Query) -> Result<Self> {
        Self::read(is_listed_by_default, query).await
    }

    async fn read(wanted: fn(&str) -> String, query: impl Fn(String) -> Query) -> Result<Self> {
        let (in_databases, tables) = (wanted("database"), format!("system.tables WHERE {}", wanted("database")));
        let sql = format!(
            "SELECT database, name, engine FROM {tables} UNION ALL SELECT currentDatabase(), '', 'current' \
             UNION ALL SELECT name, '', '' FROM system.databases WHERE {}",
            wanted("name")
        );
        let (mut directory, mut has_views) = (Self::default(), false);
        for [database, table, engine] in query(sql).text_rows().await? {
            let tables = directory.databases.entry(database.clone()).or_default();
            match (table.as_str(), engine.as_str()) {
                ("", "current") => directory.current_database = database,
                ("", _) => {}
                (_, "View") => has_views = true,
                _ => drop(tables.insert(table, TableKind::Table)),
            }
        }
        if has_views {
            // A parameterized view has no columns, and listing it would fail every read of information_schema.columns.
            let sql = format!(
                "SELECT DISTINCT database, table FROM system.columns WHERE {in_databases} \
                 AND table IN (SELECT name FROM {tables} AND engine = 'View')"
            );
            for [database, table] in query(sql).text_rows().await? {
                directory.databases.entry(database).or_default().entry(table).or_insert(TableKind::View);
            }
        }
        Ok(directory)
    }
}
