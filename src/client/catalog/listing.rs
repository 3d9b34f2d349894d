//! Listing a server's databases, tables and columns.

use std::collections::HashMap;

use arrow::datatypes::FieldRef;

use super::columns::ColumnFacts;
use super::lookup::{Fact, TableLookup, listed_name};
use super::table::TableFacts;
use crate::client::{Client, TableName};
use crate::limits::Depth;
use crate::sql::tokens::{Placed, tokens};
use crate::sql::{clauses, quote};
use crate::types::Type;
use crate::{ErrorKind, Result};

/// Their hundreds of tables would bury the user's.
pub(crate) const BUILT_IN: &str = "('system', 'information_schema', 'INFORMATION_SCHEMA')";

/// A listing of what the user may see, from [`Client::listing`].
///
/// In a pattern, `%` stands for any text and `_` for one character, and nothing is an escape. The server's own
/// databases are left out unless one is current or a pattern asks for it. Temporary tables have the database `""`.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
/// for table in client.listing().tables_like("events%").columns_like("%").tables().await? {
///     println!("{} has {} columns", table.name, table.columns.len());
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "the server is asked only by databases or tables"]
pub struct Listing {
    client: Client,
    databases: String,
    tables: String,
    columns: Option<String>,
    sizes: Option<Sizes>,
}

/// How a [`Listing`] finds the sizes of tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sizes {
    /// As the server has them at hand. They include deleted rows, and those that a row policy hides.
    Stored,
    /// With a count of the rows, for each table that has a stored size and that the user may read.
    Counted,
}

/// What sort of thing a table is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableKind {
    /// Any engine that is none of the others.
    Table,
    /// A view that stores nothing.
    View,
    /// A view that writes to a table.
    MaterializedView,
    /// A dictionary.
    Dictionary,
    /// A table of this session.
    Temporary,
}

/// A table in a [`Listing`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableInfo {
    /// It has no database if it is temporary.
    pub name: TableName,
    /// What its engine makes it.
    pub kind: TableKind,
    /// The columns of its primary key, unless that has an expression. It does not make rows unique.
    pub primary_key: Vec<String>,
    /// Those that [`Listing::columns_like`] asks for.
    pub columns: Vec<ColumnInfo>,
    /// Under [`Listing::sizes`], if the engine knows them.
    pub rows: Option<u64>,
    /// Whether `rows` comes from a count.
    pub is_counted: bool,
    /// Its bytes on disk or in memory, likewise.
    pub bytes: Option<u64>,
}

/// A column of a [`TableInfo`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name.
    pub name: String,
    /// Counted from 1.
    pub position: usize,
    /// In ClickHouse's words.
    pub type_name: String,
    /// As the client reads it, unless it cannot.
    pub field: Option<FieldRef>,
    /// Whether its type holds NULL.
    pub is_nullable: bool,
    /// Whether it is `MATERIALIZED` or `ALIAS`.
    pub is_computed: bool,
    /// The SQL for its default or its value, or nothing.
    pub default: String,
    /// Its comment, or nothing.
    pub comment: String,
}

impl Client {
    /// Begins a listing of databases, tables and columns.
    pub fn listing(&self) -> Listing {
        Listing { client: self.clone(), databases: "%".into(), tables: "%".into(), columns: None, sizes: None }
    }
}

impl Listing {
    /// Keeps the databases that match.
    pub fn databases_like(mut self, pattern: impl Into<String>) -> Self {
        self.databases = pattern.into();
        self
    }

    /// Keeps the tables that match.
    pub fn tables_like(mut self, pattern: impl Into<String>) -> Self {
        self.tables = pattern.into();
        self
    }

    /// Lists each table's columns that match. By default none are listed.
    pub fn columns_like(mut self, pattern: impl Into<String>) -> Self {
        self.columns = Some(pattern.into());
        self
    }

    /// Finds each table's rows and bytes.
    pub fn sizes(mut self, sizes: Sizes) -> Self {
        self.sizes = Some(sizes);
        self
    }

    /// The names of the databases, sorted.
    pub async fn databases(&self) -> Result<Vec<String>> {
        let sql = format!("SELECT name FROM system.databases WHERE {} ORDER BY name", self.has_database("name"));
        let mut names = self.client.query(sql).texts().await?;
        if self.databases.chars().all(|c| c == '%') && !self.client.temporary_tables().await?.is_empty() {
            names.insert(0, String::new());
        }
        Ok(names)
    }

