//! Splits CSV and TSV into cells, which stay where they are until a column's type is known.

use std::borrow::Cow;

use csv_core::ReaderBuilder;
use memchr::{memchr, memchr3};

use super::backslashes::{looks_like_path, no_escape, path_or_escapes};
use super::broken::{BrokenLine, UNCERTAIN, broken_line};
use super::source::Misfit;
use crate::convert::parse::unescape;
use crate::error::error;
use crate::io::vector;
use crate::{Error, Result};

/// A cell takes twelve bytes here and may take one in the file, so their number needs a bound of its own.
const MAX_CELLS: usize = 1 << 21;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    /// Backslash escapes and no quotes, as in ClickHouse's TSV.
    pub escapes: bool,
    /// Whether the escapes are only assumed, so that a cell such as `C:\temp` is refused.
    pub doubts_paths: bool,
    /// Whether a space follows each delimiter.
    pub is_spaced: bool,
    /// Whether a line with a stray quote is set aside, where its end is certain.
    pub passes_broken: bool,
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

    /// The bytes from its start and its length, if it is neither empty nor NULL and has nothing to undo.
    #[inline(always)]
    pub(super) fn plain(self, bytes: &[u8], dialect: Dialect) -> Option<(&[u8], usize)> {
        let (rest, len) = (&bytes[self.start as usize..], (self.end - self.start) as usize);
        let is_plain = len > 0 && self.quoting != Quoting::Doubled && rest[0] != b'\\';
        (is_plain && !(dialect.escapes && rest[..len].contains(&b'\\'))).then_some((rest, len))
    }

    /// Its text, or `None` for `\N`.
    #[inline]
    pub(super) fn text(self, bytes: &[u8], dialect: Dialect) -> Result<Option<Cow<'_, [u8]>>> {
        let raw = self.raw(bytes);
        Ok(Some(match self.quoting {
            Quoting::Bare if raw == b"\\N" => return Ok(None),
            Quoting::Bare if dialect.escapes && memchr(b'\\', raw).is_some() => match (unescape(raw), raw[0]) {
                (Some(_), _) if dialect.doubts_paths && looks_like_path(raw) => return Err(path_or_escapes(raw)),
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

/// The start of some text, for a message.
pub(super) fn excerpt(text: &[u8]) -> String {
    const CHARS: usize = 80;
    String::from_utf8_lossy(&text[..text.len().min(4 * CHARS)]).chars().take(CHARS).collect()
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
    pub broken: Vec<Misfit>,
}

/// Finds the delimiters and line breaks, 64 bytes at a time.
struct SeparatorFinder<'a> {
    bytes: &'a [u8],
    wanted: [u8; 3],
    /// A bit for each of the 64 bytes before `end`.
    bits: u64,
    end: usize,
}

impl SeparatorFinder<'_> {
    /// The first from `at` on, or the end of the bytes. `at` never decreases.
    #[inline(always)]
    fn next(&mut self, mut at: usize) -> usize {
        loop {
            if at < self.end {
                match self.bits >> (at + 64 - self.end) {
                    0 => at = self.end,
                    bits => return at + bits.trailing_zeros() as usize,
                }
            }
            let ([low, high, ..], _) = self.bytes[at..].as_chunks() else {
                let [delimiter, line_feed, carriage_return] = self.wanted;
                return memchr3(delimiter, line_feed, carriage_return, &self.bytes[at..])
                    .map_or(self.bytes.len(), |len| at + len);
            };
            let [low, high] = [vector::bits_of(low, self.wanted), vector::bits_of(high, self.wanted)];
            (self.bits, self.end) = (u64::from(low) | u64::from(high) << 32, at + 64);
        }
    }
}

impl Dialect {
    /// With `is_last`, the bytes end the file. Rows are left over if they have very many cells.
    pub(super) fn split(self, bytes: &[u8], is_last: bool) -> Split {
        let mut split = Split { cells: Vec::with_capacity(MAX_CELLS.min(bytes.len() / 4)), ..Split::default() };
        let mut at = 0;
        let mut stops = SeparatorFinder { bytes, wanted: [self.delimiter, b'\n', b'\r'], bits: 0, end: 0 };
        while at < bytes.len() || split.cells.len() > split.ends.last().map_or(0, |end| *end as usize) {
            if split.cells.len() == MAX_CELLS {
                split.failure = (split.used == 0).then(|| (0, too_many_cells()));
                break;
            }
            let (cell, end) = match self.cell(bytes, at, &mut stops) {
                Ok((cell, end)) if end < bytes.len() || is_last => (cell, end),
                Err(error) if self.passes_broken && error.kind() == crate::ErrorKind::Value => {
                    match broken_line(self, &bytes[split.used..], is_last) {
                        BrokenLine::Ends { text, line } => {
                            split.cells.truncate(split.ends.last().map_or(0, |end| *end as usize));
                            split.broken.push((split.used..split.used + text, error));
                            split.used += line;
                            at = split.used;
                            continue;
                        }
                        BrokenLine::NeedsMore => {}
                        BrokenLine::Uncertain => split.failure = Some((at, error.note(UNCERTAIN))),
                    }
                    break;
                }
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
    #[inline(always)]
    fn cell(self, bytes: &[u8], mut start: usize, stops: &mut SeparatorFinder<'_>) -> Result<(Cell, usize)> {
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
        let end = stops.next(start);
        Ok((Cell { start: start as u32, end: end as u32, quoting: Quoting::Bare }, end))
    }

    #[inline]
    pub(super) fn ends_cell(self, byte: u8) -> bool {
        (byte == self.delimiter) | (byte == b'\n') | (byte == b'\r')
    }

    #[inline(always)]
    fn quoted(self, bytes: &[u8], open: usize) -> Result<(Cell, usize)> {
        let (mut after, mut quoting) = (open + 1, Quoting::Quoted);
        loop {
            after += vector::find(&bytes[after..], [b'"'; 2]).ok_or_else(never_closed)? + 1;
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
fn too_many_cells() -> Error {
    error!(Limit, "a row has more than {MAX_CELLS} cells; does it never end?")
}

#[cold]
fn text_after_quote(cell: &[u8]) -> Error {
    error!(Value, "text follows the closing quote of {:.60}; a quote inside quotes is written twice", excerpt(cell))
}
