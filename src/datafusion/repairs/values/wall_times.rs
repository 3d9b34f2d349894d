//! DataFusion takes a date beside a zoned timestamp for midnight in UTC, and fails on a time that the clocks skip or
//! repeat. Here a date, and a time without a zone, are read on the wall of the column beside them.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::DataType::{self, Date32, Timestamp};
use arrow::datatypes::TimeUnit;
use chrono::{DateTime, MappedLocalTime, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Utc};
use datafusion::common::ScalarValue;
use datafusion::functions::datetime::expr_fn::to_local_time;
use datafusion::logical_expr::{Expr, Operator, lit};

use super::durations::per_second;
use super::instants::{give_zone, has_offset, is_instant, text};
use super::mixed_times::{read_in, zone_of};
use super::scope::{Meeting, Operand, Scope, as_call_mut, is_constant};

const UNITS: [TimeUnit; 4] = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];

pub(super) fn is_utc(zone: &str) -> bool {
    matches!(zone, "UTC" | "Etc/UTC" | "+00:00")
}

/// A time that is written out.
enum Written {
    Date(NaiveDateTime),
    Wall(NaiveDateTime),
    Instant(DateTime<Utc>),
}

impl Written {
    fn of(expr: &Expr) -> Option<Self> {
        match expr {
            Expr::Literal(ScalarValue::Date32(days), _) => {
                Some(Self::Date(DateTime::from_timestamp(i64::from((*days)?) * 86_400, 0)?.naive_utc()))
            }
            Expr::Literal(value, _) if matches!(value.data_type(), Timestamp(_, None)) => {
                let (ticks, unit) = super::fine_times::ticks(value)?;
                let second = per_second(unit);
                let nanos = ticks.rem_euclid(second) * (1_000_000_000 / second);
                Some(Self::Wall(DateTime::from_timestamp(ticks.div_euclid(second), nanos as u32)?.naive_utc()))
            }
            Expr::Cast(cast) => match cast.field.data_type() {
                Date32 => Self::of(&lit(cast.expr.as_literal()?.cast_to(&Date32).ok()?)),
                Timestamp(TimeUnit::Nanosecond, None) => Self::of(&cast.expr),
                _ => None,
            },
            other => {
                let text = text(other)?;
                let time = string_to_datetime(&Utc, text).ok()?;
                Some(match text.len() {
                    _ if has_offset(text) => Self::Instant(time),
                    ..=10 => Self::Date(time.naive_utc()),
                    _ => Self::Wall(time.naive_utc()),
                })
            }
        }
    }

    /// As in PostgreSQL, a time that is skipped has the offset from before, and one that is repeated is the later.
    /// A day starts with its first midnight.
    fn instant(&self, zone: Option<&str>) -> Option<DateTime<Utc>> {
        let wall = match self {
            Self::Instant(instant) => return Some(*instant),
            Self::Date(wall) | Self::Wall(wall) => wall,
        };
        let zone: Tz = zone.unwrap_or("+00:00").parse().ok()?;
        let offset = match zone.offset_from_local_datetime(wall) {
            MappedLocalTime::Ambiguous(first, _) if wall.time() == NaiveTime::MIN && matches!(self, Self::Date(_)) => {
                first
            }
            MappedLocalTime::Single(offset) | MappedLocalTime::Ambiguous(_, offset) => offset,
            MappedLocalTime::None => zone.offset_from_utc_datetime(&wall.checked_sub_signed(TimeDelta::days(1))?),
        };
        Some(wall.checked_sub_offset(offset.fix())?.and_utc())
    }

    /// In the coarsest unit from `least` on that loses nothing. Nanoseconds would end with the year 2262.
    fn literal(&self, least: TimeUnit, zone: Option<Arc<str>>) -> Option<Expr> {
        let instant = self.instant(zone.as_deref())?;
        let nanos = i64::from(instant.timestamp_subsec_nanos());
        let tick_nanos = |unit| 1_000_000_000 / per_second(unit);
        let unit = UNITS.into_iter().find(|unit| *unit >= least && nanos % tick_nanos(*unit) == 0)?;
        let ticks = instant.timestamp().checked_mul(per_second(unit))?.checked_add(nanos / tick_nanos(unit))?;
        super::fine_times::timestamp(ticks, unit, zone)
    }
}

pub(super) fn in_cast(expr: &mut Expr) {
    if let Expr::Cast(cast) = expr
        && let Timestamp(unit, zone @ Some(_)) = cast.field.data_type()
        && let Some(time) = Written::of(&cast.expr).and_then(|written| written.literal(*unit, zone.clone()))
    {
        *cast.expr = time;
    }
}

/// The origin of `date_bin`.
pub(super) fn in_origin(expr: &mut Expr, scope: &Scope) {
    if let Some(("date_bin", [_, time, origin])) = as_call_mut(expr)
        && let Some(zone) = zone_of(time, scope)
        && let Some(instant) = Written::of(origin).and_then(|written| written.literal(TimeUnit::Nanosecond, Some(zone)))
    {
        *origin = instant;
    }
}

