//! A server as a DataFusion catalog.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::catalog::{CatalogProvider, SchemaProvider};
use datafusion::common::Result;

use super::remote::{Listing, Profile, Tables};
use super::{ClickHouseSchema, TableOptions};
use crate::Client;

/// A server's databases as the schemas of a DataFusion [`CatalogProvider`], from [`Client::catalog`].
///
/// Databases and tables are looked up when a statement names them, so new ones are found. Only the lists that
/// `SHOW TABLES` prints date from the catalog's creation. They leave out `system`, which can be read all the same.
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
}

#[derive(Debug)]
struct Entry {
    schema: Arc<dyn SchemaProvider>,
    is_listed: bool,
}

impl ClickHouseCatalog {
    pub(super) async fn open(client: &Client, options: TableOptions) -> crate::Result<Arc<Self>> {
        let listing = Listing::of_server(&Profile::new(client, options.settings.clone())).await?;
        let (client, database) = (client.clone(), listing.current_database);
        let catalog = Self { client, options, database, schemas: Mutex::default() };
        for (name, tables) in listing.databases {
            let schema = catalog.remote_schema(&name, tables);
            catalog.schemas().insert(name, Entry { schema, is_listed: true });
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

    fn schemas(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.schemas.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CatalogProvider for ClickHouseCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.schemas().iter().filter(|(_, entry)| entry.is_listed).map(|(name, _)| name.clone()).collect()
    }

    // This cannot wait for the server, so any name is a schema, and its tables tell whether the database exists.
    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let unlisted = || Entry { schema: self.remote_schema(name, Tables::new()), is_listed: false };
        Some(self.schemas().entry(name.into()).or_insert_with(unlisted).schema.clone())
    }

    /// Adds a local schema, which hides a database of the same name.
    fn register_schema(&self, name: &str, schema: Arc<dyn SchemaProvider>) -> Result<Option<Arc<dyn SchemaProvider>>> {
        let replaced = self.schemas().insert(name.into(), Entry { schema, is_listed: true });
        Ok(replaced.filter(|entry| entry.is_listed).map(|entry| entry.schema))
    }
}
