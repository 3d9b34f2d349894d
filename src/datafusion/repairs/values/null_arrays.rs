//! DataFusion's `array_has_any` and `array_has_all` of a NULL array give NULL, unless the second array is empty
//! throughout a batch. Here they always do.

use arrow::array::Array;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Case, Expr, lit};

use super::scope::{Scope, as_call};

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    let Some(("array_has_any" | "array_has_all", lists @ [_, wanted])) = as_call(expr) else { return };
    let is_filled = match wanted {
        Expr::ScalarFunction(list) => list.name() == "make_array" && !list.args.is_empty(),
        Expr::Literal(ScalarValue::List(list), _) => !list.values().is_empty(),
        _ => false,
    };
    let nullable = lists.iter().filter(|list| !is_filled && scope.is_nullable(list));
    if let Some(has_null) = nullable.map(|list| list.clone().is_null()).reduce(Expr::or) {
        let null = lit(ScalarValue::Boolean(None));
        *expr = Expr::Case(Case::new(None, vec![(has_null.into(), null.into())], Some(std::mem::take(expr).into())));
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_finds_nothing_in_null() {
        let sql = "SELECT array_has_all(a, b) FROM (VALUES (CAST(NULL AS INT[]), CAST([] AS INT[]))) AS v (a, b)";
        assert_eq!(super::super::unrepaired(sql).await, "true");
    }
}