/// The difference of two times.
pub(super) fn in_arithmetic(operator: Operator, operands: &mut [Operand; 2]) {
    let is_time = |operand: &Operand| matches!(operand.data_type, Timestamp(..) | Date32);
    let has_zone = |operand: &Operand| matches!(&operand.data_type, Timestamp(_, Some(_)));
    if operator == Operator::Minus && operands.iter().all(is_time) && operands.iter().any(has_zone) {
        meet(Meeting::Combined, operands, "UTC");
    }
}

pub(super) fn meet(meeting: Meeting, operands: &mut [Operand], session_zone: &str) {
    let is_time = |operand: &Operand| match &operand.data_type {
        Timestamp(..) | Date32 | DataType::Null => true,
        _ => text(operand.expr).is_some(),
    };
    if !operands.iter().any(|operand| matches!(operand.data_type, Timestamp(..))) || !operands.iter().all(is_time) {
        return;
    }
    undo_coercion(operands);
    let Some(zone) = common_zone(meeting, operands, session_zone) else { return };
    for operand in operands.iter_mut() {
        if zone.as_ref().is_some_and(|zone| read_in(operand.expr, zone, operand.scope)) {
            operand.data_type = operand.scope.type_of(operand.expr);
        }
    }
    let unit_of = |operand: &Operand| if let Timestamp(unit, _) = operand.data_type { Some(unit) } else { None };
    let is_computed = |operand: &&Operand| meeting == Meeting::Combined || Written::of(operand.expr).is_none();
    let least = operands.iter().filter(is_computed).filter_map(unit_of).max().unwrap_or(TimeUnit::Second);
    for operand in operands.iter_mut() {
        if let Some(time) = Written::of(operand.expr).and_then(|written| written.literal(least, zone.clone())) {
            operand.set(time);
        }
    }
    let unit = operands.iter().filter_map(unit_of).max().unwrap_or(least);
    let Some(zone) = zone else { return };
    let is_wall_column = |operand: &Operand| match operand.data_type {
        _ if is_constant(operand.expr) => false,
        Timestamp(_, None) => !is_instant(operand.expr, operand.scope),
        ref other => *other == Date32,
    };
    // Each instant has one time on the wall, while a time on the wall may have none or two instants.
    let compares_walls = meeting == Meeting::Compared && !is_utc(&zone) && operands.iter().any(is_wall_column);
    for operand in operands.iter_mut().filter(|operand| matches!(operand.data_type, Timestamp(..) | Date32)) {
        if compares_walls && is_wall_column(operand) {
            continue;
        }
        give_zone(operand.expr, operand.scope);
        operand.data_type = operand.scope.type_of(operand.expr);
        operand.cast(&Timestamp(unit, Some(zone.clone())));
        if compares_walls {
            let wall = to_local_time(vec![std::mem::take(operand.expr)]);
            operand.set(wall);
        }
    }
}

/// That of the first column that has one. `None` leaves the operands to DataFusion.
fn common_zone(meeting: Meeting, operands: &[Operand], session_zone: &str) -> Option<Option<Arc<str>>> {
    let zone_of = |operand: &Operand| if let Timestamp(_, zone) = &operand.data_type { zone.clone() } else { None };
    let is_column = |operand: &&Operand| !is_constant(operand.expr);
    let columns = || operands.iter().filter(is_column);
    match (columns().find_map(zone_of), operands.iter().find_map(zone_of)) {
        (Some(zone), _) => Some(Some(zone)),
        // The zone that an instant is given in must not change what a column means.
        (_, Some(_)) if meeting == Meeting::Compared && columns().next().is_some() => Some(Some(session_zone.into())),
        (_, Some(zone)) => Some(Some(zone)),
        _ => (meeting == Meeting::Compared && columns().next().is_some()).then_some(None),
    }
}

/// DataFusion has coerced a view's types already, and taken the zone from a column beside a date.
fn undo_coercion(operands: &mut [Operand]) {
    let uncast = |operand: &Operand| match &*operand.expr {
        Expr::Cast(cast) if *cast.field.data_type() == Timestamp(TimeUnit::Nanosecond, None) => {
            Some((*cast.expr).clone())
        }
        _ => None,
    };
    let is_date = |operand: &Operand| {
        uncast(operand).is_some_and(|inner| is_constant(&inner) && operand.scope.type_of(&inner) == Date32)
    };
    if operands.iter().any(is_date) {
        for operand in operands {
            let zoned = uncast(operand).filter(|inner| matches!(operand.scope.type_of(inner), Timestamp(_, Some(_))));
            zoned.into_iter().for_each(|inner| operand.set(inner));
        }
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_midnight_in_utc() {
        let sql = "SELECT '2024-05-01 00:00:00' AT TIME ZONE 'Asia/Tokyo' = DATE '2024-05-01'";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
