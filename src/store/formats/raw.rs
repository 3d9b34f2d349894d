//! Values between tabs, with nothing added or escaped.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::convert::print::{Column, Style, Wrote};
use crate::store::write::{Sink, write_failed};

pub(crate) struct Raw<W> {
    pub schema: SchemaRef,
    pub out: W,
}

impl<W: Write + Send> Sink for Raw<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = Column::all(&self.schema, batch, Style::CLICKHOUSE_CELL.with_raw_bytes())?;
        let mut line = Vec::new();
        for row in 0..batch.num_rows() {
            line.clear();
            for column in &mut columns {
                if column.write(row, &mut line)? == Wrote::Null {
                    line.extend_from_slice(b"\\N");
                }
                line.push(b'\t');
            }
            line.pop();
            line.push(b'\n');
            self.out.write_all(&line).map_err(write_failed)?;
        }
        self.out.flush().map_err(write_failed)
    }
}
