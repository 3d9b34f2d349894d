//! Keeps DataFusion's own `CREATE EXTERNAL TABLE` from reading the deleted rows of a lake's table.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::Result;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::logical_expr::CreateExternalTable;

use crate::ErrorKind;
use crate::store::Location;
use crate::store::read::listing::find;

/// `STORED AS PARQUET` as another factory has it, except that a Delta, Iceberg or Hudi table is refused.
#[derive(Debug)]
pub(in crate::datafusion) struct NoLakeTables(pub Arc<dyn TableProviderFactory>);

#[async_trait]
impl TableProviderFactory for NoLakeTables {
    async fn create(&self, session: &dyn Session, statement: &CreateExternalTable) -> Result<Arc<dyn TableProvider>> {
        for text in &statement.locations {
            let url = ListingTableUrl::parse(text)?;
            let location = match url.scheme() {
                "file" => Location::from(text),
                _ => Location::from(text).with_store(session.runtime_env().object_store(&url)?),
            };
            // Any other trouble is for that factory to judge: it accepts a folder that is still to be written.
            if let Err(refusal) = find(&location).await
                && refusal.kind() == ErrorKind::Unsupported
            {
                return Err(refusal.into());
            }
        }
        self.0.create(session, statement).await
    }
}
