//! The type of a JSON value that has none declared: the one that the server would guess, unless that changes the value.

use std::mem::discriminant;
use std::ops::Range;

use super::json_node::Node;
use super::json_parse::{Parser, Place};
use super::json_text::{is_long_float, may_be_time};
use super::scalar::write_text;
use super::spelling::is_exact_float;
use crate::Result;
use crate::error::error;
use crate::types::{JsonType, Type};

const INTEGERS: [Type; 7] =
    [Type::int(8), Type::uint(8), Type::int(16), Type::int(32), Type::uint(32), Type::int(64), Type::uint(64)];
/// The dates that every release holds.
const YEARS: Range<&str> = "1900".."2300";
const DECIMAL_PRECISIONS: [u8; 3] = [38, 76, 153];

impl Parser<'_> {
    pub(super) fn infer(&self, node: &Node<'_>, place: Place) -> Result<Type> {
        match node {
            Node::Null => Ok(Type::Nothing),
            Node::List(items) => Ok(Type::array(self.element(items.iter().collect(), place))),
            Node::Object(_) => Ok(Type::Json(Box::default())),
            Node::Text(_) => Ok(self.common(&[node], place).unwrap_or(Type::String)),
            Node::Bare(word) => self.common(&[node], place).ok_or_else(|| {
                error!(Value, "no type holds every digit of the number {word:.60}; write it as a string")
            }),
        }
    }

    /// The type of the elements of a list.
    fn element(&self, mut items: Vec<&Node<'_>>, place: Place) -> Type {
        let count = items.len();
        items.retain(|item| !matches!(item, Node::Null));
        let has_null = items.len() < count;
        match items.first() {
            None => Type::String.nullable(),
            _ if is_mixed(items.iter().copied()) => Type::DYNAMIC,
            Some(Node::List(_)) if has_null => Type::DYNAMIC,
            Some(Node::List(_)) => {
                let lists = items.iter().filter_map(|item| if let Node::List(list) = item { Some(list) } else { None });
                match self.element(lists.clone().flatten().collect(), place) {
                    Type::Dynamic { .. } if !lists.clone().all(|list| is_mixed(list.iter())) => Type::DYNAMIC,
                    inner => Type::array(inner),
                }
            }
            Some(Node::Object(_)) if has_null && !self.rules.has_nullable_objects => Type::DYNAMIC,
            Some(Node::Object(_)) => {
                let object = Type::Json(Box::new(place.limits.map_or_else(JsonType::default, JsonType::within)));
                if has_null { object.nullable() } else { object }
            }
            Some(_) => self.common(&items, place).map_or(Type::DYNAMIC, Type::nullable),
        }
    }

    /// The first type that holds all of some strings, or of some bare words.
    fn common(&self, nodes: &[&Node<'_>], place: Place) -> Option<Type> {
        if let Node::Text(first) = nodes[0] {
            return Some(place.limits.and_then(|_| self.time(first, nodes)).unwrap_or(Type::String));
        }
        let words = nodes.iter().filter_map(|node| if let Node::Bare(word) = node { Some(*word) } else { None });
        let all = |test: &dyn Fn(&str) -> bool| words.clone().all(test);
        let holds = |ty: &Type| {
            (self.rules.has_512_bits || !ty.has_512_bits())
                && all(&|word| self.scalar(ty, word, Place::default(), &mut Vec::new()).is_ok())
        };
        if all(&|word| word.parse::<i64>().is_ok()) {
            Some(Type::int(8))
        } else if words.clone().any(|word| matches!(word, "true" | "false")) {
            Some(Type::Bool).filter(holds)
        } else if all(&is_whole) {
            INTEGERS.into_iter().find(holds).or_else(|| all(&is_exact_float).then_some(Type::Float64))
        } else if all(&is_float) {
            Some(Type::Float64)
        } else {
            // In a list, the floats beside such a number stay floats.
            let [Node::Bare(word)] = nodes else { return None };
            let scale = scale_of(word)?;
            let decimals = DECIMAL_PRECISIONS.into_iter().filter(|precision| *precision >= scale);
            decimals.map(|precision| Type::Decimal { precision, scale }).find(holds)
        }
    }

    /// A date or a time that prints each of these strings just as it is, unless a mark says otherwise.
    fn time(&self, first: &str, nodes: &[&Node<'_>]) -> Option<Type> {
        let digits = first.bytes().skip(20).take_while(u8::is_ascii_digit).count().min(9) as u8;
        let candidates = match first.len() {
            _ if !may_be_time(first.as_bytes()) => return None,
            10 if self.rules.infers_dates => [Type::Date, Type::Date32],
            11.. if self.rules.infers_times => [Type::DateTime(None), Type::DateTime64(digits, None)],
            _ => return None,
        };
        let (mut value, mut printed) = (Vec::new(), Vec::new());
        let mut prints_back = |ty: &Type, node: &Node<'_>| {
            let Node::Text(text) = node else { return false };
            value.clear();
            printed.clear();
            YEARS.contains(&&**text)
                && node.is_marked() == text.contains('T')
                && self.scalar(ty, text, Place::default(), &mut value).is_ok()
                && write_text(ty, &value, self.session, &mut printed).is_ok()
                && printed == text.as_bytes()
        };
        candidates.into_iter().find(|ty| nodes.iter().all(|node| prints_back(ty, node)))
    }
}

fn is_mixed<'a>(nodes: impl Iterator<Item = &'a Node<'a>>) -> bool {
    let mut kinds = nodes.filter(|node| !matches!(node, Node::Null)).map(discriminant);
    kinds.next().is_some_and(|first| kinds.any(|kind| kind != first))
}

pub(super) fn is_whole(number: &str) -> bool {
    number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

/// Whether a number is how some writer spells a Float64.
pub(super) fn is_float(number: &str) -> bool {
    match is_whole(number) {
        true => number.parse::<i64>().is_ok_and(|whole| whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS),
        false => is_exact_float(number) || is_long_float(number),
    }
}

/// The digits after the point, once the exponent is applied.
fn scale_of(number: &str) -> Option<u8> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let written = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len());
    u8::try_from((written as i64 - i64::from(exponent.parse::<i16>().ok()?)).max(0)).ok()
}
