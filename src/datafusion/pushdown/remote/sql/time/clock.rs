//! A time zone's offsets from UTC.
//!
//! The server's zone tables may be of another release than DataFusion's, and go on for longer. So a query carries the
//! part of DataFusion's table that its values can reach, and asks the server for arithmetic only.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use arrow::array::timezone::Tz;
use chrono::{DateTime, Offset, TimeZone};

use super::super::tree::{Comparison, Sql, call, choose, to};
use super::super::value::discrete::is_utc;

pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 24 * HOUR;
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

/// All times are seconds since 1970, in UTC or on the wall.
pub(crate) struct Clock {
    first_offset: i64,
    changes: Vec<Change>,
}

impl Clock {
    /// Valid for these `instants`.
    pub(crate) fn new(zone: Option<&str>, instants: RangeInclusive<i64>) -> Option<Self> {
        let Some(zone) = zone.filter(|_| !is_utc(zone)) else {
            return Some(Self { first_offset: 0, changes: Vec::new() });
        };
        let rules: Tz = zone.parse().ok()?;
        let since = (*instants.start()).clamp(LISTED_DAYS.start() * DAY, LISTED_DAYS.end() * DAY);
        let is_reached = |change: &&Change| change.at > since && change.at <= *instants.end();
        Some(Self {
            first_offset: offset_at(rules, since),
            changes: changes(zone, rules).iter().filter(is_reached).copied().collect(),
        })
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.changes.is_empty()
    }

    pub(crate) fn wall_at(&self, instant: i64) -> i64 {
        instant
            + self.changes.iter().rfind(|change| change.at <= instant).map_or(self.first_offset, |change| change.after)
    }

    /// How far the clocks are set back at most, by the changes that lie no further than that from `instant`.
    ///
    /// Where this is zero, each later instant has a later time on the wall, and each earlier one an earlier time.
    pub(crate) fn setback_near(&self, instant: i64) -> i64 {
        let setbacks = self.changes.iter().map(|change| (change.at, change.before - change.after));
        setbacks
            .filter(|(at, setback)| at.abs_diff(instant) <= setback.unsigned_abs() + 1)
            .map(|(_, setback)| setback)
            .fold(0, i64::max)
    }

    pub(crate) fn wall(&self, instant: &Sql) -> Sql {
        if self.is_fixed() && self.first_offset == 0 { instant.clone() } else { instant + self.offset(instant) }
    }

    /// The instant of `wall`, a multiple of `step` that the wall time of `origin` was truncated to.
    ///
    /// A time that the clocks repeat takes the offset of `origin` if it can, and otherwise the later one. A time that
    /// they skip takes the offset from before.
    pub(crate) fn instant(&self, wall: &Sql, step: i64, origin: &Sql) -> Sql {
        if self.is_fixed() && self.first_offset == 0 {
            return wall.clone();
        }
        let later = wall - self.lookup(wall, |change| change.at + change.after);
        let repeats_a_step = |change: &Change| {
            let (start, end) = (change.at + change.after, change.at + change.before);
            start + (-start).rem_euclid(step) < end
        };
        if !self.changes.iter().any(repeats_a_step) {
            return later;
        }
        let offset = self.offset(origin);
        let same = wall - &offset;
        choose(self.offset(&same).is(Comparison::Eq, offset), same, later)
    }

    /// Whether the clocks only ever change from one whole hour to another.
    pub(crate) fn keeps_hours(&self) -> bool {
        self.changes
            .iter()
            .all(|change| (change.at + change.before) % HOUR == 0 && (change.at + change.after) % HOUR == 0)
    }

    pub(crate) fn keeps_minutes(&self) -> bool {
        self.changes.iter().map(|change| change.after).chain([self.first_offset]).all(|offset| offset % 60 == 0)
    }

    pub(crate) fn offset(&self, instant: &Sql) -> Sql {
        self.lookup(instant, |change| change.at)
    }

    fn lookup(&self, time: &Sql, start: impl Fn(&Change) -> i64) -> Sql {
        if self.is_fixed() {
            return to("Int64", self.first_offset);
        }
        let (unit, bias) = (1_i64 << OFFSET_BITS, 1_i64 << (OFFSET_BITS - 1));
        let entry = |(time, offset): (i64, i64)| Sql::from(time * unit + (offset + bias));
        let changes = self.changes.iter().map(|change| (start(change), change.after));
        let table = Sql::array([(i64::MIN / unit, self.first_offset)].into_iter().chain(changes).map(entry));
        call!("bitAnd", call!("roundDown", time * unit + (unit - 1), table), to("Int64", unit - 1)) - bias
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
    // Nobody waits for the lock: after a `fork`, the thread that holds it may be gone.
    KNOWN.try_lock().ok().and_then(|known| known.get(zone).cloned()).unwrap_or_else(|| {
        let found: Arc<[Change]> = LISTED_DAYS.filter_map(change_on).collect();
        KNOWN.try_lock().iter_mut().for_each(|known| drop(known.insert(zone.to_owned(), found.clone())));
        found
    })
}

fn offset_at(rules: Tz, instant: i64) -> i64 {
    let utc = DateTime::from_timestamp(instant, 0).unwrap_or_default().naive_utc();
    rules.offset_from_utc_datetime(&utc).fix().local_minus_utc().into()
}
