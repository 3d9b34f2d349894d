//! Dates and times: `2026-07-01T12:00:00+02:00`, `2026/7/1`, `1 Jul 2026`, `July 1, 2026 9:05 PM`, `13.07.2026`.

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, Month, NaiveDate, NaiveTime, Timelike};

use super::{Misfit, Spelling};
use crate::Result;
use crate::error::bail;
use crate::types::Zone;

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

impl Spelling {
    pub(crate) fn moment(&self, text: &str) -> Result<Moment, Misfit> {
        if let Some(moment) = self.date_format.as_deref().and_then(|format| by_format(text, format)) {
            return Ok(moment);
        }
        let mut rest = Rest(text);
        let standard = rest.standard_date();
        let date = match standard {
            Some(date) => date.ok_or(Misfit::Invalid)?,
            None => self.other_date(&mut rest)?,
        };
        let mut moment = rest.finish(date).ok_or(Misfit::Invalid)?;
        moment.is_standard &= standard.is_some();
        Ok(moment)
    }

    /// Whether the text is a date with the month first, and whether it is one with the day first. They may differ.
    pub(crate) fn orders_of(&self, text: &str) -> [Option<NaiveDate>; 2] {
        let with = |day_first| Self { day_first: Some(day_first), ..self.clone() }.moment(text).ok();
        [false, true].map(|day_first| with(day_first).map(|moment| moment.date))
    }

    fn other_date(&self, rest: &mut Rest<'_>) -> Result<NaiveDate, Misfit> {
        use Part::{Name, Number};
        let invalid = Misfit::Invalid;
        let first = rest.part().ok_or(invalid)?;
        if let Number(compact, 8) = first
            && !self.lossless
        {
            return NaiveDate::from_ymd_opt(compact as i32 / 10_000, compact / 100 % 100, compact % 100).ok_or(invalid);
        }
        let (separator, second) = (rest.separator().ok_or(invalid)?, rest.part().ok_or(invalid)?);
        let third = rest.separator().and_then(|_| rest.part()).ok_or(invalid)?;
        let date = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day);
        match (first, second, third) {
            (Number(year, 4), Number(month, ..=2) | Name(month), Number(day, ..=2))
            | (Number(day, ..=2), Name(month), Number(year, 4))
            | (Name(month), Number(day, ..=2), Number(year, 4)) => date(year, month, day).ok_or(invalid),
            (Number(a, ..=2), Number(b, ..=2), Number(year, 4)) if separator != ' ' => {
                // Nobody who writes dots puts the month first.
                match (self.day_first.or((separator == '.').then_some(true)), date(year, a, b), date(year, b, a)) {
                    (_, None, None) => Err(invalid),
                    (Some(false), Some(date), _) | (Some(true), _, Some(date)) => Ok(date),
                    (None, Some(date), None) | (None, None, Some(date)) => Ok(date),
                    (None, Some(date), Some(_)) if a == b => Ok(date),
                    _ => Err(Misfit::DateOrder),
                }
            }
            // A year of two digits has neither a known place nor a century.
            (Number(_, ..=2) | Name(_), Number(_, ..=2) | Name(_), Number(_, ..=2)) if !self.lossless => {
                Err(Misfit::DateOrder)
            }
            _ => Err(invalid),
        }
    }
}

/// `strftime`'s notation, from that or from a spreadsheet's `DD/MM/YYYY`.
pub(crate) fn date_pattern(format: &str) -> Result<String> {
    let words = [("YYYY", "%Y"), ("YY", "%y"), ("MMMM", "%B"), ("MMM", "%b"), ("MM", "%m"), ("DD", "%d")];
    let pattern = match format.contains('%') {
        true => format.to_owned(),
        false => words.iter().fold(format.to_uppercase(), |pattern, (word, item)| pattern.replace(word, item)),
    };
    if !pattern.contains('%') || StrftimeItems::new(&pattern).any(|item| item == Item::Error) {
        bail!(Usage, "`{format}` is no pattern"; "<date_format> takes one such as %d/%m/%Y or DD/MM/YYYY");
    }
    Ok(pattern)
}

