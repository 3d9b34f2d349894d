//! Writes CSV as in RFC 4180. NULL is an empty cell, or `\N` if it is alone in its row, and the empty string is `""`.

use std::io::Write;

use arrow::datatypes::SchemaRef;

use super::write::{Notation, Text};
use crate::Result;
use crate::bytes::put_first;
use crate::convert::print::{Style, Texts, is_number};
use crate::io::vector;
use crate::store::storage;
use crate::store::write::WriteOptions;

pub(crate) struct Csv {
    /// Whether each column holds numbers.
    numbers: Vec<bool>,
    spreadsheet_safe: bool,
}

impl Csv {
    pub(crate) fn writer<W: Write>(schema: SchemaRef, options: &WriteOptions, mut out: W) -> Result<Text<Self, W>> {
        let mut line = Vec::new();
        for field in schema.fields() {
            // A name with another delimiter in it would make the file's own ambiguous.
            match field.name().contains([';', '\t', '|']) {
                _ if options.spreadsheet_safe => push_inert(field.name().as_bytes(), true, &mut line),
                true => push_quoted(field.name().as_bytes(), &mut line),
                false => push_cell(field.name().as_bytes(), &mut line),
            }
            line.push(b',');
        }
        if !options.omits_header {
            line.last_mut().into_iter().for_each(|last| *last = b'\n');
            out.write_all(&line).map_err(storage)?;
        }
        let numbers = schema.fields().iter().map(|field| is_number(field)).collect();
        Ok(Text::new(schema, Self { numbers, spreadsheet_safe: options.spreadsheet_safe }, out))
    }
}

impl Notation for Csv {
    const STYLE: Style = Style::PORTABLE_CELL;

    fn before(&self, column: usize) -> &[u8] {
        if column == 0 { b"" } else { b"," }
    }

    fn spell(&self, column: usize, texts: &Texts, cells: &mut Texts) -> Result<bool> {
        // Most readers skip a blank line, which would lose the row.
        let null: &[u8] = if self.numbers.len() == 1 { b"\\N" } else { b"" };
        let is_plain = || {
            (null.is_empty() || !texts.has_null())
                && vector::all(texts.bytes(), |byte| !needs_quotes(byte) & (byte != b'\\'))
                && !texts.has_empty()
        };
        match self.spreadsheet_safe {
            // To a spreadsheet `-inf` is a formula too.
            true => cells.respell(texts, null, |bytes, len, out| {
                push_inert(&bytes[..len], !self.numbers[column] || bytes[..len] == *b"-inf", out);
            })?,
            false if is_plain() => return Ok(false),
            false => cells.respell(texts, null, push_first)?,
        }
        Ok(true)
    }
}

#[inline(always)]
fn needs_quotes(byte: u8) -> bool {
    (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
}

/// Like [`push_cell`], for the first `len` of `bytes`. Those after them let a short cell be taken in one step.
#[inline(always)]
fn push_first(bytes: &[u8], len: usize, line: &mut Vec<u8>) {
    let Some(group) = bytes.first_chunk().filter(|_| (1..32).contains(&len)) else {
        return push_cell(&bytes[..len], line);
    };
    let own = (1 << len) - 1;
    if vector::bits_of(group, *b"\"\\\n\r") & own != 0 {
        return push_cell(&bytes[..len], line);
    }
    let has_comma = vector::bits_of(group, *b",") & own != 0;
    line.extend(has_comma.then_some(b'"'));
    put_first(bytes, len, line);
    line.extend(has_comma.then_some(b'"'));
}

fn push_cell(text: &[u8], line: &mut Vec<u8>) {
    // Without an early exit the compiler vectorises the search.
    let is_quoted = text.iter().fold(text.is_empty() || text == b"\\N", |found, byte| found | needs_quotes(*byte));
    if is_quoted { push_quoted(text, line) } else { line.extend_from_slice(text) }
}

/// `=1+1` → `"'=1+1"`. Text with another delimiter is quoted, since some spreadsheets split a line there too.
fn push_inert(cell: &[u8], is_text: bool, line: &mut Vec<u8>) {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if !is_text {
        return push_cell(cell, line);
    }
    let text = String::from_utf8_lossy(cell);
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    match start.starts_with(FORMULA_STARTS) || text.starts_with(['\t', '\r']) {
        true => push_quoted(&[b"'", cell].concat(), line),
        false if text.contains([';', '\t', '|']) => push_quoted(cell, line),
        false => push_cell(cell, line),
    }
}

fn push_quoted(text: &[u8], line: &mut Vec<u8>) {
    line.push(b'"');
    for piece in text.split_inclusive(|byte| *byte == b'"') {
        line.extend_from_slice(piece);
        if piece.ends_with(b"\"") {
            line.push(b'"');
        }
    }
    line.push(b'"');
}
