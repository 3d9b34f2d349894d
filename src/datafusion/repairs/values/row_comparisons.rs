//! DataFusion compares `(a, b)` with `(x, y)` as two structs, in which NULL equals NULL and literals are rounded.
//! In SQL that is a comparison of each pair.

use datafusion::common::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, binary_expr};

use super::scope::{as_call, as_call_mut};

/// A longer list stays one, which a scan can send as a table.
const MAX_ROWS: usize = 64;

fn fields(expr: &Expr) -> Option<&[Expr]> {
    if let Some(("struct", fields)) = as_call(expr) { Some(fields) } else { None }
}

/// The comparison by its pairs, each of which has been given to `repair`.
pub(super) fn term_by_term(expr: &Expr, repair: impl Fn(&mut Expr) -> Result<()>) -> Result<Option<Expr>> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => compare(left, *op, right, &repair),
        Expr::InList(InList { expr, list, negated }) if list.len() <= MAX_ROWS => {
            let each = list.iter().map(|row| compare(expr, Operator::Eq, row, &repair));
            let any = each.collect::<Result<Option<Vec<_>>>>()?.and_then(|each| each.into_iter().reduce(Expr::or));
            Ok(any.map(|any| if *negated { !any } else { any }))
        }
        _ => Ok(None),
    }
}

fn compare(left: &Expr, op: Operator, right: &Expr, repair: &dyn Fn(&mut Expr) -> Result<()>) -> Result<Option<Expr>> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    let rows = fields(left).zip(fields(right)).filter(|(first, second)| first.len() == second.len());
    let Some((first, second)) = rows.filter(|_| !left.is_volatile() && !right.is_volatile()) else { return Ok(None) };
    let mut later: Option<Expr> = None;
    for (first, second) in first.iter().zip(second).rev() {
        let term = |op| {
            let mut term = binary_expr(first.clone(), op, second.clone());
            repair(&mut term).map(|()| term)
        };
        later = Some(match (op, later) {
            (Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom, None) => term(op)?,
            (Eq | IsNotDistinctFrom, Some(later)) => term(op)?.and(later),
            (NotEq | IsDistinctFrom, Some(later)) => term(op)?.or(later),
            (Lt | LtEq, Some(later)) => term(Lt)?.or(term(Eq)?.and(later)),
            (Gt | GtEq, Some(later)) => term(Gt)?.or(term(Eq)?.and(later)),
            _ => return Ok(None),
        });
    }
    Ok(later)
}

/// The values in each place of the rows of a long list.
pub(super) fn fields_of(list: &mut InList) -> Vec<Vec<&mut Expr>> {
    let mut places: Vec<Vec<_>> = fields(&list.expr).unwrap_or_default().iter().map(|_| Vec::new()).collect();
    for row in [&mut *list.expr].into_iter().chain(&mut list.list) {
        if let Some(("struct", fields)) = as_call_mut(row) {
            places.iter_mut().zip(fields).for_each(|(place, field)| place.push(field));
        }
    }
    places
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_finds_null_equal_to_null() {
        let sql = "SELECT (x, 1) = (y, 1) FROM (VALUES (CAST(NULL AS INT), CAST(NULL AS INT))) AS v (x, y)";
        assert_eq!(super::super::unrepaired(sql).await, "true");
    }
}
