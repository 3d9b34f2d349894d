//! Casts that the server carries out. Its own wrap, clamp or truncate where DataFusion's fail or round.

use arrow::datatypes::{DataType, i256};

use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::time::{calendar, print};
use super::super::tree::{self, Comparison, Sql, call, choose, reinterpret};
use super::super::value::float::{self, float64, round_half_away};
use super::super::value::{Condition, Family, OnOverflow, Value, checked, decimal, discrete, server_type, text, ticks};
use crate::types::Type;

/// Casts a value that has no casts pending.
pub(crate) fn convert(value: Value, to: &DataType, on_overflow: OnOverflow) -> Rendered<Value> {
    match value.family().or_types()? {
        _ if value.data_type == *to => Ok(value),
        Family::Text if to.is_integer() && value.data_type.is_string() => {
            parse_integer(&value, to, on_overflow).or_types()
        }
        Family::Text => Err(Reason::new("the engines parse text differently")),
        _ if to.is_string() => {
            let text = to_text(&value).or_local("the engines print this type differently")?;
            Value::typed(text, to, value.nullable).or_types()
        }
        Family::Float => from_float(&value, to, on_overflow).or_types(),
        Family::Discrete => from_discrete(&value, to, on_overflow).or_types(),
    }
}

fn from_discrete(value: &Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let (typed, from) = (|sql| Value::typed(sql, to, value.nullable), &value.data_type);
    match (from, to) {
        (DataType::Boolean, _) if to.is_integer() || to.is_floating() => typed(tree::to(to, value)),
        (_, DataType::Boolean) if from.is_integer() => typed(tree::to("Bool", value.sql.is(Comparison::NotEq, 0))),
        _ if to.is_floating() && from.is_integer() => typed(tree::to(to, value)),
        _ if to.is_floating() && from.is_decimal() => float::computed(decimal::to_float64(value)?, to, value.nullable),
        (DataType::Timestamp(..), DataType::Date32) => calendar::date(value),
        (DataType::Date32 | DataType::Timestamp(..) | DataType::Duration(_), DataType::Int64)
        | (DataType::Date32, DataType::Int32) => typed(tree::to(to, ticks::in_arrow_units(value))),
        (DataType::Int64, DataType::Timestamp(..)) => ticks::temporal(value, to, value.nullable),
        _ => {
            let fits = discrete::fits(&Value { casts: vec![to.clone()], ..value.clone() })?;
            checked(value, fits, on_overflow, to, |value| match &value.data_type {
                from if from.is_temporal() => calendar::to_timestamp(value, to),
                from if from.is_numeric() && to.is_decimal() => decimal::cast(value, to),
                from if from.is_numeric() && to.is_integer() => to_integer(value, to),
                _ => None,
            })
        }
    }
}

fn to_text(value: &Value) -> Option<Sql> {
    match value.ty {
        Type::Bool => Some(call!("multiIf", value, "true", !value.sql.clone(), "false", Sql::null())),
        _ if matches!(value.data_type, DataType::Duration(_)) => None,
        Type::Date32 | Type::DateTime(_) | Type::DateTime64(..) => print::standard(value),
        Type::Int { .. } | Type::Date => Some(tree::to("String", value)),
        Type::Decimal { scale, .. } => Some(call!("toDecimalString", value, scale)),
        _ => None,
    }
}

/// DataFusion allows a sign, and ASCII spaces around the digits.
fn parse_integer(value: &Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let (text, range) = (text::as_string(value), ticks::storage_range(&server_type(to)?));
    let is_number = call!("match", &text, r"^[ \t\n\f\r]*[+-]?0*[0-9]{1,20}[ \t\n\f\r]*$");
    // Any other text counts as a number that is out of range.
    let none = tree::to("Int128", range.end.to_string());
    let number = choose(is_number, call!("toInt128OrZero", call!("extract", &text, "-?[0-9]+")), none);
    let number = if value.nullable { choose(text.is_null(true), Sql::null(), number) } else { number };
    let number = Value::new(number, Type::int(16), DataType::Decimal256(39, 0), value.nullable);
    let narrow = |number: &Value| Value::typed(tree::to(to, number), to, number.nullable);
    checked(&number, Condition::within(&number, range), on_overflow, format_args!("{to}, or text is no number"), narrow)
}

fn to_integer(value: &Value, to: &DataType) -> Option<Value> {
    let whole = match (ticks::count(value), value.ty.scale()) {
        (count, 0) => count,
        (count, scale) => {
            call!("intDiv", count, tree::to(ticks::integer_of(&value.ty), ticks::power_of_ten(scale).to_string()))
        }
    };
    Value::typed(tree::to(to, whole), to, value.nullable)
}

fn from_float(value: &Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let (ty, wide) = (server_type(to)?, tree::to("Float64", value));
    let (whole, range) = match ty {
        Type::Float32 | Type::Float64 => return float::computed(value.sql.clone(), to, value.nullable),
        Type::Int { .. } => (call!("trunc", wide), ticks::storage_range(&ty)),
        Type::Decimal { precision: precision @ ..=38, scale } => {
            let end = ticks::power_of_ten(precision);
            (round_half_away(&(wide * float64(10_f64.powi(scale.into())))), i256::ONE - end..end)
        }
        _ => return None,
    };
    let (low, high) = (float_within(range.start)?, float_within(range.end - i256::ONE)?);
    let whole = float::computed(whole, &DataType::Float64, value.nullable)?;
    let fits = match to.is_decimal() {
        true => call!("abs", &whole).is(Comparison::LtEq, high).into(),
        false => Condition::all([whole.sql.is(Comparison::GtEq, low), whole.sql.is(Comparison::LtEq, high)]),
    };
    checked(&whole, fits, on_overflow, to, |whole| {
        let sql = match ty {
            Type::Decimal { .. } => {
                // The server's own conversion of a float to 128 bits is not exact.
                let digits = if ty.width()? > 8 { call!("toDecimalString", whole, 0) } else { whole.sql.clone() };
                reinterpret(tree::to(ticks::integer_of(&ty), digits), &ty)
            }
            _ => tree::to(&ty, whole),
        };
        Value::typed(sql, to, whole.nullable)
    })
}

/// The float nearest to `bound` that is no further from zero.
fn float_within(bound: i256) -> Option<Sql> {
    let magnitude = bound.to_i128()?.unsigned_abs();
    let nearest = magnitude as f64;
    let within = if nearest as u128 > magnitude { nearest.next_down() } else { nearest };
    Some(float64(if bound.is_negative() { -within } else { within }))
}
