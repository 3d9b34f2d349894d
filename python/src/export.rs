//! Results into files.

use std::path::PathBuf;

use arrowhouse::frames::Audience;
use arrowhouse::store::{Export, WriteOptions};
use pyo3::prelude::*;

use crate::error::Result;
use crate::keywords::Keywords;
use crate::stream::Stream;
use crate::summary::ExportSummary;
use crate::task::Task;

#[pyfunction]
pub fn export(py: Python<'_>, stream: &Stream, path: PathBuf, keywords: Keywords<'_>) -> Result<Task> {
    let options = keywords.apply(WriteOptions::default(), "header", WriteOptions::header)?;
    let options = keywords.apply(options, "spreadsheet_safe", WriteOptions::spreadsheet_safe)?;
    let export = keywords.parse("format")?.into_iter().fold(Export::to(path).options(options), Export::format);
    let export = keywords.apply(export, "file_size", Export::file_bytes)?;
    let export = keywords.apply::<_, Vec<String>>(export, "partition_by", Export::partition_by)?;
    let export = keywords.parse("replace")?.into_iter().fold(export, Export::replace);
    let export = keywords.apply(export, "append", Export::append)?;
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
