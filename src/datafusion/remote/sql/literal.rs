//! Literals as values. A bare literal would take a type of the server's choice, or be read as a position.

use arrow::datatypes::{DataType, i256};
use datafusion::common::ScalarValue;

use super::value::{Value, server_type};
use super::{calendar, text, ticks};
use crate::quote;
use crate::types::Type;

pub(super) fn literal(scalar: &ScalarValue) -> Option<Value> {
    let data_type = scalar.data_type();
    let ty = server_type(&data_type)?;
    let sql = match (scalar, &ty) {
        _ if scalar.is_null() => format!("CAST(NULL, {})", quote::string(&format!("Nullable({ty})"))),
        // The server takes two constants that print alike for one, and so loses the sign of a NaN.
        (ScalarValue::Float32(Some(number)), _) if number.is_nan() => return None,
        (ScalarValue::Float64(Some(number)), _) if number.is_nan() => return None,
        (ScalarValue::Float32(Some(number)), _) => format!("reinterpretAsFloat32(toUInt32({}))", number.to_bits()),
        (ScalarValue::Float64(Some(number)), _) => float64(*number),
        (_, Type::String) => format!("toString({})", quote::bytes(text::bytes(scalar)?)),
        (_, Type::Decimal { scale, .. }) => return decimal(ticks::of(scalar)?, *scale, data_type),
        (_, Type::Date32 | Type::DateTime64(..)) => {
            return calendar::from_ticks(&ticks::of(scalar)?.to_string(), &data_type, false);
        }
        _ => format!("to{ty}({})", ticks::of(scalar)?),
    };
    Some(Value::new(sql, ty, data_type, scalar.is_null()))
}

/// The server's parser may miss a float by a bit.
pub(super) fn float64(number: f64) -> String {
    format!("reinterpretAsFloat64(toUInt64({}))", number.to_bits())
}

/// Typed by the digits that it has, which keeps arithmetic on it narrow.
fn decimal(count: i256, scale: u8, data_type: DataType) -> Option<Value> {
    let digits = count.to_string().trim_start_matches('-').len();
    let ty = Type::Decimal { precision: scale.max(digits.try_into().ok()?), scale };
    Some(Value::new(ticks::literal(&ty, count)?, ty, data_type, false))
}
