//! What rows take once dictionaries and views are expanded, which a few bytes of a file can make enormous.

use std::ops::Range;

use arrow::array::{Array, AsArray, RecordBatch, UInt64Array, UnionArray, make_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take_record_batch;
use arrow::datatypes::{ArrowNativeType, DataType};
use futures::{Stream, TryStreamExt, stream};

use crate::limits::within;
use crate::{Limits, Result};

/// A batch from a file is no larger, unless one row is.
pub(crate) const BATCH_BYTES: usize = 32 << 20;

pub(crate) fn of_batch(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| of_array(column)).fold(0, usize::saturating_add)
}

fn of_array(array: &dyn Array) -> usize {
    fn span<O: ArrowNativeType>(offsets: &OffsetBuffer<O>) -> Range<usize> {
        offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize()
    }
    let of_part = |values: &dyn Array, range: Range<usize>| of_array(&values.slice(range.start, range.len()));
    let of_views = |views: &[u128]| views.iter().map(|view| *view as u32 as usize).sum();
    let rows = array.len();
    let content: usize = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets()).len(),
        DataType::LargeUtf8 => span(array.as_string::<i64>().offsets()).len(),
        DataType::Binary => span(array.as_binary::<i32>().offsets()).len(),
        DataType::LargeBinary => span(array.as_binary::<i64>().offsets()).len(),
        DataType::Utf8View => of_views(array.as_string_view().views()),
        DataType::BinaryView => of_views(array.as_binary_view().views()),
        DataType::FixedSizeBinary(len) => return rows.saturating_mul(len.as_usize()),
        DataType::List(_) => of_part(array.as_list::<i32>().values(), span(array.as_list::<i32>().offsets())),
        DataType::LargeList(_) => of_part(array.as_list::<i64>().values(), span(array.as_list::<i64>().offsets())),
        DataType::Map(..) => of_part(array.as_map().entries(), span(array.as_map().offsets())),
        DataType::FixedSizeList(..) => of_array(array.as_fixed_size_list().values()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|it| of_array(it)).fold(0, usize::saturating_add),
        DataType::Dictionary(..) => of_dictionary(array),
        // Runs and the views of lists can repeat a value too. Its size is taken to be the average.
        DataType::RunEndEncoded(..) | DataType::ListView(_) | DataType::LargeListView(_) => {
            let data = array.to_data();
            let values = make_array(data.child_data().last().unwrap_or(&data).clone());
            let count = match array.data_type() {
                DataType::ListView(_) => array.as_list_view::<i32>().sizes().iter().map(|n| n.as_usize()).sum(),
                DataType::LargeListView(_) => array.as_list_view::<i64>().sizes().iter().map(|n| n.as_usize()).sum(),
                _ => rows,
            };
            of_array(&values).div_ceil(values.len().max(1)).saturating_mul(count)
        }
        DataType::Union(..) => of_union(array.as_union()),
        other => return rows.saturating_mul(other.primitive_width().unwrap_or(1)),
    };
    content.saturating_add(rows.saturating_mul(4))
}

/// A slice of a dense union keeps its children whole, so only the range that it points into counts.
fn of_union(union: &UnionArray) -> usize {
    let mut ranges: [Option<(usize, usize)>; 128] = [None; 128];
    for row in 0..union.len() {
        let (range, at) = (&mut ranges[union.type_id(row).as_usize()], union.value_offset(row));
        *range = Some(range.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
    }
    let used = (0..=i8::MAX).zip(ranges).filter_map(|(id, range)| Some((union.child(range.map(|_| id)?), range?)));
    used.map(|(child, (first, last))| of_array(&child.slice(first, last + 1 - first))).fold(0, usize::saturating_add)
}

fn of_dictionary(array: &dyn Array) -> usize {
    let (dictionary, values) = (array.as_any_dictionary(), array.as_any_dictionary().values());
    let lengths: Vec<_> = match values.data_type() {
        DataType::Utf8 => values.as_string::<i32>().offsets().lengths().collect(),
        DataType::Binary => values.as_binary::<i32>().offsets().lengths().collect(),
        other if other.is_primitive() => return array.len().saturating_mul(other.primitive_width().unwrap_or(1)),
        _ => (0..values.len()).map(|at| of_array(&values.slice(at, 1))).collect(),
    };
    match lengths.iter().max() {
        None => 0,
        // Short values are not worth a pass over the keys.
        Some(longest @ ..=16) => array.len() * longest,
        Some(_) => dictionary.normalized_keys().into_iter().map(|key| lengths[key]).fold(0, usize::saturating_add),
    }
}

/// The most leading rows, found by halving, that take at most `bytes`. It is at least one.
pub(crate) fn rows_within(batch: &RecordBatch, bytes: usize) -> usize {
    let mut rows = batch.num_rows();
    while rows > 1 && of_batch(&batch.slice(0, rows)) > bytes {
        rows = rows.div_ceil(2);
    }
    rows
}

/// Some rows of a batch, in arrays that hold no others. A slice of a list would keep all of its elements.
pub(crate) fn part(batch: &RecordBatch, rows: Range<usize>) -> Result<RecordBatch> {
    if rows.len() == batch.num_rows() || !batch.schema_ref().fields().iter().any(|field| field.data_type().is_nested())
    {
        return Ok(batch.slice(rows.start, rows.len()));
    }
    Ok(take_record_batch(batch, &UInt64Array::from_iter_values(rows.map(|row| row as u64)))?)
}

/// Splits the batches that are larger than [`BATCH_BYTES`].
pub(crate) fn bounded(
    batches: impl Stream<Item = Result<RecordBatch>>,
    limits: Limits,
) -> impl Stream<Item = Result<RecordBatch>> {
    let split = move |batch: RecordBatch| {
        let mut start = 0;
        stream::iter(std::iter::from_fn(move || {
            let rest = (start < batch.num_rows()).then(|| batch.slice(start, batch.num_rows() - start))?;
            let rows = start..start + rows_within(&rest, BATCH_BYTES);
            start = rows.end;
            let bytes = if rows.len() == 1 { of_batch(&rest.slice(0, 1)) } else { 0 };
            Some(within(bytes as u64, limits.max_block_bytes, "max_block_bytes").and_then(|_| part(&batch, rows)))
        }))
    };
    batches.map_ok(split).try_flatten()
}
