//! Searching a logical plan, and putting another in its place.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

/// Whether any step passes `test`, also in a subquery.
pub(super) fn has_step(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let visit = |step: &LogicalPlan| Ok(if test(step) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    Ok(plan.apply_with_subqueries(visit)? == TreeNodeRecursion::Stop)
}

pub(super) fn all_columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// `values` over `input`, under the names that `schema` has in their places.
pub(super) fn with_names(schema: &DFSchemaRef, values: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    let values = values.into_iter().zip(schema.iter());
    let expr = values.map(|(value, (table, field))| value.alias_qualified(table.cloned(), field.name())).collect();
    Projection::try_new_with_schema(expr, Arc::new(input), schema.clone()).map(LogicalPlan::Projection)
}
