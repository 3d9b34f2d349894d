//! A database as a DataFusion schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::view::ViewTable;
use datafusion::catalog::{MemTable, MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::TableType;

use super::ddl::{Lookups, refuse};
use crate::client::catalog::Directory;
use crate::datafusion::TableOptions;
use crate::datafusion::pushdown::remote::Profile;
use crate::error::code::{ACCESS_DENIED, UNKNOWN_DATABASE, UNKNOWN_TABLE};
use crate::{Client, Error, TableKind, TableName};

/// DataFusion looks a function's name up as a table too.
const TABLE_FUNCTIONS: [&str; 3] = ["clickhouse", "generate_series", "range"];

pub(super) type Tables = BTreeMap<String, TableKind>;

/// The client's database as a DataFusion [`SchemaProvider`].
///
/// A table is looked up on the server whenever a statement names it, so new tables and changed columns are seen.
/// Only the list that `SHOW TABLES` prints dates from [`new`](Self::new). Tables registered in this schema stay
/// local, and hide a remote table of the same name. `CREATE TABLE` and `DROP TABLE` act on the server under
/// [`run_sql`](crate::datafusion::run_sql), and are refused under `SessionContext::sql`.
///
/// ```no_run
/// use std::sync::Arc;
///
/// use arrowhouse::datafusion::prelude::SessionContext;
/// use arrowhouse::datafusion::{ClickHouseSchema, TableOptions};
///
/// # async fn example(client: arrowhouse::Client) -> Result<(), Box<dyn std::error::Error>> {
/// let ctx = SessionContext::new();
/// let schema = ClickHouseSchema::new(client, TableOptions::default()).await?;
/// ctx.catalog("datafusion").expect("the default catalog").register_schema("public", Arc::new(schema))?;
/// ctx.sql("SELECT count(*) FROM events").await?.show().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct ClickHouseSchema {
    client: Client,
    options: TableOptions,
    database: String,
    listed: Tables,
    local: MemorySchemaProvider,
    lookups: Lookups,
}

impl ClickHouseSchema {
    /// Lists the tables of the client's database. Each is opened with `options`.
    pub async fn new(client: Client, options: TableOptions) -> crate::Result<Self> {
        let profile = Profile::new(&client, options.settings.clone());
        let mut listing = Directory::of_current_database(|sql| profile.query(sql)).await?;
        let listed = listing.databases.remove(&listing.current_database).unwrap_or_default();
        Ok(Self::with_tables(client, options, listing.current_database, listed))
    }

    pub(super) fn with_tables(client: Client, options: TableOptions, database: String, listed: Tables) -> Self {
        Self { client, options, database, listed, local: MemorySchemaProvider::new(), lookups: Lookups::default() }
    }

    /// How a table of this name is reached.
    pub(super) fn place_of(&self, name: &str) -> (&Client, &TableOptions, TableName) {
        (&self.client, &self.options, TableName::new(&self.database, name))
    }

    pub(crate) fn is_local(&self, name: &str) -> bool {
        self.local.table_exist(name)
    }
}

#[async_trait]
impl SchemaProvider for ClickHouseSchema {
    fn table_names(&self) -> Vec<String> {
        let mut names: BTreeSet<_> = self.listed.keys().cloned().collect();
        names.extend(self.local.table_names());
        names.into_iter().collect()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(local) = self.local.table(name).await? {
            return Ok(Some(local));
        }
        let table = self.client.table_with(TableName::new(&self.database, name), self.options.clone()).await;
        self.lookups.record(name, table.is_ok());
        match table {
            Ok(table) => Ok(Some(table)),
            Err(error) if is_unknown_table(name, &error) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    // Spares `SHOW TABLES` a round trip for each table.
    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        let listed =
            self.listed.get(name).map(|kind| if *kind == TableKind::View { TableType::View } else { TableType::Base });
        Ok(self.local.table_type(name).await?.or(listed))
    }

    fn register_table(&self, name: String, table: Arc<dyn TableProvider>) -> Result<Option<Arc<dyn TableProvider>>> {
        if table.downcast_ref::<ViewTable>().is_some_and(|view| view.definition().is_some()) {
            return refuse("CREATE VIEW");
        }
        if table.is::<MemTable>() && self.lookups.was_missed(&name) {
            return refuse("CREATE TABLE");
        }
        self.local.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match self.local.deregister_table(name)? {
            None if self.listed.contains_key(name) || self.lookups.was_found(name) => refuse("DROP"),
            local => Ok(local),
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.local.table_exist(name) || self.listed.contains_key(name)
    }
}

/// A user with grants on single tables is denied any other name, whether it is a table's or not.
fn is_unknown_table(name: &str, error: &Error) -> bool {
    match error.code() {
        Some(ACCESS_DENIED) => TABLE_FUNCTIONS.contains(&name),
        code => matches!(code, Some(UNKNOWN_TABLE | UNKNOWN_DATABASE)),
    }
}
