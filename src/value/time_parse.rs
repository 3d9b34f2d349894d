//! Dates as in ISO 8601, times of day and offsets, from text.

use chrono::{NaiveDate, NaiveTime, Timelike};

use crate::types::Zone;

/// The `2026-07-01` that `text` starts with, and what follows it.
#[inline]
pub(crate) fn read_date(text: &[u8]) -> Option<(NaiveDate, &[u8])> {
    let (&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2], rest) = text.split_first_chunk()? else { return None };
    let year = pair(y1, y2)? * 100 + pair(y3, y4)?;
    Some((NaiveDate::from_ymd_opt(year as i32, pair(m1, m2)?, pair(d1, d2)?)?, rest))
}

/// The `12:00:00` that `text` starts with, and what follows it.
#[inline]
pub(crate) fn read_whole_seconds(text: &[u8]) -> Option<(NaiveTime, &[u8])> {
    let (&[h1, h2, b':', m1, m2, b':', s1, s2], rest) = text.split_first_chunk()? else { return None };
    Some((NaiveTime::from_hms_opt(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?)?, rest))
}

#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens * 10 + ones))
}

/// `-100:00:01.5` as seconds and nanoseconds, which have one sign. Unless `is_strict`, also `9:05` or `9:05 PM`.
pub(super) fn read_duration(text: &str, is_strict: bool) -> Option<(i64, i64)> {
    let mut rest = Scanner(text);
    let sign = if rest.eat('-') { -1 } else { 1 };
    let clock = rest.clock().filter(|clock| rest.0.is_empty() && (clock.is_standard || !is_strict))?;
    Some((sign * i64::from(clock.seconds), sign * i64::from(clock.nanoseconds)))
}

/// A date, with a time of day and an offset if the text has them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub date: NaiveDate,
    pub time: NaiveTime,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    /// The digits after the second's point, or `None` without a time of day.
    pub scale: Option<u8>,
    /// Whether it is spelt as in RFC 3339, or as a date alone in that form.
    pub is_standard: bool,
}

impl Moment {
    /// Reads a date as in ISO 8601, and whatever time of day follows it.
    pub(crate) fn read(text: &str) -> Option<Self> {
        let (date, rest) = read_date(text.as_bytes())?;
        Scanner(&text[text.len() - rest.len()..]).finish(date)
    }

    /// Seconds and nanoseconds. `None` for a time that the clocks of `zone` skip or repeat.
    pub(crate) fn since_1970(&self, zone: &Zone) -> Option<(i64, i64)> {
        let local = self.date.and_time(self.time);
        let seconds = match self.offset {
            Some(offset) => local.and_utc().timestamp() - i64::from(offset),
            None => zone.instant(local).ok()?,
        };
        Some((seconds, self.time.nanosecond().into()))
    }
}

struct Clock {
    seconds: u32,
    nanoseconds: u32,
    scale: u8,
    is_standard: bool,
}

/// The text that is still to be read.
pub(super) struct Scanner<'a>(pub &'a str);

impl<'a> Scanner<'a> {
    fn eat(&mut self, wanted: char) -> bool {
        self.0.strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }

    pub(super) fn take(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.bytes().take_while(belongs).count());
        taken
    }

    pub(super) fn number(&mut self) -> Option<(u32, usize)> {
        let digits = self.take(u8::is_ascii_digit);
        Some((digits.parse().ok()?, digits.len()))
    }

    /// Nanoseconds, and the count of digits. Further digits than nine must be zeros.
    pub(super) fn fraction(&mut self) -> Option<(u32, u8)> {
        if !self.eat('.') && !self.eat(',') {
            return Some((0, 0));
        }
        let digits = self.take(u8::is_ascii_digit);
        let (kept, beyond) = digits.split_at(digits.len().min(9));
        let nanoseconds = kept.parse::<u32>().ok()? * 10_u32.pow(9 - kept.len() as u32);
        beyond.bytes().all(|digit| digit == b'0').then_some((nanoseconds, kept.len() as u8))
    }

    fn clock(&mut self) -> Option<Clock> {
        let sixty = |rest: &mut Self| rest.number().filter(|(number, digits)| *number < 60 && *digits == 2);
        let (mut hours, hour_digits) = self.number().filter(|(_, digits)| *digits <= 5)?;
        let (minutes, _) = self.eat(':').then(|| sixty(self))??;
        let has_seconds = self.eat(':');
        let (seconds, (nanoseconds, scale)) =
            if has_seconds { (sixty(self)?.0, self.fraction()?) } else { (0, (0, 0)) };
        let after = self.0.trim_start();
        let half =
            ["am", "pm"].iter().position(|half| after.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(half)));
        if let Some(half) = half {
            (self.0, hours) = (&after[2..], (1..=12).contains(&hours).then_some(hours % 12 + 12 * half as u32)?);
        }
        let is_standard = (hour_digits == 2 || hours >= 100) && has_seconds && half.is_none();
        Some(Clock { seconds: hours * 3600 + minutes * 60 + seconds, nanoseconds, scale, is_standard })
    }

    /// `Z`, `UTC`, `+02:00`, `+0200`, `+02` or `GMT+2`, which end the text.
    fn offset(&mut self) -> Option<i32> {
        self.eat(' ');
        let word = self.take(u8::is_ascii_alphabetic);
        ["", "z", "utc", "gmt"].iter().find(|known| known.eq_ignore_ascii_case(word))?;
        if self.0.is_empty() {
            return (!word.is_empty()).then_some(0);
        }
        let sign = if self.eat('-') { -1 } else { self.eat('+').then_some(1)? };
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, ..=2) if self.eat(':') => (hours, self.number()?.0),
            (hours, ..=2) => (hours, 0),
            _ => return None,
        };
        (self.0.is_empty() && hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60) as i32)
    }

    /// Reads what follows a date.
    pub(super) fn finish(mut self, date: NaiveDate) -> Option<Moment> {
        if self.0.is_empty() {
            return Some(Moment { date, time: NaiveTime::MIN, offset: None, scale: None, is_standard: true });
        }
        let gap = self.take(|byte| b"Tt, ".contains(byte));
        let Clock { seconds, nanoseconds, scale, is_standard } = self.clock().filter(|_| !gap.is_empty())?;
        let time = NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanoseconds)?;
        let offset = if self.0.is_empty() { None } else { Some(self.offset()?) };
        Some(Moment { date, time, offset, scale: Some(scale), is_standard: is_standard && gap.len() == 1 })
    }
}
