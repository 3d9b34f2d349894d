//! DataFusion's `CREATE` and `DROP` act on the session alone. Aimed at a server, they would seem to have acted there.

use std::collections::HashMap;
use std::sync::Mutex;

use datafusion::catalog::SchemaProvider;
use datafusion::common::{Result, SchemaReference, TableReference, not_impl_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};

use crate::datafusion::{ClickHouseCatalog, ClickHouseSchema};
use crate::tasks::lock;

pub(crate) fn refuse<T>(statement: &str) -> Result<T> {
    not_impl_err!(
        "{statement} is not supported in a ClickHouse database, since it would not reach the server: \
         send ClickHouse's own statement with a client's `query`"
    )
}

/// Sees the statement itself, and so also refuses `DROP TABLE IF EXISTS`, which hides any error of a schema.
pub(crate) fn refuse_on_server(state: &SessionState, plan: &LogicalPlan) -> Result<()> {
    let LogicalPlan::Ddl(ddl) = plan else { return Ok(()) };
    let schema = |table: &TableReference| state.schema_for_ref(table.clone()).ok();
    let in_database = |table: &TableReference| schema(table).is_some_and(|schema| as_database(&*schema).is_some());
    let on_server = |table: &TableReference| {
        schema(table)
            .is_some_and(|schema| as_database(&*schema).is_some_and(|database| !database.is_local(table.table())))
    };
    let is_server = |catalog: Option<&str>| {
        let catalog = state.catalog_list().catalog(catalog.unwrap_or(&state.config_options().catalog.default_catalog));
        catalog.is_some_and(|catalog| catalog.downcast_ref::<ClickHouseCatalog>().is_some())
    };
    match ddl {
        DdlStatement::CreateMemoryTable(table) if in_database(&table.name) => refuse("CREATE TABLE"),
        DdlStatement::CreateView(view) if in_database(&view.name) => refuse("CREATE VIEW"),
        DdlStatement::DropTable(table) if on_server(&table.name) => refuse("DROP TABLE"),
        DdlStatement::DropView(view) if on_server(&view.name) => refuse("DROP VIEW"),
        DdlStatement::CreateCatalogSchema(schema)
            if is_server(schema.schema_name.split_once('.').map(|parts| parts.0)) =>
        {
            refuse("CREATE SCHEMA")
        }
        DdlStatement::CreateCatalog(_) if is_server(None) => refuse("CREATE DATABASE"),
        DdlStatement::DropCatalogSchema(schema) => match &schema.name {
            SchemaReference::Full { catalog, .. } if is_server(Some(catalog)) => refuse("DROP SCHEMA"),
            SchemaReference::Bare { .. } if is_server(None) => refuse("DROP SCHEMA"),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

fn as_database(schema: &dyn SchemaProvider) -> Option<&ClickHouseSchema> {
    schema.downcast_ref()
}

/// Whether the server had each name when it was last asked.
///
/// DataFusion's `CREATE` registers its table through the same call as a program that adds a local one. All that tells
/// them apart is that `CREATE` has first looked the name up in vain.
#[derive(Debug, Default)]
pub(crate) struct Lookups(Mutex<HashMap<String, bool>>);

impl Lookups {
    pub(crate) fn record(&self, name: &str, is_found: bool) {
        lock(&self.0).insert(name.to_owned(), is_found);
    }

    pub(crate) fn was_found(&self, name: &str) -> bool {
        lock(&self.0).get(name) == Some(&true)
    }

    pub(crate) fn was_missed(&self, name: &str) -> bool {
        lock(&self.0).get(name) == Some(&false)
    }
}
