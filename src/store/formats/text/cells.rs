//! Splits CSV and TSV into cells, which stay where they are until a column's type is known.

use std::borrow::Cow;

use csv_core::ReaderBuilder;
use memchr::{memchr, memchr3};

use crate::convert::parse::unescape;
use crate::error::error;
use crate::{Error, Result};

/// Up to this length, a plain loop finds the end of a cell sooner than a vectorised search.
const SHORT_CELL: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    /// Backslash escapes and no quotes, as in ClickHouse's TSV.
    pub escapes: bool,
    /// Whether a space follows each delimiter.
    pub is_spaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    Bare,
    /// The range leaves out the quotes.
    Quoted,
    /// It has quotes inside too, and the range includes them all.
    Doubled,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub start: u32,
    pub end: u32,
    pub quoting: Quoting,
}

impl Cell {
    #[inline]
    pub(super) fn raw(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..self.end as usize]
    }

    pub(super) fn is_blank(self, bytes: &[u8]) -> bool {
        self.quoting == Quoting::Bare && self.raw(bytes).trim_ascii().is_empty()
    }

    /// Its text, or `None` for `\N`.
    #[inline]
    pub(super) fn text(self, bytes: &[u8], dialect: Dialect) -> Result<Option<Cow<'_, [u8]>>> {
        let raw = self.raw(bytes);
        Ok(Some(match self.quoting {
            Quoting::Bare if raw == b"\\N" => return Ok(None),
            Quoting::Bare if dialect.escapes && memchr(b'\\', raw).is_some() => match (unescape(raw), raw[0]) {
                (Some(text), _) => text.into(),
                // A nested value has JSON's escapes.
                (None, b'[' | b'{') => raw.into(),
                (None, _) => return Err(no_escape(raw)),
            },
            Quoting::Bare | Quoting::Quoted => raw.into(),
            Quoting::Doubled => unquoted(raw).into(),
        }))
    }
}

#[cold]
fn no_escape(raw: &[u8]) -> Error {
    let text = String::from_utf8_lossy(raw);
    error!(
        Value,
        "{text:.60} has a backslash that begins no escape; if this file has none, set the option input_format to csv"
    )
}

fn unquoted(raw: &[u8]) -> Vec<u8> {
    thread_local!(static READER: std::cell::RefCell<csv_core::Reader> = ReaderBuilder::new().build().into());
    let mut text = vec![0; raw.len()];
    let (_, _, len) = READER.with_borrow_mut(|reader| {
        reader.reset();
        reader.read_field(raw, &mut text)
    });
    text.truncate(len);
    text
}

/// The whole rows at the start of some bytes.
#[derive(Default)]
pub(super) struct Split {
    pub cells: Vec<Cell>,
    /// For each row, the number of cells up to its end.
    pub ends: Vec<u32>,
    pub used: usize,
    /// What stopped the splitting, and where.
    pub failure: Option<(usize, Error)>,
}

impl Dialect {
    /// With `is_last`, the bytes end the file.
    pub(super) fn split(self, bytes: &[u8], is_last: bool) -> Split {
        let (mut split, mut at) = (Split { cells: Vec::with_capacity(bytes.len() / 8), ..Split::default() }, 0);
        while at < bytes.len() || split.cells.len() > split.ends.last().map_or(0, |end| *end as usize) {
            let (cell, end) = match self.cell(bytes, at) {
                Ok((cell, end)) if end < bytes.len() || is_last => (cell, end),
                Err(error) if is_last || error.kind() == crate::ErrorKind::Value => {
                    split.failure = Some((at, error));
                    break;
                }
                _ => break,
            };
            split.cells.push(cell);
            at = end + 1;
            match bytes.get(end) {
                Some(byte) if *byte == self.delimiter => continue,
                Some(b'\r') if at == bytes.len() && !is_last => break,
                Some(b'\r') => at += usize::from(bytes.get(at) == Some(&b'\n')),
                _ => {}
            }
            at = at.min(bytes.len());
            split.ends.push(split.cells.len() as u32);
            split.used = at;
        }
        split.cells.truncate(split.ends.last().map_or(0, |end| *end as usize));
        split
    }

    /// The cell that begins at `start`, and the position of what ends it.
    #[inline]
    fn cell(self, bytes: &[u8], mut start: usize) -> Result<(Cell, usize)> {
        match bytes.get(start) {
            Some(b'"') if !self.escapes => return self.quoted(bytes, start),
            Some(b' ') if !self.escapes && self.delimiter != b' ' => {
                let spaces = bytes[start..].iter().take_while(|byte| **byte == b' ').count();
                if bytes.get(start + spaces) == Some(&b'"') {
                    return self.quoted(bytes, start + spaces);
                }
                start += usize::from(self.is_spaced);
            }
            _ => {}
        }
        let rest = &bytes[start..];
        let (head, tail) = rest.split_at(rest.len().min(SHORT_CELL));
        let len = head.iter().position(|byte| self.ends_cell(*byte));
        let end = start
            + len.unwrap_or_else(|| head.len() + memchr3(self.delimiter, b'\n', b'\r', tail).unwrap_or(tail.len()));
        Ok((Cell { start: start as u32, end: end as u32, quoting: Quoting::Bare }, end))
    }

    #[inline]
    fn ends_cell(self, byte: u8) -> bool {
        (byte == self.delimiter) | (byte == b'\n') | (byte == b'\r')
    }

    #[inline]
    fn quoted(self, bytes: &[u8], open: usize) -> Result<(Cell, usize)> {
        let (mut after, mut quoting) = (open + 1, Quoting::Quoted);
        loop {
            after += memchr(b'"', &bytes[after..]).ok_or_else(never_closed)? + 1;
            if bytes.get(after) != Some(&b'"') {
                break;
            }
            (after, quoting) = (after + 1, Quoting::Doubled);
        }
        let end = after + bytes[after..].iter().take_while(|byte| **byte == b' ' && self.delimiter != b' ').count();
        if bytes.get(end).is_some_and(|byte| !self.ends_cell(*byte)) {
            return Err(text_after_quote(&bytes[open..=end]));
        }
        let inset = usize::from(quoting == Quoting::Quoted);
        Ok((Cell { start: (open + inset) as u32, end: (after - inset) as u32, quoting }, end))
    }
}

/// More bytes may still close it, which the kind `Malformed` says.
#[cold]
fn never_closed() -> Error {
    error!(Malformed, "a quote is never closed")
}

#[cold]
fn text_after_quote(cell: &[u8]) -> Error {
    error!(
        Value,
        "text follows the closing quote of {:.60}; a quote inside quotes is written twice",
        String::from_utf8_lossy(cell)
    )
}
