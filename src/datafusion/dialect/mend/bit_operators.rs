//! The parser reads `x >> 4 & 15` as `x >> (4 & 15)`. In PostgreSQL and DuckDB, `&`, `|` and shifts go from left to right.

use datafusion::sql::sqlparser::ast::BinaryOperator::{BitwiseAnd, BitwiseOr, PGBitwiseShiftLeft, PGBitwiseShiftRight};
use datafusion::sql::sqlparser::ast::Expr;

use super::distinct_from::first_operand;
use crate::datafusion::templates::take;

/// Moves an operator beneath the chain that follows it.
pub(super) fn regroup(expr: &mut Expr) {
    if is_bit_operation(expr)
        && let Expr::BinaryOp { right, .. } = expr
        && is_bit_operation(right)
    {
        let mut chain = take(right);
        let first = first_operand(&mut chain, is_bit_operation);
        **right = take(first);
        *first = take(expr);
        *expr = chain;
    }
}

fn is_bit_operation(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryOp { op: BitwiseAnd | BitwiseOr | PGBitwiseShiftLeft | PGBitwiseShiftRight, .. })
}
