//! `LIKE … ESCAPE`. DataFusion knows only the backslash, so a pattern is written anew with that.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, not_impl_err, plan_err};
use datafusion::logical_expr::{Expr, Like, lit};

pub(super) fn rewrite(expr: Expr, _: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
    match expr {
        Expr::Like(like @ Like { escape_char: Some(escape), .. }) if escape != '\\' => {
            let pattern = match like.pattern.as_literal() {
                Some(value) if value.is_null() => like.pattern.clone(),
                value => match value.and_then(|value| value.try_as_str().flatten()) {
                    Some(text) => Box::new(lit(with_backslashes(text, escape)?)),
                    None => return not_impl_err!("ESCAPE '{escape}' is supported only after a constant pattern"),
                },
            };
            Ok(Transformed::yes(Expr::Like(Like { pattern, escape_char: None, ..like })))
        }
        other => Ok(Transformed::no(other)),
    }
}

fn with_backslashes(pattern: &str, escape: char) -> Result<String> {
    let mut written = String::new();
    let mut rest = pattern.chars();
    while let Some(first) = rest.next() {
        let is_escaped = first == escape;
        let Some(letter) = (if is_escaped { rest.next() } else { Some(first) }) else {
            return plan_err!("a pattern of LIKE cannot end with its ESCAPE character");
        };
        if letter == '\\' || (is_escaped && matches!(letter, '%' | '_')) {
            written.push('\\');
        }
        written.push(letter);
    }
    Ok(written)
}
