//! Writes CSV as in RFC 4180. NULL is an empty cell, or `\N` if it is alone in its row, and the empty string is `""`.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::convert::print::{Column, Style, Wrote, is_number};
use crate::store::write::{Sink, WriteOptions, write_failed};

pub(crate) struct Csv<W> {
    schema: SchemaRef,
    spreadsheet_safe: bool,
    out: W,
}

impl<W: Write> Csv<W> {
    pub(crate) fn new(schema: SchemaRef, options: &WriteOptions, mut out: W) -> Result<Self> {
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
            end_line(&mut line, &mut out)?;
        }
        Ok(Self { schema, spreadsheet_safe: options.spreadsheet_safe, out })
    }
}

impl<W: Write + Send> Sink for Csv<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = Column::all(&self.schema, batch, Style::PORTABLE_CELL)?;
        let (mut line, mut cell) = (Vec::new(), Vec::new());
        let numbers: Vec<_> = self.schema.fields().iter().map(|field| is_number(field)).collect();
        for row in 0..batch.num_rows() {
            for (column, is_number) in columns.iter_mut().zip(&numbers) {
                cell.clear();
                match column.write(row, &mut cell)? {
                    // Most readers skip a blank line, which would lose the row.
                    Wrote::Null if numbers.len() == 1 => line.extend_from_slice(b"\\N"),
                    Wrote::Null => {}
                    // To a spreadsheet `-inf` is a formula too.
                    Wrote::Value if self.spreadsheet_safe => {
                        push_inert(&cell, !is_number || cell == b"-inf", &mut line)
                    }
                    Wrote::Value => push_cell(&cell, &mut line),
                }
                line.push(b',');
            }
            end_line(&mut line, &mut self.out)?;
        }
        self.out.flush().map_err(write_failed)
    }

    fn finish(&mut self) -> Result<()> {
        self.out.flush().map_err(write_failed)
    }
}

fn push_cell(text: &[u8], line: &mut Vec<u8>) {
    // Without an early exit the compiler vectorises the search.
    let needs_quotes = text
        .iter()
        .fold(text.is_empty() || text == b"\\N", |found, b| found | matches!(b, b',' | b'"' | b'\n' | b'\r'));
    if needs_quotes { push_quoted(text, line) } else { line.extend_from_slice(text) }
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

/// Writes and empties `line`, whose last cell is followed by a comma.
fn end_line(line: &mut Vec<u8>, out: &mut impl Write) -> Result<()> {
    line.pop();
    if line.is_empty() {
        // A row of no columns is still a row.
        line.extend_from_slice(b"\"\"");
    }
    line.push(b'\n');
    out.write_all(line).map_err(write_failed)?;
    line.clear();
    Ok(())
}
