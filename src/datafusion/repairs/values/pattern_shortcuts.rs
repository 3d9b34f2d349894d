//! DataFusion's short cuts for searches: `s ~ '.*'` is false for NULL, a backslash becomes the escape of a `LIKE`, and
//! `array_has` of a constant array with a NULL becomes an `IN`, which is NULL where it should be false.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::scope::{Scope, is_constant, literal};
use super::simplification::OPAQUE;

pub(super) fn shield(expr: &mut Expr, scope: &Scope) {
    use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    let (text, pattern) = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch, right }) => {
            (&**left, &mut **right)
        }
        Expr::ScalarFunction(call) => match (call.func.name(), &mut call.args[..]) {
            ("regexp_like", [text, pattern, ..]) => (&*text, pattern),
            ("array_has", [list, member]) if !is_constant(member) && may_list_null(list, scope) => {
                return OPAQUE.wrap(list);
            }
            _ => return,
        },
        _ => return,
    };
    let is_plain =
        |pattern: ScalarValue| pattern.try_as_str().flatten().is_some_and(|it| it != ".*" && !it.contains('\\'));
    if !is_constant(text) && is_constant(pattern) && !literal(pattern).is_some_and(is_plain) {
        OPAQUE.wrap(pattern);
    }
}

fn may_list_null(list: &Expr, scope: &Scope) -> bool {
    match list {
        Expr::Literal(ScalarValue::List(list), _) => list.values().logical_null_count() > 0,
        Expr::Cast(cast) => may_list_null(&cast.expr, scope),
        Expr::ScalarFunction(call) if call.name() == "make_array" => call.args.iter().any(|it| scope.is_nullable(it)),
        other => is_constant(other) && other.as_literal().is_none(),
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
