//! A column of fixed-width values from text. The commonest spellings take a fast path.

use super::Rules;
use super::lexer::unescape;
use crate::Result;
use crate::bytes::Put;
use crate::error::{bail, error};
use crate::io::Pooled;
use crate::native::column::{Column, Fixed};
use crate::types::Type;
use crate::value::digits::read_plain;
use crate::value::scalar::{WIDE_DATES, bounds};
use crate::value::time_parse::{read_date, read_whole_seconds};

/// Less than the lexer looks ahead, so that no number is cut off.
const LONG_DIGITS: usize = 31;
const EXACT_POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

pub(super) struct Scalars {
    ty: Type,
    width: usize,
    fast_path: FastPath,
    bytes: Pooled,
}

#[derive(Clone, Copy)]
enum FastPath {
    /// Integers and decimals.
    Scaled(Ticks),
    Float32,
    Float64,
    Instant(Ticks),
    Day(Ticks),
    None,
}

/// The stored numbers of a type, as far as an i64 reaches.
#[derive(Clone, Copy)]
struct Ticks {
    least: i64,
    greatest: i64,
    per_unit: i64,
}

impl FastPath {
    fn of(ty: &Type, width: usize) -> Self {
        let narrow = |bound: arrow::datatypes::i256| bound.clamp(i64::MIN.into(), i64::MAX.into()).as_i128() as i64;
        let ticks = bounds(ty, WIDE_DATES).zip(10_i64.checked_pow(ty.scale().into())).filter(|_| width <= 16);
        let ticks = ticks.map(|((least, greatest), per_unit)| Ticks {
            least: narrow(least),
            greatest: narrow(greatest),
            per_unit,
        });
        match (ty, ticks) {
            (Type::Int { .. } | Type::Decimal { .. }, Some(ticks)) => Self::Scaled(ticks),
            (Type::DateTime(_) | Type::DateTime64(..), Some(ticks)) => Self::Instant(ticks),
            (Type::Date | Type::Date32, Some(ticks)) => Self::Day(ticks),
            (Type::Float32, _) => Self::Float32,
            (Type::Float64, _) => Self::Float64,
            _ => Self::None,
        }
    }
}

impl Scalars {
    pub(super) fn new(ty: &Type, width: usize, rows: usize) -> Self {
        let bytes = Pooled::expecting(rows.saturating_mul(width));
        Self { ty: ty.clone(), width, fast_path: FastPath::of(ty, width), bytes }
    }

    pub(super) fn ty(&self) -> &Type {
        &self.ty
    }

    pub(super) fn push_default(&mut self) {
        match &self.ty {
            Type::Enum { labels, .. } => self.bytes.put(&labels[0].1.to_le_bytes()[..self.width]),
            _ => self.pad(self.width),
        }
    }

    fn pad(&mut self, zeros: usize) {
        let start = self.bytes.len();
        self.bytes.resize(start + zeros);
        self.bytes.bytes_mut()[start..].fill(0);
    }

    #[inline]
    pub(super) fn push(&mut self, text: &[u8], rules: &Rules) -> Result<()> {
        if self.push_short(text, rules).is_some() { Ok(()) } else { self.push_any(text, rules) }
    }

    /// `None` leaves the text to `push_any`, which also explains what is wrong with it.
    #[inline(always)]
    pub(super) fn push_short(&mut self, text: &[u8], rules: &Rules) -> Option<()> {
        match self.fast_path {
            FastPath::Instant(_) | FastPath::Day(_) => self.push_standard_time(text, rules),
            FastPath::None => None,
            _ => self.push_plain_number(text, rules),
        }
    }

    #[inline(always)]
    pub(super) fn push_plain_number(&mut self, text: &[u8], rules: &Rules) -> Option<()> {
        self.push_short_number(text, rules).or_else(|| self.push_long_number(text, rules))
    }

    /// Hashes, and floats with all of their digits or an exponent.
    fn push_long_number(&mut self, text: &[u8], rules: &Rules) -> Option<()> {
        let ([b'1'..=b'9', ..] | [b'0', b'.', ..]) = text.strip_prefix(b"-").unwrap_or(text) else { return None };
        let text = str::from_utf8(text).ok().filter(|text| text.len() <= LONG_DIGITS)?;
        let may_round = !rules.spelling.lossless && rules.spelling.decimal_comma != Some(true);
        match self.ty {
            Type::Int { bytes: 8, signed: true } => self.bytes.put(&text.parse::<i64>().ok()?.to_le_bytes()),
            Type::Int { bytes: 8, signed: false } => self.bytes.put(&text.parse::<u64>().ok()?.to_le_bytes()),
            Type::Float32 if may_round => {
                self.bytes.put(&text.parse().ok().filter(|value: &f32| value.is_normal())?.to_le_bytes());
            }
            Type::Float64 if may_round => {
                self.bytes.put(&text.parse().ok().filter(|value: &f64| value.is_normal())?.to_le_bytes());
            }
            _ => return None,
        }
        Some(())
    }

