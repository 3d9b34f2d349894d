//! What a reply holds besides its rows.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;

use crate::client::net::records::Records;
use crate::limits::within;
use crate::native::Block;
use crate::{ByteCounts, Limits, ProfileInfo, Progress, Result};

/// What the server has said about a query so far, apart from its rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The id under which the query appears in `system.query_log`.
    pub query_id: String,
    /// The sum of all Progress packets.
    pub progress: Progress,
    /// It comes after the last row.
    pub profile: Option<ProfileInfo>,
    /// The row of `WITH TOTALS`.
    pub totals: Option<RecordBatch>,
    /// The minimum and the maximum of each column, under the setting `extremes`.
    pub extremes: Option<RecordBatch>,
    /// If they were asked for, the sum of each counter and the peak of each gauge.
    pub profile_events: BTreeMap<String, i64>,
    /// For an insert, the server's description of the table's columns and their defaults.
    pub table_columns: Option<String>,
    /// The limit that may have cut the result short, under an overflow mode that the caller set. Under a profile's
    /// mode that is an error.
    pub cut_short_by: Option<&'static str>,
    /// How the reply's bytes were read.
    pub bytes: ByteCounts,
}

impl Summary {
    pub(crate) fn add_profile_events(&mut self, records: &Records, limits: &Limits) -> Result<()> {
        let (kinds, values, threads) =
            (records.texts("type")?, records.numbers("value")?, records.numbers("thread_id")?);
        // Thread 0 stands for all threads of a host together.
        for (row, name) in records.texts("name")?.into_iter().enumerate().filter(|(row, _)| threads[*row] == 0) {
            let total = self.profile_events.entry(name).or_default();
            *total = if matches!(&*kinds[row], "gauge" | "2") {
                values[row].max(*total)
            } else {
                total.saturating_add(values[row])
            };
        }
        within(self.profile_events.len() as u64, limits.max_list_entries, "max_list_entries").map(drop)
    }
}

/// Passes the lines of a Log packet to `tracing`.
pub(crate) fn trace_server_log(block: Block, limits: &Limits) -> Result<()> {
    const TARGET: &str = "arrowhouse::server";
    let records = Records::new(block, limits)?;
    let (ids, sources, texts) = (records.texts("query_id")?, records.texts("source")?, records.texts("text")?);
    for (row, priority) in records.numbers("priority")?.into_iter().enumerate() {
        let (query_id, source, text) = (&ids[row], &sources[row], &texts[row]);
        match priority {
            ..=3 => tracing::error!(target: TARGET, query_id, source, "{text}"),
            4 => tracing::warn!(target: TARGET, query_id, source, "{text}"),
            5 | 6 => tracing::info!(target: TARGET, query_id, source, "{text}"),
            7 => tracing::debug!(target: TARGET, query_id, source, "{text}"),
            _ => tracing::trace!(target: TARGET, query_id, source, "{text}"),
        }
    }
    Ok(())
}
