//! DataFusion's `CREATE` and `DROP` act on the session alone. Aimed at a server, they are carried out
//! there or refused.

use std::collections::HashMap;
use std::sync::Mutex;

use datafusion::catalog::SchemaProvider;
use datafusion::common::{Result, SchemaReference, TableReference, not_impl_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, DropTable, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::FutureExt;

use super::bare_names::BareNames;
use super::create::create;
use crate::datafusion::{ClickHouseCatalog, ClickHouseSchema};
use crate::tasks::lock;

pub(crate) fn refuse<T>(statement: &str) -> Result<T> {
    not_impl_err!(
        "{statement} is not supported in a ClickHouse database, since it would not reach the server: \
         send ClickHouse's own statement with a client's `query`"
    )
}

/// Carries out `CREATE TABLE` and `DROP TABLE` in a ClickHouse database. `None` for any other statement.
pub(crate) async fn run_on_server(
    ctx: &SessionContext,
    statement: &Statement,
    plan: &LogicalPlan,
) -> Result<Option<DataFrame>> {
    let (LogicalPlan::Ddl(ddl), Statement::Statement(written)) = (plan, statement) else { return Ok(None) };
    let (table, written) = match (ddl, &**written) {
        (DdlStatement::CreateMemoryTable(table), ast::Statement::CreateTable(written)) => (&table.name, &written.name),
        (DdlStatement::DropTable(table), ast::Statement::Drop { names, .. }) => (&table.name, &names[0]),
        _ => return Ok(None),
    };
    let Ok(schema) = ctx.state().schema_for_ref(table.clone()) else { return Ok(None) };
    let bare = schema.downcast_ref::<BareNames>();
    let database = bare.map_or(&*schema, BareNames::database).downcast_ref::<ClickHouseSchema>();
    // The server's names keep their letter case.
    let (Some(database), Some(name)) = (database, written.0.last().and_then(|name| name.as_ident())) else {
        return Ok(None);
    };
    if database.is_local(table.table()) || bare.is_some_and(|bare| bare.table_exist(table.table())) {
        return Ok(None);
    }
    match ddl {
        DdlStatement::CreateMemoryTable(table) => {
            // Behind `dyn`, or a caller's proof that its own future is `Send` runs too deep.
            create(ctx, database, &name.value, table).boxed().await.map(Some)
        }
        DdlStatement::DropTable(DropTable { if_exists, .. }) => {
            let (client, _, table) = database.place_of(&name.value);
            client.query(format!("DROP TABLE {}{table}", if *if_exists { "IF EXISTS " } else { "" })).execute().await?;
            ctx.execute_logical_plan(LogicalPlanBuilder::empty(false).build()?).await.map(Some)
        }
        _ => Ok(None),
    }
}

/// Sees the statement itself, and so also refuses `DROP TABLE IF EXISTS`, which hides any error of a schema.
pub(crate) fn refuse_on_server(state: &SessionState, plan: &LogicalPlan) -> Result<()> {
    let LogicalPlan::Ddl(ddl) = plan else { return Ok(()) };
    let schema = |table: &TableReference| state.schema_for_ref(table.clone()).ok();
    let in_database = |table: &TableReference| schema(table).is_some_and(|schema| schema.is::<ClickHouseSchema>());
    let on_server = |table: &TableReference| {
        let is_remote = |database: &ClickHouseSchema| !database.is_local(table.table());
        schema(table).is_some_and(|schema| schema.downcast_ref().is_some_and(is_remote))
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
