//! Inserts of rows and frames, and loads of files.

use std::path::PathBuf;

use arrowhouse::store::{FileOptions, Files};
use arrowhouse::{BoxError, CancelHandle, Insert};
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::prelude::*;

use crate::client::Client;
use crate::error::Result;
use crate::keywords::{Given, Keywords};
use crate::meter::{Meter, Reading};
use crate::parts::{Feed, Part};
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
    py: Python<'_>,
    client: &Client,
    table: String,
    first: &Part,
    rest: Option<&Feed>,
    meter: Meter,
    keywords: Keywords<'_>,
) -> Result<Task> {
    let (target, total_rows) = (Target::new(table, &keywords)?, keywords.take("total_rows")?.unwrap_or(0));
    let columns = keywords.take("columns")?;
    keywords.refuse_rest("an insert of rows or a frame")?;
    let (client, has_more_parts) = (client.get()?, rest.is_some());
    let pieces = first.take()?.chain(stream::iter(rest.map(Feed::pieces).transpose()?).flatten());
    let pieces = pieces.map_err(BoxError::from).boxed();
    Task::spawn_tidy(py, Some(target.cancel.clone()), async move {
        let insert = target.insert(&client.await?)?;
        let insert = if total_rows > 0 { insert.of_short_input() } else { insert };
        let mut reading = Reading { total_rows, ..Reading::default() };
        let batches = insert.batches_of(pieces, columns, has_more_parts).inspect_ok(move |batch| {
            reading.rows += batch.num_rows() as u64;
            meter.set(reading);
        });
        let summary = insert.stream(batches).await?;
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
    // These take `column_types`, and pass them on to a new table.
    let options = keywords.options::<FileOptions>()?.apply(FileOptions::default().limits(*client.config.limits()))?;
    let target = Target::new(table, &keywords)?;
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
