//! A scalar subquery without a row is NULL, but DataFusion takes it to be as nullable as its column. So it folds
//! `IS NULL` to false, or fails on the NULL.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::config::ConfigOptions;
use datafusion::functions_window::nth_value::first_value_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Window, ident, try_cast};

use crate::datafusion::hooks::coerced;
use crate::datafusion::steps::{map_values, named, project};

const FIRST: &str = "__first";

pub(super) fn make_nullable(plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
    let changed = plan.transform_up_with_subqueries(|step| map_values(step, |expr| expr.transform_up(nullable)))?;
    coerced(changed, config)
}

fn nullable(expr: Expr) -> Result<Transformed<Expr>> {
    let Expr::ScalarSubquery(mut scalar) = expr else { return Ok(Transformed::no(expr)) };
    let schema = scalar.subquery.schema().clone();
    // A correlated one becomes an outer join.
    let may_be_empty = scalar.outer_ref_columns.is_empty() && !has_a_row(&scalar.subquery);
    // The optimizer can find that a nullable value is never NULL.
    let value = schema.iter().next().filter(|_| may_be_empty);
    let Some((table, field)) = value else { return Ok(Transformed::no(Expr::ScalarSubquery(scalar))) };
    let column = Column::from((table, field));
    let (mut plan, value) = (scalar.subquery.as_ref().clone(), Expr::Column(column.clone()));
    // The optimizer would fold the cast of what it finds to be a constant.
    let value = if plan.exists(|step| Ok(may_fold(step)))? {
        let first = Expr::from(WindowFunction::new(first_value_udwf(), vec![value])).alias(FIRST);
        plan = LogicalPlan::Window(Window::try_new(vec![first], Arc::new(plan))?);
        ident(FIRST)
    } else {
        try_cast(value, field.data_type().clone())
    };
    scalar.subquery = Arc::new(project(plan, vec![named(value, column)])?);
    Ok(Transformed::yes(Expr::ScalarSubquery(scalar)))
}

fn may_fold(step: &LogicalPlan) -> bool {
    let values = match step {
        LogicalPlan::Projection(projection) => &projection.expr,
        LogicalPlan::Aggregate(aggregate) => &aggregate.group_expr,
        _ => return false,
    };
    values.iter().any(|value| value.clone().unalias().try_as_col().is_none())
}

fn has_a_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => has_a_row(&projection.input),
        LogicalPlan::SubqueryAlias(alias) => has_a_row(&alias.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::EmptyRelation(empty) => empty.produce_one_row,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_no_row_for_a_value() {
        let sql = "SELECT (SELECT 1 FROM a WHERE x > 99) IS NULL";
        super::super::plain::assert_wrong(sql, "true").await;
    }
}
