//! Keys such as `toDate(ts)`, to which the server applies a filter on `ts` by computing the key of its bound.
//!
//! That fails where the function wraps around, before 1970 and after 2105, and where the session's zone gives it another
//! result. So the comparison gets a form that only indexes of the bare column know, and bounds that are safe for the key
//! stand beside it.

use std::ops::Range;

use arrow::datatypes::i256;

use super::super::super::tree::{Query, Sql, call, to};
use super::super::super::value::{Condition, Value, ticks};
use super::super::Column;
use super::Faults;
use crate::protocol::release::Feature;
use crate::sql::structure::Expression;
use crate::types::Type;

/// From early in 1971 to 2105, where no function of a key wraps around.
const SAFE_DAYS: Range<i64> = 375..49_673;
/// Times from 1900 to 1970 get the keys of times after this day, in 2035.
const FIRST_WRAPPED_DAY: i64 = 24_100;
/// More than two zones can differ, or two times of one day.
const SPARE_DAYS: i64 = 2;
/// A table of one block gains nothing by its key.
const FEW_ROWS: u64 = 65_536;

/// Their results have room for every year.
const NEVER_WRAP: [&str; 9] = [
    "toDate32",
    "toDateTime64",
    "toUnixTimestamp64Micro",
    "toUnixTimestamp64Milli",
    "toUnixTimestamp64Nano",
    "toYYYYMM",
    "toYYYYMMDD",
    "toYYYYMMDDhhmmss",
    "toYear",
];
/// They turn a Date into seconds, which end sooner.
const TO_SECONDS: [&str; 5] = ["CAST", "toDateTime", "toStartOfDay", "toStartOfInterval", "toUnixTimestamp"];
/// A key computes them alike in every session.
const KEEP_THEIR_ZONE: [&str; 6] = ["toDate", "toDateTime", "toUnixTimestamp", "toYYYYMM", "toYYYYMMDD", "toYear"];

pub(super) fn can_wrap(ty: &Type) -> bool {
    matches!(ty.base(), Type::Date | Type::Date32 | Type::DateTime64(..))
}

