//! Numbers as decimal digits, and back, eight digits at a time.
//!
//! The length of a number is hard to predict, and a branch on it costs more than all of this arithmetic.

use std::iter::repeat_n;

use arrow::datatypes::i256;

use crate::bytes::Put;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;
/// Up to this many digits fit an i64.
const SHORT_DIGITS: usize = 18;

/// 12345678 → the bytes 1, 2, 3, 4, 5, 6, 7, 8. Each step divides all parts of the word at once.
#[inline(always)]
fn spread(below_eight_digits: u64) -> u64 {
    let fours = (below_eight_digits / 10_000) | ((below_eight_digits % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let pairs = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((pairs - 10 * tens) << 8)
}

#[inline(always)]
pub(crate) fn write_unsigned(value: u64, out: &mut Vec<u8>) {
    if value >= EIGHT_DIGITS {
        return write_long(value, out);
    }
    let digits = spread(value);
    let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    let end = out.len() + 8 - zeros;
    out.put_u64((digits | ZEROS) >> (8 * zeros));
    out.truncate(end);
}

fn write_long(value: u64, out: &mut Vec<u8>) {
    write_unsigned(value / EIGHT_DIGITS, out);
    out.put_u64(spread(value % EIGHT_DIGITS) | ZEROS);
}

#[inline(always)]
pub(crate) fn write_signed(value: i64, out: &mut Vec<u8>) {
    let start = out.len();
    out.push(b'-');
    out.truncate(start + usize::from(value < 0));
    write_unsigned(value.unsigned_abs(), out);
}

#[inline]
pub(crate) fn write_i128(value: i128, out: &mut Vec<u8>) {
    out.put(itoa::Buffer::new().format(value).as_bytes());
}

pub(crate) fn write_i256(value: i256, out: &mut Vec<u8>) {
    match value.to_i128() {
        Some(narrow) => write_i128(narrow, out),
        None => out.put(value.to_string().as_bytes()),
    }
}

#[inline]
pub(super) fn write_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.put(digits.as_bytes());
}

/// Divides the whole number that `out` has from `start` by 10^scale.
#[inline]
pub(crate) fn apply_scale(start: usize, scale: i16, out: &mut Vec<u8>) {
    let places = usize::from(scale.unsigned_abs());
    let first_digit = start + usize::from(out[start] == b'-');
    if scale > 0 {
        let missing = (places + 1).saturating_sub(out.len() - first_digit);
        out.splice(first_digit..first_digit, repeat_n(b'0', missing));
        out.insert(out.len() - places, b'.');
    } else if out[first_digit] != b'0' {
        out.extend(repeat_n(b'0', places));
    }
}

pub(crate) trait Float: ryu::Float + Into<f64> {
    /// Below this, every whole number is a value.
    const EXACT: f64;
}

impl Float for f32 {
    const EXACT: f64 = (1 << Self::MANTISSA_DIGITS) as f64;
}

impl Float for f64 {
    const EXACT: f64 = (1_u64 << Self::MANTISSA_DIGITS) as f64;
}

/// The shortest text that reads back equal. Whole floats keep their `.0`, so that they are floats again when parsed.
#[inline(always)]
pub(crate) fn write_float<F: Float>(value: F, out: &mut Vec<u8>) {
    let wide: f64 = value.into();
    // The search for the fewest digits is slowest on whole numbers. Comparing bits leaves -0.0 to it.
    if wide.abs() < F::EXACT && (wide as i64 as f64).to_bits() == wide.to_bits() {
        write_signed(wide as i64, out);
        return out.put(b".0");
    }
    let mut buffer = ryu::Buffer::new();
    out.put(if wide.is_nan() { "nan" } else { buffer.format(value) }.as_bytes());
}

/// The value of one to eight digits.
#[inline(always)]
fn read_short(text: &[u8]) -> Option<u64> {
    let len = text.len();
    let word = match (text.first_chunk(), text.last_chunk()) {
        _ if !(1..=8).contains(&len) => return None,
        (Some(head), Some(tail)) => {
            u64::from(u32::from_le_bytes(*head)) | u64::from(u32::from_le_bytes(*tail)) << (8 * (len - 4))
        }
        _ => [0, len / 2, len - 1].iter().fold(0, |word, at| word | u64::from(text[*at]) << (8 * at)),
    };
    let digits = (word ^ ZEROS) << (8 * (8 - len));
    if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// `-12.50` as -1, 1250 and 2. `None` for a long number, or one with leading zeros.
#[inline(always)]
pub(crate) fn read_plain(text: &[u8]) -> Option<(i64, i64, usize)> {
    // Signs are too hard to predict for a branch.
    let minus = usize::from(*text.first()? == b'-');
    let (sign, text) = (1 - 2 * minus as i64, &text[minus..]);
    match read_short(text) {
        Some(whole) if (text[0] != b'0') | (text.len() == 1) => Some((sign, whole as i64, 0)),
        _ => digits_and_places(text).map(|(digits, places)| (sign, digits, places)),
    }
}

fn digits_and_places(text: &[u8]) -> Option<(i64, usize)> {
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
    Some((digits, places.unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = b"x".to_vec();
        write(&mut out);
        String::from_utf8(out.split_off(1)).unwrap()
    }

    fn numbers() -> impl Iterator<Item = u64> {
        let mut random = fastrand::Rng::with_seed(1);
        let powers = (0..20).map(|n| 10_u64.pow(n)).chain((0..64).map(|n| 1 << n));
        let edges = powers.flat_map(|power| [power - 1, power, power + 1]).chain([u64::MAX]);
        (0..10_000).map(|n| n * 10_001).chain(edges).chain((0..20_000).map(move |n| random.u64(..) >> (n % 64)))
    }

    #[test]
    fn numbers_are_written_as_the_libraries_write_them() {
        for number in numbers() {
            assert_eq!(written(|out| write_unsigned(number, out)), number.to_string());
            for signed in [number as i64, (number as i64).wrapping_neg()] {
                assert_eq!(written(|out| write_signed(signed, out)), signed.to_string());
            }
            for float in [number as f64, -(number as f64), number as f64 / 4.0] {
                assert_eq!(written(|out| write_float(float, out)), ryu::Buffer::new().format(float));
                assert_eq!(written(|out| write_float(float as f32, out)), ryu::Buffer::new().format(float as f32));
            }
        }
    }

    #[test]
    fn only_digits_are_read() {
        for number in numbers() {
            assert_eq!(read_short(number.to_string().as_bytes()), (number < EIGHT_DIGITS).then_some(number));
        }
        for (len, byte) in (1..=8).flat_map(|len| (0..=u8::MAX).map(move |byte| (len, byte))) {
            for at in 0..len {
                let mut text = vec![b'9'; len];
                text[at] = byte;
                assert_eq!(read_short(&text).is_some(), byte.is_ascii_digit(), "{text:?}");
            }
        }
        assert_eq!(read_short(b""), None);
    }
}
