//! The parser reads `x >> 4 & 15` as `x >> (4 & 15)`. In PostgreSQL and DuckDB, `&`, `|` and shifts go from left to right.

use std::ops::ControlFlow;

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::ast::BinaryOperator::{BitwiseAnd, BitwiseOr, PGBitwiseShiftLeft, PGBitwiseShiftRight};
use datafusion::sql::sqlparser::ast::{Expr, VisitorMut};

use super::distinct_from::{first_operand, take};

pub(super) struct BitOperators;

impl VisitorMut for BitOperators {
    type Break = DataFusionError;

    /// Moves an operator beneath the chain that follows it.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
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
        ControlFlow::Continue(())
    }
}

fn is_bit_operation(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryOp { op: BitwiseAnd | BitwiseOr | PGBitwiseShiftLeft | PGBitwiseShiftRight, .. })
}
