//! A timestamp without a zone can be an instant in one row and a time on the wall in the next: where it is parsed from
//! text, or merges `now()` with other times. Its type cannot tell them apart, so the zone that it meets is taken to the
//! place where each value is made.

use std::sync::Arc;

use arrow::datatypes::DataType::Timestamp;
use datafusion::common::{Column, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Between, BinaryExpr, Cast, Expr, LogicalPlan, Operator, TryCast, cast, try_cast};

use super::instants::{give_zone, is_instant};
use super::origin::source_of;
use super::scope::{
    Scope, branches_mut, cast_in_place, column_of, input_schema, is_comparison, is_constant, replace_column, retype,
};
use super::wall_times::{self, is_utc};
use crate::datafusion::steps::each_node;

/// The zone of a timestamp, unless its wall is that of UTC.
pub(super) fn zone_of(expr: &Expr, scope: &Scope) -> Option<Arc<str>> {
    let Timestamp(_, zone) = scope.type_of(expr) else { return None };
    zone.filter(|zone| !is_utc(zone))
}

pub(super) fn in_cast(expr: &mut Expr, scope: &Scope) {
    if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = expr
        && let Timestamp(_, Some(zone)) = field.data_type()
    {
        read_in(expr, zone, scope);
    }
}

/// Gives the zone to an expression that can mix the two kinds. Tells whether it is one.
pub(super) fn read_in(expr: &mut Expr, zone: &Arc<str>, scope: &Scope) -> bool {
    let (Timestamp(unit, None), false) = (scope.type_of(expr), is_utc(zone)) else { return false };
    let zoned = Timestamp(unit, Some(zone.clone()));
    let is_text = |source: &Expr| scope.type_of(source).is_string() && !is_constant(source);
    let has_instant = is_instant(expr, scope);
    let merge = |mut parts: Vec<&mut Expr>| {
        let read = parts.iter_mut().map(|part| read_in(part, zone, scope)).filter(|is_read| *is_read).count();
        let is_mixed = read > 0 || has_instant;
        for part in parts.into_iter().filter(|_| is_mixed) {
            give_zone(part, scope);
            cast_in_place(part, &zoned);
            wall_times::in_cast(part);
        }
        is_mixed
    };
    let parsed = match expr {
        Expr::Cast(Cast { expr: source, .. }) if is_text(source) => cast((**source).clone(), zoned),
        Expr::TryCast(TryCast { expr: source, .. }) if is_text(source) => try_cast((**source).clone(), zoned),
        Expr::ScalarFunction(call) if matches!(call.name(), "coalesce" | "nvl" | "greatest" | "least") => {
            return merge(call.args.iter_mut().collect());
        }
        Expr::ScalarFunction(call) => match &call.args[..] {
            [source] if call.name().starts_with("to_timestamp") && is_text(source) => cast(source.clone(), zoned),
            _ => return false,
        },
        Expr::Case(case) => return merge(branches_mut(case).collect()),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
            return read_in(left, zone, scope) || read_in(right, zone, scope);
        }
        _ => return false,
    };
    *expr = parsed;
    true
}

/// The columns that a step casts to a zone, or compares with a column that has one.
pub(super) fn columns_beside_zones(plan: &LogicalPlan) -> Result<Vec<(Column, Arc<str>)>> {
    let mut columns = Vec::new();
    let schema = input_schema(plan)?;
    let scope = Scope { schema: &schema, inputs: &[] };
    let mut meet = |operands: &[&Expr]| {
        let mut varying = operands.iter().filter(|operand| !is_constant(operand));
        if let Some(zone) = varying.find_map(|operand| zone_of(operand, &scope)) {
            let found = operands.iter().filter_map(|operand| operand.try_as_col());
            columns.extend(found.map(|column| (column.clone(), zone.clone())));
        }
    };
    if let LogicalPlan::Join(join) = plan {
        join.on.iter().for_each(|(left, right)| meet(&[left, right]));
    }
    each_node(plan, |expr| {
        match expr {
            Expr::Cast(Cast { expr: source, .. }) if matches!(**source, Expr::Column(_)) => meet(&[expr, source]),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => meet(&[left, right]),
            Expr::Between(Between { expr, low, high, .. }) => meet(&[expr, low, high]),
            _ => {}
        }
        Ok(())
    })?;
    Ok(columns)
}

/// The plan with a column in the zone, if it can mix the two kinds. Its schemas are left to be renewed.
pub(super) fn zoned_column(plan: &LogicalPlan, index: usize, zone: &Arc<str>) -> Option<LogicalPlan> {
    let Timestamp(unit, None) = plan.schema().fields().get(index)?.data_type() else { return None };
    let zoned = Timestamp(*unit, Some(zone.clone()));
    let has_instant = || is_instant(&column_of(plan, index), &Scope { schema: plan.schema(), inputs: &[plan] });
    let mut plan = plan.clone();
    if let Some((input, index)) = source_of(&mut plan, index) {
        *input = zoned_column(input, index, zone)?.into();
        return Some(plan);
    }
    match &mut plan {
        LogicalPlan::Projection(projection) => {
            let scope = Scope { schema: projection.input.schema(), inputs: &[&projection.input] };
            let name = NamePreserver::new_for_projection().save(&projection.expr[index]);
            let mut expr = projection.expr[index].clone().unalias();
            read_in(&mut expr, zone, &scope).then_some(())?;
            projection.expr[index] = name.restore(expr);
        }
        // The other inputs then meet the zone of this one.
        LogicalPlan::Union(union) => {
            let mut inputs = union.inputs.iter().enumerate();
            match inputs.find_map(|(at, input)| Some((at, zoned_column(input, index, zone)?))) {
                Some((at, input)) => union.inputs[at] = input.into(),
                None => {
                    let first = union.inputs.first_mut().filter(|_| has_instant())?;
                    let column = cast(column_of(first, index), zoned);
                    replace_column(first, index, column).ok()?;
                }
            }
        }
        LogicalPlan::Values(values) if has_instant() => {
            values.values.iter_mut().for_each(|row| cast_in_place(&mut row[index], &zoned));
            retype(values, index, zoned).ok()?;
        }
        _ => return None,
    }
    Some(plan)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_forgets_the_offset_of_text() {
        let sql = "SELECT to_timestamp(s) AT TIME ZONE 'Asia/Tokyo' FROM (VALUES ('2024-03-09T17:00:00Z')) AS v (s)";
        assert_eq!(super::super::unrepaired(sql).await, "2024-03-09T17:00:00+09:00");
    }
}
