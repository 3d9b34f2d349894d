//! Whole columns, which may be sparse or replicated, and may be asked for in a compact Arrow layout.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, Int32Array, make_array};
use arrow::datatypes::DataType;

use super::{Decoder, keyed, with_nulls};
use crate::Result;
use crate::native::column::{Column, DEFAULT_ROW, Sparse};
use crate::types::Type;

pub(super) fn decode(decoder: &mut Decoder<'_>, ty: &Type, column: Column, target: &DataType) -> Result<ArrayRef> {
    let has_own_dictionary = matches!(ty.storage(), Type::LowCardinality(_)) || matches!(ty.base(), Type::Enum { .. });
    match target {
        DataType::RunEndEncoded(_, field) => {
            let rows = column.len();
            let (ends, values) = runs(decoder, column)?;
            let children = [Arc::new(Int32Array::from(ends)), decoder.array(ty, &values, field.data_type())?];
            let children = children.iter().map(|child| child.to_data()).collect();
            Ok(make_array(ArrayData::builder(target.clone()).len(rows).child_data(children).build()?))
        }
        DataType::Dictionary(_, value_type) if !has_own_dictionary => {
            let (keys, values) = match column {
                Column::Replicated(keys, values) => (keys, *values),
                _ => {
                    let plain = column.expand(decoder.budget)?;
                    ((0..decoder.budget.charge(plain.len(), 4)? as i64 / 4).map(|row| row as i32).collect(), plain)
                }
            };
            let array = keyed(keys, decoder.array(ty, &values, value_type)?)?;
            // Most readers look for a dictionary's NULLs in its keys.
            Ok(array.logical_nulls().map_or(array.clone(), |nulls| with_nulls(array, nulls)))
        }
        _ => {
            let plain = column.expand(decoder.budget)?;
            decoder.array(ty, &plain, target)
        }
    }
}

/// The end and the value of each run.
fn runs(decoder: &mut Decoder<'_>, column: Column) -> Result<(Vec<i32>, Column)> {
    let (mut ends, mut picks) = (Vec::new(), Vec::new());
    let mut run = |end: i32, pick: i32| {
        if end > ends.last().copied().unwrap_or(0) {
            ends.push(end);
            picks.push(pick);
        }
    };
    let values = match column {
        Column::Sparse(sparse) => {
            let Sparse { rows, positions, values } = *sparse;
            for (position, value) in positions.into_iter().zip(0..) {
                run(position, DEFAULT_ROW);
                run(position + 1, value);
            }
            run(rows as i32, DEFAULT_ROW);
            values
        }
        Column::Replicated(indexes, values) => {
            let mut end = 0;
            for equal in indexes.chunk_by(|a, b| a == b) {
                end += equal.len() as i32;
                run(end, equal[0]);
            }
            *values
        }
        plain => {
            decoder.budget.charge(plain.len(), 4)?;
            return Ok(((1..=plain.len() as i32).collect(), plain));
        }
    };
    Ok((ends, values.take(&picks, decoder.budget)?))
}
