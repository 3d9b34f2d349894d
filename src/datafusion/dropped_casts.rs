//! Casts that DataFusion's optimizer drops from a comparison with a literal, although that changes the answer.
//!
//! `CAST(price AS INT) <= 1` → `price <= 1.00`
//!
//! It spares a cast that a filter uses twice, but not once that filter is inside a scan. So such a filter stays in the
//! plan until the optimizer has decided, and pushdown never causes the loss.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, Decimal32, Decimal64, Decimal128, Timestamp};
use arrow::datatypes::SchemaRef;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, TryCast};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

/// Whether the optimizer's next pass would drop such a cast from `filter`, if it stood alone.
pub(super) fn would_lose_a_cast(filter: &Expr, schema: SchemaRef) -> bool {
    if !has(filter, |expr| matches!(expr, Expr::Cast(_) | Expr::TryCast(_))) {
        return false;
    }
    let Ok(schema) = DFSchema::try_from(schema).map(Arc::new) else { return false };
    let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_schema(schema.clone()).build());
    has(&unnormalize_col(filter.clone()), |test| {
        let operands = match test {
            Expr::BinaryExpr(BinaryExpr { left, right, .. }) => vec![&**left, &**right],
            Expr::InList(list) => vec![&*list.expr],
            _ => return false,
        };
        let is_dropped =
            |cast: &Expr| simplifier.simplify(test.clone()).is_ok_and(|new| !has(&new, |expr| expr == cast));
        operands.into_iter().any(|operand| matters(operand, test, &schema) && is_dropped(operand))
    })
}

/// Whether `operand` is a cast without which `test` can have another outcome.
fn matters(operand: &Expr, test: &Expr, schema: &DFSchema) -> bool {
    let (Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })) = operand else { return false };
    let Ok(from) = expr.get_type(schema) else { return false };
    let is_too_fine = |expr: &Expr| {
        expr.as_literal().filter(|literal| literal.data_type() == *field.data_type()).is_some_and(|literal| {
            literal.cast_to(&from).and_then(|coarse| coarse.cast_to(field.data_type())).ok().as_ref() != Some(literal)
        })
    };
    match (&from, field.data_type()) {
        _ if matches!(operand, Expr::TryCast(_)) => true,
        (Timestamp(_, None), Timestamp(_, Some(_))) => true,
        (Timestamp(..), Timestamp(..)) => has(test, is_too_fine),
        (from, to) => scale(from) > scale(to),
    }
}

fn scale(data_type: &DataType) -> i8 {
    if let Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) = data_type { *scale } else { 0 }
}

fn has(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|expr| Ok(test(expr))).unwrap_or(true)
}
