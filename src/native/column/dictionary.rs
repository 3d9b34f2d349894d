//! LowCardinality(T): a dictionary for this block, then a key per row.
//!
//! ```text
//! ["a", "", "a"]    u64 flags | u64 2 | 00  01 61 | u64 3 | 01 00 01
//! ```

use arrow::buffer::ScalarBuffer;

use super::{Column, MAX_ROWS, Reader, Writer, string};
use crate::Result;
use crate::bytes::Put;
use crate::error::bail;
use crate::io::vector;
use crate::types::Type;

const VERSION: u64 = 1;
/// A dictionary follows, and it replaces the last one.
const FLAGS: u64 = 0x600;
const HAS_DICTIONARY: u64 = 0x200;
const IS_SHARED: u64 = 0x100;

pub(super) async fn read_prefix(reader: &mut Reader<'_>) -> Result<()> {
    match reader.input.u64().await? {
        VERSION => Ok(()),
        version => bail!(Malformed, "LowCardinality has the unknown version {version}"),
    }
}

pub(super) async fn read(reader: &mut Reader<'_>, inner: &Type, rows: usize) -> Result<Column> {
    let ty = inner.base();
    if rows == 0 {
        return Ok(Column::Dictionary(Vec::new().into(), Box::new(reader.data(ty, 0).await?)));
    }
    let (flags, size) = reader.input.parse(|bytes| Ok((bytes.u64()?, bytes.u64()?))).await?;
    if flags & (HAS_DICTIONARY | IS_SHARED) != HAS_DICTIONARY || flags & 0xff > 3 || size > MAX_ROWS as u64 {
        bail!(Malformed, "LowCardinality has the flags {flags:#x} and {size} values");
    }
    let values = match ty {
        Type::String => Column::Strings(string::read_prefixed(reader, size as usize).await?),
        _ => reader.data(ty, size as usize).await?,
    };
    if reader.input.u64().await? != rows as u64 {
        bail!(Malformed, "LowCardinality does not have a key for each of its {rows} rows");
    }
    let (keys, needed) = read_indexes(reader, rows, 1 << (flags & 0xff)).await?;
    if needed > size {
        bail!(Malformed, "a LowCardinality key lies outside its dictionary");
    }
    Ok(Column::Dictionary(keys, Box::new(values)))
}

/// Widens indexes of `width` bytes, and says how many values they need. The caller checks that.
pub(super) async fn read_indexes(
    reader: &mut Reader<'_>,
    rows: usize,
    width: usize,
) -> Result<(ScalarBuffer<i32>, u64)> {
    reader.budget.charge(rows, 4)?;
    let bytes = reader.buffer(rows, width).await?.freeze();
    let (indexes, max) = match width {
        1 => (vector::map(&bytes, i32::from), vector::max(&bytes).into()),
        2 => (vector::map::<u16, _>(bytes.typed_data(), i32::from), vector::max::<u16>(bytes.typed_data()).into()),
        4 => (bytes.clone().into(), vector::max::<u32>(bytes.typed_data()).into()),
        8 => (vector::map(bytes.typed_data(), |index: u64| index as i32), vector::max::<u64>(bytes.typed_data())),
        _ => bail!(Malformed, "indexes cannot be {width} bytes wide"),
    };
    Ok((indexes, max.saturating_add(u64::from(rows > 0))))
}

pub(super) fn write_prefix(writer: &mut Writer<'_>) {
    writer.out.put_u64(VERSION);
}

pub(super) fn write(writer: &mut Writer<'_>, ty: &Type, keys: &ScalarBuffer<i32>, values: &Column) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    let (width_code, narrow) = match values.len() {
        ..=0xff => (0, vector::map(keys, |key| key as u8).into_inner()),
        0x100..=0xffff => (1, vector::map(keys, |key| key as u16).into_inner()),
        _ => (2, keys.inner().clone()),
    };
    writer.out.put_u64(FLAGS | width_code);
    writer.out.put_u64(values.len() as u64);
    match values {
        Column::Strings(strings) => string::write_prefixed(writer.out, strings),
        _ => writer.data(ty.base(), values)?,
    }
    writer.out.put_u64(keys.len() as u64);
    writer.out.put_buffer(&narrow);
    Ok(())
}
