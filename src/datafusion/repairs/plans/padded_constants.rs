//! DataFusion believes that a constant of one side of an outer join is still one above it, where a row without a match
//! has NULL in its place. It then skips a sort by it. So that side's columns are made to depend on `random()`.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions::math::expr_fn::random;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, lit};

use super::assumed_order::is_local_scan;
use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::{has_constant, only_when};

pub(super) fn hide_constants(step: LogicalPlan) -> Rewritten {
    let LogicalPlan::Join(join) = &step else { return Ok(Transformed::no(step)) };
    let padded_sides = match join.join_type {
        JoinType::Left => vec![&join.right],
        JoinType::Right => vec![&join.left],
        JoinType::Full => vec![&join.left, &join.right],
        _ => Vec::new(),
    };
    let mut hidden = Vec::new();
    for side in padded_sides {
        if side.exists(|step| Ok(may_make_constant(step)))? {
            hidden.extend(side.schema().columns());
        }
    }
    if hidden.is_empty() {
        return Ok(Transformed::no(step));
    }
    only_when(step, &hidden, &random().gt_eq(lit(0.0))).map(Transformed::yes)
}

fn may_make_constant(step: &LogicalPlan) -> bool {
    match step {
        LogicalPlan::Aggregate(aggregate) => {
            aggregate.group_expr.is_empty() || !aggregate.group_expr.iter().all(Expr::any_column_refs)
        }
        LogicalPlan::Filter(_) | LogicalPlan::Window(_) => true,
        // The statistics of files can show that a column has one value.
        _ => has_constant(step) || is_local_scan(step),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_skips_the_sort_of_a_padded_constant() {
        let sql = "SELECT x FROM a LEFT JOIN (SELECT * FROM b WHERE y = 5) u ON a.k = u.k ORDER BY y, x";
        super::super::plain::assert_wrong(sql, "20;20;10;30").await;
    }
}
