//! Writes JSON Lines: one object per row.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::convert::print::{Column, Style, Wrote, json_key};
use crate::store::write::{Sink, write_failed};

pub(crate) struct JsonLines<W> {
    schema: SchemaRef,
    keys: Vec<Vec<u8>>,
    out: W,
}

impl<W> JsonLines<W> {
    pub(crate) fn new(schema: SchemaRef, out: W) -> Self {
        let keys = schema.fields().iter().map(|field| json_key(field.name())).collect();
        Self { schema, keys, out }
    }
}

impl<W: Write + Send> Sink for JsonLines<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = Column::all(&self.schema, batch, Style::JSON)?;
        let mut line = Vec::new();
        for row in 0..batch.num_rows() {
            line.clear();
            for (key, column) in self.keys.iter().zip(&mut columns) {
                line.push(if line.is_empty() { b'{' } else { b',' });
                line.extend_from_slice(key);
                if column.write(row, &mut line)? == Wrote::Null {
                    line.extend_from_slice(b"null");
                }
            }
            line.extend_from_slice(b"}\n");
            self.out.write_all(&line).map_err(write_failed)?;
        }
        self.out.flush().map_err(write_failed)
    }
}
