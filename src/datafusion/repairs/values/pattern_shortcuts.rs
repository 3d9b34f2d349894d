//! DataFusion's short cuts for regular expressions: `s ~ '.*'` is false for NULL, and a backslash becomes the escape of
//! a `LIKE`.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::scope::{Scope, as_call_mut, is_constant, literal};
use super::simplification::OPAQUE;

pub(super) fn shield(expr: &mut Expr, _: &Scope) {
    use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    let (text, pattern) = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch, right }) => {
            (&**left, &mut **right)
        }
        other => match as_call_mut(other) {
            Some(("regexp_like", [text, pattern, ..])) => (&*text, pattern),
            _ => return,
        },
    };
    let is_plain =
        |pattern: ScalarValue| pattern.try_as_str().flatten().is_some_and(|it| it != ".*" && !it.contains('\\'));
    if !is_constant(text) && is_constant(pattern) && !literal(pattern).is_some_and(is_plain) {
        OPAQUE.wrap(pattern);
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_matches_null() {
        let sql = "SELECT s ~ '.*' FROM (VALUES (arrow_cast(NULL, 'Utf8'))) AS v (s)";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
