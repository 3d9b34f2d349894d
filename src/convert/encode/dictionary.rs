//! LowCardinality columns. Slot 0 always holds the default, and stands for NULL where there is one.

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;

use super::{Encoder, Incoming};
use crate::Result;
use crate::limits::Budget;
use crate::native::column::{Column, DEFAULT_ROW, mismatch};
use crate::types::Type;

pub(super) fn encode(encoder: &Encoder, inner: &Type, source: Incoming<'_>) -> Result<Column> {
    if let Some(column) = keep_dictionary(encoder, inner, source) {
        return Ok(column);
    }
    let (nulls, values) = match encoder.column(inner, source)? {
        Column::Nullable(nulls, values) => (Some(nulls), *values),
        values => (None, values),
    };
    let mut short: HashMap<u128, i32, ahash::RandomState> = HashMap::default();
    let mut long: HashMap<&[u8], i32, ahash::RandomState> = HashMap::default();
    let mut picks = vec![DEFAULT_ROW];
    let key = |row: usize| {
        let (bytes, range) = match &values {
            _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => return Ok(0),
            Column::Strings(strings) => (strings.bytes(), strings.offsets.range(row)),
            Column::Fixed(fixed) => (&fixed.bytes, row * fixed.width..(row + 1) * fixed.width),
            _ => return Err(mismatch(inner)),
        };
        let new_slot = || {
            picks.push(row as i32);
            picks.len() as i32 - 1
        };
        Ok(match packed(&bytes[range.start..], range.len()) {
            Some(value) => short.get(&value).copied().unwrap_or_else(|| *short.entry(value).or_insert_with(new_slot)),
            None => *long.entry(&bytes[range]).or_insert_with(new_slot),
        })
    };
    let keys = (0..values.len()).map(key).collect::<Result<Vec<i32>>>()?;
    Ok(Column::Dictionary(keys.into(), Box::new(values.take(&picks, &mut Budget::unlimited())?)))
}

/// The first `len` of `bytes` with that length as one number, which is quicker to hash and compare.
#[inline(always)]
fn packed(bytes: &[u8], len: usize) -> Option<u128> {
    let word = match bytes.first_chunk() {
        _ if len >= size_of::<u128>() => return None,
        Some(word) => u128::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, byte| word << 8 | u128::from(*byte)),
    };
    Some((word & ((1 << (8 * len)) - 1)) << 8 | len as u128)
}

/// Uses the array's own dictionary. `None` leaves it to the general path, which also finds the row of an error.
fn keep_dictionary(encoder: &Encoder, inner: &Type, source: Incoming<'_>) -> Option<Column> {
    let dictionary = source.array.as_any_dictionary_opt()?;
    let (values, nulls) = (dictionary.values(), dictionary.logical_nulls().filter(|nulls| nulls.null_count() > 0));
    // A slice of a large dictionary would send all of it with every block.
    if values.is_empty() || values.len() > dictionary.len() || nulls.is_some() && !inner.holds_null() {
        return None;
    }
    let mask = values.logical_nulls();
    let values =
        encoder.column(inner.base(), Incoming { field: source.field, array: values, mask: mask.as_ref() }).ok()?;
    let picks: Vec<i32> = (DEFAULT_ROW..values.len() as i32).collect();
    let mut keys: Vec<i32> = match dictionary.keys().as_primitive_opt::<arrow::datatypes::Int32Type>() {
        Some(keys) => keys.values().iter().map(|key| key.wrapping_add(1)).collect(),
        None => dictionary.normalized_keys().into_iter().map(|key| key as i32 + 1).collect(),
    };
    if let Some(nulls) = NullBuffer::union(nulls.as_ref(), source.mask) {
        (!nulls.inner()).set_indices().for_each(|row| keys[row] = 0);
    }
    Some(Column::Dictionary(keys.into(), Box::new(values.take(&picks, &mut Budget::unlimited()).ok()?)))
}
