//! Functions on dates and timestamps.

use arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use super::super::compute::cast::cast;
use super::super::reason::{OrLocal, Rendered};
use super::super::time::calendar::{ERA_DAYS, Moment, NANOS, days_since, floor_div, is_utc_datetime, modulo};
use super::super::time::clock::{DAY, HOUR};
use super::super::time::print::formatted;
use super::super::tree::{Comparison, Sql, call, to};
use super::super::value::ticks::temporal;
use super::super::value::{Condition, OnOverflow, Operand, Value, checked, discrete, float};
use super::{Call, Period, Rise};
use crate::types::{Type, Zone};

/// DataFusion's calendar ends there.
const MAX_YEAR: i32 = 262_142;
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

pub(super) fn from_count(call: &Call) -> Rendered<Value> {
    in_result_type(call, Some(call.value(0)?).filter(|count| count.data_type == DataType::Int64).or_types()?.sql)
}

pub(super) fn to_date(call: &Call) -> Rendered<Value> {
    cast(call.args[0].clone(), call.to, OnOverflow::Error)?.value()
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
    match call.literal_text(0)?.to_ascii_lowercase().as_str() {
        "epoch" => {
            let seconds =
                moment.per_second.map_or_else(|| moment.seconds(), |unit| to("Float64", &moment.ticks) / unit);
            float::computed(seconds, call.to, call.is_nullable()).or_types()
        }
        field => call.returns(moment.field(field).or_local(UNKNOWN_FIELD)?),
    }
}

pub(super) fn to_char(call: &Call) -> Rendered<Value> {
    call.returns(formatted(&call.value(0)?, call.literal_text(1)?).or_local("a part of the format has no translation")?)
}

pub(super) fn to_local_time(call: &Call) -> Rendered<Value> {
    let moment = moment(call, 0)?;
    in_result_type(call, &moment.ticks + moment.clock.offset(&moment.seconds()) * moment.per_second.or_types()?)
}

pub(super) fn make_date(call: &Call) -> Rendered<Value> {
    let part = |at| Ok(to("Int64", call!("ifNull", &call.value(at)?, 1)));
    let (year, month, day) = (part(0)?, part(1)?, part(2)?);
    // The server's calendar has the same year of another era, and gives its first day for a date that does not exist.
    let date = call!("makeDate32", modulo(&year - 1900, 400) + 1900, modulo(&month, 16), modulo(&day, 32));
    let exists = Condition::all([
        call!("toMonth", &date).is(Comparison::Eq, month),
        call!("toDayOfMonth", &date).is(Comparison::Eq, day),
        call!("abs", &year).is(Comparison::LtEq, MAX_YEAR),
    ]);
    let days = call.unless_null(to("Int64", date) + floor_div(year - 1900, 400) * ERA_DAYS);
    let days = Value::typed(days, &DataType::Int64, call.is_nullable()).or_types()?;
    checked(&days, exists, OnOverflow::Error, "a date", |days| temporal(days, call.to, days.nullable)).or_types()
}

/// From the first of a month in UTC, counted from 1970.
fn month_bin(call: &Call, months: i32) -> Rendered<Value> {
    let value = Some(call.value(1)?)
        .filter(|value| value.data_type == *call.to && call.args.len() == 2 && months > 0)
        .or_types()?;
    let DataType::Timestamp(unit, _) = value.data_type else { return None.or_types() };
    let moment = Moment::new(&Value { data_type: DataType::Timestamp(unit, None), ..value }).or_types()?;
    let (day, field) = (moment.calendar_day32(), |name| moment.field(name).or_types());
    let days_back = match months {
        1 => field("day")? - 1,
        2 | 3 | 4 | 6 | 12 => days_since(&day, field("month")? - (field("month")? - 1) % months),
        _ => return None.or_local("bins of months have to divide the year"),
    };
    in_result_type(call, (moment.days() - days_back) * (DAY * moment.per_second.or_types()?))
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
        "week" => midnight(moment.days() - moment.days_since_monday()),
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
    if months != 0 && (days, nanoseconds) == (0, 0) {
        return month_bin(call, months);
    }
    let nanos = i64::from(days).checked_mul(DAY * NANOS).and_then(|nanos| nanos.checked_add(nanoseconds));
    let nanos = nanos.filter(|nanos| *nanos > 0 && months == 0).or_local(super::NOT_CONSTANT)?;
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
