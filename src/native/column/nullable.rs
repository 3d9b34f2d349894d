//! Nullable(T): a byte per row, then a `T` for every row. What lies under a NULL is arbitrary.
//!
//! ```text
//! [7, NULL, 9]    00 01 00 | 07 ?? 09
//! ```

use arrow::buffer::NullBuffer;

use super::{Column, Reader, Writer};
use crate::Result;
use crate::io::vector;
use crate::types::Type;

pub(super) async fn read(reader: &mut Reader<'_>, inner: &Type, rows: usize) -> Result<Column> {
    let nulls = NullBuffer::new(vector::pack_bits(reader.buffer(rows, 1).await?.bytes(), false));
    Ok(Column::Nullable(nulls, Box::new(reader.data(inner, rows).await?)))
}

pub(super) fn write(writer: &mut Writer<'_>, inner: &Type, nulls: &NullBuffer, values: &Column) -> Result<()> {
    writer.out.put_buffer(&vector::unpack_bits(nulls.inner(), false));
    writer.data(inner, values)
}
