//! Array(T) and Map(K, V): where each row ends, then the values of all rows.
//!
//! ```text
//! [[1, 2], [], [3]]    u64 2 | u64 2 | u64 3 | 01 02 03
//! ```

use std::ops::Range;

use arrow::array::OffsetSizeTrait;
use arrow::buffer::{OffsetBuffer, ScalarBuffer};

use super::{Column, MAX_ROWS, Reader};
use crate::Result;
use crate::bytes::Put;
use crate::error::bail;
use crate::io::{Output, Pooled, vector};
use crate::types::Type;

/// A 0, then the end of each row. They never decrease, which `unsafe` code relies on.
#[derive(Clone, Debug)]
pub(crate) struct Offsets(ScalarBuffer<i64>);

impl Offsets {
    pub(super) async fn read(reader: &mut Reader<'_>, rows: usize) -> Result<Self> {
        let len = reader.budget.charge(rows, 8)?;
        let mut buffer = Pooled::expecting(8 + len);
        buffer.put_u64(0);
        reader.input.append(&mut buffer, len).await?;
        let offsets = buffer.into_values::<i64>();
        // A decrease or a negative offset sets the sign bit.
        let signs = vector::dispatch(
            #[inline(always)]
            || offsets.iter().zip(&offsets[1..]).fold(0, |signs, (start, end)| signs | end | end.wrapping_sub(*start)),
        );
        if signs < 0 {
            bail!(Malformed, "the offsets of a column decrease");
        }
        Ok(Self(offsets))
    }

    pub(super) fn write(&self, out: &mut Output) {
        out.put_buffer(&self.0.inner().slice(8));
    }

    /// # Safety
    ///
    /// `offsets` holds `i64`s, of which the first is 0 and none is less than the one before.
    pub(super) unsafe fn new_unchecked(offsets: Pooled) -> Self {
        let offsets = offsets.into_values::<i64>();
        debug_assert!(offsets[0] == 0 && offsets.is_sorted());
        Self(offsets)
    }

    pub(crate) fn from_lengths(mut lengths: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut offsets = Pooled::of::<i64>(lengths.len() + 1);
        let (mut end, values) = (0_i64, offsets.values_mut::<i64>());
        values[0] = 0;
        // Every offset is written, even if `lengths` ends earlier than it said.
        for offset in &mut values[1..] {
            end = end.saturating_add_unsigned(lengths.next().unwrap_or(0) as u64);
            *offset = end;
        }
        Self(offsets.into_values())
    }

    /// Returns the offsets counted from their first, and the range of values that they cover.
    pub(crate) fn from_arrow<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>) -> (Self, Range<usize>) {
        let (first, last) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        (Self(vector::map(offsets, |offset| (offset.as_usize() - first) as i64)), first..last)
    }

    /// `None` if the total does not fit `O`.
    pub(crate) fn to_arrow<O: OffsetSizeTrait>(&self) -> Option<OffsetBuffer<O>> {
        O::from_usize(self.total())?;
        let offsets = match O::IS_LARGE {
            true => self.0.inner().clone().into(),
            false => vector::map(&self.0, |offset| O::usize_as(offset as usize)),
        };
        // SAFETY: every constructor gives offsets that start at 0 and never decrease, and the last fits.
        Some(unsafe { OffsetBuffer::new_unchecked(offsets) })
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        self.0.len() - 1
    }

    /// The number of values in all rows.
    pub(crate) fn total(&self) -> usize {
        usize::try_from(self.0[self.len()]).unwrap_or(usize::MAX)
    }

    #[inline]
    pub(crate) fn range(&self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }

    pub(crate) fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.0.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    /// The row that holds a value.
    pub(crate) fn row_of(&self, value: usize) -> usize {
        self.0.partition_point(|offset| *offset as usize <= value) - 1
    }

    /// The total, for values that are counted as rows of another column.
    pub(crate) fn value_count(&self) -> Result<usize> {
        if self.total() > MAX_ROWS {
            bail!(Limit, "the arrays of one block hold {} values, and the limit is {MAX_ROWS}", self.total());
        }
        Ok(self.total())
    }
}

/// Collects the ends of rows, and panics at one that would break the rule of [`Offsets`].
pub(crate) struct OffsetsBuilder {
    offsets: Pooled,
    last: i64,
}

impl OffsetsBuilder {
    pub(crate) fn new(rows: usize) -> Self {
        let mut offsets = Pooled::expecting(8 * (rows + 1));
        offsets.put_u64(0);
        Self { offsets, last: 0 }
    }

    #[inline]
    pub(crate) fn push(&mut self, end: usize) {
        assert!(end as i64 >= self.last, "a row ends before it starts");
        self.last = end as i64;
        self.offsets.put_u64(end as u64);
    }

    /// Appends empty rows until there are `rows` in all.
    #[inline]
    pub(super) fn pad_to(&mut self, rows: usize) {
        let filled = self.offsets.len() / 8;
        self.offsets.resize(8 * filled.max(rows + 1));
        self.offsets.values_mut::<i64>()[filled..].fill(self.last);
    }

    pub(crate) fn finish(self) -> Offsets {
        Offsets(self.offsets.into_values())
    }
}

pub(super) async fn read(reader: &mut Reader<'_>, element: &Type, rows: usize) -> Result<Column> {
    let offsets = Offsets::read(reader, rows).await?;
    let values = reader.data(element, offsets.value_count()?).await?;
    Ok(Column::Array(offsets, Box::new(values)))
}
