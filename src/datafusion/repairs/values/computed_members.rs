//! DataFusion tries the members of an `IN` list on an empty batch, where a `CASE` passes for a constant: its `ELSE`.
//! Here each member that has one is compared on its own.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;

use super::float_zeros::balanced;
use super::scope::Scope;

pub(super) fn compare_singly(expr: &mut Expr, _: &Scope) {
    let Expr::InList(list) = expr else { return };
    if list.expr.is_volatile() || !list.list.iter().any(has_case) {
        return;
    }
    let (singles, rest): (Vec<_>, Vec<_>) = std::mem::take(&mut list.list).into_iter().partition(has_case);
    let rest = (!rest.is_empty()).then(|| list.expr.clone().in_list(rest, list.negated));
    let compare = if list.negated { Expr::not_eq } else { Expr::eq };
    let terms = singles.into_iter().map(|member| compare((*list.expr).clone(), member));
    *expr = balanced(terms.chain(rest).collect(), if list.negated { Expr::and } else { Expr::or });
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
