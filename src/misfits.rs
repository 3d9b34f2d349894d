//! Rows that do not fit: finding them among the others, and describing them.
//!
//! A reader of text that is to carry on after such a row leaves a blank one in its batch, with the description in a
//! marked column. The insert takes both out again.

use std::fmt::Write;
use std::ops::Range;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use serde_json::Value;

use crate::{Error, Result};

const MARK: &str = "arrowhouse.rejected";
/// A range that fails is cut into this many, so each row is tried only a few times, however many are bad.
const PIECES: usize = 16;

/// Calls `found`, in order, with each row that fails `attempt` on its own.
pub(crate) fn sift(
    rows: Range<usize>,
    attempt: &impl Fn(Range<usize>) -> Result<()>,
    found: &mut impl FnMut(usize, Error) -> Result<()>,
) -> Result<()> {
    match attempt(rows.clone()) {
        Ok(()) => Ok(()),
        Err(error) if rows.is_empty() => Err(error),
        Err(error) if rows.len() == 1 => found(rows.start, error),
        Err(_) => {
            let step = rows.len().div_ceil(PIECES);
            rows.clone().step_by(step).try_for_each(|start| sift(start..rows.end.min(start + step), attempt, found))
        }
    }
}

/// The entries of a JSON object that say why a row was left out, and then where and what it was.
pub(crate) struct Description(pub String);

impl Description {
    pub(crate) fn new(error: &Error) -> Self {
        let reason = Self(format!("\"reason\":{}", Value::from(error.reason())));
        error.column().into_iter().fold(reason, |reason, column| reason.with("column", Value::from(column)))
    }

    /// Adds the row itself, from the name and the JSON text of each of its values.
    pub(crate) fn with_values<'a>(self, values: impl Iterator<Item = (&'a str, String)>) -> Self {
        let entries = Vec::from_iter(values.map(|(name, json)| format!("{}:{json}", Value::from(name))));
        self.with("values", format_args!("{{{}}}", entries.join(",")))
    }

    pub(crate) fn with(mut self, key: &str, json: impl std::fmt::Display) -> Self {
        let _ = write!(self.0, ",\"{key}\":{json}");
        self
    }
}

#[cfg(feature = "store")]
pub(crate) fn marked_field() -> Field {
    Field::new(MARK, DataType::Utf8, true).with_metadata([(MARK.to_owned(), String::new())].into())
}

pub(crate) fn is_marked(field: &Field) -> bool {
    field.metadata().contains_key(MARK) && *field.data_type() == DataType::Utf8
}

/// The batch without its marked column, and that column.
pub(crate) fn take_marked(mut batch: RecordBatch) -> (RecordBatch, Option<StringArray>) {
    let position = batch.schema_ref().fields().iter().position(|field| is_marked(field));
    let marked = position.map(|position| batch.remove_column(position).as_string().clone());
    (batch, marked)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::error::error;

    #[test]
    fn each_row_is_tried_a_few_times_however_many_are_bad() {
        for every in [1, 2, 17, 1000, 99_999] {
            let (tried, mut found) = (Cell::new(0), Vec::new());
            let attempt = |mut rows: Range<usize>| {
                tried.set(tried.get() + rows.len());
                if rows.any(|row| row.is_multiple_of(every)) { Err(error!(Value, "bad")) } else { Ok(()) }
            };
            let mut keep = |row, _| {
                found.push(row);
                Ok(())
            };
            sift(0..100_000, &attempt, &mut keep).unwrap();
            assert_eq!(found, Vec::from_iter((0..100_000).step_by(every)));
            assert!(tried.get() <= 600_000, "{every}: {}", tried.get());
        }
    }
}
