//! Overflow modes. Under `break` or `any`, a server that reaches a limit ends the result early and reports success.
//!
//! The client sets a profile's modes to `throw`. For a user who may not, it compares what the server reports with the
//! limits.

use std::time::Duration;

use super::Settings;
use crate::{ProfileInfo, Progress};

/// What a limit is compared with.
#[derive(Clone, Copy)]
enum Measure {
    Result,
    /// What was read or returned. The server does not report the size of a set, a join or a sort.
    Work,
    Time,
}

/// Each mode, with its limits on rows (or seconds) and on bytes.
const MODES: [(&str, Measure, &[&str]); 11] = [
    ("result_overflow_mode", Measure::Result, &["max_result_rows", "max_result_bytes"]),
    ("read_overflow_mode", Measure::Work, &["max_rows_to_read", "max_bytes_to_read"]),
    ("read_overflow_mode_leaf", Measure::Work, &["max_rows_to_read_leaf", "max_bytes_to_read_leaf"]),
    ("distinct_overflow_mode", Measure::Work, &["max_rows_in_distinct", "max_bytes_in_distinct"]),
    ("group_by_overflow_mode", Measure::Work, &["max_rows_to_group_by"]),
    ("join_overflow_mode", Measure::Work, &["max_rows_in_join", "max_bytes_in_join"]),
    ("set_overflow_mode", Measure::Work, &["max_rows_in_set", "max_bytes_in_set"]),
    ("sort_overflow_mode", Measure::Work, &["max_rows_to_sort", "max_bytes_to_sort"]),
    ("transfer_overflow_mode", Measure::Work, &["max_rows_to_transfer", "max_bytes_to_transfer"]),
    ("timeout_overflow_mode", Measure::Time, &["max_execution_time"]),
    ("timeout_overflow_mode_leaf", Measure::Time, &["max_execution_time_leaf"]),
];

pub(crate) fn modes() -> impl Iterator<Item = &'static str> {
    MODES.into_iter().map(|(mode, ..)| mode)
}

/// The mode that may have cut a whole reply short, and the limit that was reached.
pub(crate) fn reached(
    settings: &Settings,
    progress: &Progress,
    result: ProfileInfo,
    elapsed: Duration,
) -> Option<(&'static str, &'static str)> {
    let mut lenient = MODES.into_iter().filter(|(mode, ..)| settings.differs_from(mode, "throw"));
    lenient.find_map(|(mode, measure, limits)| {
        let amounts = match measure {
            Measure::Result => [result.rows as f64, result.bytes as f64],
            Measure::Work => [progress.read_rows.max(result.rows) as f64, progress.read_bytes as f64],
            Measure::Time => [elapsed.as_secs_f64(); 2],
        };
        let is_reached = |(limit, amount): &(&&str, f64)| settings.limit(limit).is_some_and(|limit| *amount >= limit);
        Some((mode, *limits.iter().zip(amounts).find(is_reached)?.0))
    })
}
