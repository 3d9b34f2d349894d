//! Casts that the server carries out. Its own wrap, clamp or truncate where DataFusion's fail or round.

use arrow::datatypes::{DataType, i256};

use super::arithmetic::float;
use super::cast::OnOverflow;
use super::condition::Condition;
use super::literal::float64;
use super::value::{Family, Value, server_type};
use super::{calendar, decimal, discrete, ticks};
use crate::quote;
use crate::types::Type;

impl Value {
    /// With its pending casts carried out.
    pub(super) fn settle(mut self) -> Option<Self> {
        std::mem::take(&mut self.casts).iter().try_fold(self, |value, to| convert(value, to, OnOverflow::Error))
    }
}

/// Casts a value that has no casts pending.
pub(super) fn convert(value: Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let (sql, from) = (&value.sql, &value.data_type);
    let typed = |sql| Value::typed(sql, to, value.nullable);
    match (value.family()?, from, to) {
        _ if from == to => Some(value),
        (Family::Float, ..) => from_float(&value, to, on_overflow),
        (Family::Text, ..) => None,
        _ if to.is_string() => typed(to_text(&value)?),
        (_, DataType::Boolean, _) if to.is_integer() || to.is_floating() => typed(format!("to{to}({sql})")),
        (_, _, DataType::Boolean) if from.is_integer() => typed(format!("toBool({sql} != 0)")),
        _ if to.is_floating() && from.is_integer() => typed(format!("to{to}({sql})")),
        _ if to.is_floating() && from.is_decimal() => float(&decimal::to_float64(&value)?, to, value.nullable),
        (_, DataType::Timestamp(..), DataType::Date32) => calendar::date(&value),
        (_, DataType::Date32 | DataType::Timestamp(..), DataType::Int64) | (_, DataType::Date32, DataType::Int32) => {
            typed(format!("to{to}({})", ticks::in_arrow_units(&value)))
        }
        (_, DataType::Int64, DataType::Timestamp(..)) => calendar::from_ticks(sql, to, value.nullable),
        _ => {
            let fits = discrete::fits(&Value { casts: vec![to.clone()], ..value.clone() })?;
            checked(&value, fits, on_overflow, to, |value| match &value.data_type {
                from if from.is_temporal() => calendar::to_timestamp(value, to),
                from if from.is_numeric() && to.is_decimal() => decimal::cast(value, to),
                from if from.is_numeric() && to.is_integer() => to_integer(value, to),
                _ => None,
            })
        }
    }
}

/// Applies `function` to the values that pass `fits`. The others are an error or NULL.
///
/// The server also runs a function on whatever lies under a NULL, so it gets a zero in place of those.
pub(super) fn checked(
    value: &Value,
    fits: Condition,
    on_overflow: OnOverflow,
    to: &DataType,
    function: impl FnOnce(&Value) -> Option<Value>,
) -> Option<Value> {
    if fits == Condition::Constant(true) {
        return function(value);
    }
    let nullable = value.nullable || on_overflow == OnOverflow::Null;
    let misses = Condition::all([value.is_null(false), fits.clone().complement()]);
    let message = quote::string(&format!("a value is out of range for {to}"));
    let test = match on_overflow {
        OnOverflow::Null => fits.to_string(),
        // Beside AND, the server would skip the check for the very rows that fail it.
        OnOverflow::Error => format!("throwIf({misses}, {message}) + ({}) = 0", value.is_null(true)),
    };
    let zero = format!("defaultValueOfTypeName({})", quote::string(&value.ty.to_string()));
    let result = function(&value.with_sql(format!("if({test}, {}, {zero})", value.sql)))?;
    Some(if nullable { Value { sql: format!("if({test}, {}, NULL)", result.sql), nullable, ..result } } else { result })
}

/// Rounds a Float64 to a whole number, with halves away from zero. The server's `round` takes them to even.
pub(super) fn round_half_away(sql: &str) -> String {
    let (down, up) = (float64(-0.5_f64.next_down()), float64(0.5_f64.next_down()));
    format!("trunc({sql} + if(reinterpretAsInt64({sql}) < 0, {down}, {up}))")
}

fn to_text(value: &Value) -> Option<String> {
    let sql = &value.sql;
    match value.ty {
        Type::Bool => Some(format!("multiIf({sql}, 'true', NOT {sql}, 'false', NULL)")),
        Type::Int { .. } | Type::Date => Some(format!("toString({sql})")),
        Type::Decimal { scale, .. } => Some(format!("toDecimalString({sql}, {scale})")),
        _ => None,
    }
}

fn to_integer(value: &Value, to: &DataType) -> Option<Value> {
    let whole = match (ticks::count(value), value.ty.scale()) {
        (count, 0) => count,
        (count, scale) => format!("intDiv({count}, toInt{}('{}'))", 8 * value.ty.width()?, ticks::power_of_ten(scale)),
    };
    Value::typed(format!("to{to}({whole})"), to, value.nullable)
}

fn from_float(value: &Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let (ty, wide) = (server_type(to)?, format!("toFloat64({})", value.sql));
    let (whole, range) = match ty {
        Type::Float32 | Type::Float64 => return float(&value.sql, to, value.nullable),
        Type::Int { .. } => (format!("trunc({wide})"), ticks::storage_range(&ty)),
        Type::Decimal { precision: precision @ ..=38, scale } => {
            let largest = ticks::power_of_ten(precision) - i256::ONE;
            (round_half_away(&format!("({wide} * {})", float64(10_f64.powi(scale.into())))), -largest..=largest)
        }
        _ => return None,
    };
    let (low, high) = (float_within(*range.start())?, float_within(*range.end())?);
    let whole = float(&whole, &DataType::Float64, value.nullable)?;
    let fits = Condition::new(format!("{} BETWEEN {low} AND {high}", whole.sql));
    checked(&whole, fits, on_overflow, to, |whole| {
        let sql = match ty {
            Type::Decimal { .. } => {
                // The server's own conversion of a float to 128 bits is not exact.
                let digits =
                    if ty.width()? > 8 { format!("toDecimalString({}, 0)", whole.sql) } else { whole.sql.clone() };
                format!("reinterpret(toInt{}({digits}), {})", 8 * ty.width()?, quote::string(&ty.to_string()))
            }
            _ => format!("to{ty}({})", whole.sql),
        };
        Value::typed(sql, to, whole.nullable)
    })
}

/// The float nearest to `bound` that is no further from zero.
fn float_within(bound: i256) -> Option<String> {
    let magnitude = bound.to_i128()?.unsigned_abs();
    let nearest = magnitude as f64;
    let within = if nearest as u128 > magnitude { nearest.next_down() } else { nearest };
    Some(float64(if bound.is_negative() { -within } else { within }))
}
