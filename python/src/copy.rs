//! Copies between servers.

use arrowhouse::{CancelHandle, CopyTable};
use pyo3::prelude::*;

use crate::client::Client;
use crate::error::Result;
use crate::keywords::Keywords;
use crate::meter::{Meter, Reading};
use crate::summary::CopySummary;
use crate::task::Task;

#[pyfunction]
pub fn copy(
    py: Python<'_>,
    source: &Client,
    table: String,
    to: &Client,
    meter: Meter,
    keywords: Keywords<'_>,
) -> Result<Task> {
    let options = keywords.options::<CopyTable>()?;
    keywords.refuse_rest("a copy")?;
    let (from, to, cancel) = (source.get()?, to.get()?, CancelHandle::default());
    Task::spawn_tidy(py, Some(cancel.clone()), async move {
        let copy = from.await?.copy_table(table, &to.await?);
        let copy = options.apply(copy)?;
        let copy = copy.cancel_with(&cancel).on_progress(move |now| {
            meter.set(Reading { rows: now.rows, total_rows: now.total_rows, ..Reading::default() });
        });
        let summary = copy.execute().await?;
        Ok(CopySummary {
            rows: summary.rows,
            removed_rows: summary.removed_rows,
            partitions: summary.partitions,
            skipped_partitions: summary.skipped_partitions,
            omitted_settings: summary.omitted_settings,
        })
    })
}
