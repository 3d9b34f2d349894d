//! Replaces the largest subplans that one server can compute by scans.

mod by_shard;
mod disclosure;
mod inserts;
mod local_rows;
mod operands;
mod partial;
mod split;
mod stand_in;
mod weights;

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::compute::SortOptions;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{Result, TableReference, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, Sort, TableScan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use super::remote::{OrLocal, RemoteQuery, Rendered, learn_facts};
use crate::datafusion::files::plan_with_our_folders;
use crate::datafusion::steps::{all_columns, each_node, each_step, has_step, with_names};
use crate::datafusion::{ClickHouseTable, LocalStep, TableOptions, dialect};

/// It runs after the optimizer and not as one of its rules, which would see plans that have not yet settled.
#[derive(Debug)]
pub(crate) struct PushdownPlanner {
    pub inner: Arc<dyn QueryPlanner + Send + Sync>,
}

#[async_trait]
impl QueryPlanner for PushdownPlanner {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        dialect::refuse_final_on_views(plan).await?;
        let needs_all = has_step(plan, depends_on_facts)?;
        learn_facts(tables_of(plan)?.into_iter().filter(|table| needs_all || table.needs_facts()).collect()).await;
        if let Some(insert) = inserts::on_server(plan, session).await? {
            return DefaultPhysicalPlanner::default().create_physical_plan(&insert, session).await;
        }
        let plan = by_shard::divided(plan, session).await?;
        let (plan, refusals) = local_rows::sent(&plan, session).await?;
        let mut rewriter = Rewriter { refusals, ..Rewriter::default() };
        let plan = plan.transform_down_with_subqueries(|plan| rewriter.push_down(plan))?.data;
        plan_with_our_folders(self.inner.as_ref(), plan, session).await
    }
}

/// Joins are ordered by the tables' sizes, and a MergeTree's projections may serve a computed key, a filter or an order.
fn depends_on_facts(step: &LogicalPlan) -> bool {
    match step {
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.iter().any(|key| key.try_as_col().is_none()),
        LogicalPlan::TableScan(scan) => !scan.filters.is_empty(),
        _ => matches!(step, LogicalPlan::Join(_) | LogicalPlan::Sort(_) | LogicalPlan::Window(_)),
    }
}

/// The ClickHouse tables in a plan that work may be pushed to.
fn tables_of(plan: &LogicalPlan) -> Result<Vec<RemoteQuery>> {
    let mut tables = Vec::new();
    each_step(plan, |step| {
        if let LogicalPlan::TableScan(scan) = step {
            tables.extend(pushable(scan).ok().map(|(query, _)| query));
        }
        Ok(())
    })?;
    Ok(tables)
}

#[derive(Default)]
struct Rewriter {
    scans: usize,
    /// The steps since the last scan that stayed local. The next scan shows them.
    local_steps: Vec<LocalStep>,
    refusals: local_rows::Refusals,
}

impl Rewriter {
    fn push_down(&mut self, plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let plan = match plan {
            LogicalPlan::TableScan(scan) => return self.with_local_steps(scan),
            _ if is_mere_scan(&plan) => return Ok(Transformed::no(plan)),
            other => other,
        };
        let reason = match remote(&plan) {
            Err(reason) => self.refusals.of(&plan).unwrap_or(reason),
            Ok((query, options)) => {
                // Scans compare by name and not by provider, so two look-alike subqueries would share one result.
                self.scans += 1;
                let (name, ordering) = (TableReference::bare(format!("clickhouse_{}", self.scans)), query.ordering());
                let table = ClickHouseTable::of_query(query, options).beneath(std::mem::take(&mut self.local_steps));
                let scan = scan_in_place_of(&plan, name, Arc::new(table), &ordering)?;
                return Ok(Transformed::new(scan, true, TreeNodeRecursion::Jump));
            }
        };
        let is_work = !matches!(
            plan,
            LogicalPlan::Explain(_)
                | LogicalPlan::Analyze(_)
                | LogicalPlan::SubqueryAlias(_)
                | LogicalPlan::Subquery(_)
                | LogicalPlan::Dml(_)
                | LogicalPlan::Copy(_)
        );
        let step = LocalStep::new(plan.display(), &reason);
        let Transformed { data: plan, transformed: is_split, .. } = split::beneath(plan)?;
        if let Some(function) = server_function_in(&plan)? {
            let cause = LocalStep::new(reason.step.as_deref().unwrap_or_default(), &reason);
            return plan_err!("{function} runs only on ClickHouse, but its step has to run in DataFusion: {cause}");
        }
        if is_work && !tables_of(&plan)?.is_empty() {
            self.local_steps.push(step);
        }
        Ok(Transformed::new_transformed(plan, is_split))
    }

