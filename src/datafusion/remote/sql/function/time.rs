//! Functions on dates and timestamps.

use arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use super::super::reason::{OrLocal, Rendered};
use super::super::time::calendar::{Moment, NANOS, floor_div, is_utc_datetime, modulo};
use super::super::time::clock::{DAY, HOUR};
use super::super::tree::{Sql, call, to};
use super::super::value::ticks::temporal;
use super::super::value::{Operand, Value, discrete, float};
use super::{Call, Period, Rise};
use crate::types::{Type, Zone};

const UNKNOWN_FIELD: &str = "this part of a time has no translation";

fn moment(call: &Call, at: usize) -> Rendered<Moment> {
    Moment::new(&call.value(at)?).or_types()
}

fn field_of(arguments: &[Expr]) -> Option<String> {
    Some(arguments.first()?.as_literal()?.try_as_str()??.to_ascii_lowercase())
}

fn in_result_type(call: &Call, ticks: Sql) -> Rendered<Value> {
    temporal(ticks, call.to, call.is_nullable()).or_types()
}

pub(super) fn from_seconds(call: &Call) -> Rendered<Value> {
    in_result_type(call, Some(call.value(0)?).filter(|seconds| seconds.data_type == DataType::Int64).or_types()?.sql)
}

pub(super) fn to_seconds(call: &Call) -> Rendered<Value> {
    let moment = moment(call, 0)?;
    call.returns(moment.per_second.map_or_else(|| moment.seconds(), |unit| call!("intDiv", &moment.ticks, unit)))
}

pub(super) fn part_rises(arguments: &[Expr]) -> Option<Rise> {
    let (reads_wall, within) = match field_of(arguments)?.as_str() {
        "epoch" => (false, None),
        "year" | "isoyear" => (true, None),
        "quarter" | "month" | "doy" => (true, Some(Period::Year)),
        "day" => (true, Some(Period::Month)),
        "hour" => (true, Some(Period::Day)),
        _ => return None,
    };
    Some(Rise { argument: 1, reads_wall, within })
}

pub(super) fn part(call: &Call) -> Rendered<Value> {
    let moment = moment(call, 1)?;
    let (day, wall) = (moment.calendar_day(), moment.wall_seconds());
    // DataFusion's parts of a second include the seconds.
    let subsecond = |per_second: i64| {
        let unit = moment.per_second.or_types()?;
        let nanos = modulo(&moment.ticks, unit) * (NANOS / unit);
        Ok(modulo(&wall, 60) * per_second + call!("intDiv", nanos, NANOS / per_second))
    };
    call.returns(match call.literal_text(0)?.to_ascii_lowercase().as_str() {
        "year" => moment.year("toYear"),
        "isoyear" => moment.year("toISOYear"),
        "quarter" => call!("toQuarter", day),
        "month" => call!("toMonth", day),
        "week" => call!("toISOWeek", day),
        "day" => call!("toDayOfMonth", day),
        "doy" => days_since(&day, 1) + 1,
        "dow" => modulo(moment.days() + 4, 7),
        "isodow" => days_since_monday(&moment) + 1,
        "hour" => call!("intDiv", modulo(&wall, DAY), HOUR),
        "minute" => call!("intDiv", modulo(&wall, HOUR), 60),
        "second" => modulo(&wall, 60),
        "millisecond" => subsecond(1000)?,
        "microsecond" => subsecond(1_000_000)?,
        "nanosecond" => subsecond(NANOS)?,
        "epoch" => {
            let seconds =
                moment.per_second.map_or_else(|| moment.seconds(), |unit| to("Float64", &moment.ticks) / unit);
            return float::computed(seconds, call.to, call.is_nullable()).or_types();
        }
        _ => return None.or_local(UNKNOWN_FIELD),
    })
}

/// DataFusion ignores the zone up to minutes.
pub(super) fn truncation_rises(arguments: &[Expr]) -> Option<Rise> {
    let reads_wall = !matches!(field_of(arguments)?.as_str(), "microsecond" | "millisecond" | "second" | "minute");
    Some(Rise { argument: 1, reads_wall, within: None })
}

/// `date_trunc('hour', ts)` → `toStartOfHour(ts)`, which a projection may have grouped by.
fn as_the_server_does(call: &Call, function: &'static str) -> Option<Rendered<Value>> {
    let Operand::Value(value) = &call.args[1] else { return None };
    let keeps_zone =
        |cast: &DataType| matches!(cast, DataType::Timestamp(_, zone) if discrete::is_utc(zone.as_deref()));
    if !is_utc_datetime(value)
        || !value.casts.iter().all(keeps_zone)
        || value.result_type() != call.to
        || call.args.len() > 2
    {
        return None;
    }
    let has_own_zone = call.server.holds_rows || matches!(value.ty, Type::DateTime(Some(_)));
    let (sql, ty) = match has_own_zone {
        true => (call!(function, value), value.ty.clone()),
        false => (call!(function, value, "UTC"), Type::DateTime(Some(Zone::utc()))),
    };
    Some(Value { sql, ty, ..value.clone() }.with_casts_done())
}

