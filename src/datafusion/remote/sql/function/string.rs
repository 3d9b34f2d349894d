//! Functions on text. DataFusion counts characters, where the server's plain functions count bytes.

use super::super::predicate::like::containing;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Sql, call, choose};
use super::super::value::Value;
use super::Call;
use crate::release::Feature;

/// The server refuses to repeat or pad much further.
const MAX_REPEATS: i64 = 1000;

pub(super) fn contains(call: &Call) -> Rendered<Value> {
    let (text, part) = (call.text(0)?, call.text(1)?);
    let pattern = call.literal_text(1).ok().and_then(|part| containing(&text, part));
    call.returns(pattern.unwrap_or_else(|| call!("position", text, part).is(Comparison::Gt, 0)))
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

pub(super) fn substring(call: &Call) -> Rendered<Value> {
    let (text, start) = (call.text(0)?, call.literal_integer(1, ..)?);
    if call.args.len() == 2 {
        return call.returns(call!("substringUTF8", text, start.max(1)));
    }
    // Positions before the first count towards the length.
    let end = start + call.literal_integer(2, 0..)?;
    call.returns(call!("substringUTF8", text, start.max(1), (end - start.max(1)).max(0)))
}

pub(super) fn left(call: &Call) -> Rendered<Value> {
    call.returns(call!("leftUTF8", call.text(0)?, call.literal_integer(1, ..)?))
}

pub(super) fn right(call: &Call) -> Rendered<Value> {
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
