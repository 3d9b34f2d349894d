//! Planning with the checks that need a session, and what is left of them where DataFusion has parsed the text.

use std::sync::Arc;

use datafusion::catalog::CatalogProviderList;
use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::{RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::TableFactor;
use futures::FutureExt;

use super::clauses::{self, conditions, settings};
use super::names::open_tables;
use super::{added_casts, check, hidden_columns, letter_case, mend, parse_sql, replaced_columns, size, text_arguments};
use crate::datafusion::hooks::hook;
use crate::datafusion::repairs::values::{keep_digits, statement_to_plan};
use crate::datafusion::stack;
use crate::datafusion::steps::each_step;
use crate::datafusion::tables::ddl;
use crate::datafusion::walk::change_expressions;

tokio::task_local! {
    /// Set while a statement is planned that has passed every check. A planner has no other way to learn that.
    static CHECKED: ();
}

pub(super) fn is_checked() -> bool {
    CHECKED.try_with(|()| ()).is_ok()
}

/// Like `SessionContext::sql`, for a session after [`set_up`](crate::datafusion::set_up), with every check.
///
/// It takes ClickHouse's own clauses, and names as they are spelt. It refuses a clause that DataFusion would pass over,
/// a statement that is too large, and DDL that would only seem to act on a server. `CREATE TABLE` and `DROP TABLE` do act.
///
/// ```
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let ctx = arrowhouse::datafusion::prelude::SessionContext::new();
/// arrowhouse::datafusion::set_up(&ctx);
/// arrowhouse::datafusion::run_sql(&ctx, "SELECT 1").await?.show().await?;
/// # Ok(())
/// # }
/// ```
pub async fn run_sql(ctx: &SessionContext, sql: &str) -> Result<DataFrame> {
    stack::with_room(async {
        let mut statements = parse_sql(sql)?;
        let Some(statement) = statements.pop_front().filter(|_| statements.is_empty()) else {
            return plan_err!("run_sql takes exactly one statement");
        };
        let plan = plan_checked(ctx.state(), &statement).await?;
        if let Some(outcome) = ddl::run_on_server(ctx, &statement, &plan).await? {
            return Ok(outcome);
        }
        ddl::refuse_on_server(&ctx.state(), &plan)?;
        ctx.execute_logical_plan(plan).await
    })
    .await
}

pub(in crate::datafusion) async fn plan_checked(state: SessionState, statement: &Statement) -> Result<LogicalPlan> {
    let stack_bytes = size::of_statement(statement)?;
    check::statement(statement, &|name| {
        state.scalar_functions().contains_key(name) || state.higher_order_functions().contains_key(name)
    })?;
    // DataFusion would go by the file's extension instead.
    if let Statement::CopyTo(copy) = statement
        && let Some(format) = copy.stored_as.as_ref().filter(|format| state.get_file_format_factory(format).is_none())
    {
        return plan_err!("STORED AS {format} is not supported by COPY");
    }
    let planning = stack::with_room_for(stack_bytes, plan_anew(state, statement).boxed());
    CHECKED.scope((), planning).await
}

/// `state` is this statement's alone.
async fn plan_anew(mut state: SessionState, statement: &Statement) -> Result<LogicalPlan> {
    let mut statement = statement.clone();
    let settings = settings::take(&mut statement)?;
    clauses::add_functions(&mut state, &mut statement)?;
    let mut names = open_tables(&mut state, &mut statement, &settings).await?;
    letter_case::mark_as_checked(&mut statement);

    let mut spelt = statement.clone();
    let mut spellings = names.respell(&mut spelt)?;
    let plan = loop {
        let mut marked = added_casts::double_written(spelt.clone())?;
        conditions::mark(&mut marked);
        let outcome = statement_to_plan(&state, marked).await;
        names.learn(&outcome)?;
        spelt = statement.clone();
        let tried = std::mem::replace(&mut spellings, names.respell(&mut spelt)?);
        if tried == spellings {
            break outcome.map_err(text_arguments::with_cause)?;
        }
    };
    each_step(&plan, added_casts::check_step)?;
    hidden_columns::check(&spelt, &plan)?;
    replaced_columns::check(&spelt, &plan)?;
    settings::check(&settings, &plan)?;
    clauses::plan(plan)
}

/// Checks the tables and subqueries in `FROM`, which is all that DataFusion shows of a statement that it has parsed.
pub(super) fn table_check(catalogs: Arc<dyn CatalogProviderList>) -> Arc<dyn RelationPlanner> {
    hook("unchecked_tables", move |mut table: TableFactor, context: &mut dyn RelationPlannerContext| {
        if !is_checked() {
            let session = context.context_provider();
            mend::all(&mut table)?;
            check::table(&table, &|name| {
                session.get_function_meta(name).is_some() || session.get_higher_order_meta(name).is_some()
            })?;
            change_expressions(&mut table, keep_digits);
            if let TableFactor::Table { name, args: None, .. } = &table {
                letter_case::check_listed(name, session, &*catalogs)?;
            }
        }
        Ok(RelationPlanning::Original(table.into()))
    })
}
