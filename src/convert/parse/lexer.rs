//! The tokens of a nested value, in JSON or in ClickHouse's notation: `{"k":[1,null]}`, `{'k':(1,NULL)}`.

use std::borrow::Cow;

use memchr::memchr;

use crate::Result;
use crate::bytes::{STRIDE, put_first};
use crate::error::{bail, error};
use crate::io::vector;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    /// A number or a word.
    Bare(&'a [u8]),
    /// With its quotes and escapes.
    Quoted(&'a [u8]),
    /// A list, object or tuple with its brackets. Only they have been checked.
    Nested(&'a [u8]),
}

impl<'a> Token<'a> {
    pub(crate) fn raw(self) -> &'a [u8] {
        let (Self::Bare(raw) | Self::Quoted(raw) | Self::Nested(raw)) = self;
        raw
    }

    #[inline]
    pub(crate) fn is_null(self) -> bool {
        matches!(self, Self::Bare(b"null" | b"NULL" | b"None"))
    }

    /// The text that it stands for.
    #[inline]
    pub(crate) fn text(self) -> Result<Cow<'a, [u8]>> {
        let Self::Quoted(raw) = self else { return Ok(self.raw().into()) };
        let inner = &raw[1..raw.len() - 1];
        match raw[0] {
            _ if memchr(b'\\', inner).is_none() => Ok(inner.into()),
            b'"' => {
                match without_slashes(inner).map_or_else(|| serde_json::from_slice(raw).map(String::into_bytes), Ok) {
                    Ok(text) => Ok(text.into()),
                    Err(cause) => bail!(Value, "a JSON string is not valid: {cause}"),
                }
            }
            _ => unescape(inner).map(Cow::Owned).ok_or_else(|| error!(Value, "a string has an unknown escape")),
        }
    }
}

/// The text of a JSON string whose only escapes are `\/`, `\"` and `\\`, as in URLs from ClickHouse or PHP.
fn without_slashes(mut text: &[u8]) -> Option<Vec<u8>> {
    let is_valid = vector::all(text, |byte| byte >= b' ') && simdutf8::basic::from_utf8(text).is_ok();
    let mut out = is_valid.then(|| Vec::with_capacity(text.len() + STRIDE))?;
    while let Some(at) = vector::find(text, [b'\\'; 2]) {
        put_first(text, at, &mut out);
        out.push(*text.get(at + 1).filter(|escaped| matches!(escaped, b'/' | b'"' | b'\\'))?);
        text = &text[at + 2..];
    }
    out.extend_from_slice(text);
    Some(out)
}

/// Undoes ClickHouse's backslash escapes. `None` if there is one that it never writes.
pub(crate) fn unescape(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    while let Some(at) = memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        let (byte, len) = match *text.get(at + 1)? {
            same @ (b'\\' | b'\'' | b'"') => (same, 2),
            b'x' => (u8::from_str_radix(str::from_utf8(text.get(at + 2..at + 4)?).ok()?, 16).ok()?, 4),
            letter => (crate::sql::quote::unescaped(letter.into())? as u8, 2),
        };
        out.push(byte);
        text = &text[at + len..];
    }
    out.extend_from_slice(text);
    Some(out)
}

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// The next byte that is no space.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                byte if byte > b' ' || !byte.is_ascii_whitespace() => return Some(byte),
                _ => self.at += 1,
            }
        }
    }

    #[inline]
    pub(crate) fn eat(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.at += usize::from(is_next);
        is_next
    }

    /// Passes these bytes, if they come next without a space before them.
    #[inline(always)]
    pub(crate) fn eat_all(&mut self, wanted: &[u8]) -> bool {
        // They are too few for a call to `memcmp`.
        let next = self.bytes.get(self.at..self.at + wanted.len());
        let is_next = next.is_some_and(|next| next.iter().zip(wanted).all(|(byte, wanted)| byte == wanted));
        self.at += if is_next { wanted.len() } else { 0 };
        is_next
    }

    /// Offers `take` the next value, if it is a string without escapes or may be a short number. It gets the bytes from
    /// the start of the text, its length and whether it has quotes. Returns whether it took the value.
    #[inline(always)]
    pub(crate) fn offer_plain(&mut self, take: impl FnOnce(&[u8], usize, bool) -> bool) -> bool {
        let rest = &self.bytes[self.at..];
        let (rest, len, quotes) = match (rest, rest.first_chunk()) {
            ([b'"', rest @ ..], _) => match vector::find(rest, *b"\"\\") {
                Some(len) if rest[len] == b'"' => (rest, len, 2),
                _ => return false,
            },
            (_, Some(group)) => (rest, vector::bits_of(group, *b",]}").trailing_zeros() as usize, 0),
            _ => return false,
        };
        let is_taken = take(rest, len, quotes > 0);
        self.at += if is_taken { len + quotes } else { 0 };
        is_taken
    }

    #[inline]
    pub(crate) fn expect(&mut self, wanted: u8) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.unexpected(&format!("`{}`", char::from(wanted)))) }
    }

    #[cold]
    pub(crate) fn unexpected(&self, wanted: &str) -> crate::Error {
        match &self.bytes[self.at..self.bytes.len().min(self.at + 20)] {
            [] => error!(Value, "the text ends where {wanted} should follow"),
            next => error!(Value, "{:?} stands where {wanted} should", String::from_utf8_lossy(next)),
        }
    }

    /// Calls `item` for each part of what the next bracket opens. A comma may follow the last.
    #[inline(always)]
    pub(crate) fn each(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let close = match self.peek() {
            Some(b'[') => b']',
            Some(b'{') => b'}',
            Some(b'(') => b')',
            _ => return Err(self.unexpected("a bracket")),
        };
        self.at += 1;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
        Ok(())
    }

    /// The next whole value.
    #[inline]
    pub(crate) fn token(&mut self) -> Result<Token<'a>> {
        let (first, start) = (self.peek(), self.at);
        let kind = match first {
            Some(b'"' | b'\'') => self.skip_string().map(|()| Token::Quoted as fn(_) -> _),
            Some(b'[' | b'{' | b'(') => self.skip_nested().map(|()| Token::Nested as fn(_) -> _),
            _ => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.' | b'_');
                self.at += self.bytes[start..].iter().take_while(is_part).count();
                let word = &self.bytes[start..self.at];
                return if word.is_empty() { Err(self.unexpected("a value")) } else { Ok(Token::Bare(word)) };
            }
        };
        let Some(kind) = kind else {
            self.at = start;
            bail!(Value, "a string or bracket is never closed");
        };
        Ok(kind(&self.bytes[start..self.at]))
    }

    #[inline]
    fn skip_string(&mut self) -> Option<()> {
        let quote = self.bytes[self.at];
        self.at += 1;
        loop {
            self.at += vector::find(self.bytes.get(self.at..)?, [quote, b'\\'])? + 1;
            if self.bytes[self.at - 1] == quote {
                return Some(());
            }
            self.at += 1;
        }
    }

    fn skip_nested(&mut self) -> Option<()> {
        let mut depth = 0_usize;
        loop {
            match *self.bytes.get(self.at)? {
                b'"' | b'\'' => {
                    self.skip_string()?;
                    continue;
                }
                b'[' | b'{' | b'(' => depth += 1,
                b']' | b'}' | b')' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Some(());
            }
        }
    }
}
