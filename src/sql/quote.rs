//! Quoting, so that a user's text stays text in ClickHouse's SQL.

use std::fmt::{Display, Write};

/// A name in backticks.
pub(crate) fn identifier(name: &str) -> String {
    quoted(name, '`')
}

/// A string literal.
pub(crate) fn string(text: &str) -> String {
    quoted(text, '\'')
}

/// Literals, with commas between them.
pub(crate) fn strings(texts: impl IntoIterator<Item: AsRef<str>>) -> String {
    Vec::from_iter(texts.into_iter().map(|text| string(text.as_ref()))).join(", ")
}

/// Names, with commas between them.
pub(crate) fn identifiers(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    Vec::from_iter(names.into_iter().map(|name| identifier(name.as_ref()))).join(", ")
}

pub(crate) fn cast(value: &str, ty: &impl Display) -> String {
    format!("CAST({value}, {})", string(&ty.to_string()))
}

/// A string literal of any bytes.
pub(crate) fn bytes(bytes: &[u8]) -> String {
    let mut out = String::from('\'');
    for chunk in bytes.utf8_chunks() {
        escape(chunk.valid(), '\'', &mut out);
        for byte in chunk.invalid() {
            let _ = write!(out, "\\x{byte:02X}");
        }
    }
    out + "'"
}

fn quoted(text: &str, quote: char) -> String {
    let mut out = String::from(quote);
    escape(text, quote, &mut out);
    out.push(quote);
    out
}

fn escape(text: &str, quote: char, out: &mut String) {
    for c in text.chars() {
        match escape_letter(c) {
            Some(letter) => out.extend(['\\', letter]),
            None if c == quote => out.extend(['\\', c]),
            None => out.push(c),
        }
    }
}

const ESCAPES: [(char, char); 7] =
    [('\\', '\\'), ('\x08', 'b'), ('\x0c', 'f'), ('\n', 'n'), ('\r', 'r'), ('\t', 't'), ('\0', '0')];

/// What follows the backslash that stands for `raw`.
pub(crate) fn escape_letter(raw: char) -> Option<char> {
    ESCAPES.iter().find(|(known, _)| *known == raw).map(|(_, letter)| *letter)
}

/// The character that a backslash and `letter` stand for.
pub(crate) fn unescaped(letter: char) -> Option<char> {
    ESCAPES.iter().find(|(_, known)| *known == letter).map(|(raw, _)| *raw)
}

/// Reads the quoted text that `text` starts with, and returns it with what follows.
pub(crate) fn unquote(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let quote = chars.next().filter(|c| matches!(c, '\'' | '`' | '"'))?;
    let mut out = String::new();
    loop {
        match chars.next()? {
            '\\' => {
                let letter = chars.next()?;
                out.push(unescaped(letter).unwrap_or(letter));
            }
            c if c != quote => out.push(c),
            _ if chars.as_str().starts_with(quote) => out.extend(chars.next()),
            _ => return Some((out, chars.as_str())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_round_trips() {
        let text = "a'b`c\\d\n\0é";
        for quoted in [string(text), identifier(text)] {
            assert_eq!(unquote(&format!("{quoted} rest")), Some((text.to_owned(), " rest")));
        }
        assert_eq!(bytes(b"a\xff'"), r"'a\xFF\''");
        assert_eq!(unquote("'open"), None);
    }
}