/// A pattern for the date alone leaves the time of day to the usual rules.
fn by_format(text: &str, format: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    // `%Y` would take the 26 of 01/07/26 for a year of the first century.
    let date = parsed.to_naive_date().ok().filter(|date| date.year() >= 100)?;
    let moment = match parsed.to_naive_time() {
        Ok(time) if rest.is_empty() => {
            let scale = (0..9).find(|scale| time.nanosecond().is_multiple_of(10_u32.pow(9 - scale))).unwrap_or(9);
            Moment { date, time, offset: parsed.offset(), scale: Some(scale as u8), is_standard: false }
        }
        Err(_) if parsed.hour_mod_12().is_none() => Rest(rest).finish(date)?,
        _ => return None,
    };
    Some(Moment { is_standard: false, ..moment })
}

/// `-100:00:01.5`, `9:05` or `9:05 PM` as seconds and nanoseconds, which have one sign.
pub(super) fn duration(text: &str) -> Option<(i64, i64)> {
    let mut rest = Rest(text);
    let sign = if rest.eat('-') { -1 } else { 1 };
    let clock = rest.clock().filter(|_| rest.0.is_empty())?;
    Some((sign * i64::from(clock.seconds), sign * i64::from(clock.nanoseconds)))
}

/// Unix time in seconds, with any fraction, or in milliseconds. Other lengths of number could be anything.
pub(super) fn since_1970(text: &str) -> Option<(i64, i64)> {
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let number = i64::try_from(whole.parse::<u64>().ok()?).ok()?;
    let mut rest = Rest(fraction);
    let (nanoseconds, _) = rest.fraction().filter(|_| rest.0.is_empty())?;
    match whole.len() {
        _ if number == 0 => Some((0, nanoseconds.into())),
        9 | 10 => Some((number, nanoseconds.into())),
        13 if fraction.is_empty() => Some((number / 1000, number % 1000 * 1_000_000)),
        _ => None,
    }
}

#[derive(Clone, Copy)]
enum Part {
    /// With the count of its digits.
    Number(u32, usize),
    /// A month, counted from 1.
    Name(u32),
}

struct Clock {
    seconds: u32,
    nanoseconds: u32,
    scale: u8,
    is_standard: bool,
}

/// The text that is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn eat(&mut self, wanted: char) -> bool {
        self.0.strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.bytes().take_while(belongs).count());
        taken
    }

    fn number(&mut self) -> Option<(u32, usize)> {
        let digits = self.take(u8::is_ascii_digit);
        Some((digits.parse().ok()?, digits.len()))
    }

    /// `None` if the text does not begin like `2026-07-01`, and `Some(None)` for a day that does not exist.
    fn standard_date(&mut self) -> Option<Option<NaiveDate>> {
        let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = *self.0.as_bytes().first_chunk()? else { return None };
        let digits = [y1, y2, y3, y4, m1, m2, d1, d2].map(|byte| u32::from(byte.wrapping_sub(b'0')));
        let pair = |at: usize| digits[at] * 10 + digits[at + 1];
        digits.iter().all(|digit| *digit < 10).then(|| {
            self.0 = &self.0[10..];
            NaiveDate::from_ymd_opt((pair(0) * 100 + pair(2)) as i32, pair(4), pair(6))
        })
    }

    fn part(&mut self) -> Option<Part> {
        if let word @ [_, ..] = self.take(u8::is_ascii_alphabetic).as_bytes() {
            let word = str::from_utf8(if word.eq_ignore_ascii_case(b"sept") { &word[..3] } else { word }).ok()?;
            return Some(Part::Name(word.parse::<Month>().ok()?.number_from_month()));
        }
        let (number, digits) = self.number()?;
        self.0 = ["st", "nd", "rd", "th"].iter().find_map(|suffix| self.0.strip_prefix(suffix)).unwrap_or(self.0);
        Some(Part::Number(number, digits))
    }

    fn separator(&mut self) -> Option<char> {
        self.take(|byte| b"-/., ".contains(byte)).chars().next()
    }

    /// Nanoseconds, and the count of digits. Further digits than nine must be zeros.
    fn fraction(&mut self) -> Option<(u32, u8)> {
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
        let is_standard = hour_digits == 2 && has_seconds && half.is_none();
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
    fn finish(mut self, date: NaiveDate) -> Option<Moment> {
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
