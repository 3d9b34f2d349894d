//! What a copy of a row takes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

const VIEW_BYTES: usize = 16;

/// A view shares its text.
pub(super) fn on_average(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Utf8View | DataType::BinaryView | DataType::Dictionary(..) => VIEW_BYTES,
        _ => array.to_data().get_slice_memory_size().unwrap_or(0) / array.len().max(1),
    }
}

/// Whether the copy of one value can be of any size.
pub(super) fn varies(data_type: &DataType) -> bool {
    use DataType::{Binary, LargeBinary, LargeUtf8, Utf8};
    data_type.is_nested() || matches!(data_type, Utf8 | LargeUtf8 | Binary | LargeBinary)
}

/// For each of the rows.
pub(super) fn of_columns<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>, rows: usize) -> Vec<usize> {
    let mut totals = vec![0; rows];
    for column in columns {
        totals.iter_mut().zip(of_column(column)).for_each(|(total, bytes)| *total += bytes);
    }
    totals
}

fn of_column(array: &ArrayRef) -> Vec<usize> {
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().offsets().lengths().collect(),
        DataType::LargeUtf8 => array.as_string::<i64>().offsets().lengths().collect(),
        DataType::Binary => array.as_binary::<i32>().offsets().lengths().collect(),
        DataType::LargeBinary => array.as_binary::<i64>().offsets().lengths().collect(),
        DataType::List(_) => of_lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        DataType::LargeList(_) => of_lists(array.as_list::<i64>().offsets(), array.as_list::<i64>().values()),
        DataType::Map(..) => {
            let entries: ArrayRef = Arc::new(array.as_map().entries().clone());
            of_lists(array.as_map().offsets(), &entries)
        }
        DataType::Struct(_) => of_columns(array.as_struct().columns(), array.len()),
        _ => vec![on_average(array); array.len()],
    }
}

fn of_lists<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>, elements: &ArrayRef) -> Vec<usize> {
    if !varies(elements.data_type()) {
        let bytes = on_average(elements);
        return offsets.lengths().map(|length| length * bytes).collect();
    }
    let used = elements.slice(offsets[0].as_usize(), offsets.lengths().sum());
    let mut bytes = of_column(&used).into_iter();
    offsets.lengths().map(|length| bytes.by_ref().take(length).sum()).collect()
}
