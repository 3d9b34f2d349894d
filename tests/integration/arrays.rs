//! Arrow arrays in one line each, for tables of cases.

use std::sync::Arc;

use arrowhouse::arrow::array::*;
use arrowhouse::arrow::buffer::OffsetBuffer;
use arrowhouse::arrow::compute::{CastOptions, cast_with_options};
use arrowhouse::arrow::datatypes::{DataType, Field, Schema};

pub fn cast(array: ArrayRef, data_type: &str) -> ArrayRef {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(&array, &data_type.parse().unwrap(), &strict).unwrap()
}

/// Values with `|` between them. `NULL` is one too.
pub fn parsed(values: &str, data_type: &str) -> ArrayRef {
    let texts: StringArray = values.split('|').map(|text| (text != "NULL").then_some(text)).collect();
    cast(Arc::new(texts), data_type)
}

pub fn text(values: &str) -> ArrayRef {
    parsed(values, "Utf8")
}

pub fn ints(values: &str) -> ArrayRef {
    parsed(values, "Int64")
}

/// Stored numbers, as a temporal type.
pub fn ticks(values: &str, data_type: &str) -> ArrayRef {
    cast(ints(values), data_type)
}

pub fn fixed<const N: usize>(values: &[[u8; N]]) -> ArrayRef {
    Arc::new(FixedSizeBinaryArray::try_from_iter(values.iter()).unwrap())
}

pub fn field(name: &str, array: &ArrayRef) -> Field {
    Field::new(name, array.data_type().clone(), true)
}

/// Makes one row NULL, and leaves its value underneath.
pub fn hide(row: usize, array: ArrayRef) -> ArrayRef {
    let hidden: BooleanArray = (0..array.len()).map(|i| Some(i == row)).collect();
    arrowhouse::arrow::compute::nullif(&array, &hidden).unwrap()
}

pub fn list(lengths: &[usize], values: ArrayRef) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
    Arc::new(ListArray::new(field("item", &values).into(), offsets, values, None))
}

pub fn map(lengths: &[usize], keys: ArrayRef, values: ArrayRef) -> ArrayRef {
    let fields = vec![field("key", &keys).with_nullable(false), field("value", &values)];
    let entries = StructArray::new(fields.into(), vec![keys, values], None);
    let entry = Field::new("entries", entries.data_type().clone(), false);
    Arc::new(MapArray::new(entry.into(), OffsetBuffer::from_lengths(lengths.iter().copied()), entries, None, false))
}

pub fn record<const N: usize>(children: [(&str, ArrayRef); N]) -> ArrayRef {
    Arc::new(StructArray::from(batch(children)))
}

pub fn keyed(keys: &str, values: ArrayRef) -> ArrayRef {
    Arc::new(Int8DictionaryArray::new(parsed(keys, "Int8").as_primitive().clone(), values))
}

pub fn runs(ends: &[i16], values: ArrayRef) -> ArrayRef {
    Arc::new(Int16RunArray::try_new(&ends.to_vec().into(), &values).unwrap())
}

/// A sparse union of two children.
pub fn union(ids: &[i8], children: [ArrayRef; 2]) -> ArrayRef {
    let fields = (0..).zip(&children).map(|(id, child)| (id, Arc::new(field(&format!("child{id}"), child))));
    Arc::new(UnionArray::try_new(fields.collect(), ids.to_vec().into(), None, children.to_vec()).unwrap())
}

pub fn nulls(len: usize) -> ArrayRef {
    new_null_array(&DataType::Null, len)
}

/// Every field is nullable, as most producers leave it.
pub fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    let fields: Vec<_> = columns.iter().map(|(name, array)| field(name, array)).collect();
    RecordBatch::try_new(Schema::new(fields).into(), columns.map(|(_, array)| array).into()).unwrap()
}

/// The column `v`, after an `id` that counts from 0.
pub fn numbered(values: ArrayRef) -> RecordBatch {
    batch([("id", Arc::new(UInt32Array::from_iter_values(0..values.len() as u32))), ("v", values)])
}
