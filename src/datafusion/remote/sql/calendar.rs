//! Dates and timestamps as integers. The server's own functions clamp, and their result types depend on settings.

use arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::cast::OnOverflow;
use super::clock::{Clock, DAY};
use super::condition::Condition;
use super::convert::checked;
use super::discrete::is_utc;
use super::ticks::{self, CALENDAR_DAYS};
use super::value::{Value, server_type};
use crate::quote;
use crate::types::Type;

pub(super) const NANOS: i64 = 1_000_000_000;
/// The calendar repeats after 400 years.
const ERA_DAYS: i64 = 146_097;
/// So many months from a Date or a DateTime are still within the calendar of every server.
const MAX_MONTHS: i32 = 69 * 12;

/// A date or a timestamp, taken apart. Each part is SQL for an integer.
pub(super) struct Moment {
    /// In the unit of the Arrow type.
    pub ticks: String,
    /// `None` for a date.
    pub per_second: Option<i64>,
    pub clock: Clock,
    /// Whether the type stays well within [`CALENDAR_DAYS`].
    is_narrow: bool,
}

impl Moment {
    pub(super) fn new(value: &Value) -> Option<Self> {
        let (per_second, zone) = match &value.data_type {
            DataType::Date32 => (None, None),
            DataType::Timestamp(unit, zone) => (Some(10_i64.pow(ticks::digits(*unit).into())), zone.as_deref()),
            _ => return None,
        };
        let is_narrow = matches!(value.ty, Type::Date | Type::DateTime(_));
        let clock = Clock::new(zone, if is_narrow { -370 * DAY } else { i64::MIN })?;
        Some(Self { ticks: ticks::in_arrow_units(value), per_second, clock, is_narrow })
    }

    /// Whole seconds since 1970 in UTC.
    pub(super) fn seconds(&self) -> String {
        match (&self.ticks, self.per_second) {
            (days, None) => format!("({days} * {DAY})"),
            (seconds, Some(1)) => seconds.clone(),
            (ticks, Some(unit)) => format!("(intDiv({ticks}, {unit}) - ({ticks} % {unit} < 0))"),
        }
    }

    pub(super) fn wall_seconds(&self) -> String {
        self.clock.wall(&self.seconds())
    }

    /// Days since 1970 on the wall.
    pub(super) fn days(&self) -> String {
        if self.per_second.is_none() { self.ticks.clone() } else { floor_div(&self.wall_seconds(), DAY) }
    }

    /// A Date32 within the server's calendar, a whole number of eras from this day.
    pub(super) fn twin(&self) -> String {
        let (days, first) = (self.days(), CALENDAR_DAYS.start);
        date32(&if self.is_narrow {
            days
        } else {
            format!("{} + ({first})", modulo(&format!("{days} - ({first})"), ERA_DAYS))
        })
    }

    /// The year that `function` gives for the twin, moved back to this era.
    pub(super) fn year(&self, function: &str) -> String {
        let year = format!("{function}({})", self.twin());
        let eras = floor_div(&format!("{} - ({})", self.days(), CALENDAR_DAYS.start), ERA_DAYS);
        if self.is_narrow { year } else { format!("{year} + 400 * {eras}") }
    }
}

/// Never negative.
pub(super) fn modulo(sql: &str, divisor: i64) -> String {
    format!("toInt64(positiveModulo({sql}, toInt64({divisor})))")
}

/// For seconds or days. Making them positive first names them only once.
pub(super) fn floor_div(sql: &str, divisor: i64) -> String {
    let quotient = (1_i64 << 60) / divisor;
    format!("(intDiv({sql} + {}, {divisor}) - {quotient})", quotient * divisor)
}

pub(super) fn from_ticks(ticks: &str, to: &DataType, nullable: bool) -> Option<Value> {
    let sql = match server_type(to)? {
        Type::Date32 => date32(ticks),
        ty @ Type::DateTime64(..) => format!("reinterpret(toInt64({ticks}), {})", quote::string(&ty.to_string())),
        _ => return None,
    };
    Value::typed(sql, to, nullable)
}

pub(super) fn date(timestamp: &Value) -> Option<Value> {
    from_ticks(&Moment::new(timestamp)?.days(), &DataType::Date32, timestamp.nullable)
}

/// Casts a value that is known to fit.
pub(super) fn to_timestamp(value: &Value, to: &DataType) -> Option<Value> {
    let DataType::Timestamp(unit, zone) = to else { return None };
    // DataFusion reads any other as a wall time, which the zone may skip or repeat.
    if !is_utc(zone.as_deref()) && !matches!(value.data_type, DataType::Timestamp(_, Some(_))) {
        return None;
    }
    let (Moment { ticks, per_second, .. }, wanted) = (Moment::new(value)?, 10_i64.pow(ticks::digits(*unit).into()));
    let ticks = match per_second {
        None => format!("{ticks} * {}", DAY * wanted),
        Some(unit) if unit <= wanted => format!("{ticks} * {}", wanted / unit),
        Some(unit) => format!("intDiv({ticks}, {})", unit / wanted),
    };
    from_ticks(&ticks, to, value.nullable)
}

/// Adds or subtracts an interval.
pub(super) fn shift(value: &Value, operator: Operator, interval: &ScalarValue, to: &DataType) -> Option<Value> {
    let ScalarValue::IntervalMonthDayNano(Some(interval)) = *interval else { return None };
    let IntervalMonthDayNano { months, days, nanoseconds } = match operator {
        Operator::Plus => interval,
        Operator::Minus => interval.checked_neg()?,
        _ => return None,
    };
    let moment = Moment::new(value).filter(|_| value.data_type == *to)?;
    let tick_nanos = moment.per_second.map_or(DAY * NANOS, |unit| NANOS / unit);
    let per_day = DAY * NANOS / tick_nanos;
    let by_calendar = (months, days) != (0, 0);
    if nanoseconds % tick_nanos != 0 || (by_calendar && !moment.clock.is_fixed()) || days.unsigned_abs() > 1 << 20 {
        return None;
    }
    let step = i64::from(days).checked_mul(per_day)?.checked_add(nanoseconds / tick_nanos)?;
    if months != 0 {
        let (ticks, twin) = (&moment.ticks, moment.twin());
        let moved =
            format!("{ticks} + (toInt64(addMonths({twin}, {months})) - toInt64({twin})) * {per_day} + ({step})");
        return from_ticks(&moved, to, value.nullable).filter(|_| moment.is_narrow && months.abs() <= MAX_MONTHS);
    }
    // Only nanoseconds end anywhere near the dates in use.
    let fits = match (tick_nanos, step < 0) {
        (1, true) => Condition::new(format!("{} >= {}", moment.ticks, i64::MIN - step)),
        (1, false) => Condition::new(format!("{} <= {}", moment.ticks, i64::MAX - step)),
        _ => Condition::Constant(true),
    };
    checked(value, fits, OnOverflow::Error, to, |value| {
        from_ticks(&format!("{} + ({step})", ticks::in_arrow_units(value)), to, value.nullable)
    })
}

/// `toDate32` would take a large number for seconds.
fn date32(days: &str) -> String {
    format!("addDays(toDate32('1970-01-01'), {days})")
}
