//! What finished work reports, as the keywords of the classes in `_summaries.py`.

use std::collections::BTreeMap;

use arrowhouse::arrow::array::RecordBatch;
use pyo3::prelude::*;

use crate::capsule::Batches;

#[derive(IntoPyObject)]
pub struct Summary {
    query_id: String,
    read_rows: u64,
    read_bytes: u64,
    written_rows: u64,
    written_bytes: u64,
    elapsed: f64,
    rows_before_limit: Option<u64>,
    totals: Option<Batches>,
    extremes: Option<Batches>,
    profile_events: BTreeMap<String, i64>,
    cut_short_by: Option<&'static str>,
}

impl From<arrowhouse::Summary> for Summary {
    fn from(summary: arrowhouse::Summary) -> Self {
        let held = |batch: RecordBatch| Batches::new(batch.schema(), vec![batch]);
        Self {
            query_id: summary.query_id,
            read_rows: summary.progress.read_rows,
            read_bytes: summary.progress.read_bytes,
            written_rows: summary.progress.written_rows,
            written_bytes: summary.progress.written_bytes,
            elapsed: summary.progress.elapsed.as_secs_f64(),
            rows_before_limit: summary.profile.and_then(|profile| profile.rows_before_limit),
            totals: summary.totals.map(held),
            extremes: summary.extremes.map(held),
            profile_events: summary.profile_events,
            cut_short_by: summary.cut_short_by,
        }
    }
}

#[derive(IntoPyObject)]
pub struct InsertSummary {
    pub rows: u64,
    pub removed_rows: u64,
    pub rejected_rows: u64,
    pub queued: bool,
    pub files: Vec<String>,
}

#[derive(IntoPyObject)]
pub struct ExportSummary {
    pub rows: u64,
    pub bytes: u64,
    pub files: Vec<String>,
    pub removed_files: Vec<String>,
    pub removed_rows: Option<u64>,
}

#[derive(IntoPyObject)]
pub struct CopySummary {
    pub rows: u64,
    pub removed_rows: u64,
    pub partitions: usize,
    pub skipped_partitions: usize,
    pub omitted_settings: Vec<String>,
}
