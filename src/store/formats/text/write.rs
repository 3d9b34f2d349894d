//! Writes CSV, TSV and JSON Lines: slices of a batch on several cores, and each slice a column at a time.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::convert::print::{Column, Style, Texts};
use crate::convert::size;
use crate::io::Pooled;
use crate::store::storage;
use crate::store::write::Sink;
use crate::tasks::workers::{Outcome, Workers, cores};
use crate::value::row_pattern::RowPattern;

const SLICE_ROWS: usize = 1 << 16;
const SLICE_BYTES: usize = 1 << 20;
const SLICES_PER_CORE: usize = 2;

/// What sets one format apart.
pub(crate) trait Notation: Send + Sync + 'static {
    const STYLE: Style;
    const ROW_END: &[u8] = b"\n";

    /// What stands before the cells of a column.
    fn before(&self, column: usize) -> &[u8];

    /// Gives `cells` their quotes, escapes and NULLs, unless `texts` need none. Returns whether it did.
    fn spell(&self, column: usize, texts: &Texts, cells: &mut Texts) -> Result<bool>;
}

pub(crate) struct Text<N, W> {
    schema: SchemaRef,
    notation: Arc<N>,
    workers: Workers,
    slices: VecDeque<Outcome<Pooled>>,
    out: W,
}

impl<N: Notation, W: Write> Text<N, W> {
    pub(super) fn new(schema: SchemaRef, notation: N, out: W) -> Self {
        Self { schema, notation: Arc::new(notation), workers: Workers::default(), slices: VecDeque::new(), out }
    }

    fn write_until(&mut self, slices: usize) -> Result<()> {
        while self.slices.len() > slices
            && let Some(slice) = self.slices.pop_front()
        {
            let written = slice.wait().and_then(|text| self.out.write_all(text.bytes()).map_err(storage));
            written.inspect_err(|_| self.slices.clear())?;
        }
        Ok(())
    }
}

impl<N: Notation, W: Write + Send> Sink for Text<N, W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut start = 0;
        while start < batch.num_rows() {
            let most = batch.slice(start, SLICE_ROWS.min(batch.num_rows() - start));
            let slice = most.slice(0, size::rows_within(&most, SLICE_BYTES));
            let (schema, notation, bytes) = (self.schema.clone(), self.notation.clone(), size::of_batch(&slice));
            start += slice.num_rows();
            self.workers.start_if_worth(bytes);
            self.slices.push_back(self.workers.run(move || rows(&*notation, &schema, &slice)));
            self.write_until(SLICES_PER_CORE * cores())?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        self.write_until(0)?;
        self.out.flush().map_err(storage)
    }

    fn finish(&mut self) -> Result<()> {
        self.settle()
    }
}

fn rows<N: Notation>(notation: &N, schema: &SchemaRef, batch: &RecordBatch) -> Result<Pooled> {
    let (mut columns, mut spare) = (Column::all(schema, batch, N::STYLE)?, Texts::default());
    let pattern = RowPattern::new((0..columns.len()).map(|column| notation.before(column)), N::ROW_END);
    let fill = |column: usize, rows, texts: &mut Texts| {
        columns[column].write_all(rows, texts)?;
        if notation.spell(column, texts, &mut spare)? {
            std::mem::swap(texts, &mut spare);
        }
        Ok(())
    };
    pattern.write(batch.num_rows(), fill, |_| {})
}
