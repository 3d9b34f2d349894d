//! A server as a DataFusion catalog.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use datafusion::catalog::{CatalogProvider, MemorySchemaProvider, SchemaProvider};
use datafusion::common::Result;

use super::ddl::{Lookups, refuse};
use super::function::ask_blocking;
use super::schema::Tables;
use crate::Client;
use crate::client::catalog::Directory;
use crate::client::catalog::listing::BUILT_IN;
use crate::datafusion::pushdown::remote::Profile;
use crate::datafusion::{ClickHouseSchema, TableOptions};
use crate::sql::quote;
use crate::tasks::lock;

/// A server's databases as the schemas of a DataFusion [`CatalogProvider`], from [`Client::catalog`].
///
/// Databases and tables are looked up when a statement names them, so new ones are found. Only the lists that
/// `SHOW TABLES` prints date from the catalog's creation. They leave out `system`, which can be read all the same.
/// Planning blocks its thread while it asks for a database that is not in that list.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) -> Result<(), Box<dyn std::error::Error>> {
/// let ctx = arrowhouse::datafusion::prelude::SessionContext::new();
/// ctx.register_catalog("ch", client.catalog().await?);
/// ctx.sql("SELECT count(*) FROM ch.logs.events").await?.show().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct ClickHouseCatalog {
    client: Client,
    options: TableOptions,
    database: String,
    schemas: Mutex<BTreeMap<String, Entry>>,
    lookups: Lookups,
}

#[derive(Debug)]
struct Entry {
    schema: Arc<dyn SchemaProvider>,
    is_listed: bool,
}

impl ClickHouseCatalog {
    pub(crate) async fn open(client: &Client, options: TableOptions) -> crate::Result<Arc<Self>> {
        let profile = Profile::new(client, options.settings.clone());
        let listing = Directory::of_server(|sql| profile.query(sql)).await?;
        let (client, database) = (client.clone(), listing.current_database);
        let catalog = Self { client, options, database, schemas: Mutex::default(), lookups: Lookups::default() };
        for (name, tables) in listing.databases {
            let schema = catalog.remote_schema(&name, tables);
            lock(&catalog.schemas).insert(name, Entry { schema, is_listed: true });
        }
        Ok(Arc::new(catalog))
    }

    /// The client's database, which is the URL's or else the user's default.
    pub fn database(&self) -> &str {
        &self.database
    }

    fn remote_schema(&self, database: &str, listed: Tables) -> Arc<dyn SchemaProvider> {
        Arc::new(ClickHouseSchema::with_tables(self.client.clone(), self.options.clone(), database.into(), listed))
    }

    /// If the server does not answer, opening a table will tell why.
    fn may_exist(&self, database: &str) -> bool {
        let name = quote::string(database);
        let sql = format!("SELECT name FROM system.databases WHERE name = {name}");
        let is_listed = async |profile: Profile| Ok(!profile.query(sql).text_rows::<1>().await?.is_empty());
        BUILT_IN.contains(&name) || ask_blocking(&self.client, self.options.settings.clone(), is_listed).unwrap_or(true)
    }
}

impl CatalogProvider for ClickHouseCatalog {
    fn schema_names(&self) -> Vec<String> {
        lock(&self.schemas).iter().filter(|(_, entry)| entry.is_listed).map(|(name, _)| name.clone()).collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let is_known = lock(&self.schemas).contains_key(name);
        if !is_known && !self.may_exist(name) {
            self.lookups.record(name, false);
            return None;
        }
        let unlisted = || Entry { schema: self.remote_schema(name, Tables::new()), is_listed: false };
        Some(lock(&self.schemas).entry(name.into()).or_insert_with(unlisted).schema.clone())
    }

    /// Adds a local schema, which hides a database of the same name.
    fn register_schema(&self, name: &str, schema: Arc<dyn SchemaProvider>) -> Result<Option<Arc<dyn SchemaProvider>>> {
        if schema.is::<MemorySchemaProvider>() && self.lookups.was_missed(name) {
            return refuse("CREATE SCHEMA");
        }
        let replaced = lock(&self.schemas).insert(name.into(), Entry { schema, is_listed: true });
        Ok(replaced.filter(|entry| entry.is_listed).map(|entry| entry.schema))
    }

    fn deregister_schema(&self, _: &str, _: bool) -> Result<Option<Arc<dyn SchemaProvider>>> {
        refuse("DROP SCHEMA")
    }
}
