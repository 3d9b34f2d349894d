//! Dates, timestamps, times, durations and intervals.

use arrow::array::{Array, AsArray, IntervalMonthDayNanoArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, IntervalMonthDayNano, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, Datelike, NaiveDateTime};

use super::{Dialect, Encoder, Style, display, values_of, words_of};
use crate::Result;
use crate::bytes::{STRIDE, put_first};
use crate::convert::schema::scale_of;
use crate::error::error;
use crate::types::{Span, Type, Zone};
use crate::value::scalar::SECONDS_PER_DAY;

pub(super) fn encoder(array: &dyn Array, declared: Option<Type>, style: Style) -> Result<Encoder<'_>> {
    Ok(match array.data_type() {
        DataType::Date32 => {
            let (days, mut date) = (Ticks::of(array), LastDate::default());
            words_of(array, style, move |row, out| date.write(days.value(row) * SECONDS_PER_DAY, out))
        }
        DataType::Date64 => {
            let (milliseconds, mut date) = (Ticks::of(array), LastDate::default());
            words_of(array, style, move |row, out| date.write(milliseconds.value(row).div_euclid(1000), out))
        }
        DataType::Timestamp(unit, zone) => {
            let (ticks, fraction) = (Ticks::of(array), Fraction::new(*unit, declared));
            let (zone, mut date) = (zone.as_deref().map(Zone::from_arrow), LastDate::default());
            words_of(array, style, move |row, out| {
                write_timestamp(ticks.value(row), fraction, zone.as_ref(), style.dialect, &mut date, out)
            })
        }
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            let (ticks, fraction) = (Ticks::of(array), Fraction::new(*unit, declared));
            words_of(array, style, move |row, out| {
                write_duration(ticks.value(row), fraction, out);
                Ok(())
            })
        }
        _ => {
            if let (Some(Type::Interval(unit)), Some(intervals)) = (declared, array.as_primitive_opt())
                && let Some(counts) = counts(intervals, unit.span())
            {
                return Ok(values_of(array, move |row, out| display(counts[row], out)));
            }
            let intervals = ArrayFormatter::try_new(array, &FormatOptions::new())?;
            words_of(array, style, move |row, out| display(intervals.value(row), out))
        }
    })
}

/// ClickHouse shows an interval as a count of its type's unit.
fn counts(intervals: &IntervalMonthDayNanoArray, span: Span) -> Option<Vec<i64>> {
    let count = |interval: IntervalMonthDayNano| match (
        span,
        interval.months.into(),
        interval.days.into(),
        interval.nanoseconds,
    ) {
        (Span::Months(unit), amount, 0, 0)
        | (Span::Days(unit), 0, amount, 0)
        | (Span::Nanoseconds(unit), 0, 0, amount) => (amount % unit == 0).then_some(amount / unit),
        _ => None,
    };
    intervals.iter().map(|interval| count(interval.unwrap_or_default())).collect()
}

enum Ticks {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
}

impl Ticks {
    fn of(array: &dyn Array) -> Self {
        let data = array.to_data();
        let (buffer, offset, len) = (data.buffers()[0].clone(), data.offset(), data.len());
        match array.data_type().primitive_width() {
            Some(4) => Self::Narrow(ScalarBuffer::new(buffer, offset, len)),
            _ => Self::Wide(ScalarBuffer::new(buffer, offset, len)),
        }
    }

    #[inline]
    fn value(&self, row: usize) -> i64 {
        match self {
            Self::Narrow(values) => values[row].into(),
            Self::Wide(values) => values[row],
        }
    }
}

/// The text of the last date, which the next row often has too.
#[derive(Default)]
struct LastDate {
    day: Option<i64>,
    /// With room behind it for a stride.
    text: Vec<u8>,
}

impl LastDate {
    #[inline]
    fn write(&mut self, seconds: i64, out: &mut Vec<u8>) -> Result<()> {
        let day = Some(seconds.div_euclid(SECONDS_PER_DAY));
        if self.day != day {
            let time = utc(seconds)?;
            self.text.clear();
            write_date(time, &mut self.text)?;
            self.text.extend([0; STRIDE]);
            self.day = day;
        }
        put_first(&self.text, self.text.len() - STRIDE, out);
        Ok(())
    }
}

