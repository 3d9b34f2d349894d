//! DataFusion's `ANY` of an array is false where SQL has NULL, for an array that holds one. It plans `=` as `array_has`.

use std::sync::Arc;

use arrow::datatypes::DataType::{FixedSizeList, LargeList, List};
use datafusion::common::ScalarValue;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::functions_nested::array_has::array_has_udf;
use datafusion::functions_nested::expr_fn::{array_compact, array_length};
use datafusion::logical_expr::{Case, Expr, lit};

use super::origin::stems_from;
use super::scope::{Scope, as_call};
use super::wrapper::Wrapper;
use crate::datafusion::dialect::has_unchecked_column;

/// Around the array of an `= ANY`.
pub(super) static QUANTIFIED: Wrapper = Wrapper::new("arrowhouse_any");

/// Gives the session a copy of `array_has`. The planner takes that for a call, and the original for `= ANY`.
pub(super) fn tell_calls_apart(state: &mut SessionState) {
    let original = array_has_udf();
    if state.scalar_functions().get(original.name()).is_some_and(|own| Arc::ptr_eq(own, &original)) {
        // It cannot fail.
        let _ = state.register_udf(Arc::new(original.as_ref().clone()));
    }
}

/// Gives an `= ANY` that DataFusion has parsed the form that ours have. A DataFrame calls the original too.
pub(super) fn mark_unchecked(expr: &mut Expr, scope: &Scope) {
    let Expr::ScalarFunction(call) = expr else { return };
    let is_unchecked = |argument| stems_from(argument, scope, |part, _| has_unchecked_column(part).then_some(true));
    if !Arc::ptr_eq(&call.func, &array_has_udf()) || !call.args.iter().any(is_unchecked) {
        return;
    }
    match &mut call.args[..] {
        [Expr::ScalarFunction(list), member] if list.name() == "make_array" && !list.args.is_empty() => {
            *expr = std::mem::take(member).in_list(std::mem::take(&mut list.args), false);
        }
        [array, _] => QUANTIFIED.wrap(array),
        _ => {}
    }
}

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    let array = match expr {
        Expr::ScalarFunction(call) if call.name() == "array_has" => {
            call.args.first_mut().and_then(|array| QUANTIFIED.strip(array).then_some(&*array))
        }
        Expr::Case(case) => ordered_array(case),
        _ => None,
    };
    if let Some(array) = array
        && let List(element) | LargeList(element) | FixedSizeList(element, _) = scope.type_of(array)
        && element.is_nullable()
    {
        let holds_null = array_length(array_compact(array.clone())).lt(array_length(array.clone()));
        *expr = std::mem::take(expr).or(holds_null.is_true().and(lit(ScalarValue::Boolean(None))));
    }
}

/// The array, if this is how DataFusion plans any other comparison: by the least or the greatest element.
fn ordered_array(case: &Case) -> Option<&Expr> {
    let [(has_bound, _), (has_array, otherwise)] = &case.when_then_expr[..] else { return None };
    let (Expr::IsNotNull(bound), Expr::IsNotNull(array)) = (&**has_bound, &**has_array) else { return None };
    let is_bound = matches!(as_call(bound), Some(("array_min" | "array_max", [of, ..])) if *of == **array);
    let is_unknown = case.else_expr.as_deref() == Some(&lit(ScalarValue::Boolean(None)));
    (is_bound && **otherwise == lit(false) && is_unknown).then_some(array)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_passes_over_null() {
        let sql = "SELECT 3 = ANY(a) FROM (VALUES ([1, NULL])) AS v (a)";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