    fn with_local_steps(&mut self, mut scan: TableScan) -> Result<Transformed<LogicalPlan>> {
        let Some(table) = ClickHouseTable::behind(&scan.source).filter(|_| !self.local_steps.is_empty()) else {
            return Ok(Transformed::no(LogicalPlan::TableScan(scan)));
        };
        scan.source = provider_as_source(Arc::new(table.beneath(std::mem::take(&mut self.local_steps))));
        Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
    }
}

/// The name of a function in the step that DataFusion cannot compute.
fn server_function_in(step: &LogicalPlan) -> Result<Option<String>> {
    let mut found = None;
    each_node(step, |expr| {
        found = found.take().or_else(|| dialect::server_function(expr).map(str::to_owned));
        Ok(())
    })?;
    Ok(found)
}

fn is_mere_scan(mut plan: &LogicalPlan) -> bool {
    while let LogicalPlan::SubqueryAlias(alias) = plan {
        plan = &alias.input;
    }
    matches!(plan, LogicalPlan::TableScan(_))
}

fn pushable(scan: &TableScan) -> Rendered<(RemoteQuery, TableOptions)> {
    let table = ClickHouseTable::behind(&scan.source).or_local("it is no ClickHouse table")?;
    let (query, options) = table.pushable().or_local("pushdown is off")?;
    Ok((query.clone(), options.clone()))
}

/// The query that computes `plan`, and the options of one of its tables.
fn remote(plan: &LogicalPlan) -> Rendered<(RemoteQuery, TableOptions)> {
    let Some(sends_all) = local_rows::permission(plan)? else { return translated(plan) };
    let (for_server, values) = disclosure::for_server(plan, sends_all)?;
    let (query, options) = translated(&for_server)?;
    Ok((query.restoring(plan.schema().fields(), values), options))
}

fn translated(plan: &LogicalPlan) -> Rendered<(RemoteQuery, TableOptions)> {
    let first = OnceCell::new();
    let query = RemoteQuery::of_plan(plan, &|scan| {
        let (query, options) = pushable(scan)?;
        first.get_or_init(|| options);
        Ok(query)
    })?;
    Ok((query, first.into_inner().or_types()?))
}

/// A plan that reads `table`, with the schema and the order of `replaced`.
pub(crate) fn scan_in_place_of(
    replaced: &LogicalPlan,
    name: TableReference,
    table: Arc<dyn TableProvider>,
    ordering: &[(usize, SortOptions)],
) -> Result<LogicalPlan> {
    let mut plan = LogicalPlanBuilder::scan(name, provider_as_source(table), None)?.build()?;
    let columns = all_columns(&plan);
    // This sort never runs, as the scan declares its order. It keeps DataFusion from repartitioning that away.
    if !ordering.is_empty() {
        let key = |(at, order): &(usize, SortOptions)| columns[*at].clone().sort(!order.descending, order.nulls_first);
        plan = LogicalPlan::Sort(Sort { expr: ordering.iter().map(key).collect(), input: Arc::new(plan), fetch: None });
    }
    with_names(replaced.schema(), columns, plan)
}
