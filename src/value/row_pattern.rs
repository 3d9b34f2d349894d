//! Rows of text that differ only in their cells, which are written a column at a time and then joined.
//!
//! `{"id":` and `,"name":` before the cells, and `}` after them → `{"id":7,"name":"a"}`

use std::ops::Range;

use super::texts::Texts;
use crate::Result;
use crate::bytes::STRIDE;
use crate::io::Pooled;

/// The texts of this many cells stay in the cache until they are joined.
const CELLS_AT_ONCE: usize = 8192;

/// Text that is the same in each row.
struct Constant {
    /// With room behind it for a stride.
    padded: Vec<u8>,
    len: usize,
}

impl Constant {
    fn new(text: &[u8]) -> Self {
        Self { padded: [text, &[0; STRIDE]].concat(), len: text.len() }
    }
}

pub(crate) struct RowPattern {
    befores: Vec<Constant>,
    end: Constant,
}

impl RowPattern {
    pub(crate) fn new(befores: impl IntoIterator<Item: AsRef<[u8]>>, end: &[u8]) -> Self {
        Self {
            befores: befores.into_iter().map(|text| Constant::new(text.as_ref())).collect(),
            end: Constant::new(end),
        }
    }

    /// What a row takes besides its cells.
    pub(crate) fn constant_bytes(&self) -> usize {
        self.befores.iter().map(|before| before.len).sum::<usize>() + self.end.len
    }

    /// All rows, back to back. `fill` makes the texts of some rows of a column, and `ended` learns where each row ends.
    #[inline(always)]
    pub(crate) fn write(
        &self,
        count: usize,
        mut fill: impl FnMut(usize, Range<usize>, &mut Texts) -> Result<()>,
        mut ended: impl FnMut(usize),
    ) -> Result<Pooled> {
        let mut cells: Vec<_> = self.befores.iter().map(|_| Texts::default()).collect();
        let (step, mut out) = ((CELLS_AT_ONCE / cells.len().max(1)).clamp(16, 1024), Pooled::default());
        for start in (0..count).step_by(step) {
            let rows = start..count.min(start + step);
            cells.iter_mut().enumerate().try_for_each(|(column, texts)| fill(column, rows.clone(), texts))?;
            let bytes =
                cells.iter().map(|texts| texts.bytes().len()).sum::<usize>() + rows.len() * self.constant_bytes();
            if start == 0 {
                out = Pooled::expecting(bytes.saturating_mul(count.div_ceil(step)) / 8 * 9);
            }
            let filled = out.len();
            out.resize(filled + bytes + STRIDE);
            let spare = out.len();
            self.join(&cells, rows.len(), &mut out.bytes_mut()[filled..], |left| ended(spare - left));
            out.resize(filled + bytes);
        }
        Ok(out)
    }

    /// `out` has room for the rows and a stride. `ended` learns how much of it each row has left.
    #[inline(never)]
    fn join(&self, cells: &[Texts], rows: usize, mut out: &mut [u8], mut ended: impl FnMut(usize)) {
        let columns = self.befores.iter().zip(cells);
        let columns: Vec<_> = columns.map(|(before, texts)| (&before.padded[..], before.len, texts.parts())).collect();
        let (end, end_len) = (&self.end.padded[..], self.end.len);
        for row in 0..rows {
            for (before, before_len, (bytes, ends)) in &columns {
                out = copy(before, *before_len, out);
                out = copy(&bytes[ends[row]..], ends[row + 1] - ends[row], out);
            }
            out = copy(end, end_len, out);
            ended(out.len());
        }
    }
}

#[inline(always)]
fn copy<'a>(bytes: &[u8], len: usize, out: &'a mut [u8]) -> &'a mut [u8] {
    match len {
        ..=STRIDE => out[..STRIDE].copy_from_slice(&bytes[..STRIDE]),
        _ => copy_long(&bytes[..len], out),
    }
    &mut out[len..]
}

/// Inlined, it would have the compiler make one call to `memcpy` of both arms.
#[inline(never)]
fn copy_long(bytes: &[u8], out: &mut [u8]) {
    out[..bytes.len()].copy_from_slice(bytes);
}