    #[inline(always)]
    fn push_short_number(&mut self, text: &[u8], rules: &Rules) -> Option<()> {
        let (sign, digits, places) =
            read_plain(text).filter(|(.., places)| *places == 0 || rules.spelling.decimal_comma != Some(true))?;
        // The quotient of two floats that are exact is rounded correctly.
        match self.fast_path {
            FastPath::Scaled(ticks) if places == 0 => {
                return self.put_within(ticks, digits.checked_mul(sign * ticks.per_unit)?);
            }
            FastPath::Scaled(ticks) => {
                let factor = 10_i64.pow(u32::from(self.ty.scale()).checked_sub(places as u32)?);
                return self.put_within(ticks, digits.checked_mul(sign * factor)?);
            }
            FastPath::Float64 if digits < 1_000_000_000_000_000 => {
                self.bytes.put(&(digits as f64 / EXACT_POWERS.get(places)?).copysign(sign as f64).to_le_bytes());
            }
            FastPath::Float32 if digits < 1 << 24 && places <= 10 => {
                self.bytes.put(&(digits as f32 / EXACT_POWERS[places] as f32).copysign(sign as f32).to_le_bytes());
            }
            _ => return None,
        }
        Some(())
    }

    /// `2026-07-01` as a day, and `2026-07-01 12:00:00` or `2026-07-01T12:00:00Z` as an instant.
    fn push_standard_time(&mut self, text: &[u8], rules: &Rules) -> Option<()> {
        let (date, time) = read_date(text)?;
        match (self.fast_path, time) {
            _ if rules.spelling.date_format.is_some() => None,
            (FastPath::Day(ticks), []) => self.put_within(ticks, date.to_epoch_days().into()),
            (FastPath::Instant(ticks), [b' ' | b'T', time @ ..]) => {
                let (time, zone) = read_whole_seconds(time)?;
                let time = date.and_time(time);
                let seconds = match zone {
                    [] => self.ty.zone_or(&rules.zone).instant(time).ok()?,
                    b"Z" => time.and_utc().timestamp(),
                    _ => return None,
                };
                self.put_within(ticks, seconds.checked_mul(ticks.per_unit)?)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn put_within(&mut self, ticks: Ticks, value: i64) -> Option<()> {
        (ticks.least..=ticks.greatest).contains(&value).then_some(())?;
        self.put_integer(value);
        Some(())
    }

    #[inline(always)]
    fn put_integer(&mut self, value: i64) {
        match self.width {
            1 => self.bytes.put(&(value as u8).to_le_bytes()),
            2 => self.bytes.put(&(value as u16).to_le_bytes()),
            4 => self.bytes.put(&(value as u32).to_le_bytes()),
            8 => self.bytes.put(&value.to_le_bytes()),
            _ => self.bytes.put(&i128::from(value).to_le_bytes()),
        }
    }

    fn push_any(&mut self, text: &[u8], rules: &Rules) -> Result<()> {
        if let Type::FixedString(len) = self.ty {
            // We write every byte of the padding, so text with escapes is longer than the type.
            let unescaped = (text.len() > len).then(|| unescape(text)).flatten();
            let text = unescaped.as_deref().filter(|bytes| bytes.len() == len).unwrap_or(text);
            let Some(padding) = len.checked_sub(text.len()) else {
                let shown = String::from_utf8_lossy(text);
                bail!(Value, "{shown:.60?} has {} bytes, which do not fit {}", text.len(), self.ty);
            };
            self.bytes.put(text);
            self.pad(padding);
            return Ok(());
        }
        let text =
            str::from_utf8(text).map_err(|_| error!(Value, "these bytes are not the text of {:.200}", self.ty))?;
        let parsed = rules.spelling.parse(&self.ty, text, &rules.zone, &mut self.bytes);
        parsed.map_err(|misfit| misfit.error(text, &self.ty))
    }

    pub(super) fn finish(self) -> Column {
        Column::Fixed(Fixed { width: self.width, bytes: self.bytes.freeze() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Depth;
    use crate::types::Zone;

    #[test]
    fn the_short_way_gives_what_the_long_way_does() {
        let types = [
            "UInt8",
            "Int16",
            "Int64",
            "UInt64",
            "UInt128",
            "Decimal(9, 2)",
            "Decimal(38, 20)",
            "Float32",
            "Float64",
            "Date",
            "Date32",
            "DateTime",
            "DateTime('UTC')",
            "DateTime64(3)",
            "DateTime64(9)",
        ];
        let texts = [
            "0",
            "-0",
            "255",
            "-32768",
            "12.50",
            "99999999",
            "123456789012",
            "18446744073709551615",
            "-1.2345678901234567e-30",
            "2026-03-29",
            "1969-12-31T23:59:59Z",
            "2026-03-29 02:30:00",
        ];
        let (mut random, rules, mut taken) = (fastrand::Rng::with_seed(1), Rules::new(Zone::new("Europe/Berlin")), 0);
        for ty in types.map(|name| Type::parse(name, Depth::default()).unwrap()) {
            for round in 0..5000 {
                let mut text = texts[round % texts.len()].as_bytes().to_vec();
                for _ in 0..random.usize(..3) {
                    let at = random.usize(..text.len());
                    text[at] = random.choice(*b"01234567896-.: ").unwrap();
                }
                let [mut short, mut long] = [(); 2].map(|()| Scalars::new(&ty, ty.width().unwrap(), 1));
                if short.push_short(&text, &rules).is_some() {
                    long.push_any(&text, &rules).unwrap();
                    taken += 1;
                }
                assert_eq!(short.bytes.bytes(), long.bytes.bytes(), "{} as {ty}", text.escape_ascii());
            }
        }
        assert!(taken > 10_000);
    }
}
