//! Functions on text. DataFusion counts characters, where the server's plain functions count bytes.

use super::super::predicate::like::containing;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Sql, call, choose, reinterpret_as, to};
use super::super::value::{Condition, Value};
use super::Call;
use crate::protocol::release::Feature;

/// The server refuses to repeat or pad much further.
const MAX_REPEATS: i64 = 1000;

pub(super) fn contains(call: &Call) -> Rendered<Value> {
    let (text, part) = (call.text(0)?, call.text(1)?);
    let pattern = call.literal_text(1).ok().and_then(|part| containing(&text, part));
    call.returns(pattern.unwrap_or_else(|| call!("position", text, part).is(Comparison::Gt, 0)))
}

/// That of the first character, from the bits that each of its bytes holds. The server's `ascii` gives the first byte.
pub(super) fn code_point(call: &Call) -> Rendered<Value> {
    let bytes = reinterpret_as("UInt32", call!("reverse", call!("substringUTF8", call.text(0)?, 1, 1)));
    let bits = |shift: u8, mask: Sql| call!("bitAnd", call!("bitShiftRight", &bytes, shift), mask);
    let third = choose(bytes.is(Comparison::Lt, 1 << 24), 0xF000, 0x3_F000);
    call.returns(bits(0, 0x7F.into()) + bits(2, 0xFC0.into()) + bits(4, third) + bits(6, 0x1C_0000.into()))
}

pub(super) fn replace(call: &Call) -> Rendered<Value> {
    if call.server.release.has(Feature::EmptyPatterns) || call.literal_text(1).is_ok_and(|from| !from.is_empty()) {
        return call.on_text("replaceAll");
    }
    // Putting a character in its own place changes nothing either.
    let (from, into) = (call.text(1)?, call.text(2)?);
    let is_empty = call!("empty", call!("ifNull", &from, ""));
    let filled = |text: &Sql| choose(&is_empty, choose(text.is_null(true), Sql::null(), "x"), text);
    call.returns(call!(
        "replaceAll",
        call!("materialize", call.text(0)?),
        call!("materialize", filled(&from)),
        filled(&into)
    ))
}

pub(super) fn repeat(call: &Call) -> Rendered<Value> {
    call.returns(call!("repeat", call.text(0)?, call.literal_integer(1, 0..=MAX_REPEATS)?))
}

/// The characters from `start` up to `end`, which are computed. Both count from 1, and may lie outside the text.
fn slice(call: &Call, start: Sql, end: Option<Sql>) -> Rendered<Sql> {
    let clamped =
        |number: Sql| to("Int64", call!("least", call!("greatest", number, to("Int128", 1)), to("Int128", i32::MAX)));
    let start = clamped(start);
    let length = end.map(|end| call!("greatest", clamped(end) - &start, 0));
    let text = call!("materialize", call!("ifNull", call.text(0)?, ""));
    Ok(call.unless_null(Sql::call("substringUTF8", [text, start].into_iter().chain(length))))
}

/// Wide enough for any sum, and zero under a NULL.
fn position(value: &Value) -> Sql {
    to("Int128", call!("ifNull", value, 0))
}

fn has_constant_positions(call: &Call) -> bool {
    (1..call.args.len()).all(|at| call.literal_integer(at, ..).is_ok())
}

fn computed_substring(call: &Call) -> Rendered<Value> {
    let start = call.value(1)?;
    if call.args.len() == 2 {
        return call.returns(slice(call, position(&start), None)?);
    }
    let length = call.value(2)?;
    let is_negative = Condition::all(call.args.iter().map(|argument| argument.is_null(false)))
        .and(position(&length).is(Comparison::Lt, 0));
    let end = position(&start) + position(&length) + call!("throwIf", is_negative, "a substring has a negative length");
    call.returns(slice(call, position(&start), Some(end))?)
}

/// The position after `count` characters, or that far from the end if it is negative.
fn after(call: &Call, count: &Sql) -> Rendered<Sql> {
    Ok(choose(count.is(Comparison::Lt, 0), call!("lengthUTF8", call!("ifNull", call.text(0)?, "")) + count, count) + 1)
}

