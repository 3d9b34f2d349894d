//! LIKE and ILIKE. A pattern is read by Arrow's rules and written anew, since the server escapes and folds otherwise.

use std::fmt::Write;

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Sql, call};
use super::super::value::text::as_string;
use super::super::value::{Condition, Family, Value};

/// A longer pattern could pass the memory that the server gives a regular expression.
const MAX_PATTERN_BYTES: usize = 1000;

enum Token {
    AnyText,
    AnyChar,
    Char(char),
}

pub(crate) fn like(value: &Value, pattern: &str, ignore_case: bool, wanted: bool) -> Rendered<Condition> {
    (value.family() == Some(Family::Text) && value.data_type.is_string()).or_types()?;
    (pattern.len() <= MAX_PATTERN_BYTES).or_local("the pattern is too long for the server")?;
    let (text, tokens) = (as_string(value), tokens(pattern));
    if !ignore_case {
        return Ok(text.binary(if wanted { "LIKE" } else { "NOT LIKE" }, like_pattern(&tokens)).into());
    }
    // The server's ILIKE misses the folds that change a letter's length, such as the Kelvin sign's.
    let matches = call!("match", text, caseless_regex(&tokens));
    Ok(Condition::Term(if wanted { matches } else { !matches }))
}

/// With a pattern for each row. The server keeps a backslash before any letter but `%`, `_` and `\`, and fails on a last one.
pub(crate) fn like_computed(text: &Value, pattern: &Value, wanted: bool) -> Rendered<Condition> {
    (text.data_type.is_string() && pattern.data_type.is_string()).or_types()?;
    let closed = call!("replaceRegexpOne", as_string(pattern), r"(?s)^((?:[^\\]|\\.)*)\\$", r"\1\\\\");
    let pattern = call!("replaceRegexpAll", closed, r"(?s)(\\[%_\\])|\\(.)", r"\1\2");
    Ok(call!("materialize", as_string(text)).binary(if wanted { "LIKE" } else { "NOT LIKE" }, pattern).into())
}

/// `contains(s, 'a_b')` → `s LIKE '%a\_b%'`, which indexes of n-grams and tokens know.
pub(crate) fn containing(text: &Sql, part: &str) -> Option<Sql> {
    let tokens: Vec<_> =
        [Token::AnyText].into_iter().chain(part.chars().map(Token::Char)).chain([Token::AnyText]).collect();
    (part.len() <= MAX_PATTERN_BYTES).then(|| text.binary("LIKE", like_pattern(&tokens)))
}

fn tokens(pattern: &str) -> Vec<Token> {
    let mut chars = pattern.chars();
    let next = || {
        Some(match chars.next()? {
            '%' => Token::AnyText,
            '_' => Token::AnyChar,
            '\\' => Token::Char(chars.next().unwrap_or('\\')),
            c => Token::Char(c),
        })
    };
    std::iter::from_fn(next).collect()
}

fn like_pattern(tokens: &[Token]) -> String {
    let mut pattern = String::new();
    for token in tokens {
        match *token {
            Token::AnyText => pattern.push('%'),
            Token::AnyChar => pattern.push('_'),
            Token::Char(c @ ('%' | '_' | '\\')) => pattern.extend(['\\', c]),
            Token::Char(c) => pattern.push(c),
        }
    }
    pattern
}

fn caseless_regex(tokens: &[Token]) -> String {
    let mut regex = String::from("(?is)^");
    for token in tokens {
        match *token {
            Token::AnyText => regex.push_str(".*"),
            Token::AnyChar => regex.push('.'),
            Token::Char(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => {
                let _ = write!(regex, "\\x{:02X}", u32::from(c));
            }
            Token::Char(c) => regex.push(c),
        }
    }
    regex + "$"
}
