//! A discrete value as a count of ticks, and back, in both engines. A tick is the least step of the server's type.

use std::ops::Range;

use arrow::datatypes::{DataType, Date32Type, Decimal256Type, DecimalType, TimeUnit, i256};
use datafusion::common::ScalarValue;

use super::super::tree::{Sql, call, cast, reinterpret, reinterpret_as, to};
use super::Value;
pub(crate) use crate::convert::scale_of as digits;
use crate::types::{Type, Zone};

/// The days from 1900 to 2299. The server's calendar clamps the others.
pub(crate) const CALENDAR_DAYS: Range<i128> = -25_567..120_530;

pub(crate) fn power_of_ten(exponent: u8) -> i256 {
    i256::from(10).wrapping_pow(exponent.into())
}

pub(crate) fn of(scalar: &ScalarValue) -> Option<i256> {
    let count: i128 = match *scalar {
        ScalarValue::Boolean(value) => value?.into(),
        ScalarValue::Int8(value) => value?.into(),
        ScalarValue::Int16(value) => value?.into(),
        ScalarValue::Int32(value) | ScalarValue::Date32(value) => value?.into(),
        ScalarValue::UInt8(value) => value?.into(),
        ScalarValue::UInt16(value) => value?.into(),
        ScalarValue::UInt32(value) => value?.into(),
        ScalarValue::UInt64(value) => value?.into(),
        ScalarValue::Int64(value)
        | ScalarValue::DurationSecond(value)
        | ScalarValue::DurationMillisecond(value)
        | ScalarValue::DurationMicrosecond(value)
        | ScalarValue::DurationNanosecond(value)
        | ScalarValue::TimestampSecond(value, _)
        | ScalarValue::TimestampMillisecond(value, _)
        | ScalarValue::TimestampMicrosecond(value, _)
        | ScalarValue::TimestampNanosecond(value, _) => value?.into(),
        ScalarValue::Decimal128(value, ..) => value?,
        ScalarValue::Decimal256(value, ..) => return value,
        _ => return None,
    };
    Some(i256::from_i128(count))
}

/// The count of a scalar, if it fits 32 bits.
pub(crate) fn small(scalar: &ScalarValue) -> Option<i32> {
    of(scalar)?.to_i128()?.try_into().ok()
}

/// The value of a scalar of an integer type.
pub(crate) fn integer(scalar: &ScalarValue) -> Option<i128> {
    of(scalar)?.to_i128().filter(|_| scalar.data_type().is_integer())
}

pub(crate) fn scalar(data_type: &DataType, count: i256) -> Option<ScalarValue> {
    fn narrow<T: TryFrom<i128>>(count: i256) -> Option<Option<T>> {
        count.to_i128()?.try_into().ok().map(Some)
    }
    Some(match data_type.clone() {
        DataType::Int8 => ScalarValue::Int8(narrow(count)?),
        DataType::Int16 => ScalarValue::Int16(narrow(count)?),
        DataType::Int32 => ScalarValue::Int32(narrow(count)?),
        DataType::Int64 => ScalarValue::Int64(narrow(count)?),
        DataType::UInt8 => ScalarValue::UInt8(narrow(count)?),
        DataType::UInt16 => ScalarValue::UInt16(narrow(count)?),
        DataType::UInt32 => ScalarValue::UInt32(narrow(count)?),
        DataType::UInt64 => ScalarValue::UInt64(narrow(count)?),
        DataType::Date32 => ScalarValue::Date32(narrow(count)?),
        DataType::Timestamp(TimeUnit::Second, zone) => ScalarValue::TimestampSecond(narrow(count)?, zone),
        DataType::Timestamp(TimeUnit::Millisecond, zone) => ScalarValue::TimestampMillisecond(narrow(count)?, zone),
        DataType::Timestamp(TimeUnit::Microsecond, zone) => ScalarValue::TimestampMicrosecond(narrow(count)?, zone),
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => ScalarValue::TimestampNanosecond(narrow(count)?, zone),
        DataType::Decimal128(precision, scale) => ScalarValue::Decimal128(narrow(count)?, precision, scale),
        DataType::Decimal256(precision, scale) => ScalarValue::Decimal256(Some(count), precision, scale),
        _ => return None,
    })
}

