//! A decimal result can have one digit more than its type, since DataFusion only checks its 128 bits. It is then
//! printed without its last digit. A sum wraps around. Here both are errors.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type};
use datafusion::common::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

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
                && let DataType::Decimal128(precision, scale) = scope.type_of(value)
                && stems_from(value, scope, is_wide_column)
            {
                // The simplifier moves the outer cast into a projection.
                cast_in_place(value, &DataType::Decimal256(precision, scale));
                cast_in_place(expr, &result);
            }
        }
        _ if CHECKED.argument(expr).is_some_and(|inner| CHECKED.argument(inner).is_some()) => {
            CHECKED.strip(expr);
        }
        _ => {}
    }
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
