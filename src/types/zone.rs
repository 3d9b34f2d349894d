//! Time zones, under ClickHouse's names and Arrow's.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeZone};

use crate::Result;
use crate::error::{bail, error};

const FIXED_PREFIX: &str = "Fixed/UTC";
/// The zone tables list no change of clocks after this year.
const LAST_LISTED_YEAR: i32 = 2099;

#[derive(Clone, Debug)]
pub(crate) struct Zone {
    name: Arc<str>,
    rules: Option<Tz>,
    /// Spares the look-up in the zone's tables.
    is_utc: bool,
}

impl Zone {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), rules: arrow_name(name).parse().ok(), is_utc: name == "UTC" }
    }

    pub(crate) fn utc() -> Self {
        Self::new("UTC")
    }

    pub(crate) fn from_arrow(name: &str) -> Self {
        let Some(sign) = name.chars().next().filter(|c| matches!(c, '+' | '-')) else {
            return Self::new(Self::standard_name(name));
        };
        let digits: String = name.chars().filter(char::is_ascii_digit).chain("0000".chars()).collect();
        match (&digits[..2], &digits[2..4]) {
            ("00", "00") => Self::utc(),
            (hours, minutes) => Self::new(&format!("{FIXED_PREFIX}{sign}{hours}:{minutes}:00")),
        }
    }

    /// Some writers spell UTC in ways that neither Arrow's tables nor the server's have.
    pub(crate) fn standard_name(name: &str) -> &str {
        let is_utc = name.parse::<Tz>().is_err()
            && ["utc", "z", "gmt", "etc/utc"].iter().any(|utc| utc.eq_ignore_ascii_case(name));
        if is_utc { "UTC" } else { name }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn arrow_name(&self) -> &str {
        arrow_name(&self.name)
    }

    /// The wall clock at `seconds` since 1970 UTC.
    pub(crate) fn wall_clock(&self, seconds: i64) -> Result<NaiveDateTime> {
        let out_of_range = || error!(Value, "{seconds} seconds since 1970 is no calendar date");
        let utc = DateTime::from_timestamp(seconds, 0).ok_or_else(out_of_range)?.naive_utc();
        if self.is_utc {
            return Ok(utc);
        }
        let offset = self.rules()?.offset_from_utc_datetime(&in_listed_year(utc)).fix();
        utc.checked_add_offset(offset).ok_or_else(out_of_range)
    }

    /// The seconds that the wall clock is ahead of UTC.
    #[inline]
    pub(crate) fn offset(&self, seconds: i64) -> Result<i64> {
        if self.is_utc { Ok(0) } else { Ok(self.wall_clock(seconds)?.and_utc().timestamp() - seconds) }
    }

    /// Whether the wall clock passes twice through this time, given as its seconds since 1970.
    #[inline]
    pub(crate) fn repeats(&self, local: i64) -> bool {
        !self.is_utc && DateTime::from_timestamp(local, 0).is_some_and(|time| self.instant(time.naive_utc()).is_err())
    }

    /// The seconds since 1970 UTC at which the wall clock shows `local`.
    pub(crate) fn instant(&self, local: NaiveDateTime) -> Result<i64> {
        if self.is_utc {
            return Ok(local.and_utc().timestamp());
        }
        match self.rules()?.offset_from_local_datetime(&in_listed_year(local)).single() {
            Some(offset) => Ok(local.and_utc().timestamp() - i64::from(offset.fix().local_minus_utc())),
            None => bail!(Value, "the clocks of {} skip or repeat {local}", self.name),
        }
    }

    fn rules(&self) -> Result<&Tz> {
        self.rules.as_ref().ok_or_else(|| error!(Unsupported, "the time zone {} is unknown", self.name))
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

fn arrow_name(name: &str) -> &str {
    match name.strip_prefix(FIXED_PREFIX) {
        // Arrow's offsets have no seconds. The instants are the same in any zone.
        Some(offset) => offset.strip_suffix(":00").unwrap_or("UTC"),
        None => name,
    }
}

/// Moves a late date to a listed year with the same calendar, where the same rules apply.
fn in_listed_year(time: NaiveDateTime) -> NaiveDateTime {
    let calendar = |year| NaiveDate::from_yo_opt(year, 1).map(|day| (day.weekday(), day.leap_year()));
    if time.year() <= LAST_LISTED_YEAR {
        return time;
    }
    let twin = (0..28).map(|back| LAST_LISTED_YEAR - back).find(|year| calendar(*year) == calendar(time.year()));
    twin.and_then(|year| time.with_year(year)).unwrap_or(time)
}
