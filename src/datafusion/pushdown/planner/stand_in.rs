//! Numbers that travel in the place of a local column's values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};

use crate::datafusion::steps::without_dictionary;

#[derive(Debug)]
pub(super) struct StandIn {
    /// For each row. It is NULL where the value is.
    pub numbers: ArrayRef,
    /// The value of each number.
    pub values: ArrayRef,
    /// Whether the numbers compare just as their values do. Otherwise each row has its own.
    pub is_ranked: bool,
}

impl StandIn {
    pub(super) fn of(column: &ArrayRef) -> Result<Self, ArrowError> {
        let ranks = ranks(column);
        let is_ranked = ranks.is_some();
        let numbers = ranks.unwrap_or_else(|| (0..).take(column.len()).collect());
        let mut rows = vec![0; column.len()];
        for (number, row) in numbers.iter().zip(0..) {
            rows[*number as usize] = row;
        }
        Ok(Self {
            values: take(column, &UInt32Array::from(rows), None)?,
            numbers: Arc::new(UInt32Array::new(numbers.into(), column.logical_nulls())),
            is_ranked,
        })
    }
}

/// From 0, and the same for equal values.
fn ranks(column: &ArrayRef) -> Option<Vec<u32>> {
    let plain = cast(column, without_dictionary(column.data_type())).ok()?;
    if plain.data_type().is_nested() {
        return None;
    }
    // Sorts and groups disagree about NaN and -0, and an infinite factor cannot be taken out of a sum.
    if plain.data_type().is_floating() {
        let is_odd = |float: f64| !float.is_finite() || (float == 0.0 && float.is_sign_negative());
        if cast(&plain, &DataType::Float64).ok()?.as_primitive::<Float64Type>().iter().flatten().any(is_odd) {
            return None;
        }
    }
    let converter = RowConverter::new(vec![SortField::new(plain.data_type().clone())]).ok()?;
    let rows = converter.convert_columns(&[plain]).ok()?;
    let mut distinct = Vec::from_iter(&rows);
    distinct.sort_unstable();
    distinct.dedup();
    Some(rows.iter().map(|row| distinct.partition_point(|other| *other < row) as u32).collect())
}
