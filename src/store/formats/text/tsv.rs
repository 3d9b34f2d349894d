//! Writes TSV as ClickHouse reads it: no quotes, backslash escapes, and `\N` for NULL.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};

use crate::Result;
use crate::convert::print::{Column, Style, Wrote};
use crate::store::write::{Sink, WriteOptions, write_failed};

pub(crate) struct Tsv<W> {
    schema: SchemaRef,
    out: W,
}

impl<W: Write> Tsv<W> {
    pub(crate) fn new(schema: SchemaRef, options: &WriteOptions, mut out: W) -> Result<Self> {
        let mut line = Vec::new();
        for field in schema.fields().iter().filter(|_| !options.omits_header) {
            push_escaped(field.name().as_bytes(), &mut line);
            line.push(b'\t');
        }
        end_line(&mut line);
        out.write_all(&line).map_err(write_failed)?;
        Ok(Self { schema, out })
    }
}

impl<W: Write + Send> Sink for Tsv<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = Column::all(&self.schema, batch, Style::PORTABLE_CELL)?;
        // JSON text has no tab or line break, and its own escapes.
        let is_json = |ty: &DataType| ty.is_nested() && !matches!(ty, DataType::Union(..));
        let nested: Vec<_> = self.schema.fields().iter().map(|field| is_json(field.data_type())).collect();
        let (mut line, mut cell) = (Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            for (column, is_nested) in columns.iter_mut().zip(&nested) {
                cell.clear();
                match column.write(row, &mut cell)? {
                    Wrote::Null => line.extend_from_slice(b"\\N"),
                    Wrote::Value if *is_nested => line.extend_from_slice(&cell),
                    Wrote::Value => push_escaped(&cell, &mut line),
                }
                line.push(b'\t');
            }
            end_line(&mut line);
            self.out.write_all(&line).map_err(write_failed)?;
            line.clear();
        }
        self.out.flush().map_err(write_failed)
    }

    fn finish(&mut self) -> Result<()> {
        self.out.flush().map_err(write_failed)
    }
}

fn push_escaped(text: &[u8], line: &mut Vec<u8>) {
    // A quote at the start would pass for a spreadsheet's.
    if text.trim_ascii_start().starts_with(b"\"") {
        let (spaces, rest) = text.split_at(text.len() - text.trim_ascii_start().len());
        push_escaped(spaces, line);
        line.extend_from_slice(b"\\\"");
        return push_plain(&rest[1..], line);
    }
    push_plain(text, line);
}

fn push_plain(text: &[u8], line: &mut Vec<u8>) {
    let is_special = |byte: &u8| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r' | 0);
    for piece in text.split_inclusive(is_special) {
        match piece.split_last().filter(|(last, _)| is_special(last)) {
            Some((last, plain)) => {
                line.extend_from_slice(plain);
                line.extend([b'\\', crate::quote::escape_letter(char::from(*last)).unwrap_or('\\') as u8]);
            }
            None => line.extend_from_slice(piece),
        }
    }
}

fn end_line(line: &mut [u8]) {
    line.last_mut().into_iter().for_each(|last| *last = b'\n');
}
