//! A decimal result can have one digit more than its type, since DataFusion only checks its 128 bits. It is then
//! printed without its last digit. A sum wraps around. Here both are errors.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, Projection, Window};

use super::origin::stems_from;
use super::scope::{Scope, cast_in_place};
use super::wrapper::Wrapper;

/// Ten billion values of so many digits have a sum that fits.
const SUMMABLE_DIGITS: u8 = 28;

pub(crate) static CHECKED: Wrapper = Wrapper::new("arrowhouse_checked").computing(DataType::clone, check);

fn check(array: ArrayRef) -> Result<ArrayRef> {
    if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        decimals.validate_decimal_precision(decimals.precision())?;
    }
    Ok(array)
}

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_numerical_operators() && *op != Operator::Modulo => {
            // One check after the last step is enough.
            let _ = (CHECKED.strip(left), CHECKED.strip(right));
            if matches!(scope.type_of(expr), DataType::Decimal128(DECIMAL128_MAX_PRECISION, _)) {
                CHECKED.wrap(expr);
            }
        }
        Expr::AggregateFunction(call) if matches!(call.func.name(), "sum" | "avg") => {
            let result = scope.type_of(&Expr::AggregateFunction(call.clone()));
            if let [value] = &mut call.params.args[..]
                && widen(value, scope)
            {
                // The simplifier moves the outer cast into a projection.
                cast_in_place(expr, &result);
            }
        }
        _ if CHECKED.argument(expr).is_some_and(|inner| CHECKED.argument(inner).is_some()) => {
            CHECKED.strip(expr);
        }
        _ => {}
    }
}

/// A window step holds nothing but calls, so a projection above it narrows their results.
pub(super) fn in_window(step: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Window(mut window) = step else { return Ok(step) };
    let scope = Scope { schema: window.input.schema(), inputs: &[&window.input] };
    let mut narrowed = Vec::new();
    for (expr, at) in window.window_expr.iter_mut().zip(scope.schema.fields().len()..) {
        let result = scope.type_of(expr);
        let name = NamePreserver::new_for_projection().save(expr);
        let widened = std::mem::take(expr).transform_down(|mut part| {
            let is_widened = match &mut part {
                Expr::WindowFunction(call) if matches!(call.fun.name(), "sum" | "avg") => {
                    call.params.args.first_mut().is_some_and(|value| widen(value, &scope))
                }
                _ => false,
            };
            Ok(Transformed::new_transformed(part, is_widened))
        })?;
        narrowed.extend(widened.transformed.then_some((at, result)));
        *expr = name.restore(widened.data);
    }
    if narrowed.is_empty() {
        return Ok(LogicalPlan::Window(window));
    }
    let window = Window::try_new(window.window_expr, window.input)?;
    let mut columns: Vec<_> = window.schema.columns().into_iter().map(Expr::Column).collect();
    for (at, result) in narrowed {
        cast_in_place(&mut columns[at], &result);
        columns[at] = std::mem::take(&mut columns[at]).alias(window.schema.field(at).name());
    }
    Projection::try_new(columns, LogicalPlan::Window(window).into()).map(LogicalPlan::Projection)
}

/// Gives a value 256 bits if its sum may need them. Tells whether it does.
fn widen(value: &mut Expr, scope: &Scope) -> bool {
    let DataType::Decimal128(precision, scale) = scope.type_of(value) else { return false };
    let is_wide = stems_from(value, scope, is_wide_column);
    if is_wide {
        cast_in_place(value, &DataType::Decimal256(precision, scale));
    }
    is_wide
}

fn is_wide_column(expr: &Expr, scope: &Scope) -> Option<bool> {
    let is_wide = matches!(scope.type_of(expr), DataType::Decimal128(precision, _) if precision > SUMMABLE_DIGITS);
    (!is_wide || scope.inputs.is_empty()).then_some(is_wide)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_passes_38_digits() {
        let sql = "SELECT CAST(repeat('9', 38) AS DECIMAL(38, 0)) + 1 > 0";
        assert_eq!(super::super::unrepaired(sql).await, "true");
    }
}
