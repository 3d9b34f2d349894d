//! Putting local values back in the place of the numbers that travelled for them.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Formatter};

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::{TakeOptions, take};

use crate::Result;

/// For each column of a result that arrives as numbers, by its position, the value of each number.
#[derive(Clone, Default)]
pub(crate) struct StandIns(pub BTreeMap<usize, ArrayRef>);

impl StandIns {
    pub(super) fn project(&self, indices: &[usize]) -> Self {
        Self(indices.iter().enumerate().filter_map(|(to, from)| Some((to, self.0.get(from)?.clone()))).collect())
    }

    pub(super) fn restore(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let restored = |(at, column): (usize, &ArrayRef)| match self.0.get(&at) {
            None => Ok(column.clone()),
            // There may be no value at all to take.
            Some(values) if column.null_count() == column.len() => Ok(new_null_array(values.data_type(), column.len())),
            Some(values) => Ok(take(values, column, Some(TakeOptions { check_bounds: true }))?),
        };
        columns.iter().enumerate().map(restored).collect()
    }
}

impl Debug for StandIns {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
