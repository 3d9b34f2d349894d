//! The numbers that Arrow's `i256` cannot hold: UInt256 and the 512-bit types. They go by way of their digits.

use std::fmt::{self, Display};

use num_bigint::{BigInt, BigUint};

use super::digits::write_i128;
use crate::bytes::Put;
use crate::types::Type;

/// The digits of the greatest UInt512.
const MOST_DIGITS: usize = 155;

/// Whether a type has values that no `i256` holds.
pub(crate) fn is_wide(ty: &Type) -> bool {
    ty.has_512_bits() || *ty == Type::uint(32)
}

/// Appends the digits of a little-endian integer.
pub(crate) fn write_integer(bytes: &[u8], signed: bool, out: &mut Vec<u8>) {
    let number = if signed { BigInt::from_signed_bytes_le(bytes) } else { BigUint::from_bytes_le(bytes).into() };
    match i128::try_from(&number) {
        Ok(narrow) => write_i128(narrow, out),
        Err(_) => out.put(number.to_string().as_bytes()),
    }
}

/// A decimal number of any length. It prints as the server prints a Decimal.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Numeral {
    is_negative: bool,
    /// Without zeros at either end, so zero has none.
    digits: String,
    /// How many digits stand before the point. It is negative where zeros follow the point.
    whole_digits: i64,
}

impl Numeral {
    /// From text such as `-12.50e3`.
    pub(crate) fn read(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i64::from(exponent.parse::<i16>().ok()?);
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_start_matches('0');
        let whole_digits = significant.len() as i64 - fraction.len() as i64 + exponent;
        Some(Self::new(mantissa.starts_with('-'), significant, whole_digits))
    }

    fn new(is_negative: bool, digits: &str, whole_digits: i64) -> Self {
        match digits.trim_end_matches('0') {
            "" => Self::default(),
            digits => Self { is_negative, digits: digits.to_owned(), whole_digits },
        }
    }

    /// Whether it has more than `scale` digits after the point.
    pub(crate) fn is_finer_than(&self, scale: u8) -> bool {
        self.digits.len() as i64 > self.whole_digits + i64::from(scale)
    }

    /// Without the digits past `scale`.
    pub(crate) fn truncated(&self, scale: u8) -> Self {
        let kept = (self.whole_digits + i64::from(scale)).clamp(0, self.digits.len() as i64);
        Self::new(self.is_negative, &self.digits[..kept as usize], self.whole_digits)
    }

    /// The bytes of the value in an integer or decimal type, if that holds it exactly.
    pub(crate) fn stored(&self, ty: &Type) -> Option<Vec<u8>> {
        let (most_digits, signed) = match *ty {
            Type::Decimal { precision, .. } => (usize::from(precision), true),
            Type::Int { signed, .. } => (MOST_DIGITS, signed),
            _ => return None,
        };
        let width = ty.width()?;
        if self.digits.is_empty() {
            return Some(vec![0; width]);
        }
        let len = usize::try_from(self.whole_digits + i64::from(ty.scale())).ok()?;
        if !(self.digits.len()..=most_digits).contains(&len) {
            return None;
        }
        let magnitude: BigInt = format!("{:0<len$}", self.digits).parse().ok()?;
        let number = if self.is_negative { -magnitude } else { magnitude };
        let mut bytes = if signed { number.to_signed_bytes_le() } else { number.to_biguint()?.to_bytes_le() };
        if bytes.len() > width {
            return None;
        }
        bytes.resize(width, if self.is_negative { 0xff } else { 0 });
        Some(bytes)
    }

    /// Text that sorts as the numbers do: the sign, the place of the point, and the digits.
    #[cfg(feature = "datafusion")]
    pub(crate) fn sort_key(&self) -> String {
        if self.digits.is_empty() {
            return "1".into();
        }
        let size = format!("{:020}{}", self.whole_digits.abs_diff(i64::MIN), self.digits);
        if !self.is_negative {
            return format!("2{size}");
        }
        // The last character lies above every digit, so -1.2 follows -1.23.
        let turned: String = size.bytes().map(|digit| char::from(b'9' - digit + b'0')).collect();
        format!("0{turned}~")
    }
}

impl Display for Numeral {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, digits) = (if self.is_negative { "-" } else { "" }, &self.digits);
        let zeros = |count: usize| "0".repeat(count);
        f.pad(&match usize::try_from(self.whole_digits) {
            _ if digits.is_empty() => "0".to_owned(),
            Ok(whole) if whole >= digits.len() => format!("{sign}{digits}{}", zeros(whole - digits.len())),
            Ok(whole @ 1..) => format!("{sign}{}.{}", &digits[..whole], &digits[whole..]),
            _ => format!("{sign}0.{}{digits}", zeros(self.whole_digits.unsigned_abs() as usize)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_one_spelling() {
        for (text, plain) in
            [("-0.00", "0"), ("+012.50", "12.5"), ("-12e-4", "-0.0012"), (".5", "0.5"), ("1.2E3", "1200")]
        {
            assert_eq!(Numeral::read(text).unwrap().to_string(), plain);
        }
        for text in ["", "-", ".", "1e", "1_0", "--1", "1.2.3", " 1", "nan", "٣"] {
            assert_eq!(Numeral::read(text), None, "{text}");
        }
    }

    #[cfg(feature = "datafusion")]
    #[test]
    fn keys_sort_as_numbers() {
        let rising = "-1e100 -10 -9 -1.23 -1.2 -1 -0.5 -0.05 0 0.05 0.5 1 1.2 1.23 9 10 1e100";
        let keys: Vec<_> = rising.split(' ').map(|text| Numeral::read(text).unwrap().sort_key()).collect();
        assert!(keys.is_sorted_by(|a, b| a < b), "{keys:?}");
    }
}
