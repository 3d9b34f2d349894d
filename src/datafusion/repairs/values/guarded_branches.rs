//! DataFusion turns a `CASE` of booleans into `AND` and `OR`, which compute a branch for the rows that its test guards
//! against. `CASE true WHEN test` means the same, and is left alone.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};

use super::scope::{Scope, branches, is_constant};

pub(super) fn keep(expr: &mut Expr, scope: &Scope) {
    let Expr::Case(case) = expr else { return };
    let is_boolean = || branches(case).next().is_some_and(|then| scope.type_of(then) == DataType::Boolean);
    let later_tests = case.when_then_expr.iter().skip(1).map(|(when, _)| &**when);
    let can_fail = |expr: &Expr| expr.exists(|node| Ok(can_fail(node, scope))).unwrap_or(true);
    if case.expr.is_none() && is_boolean() && branches(case).chain(later_tests).any(can_fail) {
        case.expr = Some(Box::new(lit(true)));
    }
}

fn can_fail(node: &Expr, scope: &Scope) -> bool {
    match node {
        Expr::BinaryExpr(BinaryExpr { op: Operator::Divide | Operator::Modulo, .. }) => true,
        Expr::Cast(cast) if !is_constant(node) => {
            let (from, to) = (scope.type_of(&cast.expr), cast.field.data_type());
            let narrows = to.is_integer() && (!from.is_integer() || from.primitive_width() >= to.primitive_width());
            narrows || (from.is_string() && !to.is_string())
        }
        Expr::ScalarFunction(call) => matches!(call.name(), "sqrt" | "make_date") || call.name().starts_with("to_"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_computes_a_guarded_branch() {
        let sql = "SELECT CASE WHEN n <> 0 THEN 6 / n > 1 ELSE false END FROM (VALUES (1), (0), (2)) AS v (n)";
        assert!(super::super::unrepaired(sql).await.contains("Divide by zero"));
    }
}
