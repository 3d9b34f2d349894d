//! DataFusion tries the members of an `IN` list on an empty batch, where a `CASE` passes for a constant: its `ELSE`.
//! Here each member that has one is compared on its own.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;

use super::scope::{Scope, compared_singly};

pub(super) fn compare_singly(expr: &mut Expr, _: &Scope) {
    let Expr::InList(list) = expr else { return };
    if list.expr.is_volatile() || !list.list.iter().any(has_case) {
        return;
    }
    let singles = list.list.extract_if(.., |member| has_case(member)).collect();
    *expr = compared_singly(list, singles);
}

fn has_case(member: &Expr) -> bool {
    member.exists(|part| Ok(matches!(part, Expr::Case(_)))).unwrap_or(true)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_a_case_for_its_else() {
        let sql =
            "SELECT n + 0 IN (-1, -2, -3, CASE k WHEN 7 THEN 1 ELSE 0 END) FROM (VALUES (1, 7), (2, 2)) AS v (n, k)";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
