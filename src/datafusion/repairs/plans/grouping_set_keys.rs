//! What DataFusion knows of a key beneath a grouping set, that it is constant, sorted or equal to another, it also
//! believes above, where some rows have NULL in its place. So there each key is made to depend on its set.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, ident};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::only_when;

pub(super) fn hide_constants(step: LogicalPlan) -> Rewritten {
    let keys = match &step {
        LogicalPlan::Aggregate(aggregate) if matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)]) => {
            // The last one is the number of the set.
            aggregate.group_expr_len()? - 1
        }
        _ => return Ok(Transformed::no(step)),
    };
    let keys = &step.schema().columns()[..keys];
    only_when(step, keys, &ident(Aggregate::INTERNAL_GROUPING_ID).is_not_null()).map(Transformed::yes)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_skips_the_sort_of_a_rolled_up_constant() {
        let sql = "SELECT k FROM a WHERE k = 1 GROUP BY ROLLUP (k) ORDER BY k NULLS LAST";
        super::super::plain::assert_wrong(sql, "1;NULL").await;
    }
}
