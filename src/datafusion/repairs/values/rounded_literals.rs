//! As floats, `0.29 * 100` is just below 29, which shows once it is rounded or cast to an integer. There, arithmetic of
//! literals and integers is done in decimals.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use arrow::datatypes::DataType::{Decimal128, Float64};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Cast, Expr, TryCast, cast, lit};

use super::analysis::coerce_branches;
use super::decimal_literals::{Digits, Exact, WRITTEN};
use super::scope::{Scope, as_call, cast_in_place};

fn is_rounding(function: &str) -> bool {
    matches!(function, "floor" | "ceil" | "round" | "trunc")
}

pub(super) fn repair(expr: &mut Expr, scope: &Scope) -> Result<()> {
    match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) if field.data_type().is_integer() => {
            if let Some(exact) = exact(expr, scope)? {
                **expr = exact;
            }
        }
        Expr::ScalarFunction(call) if is_rounding(call.name()) => {
            if let Some((value, digits)) = call.args.split_first_mut()
                && digits.iter().all(|digits| digits.as_literal().is_some())
                && let Some(exact) = exact(value, scope)?
                && let Decimal128(precision, scale) = scope.type_of(&exact)
            {
                // Rounding up can need one more digit.
                *value = cast(exact, Decimal128(DECIMAL128_MAX_PRECISION.min(precision + 1), scale));
                cast_in_place(expr, &Float64);
            }
        }
        _ => {}
    }
    Ok(())
}

/// The decimal beneath a float that [`repair`] has made.
pub(super) fn decimal_of(expr: &Expr) -> Option<&Expr> {
    let Expr::Cast(Cast { expr: rounded, field }) = expr else { return None };
    let (name, [Expr::Cast(value), ..]) = as_call(rounded)? else { return None };
    let has_literal = || value.expr.exists(|part| Ok(WRITTEN.argument(part).is_some())).unwrap_or(false);
    let is_repaired = *field.data_type() == Float64 && is_rounding(name) && value.field.data_type().is_decimal();
    (is_repaired && has_literal()).then_some(rounded)
}

fn exact(float: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    if scope.type_of(float) != Float64 {
        return Ok(None);
    }
    let literal = |digits: &Digits, is_certain: bool| {
        Ok((is_certain && !digits.is_extreme()).then(|| WRITTEN.around(lit(digits.decimal(false)))))
    };
    let Some(exact) = (Exact { scope, literal: &literal }).of(float)? else { return Ok(None) };
    let typed = exact.transform_up(|mut part| {
        if let Expr::Case(case) = &mut part {
            coerce_branches(case, scope.schema);
        }
        Ok(Transformed::yes(part))
    });
    Ok(Some(typed?.data))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_rounds_a_float_that_is_just_below() {
        assert_eq!(super::super::unrepaired("SELECT floor(0.29 * 100)").await, "28.0");
    }
}
