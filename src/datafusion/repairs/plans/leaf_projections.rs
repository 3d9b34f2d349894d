//! DataFusion 55's rules that move field access down a plan go by bare names, and change the order of a step's columns.
//! So they drop the computation in `k + 1 AS k`, and lose columns around joins and unions. They only save work, so
//! they are kept to simple plans.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::{has_step, named, project};

pub(super) fn keeping_columns(rule: &dyn OptimizerRule, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    if !matches!(plan, LogicalPlan::Projection(_)) || is_intricate(&plan)? {
        return Ok(Transformed::no(plan));
    }
    let moved = match rule.rewrite(plan.clone(), config) {
        Ok(moved) if moved.transformed => moved.data,
        _ => return Ok(Transformed::no(plan)),
    };
    if moved.schema().columns() == plan.schema().columns() {
        return Ok(Transformed::yes(moved));
    }
    let as_before = plan.schema().columns().into_iter().map(|column| {
        let found = moved.schema().qualified_field_with_unqualified_name(&column.name).ok()?;
        Some(named(found.into(), column))
    });
    match as_before.collect() {
        Some(values) => project(moved, values).map(Transformed::yes),
        None => Ok(Transformed::no(plan)),
    }
}

/// Whether a step has several inputs, or a name several meanings.
pub(super) fn is_intricate(plan: &LogicalPlan) -> Result<bool> {
    has_step(plan, |step| match step {
        LogicalPlan::Projection(projection) => reuses_a_name(projection),
        _ => step.inputs().len() > 1,
    })
}

fn reuses_a_name(Projection { expr, input, schema, .. }: &Projection) -> bool {
    let mut computed = expr.iter().zip(schema.fields()).filter(|(expr, _)| !matches!(expr, Expr::Column(_)));
    computed.any(|(_, field)| input.schema().has_column_with_unqualified_name(field.name()))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_trips_over_its_own_names() {
        let sql = "CREATE TABLE l AS SELECT k, named_struct('x', x, 'y', 'p') AS t FROM a; \
                   SELECT count(a.t['x']) FROM l a FULL JOIN l b ON a.k = b.k WHERE b.t['y'] LIKE 'p'";
        super::super::plain::assert_fails(sql).await;
    }

    #[tokio::test]
    async fn datafusion_drops_a_computation() {
        let sql = "CREATE TABLE l AS SELECT k, named_struct('x', x) AS t FROM a; \
                   SELECT k, t['x'], t FROM (SELECT k + 100 AS k, t FROM l WHERE k < 2)";
        super::super::plain::assert_wrong(sql, "101,10,{x: 10}").await;
    }
}
