//! `CREATE TABLE` in a ClickHouse database, with the rows of its query.

use datafusion::catalog::SchemaProvider;
use datafusion::common::{Result, not_impl_err};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{CreateMemoryTable, ExprSchemable, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};

use super::origin::stored_type;
use crate::datafusion::ClickHouseSchema;
use crate::datafusion::steps::{all_columns, project};
use crate::{Error, ErrorKind, Insert};

/// A table whose rows fail to load is dropped again.
pub(super) async fn create(
    ctx: &SessionContext,
    database: &ClickHouseSchema,
    name: &str,
    wanted: &CreateMemoryTable,
) -> Result<DataFrame> {
    if wanted.or_replace || wanted.temporary || !wanted.constraints.is_empty() || !wanted.column_defaults.is_empty() {
        return not_impl_err!(
            "OR REPLACE, TEMPORARY, keys and defaults are not supported here: \
             send ClickHouse's own CREATE TABLE with a client's `query`, and then INSERT"
        );
    }
    let (client, options, table) = database.place_of(name);
    if wanted.if_not_exists && database.table(name).await?.is_some() {
        return ctx.execute_logical_plan(LogicalPlanBuilder::empty(false).build()?).await;
    }
    let state = ctx.state();
    // Only the analyzer gives a plan its final types.
    let typed = state.analyzer().execute_and_check((*wanted.input).clone(), state.config_options(), |_, _| {})?;
    let mut creation = client.create_table(&table, typed.schema().inner().clone());
    for (column, field) in wanted.input.schema().columns().iter().zip(typed.schema().fields()) {
        let stored = stored_type(&wanted.input, column).and_then(|ty| match field.is_nullable() && !ty.holds_null() {
            true => ty.base().width().map(|_| ty.nullable()),
            false => Some(ty),
        });
        creation.layout.column_types.extend(stored.map(|ty| (column.name.clone(), ty.to_string())));
    }
    let table = &table;
    let load = |Insert { client, .. }| async move {
        let target = client.table_with(table, options.clone().use_final(false)).await?;
        let rows = async {
            let (target, given) = (provider_as_source(target), wanted.input.schema());
            let schema = target.schema();
            let values = all_columns(&wanted.input).into_iter().zip(schema.fields());
            let values = values.map(|(value, field)| Ok(value.cast_to(field.data_type(), given)?.alias(field.name())));
            let rows = project((*wanted.input).clone(), values.collect::<Result<_>>()?)?;
            let plan = LogicalPlanBuilder::insert_into(rows, wanted.name.clone(), target, InsertOp::Append)?.build()?;
            DataFrame::new(state, plan).collect().await
        };
        rows.await.map_err(|error| Error::wrap(ErrorKind::Source, error))
    };
    let count = creation.create_and_load(client.insert(table), load).await?;
    // This session may run its plans on a cluster, which the count need not visit.
    SessionContext::new().read_batches(count)
}
