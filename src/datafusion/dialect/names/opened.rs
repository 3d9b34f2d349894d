//! The session's catalogs, in which some tables are open already. Planning then does not ask a server for them again.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, SchemaProvider, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::TableType;

/// By catalog, schema and table.
pub(super) type Tables = HashMap<Vec<String>, Arc<dyn TableProvider>>;

#[derive(Debug)]
pub(super) struct Opened<T: ?Sized> {
    inner: Arc<T>,
    path: Vec<String>,
    tables: Arc<Tables>,
}

impl<T: ?Sized> Opened<T> {
    pub(super) fn new(inner: Arc<T>, tables: Tables) -> Self {
        Self { inner, path: Vec::new(), tables: tables.into() }
    }

    fn path_to(&self, name: &str) -> Vec<String> {
        self.path.iter().cloned().chain([name.to_owned()]).collect()
    }

    fn child<U: ?Sized>(&self, name: &str, inner: Arc<U>) -> Arc<Opened<U>> {
        Arc::new(Opened { inner, path: self.path_to(name), tables: self.tables.clone() })
    }
}

impl CatalogProviderList for Opened<dyn CatalogProviderList> {
    fn register_catalog(&self, name: String, catalog: Arc<dyn CatalogProvider>) -> Option<Arc<dyn CatalogProvider>> {
        self.inner.register_catalog(name, catalog)
    }

    fn catalog_names(&self) -> Vec<String> {
        self.inner.catalog_names()
    }

    fn catalog(&self, name: &str) -> Option<Arc<dyn CatalogProvider>> {
        Some(self.child(name, self.inner.catalog(name)?))
    }
}

impl CatalogProvider for Opened<dyn CatalogProvider> {
    fn schema_names(&self) -> Vec<String> {
        self.inner.schema_names()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(self.child(name, self.inner.schema(name)?))
    }
}

#[async_trait]
impl SchemaProvider for Opened<dyn SchemaProvider> {
    fn owner_name(&self) -> Option<&str> {
        self.inner.owner_name()
    }

    fn table_names(&self) -> Vec<String> {
        self.inner.table_names()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match self.tables.get(&self.path_to(name)) {
            Some(table) => Ok(Some(table.clone())),
            None => self.inner.table(name).await,
        }
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        self.inner.table_type(name).await
    }

    fn table_exist(&self, name: &str) -> bool {
        self.inner.table_exist(name)
    }
}
