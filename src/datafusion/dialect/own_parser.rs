//! The parser of `SessionContext::sql`, which shows nobody a statement's outermost clauses.
//!
//! The generic dialect takes `PREWHERE`, `SETTINGS` and `WITH ROLLUP`, and the planner then drops them. PostgreSQL's
//! does not parse them. Each other dialect takes some of them, or reads quotes, backslashes or `->` in another way.

use datafusion::common::config::Dialect;
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::planner::{PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::plan::is_checked;
use crate::datafusion::hooks::{Hooks, hook};

/// A program that has chosen a dialect keeps it.
pub(super) fn install(hooks: &mut Hooks) {
    let dialect = &mut hooks.options().sql_parser.dialect;
    if *dialect == Dialect::Generic {
        *dialect = Dialect::PostgreSQL;
        hooks.expr_planners.push(hook("caret", plan_caret));
    }
}

/// Keeps `^` the XOR of integers. In this dialect it is a power, and so binds more tightly.
fn plan_caret(raw: RawBinaryExpr, _: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
    use BinaryOperator::{BitwiseAnd, Divide, Minus, Modulo, Multiply, Plus};
    use BinaryOperator::{PGBitwiseShiftLeft, PGBitwiseShiftRight, PGExp};
    match raw.op {
        PGExp => return Ok(PlannerResult::Planned(raw.left ^ raw.right)),
        Plus | Minus | Multiply | Divide | Modulo | BitwiseAnd | PGBitwiseShiftLeft | PGBitwiseShiftRight
            if !is_checked() =>
        {
            refuse_xor(&raw.left)?;
            refuse_xor(&raw.right)?;
        }
        _ => {}
    }
    Ok(PlannerResult::Original(raw))
}

/// By now nothing tells whether the operand stood in parentheses.
pub(super) fn refuse_xor(operand: &Expr) -> Result<()> {
    match operand {
        Expr::BinaryExpr(BinaryExpr { op: Operator::BitwiseXor, .. }) => {
            plan_err!("this parser binds ^ as a power beside another operator: run the statement with run_sql")
        }
        _ => Ok(()),
    }
}
