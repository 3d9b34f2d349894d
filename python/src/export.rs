//! Results into files.

use std::path::PathBuf;

use arrowhouse::frames::Audience;
use arrowhouse::store::Export;
use pyo3::prelude::*;

use crate::error::Result;
use crate::keywords::Keywords;
use crate::stream::Stream;
use crate::summary::ExportSummary;
use crate::task::Task;

#[pyfunction]
pub fn export(py: Python<'_>, stream: &Stream, path: PathBuf, keywords: Keywords<'_>) -> Result<Task> {
    let export = keywords.options::<Export>()?.apply(Export::to(path))?;
    keywords.refuse_rest("an export")?;
    export.check()?;
    let source = stream.take(Audience::Arrow)?;
    Task::spawn(py, async {
        let summary = export.stream(source.schema.clone(), source).await?;
        Ok(ExportSummary {
            rows: summary.rows,
            bytes: summary.bytes,
            files: summary.files,
            removed_files: summary.removed_files,
            removed_rows: summary.removed_rows,
        })
    })
}
