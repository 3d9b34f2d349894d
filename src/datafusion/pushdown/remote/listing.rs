//! Asking the server for its databases and tables.

use std::collections::BTreeMap;

use datafusion::logical_expr::TableType;

use super::Profile;
use crate::client::catalog::listing::BUILT_IN;
use crate::error::code::{ACCESS_DENIED, UNKNOWN_DATABASE, UNKNOWN_TABLE};
use crate::sql::quote;
use crate::{Error, Result, TableName};

/// DataFusion looks a function's name up as a table too.
const TABLE_FUNCTIONS: [&str; 3] = ["clickhouse", "generate_series", "range"];

pub(crate) type Tables = BTreeMap<String, TableType>;

/// The tables that can be read, by database.
#[derive(Default)]
pub(crate) struct Listing {
    pub current_database: String,
    pub databases: BTreeMap<String, Tables>,
}

impl Listing {
    pub(crate) async fn of_current_database(profile: &Profile) -> Result<Self> {
        Self::read(profile, |database| format!("{database} = currentDatabase()")).await
    }

    pub(crate) async fn of_server(profile: &Profile) -> Result<Self> {
        Self::read(profile, |database| format!("({database} = currentDatabase() OR {database} NOT IN {BUILT_IN})"))
            .await
    }

    async fn read(profile: &Profile, wanted: impl Fn(&str) -> String) -> Result<Self> {
        let (in_databases, tables) = (wanted("database"), format!("system.tables WHERE {}", wanted("database")));
        let sql = format!(
            "SELECT database, name, engine FROM {tables} UNION ALL SELECT currentDatabase(), '', 'current' \
             UNION ALL SELECT name, '', '' FROM system.databases WHERE {}",
            wanted("name")
        );
        let (mut listing, mut has_views) = (Self::default(), false);
        for [database, table, engine] in profile.query(sql).text_rows().await? {
            let tables = listing.databases.entry(database.clone()).or_default();
            match (table.as_str(), engine.as_str()) {
                ("", "current") => listing.current_database = database,
                ("", _) => {}
                (_, "View") => has_views = true,
                _ => drop(tables.insert(table, TableType::Base)),
            }
        }
        if has_views {
            // A parameterized view has no columns, and listing it would fail every read of information_schema.columns.
            let sql = format!(
                "SELECT DISTINCT database, table FROM system.columns WHERE {in_databases} \
                 AND table IN (SELECT name FROM {tables} AND engine = 'View')"
            );
            for [database, table] in profile.query(sql).text_rows().await? {
                listing.databases.entry(database).or_default().entry(table).or_insert(TableType::View);
            }
        }
        Ok(listing)
    }
}

/// Whether it is an ordinary view, which stores no rows.
pub(crate) async fn is_view(profile: &Profile, name: &TableName) -> Result<bool> {
    let database = name.database().map_or("currentDatabase()".into(), quote::string);
    let table = quote::string(name.table());
    let sql =
        format!("SELECT name FROM system.tables WHERE database = {database} AND name = {table} AND engine = 'View'");
    Ok(!profile.query(sql).text_rows::<1>().await?.is_empty())
}

/// A user with grants on single tables is denied any other name, whether it is a table's or not.
pub(crate) fn is_unknown_table(name: &str, error: &Error) -> bool {
    match error.code() {
        Some(ACCESS_DENIED) => TABLE_FUNCTIONS.contains(&name),
        code => matches!(code, Some(UNKNOWN_TABLE | UNKNOWN_DATABASE)),
    }
}
