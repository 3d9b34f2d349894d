//! Functions on dates and timestamps.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::super::arithmetic::float;
use super::super::calendar::{Moment, NANOS, floor_div, from_ticks, modulo};
use super::super::clock::{DAY, HOUR};
use super::super::value::{Operand, Value};
use super::Call;

pub(super) fn call(call: &Call) -> Option<Value> {
    let moment = |at| Moment::new(&call.value(at)?);
    let field = || call.literal_text(0).map(str::to_ascii_lowercase);
    let ticks = match call.name {
        "date_part" => return part(call, &field()?, &moment(1)?),
        "date_trunc" if call.value(1)?.data_type == *call.to => truncate(&field()?, &moment(1)?)?,
        "date_bin" if call.value(1)?.data_type == *call.to => bin(call, &moment(1)?)?,
        "from_unixtime" => call.value(0).filter(|seconds| seconds.data_type == DataType::Int64)?.sql,
        "to_unixtime" if call.args.len() == 1 => {
            let moment = moment(0)?;
            let truncated = moment.per_second.map(|unit| format!("intDiv({}, {unit})", moment.ticks));
            return call.returns(truncated.unwrap_or_else(|| moment.seconds()));
        }
        _ => return None,
    };
    from_ticks(&ticks, call.to, call.has_nullable_argument())
}

fn part(call: &Call, field: &str, moment: &Moment) -> Option<Value> {
    let of_date = |function: &str| format!("{function}({})", moment.twin());
    let wall = moment.wall_seconds();
    // DataFusion's parts of a second include the seconds.
    let subsecond = |per_second: i64| {
        let unit = moment.per_second?;
        let nanos = format!("{} * {}", modulo(&moment.ticks, unit), NANOS / unit);
        Some(format!("{} * {per_second} + intDiv({nanos}, {})", modulo(&wall, 60), NANOS / per_second))
    };
    call.returns(match field {
        "year" => moment.year("toYear"),
        "isoyear" => moment.year("toISOYear"),
        "quarter" => of_date("toQuarter"),
        "month" => of_date("toMonth"),
        "week" => of_date("toISOWeek"),
        "day" => of_date("toDayOfMonth"),
        "doy" => format!("{} + 1", days_since(&moment.twin(), "1")),
        "dow" => modulo(&format!("{} + 4", moment.days()), 7),
        "isodow" => format!("{} + 1", days_since_monday(moment)),
        "hour" => format!("intDiv({}, {HOUR})", modulo(&wall, DAY)),
        "minute" => format!("intDiv({}, 60)", modulo(&wall, HOUR)),
        "second" => modulo(&wall, 60),
        "millisecond" => subsecond(1000)?,
        "microsecond" => subsecond(1_000_000)?,
        "nanosecond" => subsecond(NANOS)?,
        "epoch" => {
            let seconds = moment.per_second.map(|unit| format!("toFloat64({}) / {unit}", moment.ticks));
            return float(&seconds.unwrap_or_else(|| moment.seconds()), call.to, call.has_nullable_argument());
        }
        _ => return None,
    })
}

fn truncate(field: &str, moment: &Moment) -> Option<String> {
    let Moment { ticks, clock, .. } = moment;
    let (unit, seconds, twin) = (moment.per_second?, moment.seconds(), moment.twin());
    // DataFusion ignores the zone up to minutes.
    let multiple_of = |step: i64| Some(format!("{ticks} - {}", modulo(ticks, step.max(1))));
    let days_back = match field {
        "microsecond" => return multiple_of(unit / 1_000_000),
        "millisecond" => return multiple_of(unit / 1000),
        "second" => return multiple_of(unit),
        "minute" => return multiple_of(unit * 60),
        "hour" if clock.keeps_hours() => {
            return Some(format!("({seconds} - {}) * {unit}", modulo(&moment.wall_seconds(), HOUR)));
        }
        "hour" => {
            let wall = format!("({} * {HOUR})", floor_div(&moment.wall_seconds(), HOUR));
            return Some(format!("{} * {unit}", clock.instant(&wall, HOUR, &seconds)));
        }
        "day" => "0".to_owned(),
        "week" => days_since_monday(moment),
        "month" => format!("(toDayOfMonth({twin}) - 1)"),
        "quarter" => days_since(&twin, &format!("3 * toQuarter({twin}) - 2")),
        "year" => days_since(&twin, "1"),
        _ => return None,
    };
    let midnight = format!("(({} - {days_back}) * {DAY})", moment.days());
    Some(format!("{} * {unit}", clock.instant(&midnight, DAY, &seconds)))
}

/// Bins of a fixed length, which ignore the zone.
fn bin(call: &Call, moment: &Moment) -> Option<String> {
    let Operand::Literal(ScalarValue::IntervalMonthDayNano(Some(stride))) = call.args.first()? else { return None };
    let origin = match call.args.get(2) {
        None => 0,
        Some(Operand::Literal(ScalarValue::TimestampNanosecond(origin, _))) => (*origin)?,
        Some(_) => return None,
    };
    let nanos = i64::from(stride.days).checked_mul(DAY * NANOS)?.checked_add(stride.nanoseconds)?;
    let (ticks, tick_nanos) = (&moment.ticks, NANOS / moment.per_second?);
    if stride.months != 0 || nanos <= 0 || nanos % tick_nanos != 0 || origin % tick_nanos != 0 {
        return None;
    }
    let (step, phase) = (nanos / tick_nanos, origin.rem_euclid(nanos) / tick_nanos);
    Some(format!("{ticks} - {}", modulo(&format!("{ticks} - {phase}"), step)))
}

fn days_since_monday(moment: &Moment) -> String {
    modulo(&format!("{} + 3", moment.days()), 7)
}

/// The days since `month` began in the year of `date`. The server's `toDayOfYear` is one short on 2299-12-31.
fn days_since(date: &str, month: &str) -> String {
    format!("(toInt64({date}) - toInt64(makeDate32(toYear({date}), {month}, 1)))")
}
