//! Dates and timestamps as integers. The server's own functions clamp, and their result types depend on settings.

use std::ops::RangeInclusive;

use arrow::datatypes::{DataType, IntervalMonthDayNano, i256};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Sql, call, to};
use super::super::value::discrete::is_utc;
use super::super::value::ticks::{self, CALENDAR_DAYS, date32, temporal};
use super::super::value::{Condition, OnOverflow, Value, checked};
use super::clock::{Clock, DAY, HOUR};
use crate::types::Type;

pub(crate) const NANOS: i64 = 1_000_000_000;
/// The calendar repeats after 400 years.
pub(crate) const ERA_DAYS: i64 = 146_097;
const ERA_MONTHS: i64 = 400 * 12;
/// So many months from a Date or a DateTime are still within the calendar of every server.
const SAFE_MONTHS: i32 = 69 * 12;
const MAX_MONTHS: i32 = 3000 * 12;
/// Truncating to a year goes back less than this.
const YEAR: i64 = 370 * DAY;

/// A date or a timestamp, taken apart. Each part is an integer.
pub(crate) struct Moment {
    /// In the unit of the Arrow type.
    pub ticks: Sql,
    /// `None` for a date.
    pub per_second: Option<i64>,
    pub clock: Clock,
    /// Whether its values stay well within [`CALENDAR_DAYS`].
    pub is_narrow: bool,
    /// The value as a Date, if the server's own conversion is right for it.
    date: Option<Sql>,
}

/// The first and the last second that a date or a timestamp can have.
pub(crate) fn seconds_reached(value: &Value) -> RangeInclusive<i64> {
    let reach = value.reach();
    second_of(value, reach.start)..=second_of(value, reach.end - i256::ONE)
}

pub(crate) fn second_of(value: &Value, tick: i256) -> i64 {
    let seconds = match value.ty {
        Type::Date | Type::Date32 => tick.as_i128() * i128::from(DAY),
        _ => tick.as_i128().div_euclid(10_i128.pow(value.ty.scale().into())),
    };
    seconds.clamp((i64::MIN / 4).into(), (i64::MAX / 4).into()) as i64
}

/// Whether the server's own functions read it as DataFusion does, given the zone UTC.
pub(crate) fn is_utc_datetime(value: &Value) -> bool {
    matches!((&value.ty, &value.data_type), (Type::DateTime(_), DataType::Timestamp(_, zone)) if is_utc(zone.as_deref()))
}

impl Moment {
    pub(crate) fn new(value: &Value) -> Option<Self> {
        Self::with_margin(value, YEAR)
    }

    /// Its clock is valid from `margin` seconds before the value to as many after.
    fn with_margin(value: &Value, margin: i64) -> Option<Self> {
        let (per_second, zone) = match &value.data_type {
            DataType::Date32 => (None, None),
            DataType::Timestamp(unit, zone) => (Some(10_i64.pow(ticks::digits(*unit).into())), zone.as_deref()),
            _ => return None,
        };
        let (first, last) = seconds_reached(value).into_inner();
        let is_narrow = matches!(value.ty, Type::Date | Type::DateTime(_));
        let date = match value.ty {
            Type::Date => Some(value.sql.clone()),
            _ => is_utc_datetime(value).then(|| call!("toDate", value, "UTC")),
        };
        let clock = Clock::new(zone, first - margin..=last + margin)?;
        Some(Self { ticks: ticks::in_arrow_units(value), per_second, clock, is_narrow, date })
    }

    /// Whole seconds since 1970 in UTC.
    pub(crate) fn seconds(&self) -> Sql {
        match (&self.ticks, self.per_second) {
            (days, None) => days * DAY,
            (seconds, Some(1)) => seconds.clone(),
            (ticks, Some(unit)) => call!("intDiv", ticks, unit) - (ticks % unit).is(Comparison::Lt, 0),
        }
    }

    pub(crate) fn wall_seconds(&self) -> Sql {
        self.clock.wall(&self.seconds())
    }

    /// Days since 1970 on the wall.
    pub(crate) fn days(&self) -> Sql {
        if self.per_second.is_none() { self.ticks.clone() } else { floor_div(self.wall_seconds(), DAY) }
    }

