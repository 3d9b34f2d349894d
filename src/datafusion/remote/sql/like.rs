//! LIKE and ILIKE. A pattern is read by Arrow's rules and written anew, since the server escapes and folds otherwise.

use std::fmt::Write;

use super::condition::Condition;
use super::text::as_string;
use super::value::{Family, Value};
use crate::quote;

/// A longer pattern could pass the memory that the server gives a regular expression.
const MAX_PATTERN_BYTES: usize = 1000;

enum Token {
    AnyText,
    AnyChar,
    Char(char),
}

pub(super) fn like(value: &Value, pattern: &str, ignore_case: bool, wanted: bool) -> Option<Condition> {
    if value.family()? != Family::Text || !value.data_type.is_string() || pattern.len() > MAX_PATTERN_BYTES {
        return None;
    }
    let (text, tokens) = (as_string(value), tokens(pattern));
    let not = if wanted { "" } else { "NOT " };
    Some(Condition::new(if ignore_case {
        // The server's ILIKE misses the folds that change a letter's length, such as the Kelvin sign's.
        format!("{not}match({text}, {})", quote::string(&caseless_regex(&tokens)))
    } else {
        format!("{text} {not}LIKE {}", quote::string(&like_pattern(&tokens)))
    }))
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
