//! DataFusion computes each term of a filter for all rows, so `n <> 0 AND 6 / n > 1` divides by zero. A `CASE` keeps
//! the rows that the other terms reject from a division.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, LogicalPlan, Operator, lit, when};

use super::hooks::Rewritten;

pub(super) fn divide_last(plan: LogicalPlan) -> Rewritten {
    let LogicalPlan::Filter(filter) = &plan else { return Ok(Transformed::no(plan)) };
    let terms = split_conjunction(&filter.predicate).into_iter().cloned();
    let (divisions, others): (Vec<_>, Vec<_>) = terms.partition(divides);
    let guard = conjunction(others.iter().filter(|term| !term.is_volatile()).cloned());
    let (Some(guard), Some(divisions)) = (guard, conjunction(divisions)) else { return Ok(Transformed::no(plan)) };
    // The other terms also stay outside, where a scan can use them.
    let guarded = when(guard, divisions).otherwise(lit(false))?;
    let predicate = others.into_iter().rfold(guarded, |rest, term| term.and(rest));
    Ok(Transformed::yes(LogicalPlan::Filter(Filter::try_new(predicate, filter.input.clone())?)))
}

fn divides(term: &Expr) -> bool {
    let by_variable = |part: &Expr| {
        Ok(matches!(part, Expr::BinaryExpr(BinaryExpr { op: Operator::Divide | Operator::Modulo, right, .. })
            if right.any_column_refs()))
    };
    term.exists(by_variable).unwrap_or(false)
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