    /// The tables, sorted by database and name.
    pub async fn tables(&self) -> Result<Vec<TableInfo>> {
        let mut wanted = vec![Fact::ENGINE, Fact::PRIMARY_KEY];
        if self.sizes.is_some() {
            wanted.extend([Fact::ROWS, Fact::BYTES]);
        }
        let mut columns = self.columns().await?;
        let lookup = TableLookup::matching(self.has_database("database")).only_if(&like("name", &self.tables));
        let mut listed = lookup.all(&wanted, |sql| self.client.query(sql)).await?;
        listed.sort_by(|a, b| (a.name.database(), a.name.table()).cmp(&(b.name.database(), b.name.table())));
        let mut tables = Vec::new();
        for TableFacts { name, engine, primary_key, rows, bytes, .. } in listed {
            let kind = match engine.as_str() {
                _ if name.database().is_none() => TableKind::Temporary,
                "View" | "LiveView" => TableKind::View,
                "MaterializedView" | "WindowView" => TableKind::MaterializedView,
                "Dictionary" => TableKind::Dictionary,
                _ => TableKind::Table,
            };
            let columns = columns.remove(&name).unwrap_or_default();
            let primary_key = key_columns(&primary_key).unwrap_or_default();
            let mut table = TableInfo { name, kind, primary_key, columns, rows, is_counted: false, bytes };
            if self.sizes == Some(Sizes::Counted) && table.rows.is_some() {
                self.count(&mut table).await?;
            }
            tables.push(table);
        }
        Ok(tables)
    }

    async fn count(&self, table: &mut TableInfo) -> Result<()> {
        match self.client.query(format!("SELECT toString(count()) FROM {}", table.name)).text_rows::<1>().await {
            Ok(rows) => {
                // Under `empty_result_for_aggregation_by_empty_set`, an empty table gives no row.
                table.rows = rows.first().map_or(Some(0), |[count]| count.parse().ok());
                table.is_counted = true;
            }
            Err(error) if error.kind() == ErrorKind::Server => tracing::debug!(%error, "not counted"),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn columns(&self) -> Result<HashMap<TableName, Vec<ColumnInfo>>> {
        let mut columns = HashMap::<_, Vec<_>>::new();
        let Some(pattern) = &self.columns else { return Ok(columns) };
        let query = self.client.query(format!(
            "SELECT database, table, name, type, default_kind, default_expression, comment, toString(position) \
             FROM system.columns WHERE {} AND {} AND {} ORDER BY position",
            self.has_database("database"),
            like("table", &self.tables),
            like("name", pattern)
        ));
        for [database, table, name, type_name, kind, default, comment, position] in query.clone().text_rows().await? {
            let column = ColumnFacts::new([name, type_name, kind, default]);
            columns.entry(listed_name(&database, &table)).or_default().push(ColumnInfo {
                field: query.schema_of(vec![column.clone()]).ok().and_then(|schema| schema.fields().first().cloned()),
                is_nullable: Type::of_column(&column.type_name, Depth::default()).is_ok_and(|ty| ty.holds_null()),
                is_computed: column.is_computed(),
                position: position.parse().unwrap_or_default(),
                name: column.name,
                type_name: column.type_name,
                default: column.default,
                comment,
            });
        }
        Ok(columns)
    }

    fn has_database(&self, column: &str) -> String {
        let wants_all = !self.databases.is_empty() && self.databases.chars().all(|c| c == '%');
        if wants_all { is_listed_by_default(column) } else { like(column, &self.databases) }
    }
}

pub(super) fn is_listed_by_default(database: &str) -> String {
    format!("({database} = currentDatabase() OR {database} NOT IN {BUILT_IN})")
}

fn like(column: &str, pattern: &str) -> String {
    format!("{column} LIKE {}", quote::string(&pattern.replace('\\', r"\\")))
}

/// `None` if the key has an expression.
fn key_columns(key: &str) -> Option<Vec<String>> {
    let list = clauses::call(key).filter(|(name, _, rest)| *name == "tuple" && rest.is_empty());
    tokens(list.map_or(key, |(_, list, _)| list)).split(|it| it.is_symbol(",")).map(bare_name).collect()
}

/// A name with nothing but parentheses around it, which newer releases keep as they were written.
fn bare_name(tokens: &[Placed<'_>]) -> Option<String> {
    let mut rest = tokens.iter().skip_while(|it| it.is_symbol("("));
    let name = rest.next()?.name()?;
    rest.all(|it| it.is_symbol(")")).then(|| name.to_owned())
}
