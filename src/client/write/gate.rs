//! Keeps a batch that does not fit out of an inserter, where it would fail the flush of many good ones.

use std::fmt;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::insert::Insert;
use super::trial::Trial;
use crate::client::catalog::ColumnFacts;
use crate::client::exchange::cancel::unless_cancelled;
use crate::misfits::take_marked;
use crate::{Error, ErrorKind, Result};

pub(super) struct Gate {
    insert: Insert,
    retries: u32,
    /// The table's columns, as they were when it was last asked.
    described: Vec<ColumnFacts>,
    /// For the schema of the last batch.
    trial: Option<(SchemaRef, Trial)>,
}

impl Gate {
    pub(super) fn new(mut insert: Insert, retries: u32) -> Self {
        // A flush adds the columns that the table lacks.
        insert.skips_unknown |= insert.load.adds_columns;
        Self { insert, retries, described: Vec::new(), trial: None }
    }

    pub(super) async fn admit(&mut self, batch: &RecordBatch) -> Result<()> {
        let refusal = match (!self.described.is_empty()).then(|| self.check(batch)) {
            Some(Ok(())) => return Ok(()),
            checked => checked.and_then(Result::err),
        };
        // The table may have been altered since it was asked. Only the first question is worth waiting for.
        let retries = if refusal.is_some() { 0 } else { self.retries };
        match unless_cancelled(self.insert.request.cancel.as_ref(), describe(&self.insert, retries)).await {
            Ok(described) => (self.described, self.trial) = (described, None),
            Err(error) if self.insert.creates_after(&error) => {
                return Ok(());
            }
            Err(error) => return Err(refusal.unwrap_or(error)),
        }
        self.check(batch)
    }

    fn check(&mut self, batch: &RecordBatch) -> Result<()> {
        // A flush that keeps rejects takes bad values out itself.
        let batch = if self.insert.load.rejects.is_some() { take_marked(batch.slice(0, 0)).0 } else { batch.clone() };
        let trial = match self.trial.take() {
            Some((schema, trial)) if schema == batch.schema() => trial,
            _ => self.insert.trial(&self.described, batch.schema())?,
        };
        self.trial.insert((batch.schema(), trial)).1.check(batch)
    }
}

async fn describe(insert: &Insert, retries: u32) -> Result<Vec<ColumnFacts>> {
    for tries in 0..retries {
        match insert.described().await {
            Err(error) if is_transient(&error) => pause(tries).await,
            outcome => return outcome,
        }
    }
    insert.described().await
}

pub(super) fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout)
}

/// The wait before another try.
pub(super) async fn pause(tries: u32) {
    tokio::time::sleep(Duration::from_millis(100 << tries.min(7))).await;
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.insert.fmt(f)
    }
}
