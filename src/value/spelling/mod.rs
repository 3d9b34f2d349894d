//! Scalars as people and spreadsheets write them. A value is read exactly or refused, and never guessed.

mod number;
mod time;

use std::sync::Arc;

use arrow::datatypes::i256;
use chrono::NaiveTime;

pub(crate) use self::number::{is_exact_float, may_be_code};
pub(crate) use self::time::date_pattern;
use super::scalar::{WIDE_DATES, bounds, parse_decimal, parse_text, to_ticks};
use super::time_parse::{Moment, read_duration};
use super::wide::{Numeral, is_wide};
use crate::bytes::Put;
use crate::error::error;
use crate::types::{Type, Zone};
use crate::{Error, Result};

pub(crate) const TRUNCATE_ADVICE: &str = "<truncate_time=true> drops them";

/// What stands for a missing value where the column is not text.
const NULL_WORDS: [&str; 6] = ["null", "na", "n/a", "#n/a", "none", "nat"];
const TRUE_WORDS: [&str; 6] = ["true", "1", "t", "yes", "y", "on"];
const FALSE_WORDS: [&str; 6] = ["false", "0", "f", "no", "n", "off"];

/// The conventions of one file. What is `None` is unknown, and a value that depends on it is refused.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spelling {
    pub decimal_comma: Option<bool>,
    pub day_first: Option<bool>,
    /// In `strftime`'s notation.
    pub date_format: Option<Arc<str>>,
    /// Whether the types were inferred, so that only text which loses nothing is a value: `007` is then no number.
    pub lossless: bool,
    /// Whether fractions of a second that a column cannot hold are dropped.
    pub truncate_time: bool,
}

/// Why some text is no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Misfit {
    Invalid,
    /// It would be one with another decimal mark, or is one with either.
    DecimalMark,
    /// It may be a date, in an order that is not known.
    DateOrder,
    LosesDigits,
    OutOfRange,
    /// The zone's clocks skip or repeat it.
    WallClock,
}

impl Misfit {
    pub(crate) fn error(self, text: &str, ty: &Type) -> Error {
        let text = format!("{:?}", format!("{text:.60}"));
        match self {
            Self::Invalid => error!(Value, "{text} is not a value of {ty:.200}"),
            Self::DecimalMark => error!(
                Value,
                "{text} depends on the decimal mark to be a value of {ty}";
                "say which it is with <decimal_comma>"
            ),
            Self::DateOrder => error!(
                Value,
                "{text} depends on the order of its parts to be a value of {ty}";
                "give it with <date_format>, such as %d/%m/%Y"
            ),
            Self::LosesDigits
                if matches!(ty, Type::DateTime(_) | Type::DateTime64(..) | Type::Time | Type::Time64(_)) =>
            {
                error!(Value, "{text} would lose digits in {ty}"; TRUNCATE_ADVICE)
            }
            Self::LosesDigits => error!(Value, "{text} would lose digits in {ty}"),
            Self::OutOfRange => error!(Value, "{text} lies outside the range of {ty}"),
            Self::WallClock => {
                error!(Value, "{text} is a time that the clocks of its zone skip or repeat; add its offset")
            }
        }
    }
}

