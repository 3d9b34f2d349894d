//! Reads the dates and times that are given as text or as numbers, of which the server would take the nearest it has.
//!
//! No message has the text, which may be a secret.

use arrow::datatypes::i256;

use super::moment::{Clock, Moment, SECOND};
use super::{Parameter, Value, element, is_composite};
use crate::convert::parse::{Lexer, Token};
use crate::error::error;
use crate::limits::Depth;
use crate::types::{Type, Zone};
use crate::value::scalar::{WIDE_DATES, bounds, parse_decimal, write_text};
use crate::value::spelling::{Misfit, Spelling};
use crate::{Error, Result};

/// Unix time in seconds has no more digits until the year 2286.
const DIGITS_OF_SECONDS: usize = 10;

pub(crate) fn holds_time(ty: &Type) -> bool {
    ty.contains(&|ty| ty.is_moment() || is_clock(ty))
}

fn is_clock(ty: &Type) -> bool {
    matches!(ty, Type::Time | Type::Time64(_))
}

impl Parameter {
    /// The same value, with each date and time in a form that every server reads exactly.
    pub(super) fn with_times_read(&self, ty: Option<&Type>) -> Result<Self> {
        let Some(declared) = ty.filter(|ty| holds_time(ty)) else { return Ok(self.clone()) };
        let ty = declared.base();
        let value = match (&self.0, self.text(), ty) {
            (Value::Typed(text), ..) if text == r"\N" && declared.holds_null() => Value::Null,
            (_, Some(text), _) if is_composite(ty) => match Self::of_literal(text) {
                Ok(parts) if parts.text().is_none() => return parts.with_times_read(Some(declared)),
                _ => return Err(refusal(Misfit::Invalid, ty)),
            },
            (value, Some(text), _) if ty.is_moment() => {
                let is_number = matches!(value, Value::Number(_));
                let moment = moment(String::from_utf8_lossy(text).trim(), is_number, ty);
                Value::Moment(moment.map_err(|misfit| refusal(misfit, ty))?)
            }
            (_, Some(text), _) if is_clock(ty) => Value::Text(clock(&String::from_utf8_lossy(text), ty)?),
            (Value::Array(items) | Value::Tuple(items), _, Type::Array(item) | Type::Map(item)) => {
                Value::Array(items.iter().map(|each| each.with_times_read(Some(item))).collect::<Result<_>>()?)
            }
            (Value::Array(items) | Value::Tuple(items), _, Type::Tuple(_)) => {
                let part = |(at, item): (usize, &Self)| item.with_times_read(element(Some(ty), at));
                Value::Tuple(items.iter().enumerate().map(part).collect::<Result<_>>()?)
            }
            (Value::Map(entries), _, Type::Map(entry)) => {
                let (keys, values) = (element(Some(entry), 0), element(Some(entry), 1));
                let pair =
                    |(key, value): &(Self, Self)| Ok((key.with_times_read(keys)?, value.with_times_read(values)?));
                Value::Map(entries.iter().map(pair).collect::<Result<_>>()?)
            }
            (Value::Map(_), _, Type::Tuple(_)) => return self.by_position(ty)?.with_times_read(Some(ty)),
            (other, ..) => other.clone(),
        };
        Ok(Self(value))
    }

    /// From text such as `{'k':(1,NULL)}`.
    pub(super) fn of_literal(text: &[u8]) -> Result<Self> {
        let mut lexer = Lexer::new(text);
        let value = Self::next_of(&mut lexer, Depth::default())?;
        lexer.peek().map_or(Ok(value), |_| Err(lexer.unexpected("the end")))
    }

    fn next_of(lexer: &mut Lexer<'_>, depth: Depth) -> Result<Self> {
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        let value = match lexer.peek() {
            Some(open @ (b'[' | b'(')) => {
                lexer.each(|lexer| Self::next_of(lexer, depth.deeper()?).map(|item| items.push(item)))?;
                if open == b'[' { Value::Array(items) } else { Value::Tuple(items) }
            }
            Some(b'{') => {
                lexer.each(|lexer| {
                    let key = Self::next_of(lexer, depth.deeper()?)?;
                    lexer.expect(b':')?;
                    entries.push((key, Self::next_of(lexer, depth.deeper()?)?));
                    Ok(())
                })?;
                Value::Map(entries)
            }
            _ => match lexer.token()? {
                token if token.is_null() => Value::Null,
                Token::Bare(word) => Value::Number(String::from_utf8_lossy(word).into_owned()),
                quoted => Value::Text(quoted.text()?.into_owned()),
            },
        };
        Ok(Self(value))
    }
}

fn moment(text: &str, is_number: bool, ty: &Type) -> Result<Moment, Misfit> {
    let spelt = Spelling::default().moment(text);
    if matches!(ty, Type::DateTime(_) | Type::DateTime64(..)) && text.parse::<f64>().is_ok() {
        // As text, 2026 and 20260101 may well mean a year and a day.
        if !is_number && (spelt.is_ok() || text.len() == 4) {
            return Err(Misfit::DateOrder);
        }
        return Ok(Moment { nanoseconds: unix_time(text, ty)?, clock: Clock::Utc });
    }
    let spelt = spelt?;
    let (seconds, nanoseconds) = spelt.since_1970(&Zone::utc()).ok_or(Misfit::Invalid)?;
    let clock = match (spelt.offset, spelt.scale) {
        (Some(_), _) => Clock::Utc,
        (None, Some(_)) => Clock::Wall,
        (None, None) => Clock::Calendar,
    };
    Ok(Moment { nanoseconds: i128::from(seconds) * SECOND + i128::from(nanoseconds), clock })
}

/// Nanoseconds, from seconds, or from a whole number that is as long as the ticks of `ty` are in our time.
fn unix_time(text: &str, ty: &Type) -> Result<i128, Misfit> {
    let is_long = text.len() > DIGITS_OF_SECONDS && text.bytes().all(|byte| byte.is_ascii_digit());
    let digits_of_ticks = DIGITS_OF_SECONDS + usize::from(ty.scale());
    let scale = match is_long {
        false => 9,
        true if (digits_of_ticks - 1..=digits_of_ticks).contains(&text.len()) => 9 - ty.scale(),
        true => return Err(Misfit::OutOfRange),
    };
    parse_decimal(text, scale).and_then(i256::to_i128).ok_or(Misfit::Invalid)
}

/// `10:30` or a number of seconds, as `10:30:00`. The server would take the former for minutes and seconds.
fn clock(text: &str, ty: &Type) -> Result<Vec<u8>> {
    let mut ticks = Vec::new();
    match (parse_decimal(text, ty.scale()), bounds(ty, WIDE_DATES), ty.width()) {
        (Some(count), Some((least, greatest)), Some(width)) if (least..=greatest).contains(&count) => {
            ticks.extend(&count.to_le_bytes()[..width]);
        }
        _ => Spelling::default().parse(ty, text, &Zone::utc(), &mut ticks).map_err(|misfit| refusal(misfit, ty))?,
    }
    let mut spelt = Vec::new();
    write_text(ty, &ticks, &Zone::utc(), &mut spelt)?;
    Ok(spelt)
}

fn refusal(misfit: Misfit, ty: &Type) -> Error {
    match misfit {
        Misfit::DateOrder => error!(Value, "the text can mean several values of {ty}; write a date as YYYY-MM-DD"),
        Misfit::LosesDigits => error!(Value, "{ty} would lose digits"),
        Misfit::OutOfRange => error!(Value, "the value lies outside the range of {ty}"),
        _ => error!(Value, "this is not a value of {ty}"),
    }
}