/// The digits after a second's point.
#[derive(Clone, Copy)]
struct Fraction {
    stored: u32,
    /// Fewer than `stored` for a type such as DateTime64(2). Only zeros are ever left out.
    shown: u32,
}

impl Fraction {
    fn new(unit: TimeUnit, declared: Option<Type>) -> Self {
        let stored = u32::from(scale_of(unit));
        Self { stored, shown: declared.map_or(stored, |ty| stored.min(ty.scale().into())) }
    }

    fn per_second(self) -> u32 {
        10u32.pow(self.stored)
    }

    #[inline]
    fn write(self, ticks: u64, out: &mut Vec<u8>) {
        if self.stored == 0 {
            return;
        }
        let hidden = 10u64.pow(self.stored - self.shown);
        let (value, digits) =
            if ticks.is_multiple_of(hidden) { (ticks / hidden, self.shown) } else { (ticks, self.stored) };
        if digits > 0 {
            out.push(b'.');
            write_padded(value, digits as usize, out);
        }
    }
}

fn write_timestamp(
    ticks: i64,
    fraction: Fraction,
    zone: Option<&Zone>,
    dialect: Dialect,
    date: &mut LastDate,
    out: &mut Vec<u8>,
) -> Result<()> {
    let per_second = i64::from(fraction.per_second());
    let seconds = ticks.div_euclid(per_second);
    let offset = match zone.map_or(Ok(0), |zone| zone.offset(seconds))? {
        // RFC 3339 cannot say the offsets of local mean time.
        offset if dialect == Dialect::Portable && offset % 60 != 0 => 0,
        offset => offset,
    };
    date.write(seconds + offset, out)?;
    out.push(if dialect == Dialect::Portable { b'T' } else { b' ' });
    write_clock((seconds + offset).rem_euclid(SECONDS_PER_DAY).unsigned_abs(), out);
    fraction.write(ticks.rem_euclid(per_second).unsigned_abs(), out);
    if dialect == Dialect::Portable && zone.is_some() {
        write_offset(offset, out);
    }
    Ok(())
}

fn write_offset(seconds: i64, out: &mut Vec<u8>) {
    if seconds == 0 {
        return out.push(b'Z');
    }
    out.push(if seconds < 0 { b'-' } else { b'+' });
    write_padded(seconds.unsigned_abs() / 3600, 2, out);
    write_pair(b':', seconds.unsigned_abs() / 60 % 60, out);
}

fn write_duration(ticks: i64, fraction: Fraction, out: &mut Vec<u8>) {
    if ticks < 0 {
        out.push(b'-');
    }
    let per_second = u64::from(fraction.per_second());
    write_clock(ticks.unsigned_abs() / per_second, out);
    fraction.write(ticks.unsigned_abs() % per_second, out);
}

fn utc(seconds: i64) -> Result<NaiveDateTime> {
    let time = DateTime::from_timestamp(seconds, 0).map(|time| time.naive_utc());
    time.ok_or_else(|| error!(Value, "{seconds} seconds since 1970 is no calendar date"))
}

fn write_date(time: NaiveDateTime, out: &mut Vec<u8>) -> Result<()> {
    let Ok(year @ ..=9999) = u64::try_from(time.year()) else {
        return display(time.date(), out);
    };
    write_padded(year, 4, out);
    write_pair(b'-', time.month().into(), out);
    write_pair(b'-', time.day().into(), out);
    Ok(())
}

#[inline]
fn write_clock(seconds: u64, out: &mut Vec<u8>) {
    let hours = seconds / 3600;
    if hours >= 100 {
        write_padded(hours / 100, 1, out);
    }
    let ([h1, h2], [m1, m2], [s1, s2]) = (pair(hours % 100), pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend([h1, h2, b':', m1, m2, b':', s1, s2]);
}

fn write_pair(separator: u8, below_100: u64, out: &mut Vec<u8>) {
    let [tens, ones] = pair(below_100);
    out.extend([separator, tens, ones]);
}

fn pair(below_100: u64) -> [u8; 2] {
    [b'0' + below_100 as u8 / 10, b'0' + below_100 as u8 % 10]
}

fn write_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}
