//! Computes on this machine what a join's condition makes of a local input, so that only the result has to travel.
//!
//! ```text
//! t JOIN l ON t.hash = md5(l.email)    →    t JOIN (SELECT *, md5(email) AS operand FROM l) ON t.hash = operand
//! ```

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, Join, ident};

use crate::datafusion::dialect::server_function;
use crate::datafusion::steps::extend;

pub(super) const NAME_START: &str = "__arrowhouse_operand_";

/// The join with such operands as columns of its local side, if it has any. It gives more columns than `join` does.
pub(super) fn computed_locally(join: &Join, is_left: bool) -> Result<Option<Join>> {
    let (local, other) = if is_left { (&join.left, &join.right) } else { (&join.right, &join.left) };
    let mut operands = Vec::new();
    let mut extract = |expr: Expr, is_local: &dyn Fn(&Column) -> bool| {
        let extracted = expr.transform_down(|expr| {
            if !is_worth_computing(&expr)? || !expr.column_refs().into_iter().all(is_local) {
                return Ok(Transformed::no(expr));
            }
            let name = format!("{NAME_START}{}", operands.len());
            operands.push(expr.alias(&name));
            Ok(Transformed::new(ident(name), true, TreeNodeRecursion::Jump))
        });
        extracted.map(|extracted| extracted.data)
    };
    let mut on = join.on.clone();
    for (left, right) in &mut on {
        let key = if is_left { left } else { right };
        *key = extract(key.clone(), &|_| true)?;
    }
    let is_local = |column: &Column| local.schema().has_column(column) && !other.schema().has_column(column);
    let filter = join.filter.clone().map(|filter| extract(filter, &is_local)).transpose()?;
    if operands.is_empty() {
        return Ok(None);
    }
    let wider = Arc::new(extend(local.as_ref().clone(), operands)?);
    let (left, right) = if is_left { (wider, other.clone()) } else { (other.clone(), wider) };
    Join::try_new(left, right, on, filter, join.join_type, join.join_constraint, join.null_equality, join.null_aware)
        .map(Some)
}

/// A cast stays in the condition, where the server's side can often do without its own.
fn is_worth_computing(expr: &Expr) -> Result<bool> {
    let needs_more = |expr: &Expr| {
        matches!(expr, Expr::ScalarSubquery(_) | Expr::OuterReferenceColumn(..)) || server_function(expr).is_some()
    };
    Ok(!matches!(expr, Expr::Column(_) | Expr::Cast(_) | Expr::Alias(_))
        && expr.any_column_refs()
        && !expr.is_volatile()
        && !expr.exists(|expr| Ok(needs_more(expr)))?)
}
