//! The scale of a rounded decimal follows a literal number of digits, but not one under the cast that coercion adds. The
//! simplifier removes that cast, and the steps around it then fail on a type that they did not expect.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, lit};

use super::scope::as_call_mut;

pub(super) fn repair(expr: &mut Expr) {
    if let Some(("round", [_, digits, ..])) = as_call_mut(expr)
        && let Some(ScalarValue::Int64(Some(count))) = digits.as_literal()
        && let Ok(count) = i32::try_from(*count)
    {
        *digits = lit(count);
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_loses_track_of_a_rounded_scale() {
        let sql =
            "SELECT r >= p FROM (SELECT round(p, 1) AS r, p FROM (VALUES (CAST('1.25' AS DECIMAL(9, 2)))) AS v (p))";
        assert!(super::super::unrepaired(sql).await.contains("Invalid comparison"));
    }
}