/// The counts that the type's bytes hold.
pub(crate) fn storage_range(ty: &Type) -> Range<i256> {
    let values = |bits: usize| i256::ONE << bits as u8;
    match (ty, 8 * ty.width().unwrap_or(1)) {
        (Type::Bool, _) => i256::ZERO..values(1),
        (_, 256..) => i256::MIN..i256::MAX,
        (Type::Int { signed: false, .. } | Type::Date | Type::DateTime(_), bits) => i256::ZERO..values(bits),
        (_, bits) => -values(bits - 1)..values(bits - 1),
    }
}

pub(crate) fn intersection(first: &Range<i256>, second: &Range<i256>) -> Range<i256> {
    first.start.max(second.start)..first.end.min(second.end)
}

/// The name of the signed integer that is as wide as `ty`.
pub(crate) fn integer_of(ty: &Type) -> String {
    format!("Int{}", 8 * ty.width().unwrap_or(8))
}

/// The ticks of `value`, as an integer.
pub(crate) fn count(value: &Value) -> Sql {
    match value.ty {
        Type::Date | Type::Date32 | Type::DateTime(_) => to("Int64", value),
        Type::Decimal { .. } | Type::DateTime64(..) => reinterpret_as(integer_of(&value.ty), value),
        _ => value.sql.clone(),
    }
}

/// The integer that Arrow stores.
pub(crate) fn in_arrow_units(value: &Value) -> Sql {
    match units_per_tick(value) {
        i256::ONE => count(value),
        units => count(value) * units.as_i128(),
    }
}

/// A DateTime64(1) is read as milliseconds, so each of its ticks is 100 of Arrow's.
pub(crate) fn units_per_tick(value: &Value) -> i256 {
    match value.data_type {
        DataType::Timestamp(unit, _) => power_of_ten(digits(unit).saturating_sub(value.ty.scale())),
        _ => i256::ONE,
    }
}

/// The type for a constant. A shard gets that as a wall-clock time, which only in UTC names one instant on all servers.
pub(crate) fn in_utc(ty: &Type) -> Type {
    match ty {
        Type::DateTime(_) => Type::DateTime(Some(Zone::utc())),
        Type::DateTime64(scale, _) => Type::DateTime64(*scale, Some(Zone::utc())),
        other => other.clone(),
    }
}

/// A literal that compares with type `ty`. A date outside the server's calendar has none, nor has a decimal with too
/// many digits.
pub(crate) fn literal(ty: &Type, count: i256) -> Option<Sql> {
    match *ty {
        Type::Bool => Some((count != i256::ZERO).into()),
        Type::Int { bytes: ..=8, .. } => Some(count.to_i128()?.into()),
        Type::Int { .. } => Some(to(ty, count.to_string())),
        Type::Decimal { scale, .. } => {
            let bits = 8 * ty.width()?;
            let precision = match bits {
                32 => 9,
                64 => 18,
                128 => 38,
                _ => 76,
            };
            let digits = Decimal256Type::format_decimal(count, precision, scale as i8);
            Decimal256Type::is_valid_decimal_precision(count, precision)
                .then(|| call!(format!("toDecimal{bits}"), digits, scale))
        }
        Type::Date | Type::Date32 => {
            let day = count.to_i128().filter(|day| CALENDAR_DAYS.contains(day))?;
            Some(to(ty, Date32Type::to_naive_date_opt(day as i32)?.to_string()))
        }
        Type::DateTime(_) => Some(cast(count.to_i128()?, &in_utc(ty))),
        Type::DateTime64(scale, _) => {
            // A day is spared at each end, where the local date may already be outside.
            let day = count.to_i128()?.div_euclid(86_400 * 10_i128.pow(scale.into()));
            let inside = CALENDAR_DAYS.contains(&(day - 1)) && CALENDAR_DAYS.contains(&(day + 1));
            inside.then(|| reinterpret(to("Int64", count.as_i128()), &in_utc(ty)))
        }
        _ => None,
    }
}

/// A date or a timestamp, from the integer that Arrow stores.
pub(crate) fn temporal(count: impl Into<Sql>, data_type: &DataType, nullable: bool) -> Option<Value> {
    let sql = match super::server_type(data_type)? {
        Type::Date32 => date32(count),
        ty @ Type::DateTime64(..) => reinterpret(to("Int64", count), &ty),
        _ => return None,
    };
    Value::typed(sql, data_type, nullable)
}

/// `toDate32` would take a large number for seconds. 24.8 forgets the type of a constant epoch
/// when it passes a subquery on.
pub(crate) fn date32(days: impl Into<Sql>) -> Sql {
    call!("addDays", call!("materialize", to("Date32", "1970-01-01")), days)
}
