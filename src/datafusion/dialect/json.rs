//! Plans `->` and `->>`.

use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::planner::{PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, expr::InList};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use crate::datafusion::pushdown::remote::JsonPath;
use crate::datafusion::steps::is_comparison;

/// `document -> key -> key`: the JSON text at a path of keys and positions, in a JSON column or in JSON text.
pub fn json_path(document: Expr, path: impl IntoIterator<Item = Expr>) -> Expr {
    path_of(document, path, false)
}

/// `document -> key ->> key`: the same, with a string unquoted, and NULL for JSON's null.
pub fn json_path_text(document: Expr, path: impl IntoIterator<Item = Expr>) -> Expr {
    path_of(document, path, true)
}

fn path_of(document: Expr, path: impl IntoIterator<Item = Expr>, as_text: bool) -> Expr {
    let mut arguments = match document {
        Expr::ScalarFunction(call) if call.func == JsonPath::function(false) => call.args,
        other => vec![other],
    };
    arguments.extend(path);
    JsonPath::function(as_text).call(arguments)
}

/// The parser binds the arrows less tightly than a comparison: `a = b ->> 'k'` comes as `(a = b) ->> 'k'`.
pub(super) fn plan_arrow(expr: RawBinaryExpr, _: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
    let as_text = match expr.op {
        BinaryOperator::Arrow => false,
        BinaryOperator::LongArrow => true,
        _ => return Ok(PlannerResult::Original(expr)),
    };
    let RawBinaryExpr { mut left, mut right, .. } = expr;
    let (document, key) = (last_operand(&mut left), first_operand(&mut right));
    if key.as_literal().is_none() {
        return plan_err!(
            "a constant has to follow -> and ->>; write (document ->> 'key') in parentheses to compute with it"
        );
    }
    *key = path_of(std::mem::take(document), [key.clone()], as_text);
    *document = right;
    Ok(PlannerResult::Planned(left))
}

fn last_operand(expr: &mut Expr) -> &mut Expr {
    if !matches!(expr, Expr::BinaryExpr(binary) if is_comparison(binary.op)) {
        return expr;
    }
    if let Expr::BinaryExpr(BinaryExpr { right, .. }) = expr { right } else { expr }
}

fn first_operand(expr: &mut Expr) -> &mut Expr {
    if matches!(expr, Expr::BinaryExpr(binary) if !is_comparison(binary.op)) {
        return expr;
    }
    match expr {
        Expr::BinaryExpr(BinaryExpr { left: first, .. })
        | Expr::Like(Like { expr: first, .. })
        | Expr::InList(InList { expr: first, .. })
        | Expr::Between(Between { expr: first, .. })
        | Expr::IsNull(first)
        | Expr::IsNotNull(first) => first,
        other => other,
    }
}
