//! Fixed-width values as text, in both directions, and the range of each type.

use std::fmt::Display;
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use arrow::datatypes::i256;
use uuid::Uuid;

use super::digits::{apply_scale, write_float, write_i256, write_signed, write_unsigned};
use super::time_parse::{Moment, read_duration};
use super::time_text::{Fraction, Notation, write_date, write_duration, write_timestamp};
use super::wide::{Numeral, is_wide, write_integer};
use crate::bytes::{Put, array};
use crate::error::error;
use crate::native::column::mismatch;
use crate::types::{Type, Zone};
use crate::{Error, ErrorKind, Result};

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
/// 0000-01-01 and 9999-12-31, in days since 1970.
pub(crate) const WIDE_DATES: (i32, i32) = (-719_528, 2_932_896);
/// 999:59:59.
const LONGEST_TIME: i128 = 3_599_999;

/// The least and the greatest stored number, for a type that stores a whole one in at most 256 bits.
pub(crate) fn bounds(ty: &Type, dates: (i32, i32)) -> Option<(i256, i256)> {
    let ticks = 10_i128.pow(ty.scale().min(9).into());
    let (least, greatest) = match *ty {
        _ if ty.has_512_bits() => return None,
        Type::Int { bytes: 32, signed } => return Some((if signed { i256::MIN } else { i256::ZERO }, i256::MAX)),
        Type::Int { bytes, signed } => {
            let end = i256::ONE << (bytes * 8 - u8::from(signed));
            return Some((if signed { -end } else { i256::ZERO }, end - i256::ONE));
        }
        Type::Decimal { precision, .. } => {
            let greatest = i256::from(10).wrapping_pow(precision.into()) - i256::ONE;
            return Some((-greatest, greatest));
        }
        Type::Bool => (0, 1),
        Type::Date => (0, u16::MAX.into()),
        Type::Date32 => (dates.0.into(), dates.1.into()),
        Type::DateTime(_) | Type::Ipv4 => (0, u32::MAX.into()),
        Type::DateTime64(..) => {
            let start = |day: i32| i128::from(day) * i128::from(SECONDS_PER_DAY) * ticks;
            (start(dates.0).max(i64::MIN.into()), (start(dates.1 + 1) - 1).min(i64::MAX.into()))
        }
        Type::Time | Type::Time64(_) => (1 - (LONGEST_TIME + 1) * ticks, (LONGEST_TIME + 1) * ticks - 1),
        Type::Interval(_) => (i64::MIN.into(), i64::MAX.into()),
        _ => return None,
    };
    Some((i256::from_i128(least), i256::from_i128(greatest)))
}

/// Swaps between the RFC's byte order and the wire's, where each half is reversed.
pub(crate) fn swap_uuid(bytes: [u8; 16]) -> [u8; 16] {
    u128::from_be_bytes(bytes).rotate_left(64).to_le_bytes()
}

/// Whether JSON writes this type's text in quotes.
pub(crate) fn is_quoted(ty: &Type) -> bool {
    use Type::{BFloat16, Bool, Decimal, Float32, Float64, Int, Interval};
    !matches!(ty, Bool | Int { .. } | BFloat16 | Float32 | Float64 | Decimal { .. } | Interval(_))
}

#[inline]
fn extend<const N: usize>(bytes: &[u8], signed: bool) -> [u8; N] {
    let negative = signed && bytes.last().is_some_and(|top| *top >= 0x80);
    let mut wide = [if negative { 0xff } else { 0 }; N];
    wide[..bytes.len()].copy_from_slice(bytes);
    wide
}

