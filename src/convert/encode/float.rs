//! Numbers into floats and floats into numbers, where no digit is lost.

use arrow::array::{Array, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type, i256};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::number::OUT_OF_RANGE;
use super::{Incoming, wide};
use crate::Result;
use crate::io::vector;
use crate::native::column::{Column, Fixed};
use crate::types::Type;
use crate::value::scalar::parse_decimal;

/// Every whole number below this is a Float64.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

/// With `rounds`, a number takes the nearest float, unless that is an infinity.
pub(super) fn encode(ty: &Type, source: Incoming<'_>, rounds: bool) -> Result<Column> {
    if let (Type::Float32, Some(floats)) = (ty, source.array.as_primitive_opt::<Float32Type>()) {
        return Ok(Column::Fixed(Fixed::of(floats.values().clone())));
    }
    // By way of Float64 a NaN could change its bits.
    if let (Type::BFloat16, Some(floats)) = (ty, source.array.as_primitive_opt::<Float32Type>())
        && vector::all(floats.values(), |value| value.to_bits() as u16 == 0)
    {
        return Ok(Column::Fixed(Fixed::of(vector::map(floats.values(), |value| (value.to_bits() >> 16) as u16))));
    }
    let values = doubles(ty, source, rounds)?;
    let bits = |value: f64| (value as f32).to_bits();
    let (kept_bits, fixed) = match ty {
        Type::Float64 => return Ok(Column::Fixed(Fixed::of(values))),
        Type::Float32 => (u32::MAX, Fixed::of(vector::map(&values, bits))),
        _ => (0xffff_0000, Fixed::of(vector::map(&values, |value| (bits(value) >> 16) as u16))),
    };
    let kept = |value: f64| f64::from(f32::from_bits(bits(value) & kept_bits));
    let fits = |value: f64| value.is_nan() || kept(value) == value || (rounds && kept(value).is_finite());
    match source.first_misfit(|row| fits(values[row])) {
        Some(row) if rounds => Err(source.refuse(row, OUT_OF_RANGE, ty)),
        Some(row) => Err(source.refuse_lost_digits(row, ty)),
        None => Ok(Column::Fixed(fixed)),
    }
}

fn doubles(ty: &Type, source: Incoming<'_>, rounds: bool) -> Result<ScalarBuffer<f64>> {
    let data_type = source.array.data_type();
    if !data_type.is_numeric() {
        return Err(source.wrong_type(ty));
    }
    let formatter = ArrayFormatter::try_new(source.array, &FormatOptions::default())?;
    if data_type.is_decimal() {
        // A decimal fits if the nearest float prints as the same number.
        let convert = |row| {
            let text = formatter.value(row).to_string();
            let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u8);
            let same = |float: &f64| {
                rounds || parse_decimal(ryu::Buffer::new().format(*float), scale) == parse_decimal(&text, scale)
            };
            text.parse().ok().filter(same).ok_or_else(|| source.refuse_lost_digits(row, ty))
        };
        return Ok(source.convert_rows(convert)?.into());
    }
    let values = cast(source.array, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone();
    let is_exact = |row: usize| {
        values[row].abs() < EXACT_INTEGERS || formatter.value(row).to_string() == format!("{:.0}", values[row])
    };
    match (data_type.is_integer() && !rounds).then(|| source.first_misfit(is_exact)).flatten() {
        Some(row) => Err(source.refuse_lost_digits(row, ty)),
        None => Ok(values),
    }
}

/// Floats as the numbers that an integer or decimal type stores. A decimal takes a float as it prints.
pub(super) fn to_scaled(ty: &Type, source: Incoming<'_>, truncates: bool) -> Result<Vec<i256>> {
    let (values, singles) = (doubles(ty, source, false)?, source.array.as_primitive_opt::<Float32Type>());
    source.convert_rows(|row| {
        let value = values[row];
        let scaled = match (ty, singles) {
            _ if !value.is_finite() || value.abs() >= 5e76 => return Err(source.refuse(row, OUT_OF_RANGE, ty)),
            (Type::Int { .. }, _) => (value.fract() == 0.0).then(|| i256::from_f64(value)).flatten(),
            (_, Some(singles)) => parse_decimal(ryu::Buffer::new().format(singles.value(row)), ty.scale()),
            _ => parse_decimal(ryu::Buffer::new().format(value), ty.scale()),
        };
        let truncated = || {
            let text = singles.map_or_else(|| value.to_string(), |singles| singles.value(row).to_string());
            parse_decimal(
                &text[..text.find('.').map_or(text.len(), |point| text.len().min(point + 1 + usize::from(ty.scale())))],
                ty.scale(),
            )
        };
        scaled.or_else(|| truncates.then(truncated)?).ok_or_else(|| source.refuse_lost_digits(row, ty))
    })
}

/// The same for a 512-bit type.
pub(super) fn to_wide(ty: &Type, source: Incoming<'_>, truncates: bool) -> Result<Column> {
    let (values, singles) = (doubles(ty, source, false)?, source.array.as_primitive_opt::<Float32Type>());
    wide::encode(ty, source, truncates, |row| match (ty, singles) {
        (Type::Int { .. }, _) if values[row].fract() == 0.0 => format!("{:.0}", values[row]),
        (_, Some(singles)) => singles.value(row).to_string(),
        _ => values[row].to_string(),
    })
}
