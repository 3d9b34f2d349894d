//! Inserts of frames, and loads of files.

use std::path::PathBuf;

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::store::{FileOptions, Files};
use arrowhouse::{CancelHandle, Insert, frames};
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::prelude::*;

use crate::capsule;
use crate::client::Client;
use crate::error::{Failure, Result};
use crate::keywords::{Given, Keywords};
use crate::meter::{Meter, Reading};
use crate::summary::InsertSummary;
use crate::task::Task;

/// The table, and how rows go into it.
struct Target {
    table: String,
    settings: Vec<(String, String)>,
    options: Given<Insert>,
    cancel: CancelHandle,
}

impl Target {
    fn new(table: String, keywords: &Keywords<'_>) -> Result<Self> {
        let settings = keywords.texts("settings")?;
        Ok(Self { table, settings, options: keywords.options()?, cancel: CancelHandle::default() })
    }

    fn insert(&self, client: &arrowhouse::Client) -> Result<Insert> {
        let insert = client.insert(&self.table).cancel_with(&self.cancel);
        let insert = self.settings.iter().fold(insert, |insert, (name, value)| insert.setting(name, value));
        let insert = self.options.apply(insert)?;
        insert.check()?;
        Ok(insert)
    }
}

#[pyfunction]
pub fn insert(
    client: &Client,
    table: String,
    data: Bound<'_, PyAny>,
    meter: Meter,
    keywords: Keywords<'_>,
) -> Result<Task> {
    let (target, total_rows) = (Target::new(table, &keywords)?, keywords.take("total_rows")?.unwrap_or(0));
    keywords.refuse_rest("an insert of a frame")?;
    let (client, batches) = (client.get()?, capsule::import(&data)?.never_empty());
    Task::spawn_tidy(data.py(), Some(target.cancel.clone()), async move {
        let client = client.await?;
        let mut needs_schema = target.options.is_on("create") || target.options.is_on("add_columns");
        let blocks = batches.map(move |batch| {
            let batch = batch?;
            // A new table has the columns of the first block, but the whole batch has a say in their types.
            let schema = std::mem::take(&mut needs_schema).then(|| frames::table_schema(&batch)).transpose()?;
            let blocks = schema.map(RecordBatch::new_empty).into_iter().chain(frames::blocks(batch));
            Ok::<_, Failure>(stream::iter(blocks.map(Ok::<_, Failure>)))
        });
        let mut reading = Reading { total_rows, ..Reading::default() };
        let counted = blocks.try_flatten().inspect_ok(move |block| {
            reading.rows += block.num_rows() as u64;
            meter.set(reading);
        });
        let insert = target.insert(&client)?;
        let insert = if total_rows > 0 { insert.of_short_input() } else { insert };
        let summary = insert.stream(counted.boxed()).await?;
        Ok(InsertSummary {
            rows: summary.rows,
            removed_rows: summary.removed_rows,
            rejected_rows: summary.rejected_rows,
            queued: summary.queued,
            files: Vec::new(),
        })
    })
}

#[pyfunction]
pub fn load(
    py: Python<'_>,
    client: &Client,
    table: String,
    paths: Vec<PathBuf>,
    meter: Meter,
    keywords: Keywords<'_>,
) -> Result<Task> {
    let target = Target::new(table, &keywords)?;
    let options = keywords.options::<FileOptions>()?.apply(FileOptions::default().limits(*client.config.limits()))?;
    keywords.refuse_rest("a load of files")?;
    let client = client.get()?;
    Task::spawn_tidy(py, Some(target.cancel.clone()), async move {
        let client = client.await?;
        let insert = target.insert(&client)?;
        let options = options.for_insert(&insert).await?;
        let files = Files::open_as(paths, options).await?;
        let shown = files.clone();
        meter.follow(move || Reading { bytes: shown.bytes_read(), total_bytes: shown.bytes(), ..Reading::default() });
        let summary = insert.files(&files).await?;
        Ok(InsertSummary {
            rows: summary.rows,
            removed_rows: summary.removed_rows,
            rejected_rows: summary.rejected_rows,
            queued: false,
            files: summary.files,
        })
    })
}
