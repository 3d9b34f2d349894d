//! The parser reads `a IS DISTINCT FROM b AND c` as `a IS DISTINCT FROM (b AND c)`.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

use crate::datafusion::templates::take;

/// Moves an operator beneath the looser ones that follow it. That frees them for the `NOT` or `AND` above.
pub(super) fn regroup(expr: &mut Expr) {
    let Some((last, is_looser)) = swallowed(expr) else { return };
    let mut chain = take(last);
    let first = first_operand(&mut chain, is_looser);
    *last = take(first);
    *first = take(expr);
    *expr = chain;
}

type Test = fn(&Expr) -> bool;

/// The last operand, if it holds more than belongs to it, and the test for the operators that do not.
fn swallowed(expr: &mut Expr) -> Option<(&mut Expr, Test)> {
    let (last, is_looser, is_origin): (&mut Expr, Test, _) = match expr {
        Expr::IsDistinctFrom(_, last) | Expr::IsNotDistinctFrom(_, last) => (last, is_connective, true),
        Expr::UnaryOp { op: UnaryOperator::Not, expr: last } => (last, is_connective, false),
        Expr::BinaryOp { op: BinaryOperator::And, right: last, .. } => (last, is_or, false),
        _ => return None,
    };
    (is_looser(last) && (is_origin || has_bare_test(last))).then_some((last, is_looser))
}

/// A tree that a program has built need not have parentheses, and is left as it is.
fn has_bare_test(expr: &Expr) -> bool {
    let mut rest = vec![expr];
    while let Some(expr) = rest.pop() {
        match expr {
            Expr::IsDistinctFrom(..) | Expr::IsNotDistinctFrom(..) => return true,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => rest.push(expr),
            Expr::BinaryOp { left, right, .. } if is_connective(expr) => rest.extend([&**right, &**left]),
            _ => {}
        }
    }
    false
}

pub(super) fn first_operand(mut expr: &mut Expr, is_looser: Test) -> &mut Expr {
    while is_looser(expr) {
        expr = match expr {
            Expr::BinaryOp { left, .. } => left,
            other => return other,
        };
    }
    expr
}

fn is_or(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryOp { op: BinaryOperator::Or, .. })
}

pub(in crate::datafusion::dialect) fn is_connective(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryOp { op: BinaryOperator::And | BinaryOperator::Or, .. })
}
