//! Tries batches against a table's columns, without sending them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::Schema;

use super::columns::BatchChanges;
use super::defaults::is_flag;
use crate::client::catalog::ColumnFacts;
use crate::convert::Encoder;
use crate::convert::parse::SKIP_ADVICE;
use crate::error::bail;
use crate::misfits::sift;
use crate::native::Header;
use crate::{Error, ErrorKind, Limits, Result};

pub(super) struct Trial {
    changes: BatchChanges,
    headers: HashMap<String, Arc<Header>>,
    encoder: Encoder,
}

impl Trial {
    /// For batches with the columns of `schema`. It fails if the table does not take one of them.
    pub(super) fn new(
        changes: BatchChanges,
        schema: &Schema,
        described: &[ColumnFacts],
        encoder: Encoder,
        limits: &Limits,
    ) -> Result<Self> {
        let mut headers = HashMap::new();
        for name in schema.fields().iter().filter(|field| !is_flag(field)).map(|field| field.name()) {
            let Some(column) = described.iter().find(|column| column.name == *name && !column.is_computed()) else {
                bail!(Usage, "the table has no column `{name}` to insert into"; SKIP_ADVICE);
            };
            if headers.insert(name.clone(), Header::new(name, column.ty(limits)?)).is_some() {
                bail!(Usage, "a batch has the column `{name}` twice");
            }
        }
        Ok(Self { changes, headers, encoder })
    }

    /// Fails as an insert of this batch would before it sends it.
    pub(super) fn check(&self, batch: RecordBatch) -> Result<()> {
        self.columns(batch)?.iter().try_for_each(|(header, column)| self.encode(header, column))
    }

    /// Calls `found` with each row that has a value which does not fit. A column of the wrong type is an error.
    pub(super) fn misfits(&self, batch: RecordBatch, mut found: impl FnMut(usize, Error) -> Result<()>) -> Result<()> {
        let (rows, mut columns) = (batch.num_rows(), self.columns(batch)?);
        columns.retain(|(header, column)| self.encode(header, column).is_err());
        let attempt = |rows: Range<usize>| {
            columns.iter().try_for_each(|(header, column)| self.encode(header, &part(column, rows.clone())?))
        };
        sift(0..rows, &attempt, &mut |row, error| match error.kind() {
            ErrorKind::Value => found(row, error),
            _ => Err(error),
        })
    }

    /// Each column as a batch of its own.
    fn columns(&self, batch: RecordBatch) -> Result<Vec<(&Arc<Header>, RecordBatch)>> {
        let batch = self.changes.apply(batch)?;
        let fields = batch.schema_ref().fields().iter().enumerate();
        let known = fields.filter_map(|(at, field)| Some((self.headers.get(field.name())?, at)));
        known.map(|(header, at)| Ok((header, batch.project(&[at])?))).collect()
    }

    fn encode(&self, header: &Arc<Header>, column: &RecordBatch) -> Result<()> {
        self.encoder.batch(std::slice::from_ref(header), column, 0).map(drop)
    }
}

/// A slice of a union would keep the values of all its rows.
fn part(column: &RecordBatch, rows: Range<usize>) -> Result<RecordBatch> {
    if !column.column(0).data_type().is_nested() {
        return Ok(column.slice(rows.start, rows.len()));
    }
    let rows = UInt64Array::from_iter_values(rows.map(|row| row as u64));
    Ok(RecordBatch::try_new(column.schema(), vec![take(column.column(0), &rows, None)?])?)
}
