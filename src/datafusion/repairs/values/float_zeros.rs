//! DataFusion's `=` finds -0 equal to 0, but its `IN`, `CASE x WHEN` and `nullif` go by the bits. Here they use `=`.
//! So do the keys of its windows, which here have no -0.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, lit};

use super::scope::{Scope, cast_in_place, compared_singly, is_comparison};

pub(super) fn in_choice(expr: &mut Expr, scope: &Scope) {
    let is_float = |expr: &Expr| scope.type_of(expr).is_floating();
    match expr {
        Expr::Case(case) => {
            let has_float = case.when_then_expr.iter().any(|(when, _)| is_float(when));
            if let Some(subject) =
                case.expr.take_if(|subject| (has_float || is_float(subject)) && !subject.is_volatile())
            {
                for (when, _) in &mut case.when_then_expr {
                    **when = Expr::eq((*subject).clone(), std::mem::take(&mut **when));
                }
            }
        }
        Expr::ScalarFunction(call) if call.name() == "nullif" => {
            let [value, other] = &call.args[..] else { return };
            let is_nonzero = other.as_literal().is_some() && zero(other).is_none();
            if is_float(value) && !value.is_volatile() && !is_nonzero {
                let mut value = value.clone();
                let test = value.clone().eq(other.clone());
                let data_type = scope.type_of(expr);
                if scope.type_of(&value) != data_type {
                    cast_in_place(&mut value, &data_type);
                }
                let null = lit(ScalarValue::try_from(data_type).unwrap_or(ScalarValue::Null));
                *expr = Expr::Case(Case::new(None, vec![(test.into(), null.into())], Some(value.into())));
            }
        }
        _ => {}
    }
}

/// Adding 0 turns -0 into 0, and changes no other float.
pub(super) fn in_window(expr: &mut Expr, scope: &Scope) {
    let Expr::WindowFunction(call) = expr else { return };
    let sort_keys = call.params.order_by.iter_mut().map(|key| &mut key.expr);
    for key in call.params.partition_by.iter_mut().chain(sort_keys) {
        let is_done = matches!(key, Expr::BinaryExpr(sum) if sum.op == Operator::Plus && zero(&sum.right).is_some());
        let data_type = scope.type_of(key);
        if data_type.is_floating()
            && !is_done
            && let Ok(zero) = ScalarValue::new_zero(&data_type)
        {
            *key = std::mem::take(key) + lit(zero);
        }
    }
}

/// Runs after the simplifier, which makes lists of equalities.
pub(super) fn in_comparison(expr: &mut Expr, scope: &Scope) {
    match expr {
        // The optimizer merges comparisons by the bits of their literals too.
        Expr::BinaryExpr(BinaryExpr { op, right, .. }) if is_comparison(*op) => {
            if let Some(zero) = zero(right).filter(|zero| zero.data_type().is_floating()) {
                **right = lit(zero);
            }
        }
        Expr::InList(list) if scope.type_of(&list.expr).is_floating() => {
            let needs_equality = |member: &Expr| member.as_literal().is_none() || zero(member).is_some();
            if list.expr.is_volatile() || !list.list.iter().any(needs_equality) {
                return;
            }
            let mut singles: Vec<_> = list.list.extract_if(.., |member| needs_equality(member)).collect();
            let one_zero = singles.iter().find_map(zero).map(lit);
            singles.retain(|member| member.as_literal().is_none());
            singles.extend(one_zero);
            *expr = compared_singly(list, singles);
        }
        _ => {}
    }
}

/// The positive zero, if `expr` is a literal of either one.
fn zero(expr: &Expr) -> Option<ScalarValue> {
    match *expr.as_literal()? {
        ScalarValue::Float64(Some(0.0)) => Some(0.0_f64.into()),
        ScalarValue::Float32(Some(0.0)) => Some(0.0_f32.into()),
        ref other => ScalarValue::new_zero(&other.data_type()).ok().filter(|zero| zero == other),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_tells_the_zeros_apart() {
        let sql = "SELECT f IN (0.0, 1.0, 2.0, 3.0) FROM (VALUES (-0.0)) AS v (f)";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
