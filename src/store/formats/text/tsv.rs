//! Writes TSV as ClickHouse reads it: no quotes, backslash escapes, and `\N` for NULL.

use std::io::Write;

use arrow::datatypes::{DataType, Field, SchemaRef};

use super::backslashes::looks_like_path;
use super::write::{Notation, Text};
use crate::Result;
use crate::bytes::put_first;
use crate::convert::is_encoded;
use crate::convert::print::{Style, Texts};
use crate::io::vector;
use crate::store::storage;
use crate::store::write::WriteOptions;

pub(crate) struct Tsv {
    /// Whether each column is JSON text, which has no tab or line break, and its own escapes.
    nested: Vec<bool>,
}

impl Tsv {
    pub(crate) fn writer<W: Write>(schema: SchemaRef, options: &WriteOptions, mut out: W) -> Result<Text<Self, W>> {
        let mut line = Vec::new();
        for field in schema.fields().iter().filter(|_| !options.omits_header) {
            push_escaped(field.name().as_bytes(), &mut line);
            line.push(b'\t');
        }
        line.last_mut().into_iter().for_each(|last| *last = b'\n');
        out.write_all(&line).map_err(storage)?;
        let is_json = |field: &Field| match field.data_type() {
            DataType::Union(..) => false,
            ty => ty.is_nested() && !is_encoded(field, ty),
        };
        let nested = schema.fields().iter().map(|field| is_json(field)).collect();
        Ok(Text::new(schema, Self { nested }, out))
    }
}

impl Notation for Tsv {
    const STYLE: Style = Style::PORTABLE_CELL;

    fn before(&self, column: usize) -> &[u8] {
        if column == 0 { b"" } else { b"\t" }
    }

    fn spell(&self, column: usize, texts: &Texts, cells: &mut Texts) -> Result<bool> {
        match self.nested[column] || vector::all(texts.bytes(), |byte| !is_special(byte) & (byte != b'"')) {
            true if !texts.has_null() => return Ok(false),
            true => cells.respell(texts, b"\\N", put_first)?,
            false => cells.respell(texts, b"\\N", |bytes, len, out| push_escaped(&bytes[..len], out))?,
        }
        Ok(true)
    }
}

#[inline(always)]
fn is_special(byte: u8) -> bool {
    (byte == b'\\') | (byte == b'\t') | (byte == b'\n') | (byte == b'\r') | (byte == 0)
}

fn push_escaped(text: &[u8], line: &mut Vec<u8>) {
    let start = line.len();
    push_with(text, push_letter, line);
    // A tab after `C:` would pass for the start of `C:\temp`.
    if line.len() - start > text.len() && looks_like_path(&line[start..]) {
        line.truncate(start);
        push_with(text, push_code, line);
    }
}

fn push_letter(byte: u8, line: &mut Vec<u8>) {
    line.extend([b'\\', crate::sql::quote::escape_letter(char::from(byte)).unwrap_or('\\') as u8]);
}

fn push_code(byte: u8, line: &mut Vec<u8>) {
    if byte == b'\\' { push_letter(byte, line) } else { line.extend(format!("\\x{byte:02X}").bytes()) }
}

fn push_with(text: &[u8], escape: impl Fn(u8, &mut Vec<u8>) + Copy, line: &mut Vec<u8>) {
    // A quote at the start would pass for a spreadsheet's.
    if text.trim_ascii_start().starts_with(b"\"") {
        let (spaces, rest) = text.split_at(text.len() - text.trim_ascii_start().len());
        push_plain(spaces, escape, line);
        line.extend_from_slice(b"\\\"");
        return push_plain(&rest[1..], escape, line);
    }
    push_plain(text, escape, line);
}

fn push_plain(text: &[u8], escape: impl Fn(u8, &mut Vec<u8>), line: &mut Vec<u8>) {
    for piece in text.split_inclusive(|byte| is_special(*byte)) {
        match piece.split_last().filter(|(last, _)| is_special(**last)) {
            Some((last, plain)) => {
                line.extend_from_slice(plain);
                escape(*last, line);
            }
            None => line.extend_from_slice(piece),
        }
    }
}
