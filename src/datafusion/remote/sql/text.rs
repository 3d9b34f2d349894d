//! What DataFusion sees as text or bytes. The server orders and pads most of these types by their stored value.

use std::net::{Ipv4Addr, Ipv6Addr};

use arrow::datatypes::i256;
use datafusion::common::ScalarValue;
use uuid::Uuid;

use super::compare::{Comparison, Match};
use super::condition::Condition;
use super::value::Value;
use crate::native::value::scalar::write_text;
use crate::quote;
use crate::types::{Type, Zone};

/// A String with the bytes that DataFusion sees.
pub(super) fn as_string(value: &Value) -> String {
    match value.ty {
        Type::String => value.sql.clone(),
        // `toString` would drop the padding.
        Type::FixedString(len) => format!("substring({}, 1, {len})", value.sql),
        _ => format!("toString({})", value.sql),
    }
}

pub(super) fn order(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    let bytes = bytes(literal)?;
    Some(match value.ty {
        Type::FixedString(len) if len == bytes.len() => comparison.between(&value.sql, &fixed(bytes)),
        _ => comparison.between(&as_string(value), &quote::bytes(bytes)),
    })
}

/// Only the canonical text of a value can be equal to it, and then the stored value is compared.
pub(super) fn matching(value: &Value, literal: &ScalarValue) -> Option<Match> {
    let bytes = bytes(literal)?;
    let stored = match &value.ty {
        Type::String => Some(quote::bytes(bytes)),
        Type::FixedString(len) => (bytes.len() == *len).then(|| fixed(bytes)),
        Type::Enum { labels, .. } => {
            labels.iter().find(|(label, _)| label.as_bytes() == bytes).map(|(label, _)| quote::string(label))
        }
        ty => {
            let canonical = str::from_utf8(bytes).ok().filter(|text| is_canonical(ty, text).unwrap_or(false));
            canonical.map(|text| format!("to{ty}({})", quote::string(text)))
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

fn fixed(bytes: &[u8]) -> String {
    format!("toFixedString({},{})", quote::bytes(bytes), bytes.len())
}

pub(super) fn bytes(literal: &ScalarValue) -> Option<&[u8]> {
    match literal {
        ScalarValue::Binary(bytes) | ScalarValue::LargeBinary(bytes) | ScalarValue::BinaryView(bytes) => {
            bytes.as_deref()
        }
        text => Some(text.try_as_str()??.as_bytes()),
    }
}
