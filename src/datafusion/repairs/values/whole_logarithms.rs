//! DataFusion's `log` divides two natural logarithms, so that of 1000 lies below 3, and `floor` makes it 2.

use datafusion::functions::expr_fn::{log2, log10};
use datafusion::logical_expr::Expr;

use super::scope::{Scope, literal};

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    let Expr::ScalarFunction(call) = &*expr else { return };
    let (base, value) = match (call.name(), &call.args[..]) {
        ("log", [value]) => (Some(10.0), value),
        ("log", [base, value]) => (literal(base).and_then(|base| base.to_string().parse::<f64>().ok()), value),
        _ => return,
    };
    match base.filter(|_| scope.type_of(value).is_numeric()) {
        Some(2.0) => *expr = log2(value.clone()),
        Some(10.0) => *expr = log10(value.clone()),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_falls_short() {
        assert_eq!(super::super::unrepaired("SELECT log(1000.0)").await, "2.9999999999999996");
    }
}
