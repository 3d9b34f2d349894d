//! A column of fixed-width values from text. The commonest spellings take a short way.

use super::Rules;
use super::lexer::unescape;
use crate::Result;
use crate::bytes::Put;
use crate::error::{bail, error};
use crate::io::Pooled;
use crate::native::column::{Column, Fixed};
use crate::native::value::scalar::{WIDE_DATES, bounds};
use crate::types::Type;

/// Up to this many digits fit an i64, and up to three fewer a Float64.
const SHORT_DIGITS: usize = 18;
const EXACT_POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

pub(super) struct Scalars {
    ty: Type,
    width: usize,
    /// For integers and decimals, as far as an i64 reaches.
    range: Option<(i64, i64)>,
    bytes: Pooled,
}

impl Scalars {
    pub(super) fn new(ty: &Type, width: usize, rows: usize) -> Self {
        let narrow = |bound: arrow::datatypes::i256| bound.clamp(i64::MIN.into(), i64::MAX.into()).as_i128() as i64;
        let range =
            bounds(ty, WIDE_DATES).filter(|_| matches!(ty, Type::Int { .. } | Type::Decimal { .. }) && width <= 16);
        let range = range.map(|(least, greatest)| (narrow(least), narrow(greatest)));
        Self { ty: ty.clone(), width, range, bytes: Pooled::expecting(rows.saturating_mul(width)) }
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
        if self.push_short_number(text, rules).is_some() { Ok(()) } else { self.push_any(text, rules) }
    }

    #[inline]
    fn push_short_number(&mut self, text: &[u8], rules: &Rules) -> Option<()> {
        if self.range.is_none() && !matches!(self.ty, Type::Float32 | Type::Float64) {
            return None;
        }
        let (is_negative, digits, places) =
            short_number(text).filter(|(.., places)| *places == 0 || rules.spelling.decimal_comma != Some(true))?;
        match (&self.ty, self.range) {
            (_, Some((least, greatest))) => {
                let factor = 10_i64.checked_pow(u32::from(self.ty.scale()).checked_sub(places as u32)?)?;
                let value = digits.checked_mul(if is_negative { -factor } else { factor })?;
                (least..=greatest).contains(&value).then(|| self.put_integer(value))
            }
            // The quotient of two floats that are exact is rounded correctly.
            (Type::Float64, _) if digits < 1_000_000_000_000_000 => {
                let value = digits as f64 / EXACT_POWERS.get(places)?;
                self.bytes.put(&(if is_negative { -value } else { value }).to_le_bytes());
                Some(())
            }
            (Type::Float32, _) if digits < 1 << 24 && places <= 10 => {
                let value = digits as f32 / EXACT_POWERS[places] as f32;
                self.bytes.put(&(if is_negative { -value } else { value }).to_le_bytes());
                Some(())
            }
            _ => None,
        }
    }

    #[inline]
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
                bail!(
                    Value,
                    "{:.60?} has {} bytes, which do not fit {}",
                    String::from_utf8_lossy(text),
                    text.len(),
                    self.ty
                );
            };
            self.bytes.put(text);
            self.pad(padding);
            return Ok(());
        }
        let text =
            str::from_utf8(text).map_err(|_| error!(Value, "these bytes are not the text of {:.200}", self.ty))?;
        rules
            .spelling
            .parse(&self.ty, text, &rules.zone, &mut self.bytes)
            .map_err(|misfit| misfit.error(text, &self.ty))
    }

    pub(super) fn finish(self) -> Column {
        Column::Fixed(Fixed { width: self.width, bytes: self.bytes.freeze() })
    }
}

/// `-12.50` as its sign, 1250 and 2. Leading zeros take the long way.
#[inline]
fn short_number(text: &[u8]) -> Option<(bool, i64, usize)> {
    let (is_negative, text) = text.strip_prefix(b"-").map_or((false, text), |rest| (true, rest));
    if text.len() > SHORT_DIGITS || matches!(text, [] | [b'.', ..] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let (mut digits, mut places) = (0, None);
    for (at, byte) in text.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..10 => digits = digits * 10 + i64::from(digit),
            _ if *byte == b'.' && places.is_none() => places = Some(text.len() - at - 1),
            _ => return None,
        }
    }
    Some((is_negative, digits, places.unwrap_or(0)))
}
