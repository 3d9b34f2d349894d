//! Given a sort key twice, an ordered aggregate such as `first_value` panics or picks the wrong row. `DISTINCT ON`
//! becomes one. The repetition orders nothing, so it is dropped.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::map_values;

pub(super) fn in_aggregates(plan: LogicalPlan) -> Rewritten {
    if !matches!(plan, LogicalPlan::Aggregate(_)) {
        return Ok(Transformed::no(plan));
    }
    map_values(plan, |mut expr| {
        let is_changed = match &mut expr {
            Expr::AggregateFunction(call) => drop_repeats(&mut call.params.order_by),
            _ => false,
        };
        Ok(Transformed::new_transformed(expr, is_changed))
    })
}

/// Whether there were any.
pub(super) fn drop_repeats(keys: &mut Vec<SortExpr>) -> bool {
    let count = keys.len();
    for key in std::mem::take(keys) {
        if keys.iter().all(|earlier| earlier.expr.clone().unalias() != key.expr.clone().unalias()) {
            keys.push(key);
        }
    }
    keys.len() < count
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_panics_at_a_repeated_key() {
        let sql = "SELECT DISTINCT ON (k) x FROM a ORDER BY k, k, x";
        super::super::plain::assert_fails(sql).await;
    }
}
