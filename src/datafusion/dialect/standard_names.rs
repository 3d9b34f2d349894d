//! Some of the server's functions have a name from other dialects, and not its meaning: `mod` of a decimal ignores its
//! point, and `ucase`, `lcase` and `locate` go by bytes. These calls become DataFusion's own.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::functions::expr_fn::{lower, strpos, upper};
use datafusion::logical_expr::{Expr, ExprSchemable};

pub(super) fn rewrite(expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
    let (Expr::ScalarFunction(call), Some(name)) = (&expr, super::server_function(&expr)) else {
        return Ok(Transformed::no(expr));
    };
    let has_decimal = || call.args.iter().any(|operand| operand.get_type(schema).is_ok_and(|own| own.is_decimal()));
    Ok(Transformed::yes(match (name, &call.args[..]) {
        ("mod" | "modulo", [dividend, divisor]) if has_decimal() => dividend.clone() % divisor.clone(),
        ("ucase", [text]) => upper(text.clone()),
        ("lcase", [text]) => lower(text.clone()),
        ("locate", [part, text]) => strpos(text.clone(), part.clone()),
        _ => return Ok(Transformed::no(expr)),
    }))
}
