//! DataFusion turns a comparison of a timestamp's year into a range. An end that the type does not reach, or that the
//! clocks skip, becomes NULL.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Between, BinaryExpr, Expr};

use super::scope::{Scope, is_comparison, literal};
use super::simplification::SHIELD;
use super::wall_times::is_utc;

/// Those whose start and end nanoseconds reach.
const SAFE_YEARS: std::ops::Range<i64> = 1678..2262;

pub(super) fn shield(expr: &mut Expr, scope: &Scope) {
    let (part, years): (&mut Expr, Vec<&Expr>) = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => match time_in(left) {
            Some(_) => (left, vec![right]),
            None => (right, vec![left]),
        },
        Expr::Between(Between { expr, low, high, .. }) => (expr, vec![low, high]),
        Expr::InList(list) => (&mut list.expr, list.list.iter().collect()),
        _ => return,
    };
    let Some(DataType::Timestamp(_, zone)) = time_in(part).map(|time| scope.type_of(time)) else { return };
    let is_safe = |year: &Expr| {
        let year = literal(year).and_then(|year| year.cast_to(&DataType::Int64).ok());
        matches!(year, Some(ScalarValue::Int64(Some(year))) if SAFE_YEARS.contains(&year))
    };
    if zone.is_some_and(|zone| !is_utc(&zone)) || !years.into_iter().all(is_safe) {
        match part {
            Expr::Cast(cast) => SHIELD.wrap(&mut cast.expr),
            call => SHIELD.wrap(call),
        }
    }
}

/// The time that an expression is a part of.
fn time_in(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Cast(cast) => time_in(&cast.expr),
        Expr::ScalarFunction(call) if call.name() == "date_part" => call.args.get(1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_loses_a_late_year() {
        let sql = "SELECT extract(year FROM t) < 9999 FROM (VALUES (TIMESTAMP '2024-05-01')) AS v (t)";
        assert_eq!(super::super::unrepaired(sql).await, "NULL");
    }
}
