//! Dates, timestamps, times, durations and intervals.

use arrow::array::{Array, AsArray, IntervalMonthDayNanoArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::{Dialect, Encoder, Style, values_of, words_of};
use crate::Result;
use crate::bytes::{STRIDE, put_first};
use crate::convert::schema::scale_of;
use crate::types::{Span, Type, Zone};
use crate::value::scalar::{SECONDS_PER_DAY, write_display};
use crate::value::time_text::{Fraction, Notation, write_date, write_duration, write_timestamp};

pub(super) fn encoder(array: &dyn Array, declared: Option<Type>, style: Style) -> Result<Encoder<'_>> {
    let fraction = |unit: &TimeUnit| Fraction::new(scale_of(*unit), declared.as_ref().map_or(u8::MAX, Type::scale));
    let mut date = LastDate::default();
    Ok(match array.data_type() {
        DataType::Date32 => {
            let days = Ticks::of(array);
            words_of(array, style, move |row, out| date.write(days.value(row), out))
        }
        DataType::Date64 => {
            let milliseconds = Ticks::of(array);
            let day = move |row| milliseconds.value(row).div_euclid(1000 * SECONDS_PER_DAY);
            words_of(array, style, move |row, out| date.write(day(row), out))
        }
        DataType::Timestamp(unit, zone) => {
            let (ticks, fraction) = (Ticks::of(array), fraction(unit));
            let zone = zone.as_deref().map(Zone::from_arrow);
            let notation = if style.dialect == Dialect::Portable { Notation::Rfc3339 } else { Notation::WallClock };
            words_of(array, style, move |row, out| {
                write_timestamp(
                    ticks.value(row),
                    fraction,
                    zone.as_ref(),
                    notation,
                    |day, out| date.write(day, out),
                    out,
                )
            })
        }
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            let (ticks, fraction) = (Ticks::of(array), fraction(unit));
            words_of(array, style, move |row, out| {
                write_duration(ticks.value(row), fraction, out);
                Ok(())
            })
        }
        _ => {
            if let (Some(Type::Interval(unit)), Some(intervals)) = (&declared, array.as_primitive_opt())
                && let Some(counts) = counts(intervals, unit.span())
            {
                return Ok(values_of(array, move |row, out| write_display(counts[row], out)));
            }
            let intervals = ArrayFormatter::try_new(array, &FormatOptions::new())?;
            words_of(array, style, move |row, out| write_display(intervals.value(row), out))
        }
    })
}

/// ClickHouse shows an interval as a count of its type's unit.
fn counts(intervals: &IntervalMonthDayNanoArray, span: Span) -> Option<Vec<i64>> {
    let count = |(amount, unit): (i64, i64)| (amount % unit == 0).then_some(amount / unit);
    intervals.iter().map(|interval| span.measure(interval.unwrap_or_default()).and_then(count)).collect()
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
    fn write(&mut self, day: i64, out: &mut Vec<u8>) -> Result<()> {
        if self.day != Some(day) {
            self.text.clear();
            write_date(day, &mut self.text)?;
            self.text.extend([0; STRIDE]);
            self.day = Some(day);
        }
        put_first(&self.text, self.text.len() - STRIDE, out);
        Ok(())
    }
}