pub(super) fn substring(call: &Call) -> Rendered<Value> {
    if !has_constant_positions(call) {
        return computed_substring(call);
    }
    let (text, start) = (call.text(0)?, call.literal_integer(1, ..)?);
    if call.args.len() == 2 {
        return call.returns(call!("substringUTF8", text, start.max(1)));
    }
    // Positions before the first count towards the length.
    let end = start + call.literal_integer(2, 0..)?;
    call.returns(call!("substringUTF8", text, start.max(1), (end - start.max(1)).max(0)))
}

pub(super) fn left(call: &Call) -> Rendered<Value> {
    if !has_constant_positions(call) {
        return call.returns(slice(call, to("Int128", 1), Some(after(call, &position(&call.value(1)?))?))?);
    }
    call.returns(call!("leftUTF8", call.text(0)?, call.literal_integer(1, ..)?))
}

pub(super) fn right(call: &Call) -> Rendered<Value> {
    if !has_constant_positions(call) {
        let count = position(&call.value(1)?);
        let start = choose(count.is(Comparison::Eq, 0), to("Int128", i32::MAX), after(call, &call!("negate", &count))?);
        return call.returns(slice(call, start, None)?);
    }
    call.returns(match call.literal_integer(1, ..)? {
        skipped @ ..0 => call!("substringUTF8", call.text(0)?, 1 - skipped),
        kept => call!("rightUTF8", call.text(0)?, kept),
    })
}

pub(super) fn trim(call: &Call, function: &'static str) -> Rendered<Value> {
    let characters = call.literal_text(1)?;
    (characters.is_ascii() && !characters.is_empty())
        .or_local("the server trims bytes, which are characters only in ASCII")?;
    call.on_text(function)
}

pub(super) fn pad(call: &Call, function: &'static str) -> Rendered<Value> {
    let fill = if call.args.len() == 3 { call.literal_text(2)? } else { " " };
    (!fill.is_empty()).or_local("the engines pad with empty text differently")?;
    call.returns(call!(function, call.text(0)?, call.literal_integer(1, 0..=MAX_REPEATS)?, fill))
}

pub(super) fn split_part(call: &Call) -> Rendered<Value> {
    let (text, separator, position) = (call.text(0)?, call.literal_text(1)?, call.literal_integer(2, ..)?);
    // From the end, a separator that overlaps itself splits elsewhere.
    let is_plain = !separator.is_empty() && (position > 0 || (position < 0 && separator.chars().count() == 1));
    is_plain.or_local("the engines split differently at this separator or position")?;
    let split = |text: Sql| call!("arrayElement", call!("splitByString", separator, text), position);
    call.returns(match call.is_nullable() {
        true => choose(text.is_null(true), Sql::null(), split(call!("ifNull", &text, ""))),
        false => split(text),
    })
}

pub(super) fn up_to_separator(call: &Call) -> Rendered<Value> {
    let (text, separator, count) = (call.text(0)?, call.literal_text(1)?, call.literal_integer(2, ..)?);
    let is_plain = !separator.is_empty() && (count >= 0 || separator.chars().count() == 1);
    is_plain.or_local("the engines split differently at this separator or position")?;
    let parts = call!("splitByString", separator, call!("ifNull", text, ""));
    let kept = match count {
        0.. => call!("arraySlice", parts, 1, count),
        _ => call!("arrayReverse", call!("arraySlice", call!("arrayReverse", parts), 1, -count)),
    };
    call.returns(call.unless_null(call!("arrayStringConcat", kept, separator)))
}

pub(super) fn concat(call: &Call) -> Rendered<Value> {
    let filled = |(text, nullable): (Sql, bool)| if nullable { call!("ifNull", text, "") } else { text };
    let parts = call.texts(0)?.into_iter().zip(call.args.iter().map(|argument| argument.is_nullable()));
    Value::typed(Sql::call("concat", parts.map(filled)), call.to, false).or_types()
}

/// It skips the elements that are NULL.
pub(super) fn concat_with(call: &Call) -> Rendered<Value> {
    Value::typed(call!("arrayStringConcat", Sql::array(call.texts(1)?), call.literal_text(0)?), call.to, false)
        .or_types()
}
