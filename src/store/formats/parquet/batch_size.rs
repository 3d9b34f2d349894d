//! How many rows can be decoded at once. A column's size in the file says little, since its encodings repeat values.

use parquet::basic::{Encoding, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::footer::scan;
use crate::convert::size::BATCH_BYTES;
use crate::limits::within;
use crate::store::read::Object;
use crate::{Limits, Result};

const BATCH_ROWS: u64 = 65_536;
/// Wide rows come in fewer, down to this many, so that a batch stays in the cache and its memory is used again.
const FEW_ROWS: u64 = 8192;
const CACHED_BYTES: u64 = 2 << 20;
/// A view of a string, and no number is wider.
const VALUE_BYTES: u64 = 16;
/// Lists are read with two levels for each value.
const LEVEL_BYTES: u64 = 4;

pub(super) async fn batch_rows(object: &Object, footer: &ParquetMetaData, limits: &Limits) -> Result<usize> {
    let mut rows = BATCH_ROWS;
    for group in footer.row_groups() {
        let mut bytes = group.total_byte_size().unsigned_abs();
        for chunk in group.columns() {
            let (descriptor, values) = (chunk.column_descr(), chunk.num_values().unsigned_abs());
            let mut width = match chunk.column_type() {
                Physical::FIXED_LEN_BYTE_ARRAY => descriptor.type_length().unsigned_abs().into(),
                Physical::BYTE_ARRAY => VALUE_BYTES,
                _ => 8,
            };
            // Each such value is built from the one before, so no view can share its bytes.
            if chunk.column_type() == Physical::BYTE_ARRAY && has(chunk, &[Encoding::DELTA_BYTE_ARRAY]) {
                let longest =
                    |values: &[ByteArray]| width = values.iter().map(|it| it.len() as u64).fold(width, u64::max);
                scan::<ByteArrayType>(object, group, chunk, 8, longest).await?;
            }
            // Nothing says how the values of a list spread over its rows, so one row may have them all.
            if descriptor.max_rep_level() > 0 {
                within(values.saturating_mul(width.min(8) + LEVEL_BYTES), limits.max_block_bytes, "max_block_bytes")?;
            }
            bytes = bytes.saturating_add(values.saturating_mul(width));
        }
        let row_bytes = bytes / group.num_rows().unsigned_abs().max(1);
        within(row_bytes, limits.max_block_bytes, "max_block_bytes")?;
        rows = rows.min(FEW_ROWS.max(CACHED_BYTES / row_bytes.max(1))).min(BATCH_BYTES as u64 / row_bytes.max(1));
    }
    Ok(rows.max(1) as usize)
}

/// Whether the rows of a column refer to a dictionary, so that it is read as views until its batches are split.
pub(super) fn repeats_values(footer: &ParquetMetaData, leaf: usize) -> bool {
    let mut chunks = footer.row_groups().iter().filter_map(|group| group.columns().get(leaf));
    chunks.any(|chunk| {
        chunk.dictionary_page_offset().is_some() || has(chunk, &[Encoding::PLAIN_DICTIONARY, Encoding::RLE_DICTIONARY])
    })
}

fn has(chunk: &ColumnChunkMetaData, encodings: &[Encoding]) -> bool {
    chunk.encodings().any(|encoding| encodings.contains(&encoding))
}
