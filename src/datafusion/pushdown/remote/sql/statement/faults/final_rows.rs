//! `FINAL`. An index that skips the newest version of a row brings an older one back.

use super::super::{Column, ColumnKind};
use super::Faults;
use crate::sql::structure::Expression;

/// Two times with the same result of one of these are at most a day apart.
const WITHIN_A_DAY: [&str; 11] = [
    "toDate",
    "toDate32",
    "toDateTime",
    "toStartOfDay",
    "toStartOfFifteenMinutes",
    "toStartOfFiveMinutes",
    "toStartOfHour",
    "toStartOfMinute",
    "toStartOfTenMinutes",
    "toUnixTimestamp",
    "toYYYYMMDD",
];

impl Faults<'_> {
    /// Whether the server would skip rows by this column, in which the versions of a row can differ.
    pub(super) fn revives_rows(&self, column: &Column) -> bool {
        let (fault_conditions, structure) = (self.table.fault_conditions, &self.structure);
        if !self.table.merges_rows() || structure.sorting_key.iter().any(|part| part.is(column.name())) {
            return false;
        }
        // These can stand for any column.
        let is_derived = column.kind == ColumnKind::Alias || self.table.is_renamed_by_view(column.name());
        let is_in = |parts: &[Expression]| parts.iter().any(|part| is_derived || part.mentions(column.name()));
        let is_unknown = self.table.facts().is_none();
        fault_conditions.caches_before_final
            || (fault_conditions.prunes_before_final && (is_unknown || is_in(&structure.partition_key)))
            || (fault_conditions.skips_before_final && (is_unknown || is_in(&structure.indexes)))
    }

    /// Whether the sorting key keeps the times of all versions of a row within a day.
    pub(super) fn has_close_versions(&self, column: &Column) -> bool {
        let is_short = |function: &String| WITHIN_A_DAY.contains(&function.as_str());
        let keeps_close = |part: &Expression| part.is_call_on(column.name()) && part.functions.iter().all(is_short);
        self.structure.sorting_key.iter().any(keeps_close)
    }
}
