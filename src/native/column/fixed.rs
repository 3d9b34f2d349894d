//! Values of one size, back to back. The wire's buffer is the column.

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;

use super::{Column, Reader};
use crate::Result;

#[derive(Clone, Debug)]
pub(crate) struct Fixed {
    pub width: usize,
    pub bytes: Buffer,
}

impl Fixed {
    pub(crate) fn of<T: ArrowNativeType>(values: ScalarBuffer<T>) -> Self {
        Self { width: size_of::<T>(), bytes: values.into_inner() }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.width
    }

    #[inline]
    pub(crate) fn value(&self, row: usize) -> &[u8] {
        &self.bytes[row * self.width..][..self.width]
    }

    /// The bytes as numbers, without a copy. They must come from a reader, which aligns them.
    pub(crate) fn values<T: ArrowNativeType>(&self) -> ScalarBuffer<T> {
        self.bytes.clone().into()
    }
}

pub(super) async fn read(reader: &mut Reader<'_>, width: usize, rows: usize) -> Result<Column> {
    Ok(Column::Fixed(Fixed { width, bytes: reader.buffer(rows, width).await?.freeze() }))
}
