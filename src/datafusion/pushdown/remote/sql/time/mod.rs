//! Dates, timestamps and zones.

pub(super) mod calendar;
pub(super) mod clock;
pub(super) mod print;
