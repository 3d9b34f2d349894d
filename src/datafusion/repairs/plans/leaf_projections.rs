//! DataFusion 55's rule that moves field access down a plan can fail on the names that it invents, in some plans only
//! once a scan has taken a filter. The rule only saves work, so a step that it fails on stays as it is.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr_rewriter::normalize_col;

use super::hooks::{Rewritten, Rules};

pub(super) fn install(rules: &mut Rules) {
    rules.wrap("push_down_leaf_projections", |rule, plan, config| match plan {
        LogicalPlan::Projection(_) => match rule.rewrite(plan.clone(), config) {
            Ok(moved) if !moved.transformed || !lacks_a_column(&moved.data)? => Ok(moved),
            _ => Ok(Transformed::no(plan)),
        },
        _ => rule.rewrite(plan, config),
    });
}

fn lacks_a_column(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|step| {
        let inputs = step.inputs();
        let is_given = |column: &&Column| inputs.iter().any(|input| input.schema().has_column(column));
        Ok(!inputs.is_empty() && !step.expressions().iter().all(|expr| expr.column_refs().iter().all(is_given)))
    })
}

/// The rule leaves its names in a computed key without their table, and the physical planner then misses that key.
pub(super) fn qualify_join_keys(step: LogicalPlan) -> Rewritten {
    let LogicalPlan::Join(mut join) = step else { return Ok(Transformed::no(step)) };
    for (left, right) in &mut join.on {
        for (key, side) in [(left, &join.left), (right, &join.right)] {
            if let Ok(qualified) = normalize_col(key.clone(), side) {
                *key = qualified;
            }
        }
    }
    Ok(Transformed::yes(LogicalPlan::Join(join)))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_trips_over_its_own_names() {
        let sql = "CREATE TABLE l AS SELECT k, named_struct('x', x, 'y', 'p') AS t FROM a; \
                   SELECT count(a.t['x']) FROM l a FULL JOIN l b ON a.k = b.k WHERE b.t['y'] LIKE 'p'";
        super::super::plain::assert_fails(sql).await;
    }
}
