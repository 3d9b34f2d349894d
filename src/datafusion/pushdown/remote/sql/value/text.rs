//! What DataFusion sees as text or bytes. The server orders and pads most of these types by their stored value.

use datafusion::common::ScalarValue;

use super::super::tree::{Comparison, Sql, call, cast, to};
use super::{Condition, Match, Value};
use crate::types::{Type, Zone};
use crate::value::scalar::{parse_text, write_text};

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
            let text = str::from_utf8(bytes).ok().filter(|text| is_canonical(ty, text));
            text.map(|text| if matches!(ty, Type::Decimal { .. }) { cast(text, ty) } else { to(ty, text) })
        }
    };
    Some(stored.map_or(Match::Nothing, Match::One))
}

fn is_canonical(ty: &Type, text: &str) -> bool {
    let (mut wire, mut printed, utc) = (Vec::new(), Vec::new(), Zone::utc());
    let round_trip = parse_text(ty, text, &utc, &mut wire).and_then(|()| write_text(ty, &wire, &utc, &mut printed));
    round_trip.is_ok() && printed == text.as_bytes()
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
