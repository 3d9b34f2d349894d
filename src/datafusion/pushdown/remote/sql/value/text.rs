//! What DataFusion sees as text or bytes. The server orders and pads most of these types by their stored value.

use std::net::{Ipv4Addr, Ipv6Addr};

use arrow::datatypes::i256;
use datafusion::common::ScalarValue;
use uuid::Uuid;

use super::super::tree::{Comparison, Sql, call, to};
use super::{Condition, Match, Value};
use crate::types::{Type, Zone};
use crate::value::scalar::write_text;

/// A String with the bytes that DataFusion sees.
pub(crate) fn as_string(value: &Value) -> Sql {
    match value.ty {
        Type::String => value.sql.clone(),
        // `toString` would drop the padding.
        Type::FixedString(len) => call!("substring", value, 1, len),
        _ => to("String", value),
    }
}

pub(crate) fn order(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    let bytes = bytes(literal)?;
    Some(Condition::Term(match value.ty {
        Type::FixedString(len) if len == bytes.len() => value.sql.is(comparison, fixed(bytes)),
        _ => as_string(value).is(comparison, bytes),
    }))
}

/// Only the canonical text of a value can be equal to it, and then the stored value is compared.
pub(crate) fn matching(value: &Value, literal: &ScalarValue) -> Option<Match> {
    let bytes = bytes(literal)?;
    let stored = match &value.ty {
        Type::String => Some(bytes.into()),
        Type::FixedString(len) => (bytes.len() == *len).then(|| fixed(bytes)),
        Type::Enum { labels, .. } => labels.iter().any(|(label, _)| label.as_bytes() == bytes).then(|| bytes.into()),
        ty => {
            str::from_utf8(bytes).ok().filter(|text| is_canonical(ty, text).unwrap_or(false)).map(|text| to(ty, text))
        }
    };
    Some(stored.map_or(Match::Nothing, Match::One))
}

fn is_canonical(ty: &Type, text: &str) -> Option<bool> {
    let wire = match ty {
        Type::Uuid => return Some(Uuid::try_parse(text).ok()?.to_string() == text),
        Type::Ipv4 => text.parse::<Ipv4Addr>().ok()?.to_bits().to_le_bytes().to_vec(),
        Type::Ipv6 => text.parse::<Ipv6Addr>().ok()?.octets().to_vec(),
        _ => wrapping_integer(text)?.to_le_bytes().to_vec(),
    };
    let mut printed = Vec::new();
    write_text(ty, &wire, &Zone::utc(), &mut printed).ok()?;
    Some(printed == text.as_bytes())
}

/// The low 256 bits of a decimal number, which serve both Int256 and UInt256.
fn wrapping_integer(text: &str) -> Option<i256> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = digits.chars().try_fold(i256::ZERO, |number, digit| {
        Some(number.wrapping_mul(i256::from(10)).wrapping_add(i256::from(i64::from(digit.to_digit(10)?))))
    })?;
    Some(if digits.len() < text.len() { magnitude.wrapping_neg() } else { magnitude })
}

fn fixed(bytes: &[u8]) -> Sql {
    call!("toFixedString", bytes, bytes.len())
}

pub(crate) fn bytes(literal: &ScalarValue) -> Option<&[u8]> {
    match literal {
        ScalarValue::Binary(bytes) | ScalarValue::LargeBinary(bytes) | ScalarValue::BinaryView(bytes) => {
            bytes.as_deref()
        }
        text => Some(text.try_as_str()??.as_bytes()),
    }
}
