//! Casts. Those that keep the order of their values, as the ones from coercion do, are left pending.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};

use super::convert::convert;
use super::discrete;
use super::value::{Family, Operand, Value, without_dictionary};
use crate::types::Type;

/// What DataFusion makes of a value that the target type cannot hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnOverflow {
    Error,
    Null,
}

pub(super) fn cast(operand: Operand, to: &DataType, on_overflow: OnOverflow) -> Option<Operand> {
    let to = without_dictionary(to);
    let value = match operand {
        Operand::Literal(literal) => return literal.cast_to(to).ok().map(Operand::Literal),
        Operand::Value(value) if value.result_type() == to => value,
        Operand::Value(value) => match value.family()? {
            Family::Discrete => match cast_discrete(value.clone(), to, on_overflow) {
                Some(pending) => pending,
                None => convert(value.settle()?, to, on_overflow)?,
            },
            Family::Float => cast_float(&value, to).or_else(|| convert(value, to, on_overflow))?,
            Family::Text => cast_text(value, to, on_overflow)?,
        },
    };
    Some(Operand::Value(value))
}

fn cast_discrete(mut value: Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let from = value.result_type().clone();
    if !keeps_order(&from, to) {
        return None;
    }
    value.casts.push(to.clone());
    // Coercion picks types that miss the far ends of a column's range, such as nanoseconds for a Date32. A row out
    // there fails the query in DataFusion, and compares by its true value on the server.
    let widest = match to {
        DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _) => {
            *precision >= DECIMAL128_MAX_PRECISION
        }
        other => other.is_temporal(),
    };
    ((widest && on_overflow == OnOverflow::Error) || discrete::never_overflows(&value)).then_some(value)
}

fn keeps_order(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Decimal256, Float32, Float64, Timestamp};
    let exact_number = |ty: &DataType| ty.is_integer() || matches!(ty, Decimal128(_, 0..) | Decimal256(_, 0..));
    match (from, to) {
        (Date32 | Timestamp(..), Timestamp(..)) | (Float32, Float64) => true,
        // Elsewhere the clocks can go back over midnight.
        (Timestamp(_, zone), Date32) => discrete::is_utc(zone.as_deref()),
        (from, to) => exact_number(from) && (exact_number(to) || matches!(to, Float32 | Float64)),
    }
}

fn cast_float(value: &Value, to: &DataType) -> Option<Value> {
    let widened = || Value::new(format!("toFloat64({})", value.sql), Type::Float64, to.clone(), value.nullable);
    (*to == DataType::Float64).then(widened)
}

/// Text and bytes order alike. Only bytes that are not UTF-8 can fail.
fn cast_text(value: Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let to_bytes = matches!(to, DataType::Binary | DataType::LargeBinary | DataType::BinaryView);
    let to_text = to.is_string() && (value.data_type.is_string() || on_overflow == OnOverflow::Error);
    (to_bytes || to_text).then(|| Value { data_type: to.clone(), ..value })
}
