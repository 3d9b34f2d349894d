//! Whether a column of whole numbers is written as differences. That is several times as fast as a large dictionary.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, UInt64Type};

const SAMPLE_ROWS: usize = 4096;
/// Neighbours share the width of their differences.
const BLOCK: usize = 128;
/// A dictionary of fewer values than these bits count is fast, and lets readers skip rows.
const SMALL_DICTIONARY_BITS: f64 = 10.0;
/// About what a large dictionary's own page adds to its keys.
const DICTIONARY_OVERHEAD: f64 = 1.12;

pub(super) fn may_suit(ty: &DataType) -> bool {
    ty.is_integer() || matches!(ty, DataType::Date32 | DataType::Timestamp(..))
}

/// Judges by the first values, unless there are too few.
pub(super) fn suit(array: &ArrayRef) -> Option<bool> {
    let sample = array.slice(0, SAMPLE_ROWS.min(array.len()));
    let mut values: Vec<i64> = match sample.as_primitive_opt::<UInt64Type>() {
        Some(unsigned) => unsigned.iter().flatten().map(u64::cast_signed).collect(),
        None => cast(&sample, &DataType::Int64).ok()?.as_primitive::<Int64Type>().iter().flatten().collect(),
    };
    (values.len() >= SAMPLE_ROWS / 2).then(|| {
        let (as_deltas, as_keys) = (delta_bits(&values), key_bits(&mut values));
        as_keys >= SMALL_DICTIONARY_BITS && as_deltas <= as_keys * DICTIONARY_OVERHEAD
    })
}

fn delta_bits(values: &[i64]) -> f64 {
    let width = |block: &[i64]| {
        let deltas = || block.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        u64::BITS - deltas().max().unwrap_or(0).abs_diff(deltas().min().unwrap_or(0)).leading_zeros()
    };
    f64::from(values.chunks_exact(BLOCK).map(width).sum::<u32>()) / (values.len() / BLOCK) as f64
}

/// The fewest bits that a key can take on average, from the chance that two values are equal.
fn key_bits(values: &mut [i64]) -> f64 {
    let pairs = |count: usize| count * (count - 1) / 2;
    values.sort_unstable();
    let equal: usize = values.chunk_by(i64::eq).map(|run| pairs(run.len())).sum();
    (pairs(values.len()) as f64 / equal.max(1) as f64).log2()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;

    use super::*;

    #[test]
    fn differences_are_chosen_only_where_they_are_about_as_small() {
        let judge = |rows, value: fn(i64, &mut fastrand::Rng) -> i64| {
            let mut random = fastrand::Rng::with_seed(1);
            suit(&(Arc::new(Int64Array::from_iter_values((0..rows).map(|row| value(row, &mut random)))) as _))
        };
        assert_eq!(judge(5000, |row, _| row * 1000), Some(true));
        assert_eq!(judge(5000, |_, random| random.i64(0..100_000)), Some(true));
        assert_eq!(judge(5000, |_, random| random.i64(0..100_000) << 20), Some(false));
        assert_eq!(judge(5000, |_, random| random.i64(0..100)), Some(false));
        assert_eq!(judge(5000, |_, random| random.i64(..)), Some(false));
        assert_eq!(judge(100, |row, _| row), None);
    }
}
