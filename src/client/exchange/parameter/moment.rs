//! Dates and times as parameters.

use chrono::{DateTime, NaiveDateTime, NaiveTime, Timelike};

use crate::Result;
use crate::error::{bail, error};
use crate::types::Type;
use crate::value::scalar::SECONDS_PER_DAY;

pub(super) const SECOND: i128 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clock {
    Utc,
    /// That of the placeholder's zone.
    Wall,
    /// As `Wall`, for a date without a time.
    Calendar,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Moment {
    /// Since 1970.
    pub nanoseconds: i128,
    pub clock: Clock,
}

impl Moment {
    pub(super) fn of_day(days: i32) -> Self {
        Self { nanoseconds: i128::from(i64::from(days) * SECONDS_PER_DAY) * SECOND, clock: Clock::Calendar }
    }

    pub(super) fn on_its_clock(self) -> Result<NaiveDateTime> {
        let seconds = i64::try_from(self.nanoseconds.div_euclid(SECOND)).unwrap_or(i64::MAX);
        let time = DateTime::from_timestamp(seconds, self.nanoseconds.rem_euclid(SECOND) as u32);
        Ok(time.ok_or_else(|| error!(Value, "a time lies outside the range of the calendar"))?.naive_utc())
    }

    /// The server would drop the digits that `ty` lacks. It reads no zone in a time's text, so an instant is a number.
    pub(super) fn text(self, ty: Option<&Type>) -> Result<String> {
        let time = self.on_its_clock()?;
        Ok(match (ty, self.clock) {
            (Some(ty @ (Type::DateTime(_) | Type::DateTime64(..))), _)
                if !time.nanosecond().is_multiple_of(10_u32.pow(9 - u32::from(ty.scale()))) =>
            {
                bail!(Value, "{ty} would lose digits of {time}; round it, or declare a finer DateTime64")
            }
            // The server takes a shorter number for a year.
            (Some(Type::DateTime(_)), Clock::Utc) => format!("{:010}", self.nanoseconds / SECOND),
            (Some(Type::DateTime64(..)), Clock::Utc) if (1 - SECOND..0).contains(&self.nanoseconds) => {
                bail!(Value, "the server misreads an instant in the last second of 1969; give it without a zone")
            }
            (Some(Type::DateTime64(..)), Clock::Utc) => {
                let (sign, size) = (if self.nanoseconds < 0 { "-" } else { "" }, self.nanoseconds.abs());
                format!("{sign}{:010}.{:09}", size / SECOND, size % SECOND)
            }
            (Some(ty @ (Type::Date | Type::Date32)), _)
                if self.clock == Clock::Utc || time.time() != NaiveTime::MIN =>
            {
                bail!(Value, "{ty} would lose the time of day or the zone of {time}")
            }
            (Some(Type::Date | Type::Date32), _) | (_, Clock::Calendar) => time.date().to_string(),
            (_, Clock::Wall) => time.to_string(),
            (_, Clock::Utc) => format!("{time}Z"),
        })
    }
}
