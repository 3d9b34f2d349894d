//! Text that is laid out already, such as a plan or a `CREATE TABLE`: each value on lines of its own.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::table::{shown, visible};
use crate::Result;
use crate::convert::print::{Column, Style};
use crate::store::write::{Sink, write_failed};

pub(crate) struct Lines<W> {
    pub schema: SchemaRef,
    pub out: W,
}

impl<W: Write + Send> Sink for Lines<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (mut columns, mut buffer) = (Column::all(&self.schema, batch, Style::CLICKHOUSE_CELL)?, Vec::new());
        for row in 0..batch.num_rows() {
            for column in &mut columns {
                let text = visible(&shown(column, row, &mut buffer)?, &['\n', '\t']);
                writeln!(self.out, "{}", text.trim_end_matches('\n')).map_err(write_failed)?;
            }
        }
        self.out.flush().map_err(write_failed)
    }
}