impl Spelling {
    pub(crate) fn is_null_word(&self, text: &[u8]) -> bool {
        !self.lossless && text.len() <= 4 && NULL_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text))
    }

    pub(crate) fn boolean(&self, text: &str) -> Option<bool> {
        let is_among = |words: &[&str]| {
            words.iter().take(if self.lossless { 1 } else { words.len() }).any(|word| word.eq_ignore_ascii_case(text))
        };
        is_among(&TRUE_WORDS).then_some(true).or(is_among(&FALSE_WORDS).then_some(false))
    }

    /// Appends the `ty.width()` bytes of the value.
    pub(crate) fn parse(&self, ty: &Type, text: &str, session: &Zone, out: &mut impl Put) -> Result<(), Misfit> {
        let strictly = |text: &str, out: &mut _| parse_text(ty, text, session, out).map_err(|_| Misfit::Invalid);
        let trimmed = text.trim();
        let whole = match ty {
            Type::Bool => i256::from(i8::from(self.boolean(trimmed).ok_or(Misfit::Invalid)?)),
            Type::BFloat16 | Type::Float32 | Type::Float64 => {
                let number = self.number(trimmed)?;
                if self.lossless && !number.is_special && !is_exact_float(&number.text) {
                    return Err(Misfit::LosesDigits);
                }
                return strictly(&number.text, out).map_err(|_| Misfit::OutOfRange);
            }
            _ if is_wide(ty) => {
                out.put(&self.scaled(ty, trimmed, |plain| Numeral::read(plain)?.stored(ty))?);
                return Ok(());
            }
            Type::Int { .. } | Type::Decimal { .. } | Type::Interval(_) => {
                self.scaled(ty, trimmed, |plain| parse_decimal(plain, ty.scale()))?
            }
            Type::Date | Type::Date32 => self.days(trimmed)?.into(),
            Type::DateTime(_) | Type::DateTime64(..) => self.instant(ty, trimmed, session)?,
            Type::Time | Type::Time64(_) => {
                let (seconds, nanoseconds) = read_duration(trimmed, false).ok_or(Misfit::Invalid)?;
                self.ticks(ty, seconds, nanoseconds)?
            }
            Type::Enum { bytes, labels } => {
                let by_number = || labels.iter().find(|(_, number)| trimmed.parse() == Ok(*number));
                let by_label = |text: &str| labels.iter().find(|(label, _)| label == text);
                let (_, number) =
                    by_label(text).or_else(|| by_label(trimmed)).or_else(by_number).ok_or(Misfit::Invalid)?;
                out.put(&number.to_le_bytes()[..usize::from(*bytes)]);
                return Ok(());
            }
            _ => return strictly(trimmed, out),
        };
        let (least, greatest) = bounds(ty, WIDE_DATES).ok_or(Misfit::Invalid)?;
        if !(least..=greatest).contains(&whole) {
            return Err(Misfit::OutOfRange);
        }
        out.put(&whole.to_le_bytes()[..ty.width().ok_or(Misfit::Invalid)?]);
        Ok(())
    }

    /// `store` gives what the type stores for a number in the form that a program reads.
    fn scaled<T>(&self, ty: &Type, text: &str, store: impl Fn(&str) -> Option<T>) -> Result<T, Misfit> {
        let number = match (self.number(text), self.boolean(text)) {
            (Err(_), Some(flag)) if text.len() > 3 && !self.lossless && matches!(ty, Type::Int { .. }) => {
                return store(if flag { "1" } else { "0" }).ok_or(Misfit::Invalid);
            }
            (number, _) => number?,
        };
        // A spreadsheet writes a long whole number as 1.23457E+11, and its other digits are gone.
        let is_rounded = matches!(ty, Type::Int { .. }) && number.has_exponent && number.text.contains('.');
        match store(&number.text) {
            _ if number.is_special => Err(Misfit::Invalid),
            Some(scaled) if !is_rounded => Ok(scaled),
            _ if self.decimal_comma.is_none() && number::may_be_grouped(text) => Err(Misfit::DecimalMark),
            None if number.scale <= usize::from(ty.scale()) => Err(Misfit::OutOfRange),
            _ => Err(Misfit::LosesDigits),
        }
    }

    fn days(&self, text: &str) -> Result<i32, Misfit> {
        match self.moment(text)? {
            Moment { date, time: NaiveTime::MIN, .. } => Ok(date.to_epoch_days()),
            _ => Err(Misfit::LosesDigits),
        }
    }

    fn instant(&self, ty: &Type, text: &str, session: &Zone) -> Result<i256, Misfit> {
        let moment = match self.moment(text) {
            Err(Misfit::Invalid) if !self.lossless => {
                let (seconds, nanoseconds) = time::since_1970(text).ok_or(Misfit::Invalid)?;
                return self.ticks(ty, seconds, nanoseconds);
            }
            moment => moment?,
        };
        let (seconds, nanoseconds) = moment.since_1970(ty.zone_or(session)).ok_or(Misfit::WallClock)?;
        self.ticks(ty, seconds, nanoseconds)
    }

    fn ticks(&self, ty: &Type, seconds: i64, nanoseconds: i64) -> Result<i256, Misfit> {
        let (ticks, is_exact) = to_ticks(ty, seconds, nanoseconds);
        if is_exact || self.truncate_time { Ok(ticks) } else { Err(Misfit::LosesDigits) }
    }
}

#[cfg(test)]
mod tests;