pub(super) fn truncate(call: &Call) -> Rendered<Value> {
    let field = call.literal_text(0)?.to_ascii_lowercase();
    let own = [("minute", "toStartOfMinute"), ("hour", "toStartOfHour"), ("day", "toStartOfDay")];
    if let Some(value) = own.iter().find(|(name, _)| *name == field).and_then(|(_, own)| as_the_server_does(call, own))
    {
        return value;
    }
    let moment = Some(moment(call, 1)?).filter(|_| call.args[1].data_type() == *call.to).or_types()?;
    let Moment { ticks, clock, .. } = &moment;
    let (unit, seconds, day) = (moment.per_second.or_types()?, moment.seconds(), moment.calendar_day());
    let multiple_of = |step: i64| ticks - modulo(ticks, step.max(1));
    let midnight = |days: Sql| clock.instant(&(days * DAY), DAY, &seconds) * unit;
    let ticks = match field.as_str() {
        "microsecond" => multiple_of(unit / 1_000_000),
        "millisecond" => multiple_of(unit / 1000),
        "second" => multiple_of(unit),
        "minute" => multiple_of(unit * 60),
        "hour" if clock.keeps_hours() => (&seconds - modulo(moment.wall_seconds(), HOUR)) * unit,
        "hour" => clock.instant(&(floor_div(moment.wall_seconds(), HOUR) * HOUR), HOUR, &seconds) * unit,
        "day" => midnight(moment.days()),
        "week" => midnight(moment.days() - days_since_monday(&moment)),
        "month" => midnight(moment.days() - (call!("toDayOfMonth", &day) - 1)),
        "quarter" => midnight(moment.days() - days_since(&day, call!("toQuarter", &day) * 3 - 2)),
        "year" => midnight(moment.days() - days_since(&day, 1)),
        _ => return None.or_local(UNKNOWN_FIELD),
    };
    in_result_type(call, ticks)
}

/// Bins ignore the zone. Those of months rise only from the first of a month, which the default origin is.
pub(super) fn bin_rises(arguments: &[Expr]) -> Option<Rise> {
    let ScalarValue::IntervalMonthDayNano(Some(stride)) = arguments.first()?.as_literal()? else { return None };
    (stride.months == 0 || arguments.len() == 2).then_some(Rise { argument: 1, reads_wall: false, within: None })
}

pub(super) fn bin(call: &Call) -> Rendered<Value> {
    let (stride, origin) = match (&call.args[0], call.args.get(2)) {
        (Operand::Literal(ScalarValue::IntervalMonthDayNano(stride)), None) => (*stride, Some(0)),
        (
            Operand::Literal(ScalarValue::IntervalMonthDayNano(stride)),
            Some(Operand::Literal(ScalarValue::TimestampNanosecond(origin, _))),
        ) => (*stride, *origin),
        _ => (None, None),
    };
    let (IntervalMonthDayNano { months, days, nanoseconds }, origin) =
        stride.zip(origin).or_local(super::NOT_CONSTANT)?;
    (months == 0).or_local("bins of months have no translation")?;
    let nanos = i64::from(days).checked_mul(DAY * NANOS).and_then(|nanos| nanos.checked_add(nanoseconds));
    let nanos = nanos.filter(|nanos| *nanos > 0).or_local(super::NOT_CONSTANT)?;
    let own = [
        (60, "toStartOfMinute"),
        (300, "toStartOfFiveMinutes"),
        (600, "toStartOfTenMinutes"),
        (900, "toStartOfFifteenMinutes"),
        (HOUR, "toStartOfHour"),
        (DAY, "toStartOfDay"),
    ];
    if let Some(value) =
        own.iter().find(|(seconds, _)| seconds * NANOS == nanos).and_then(|(_, own)| as_the_server_does(call, own))
    {
        return value;
    }
    let moment = Some(moment(call, 1)?).filter(|_| call.args[1].data_type() == *call.to).or_types()?;
    let (ticks, tick_nanos) = (&moment.ticks, NANOS / moment.per_second.or_types()?);
    (nanos % tick_nanos == 0 && origin % tick_nanos == 0).or_local("the bins are finer than the value")?;
    in_result_type(call, ticks - modulo(ticks - origin.rem_euclid(nanos) / tick_nanos, nanos / tick_nanos))
}

fn days_since_monday(moment: &Moment) -> Sql {
    modulo(moment.days() + 3, 7)
}

/// The days since `month` began in the year of `date`. The server's `toDayOfYear` is one short on 2299-12-31.
fn days_since(date: &Sql, month: impl Into<Sql>) -> Sql {
    to("Int64", date) - to("Int64", call!("makeDate32", call!("toYear", date), month, 1))
}
