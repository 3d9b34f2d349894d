//! To compare a timestamp with a finer literal, DataFusion cuts the literal: `ts >= 12:00:00.5` keeps 12:00:00.
//!
//! Here the column stays bare too, and the literal is rounded in the direction that keeps the answer.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};

use super::durations::per_second;
use super::lossy_casts::{KEPT, moves_to_a_zone};
use super::scope::{Scope, is_comparison};
use super::simplification::SHIELD;

pub(super) fn ticks(time: &ScalarValue) -> Option<(i64, TimeUnit)> {
    let DataType::Timestamp(unit, _) = time.data_type() else { return None };
    Some((i64::try_from(time.clone()).ok()?, unit))
}

pub(super) fn timestamp(ticks: i64, unit: TimeUnit, zone: Option<Arc<str>>) -> Option<Expr> {
    ScalarValue::from(ticks).cast_to(&DataType::Timestamp(unit, zone)).ok().map(lit)
}

/// A timestamp beneath a cast to a finer unit.
struct Coarse<'a> {
    expr: &'a Expr,
    unit: TimeUnit,
    zone: Option<Arc<str>>,
}

impl<'a> Coarse<'a> {
    fn of(expr: &'a Expr, scope: &Scope) -> Option<Self> {
        let (expr, to) = match expr {
            Expr::Cast(cast) => (&*cast.expr, cast.field.data_type()),
            _ => return None,
        };
        let DataType::Timestamp(fine, _) = to else { return None };
        match scope.type_of(expr) {
            from if moves_to_a_zone(&from, to) => None,
            DataType::Timestamp(unit, zone) if unit < *fine => Some(Self { expr, unit, zone }),
            _ => None,
        }
    }

    /// A literal in this unit, rounded down and up.
    fn bounds(&self, literal: &Expr) -> Option<[Expr; 2]> {
        let (ticks, fine) = ticks(literal.as_literal()?).filter(|(_, fine)| *fine > self.unit)?;
        let factor = per_second(fine) / per_second(self.unit);
        let floor = ticks.div_euclid(factor);
        let ceiling = floor + i64::from(ticks % factor != 0);
        Some([timestamp(floor, self.unit, self.zone.clone())?, timestamp(ceiling, self.unit, self.zone.clone())?])
    }

    fn exactly(&self, literal: &Expr) -> Option<Expr> {
        self.bounds(literal).and_then(|[floor, ceiling]| (floor == ceiling).then_some(floor))
    }
}

pub(super) fn shield(expr: &mut Expr, scope: &Scope) {
    if Coarse::of(expr, scope).is_some() {
        SHIELD.wrap(expr);
    }
}

pub(super) fn bare_column(expr: &mut Expr, scope: &Scope) {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) && right.as_literal().is_some() => {
            while let Some(coarse) = Coarse::of(left, scope) {
                let bound = match op {
                    Operator::Gt | Operator::LtEq => coarse.bounds(right).map(|[floor, _]| floor),
                    Operator::Lt | Operator::GtEq => coarse.bounds(right).map(|[_, ceiling]| ceiling),
                    _ => coarse.exactly(right),
                };
                let Some(bound) = bound else { return KEPT.wrap(left) };
                **left = coarse.expr.clone();
                **right = bound;
            }
        }
        Expr::InList(list) => {
            let Some(coarse) = Coarse::of(&list.expr, scope) else { return };
            if let Some(members) = list.list.iter().map(|member| coarse.exactly(member)).collect() {
                *list.expr = coarse.expr.clone();
                list.list = members;
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_cuts_a_fine_literal() {
        let sql = "SELECT t >= TIMESTAMP '1970-01-01 00:00:00.5' FROM (VALUES (from_unixtime(0))) AS v (t)";
        assert_eq!(super::super::unrepaired(sql).await, "true");
    }
}
