//! Fixed-width values as text, in both directions, and the range of each type.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use arrow::datatypes::i256;
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Timelike};

use super::digits::{write_float, write_signed, write_unsigned};
use crate::Result;
use crate::bytes::{Put, array};
use crate::error::error;
use crate::native::column::mismatch;
use crate::types::{Type, Zone};

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
/// 0000-01-01 and 9999-12-31, in days since 1970.
pub(crate) const WIDE_DATES: (i32, i32) = (-719_528, 2_932_896);
/// 999:59:59.
const LONGEST_TIME: i128 = 3_599_999;

/// The least and the greatest stored number, for a type that stores a whole one.
pub(crate) fn bounds(ty: &Type, dates: (i32, i32)) -> Option<(i256, i256)> {
    let ticks = 10_i128.pow(ty.scale().min(9).into());
    let (least, greatest) = match *ty {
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
pub(crate) fn write_text(ty: &Type, bytes: &[u8], session: &Zone, out: &mut Vec<u8>) -> Result<()> {
    let number = |signed| i64::from_le_bytes(extend(bytes, signed));
    match ty {
        Type::Bool => out.put(if bytes[0] == 0 { b"false" } else { b"true" }),
        Type::Int { bytes: ..=8, signed: true } | Type::Interval(_) => write_signed(number(true), out),
        Type::Int { bytes: ..=8, .. } => write_unsigned(number(false) as u64, out),
        Type::Int { signed, .. } => write_wide(extend(bytes, *signed), *signed, 0, out),
        Type::Decimal { scale, .. } => write_wide(extend(bytes, true), true, usize::from(*scale), out),
        Type::BFloat16 => write_float(f32::from_le_bytes([0, 0, bytes[0], bytes[1]]), out),
        Type::Float32 => write_float(f32::from_le_bytes(array(bytes)), out),
        Type::Float64 => write_float(f64::from_le_bytes(array(bytes)), out),
        Type::Date | Type::Date32 => {
            let days = number(*ty == Type::Date32);
            let date = NaiveDate::from_epoch_days(days as i32);
            write_date(date.ok_or_else(|| error!(Value, "{days} days since 1970 is no calendar date"))?, out);
        }
        Type::DateTime(_) | Type::DateTime64(..) => {
            let (ticks, per_second) = (number(bytes.len() == 8), 10_i64.pow(ty.scale().into()));
            let time = ty.zone_or(session).wall_clock(ticks.div_euclid(per_second))?;
            write_date(time.date(), out);
            out.put_u8(b' ');
            write_clock(time.num_seconds_from_midnight().into(), ticks.rem_euclid(per_second) as u64, ty.scale(), out);
        }
        Type::Time | Type::Time64(_) => {
            let (ticks, per_second) = (number(true), 10_u64.pow(ty.scale().into()));
            out.extend((ticks < 0).then_some(b'-'));
            write_clock(ticks.unsigned_abs() / per_second, ticks.unsigned_abs() % per_second, ty.scale(), out);
        }
        Type::Uuid => {
            let uuid = uuid::Uuid::from_bytes(swap_uuid(array(bytes)));
            out.put(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
        }
        Type::Ipv4 => drop(write!(out, "{}", Ipv4Addr::from_bits(number(false) as u32))),
        Type::Ipv6 => match Ipv6Addr::from(array::<16>(bytes)) {
            address if (0x1_0000..=0xffff_ffff).contains(&address.to_bits()) => {
                drop(write!(out, "::{}", Ipv4Addr::from_bits(address.to_bits() as u32)));
            }
            address => drop(write!(out, "{address}")),
        },
        Type::FixedString(_) => out.put(bytes),
        Type::Enum { labels, .. } => {
            let found = labels.binary_search_by_key(&number(true), |(_, number)| (*number).into());
            out.put(
                labels[found.map_err(|_| error!(Value, "{} has no label in its Enum", number(true)))?].0.as_bytes(),
            );
        }
        _ => return Err(mismatch(ty)),
    }
    Ok(())
}

fn write_wide(bytes: [u8; 32], signed: bool, scale: usize, out: &mut Vec<u8>) {
    let value = i256::from_le_bytes(bytes);
    let start = out.len() + usize::from(signed && value.is_negative());
    match value.to_i128() {
        _ if !signed && value.is_negative() => {
            // Past 2^255: halve it, so that its tens are a signed number.
            let tens = ((value >> 1_u8) & i256::MAX) / i256::from(5);
            drop(write!(out, "{tens}{}", value.wrapping_sub(tens.wrapping_mul(10.into()))));
        }
        Some(narrow) => out.put(itoa::Buffer::new().format(narrow).as_bytes()),
        None => drop(write!(out, "{value}")),
    }
    if scale > 0 {
        let missing = (scale + 1).saturating_sub(out.len() - start);
        out.splice(start..start, std::iter::repeat_n(b'0', missing));
        out.insert(out.len() - scale, b'.');
        while out.pop_if(|last| *last == b'0').is_some() {}
        out.pop_if(|last| *last == b'.');
    }
}

fn write_padded(value: u64, digits: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let text = buffer.format(value);
    out.extend(std::iter::repeat_n(b'0', digits.saturating_sub(text.len())).chain(text.bytes()));
}

fn write_date(date: NaiveDate, out: &mut Vec<u8>) {
    out.extend((date.year() < 0).then_some(b'-'));
    write_padded(date.year().unsigned_abs().into(), 4, out);
    for part in [date.month(), date.day()] {
        out.put_u8(b'-');
        write_padded(part.into(), 2, out);
    }
}

fn write_clock(seconds: u64, fraction: u64, scale: u8, out: &mut Vec<u8>) {
    write_padded(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.put_u8(b':');
        write_padded(part, 2, out);
    }
    if scale > 0 {
        out.put_u8(b'.');
        write_padded(fraction, scale.into(), out);
    }
}

/// Appends the bytes of the value that `text` spells exactly.
pub(crate) fn parse_text(ty: &Type, text: &str, session: &Zone, out: &mut impl Put) -> Result<()> {
    parse(ty, text, session, out).ok_or_else(|| error!(Value, "{text:.60?} is not a value of {ty:.200}"))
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
        Type::Uuid => out.put(&swap_uuid(uuid::Uuid::try_parse(text).ok()?.into_bytes())),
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
        Type::Int { bytes: 32, signed: false } => out.put(&parse_u256(text)?),
        _ => {
            let (least, greatest) = bounds(ty, WIDE_DATES)?;
            let number = parse_number(ty, text, session).filter(|number| (least..=greatest).contains(number))?;
            out.put(&number.to_le_bytes()[..ty.width()?]);
        }
    }
    Some(())
}

fn parse_number(ty: &Type, text: &str, session: &Zone) -> Option<i256> {
    let ticks = |seconds: i64| i256::from(seconds) * i256::from(10_i64.pow(ty.scale().into()));
    Some(match ty {
        Type::Bool => i256::from(i8::from(text.parse::<bool>().ok()?)),
        Type::Ipv4 => i64::from(text.parse::<Ipv4Addr>().ok()?.to_bits()).into(),
        Type::Date | Type::Date32 => NaiveDate::parse_from_str(text, "%F").ok()?.to_epoch_days().into(),
        Type::DateTime(_) | Type::DateTime64(..) => {
            let (seconds, nanoseconds) = match DateTime::parse_from_rfc3339(text) {
                Ok(time) => (time.timestamp(), time.nanosecond()),
                Err(_) => {
                    let local = NaiveDateTime::parse_from_str(&text.replacen('T', " ", 1), "%F %T%.f").ok()?;
                    (ty.zone_or(session).instant(local).ok()?, local.nanosecond())
                }
            };
            ticks(seconds) + parse_decimal(&format!("0.{nanoseconds:09}"), ty.scale())?
        }
        Type::Time | Type::Time64(_) => {
            let (hours, rest) = text.strip_prefix('-').unwrap_or(text).split_once(':')?;
            let (minutes, seconds) = rest.split_once(':')?;
            let minutes = i64::from(hours.parse::<u16>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?);
            let magnitude = ticks(minutes * 60).checked_add(parse_decimal(seconds, ty.scale())?)?;
            if text.starts_with('-') { magnitude.checked_neg()? } else { magnitude }
        }
        Type::Decimal { scale, .. } => parse_decimal(text, *scale)?,
        _ if text.contains(['.', 'e', 'E']) => return None,
        _ => parse_decimal(text, 0)?,
    })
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

fn parse_u256(text: &str) -> Option<[u8; 32]> {
    let mut bytes = [0_u8; 32];
    for digit in text.chars() {
        let mut carry = digit.to_digit(10)?;
        for byte in &mut bytes {
            carry += u32::from(*byte) * 10;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        (carry == 0).then_some(())?;
    }
    (!text.is_empty()).then_some(bytes)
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
            ("UInt128", "340282366920938463463374607431768211455"),
            ("Decimal(9, 4)", "-0.012"),
            ("Decimal(9, 4)", "100"),
            ("Float64", "1.0"),
            ("DateTime64(2, 'Asia/Tokyo')", "1969-12-31 23:59:59.05"),
            ("DateTime64(0, 'Europe/Berlin')", "2200-07-01 12:00:00"),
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
            ("Int8", "1.5"),
            ("Int8", ""),
            ("Decimal(3, 1)", "0.25"),
            ("Decimal(3, 1)", "1e2"),
            ("Float32", "1e300"),
            ("DateTime", "2020-01-01 00:00:00.5"),
            ("DateTime('Europe/Berlin')", "2024-10-27 02:30:00"),
        ] {
            assert!(round_trip(ty, text).is_err(), "{text} as {ty}");
        }
    }
}
