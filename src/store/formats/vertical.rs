//! A line for each value, which suits wide rows.
//!
//! ```text
//! Row 1:
//! ──────
//! id:   7
//! name: Ada
//! ```

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use unicode_width::UnicodeWidthStr;

use super::table::{shown, visible};
use crate::Result;
use crate::convert::print::{Column, Style};
use crate::store::write::{Sink, write_failed};

pub(crate) struct Vertical<W> {
    schema: SchemaRef,
    /// Each name with its colon, padded to one width.
    labels: Vec<String>,
    /// Takes a value's further lines to where its first one began.
    line_break: String,
    rows: u64,
    out: W,
}

impl<W> Vertical<W> {
    pub(crate) fn new(schema: SchemaRef, out: W) -> Self {
        let names: Vec<_> = schema.fields().iter().map(|field| visible(field.name(), &[])).collect();
        let widest = names.iter().map(|name| name.width()).max().unwrap_or_default();
        let labels = names.iter().map(|name| format!("{name}: {}", " ".repeat(widest - name.width()))).collect();
        Self { schema, labels, line_break: format!("\n{}", " ".repeat(widest + 2)), rows: 0, out }
    }
}

impl<W: Write + Send> Sink for Vertical<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (mut columns, mut buffer) = (Column::all(&self.schema, batch, Style::CLICKHOUSE_CELL)?, Vec::new());
        for row in 0..batch.num_rows() {
            self.rows += 1;
            let (gap, title) = (if self.rows > 1 { "\n" } else { "" }, format!("Row {}:", self.rows));
            writeln!(self.out, "{gap}{title}\n{}", "─".repeat(title.len())).map_err(write_failed)?;
            for (label, column) in self.labels.iter().zip(&mut columns) {
                let text = visible(&shown(column, row, &mut buffer)?, &['\n']).replace('\n', &self.line_break);
                writeln!(self.out, "{label}{text}").map_err(write_failed)?;
            }
        }
        self.out.flush().map_err(write_failed)
    }
}
