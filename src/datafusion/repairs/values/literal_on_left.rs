//! DataFusion merges the comparisons of a column as if each had its literal on the right. So it finds `x = 5 AND 5 = x`
//! false, and keeps the weaker of `x >= 5 AND 5 < x`.

use datafusion::logical_expr::{BinaryExpr, Expr};

use super::scope::{Scope, is_comparison};

pub(super) fn swap(expr: &mut Expr, _: &Scope) {
    if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr
        && is_comparison(*op)
        && left.as_literal().is_some()
        && right.as_literal().is_none()
        && let Some(swapped) = op.swap()
    {
        std::mem::swap(left, right);
        *op = swapped;
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_keeps_the_weaker_bound() {
        let sql = "SELECT count(*) FROM (VALUES (5)) AS v (x) WHERE x >= 5 AND 2 + 3 < x";
        assert_eq!(super::super::unrepaired(sql).await, "1");
    }
}