/// Appends the text of a value of `ty.width()` bytes, as the server prints it.
///
/// A time that its zone's clocks repeat is the exception. It gets its offset, so that it reads back the same.
pub(crate) fn write_text(ty: &Type, bytes: &[u8], session: &Zone, out: &mut Vec<u8>) -> Result<()> {
    let number = |signed| i64::from_le_bytes(extend(bytes, signed));
    let write_whole = |signed, out: &mut Vec<u8>| match is_wide(ty) {
        true => write_integer(bytes, signed, out),
        false => write_i256(i256::from_le_bytes(extend(bytes, signed)), out),
    };
    let fraction = || Fraction::new(ty.scale(), ty.scale());
    match ty {
        Type::Bool => write_bool(bytes[0] != 0, out),
        Type::Int { bytes: ..=8, signed: true } | Type::Interval(_) => write_signed(number(true), out),
        Type::Int { bytes: ..=8, .. } => write_unsigned(number(false) as u64, out),
        Type::Int { signed, .. } => write_whole(*signed, out),
        Type::Decimal { scale: 0, .. } => write_whole(true, out),
        Type::Decimal { scale, .. } => {
            let start = out.len();
            write_whole(true, out);
            apply_scale(start, (*scale).into(), out);
            while out.pop_if(|last| *last == b'0').is_some() {}
            out.pop_if(|last| *last == b'.');
        }
        Type::BFloat16 => write_float(f32::from_le_bytes([0, 0, bytes[0], bytes[1]]), out),
        Type::Float32 => write_float(f32::from_le_bytes(array(bytes)), out),
        Type::Float64 => write_float(f64::from_le_bytes(array(bytes)), out),
        Type::Date | Type::Date32 => write_date(number(*ty == Type::Date32), out)?,
        Type::DateTime(_) | Type::DateTime64(..) => {
            let (ticks, zone) = (number(bytes.len() == 8), ty.zone_or(session));
            write_timestamp(ticks, fraction(), Some(zone), Notation::Unambiguous, write_date, out)?;
        }
        Type::Time | Type::Time64(_) => write_duration(number(true), fraction(), out),
        Type::Uuid => write_uuid(swap_uuid(array(bytes)), out),
        Type::Ipv4 => write_ipv4(number(false) as u32, out)?,
        Type::Ipv6 => match Ipv6Addr::from(array::<16>(bytes)) {
            address if (0x1_0000..=0xffff_ffff).contains(&address.to_bits()) => {
                out.put(b"::");
                write_ipv4(address.to_bits() as u32, out)?;
            }
            address => write_display(address, out)?,
        },
        Type::FixedString(_) => out.put(bytes),
        Type::Enum { labels, .. } => {
            let found = labels.binary_search_by_key(&number(true), |(_, number)| (*number).into());
            let found = found.map_err(|_| error!(Value, "{} has no label in its Enum", number(true)))?;
            out.put(labels[found].0.as_bytes());
        }
        _ => return Err(mismatch(ty)),
    }
    Ok(())
}

#[inline]
pub(crate) fn write_bool(value: bool, out: &mut Vec<u8>) {
    out.put(if value { b"true" } else { b"false" });
}

/// The bytes are in the RFC's order.
pub(crate) fn write_uuid(bytes: [u8; 16], out: &mut Vec<u8>) {
    out.put(Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes());
}

pub(crate) fn write_ipv4(bits: u32, out: &mut Vec<u8>) -> Result<()> {
    write_display(Ipv4Addr::from_bits(bits), out)
}

pub(crate) fn write_display(value: impl Display, out: &mut Vec<u8>) -> Result<()> {
    write!(out, "{value}").map_err(|cause| Error::wrap(ErrorKind::Value, cause))
}

