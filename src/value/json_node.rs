//! JSON text as a tree. Numbers stay text, so that they lose no digit.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::json_text::{NON_FINITE, joined, mark_non_finite, needs_no_escape, write_string};
use crate::Result;
use crate::bytes::Put;
use crate::error::error;
use crate::limits::Depth;

pub(super) type Entry<'a> = (Cow<'a, str>, Node<'a>);

pub(super) enum Node<'a> {
    Null,
    /// A number, `true` or `false`.
    Bare(&'a str),
    /// It is borrowed unless it had an escape.
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    /// In their order, with any repeated keys.
    Object(Vec<Entry<'a>>),
}

/// Checks the syntax, and returns the value without the space around it.
pub(crate) fn validate(text: &[u8]) -> Result<&RawValue> {
    serde_json::from_slice(text).map_err(invalid)
}

fn invalid(cause: serde_json::Error) -> crate::Error {
    error!(Value, "the text is not JSON: {cause}")
}

impl<'a> Node<'a> {
    pub(super) fn read(text: &'a [u8]) -> Result<Self> {
        Valid(validate(text)?.get()).node(Depth::default())
    }

    /// Whether it is a string with an escape that only serves as a mark.
    pub(super) fn is_marked(&self) -> bool {
        matches!(self, Self::Text(Cow::Owned(text)) if needs_no_escape(text.as_bytes()))
    }

    /// Appends its text, without spaces.
    pub(super) fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Null => out.put(b"null"),
            Self::Bare(word) => {
                out.put(word.as_bytes());
                mark_non_finite(out.len() - word.len(), out);
            }
            Self::Text(text) => write_string(text.as_bytes(), out),
            Self::List(items) => joined(*b"[]", items, out, Self::write)?,
            Self::Object(entries) => joined(*b"{}", entries, out, |(key, value), out| {
                write_string(key.as_bytes(), out);
                out.push(b':');
                value.write(out)
            })?,
        }
        Ok(())
    }
}

/// What is left of a text that has passed [`validate`]. `serde_json` would round its numbers.
struct Valid<'a>(&'a str);

impl<'a> Valid<'a> {
    fn take(&mut self, len: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(len);
        taken
    }

    /// The first byte of the next value or closing bracket.
    fn peek(&mut self) -> u8 {
        self.take(self.0.bytes().take_while(|byte| matches!(byte, b',' | b':' | ..=b' ')).count());
        self.0.as_bytes()[0]
    }

    fn node(&mut self, depth: Depth) -> Result<Node<'a>> {
        Ok(match self.peek() {
            b'[' => Node::List(self.items(|rest| rest.node(depth.deeper()?))?),
            b'{' => Node::Object(self.items(|rest| Ok((unquote(rest.quoted())?, rest.node(depth.deeper()?)?)))?),
            b'"' => {
                let quoted = self.quoted();
                match NON_FINITE.iter().find(|(_, marked)| *marked == quoted) {
                    Some((word, _)) => Node::Bare(word),
                    None => Node::Text(unquote(quoted)?),
                }
            }
            _ => {
                let len = self.0.bytes().take_while(|byte| !matches!(byte, b',' | b']' | b'}' | ..=b' ')).count();
                Some(self.take(len)).filter(|word| *word != "null").map_or(Node::Null, Node::Bare)
            }
        })
    }

    fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.take(1);
        while !matches!(self.peek(), b']' | b'}') {
            items.push(item(self)?);
        }
        self.take(1);
        Ok(items)
    }

    fn quoted(&mut self) -> &'a str {
        let (bytes, mut end) = (self.0.as_bytes(), 1);
        while bytes[end] != b'"' {
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        self.take(end + 1)
    }
}

fn unquote(quoted: &str) -> Result<Cow<'_, str>> {
    match quoted.contains('\\') {
        true => serde_json::from_str(quoted).map(Cow::Owned).map_err(invalid),
        false => Ok(Cow::Borrowed(&quoted[1..quoted.len() - 1])),
    }
}
