//! DataFusion turns `array_has([a, b], x)` into `x IN (a, b)`, which is NULL and not false beside a NULL element.

use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, Value};

use super::scope::{Scope, as_call_mut, is_constant};
use super::simplification::OPAQUE;

const NAMES: [&str; 4] = ["array_has", "list_has", "array_contains", "list_contains"];

/// A constant array is left to [`without_nulls`], since DataFusion plans `= ANY` as this call too.
pub(super) fn shield(expr: &mut Expr, scope: &Scope) {
    if let Some(("array_has", [array, ..])) = as_call_mut(expr)
        && !is_constant(array)
        && may_list_null(array, scope)
    {
        OPAQUE.wrap(array);
    }
}

fn may_list_null(array: &Expr, scope: &Scope) -> bool {
    match array {
        Expr::Cast(cast) => may_list_null(&cast.expr, scope),
        Expr::ScalarFunction(call) if call.name() == "make_array" => call.args.iter().any(|it| scope.is_nullable(it)),
        _ => false,
    }
}

/// Leaves out the NULLs that are written in such an array. None of them could match.
pub(in crate::datafusion::repairs) fn without_nulls(expr: &mut ast::Expr) {
    if let ast::Expr::Function(call) = expr
        && NAMES.contains(&call.name.to_string().to_lowercase().as_str())
        && let FunctionArguments::List(list) = &mut call.args
        && let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Array(array)))) = list.args.first_mut()
    {
        array.elem.retain(|element| !matches!(element, ast::Expr::Value(it) if it.value == Value::Null));
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_does_not_know_whether_an_array_has_it() {
        let sql = "SELECT array_has([a, b], 2) FROM (VALUES (1, CAST(NULL AS BIGINT))) AS v (a, b)";
        assert_eq!(super::super::unrepaired(sql).await, "NULL");
    }
}
