//! Identities of DataFusion's simplifier that do not hold.
//!
//! For decimals it takes `x % 1` for 0, gives `x * 0` another scale, and casts a count to the type of the literal in
//! `sum(x + 0.5)`. It takes a minus for the complement of bits, `x ^ x` for 0 where x is NULL, and `log(x, x)` for 1.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::scope::{Scope, is_constant};
use super::simplification::{OPAQUE, SHIELD};

pub(super) fn shield(expr: &mut Expr, scope: &Scope) {
    use Operator::{BitwiseAnd, BitwiseOr, BitwiseXor, Modulo, Multiply, Plus};
    let hidden: Vec<&mut Expr> = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Multiply | Modulo, right }) => {
            match (is_constant(left), is_constant(right)) {
                (true, false) if scope.type_of(left).is_decimal() => vec![left],
                (false, true) if scope.type_of(right).is_decimal() => vec![right],
                _ => return,
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (BitwiseAnd | BitwiseOr | BitwiseXor), right }) => {
            let is_hidden = |side: &&mut Expr| *op == BitwiseXor || matches!(side, Expr::Negative(_));
            [&mut **left, &mut **right].into_iter().filter(is_hidden).filter(|side| !is_constant(side)).collect()
        }
        Expr::Negative(inner) if matches!(**inner, Expr::BinaryExpr(_)) => return SHIELD.wrap(inner),
        Expr::ScalarFunction(call) if call.name() == "log" && !call.args.iter().all(is_constant) => {
            call.args.iter_mut().collect()
        }
        Expr::AggregateFunction(call) if call.func.name() == "sum" => match &mut call.params.args[..] {
            [sum @ Expr::BinaryExpr(BinaryExpr { op: Plus, .. })] => {
                if !scope.type_of(sum).is_integer() {
                    SHIELD.wrap(sum);
                }
                return;
            }
            _ => return,
        },
        _ => return,
    };
    hidden.into_iter().for_each(|operand| OPAQUE.wrap(operand));
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_finds_no_fraction() {
        let sql = "SELECT p % 1 FROM (VALUES (CAST('14.25' AS DECIMAL(9, 2)))) AS v (p)";
        assert_eq!(super::super::unrepaired(sql).await, "0.00");
    }
}