    /// A date within the server's calendar, a whole number of eras from this day.
    pub(crate) fn calendar_day(&self) -> Sql {
        self.date.clone().unwrap_or_else(|| self.calendar_day32())
    }

    pub(crate) fn calendar_day32(&self) -> Sql {
        let (days, first) = (self.days(), CALENDAR_DAYS.start);
        date32(if self.is_narrow { days } else { modulo(days - first, ERA_DAYS) + first })
    }

    /// A field as `date_part` names it.
    pub(crate) fn field(&self, name: &str) -> Option<Sql> {
        let (day, wall) = (self.calendar_day(), self.wall_seconds());
        // DataFusion's parts of a second include the seconds.
        let subsecond = |unit: i64| Some(modulo(&wall, 60) * unit + call!("intDiv", self.nanosecond()?, NANOS / unit));
        Some(match name {
            "year" => self.year("toYear"),
            "isoyear" => self.year("toISOYear"),
            "quarter" => call!("toQuarter", day),
            "month" => call!("toMonth", day),
            "week" => call!("toISOWeek", day),
            "day" => call!("toDayOfMonth", day),
            "doy" => days_since(&day, 1) + 1,
            "dow" => modulo(self.days() + 4, 7),
            "isodow" => self.days_since_monday() + 1,
            "hour" => call!("intDiv", modulo(&wall, DAY), HOUR),
            "minute" => call!("intDiv", modulo(&wall, HOUR), 60),
            "second" => modulo(&wall, 60),
            "millisecond" => subsecond(1000)?,
            "microsecond" => subsecond(1_000_000)?,
            "nanosecond" => subsecond(NANOS)?,
            _ => return None,
        })
    }

    /// Within its second.
    pub(crate) fn nanosecond(&self) -> Option<Sql> {
        self.per_second.map(|unit| modulo(&self.ticks, unit) * (NANOS / unit))
    }

    pub(crate) fn days_since_monday(&self) -> Sql {
        modulo(self.days() + 3, 7)
    }

    /// The days to the same day of another month, or to its last if it is shorter.
    fn days_to_month(&self, months: i32) -> Sql {
        let day = self.calendar_day32();
        if self.is_narrow && months.abs() <= SAFE_MONTHS {
            return to("Int64", call!("addMonths", &day, months)) - to("Int64", day);
        }
        let month = to("Int64", call!("toYear", &day)) * 12 + call!("toMonth", &day) + (months - 1 - 1900 * 12);
        let same_day = first_of_month(&month) + call!("toDayOfMonth", &day);
        call!("least", same_day, first_of_month(&(month + 1))) - 1 - to("Int64", day)
    }

    /// The year that `function` gives for the calendar day, moved back to this era.
    pub(crate) fn year(&self, function: &'static str) -> Sql {
        let year = call!(function, self.calendar_day());
        if self.is_narrow { year } else { year + floor_div(self.days() - CALENDAR_DAYS.start, ERA_DAYS) * 400 }
    }
}

/// The days since `month` began in the year of `date`. The server's `toDayOfYear` is one short on 2299-12-31.
pub(crate) fn days_since(date: &Sql, month: impl Into<Sql>) -> Sql {
    to("Int64", date) - to("Int64", call!("makeDate32", call!("toYear", date), month, 1))
}

/// In days since 1970, for a month that is counted from January 1900 and may lie outside the server's calendar.
fn first_of_month(month: &Sql) -> Sql {
    let in_era = modulo(month, ERA_MONTHS);
    let date = call!("makeDate32", call!("intDiv", &in_era, 12) + 1900, &in_era % 12 + 1, 1);
    to("Int64", date) + floor_div(month.clone(), ERA_MONTHS) * ERA_DAYS
}

/// Never negative.
pub(crate) fn modulo(sql: impl Into<Sql>, divisor: i64) -> Sql {
    to("Int64", call!("positiveModulo", sql, to("Int64", divisor)))
}

