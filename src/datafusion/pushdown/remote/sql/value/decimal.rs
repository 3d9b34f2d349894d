//! Decimals. The server computes in its operands' storage, and does not notice when a wide product overflows it.
//!
//! So the precision in a [`Value`]'s server type is the most digits that it can have, and each operation runs in the
//! narrowest storage that holds its result.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use datafusion::logical_expr::Operator;

use super::super::tree::{self, Comparison, Sql, call, choose};
use super::float::float64;
use super::{Value, server_type, ticks};
use crate::types::Type;

pub(crate) fn binary(left: &Value, operator: Operator, right: &Value, to: &DataType) -> Option<Value> {
    if !left.data_type.is_decimal() || !right.data_type.is_decimal() {
        return None;
    }
    let scale = server_type(to)?.scale();
    let (first, second) = (whole_digits(left)?, whole_digits(right)?);
    let (first_scale, second_scale) = (left.ty.scale(), right.ty.scale());
    let (digits, scales) = match operator {
        Operator::Plus | Operator::Minus => (first.max(second) + 1 + scale, [scale, scale]),
        // The server wants room for the product of both units.
        Operator::Modulo => (first.max(second).max(scale) + scale, [scale, scale]),
        Operator::Multiply => (first + second + scale, [first_scale, second_scale]),
        // A quotient has the scale of its dividend, which is first multiplied by the divisor's unit. The server
        // refuses a divisor of a larger scale, and cutting off digits twice gives the same as once.
        Operator::Divide => (first + scale.max(second_scale) + second_scale, [scale.max(second_scale), second_scale]),
        _ => return None,
    };
    let digits = digits.max(second + scales[1]);
    let (left, right) = (reshape(left, digits, scales[0])?, reshape(right, second + scales[1], scales[1])?);
    // Inside a call, the server cannot move the operation out of an aggregate.
    let sql = in_width(&left.ty, left.sql.binary(symbol(operator)?, &right), scale)?;
    let ty = Type::Decimal { precision: digits, scale };
    narrow(&Value::new(sql, ty, to.clone(), left.nullable || right.nullable), to)
}

/// Applies a function that keeps the scale and adds at most one digit, such as rounding.
pub(crate) fn apply(value: &Value, function: impl FnOnce(&Sql) -> Sql, to: &DataType) -> Option<Value> {
    let scale = value.ty.scale();
    let roomy = reshape(value, whole_digits(value)? + 1 + scale, scale)?;
    narrow(&roomy.with_sql(function(&roomy.sql)), to)
}

/// Casts an integer or a decimal that is known to fit. Both engines round halves away from zero.
pub(crate) fn cast(value: &Value, to: &DataType) -> Option<Value> {
    let Type::Decimal { precision, scale } = server_type(to)? else { return None };
    let value = if scale < value.ty.scale() { &apply(value, |sql| call!("round", sql, scale), to)? } else { value };
    let digits = precision.min(whole_digits(value)? + scale);
    Some(Value { data_type: to.clone(), ..reshape(value, digits, scale)? })
}

/// DataFusion rounds the ticks to the nearest float, and then divides.
pub(crate) fn to_float64(value: &Value) -> Option<Sql> {
    let (count, scale) = (ticks::count(value), value.ty.scale());
    let (int, float) = (|sql: Sql| tree::to("Int64", sql), |sql: Sql| tree::to("Float64", sql));
    let low_bits = |sql: &Sql, bits: u8| call!("bitAnd", int(sql.clone()), tree::to("Int64", (1_i64 << bits) - 1));
    // The server rounds an Int128 twice. Two halves that floats hold exactly are rounded once, by their sum.
    let sum = |shift: u8, low: Sql| {
        let high = float(int(call!("bitShiftRight", &count, shift + 53)));
        let sum = high * float64(2_f64.powi(53)) + float(low);
        if shift == 0 { sum } else { sum * float64(2_f64.powi(shift.into())) }
    };
    let rounded = match whole_digits(value)? + scale {
        ..=18 => float(count),
        19..=31 => sum(0, low_bits(&count, 53)),
        32..=38 => {
            // Far below the last bit that is kept, it only matters whether any bit is set.
            let middle = low_bits(&call!("bitShiftRight", &count, 22), 53);
            let large = sum(22, call!("bitOr", middle, int(low_bits(&count, 22).is(Comparison::NotEq, 0))));
            let is_small = call!("abs", float(count.clone())).is(Comparison::Lt, float64(1e30));
            choose(is_small, sum(0, low_bits(&count, 53)), large)
        }
        _ => return None,
    };
    Some(rounded / float64(10_f64.powi(scale.into())))
}

pub(crate) fn symbol(operator: Operator) -> Option<&'static str> {
    Some(match operator {
        Operator::Plus => "+",
        Operator::Minus => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::Modulo => "%",
        _ => return None,
    })
}

/// `toDecimal64(sql, scale)`, in the width of `ty`.
pub(crate) fn in_width(ty: &Type, sql: impl Into<Sql>, scale: u8) -> Option<Sql> {
    Some(call!(format!("toDecimal{}", 8 * ty.width()?), sql.into(), scale))
}

/// In a storage that is read as the Arrow type of the value.
pub(crate) fn in_arrow_width(value: Value) -> Value {
    match (&value.data_type, &value.ty) {
        (DataType::Decimal256(..), Type::Decimal { precision: ..=DECIMAL128_MAX_PRECISION, scale }) => {
            reshape(&value, DECIMAL128_MAX_PRECISION + 1, *scale).unwrap_or(value)
        }
        _ => value,
    }
}

/// In the storage for so many digits. The server fails on a value that overflows it.
pub(crate) fn reshape(value: &Value, digits: u8, scale: u8) -> Option<Value> {
    let ty = Type::Decimal { precision: digits.max(1), scale };
    let unchanged =
        matches!(value.ty, Type::Decimal { .. }) && (value.ty.width(), value.ty.scale()) == (ty.width(), scale);
    let sql = if unchanged { value.sql.clone() } else { in_width(&ty, value, scale)? };
    (digits <= DECIMAL256_MAX_PRECISION).then(|| Value::new(sql, ty, value.data_type.clone(), value.nullable))
}

/// Back in the storage of `to`, whose overflow is an error in DataFusion too.
fn narrow(value: &Value, to: &DataType) -> Option<Value> {
    let most = if matches!(to, DataType::Decimal128(..)) { DECIMAL128_MAX_PRECISION } else { DECIMAL256_MAX_PRECISION };
    let scale = server_type(to)?.scale();
    Some(Value { data_type: to.clone(), ..reshape(value, most.min(whole_digits(value)? + scale), scale)? })
}

/// The most digits before the point.
fn whole_digits(value: &Value) -> Option<u8> {
    match value.ty {
        Type::Decimal { precision, scale } => Some(precision - scale),
        Type::Int { bytes: ..=16, .. } => ticks::storage_range(&value.ty).end.to_string().len().try_into().ok(),
        _ => None,
    }
}
