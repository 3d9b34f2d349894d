//! A discrete value as a count of ticks, and back, in both engines.

use std::ops::{Range, RangeInclusive};

use arrow::datatypes::{DataType, Date32Type, Decimal256Type, DecimalType, TimeUnit, i256};
use datafusion::common::ScalarValue;

use super::value::Value;
use crate::quote;
use crate::types::Type;

/// The days from 1900 to 2299. The server's calendar clamps the others.
pub(super) const CALENDAR_DAYS: Range<i128> = -25_567..120_530;

pub(super) fn power_of_ten(exponent: u8) -> i256 {
    i256::from(10).wrapping_pow(exponent.into())
}

pub(super) fn of(scalar: &ScalarValue) -> Option<i256> {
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

pub(super) fn scalar(data_type: &DataType, count: i256) -> Option<ScalarValue> {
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
pub(super) fn storage_range(ty: &Type) -> RangeInclusive<i256> {
    let values = |bits: usize| i256::ONE << bits as u8;
    match (ty, 8 * ty.width().unwrap_or(1)) {
        (Type::Bool, _) => i256::ZERO..=i256::ONE,
        // One past the end must be a number too.
        (_, 256) => i256::MIN..=i256::MAX - i256::ONE,
        (Type::Int { signed: false, .. } | Type::Date | Type::DateTime(_), bits) => {
            i256::ZERO..=values(bits) - i256::ONE
        }
        (_, bits) => -values(bits - 1)..=values(bits - 1) - i256::ONE,
    }
}

/// The SQL for the ticks of `value`, as an integer.
pub(super) fn count(value: &Value) -> String {
    let sql = &value.sql;
    match value.ty {
        Type::Date | Type::Date32 | Type::DateTime(_) => format!("toInt64({sql})"),
        Type::Decimal { .. } | Type::DateTime64(..) => {
            format!("reinterpretAsInt{}({sql})", 8 * value.ty.width().unwrap_or(8))
        }
        _ => sql.clone(),
    }
}

/// The SQL for the integer that Arrow stores.
pub(super) fn in_arrow_units(value: &Value) -> String {
    match units_per_tick(value) {
        i256::ONE => count(value),
        units => format!("({} * {units})", count(value)),
    }
}

/// A DateTime64(1) is read as milliseconds, so each of its ticks is 100 of Arrow's.
pub(super) fn units_per_tick(value: &Value) -> i256 {
    match value.data_type {
        DataType::Timestamp(unit, _) => power_of_ten(digits(unit).saturating_sub(value.ty.scale())),
        _ => i256::ONE,
    }
}

pub(super) fn digits(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

/// A literal of type `ty`. A date outside the server's calendar has none, nor has a decimal with too many digits.
pub(super) fn literal(ty: &Type, count: i256) -> Option<String> {
    match *ty {
        Type::Bool => Some((count != i256::ZERO).to_string()),
        Type::Int { bytes: ..=8, .. } => Some(count.to_string()),
        Type::Int { .. } => Some(format!("to{ty}('{count}')")),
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
                .then(|| format!("toDecimal{bits}('{digits}',{scale})"))
        }
        Type::Date | Type::Date32 => {
            let day = count.to_i128().filter(|day| CALENDAR_DAYS.contains(day))?;
            Some(format!("to{ty}('{}')", Date32Type::to_naive_date_opt(day as i32)?))
        }
        Type::DateTime(_) => Some(format!("CAST({count},{})", quote::string(&ty.to_string()))),
        Type::DateTime64(scale, _) => {
            // A day is spared at each end, where the local date may already be outside.
            let day = count.to_i128()?.div_euclid(86_400 * 10_i128.pow(scale.into()));
            let inside = CALENDAR_DAYS.contains(&(day - 1)) && CALENDAR_DAYS.contains(&(day + 1));
            inside.then(|| format!("reinterpret(toInt64({count}),{})", quote::string(&ty.to_string())))
        }
        _ => None,
    }
}
