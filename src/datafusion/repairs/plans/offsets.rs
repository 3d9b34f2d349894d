//! DataFusion drops the sort beneath an `OFFSET` without `LIMIT` if a projection between them hides its keys. So the
//! offset moves down to the sort, as a limit does.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{FetchType, Limit, LogicalPlan};

use crate::datafusion::hooks::Rewritten;

/// Runs after the optimizer, which would put such a projection back.
pub(super) fn push_down(plan: LogicalPlan) -> Rewritten {
    let LogicalPlan::Limit(limit) = &plan else { return Ok(Transformed::no(plan)) };
    let keeps_rows = matches!(*limit.input, LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_));
    if !keeps_rows || !matches!(limit.get_fetch_type()?, FetchType::Literal(None)) {
        return Ok(Transformed::no(plan));
    }
    let offset = |input| LogicalPlan::Limit(Limit { input: Arc::new(input), ..limit.clone() });
    limit.input.as_ref().clone().map_children(|input| Ok(Transformed::yes(push_down(offset(input))?.data)))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_drops_the_sort_beneath_an_offset() {
        let sql = "SELECT sum(x) FROM (SELECT x FROM a ORDER BY k DESC NULLS FIRST OFFSET 2)";
        super::super::plain::assert_wrong(sql, "30").await;
    }
}
