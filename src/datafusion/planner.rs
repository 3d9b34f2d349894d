//! Replaces the largest subplans that one server can compute by scans.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::compute::SortOptions;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, TableReference};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, LogicalPlanBuilder, Projection, Sort, TableScan};
use datafusion::physical_plan::ExecutionPlan;

use super::files::plan_keeping_null_keys;
use super::remote::RemoteQuery;
use super::{ClickHouseTable, TableOptions};

/// It runs after the optimizer and not as one of its rules, which would see plans that have not yet settled.
#[derive(Debug)]
pub(super) struct PushdownPlanner {
    pub inner: Arc<dyn QueryPlanner + Send + Sync>,
}

#[async_trait]
impl QueryPlanner for PushdownPlanner {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let mut scans = 0;
        let plan = plan.clone().transform_down_with_subqueries(|plan| push_down(plan, &mut scans))?.data;
        plan_keeping_null_keys(self.inner.as_ref(), plan, session).await
    }
}

fn push_down(plan: LogicalPlan, scans: &mut usize) -> Result<Transformed<LogicalPlan>> {
    if is_mere_scan(&plan) {
        return Ok(Transformed::no(plan));
    }
    match (remote(&plan), plan) {
        (Some((query, options)), plan) => {
            // Scans compare by name and not by provider, so two look-alike subqueries would otherwise share one result.
            *scans += 1;
            let name = TableReference::bare(format!("clickhouse_{scans}"));
            let (ordering, table) = (query.ordering(), Arc::new(ClickHouseTable::of_query(query, options)));
            Ok(Transformed::new(scan_in_place_of(&plan, name, table, &ordering)?, true, TreeNodeRecursion::Jump))
        }
        (None, LogicalPlan::Filter(filter)) => split_filter(filter),
        (None, LogicalPlan::Projection(projection)) => split_projection(projection),
        (None, plan) => Ok(Transformed::no(plan)),
    }
}

fn is_mere_scan(mut plan: &LogicalPlan) -> bool {
    while let LogicalPlan::SubqueryAlias(alias) = plan {
        plan = &alias.input;
    }
    matches!(plan, LogicalPlan::TableScan(_))
}

/// The query that computes `plan`, and the options of its first table.
fn remote(plan: &LogicalPlan) -> Option<(RemoteQuery, TableOptions)> {
    let mut first = None;
    let query = RemoteQuery::of_plan(plan, &mut |scan: &TableScan| {
        let provider = source_as_provider(&scan.source).ok()?;
        let (query, options) = provider.downcast_ref::<ClickHouseTable>()?.pushable()?;
        first.get_or_insert_with(|| options.clone());
        Some(query.clone())
    })?;
    Some((query, first?))
}

/// A plan that reads `table`, with the schema and the order of `replaced`.
pub(super) fn scan_in_place_of(
    replaced: &LogicalPlan,
    name: TableReference,
    table: Arc<dyn TableProvider>,
    ordering: &[(usize, SortOptions)],
) -> Result<LogicalPlan> {
    let schema = table.schema();
    let column = |at: usize| Expr::Column(Column::new(Some(name.clone()), schema.field(at).name()));
    let mut plan = LogicalPlanBuilder::scan(name.clone(), provider_as_source(table), None)?.build()?;
    // This sort never runs, as the scan declares its order. It keeps DataFusion from repartitioning that away.
    if !ordering.is_empty() {
        let expr = ordering.iter().map(|(at, order)| column(*at).sort(!order.descending, order.nulls_first)).collect();
        plan = LogicalPlan::Sort(Sort { expr, input: Arc::new(plan), fetch: None });
    }
    let fields = replaced.schema().iter().enumerate();
    let expr = fields.map(|(at, (table, field))| column(at).alias_qualified(table.cloned(), field.name())).collect();
    Projection::try_new_with_schema(expr, Arc::new(plan), replaced.schema().clone()).map(LogicalPlan::Projection)
}

/// Moves the terms of a filter that the server can check into a filter of their own, beneath the others.
fn split_filter(filter: Filter) -> Result<Transformed<LogicalPlan>> {
    let over = |input: &Arc<LogicalPlan>, term: Expr| Filter::try_new(term, input.clone()).map(LogicalPlan::Filter);
    let terms = split_conjunction(&filter.predicate);
    if terms.len() > 1 && remote(&filter.input).is_some() {
        let is_remote = |term: &Expr| over(&filter.input, term.clone()).is_ok_and(|plan| remote(&plan).is_some());
        let (pushed, local): (Vec<_>, Vec<_>) = terms.into_iter().cloned().partition(is_remote);
        if let (Some(pushed), Some(local)) = (conjunction(pushed), conjunction(local)) {
            return Ok(Transformed::yes(over(&Arc::new(over(&filter.input, pushed)?), local)?));
        }
    }
    Ok(Transformed::no(LogicalPlan::Filter(filter)))
}

/// Picks the fields of tuples beneath a projection that stays local, so that their other fields are not fetched.
fn split_projection(projection: Projection) -> Result<Transformed<LogicalPlan>> {
    let (mut beneath, mut columns) = (Vec::new(), BTreeSet::new());
    let mut extract = |expr: Expr| {
        match &expr {
            Expr::ScalarFunction(call)
                if call.name() == "get_field" && matches!(call.args[..], [Expr::Column(_), ..]) =>
            {
                let name = format!("__arrowhouse_field_{}", beneath.len());
                beneath.push(expr.alias(&name));
                return Ok(Transformed::new(Expr::Column(Column::from_name(name)), true, TreeNodeRecursion::Jump));
            }
            Expr::Column(column) => drop(columns.insert(column.clone())),
            _ => {}
        }
        Ok(Transformed::no(expr))
    };
    let mut above = Vec::new();
    for expr in &projection.expr {
        let name = NamePreserver::new_for_projection().save(expr);
        above.push(name.restore(expr.clone().transform_down(&mut extract)?.data));
    }
    if !beneath.is_empty() {
        beneath.extend(columns.into_iter().map(Expr::Column));
        let beneath = Projection::try_new(beneath, projection.input.clone()).map(LogicalPlan::Projection);
        if let Some(beneath) = beneath.ok().filter(|plan| remote(plan).is_some()) {
            let above = Projection::try_new_with_schema(above, Arc::new(beneath), projection.schema)?;
            return Ok(Transformed::yes(LogicalPlan::Projection(above)));
        }
    }
    Ok(Transformed::no(LogicalPlan::Projection(projection)))
}
