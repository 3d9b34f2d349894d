//! Takes the rows that do not fit out of an insert's batches.

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, is_null};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::defaults::is_flag;
use super::rejects::Rejects;
use super::trial::Trial;
use crate::Result;
use crate::convert::print::{Column, Style, Wrote};
use crate::misfits::{Description, take_marked};

pub(super) struct Sieve {
    pub trial: Trial,
    pub rejects: Rejects,
    pub rows_seen: usize,
}

impl Sieve {
    pub(super) fn good_rows(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let (mut batch, marked) = take_marked(batch);
        if let Some(marked) = marked.as_ref().filter(|marked| marked.null_count() < marked.len()) {
            marked.iter().flatten().try_for_each(|description| self.rejects.add(description))?;
            batch = filter_record_batch(&batch, &is_null(marked)?)?;
        }
        let mut is_good = vec![true; batch.num_rows()];
        if batch.num_rows() > 0 {
            let mut printers = None;
            self.trial.misfits(batch.clone(), |row, error| {
                is_good[row] = false;
                let printers = printers.get_or_insert_with(|| Column::all(batch.schema_ref(), &batch, Style::JSON));
                // The rows of text no longer have the numbers that they had in their file.
                let number = marked.is_none().then_some(self.rows_seen + row);
                let why = number.into_iter().fold(Description::new(&error), |why, number| why.with("row", number));
                self.rejects.add(&why.with_values(values(&batch, printers.as_mut().ok(), row).into_iter()).0)
            })?;
        }
        self.rows_seen += batch.num_rows();
        self.rejects.flush()?;
        if is_good.contains(&false) {
            Ok(filter_record_batch(&batch, &BooleanArray::from(is_good))?)
        } else {
            Ok(batch)
        }
    }
}

/// The names of a row with their values as JSON, each on one line.
fn values<'a>(
    batch: &'a RecordBatch,
    mut printers: Option<&mut Vec<Column<'_>>>,
    row: usize,
) -> Vec<(&'a str, String)> {
    let mut entries = Vec::new();
    for (at, field) in batch.schema_ref().fields().iter().enumerate().filter(|(_, field)| !is_flag(field)) {
        let mut bytes = Vec::new();
        let wrote = printers.as_mut().and_then(|printers| printers[at].write(row, &mut bytes).ok());
        let text = String::from_utf8_lossy(&bytes);
        let json = match wrote {
            Some(Wrote::Null) => "null".into(),
            Some(Wrote::Value) if serde_json::from_str::<IgnoredAny>(&text).is_ok() => text.replace(['\n', '\r'], " "),
            Some(Wrote::Value) => Value::from(text).to_string(),
            // A value may be refused for the very reason that it has no text, as a date after the year 262,000.
            None => Value::from(format!("{:?}", batch.column(at).slice(row, 1))).to_string(),
        };
        entries.push((field.name().as_str(), json));
    }
    entries
}
