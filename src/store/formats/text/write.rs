//! Writes CSV, TSV and JSON Lines: slices of a batch on several cores, and each slice a column at a time.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::bytes::STRIDE;
use crate::convert::print::{Column, Style, Texts};
use crate::io::Pooled;
use crate::store::crew::{Crew, Receipt, cores};
use crate::store::size;
use crate::store::write::{Sink, write_failed};

const SLICE_ROWS: usize = 1 << 16;
const SLICE_BYTES: usize = 1 << 20;
const SLICES_PER_CORE: usize = 2;
/// The texts of this many cells stay in the cache until they are joined.
const CELLS_AT_ONCE: usize = 8192;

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
    crew: Crew,
    slices: VecDeque<Receipt<Pooled>>,
    out: W,
}

impl<N: Notation, W: Write> Text<N, W> {
    pub(super) fn new(schema: SchemaRef, notation: N, out: W) -> Self {
        Self { schema, notation: Arc::new(notation), crew: Crew::default(), slices: VecDeque::new(), out }
    }

    fn write_until(&mut self, slices: usize) -> Result<()> {
        while self.slices.len() > slices
            && let Some(slice) = self.slices.pop_front()
        {
            let written = slice.wait().and_then(|text| self.out.write_all(text.bytes()).map_err(write_failed));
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
            self.crew.expect(bytes);
            self.slices.push_back(self.crew.run(move || rows(&*notation, &schema, &slice)));
            self.write_until(SLICES_PER_CORE * cores())?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        self.write_until(0)?;
        self.out.flush().map_err(write_failed)
    }

    fn finish(&mut self) -> Result<()> {
        self.settle()
    }
}

/// Text that is the same in each row, with room behind it for a stride.
fn padded(text: &[u8]) -> (Vec<u8>, usize) {
    ([text, &[0; STRIDE]].concat(), text.len())
}

fn rows<N: Notation>(notation: &N, schema: &SchemaRef, batch: &RecordBatch) -> Result<Pooled> {
    let mut columns = Column::all(schema, batch, N::STYLE)?;
    let befores: Vec<_> = (0..columns.len()).map(|column| padded(notation.before(column))).collect();
    let same_bytes = befores.iter().map(|(_, len)| len).sum::<usize>() + N::ROW_END.len();
    let mut cells: Vec<_> = columns.iter().map(|_| Texts::default()).collect();
    let (mut spare, mut out) = (Texts::default(), Pooled::default());
    let step = (CELLS_AT_ONCE / columns.len().max(1)).clamp(16, 1024);
    for start in (0..batch.num_rows()).step_by(step) {
        let rows = start..batch.num_rows().min(start + step);
        for (at, (column, texts)) in columns.iter_mut().zip(&mut cells).enumerate() {
            column.write_all(rows.clone(), texts)?;
            if notation.spell(at, texts, &mut spare)? {
                std::mem::swap(texts, &mut spare);
            }
        }
        let bytes = cells.iter().map(|texts| texts.bytes().len()).sum::<usize>() + rows.len() * same_bytes;
        if start == 0 {
            out = Pooled::expecting(bytes.saturating_mul(batch.num_rows().div_ceil(step)) / 8 * 9);
        }
        let filled = out.len();
        out.resize(filled + bytes + STRIDE);
        join::<N>(&befores, &cells, rows.len(), &mut out.bytes_mut()[filled..]);
        out.resize(filled + bytes);
    }
    Ok(out)
}

/// `out` has room for the rows and a stride.
fn join<N: Notation>(befores: &[(Vec<u8>, usize)], cells: &[Texts], rows: usize, mut out: &mut [u8]) {
    #[inline(always)]
    fn copy<'a>(bytes: &[u8], len: usize, out: &'a mut [u8]) -> &'a mut [u8] {
        match len {
            ..=STRIDE => out[..STRIDE].copy_from_slice(&bytes[..STRIDE]),
            _ => copy_long(&bytes[..len], out),
        }
        &mut out[len..]
    }
    // Else the compiler makes one call to `memcpy` of both arms.
    #[inline(never)]
    fn copy_long(bytes: &[u8], out: &mut [u8]) {
        out[..bytes.len()].copy_from_slice(bytes);
    }
    let columns: Vec<_> =
        befores.iter().zip(cells).map(|((text, len), texts)| (&text[..], *len, texts.parts())).collect();
    for row in 0..rows {
        for (before, before_len, (bytes, ends)) in &columns {
            out = copy(before, *before_len, out);
            out = copy(&bytes[ends[row]..], ends[row + 1] - ends[row], out);
        }
        let row_end;
        (row_end, out) = out.split_at_mut(N::ROW_END.len());
        row_end.copy_from_slice(N::ROW_END);
    }
}