impl Faults<'_> {
    pub(super) fn has_misleading_times(&self, column: &Column) -> bool {
        self.wraps(column) || self.shifts(column)
    }

    fn wraps(&self, column: &Column) -> bool {
        self.may_hide_a_key(column) || self.structure.indexed().any(|part| wraps_in(part, column))
    }

    fn may_hide_a_key(&self, column: &Column) -> bool {
        self.is_opaque && matches!(column.ty.base(), Type::Date32 | Type::DateTime64(..))
    }

    fn shifts(&self, column: &Column) -> bool {
        let follows_session = self.table.fault_conditions.has_own_zone
            && self.lacks(Feature::KeysInTheirOwnZone)
            && matches!(column.ty.base(), Type::DateTime(None) | Type::DateTime64(_, None));
        let depends_on_zone = |part: &Expression| part.mentions(column.name()) && !only_calls(part, &KEEP_THEIR_ZONE);
        follows_session && (self.is_opaque || self.structure.indexed().any(depends_on_zone))
    }

    /// Whether a comparison gets the wrong key. A wrapped key still finds equal times, if they wrap alike for this user.
    pub(super) fn misplaces_time(&self, column: &Column, is_order: bool) -> bool {
        self.shifts(column) || ((is_order || self.table.fault_conditions.has_own_overflow) && self.wraps(column))
    }

    /// Terms on bare columns that every row of `filter` passes, and that no key is misled by.
    pub(super) fn safe_bounds(&self, filter: &Condition) -> Vec<Sql> {
        match self.widened(filter) {
            Condition::Constant(_) => Vec::new(),
            bounds => Sql::into_terms(bounds.into()),
        }
    }

    fn widened(&self, condition: &Condition) -> Condition {
        if let Condition::Any(choices) = condition {
            return Condition::any(choices.iter().map(|choice| self.widened(choice)));
        }
        let terms = condition.terms();
        Condition::all(terms.iter().map(|term| match term {
            Condition::Within(value, own) => {
                self.safe_range(value, Condition::narrowed(value, own, terms)).unwrap_or(Condition::Constant(true))
            }
            Condition::Any(_) => self.widened(term),
            _ => Condition::Constant(true),
        }))
    }

    /// `None` if the column needs no bounds, or has none that are safe.
    fn safe_range(&self, value: &Value, wanted: Range<i256>) -> Option<Condition> {
        let column = self.table.stored(&value.sql).filter(|column| self.misleads_filters(column))?;
        if self.is_dated_by_a_key(column) {
            return self.range_of_seconds(value, column, wanted);
        }
        let day = ticks_in_a_day(&value.ty)?;
        let revives_rows = self.revives_rows(column);
        if self.descends_after_the_first(column) || (revives_rows && !self.has_close_versions(column)) {
            return None;
        }
        let spare = day * i256::from(SPARE_DAYS * (i64::from(revives_rows) + i64::from(self.shifts(column))));
        let range = wanted.start - spare..wanted.end + spare;
        let safe = day * i256::from(SAFE_DAYS.start)..day * i256::from(SAFE_DAYS.end);
        let (is_early, is_late) = (range.start < safe.start, range.end > safe.end);
        if !self.wraps(column) || !(is_early || is_late) {
            return Some(Condition::within(value, range));
        }
        let mut keys = self.structure.sorting_key.iter().chain(&self.structure.indexes);
        let serves_a_key = self.is_opaque || revives_rows || keys.any(|part| wraps_in(part, column));
        if !serves_a_key || self.rows.is_some_and(|rows| rows <= FEW_ROWS) {
            return None;
        }
        let start = if is_early { i256::MIN } else { range.start.min(safe.end) };
        let end = if is_late { i256::MAX } else { range.end.max(safe.start) };
        let wrapped = match self.has_rows_outside(value, column, &safe) {
            Some(probe) => probe.into(),
            None if is_early => Condition::within(value, day * i256::from(FIRST_WRAPPED_DAY)..i256::MAX),
            None => Condition::NEVER,
        };
        Some(Condition::within(value, start..end).or(wrapped))
    }

    /// A subquery that reads no rows, because each part knows the least and the greatest of its partition's columns.
    fn has_rows_outside(&self, value: &Value, column: &Column, safe: &Range<i256>) -> Option<Sql> {
        if self.is_opaque || !self.structure.partition_key.iter().any(|part| part.mentions(column.name())) {
            return None;
        }
        let outside = Condition::within(value, i256::MIN..safe.start).or(Condition::within(value, safe.end..i256::MAX));
        let probe = Query {
            items: vec![(to("UInt8", 1), format!("{}outside", self.table.prefix))],
            from: self.table.source_as_stored(),
            filter: Some(Sql::from(outside).rewritten(&mut |sql| self.faithful_comparison(sql))),
            limit: Some(1),
            prefix: self.table.prefix.clone(),
            ..Query::default()
        };
        Some(call!("ifNull", probe, 0))
    }
}

fn only_calls(part: &Expression, functions: &[&str]) -> bool {
    part.functions.iter().all(|function| functions.contains(&function.as_str()))
}

fn wraps_in(part: &Expression, column: &Column) -> bool {
    part.mentions(column.name())
        && match column.ty.base() {
            Type::Date => part.functions.iter().any(|function| TO_SECONDS.contains(&function.as_str())),
            ty => can_wrap(ty) && !only_calls(part, &NEVER_WRAP),
        }
}

/// The same time, under a function that the indexes of the bare column see through.
pub(super) fn past_keys(column: &Sql, ty: &Type) -> Sql {
    match ty.base() {
        Type::Date | Type::Date32 => to("Date32", column),
        _ => call!("toTimeZone", column, "UTC"),
    }
}

fn ticks_in_a_day(ty: &Type) -> Option<i256> {
    match ty {
        Type::Date | Type::Date32 => Some(i256::ONE),
        Type::DateTime(_) | Type::DateTime64(..) => Some(ticks::power_of_ten(ty.scale()) * i256::from(86_400)),
        _ => None,
    }
}
