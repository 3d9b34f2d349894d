//! A time zone's offsets from UTC.
//!
//! The server's zone tables may be of another release than DataFusion's, and go on for longer. So a query carries
//! DataFusion's table, and asks the server for arithmetic only.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::timezone::Tz;
use chrono::{DateTime, Offset, TimeZone};

use super::discrete::is_utc;

pub(super) const HOUR: i64 = 3600;
pub(super) const DAY: i64 = 24 * HOUR;
/// From 1840 to 2100. DataFusion knows of no change of clocks outside these days.
const LISTED_DAYS: RangeInclusive<i64> = -47_482..=47_483;
/// A table entry is a time, followed by so many bits that hold the offset from then on.
const OFFSET_BITS: u32 = 18;

#[derive(Clone, Copy)]
struct Change {
    at: i64,
    before: i64,
    after: i64,
}

/// All times are SQL for seconds since 1970, in UTC or on the wall.
pub(super) struct Clock {
    first_offset: i64,
    changes: Vec<Change>,
}

impl Clock {
    /// Valid from the instant `since`.
    pub(super) fn new(zone: Option<&str>, since: i64) -> Option<Self> {
        let Some(zone) = zone.filter(|_| !is_utc(zone)) else {
            return Some(Self { first_offset: 0, changes: Vec::new() });
        };
        let rules: Tz = zone.parse().ok()?;
        let since = since.max(LISTED_DAYS.start() * DAY);
        let changes = changes(zone, rules).iter().filter(|change| change.at > since).copied().collect();
        Some(Self { first_offset: offset_at(rules, since), changes })
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.changes.is_empty()
    }

    pub(super) fn wall(&self, instant: &str) -> String {
        if self.is_fixed() && self.first_offset == 0 {
            return instant.to_owned();
        }
        format!("({instant} + {})", self.offset(instant))
    }

    /// The instant of `wall`, a multiple of `step` that the wall time of `origin` was truncated to.
    ///
    /// A time that the clocks repeat takes the offset of `origin` if it can, and otherwise the later one. A time that
    /// they skip takes the offset from before.
    pub(super) fn instant(&self, wall: &str, step: i64, origin: &str) -> String {
        let later = format!("({wall} - {})", self.lookup(wall, |change| change.at + change.after));
        let repeats_a_step = |change: &Change| {
            let (start, end) = (change.at + change.after, change.at + change.before);
            start + (-start).rem_euclid(step) < end
        };
        if !self.changes.iter().any(repeats_a_step) {
            return later;
        }
        let offset = self.offset(origin);
        let same = format!("({wall} - {offset})");
        format!("if({} = {offset}, {same}, {later})", self.offset(&same))
    }

    /// Whether the clocks only ever change from one whole hour to another.
    pub(super) fn keeps_hours(&self) -> bool {
        self.changes
            .iter()
            .all(|change| (change.at + change.before) % HOUR == 0 && (change.at + change.after) % HOUR == 0)
    }

    fn offset(&self, instant: &str) -> String {
        self.lookup(instant, |change| change.at)
    }

    fn lookup(&self, time: &str, start: impl Fn(&Change) -> i64) -> String {
        if self.is_fixed() {
            return format!("toInt64({})", self.first_offset);
        }
        let (unit, bias) = (1_i64 << OFFSET_BITS, 1_i64 << (OFFSET_BITS - 1));
        let entry = |time: i64, offset: i64| (time * unit + (offset + bias)).to_string();
        let first = entry(i64::MIN / unit, self.first_offset);
        let entries: Vec<_> = self.changes.iter().map(|change| entry(start(change), change.after)).collect();
        let (mask, entries) = (unit - 1, entries.join(","));
        format!("(bitAnd(roundDown({time} * {unit} + {mask}, [{first},{entries}]), toInt64({mask})) - {bias})")
    }
}

/// The rules only answer for one instant, so their changes are searched for, once per zone.
fn changes(zone: &str, rules: Tz) -> Arc<[Change]> {
    static KNOWN: Mutex<BTreeMap<String, Arc<[Change]>>> = Mutex::new(BTreeMap::new());
    let change_on = |day: i64| {
        let (mut low, mut high) = (day * DAY, (day + 1) * DAY);
        let (before, after) = (offset_at(rules, low), offset_at(rules, high));
        while before != after && high - low > 1 {
            let middle = low.midpoint(high);
            *(if offset_at(rules, middle) == before { &mut low } else { &mut high }) = middle;
        }
        (before != after).then_some(Change { at: high, before, after })
    };
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry(zone.to_owned()).or_insert_with(|| LISTED_DAYS.filter_map(change_on).collect()).clone()
}

fn offset_at(rules: Tz, instant: i64) -> i64 {
    let utc = DateTime::from_timestamp(instant, 0).unwrap_or_default().naive_utc();
    rules.offset_from_utc_datetime(&utc).fix().local_minus_utc().into()
}
