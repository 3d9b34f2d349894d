//! Dates in other forms than ISO 8601: `2026/7/1`, `1 Jul 2026`, `July 1, 2026 9:05 PM`, `13.07.2026`.

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, Month, NaiveDate, Timelike};

use super::{Misfit, Spelling};
use crate::Result;
use crate::error::bail;
use crate::value::time_parse::{Moment, Scanner};

impl Spelling {
    pub(crate) fn moment(&self, text: &str) -> Result<Moment, Misfit> {
        if let Some(moment) = self.date_format.as_deref().and_then(|format| by_format(text, format)) {
            return Ok(moment);
        }
        if let Some(moment) = Moment::read(text) {
            return Ok(moment);
        }
        let mut rest = Scanner(text);
        let date = self.other_date(&mut rest)?;
        let moment = rest.finish(date).ok_or(Misfit::Invalid)?;
        Ok(Moment { is_standard: false, ..moment })
    }

    /// Whether the text is a date with the month first, and whether it is one with the day first. They may differ.
    pub(crate) fn orders_of(&self, text: &str) -> [Option<NaiveDate>; 2] {
        let with = |day_first| Self { day_first: Some(day_first), ..self.clone() }.moment(text).ok();
        [false, true].map(|day_first| with(day_first).map(|moment| moment.date))
    }

    fn other_date(&self, rest: &mut Scanner<'_>) -> Result<NaiveDate, Misfit> {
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
        Err(_) if parsed.hour_mod_12().is_none() => Scanner(rest).finish(date)?,
        _ => return None,
    };
    Some(Moment { is_standard: false, ..moment })
}

/// Unix time in seconds, with any fraction, or in milliseconds. Other lengths of number could be anything.
pub(super) fn since_1970(text: &str) -> Option<(i64, i64)> {
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let number = i64::try_from(whole.parse::<u64>().ok()?).ok()?;
    let mut rest = Scanner(fraction);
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

impl Scanner<'_> {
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
}
