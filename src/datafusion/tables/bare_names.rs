//! What a table's name means in a [`SqlSession`](crate::datafusion::SqlSession) when it has no database.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::Result;

/// The session's own tables, in front of those of the URL's database.
///
/// It lists only the former, since the database is a schema too, in which nothing is hidden.
#[derive(Debug)]
pub(crate) struct BareNames {
    local: MemorySchemaProvider,
    database: Arc<dyn SchemaProvider>,
}

impl BareNames {
    pub(crate) fn new(database: Arc<dyn SchemaProvider>) -> Self {
        Self { local: MemorySchemaProvider::new(), database }
    }

    pub(super) fn database(&self) -> &dyn SchemaProvider {
        &*self.database
    }

    /// Also those of the database.
    pub(crate) fn all_names(&self) -> Vec<String> {
        [self.local.table_names(), self.database.table_names()].concat()
    }
}

#[async_trait]
impl SchemaProvider for BareNames {
    fn table_names(&self) -> Vec<String> {
        self.local.table_names()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if self.table_exist(name) { self.local.table(name).await } else { self.database.table(name).await }
    }

    fn register_table(&self, name: String, table: Arc<dyn TableProvider>) -> Result<Option<Arc<dyn TableProvider>>> {
        self.local.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        self.local.deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.local.table_exist(name)
    }
}