/// Passes UTF-8 through and spells other bytes as `\xNN`. Doubling `\` keeps that reversible.
pub(crate) fn escape_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    for chunk in bytes.utf8_chunks() {
        for piece in chunk.valid().split_inclusive('\\') {
            out.extend_from_slice(piece.as_bytes());
            if piece.ends_with('\\') {
                out.push(b'\\');
            }
        }
        for byte in chunk.invalid() {
            out.extend([b'\\', b'x', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
        }
    }
}

/// Appends the bytes of the value that `text` spells exactly.
pub(crate) fn parse_text(ty: &Type, text: &str, session: &Zone, out: &mut impl Put) -> Result<()> {
    parse(ty, text, session, out).ok_or_else(|| error!(Value, "{text:.60?} is not a value of {ty:.200}"))
}

pub(super) fn spells(ty: &Type, text: &str, session: &Zone) -> bool {
    parse(ty, text, session, &mut Vec::new()).is_some()
}

fn parse(ty: &Type, text: &str, session: &Zone, out: &mut impl Put) -> Option<()> {
    let finite_if_spelt = |value: f64| value.is_finite() || !text.contains(|c: char| c.is_ascii_digit());
    match ty {
        Type::Float64 => out.put(&text.parse().ok().filter(|value| finite_if_spelt(*value))?.to_le_bytes()),
        Type::Float32 => {
            out.put(&text.parse().ok().filter(|value: &f32| finite_if_spelt((*value).into()))?.to_le_bytes())
        }
        Type::BFloat16 => match text.parse::<f32>().ok()?.to_le_bytes() {
            [0, 0, low, high] => out.put(&[low, high]),
            _ => return None,
        },
        Type::Uuid => out.put(&swap_uuid(Uuid::try_parse(text).ok()?.into_bytes())),
        Type::Ipv6 => {
            let mapped = || text.parse::<Ipv4Addr>().map(|address| address.to_ipv6_mapped());
            out.put(&text.parse::<Ipv6Addr>().or_else(|_| mapped()).ok()?.octets());
        }
        Type::FixedString(len) => {
            let padding = len.checked_sub(text.len())?;
            out.put(text.as_bytes());
            (0..padding).for_each(|_| out.put_u8(0));
        }
        Type::Enum { bytes, labels } => {
            out.put(&labels.iter().find(|(label, _)| label == text)?.1.to_le_bytes()[..usize::from(*bytes)]);
        }
        Type::Int { .. } if text.contains(['.', 'e', 'E']) => return None,
        _ if is_wide(ty) => out.put(&Numeral::read(text)?.stored(ty)?),
        _ => {
            let (least, greatest) = bounds(ty, WIDE_DATES)?;
            let number = parse_number(ty, text, session).filter(|number| (least..=greatest).contains(number))?;
            out.put(&number.to_le_bytes()[..ty.width()?]);
        }
    }
    Some(())
}

fn parse_number(ty: &Type, text: &str, session: &Zone) -> Option<i256> {
    let moment = || Moment::read(text).filter(|moment| moment.is_standard);
    let ticks = |(seconds, nanoseconds): (i64, i64)| {
        let (ticks, is_exact) = to_ticks(ty, seconds, nanoseconds);
        is_exact.then_some(ticks)
    };
    Some(match ty {
        Type::Bool => i256::from(i8::from(text.parse::<bool>().ok()?)),
        Type::Ipv4 => i64::from(text.parse::<Ipv4Addr>().ok()?.to_bits()).into(),
        Type::Date | Type::Date32 => moment().filter(|moment| moment.scale.is_none())?.date.to_epoch_days().into(),
        Type::DateTime(_) | Type::DateTime64(..) => {
            ticks(moment().filter(|moment| moment.scale.is_some())?.since_1970(ty.zone_or(session))?)?
        }
        Type::Time | Type::Time64(_) => ticks(read_duration(text, true)?)?,
        Type::Decimal { scale, .. } => parse_decimal(text, *scale)?,
        _ if text.contains(['.', 'e', 'E']) => return None,
        _ => parse_decimal(text, 0)?,
    })
}

/// The ticks of a time's type, and whether they hold all of the nanoseconds.
pub(super) fn to_ticks(ty: &Type, seconds: i64, nanoseconds: i64) -> (i256, bool) {
    let per_tick = 10_i64.pow(9 - u32::from(ty.scale()));
    let ticks = i128::from(seconds) * i128::from(1_000_000_000 / per_tick) + i128::from(nanoseconds / per_tick);
    (i256::from_i128(ticks), nanoseconds % per_tick == 0)
}

/// The number times 10^scale, if that is whole.
pub(crate) fn parse_decimal(text: &str, scale: u8) -> Option<i256> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let shift = i64::from(exponent.parse::<i16>().ok()?) + i64::from(scale) - fraction.len() as i64;
    let kept = (whole.len() + fraction.len()) as i64 + shift;
    // Counted downwards, because the least number has no positive twin.
    let mut negated = i256::ZERO;
    for (i, digit) in (0..).zip(whole.chars().chain(fraction.chars())) {
        match digit.to_digit(10)? as i32 {
            digit if i < kept => negated = negated.checked_mul(10.into())?.checked_sub(digit.into())?,
            0 => {}
            _ => return None,
        }
    }
    for _ in 0..shift {
        negated = negated.checked_mul(10.into())?;
    }
    let value = if mantissa.starts_with('-') { negated } else { negated.checked_neg()? };
    (!whole.is_empty() || !fraction.is_empty()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Depth;

    fn round_trip(ty: &str, text: &str) -> Result<String> {
        let (ty, mut bytes, mut out) = (Type::parse(ty, Depth::default())?, Vec::new(), Vec::new());
        parse_text(&ty, text, &Zone::utc(), &mut bytes)?;
        write_text(&ty, &bytes, &Zone::utc(), &mut out)?;
        Ok(String::from_utf8(out).unwrap())
    }

    #[test]
    fn texts_round_trip() {
        for (ty, text) in [
            ("UInt256", "115792089237316195423570985008687907853269984665640564039457584007913129639935"),
            ("Int256", "-57896044618658097711785492504343953926634992332820282019728792003956564819968"),
            ("Int512", &format!("-{}", "9".repeat(153))),
            ("Decimal(153, 153)", &format!("-0.{}1", "0".repeat(152))),
            ("UInt128", "340282366920938463463374607431768211455"),
            ("Decimal(9, 4)", "-0.012"),
            ("Decimal(9, 4)", "100"),
            ("Float64", "1.0"),
            ("DateTime64(2, 'Asia/Tokyo')", "1969-12-31 23:59:59.05"),
            ("DateTime64(0, 'Europe/Berlin')", "2200-07-01 12:00:00"),
            ("DateTime('Europe/Berlin')", "2024-10-27T02:30:00+02:00"),
            ("DateTime64(1, 'Europe/Berlin')", "2024-10-27T02:30:00.5+01:00"),
            ("Time64(3)", "-100:00:01.500"),
            ("Date32", "0001-02-03"),
            ("IPv6", "::1.2.3.4"),
            ("UUID", "00112233-4455-6677-8899-aabbccddeeff"),
        ] {
            assert_eq!(round_trip(ty, text).unwrap(), text);
        }
    }

    #[test]
    fn text_that_would_lose_something_is_refused() {
        for (ty, text) in [
            ("UInt8", "256"),
            ("UInt256", "115792089237316195423570985008687907853269984665640564039457584007913129639936"),
            ("UInt512", "-1"),
            ("Int512", &"9".repeat(154)),
            ("Decimal(80, 1)", "1e79"),
            ("Int8", "1.5"),
            ("Int8", ""),
            ("Decimal(3, 1)", "0.25"),
            ("Decimal(3, 1)", "1e2"),
            ("Float32", "1e300"),
            ("Date32", "26-07-01"),
            ("Date", "2026-07-01 12:00:00"),
            ("Time", "00:75:00"),
            ("DateTime", "2020-01-01 00:00:00.5"),
            ("DateTime64(9)", "2020-01-01 00:00:00.0000000001"),
            ("DateTime('Europe/Berlin')", "2024-10-27 02:30:00"),
        ] {
            assert!(round_trip(ty, text).is_err(), "{text} as {ty}");
        }
    }
}
