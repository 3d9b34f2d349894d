//! Functions that take a regular expression.

use super::super::predicate::regex::Regex;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Sql, call, choose};
use super::super::value::Value;
use super::Call;

fn flags<'a>(call: &'a Call, at: usize) -> Rendered<&'a str> {
    if call.args.len() > at { call.literal_text(at) } else { Ok("") }
}

pub(super) fn like(call: &Call) -> Rendered<Value> {
    call.returns(call!("match", call.text(0)?, Regex::new(call.literal_text(1)?, flags(call, 2)?)?.pattern))
}

/// `regexp_match(text, pattern)[position]`, with the position as its first argument.
pub(super) fn group(call: &Call) -> Rendered<Value> {
    let (text, regex) = (call!("ifNull", call.text(1)?, ""), Regex::new(call.literal_text(2)?, flags(call, 3)?)?);
    regex.fills_groups.or_local("DataFusion leaves out the groups that took no part in a match")?;
    (!regex.matches_empty_text).or_local("the engines treat an empty match differently")?;
    let position = call.literal_integer(0, 1..=regex.groups.max(1) as i64)?;
    let pattern = if regex.groups == 0 { format!("({})", regex.pattern) } else { regex.pattern };
    let found = call!("arrayElement", call!("extractGroups", &text, &*pattern), position);
    Value::typed(choose(call!("match", text, pattern), found, Sql::null()), call.to, true).or_types()
}

pub(super) fn replace(call: &Call) -> Rendered<Value> {
    let (flags, replacement) = (flags(call, 3)?, call.literal_text(2)?);
    let (regex, is_global) = (Regex::new(call.literal_text(1)?, &flags.replace('g', ""))?, flags.contains('g'));
    let goes_on_differently = regex.matches_empty_text || (is_global && regex.has_anchors);
    (!goes_on_differently).or_local("the engines go on differently after such a match")?;
    let is_group = |after: &str| {
        let digits = after.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
        digits.len() == 1 && digits.parse().is_ok_and(|group: usize| group <= regex.groups)
    };
    (!replacement.contains('$') && replacement.split('\\').skip(1).all(is_group))
        .or_local("the engines read this replacement differently")?;
    call.returns(call!(
        if is_global { "replaceRegexpAll" } else { "replaceRegexpOne" },
        call.text(0)?,
        regex.pattern,
        replacement
    ))
}
