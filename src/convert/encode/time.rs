//! Dates, timestamps, durations and intervals.

use arrow::array::{Array, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, IntervalMonthDayNanoType, IntervalUnit};

use super::number::{OUT_OF_RANGE, Target, natives};
use super::{Encoder, Incoming};
use crate::Result;
use crate::convert::schema::scale_of;
use crate::io::vector;
use crate::native::Column;
use crate::types::{Span, Type, Zone};
use crate::value::scalar::SECONDS_PER_DAY;

pub(super) fn encode(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Column> {
    let (array, target) = (source.array, Target { encoder, ty, source });
    let is_date = matches!(ty, Type::Date | Type::Date32);
    let is_instant = ty.is_moment();
    // A release without these types keeps them as decimal seconds.
    let is_time = matches!(ty, Type::Time | Type::Time64(_) | Type::Decimal { .. });
    match (array.data_type(), ty) {
        (DataType::Date32, _) if is_date => target.fit(natives::<i32>(array), 0),
        (DataType::Date32, _) if is_instant => {
            instants(target, vector::map(&natives::<i32>(array), |days| i64::from(days) * SECONDS_PER_DAY), 0, None)
        }
        (DataType::Date64, _) if is_instant => instants(target, natives(array), 3, None),
        (DataType::Timestamp(unit, zone), _) if is_instant => {
            instants(target, natives(array), scale_of(*unit), zone.as_deref())
        }
        (DataType::Time32(unit), _) if is_time => target.fit(natives::<i32>(array), scale_of(*unit) as i8),
        (DataType::Time64(unit) | DataType::Duration(unit), _) if is_time => {
            target.fit(natives::<i64>(array), scale_of(*unit) as i8)
        }
        (DataType::Interval(_) | DataType::Duration(_), Type::Interval(unit)) => {
            target.fit(counts(ty, unit.span(), source)?.into(), 0)
        }
        _ => Err(source.wrong_type(ty)),
    }
}

/// Without a zone, `ticks` are wall-clock time in the column's zone.
fn instants(target: Target<'_>, ticks: ScalarBuffer<i64>, scale: u8, zone: Option<&str>) -> Result<Column> {
    let Target { encoder, ty, source } = target;
    let (per_second, utc) = (10_i64.pow(scale.into()), Zone::utc());
    if matches!(ty, Type::Date | Type::Date32) {
        let zone = zone.map_or(utc, Zone::from_arrow);
        let days = source.convert_rows(|row| {
            let local = zone.wall_clock(ticks[row].div_euclid(per_second))?.and_utc().timestamp();
            let is_midnight =
                local % SECONDS_PER_DAY == 0 && (ticks[row] % per_second == 0 || encoder.rules.truncate_time);
            (is_midnight || encoder.cast)
                .then_some(local.div_euclid(SECONDS_PER_DAY))
                .ok_or_else(|| source.refuse(row, "would lose its time of day in", ty).advise(super::LOSS_ADVICE))
        })?;
        return target.fit::<i64>(days.into(), 0);
    }
    let column_zone = ty.zone_or(&encoder.session);
    if zone.is_some() || *column_zone == utc {
        return target.fit(ticks, scale as i8);
    }
    let shifted = source.convert_rows(|row| {
        let local = ticks[row].div_euclid(per_second);
        let offset = column_zone.instant(utc.wall_clock(local)?)? - local;
        ticks[row].checked_add(offset * per_second).ok_or_else(|| source.refuse(row, OUT_OF_RANGE, ty))
    })?;
    target.fit::<i64>(shifted.into(), scale as i8)
}

/// Months, days and nanoseconds do not convert into each other.
fn counts(ty: &Type, span: Span, source: Incoming<'_>) -> Result<Vec<i64>> {
    let intervals = cast(source.array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
    source.convert_rows(|row| {
        if intervals.is_null(row) {
            return Err(source.refuse(row, OUT_OF_RANGE, ty));
        }
        let measured = span.measure(intervals.value(row));
        let (amount, unit) = measured.ok_or_else(|| source.refuse(row, "is not in the unit of", ty))?;
        (amount % unit == 0).then_some(amount / unit).ok_or_else(|| source.refuse_lost_digits(row, ty))
    })
}
