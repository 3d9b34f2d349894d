//! A timestamp that is parsed from text forgets whether the text had an offset. [`mixed_times`](super::mixed_times)
//! cannot take a zone back through an aggregate, a window or a function, so there such text is an error.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType::{self, Timestamp};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, TryCast};

use super::instants::has_offset;
use super::mixed_times::zone_of;
use super::origin::stems_from;
use super::scope::{Operand, Scope, is_constant, repair_nodes};
use super::wall_times::is_utc;
use super::wrapper::Wrapper;

pub(super) static WITHOUT_OFFSET: Wrapper = Wrapper::new("arrowhouse_no_offset").computing(DataType::clone, check);

fn check(texts: ArrayRef) -> Result<ArrayRef> {
    let views = arrow::compute::cast(&texts, &DataType::Utf8View)?;
    if views.as_string_view().iter().flatten().any(has_offset) {
        return exec_err!(
            "text with an offset is parsed, and meets a time zone only after an aggregate, a window or a function: \
             put AT TIME ZONE right after the cast or to_timestamp"
        );
    }
    Ok(texts)
}

/// Whether text that is still parsed without a zone reaches one of the operands.
pub(super) fn in_operands(operands: &[Operand]) -> bool {
    operands.iter().any(|operand| is_parsed(operand.expr, operand.scope))
}

pub(super) fn in_cast(expr: &Expr, scope: &Scope) -> bool {
    matches!(expr, Expr::Cast(_) | Expr::TryCast(_)) && zone_of(expr, scope).is_some() && is_parsed(expr, scope)
}

fn is_parsed(expr: &Expr, scope: &Scope) -> bool {
    stems_from(expr, scope, |expr, scope| match scope.type_of(expr) {
        Timestamp(_, None) => parses_text(expr, scope).then_some(true),
        Timestamp(_, Some(zone)) if !is_utc(&zone) => None,
        _ => Some(false),
    })
}

fn parses_text(expr: &Expr, scope: &Scope) -> bool {
    let source = match expr {
        Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) => &**expr,
        Expr::ScalarFunction(call) if call.name().starts_with("to_timestamp") && call.args.len() == 1 => &call.args[0],
        _ => return false,
    };
    matches!(scope.type_of(expr), Timestamp(_, None))
        && scope.type_of(source).is_string()
        && !is_constant(source)
        && WITHOUT_OFFSET.argument(source).is_none()
}

/// Checks all text in the plan that is parsed without a zone.
pub(super) fn refuse(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(plan.transform_up_with_subqueries(|step| repair_nodes(step, &[add_check]).map(Transformed::yes))?.data)
}

fn add_check(expr: &mut Expr, scope: &Scope) {
    match (parses_text(expr, scope), expr) {
        (true, Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. })) => WITHOUT_OFFSET.wrap(expr),
        (true, Expr::ScalarFunction(call)) => WITHOUT_OFFSET.wrap(&mut call.args[0]),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_forgets_the_offset_in_an_aggregate() {
        let sql = "SELECT max(to_timestamp(s)) AT TIME ZONE 'Asia/Tokyo' FROM (VALUES ('2024-03-09T17:00:00Z')) v (s)";
        assert_eq!(super::super::unrepaired(sql).await, "2024-03-09T17:00:00+09:00");
    }
}