/// For seconds or days. Making them positive first names them only once.
pub(crate) fn floor_div(sql: Sql, divisor: i64) -> Sql {
    let quotient = (1_i64 << 60) / divisor;
    call!("intDiv", sql + quotient * divisor, divisor) - quotient
}

pub(crate) fn date(timestamp: &Value) -> Option<Value> {
    let moment = Moment::new(timestamp)?;
    match moment.date {
        Some(date) => Some(Value::new(date, Type::Date, DataType::Date32, timestamp.nullable)),
        None => temporal(moment.days(), &DataType::Date32, timestamp.nullable),
    }
}

/// Casts a value that is known to fit.
pub(crate) fn to_timestamp(value: &Value, to: &DataType) -> Option<Value> {
    let DataType::Timestamp(unit, zone) = to else { return None };
    // DataFusion reads any other as a wall time, which the zone may skip or repeat.
    if !is_utc(zone.as_deref()) && !matches!(value.data_type, DataType::Timestamp(_, Some(_))) {
        return None;
    }
    let (Moment { ticks, per_second, .. }, wanted) = (Moment::new(value)?, 10_i64.pow(ticks::digits(*unit).into()));
    let ticks = match per_second {
        None => ticks * (DAY * wanted),
        Some(unit) if unit == wanted => ticks,
        Some(unit) if unit < wanted => ticks * (wanted / unit),
        Some(unit) => call!("intDiv", ticks, unit / wanted),
    };
    temporal(ticks, to, value.nullable)
}

/// Adds or subtracts an interval.
pub(crate) fn shift(value: &Value, operator: Operator, interval: &ScalarValue, result: &DataType) -> Rendered<Value> {
    let interval = match (operator, interval) {
        (Operator::Plus, ScalarValue::IntervalMonthDayNano(interval)) => *interval,
        (Operator::Minus, ScalarValue::IntervalMonthDayNano(interval)) => {
            interval.and_then(IntervalMonthDayNano::checked_neg)
        }
        _ => None,
    };
    let IntervalMonthDayNano { months, days, nanoseconds } =
        interval.filter(|_| value.data_type == *result).or_types()?;
    let margin = (i64::from(months).abs() * 31 + i64::from(days).abs() + 2) * DAY;
    let moment = Moment::with_margin(value, margin).or_types()?;
    let tick_nanos = moment.per_second.map_or(DAY * NANOS, |unit| NANOS / unit);
    let per_day = DAY * NANOS / tick_nanos;
    ((months, days) == (0, 0) || moment.clock.is_fixed())
        .or_local("days and months vary in length where the clocks change")?;
    let step = i64::from(days).checked_mul(per_day).and_then(|step| step.checked_add(nanoseconds / tick_nanos));
    let step = step.filter(|_| nanoseconds % tick_nanos == 0 && days.unsigned_abs() <= 1 << 20);
    let step = step.or_local("the interval is finer than the value, or too long")?;
    if months != 0 {
        (months.abs() <= MAX_MONTHS).or_local("the interval is finer than the value, or too long")?;
        let days = moment.days_to_month(months);
        if tick_nanos > 1 {
            return temporal(&moment.ticks + days * per_day + step, result, value.nullable).or_types();
        }
        let ticks = to("Int128", &moment.ticks) + to("Int128", days) * per_day + step;
        let ticks = Value::new(ticks, Type::int(16), DataType::Decimal256(39, 0), value.nullable);
        let fits = Condition::within(&ticks, ticks::storage_range(&Type::int(8)));
        return checked(&ticks, fits, OnOverflow::Error, result, |ticks| temporal(ticks, result, ticks.nullable))
            .or_types();
    }
    // Only nanoseconds end anywhere near the dates in use.
    let fits = match (tick_nanos, step < 0) {
        (1, true) => moment.ticks.is(Comparison::GtEq, i64::MIN - step).into(),
        (1, false) => moment.ticks.is(Comparison::LtEq, i64::MAX - step).into(),
        _ => Condition::Constant(true),
    };
    let add = |value: &Value| temporal(ticks::in_arrow_units(value) + step, result, value.nullable);
    checked(value, fits, OnOverflow::Error, result, add).or_types()
}
