//! `array_sort` puts NULL first, where `ORDER BY` puts it above every value.

use datafusion::logical_expr::{Expr, lit};

use super::instants::text;

pub(super) fn repair(expr: &mut Expr) {
    let Expr::ScalarFunction(call) = expr else { return };
    match (call.func.name(), &call.args[..]) {
        ("array_sort", [_]) => call.args.extend([lit("ASC"), lit("NULLS LAST")]),
        ("array_sort", [_, order]) if text(order).is_some_and(|order| order.eq_ignore_ascii_case("ASC")) => {
            call.args.push(lit("NULLS LAST"));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_puts_null_first() {
        assert_eq!(super::super::unrepaired("SELECT array_sort([1, NULL])").await, "[NULL, 1]");
    }
}
