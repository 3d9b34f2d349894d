//! DataFusion joins two `IN` lists of one operand as sets. That forgets that the operand or a member can be NULL, and
//! that two members can be equal without looking alike: `x NOT IN (1) OR x NOT IN (2)` becomes true.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::scope::Scope;
use super::simplification::SHIELD;

/// Hides all that is a list, or that the simplifier can turn into one.
pub(super) fn shield(expr: &mut Expr, _: &Scope) {
    use Operator::{Or, RegexMatch, RegexNotMatch};
    match expr {
        Expr::InList(_) | Expr::BinaryExpr(BinaryExpr { op: RegexMatch | RegexNotMatch, .. }) => {}
        Expr::ScalarFunction(call) if matches!(call.name(), "array_has" | "regexp_like") => {}
        // A negation still has to reach its operand, and a chain of equalities to become one list.
        Expr::Not(inner) => {
            SHIELD.strip(inner);
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Or, right }) => {
            for side in [left, right] {
                if matches!(SHIELD.argument(side), Some(Expr::BinaryExpr(BinaryExpr { op: Or, .. }))) {
                    SHIELD.strip(side);
                }
            }
        }
        _ => return,
    }
    SHIELD.wrap(expr);
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_forgets_null() {
        let sql = "SELECT x NOT IN (1, 2, 3, 4) OR x NOT IN (5, 6, 7, 8) FROM (VALUES (CAST(NULL AS BIGINT))) AS v (x)";
        assert_eq!(super::super::unrepaired(sql).await, "true");
    }
}
