//! DataFusion computes each term of `AND` and `OR` for all rows, so `n <> 0 AND 6 / n > 1` divides by zero. A `CASE`
//! keeps the rows that the other terms decide from a division, and from a cast of text.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::utils::{merge_schema, split_binary};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, binary_expr, lit, when};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::map_values;

pub(super) fn divide_last(step: LogicalPlan) -> Rewritten {
    let is_filter = match &step {
        LogicalPlan::Filter(_) => true,
        LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Join(_) => false,
        _ => return Ok(Transformed::no(step)),
    };
    let schema = merge_schema(&step.inputs());
    map_values(step, |expr| guarded(expr, &schema, is_filter))
}

/// In a filter, NULL decides as false does.
fn guarded(expr: Expr, schema: &DFSchema, mut is_filter: bool) -> Result<Transformed<Expr>> {
    expr.transform_down(|expr| {
        let rejects_null = std::mem::take(&mut is_filter);
        let Expr::BinaryExpr(BinaryExpr { op: operator @ (Operator::And | Operator::Or), .. }) = expr else {
            return Ok(Transformed::no(expr));
        };
        let join = |left, right| binary_expr(left, operator, right);
        let (risky, safe): (Vec<_>, Vec<_>) =
            split_binary(&expr, operator).into_iter().partition(|term| can_fail(term, schema));
        if risky.is_empty() {
            return Ok(Transformed::new(expr, false, TreeNodeRecursion::Jump));
        }
        let guard = safe.iter().copied().filter(|term| !term.is_volatile()).cloned().reduce(join);
        let Some(guard) = guard else { return Ok(Transformed::no(expr)) };
        let is_open = match operator {
            Operator::Or => guard.is_not_true(),
            _ if rejects_null => guard,
            _ => guard.is_not_false(),
        };
        let risky = risky.into_iter().cloned().reduce(join).unwrap_or_default();
        let last = when(is_open, guarded(risky, schema, false)?.data).otherwise(lit(operator == Operator::Or))?;
        // The other terms also stay outside, where a scan can use them.
        let all = safe.into_iter().rfold(last, |rest, term| join(term.clone(), rest));
        Ok(Transformed::new(all, true, TreeNodeRecursion::Jump))
    })
}

fn can_fail(term: &Expr, schema: &DFSchema) -> bool {
    let is_risky = |part: &Expr| {
        Ok(match part {
            Expr::BinaryExpr(BinaryExpr { op: Operator::Divide | Operator::Modulo, right, .. }) => {
                right.any_column_refs()
            }
            Expr::Cast(cast) => cast.field.data_type().is_primitive() && cast.expr.get_type(schema)?.is_string(),
            _ => false,
        })
    };
    term.exists(is_risky).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_divides_by_a_zero_that_the_filter_rejects() {
        let sql = "SELECT n FROM (VALUES (1), (0), (2)) AS v (n) WHERE n <> 0 AND 6 / n > 1";
        let frame = datafusion::prelude::SessionContext::new().sql(sql).await.unwrap();
        assert!(frame.collect().await.unwrap_err().to_string().contains("Divide by zero"));
    }
}
