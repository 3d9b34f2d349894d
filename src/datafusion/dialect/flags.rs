//! The server's tests, such as `hasToken`, give 0 or 1, and DataFusion's `AND` and `OR` take only booleans.

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::planner::{PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator;

pub(super) fn as_booleans(mut expr: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
    if matches!(expr.op, BinaryOperator::And | BinaryOperator::Or) {
        for side in [&mut expr.left, &mut expr.right] {
            if super::server_function(side).is_some() && side.get_type(schema)?.is_integer() {
                *side = Expr::not_eq(std::mem::take(side), lit(0_u8));
            }
        }
    }
    Ok(PlannerResult::Original(expr))
}
