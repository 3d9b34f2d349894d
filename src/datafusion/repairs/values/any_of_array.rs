//! DataFusion plans `x = ANY(array)` as `array_has`, which is false where SQL has NULL for an array that holds one.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions_nested::expr_fn::{array_compact, array_length};
use datafusion::logical_expr::{Expr, lit};

use super::scope::Scope;
use super::wrapper::Wrapper;

/// Around the array of an `ANY`.
pub(super) static QUANTIFIED: Wrapper = Wrapper::new("arrowhouse_any");

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    let Expr::ScalarFunction(call) = expr else { return };
    let ("array_has", [array, _]) = (call.func.name(), &mut call.args[..]) else { return };
    if QUANTIFIED.strip(array) && matches!(scope.type_of(array), DataType::List(element) if element.is_nullable()) {
        let holds_null = array_length(array_compact(array.clone())).lt(array_length(array.clone()));
        *expr = std::mem::take(expr).or(holds_null.is_true().and(lit(ScalarValue::Boolean(None))));
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_passes_over_null() {
        let sql = "SELECT 3 = ANY(a) FROM (VALUES ([1, NULL])) AS v (a)";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
