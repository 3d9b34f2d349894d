//! Setting a session up.

use std::any::Any;
use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::prelude::SessionContext;

use super::files::{FileFactory, NoLakeTables};
use super::hooks::{Hooks, builder_of};
use super::pushdown::planner::PushdownPlanner;
use super::tables::factory::TableFactory;

/// Lets a session run whole plans on ClickHouse: projections, aggregates, sorts, joins, subqueries and unions.
///
/// Without it, a table still pushes down its projection, filters and limit. The answers are the same either way.
/// Call it after installing a query planner of your own, which it wraps, and before `PREPARE`.
/// It also adds `FINAL`, `->` and `->>`, `CREATE EXTERNAL TABLE … STORED AS CLICKHOUSE` and `STORED AS NATIVE`, and makes
/// `STORED AS PARQUET` refuse a Delta, Iceberg or Hudi table.
///
/// Run SQL with [`run_sql`](super::run_sql). `SessionContext::sql` shows nobody the outermost clauses of a statement,
/// so it is given PostgreSQL's dialect in the place of the generic one, which parses clauses that DataFusion drops.
///
/// ```
/// let ctx = arrowhouse::datafusion::prelude::SessionContext::new();
/// arrowhouse::datafusion::set_up(&ctx);
/// ```
pub fn set_up(ctx: &SessionContext) {
    let state = ctx.state_ref();
    let mut state = state.write();
    *state = configure(state.clone());
}

pub(crate) fn configure(state: SessionState) -> SessionState {
    let planner = state.query_planner().clone();
    let builder = if (planner.as_ref() as &dyn Any).is::<PushdownPlanner>() {
        builder_of(state)
    } else {
        let mut hooks = Hooks::of(state);
        if let Some(parquet) = hooks.state.table_factories_mut().get_mut("PARQUET") {
            *parquet = Arc::new(NoLakeTables(parquet.clone()));
        }
        super::repairs::install(&mut hooks);
        let planner = PushdownPlanner { inner: super::repairs::with_local_repairs(planner) };
        super::dialect::install(hooks).with_query_planner(Arc::new(planner))
    };
    let builder = builder.with_table_factory("CLICKHOUSE".into(), Arc::new(TableFactory));
    let builder = builder.with_table_factory("NATIVE".into(), Arc::new(FileFactory(crate::store::Format::Native)));
    super::scan::configure(builder).build()
}
