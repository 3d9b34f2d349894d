//! Dates and times as text.

use chrono::{Datelike, NaiveDate};

use super::digits::write_padded;
use super::scalar::{SECONDS_PER_DAY, write_display};
use crate::Result;
use crate::bytes::Put;
use crate::error::error;
use crate::types::Zone;

#[derive(Clone, Copy)]
pub(crate) enum Notation {
    /// `2026-07-01 12:00:00`, as the server prints it.
    WallClock,
    /// `2026-07-01T12:00:00+02:00`
    Rfc3339,
    /// The first, or the second for a time that the clocks repeat, so that each reads back the same.
    Unambiguous,
}

/// The digits after a second's point.
#[derive(Clone, Copy)]
pub(crate) struct Fraction {
    stored: u32,
    /// Fewer than `stored` where Arrow has no such unit, as for DateTime64(2). Only zeros are ever left out.
    shown: u32,
}

impl Fraction {
    pub(crate) fn new(stored: u8, shown: u8) -> Self {
        Self { stored: stored.into(), shown: stored.min(shown).into() }
    }

    #[inline]
    fn per_second(self) -> u32 {
        10u32.pow(self.stored)
    }

    #[inline]
    fn write(self, ticks: u64, out: &mut Vec<u8>) {
        if self.stored == 0 {
            return;
        }
        let hidden = 10u64.pow(self.stored - self.shown);
        let (value, digits) =
            if ticks.is_multiple_of(hidden) { (ticks / hidden, self.shown) } else { (ticks, self.stored) };
        if digits > 0 {
            out.push(b'.');
            write_padded(value, digits as usize, out);
        }
    }
}

pub(crate) fn write_date(days: i64, out: &mut Vec<u8>) -> Result<()> {
    let date = i32::try_from(days).ok().and_then(NaiveDate::from_epoch_days);
    let date = date.ok_or_else(|| error!(Value, "{days} days since 1970 is no calendar date"))?;
    let Ok(year @ ..=9999) = u64::try_from(date.year()) else { return write_display(date, out) };
    write_padded(year, 4, out);
    write_pair(b'-', date.month().into(), out);
    write_pair(b'-', date.day().into(), out);
    Ok(())
}

/// `write_day` is [`write_date`], or something that remembers its text.
#[inline]
pub(crate) fn write_timestamp(
    ticks: i64,
    fraction: Fraction,
    zone: Option<&Zone>,
    notation: Notation,
    write_day: impl FnOnce(i64, &mut Vec<u8>) -> Result<()>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let per_second = i64::from(fraction.per_second());
    let seconds = ticks.div_euclid(per_second);
    let offset = zone.map_or(Ok(0), |zone| zone.offset(seconds))?;
    let is_rfc_3339 = match notation {
        Notation::WallClock => false,
        Notation::Rfc3339 => true,
        Notation::Unambiguous => zone.is_some_and(|zone| zone.repeats(seconds + offset)),
    };
    // RFC 3339 cannot say the offsets of local mean time.
    let offset = if is_rfc_3339 && offset % 60 != 0 { 0 } else { offset };
    write_day((seconds + offset).div_euclid(SECONDS_PER_DAY), out)?;
    out.push(if is_rfc_3339 { b'T' } else { b' ' });
    write_clock((seconds + offset).rem_euclid(SECONDS_PER_DAY).unsigned_abs(), out);
    fraction.write(ticks.rem_euclid(per_second).unsigned_abs(), out);
    if is_rfc_3339 && zone.is_some() {
        write_offset(offset, out);
    }
    Ok(())
}

fn write_offset(seconds: i64, out: &mut Vec<u8>) {
    if seconds == 0 {
        return out.push(b'Z');
    }
    write_pair(if seconds < 0 { b'-' } else { b'+' }, seconds.unsigned_abs() / 3600, out);
    write_pair(b':', seconds.unsigned_abs() / 60 % 60, out);
}

#[inline]
pub(crate) fn write_duration(ticks: i64, fraction: Fraction, out: &mut Vec<u8>) {
    if ticks < 0 {
        out.push(b'-');
    }
    let per_second = u64::from(fraction.per_second());
    write_clock(ticks.unsigned_abs() / per_second, out);
    fraction.write(ticks.unsigned_abs() % per_second, out);
}

#[inline]
fn write_clock(seconds: u64, out: &mut Vec<u8>) {
    let hours = seconds / 3600;
    if hours >= 100 {
        write_padded(hours / 100, 1, out);
    }
    let ([h1, h2], [m1, m2], [s1, s2]) = (pair(hours % 100), pair(seconds / 60 % 60), pair(seconds % 60));
    out.put(&[h1, h2, b':', m1, m2, b':', s1, s2]);
}

#[inline]
fn write_pair(separator: u8, below_100: u64, out: &mut Vec<u8>) {
    let [tens, ones] = pair(below_100);
    out.put(&[separator, tens, ones]);
}

#[inline]
fn pair(below_100: u64) -> [u8; 2] {
    [b'0' + below_100 as u8 / 10, b'0' + below_100 as u8 % 10]
}
