//! Integers, floats and decimals.

use std::iter::repeat_n;

use arrow::array::{Array, AsArray};
use arrow::datatypes::*;

use super::{Dialect, Encoder, Style, unsupported, values_of};
use crate::Result;
use crate::value::digits;
use crate::value::digits::{Float, write_signed, write_unsigned};

pub(super) fn encoder(array: &dyn Array, style: Style) -> Result<Encoder<'_>> {
    Ok(match *array.data_type() {
        DataType::Int8 => signed::<Int8Type>(array),
        DataType::Int16 => signed::<Int16Type>(array),
        DataType::Int32 => signed::<Int32Type>(array),
        DataType::Int64 => signed::<Int64Type>(array),
        DataType::UInt8 => unsigned::<UInt8Type>(array),
        DataType::UInt16 => unsigned::<UInt16Type>(array),
        DataType::UInt32 => unsigned::<UInt32Type>(array),
        DataType::UInt64 => unsigned::<UInt64Type>(array),
        DataType::Float16 => each::<Float16Type>(array, move |value, out| write_float(value.to_f32(), style, out)),
        DataType::Float32 => floats::<Float32Type>(array, style),
        DataType::Float64 => floats::<Float64Type>(array, style),
        DataType::Decimal32(_, scale) => {
            decimals::<Decimal32Type>(array, scale, |value, out| write_signed(value.into(), out))
        }
        DataType::Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale, write_signed),
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale, write_integer),
        DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale, write_i256),
        _ => return Err(unsupported(array)),
    })
}

fn each<'a, T: ArrowPrimitiveType>(array: &'a dyn Array, write: impl Fn(T::Native, &mut Vec<u8>) + 'a) -> Encoder<'a> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    values_of(
        array,
        #[inline(always)]
        move |row, out| {
            write(values[row], out);
            Ok(())
        },
    )
}

fn signed<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Encoder<'_> {
    each::<T>(
        array,
        #[inline(always)]
        |value, out| write_signed(value.into(), out),
    )
}

fn unsigned<T: ArrowPrimitiveType<Native: Into<u64>>>(array: &dyn Array) -> Encoder<'_> {
    each::<T>(
        array,
        #[inline(always)]
        |value, out| write_unsigned(value.into(), out),
    )
}

fn floats<T: ArrowPrimitiveType<Native: Float>>(array: &dyn Array, style: Style) -> Encoder<'_> {
    each::<T>(
        array,
        #[inline(always)]
        move |value, out| write_float(value, style, out),
    )
}

fn decimals<T: DecimalType>(array: &dyn Array, scale: i8, write: fn(T::Native, &mut Vec<u8>)) -> Encoder<'_> {
    let places = usize::from(scale.unsigned_abs());
    each::<T>(array, move |value, out| {
        let start = out.len();
        write(value, out);
        let first_digit = start + usize::from(out[start] == b'-');
        if scale > 0 {
            let missing = (places + 1).saturating_sub(out.len() - first_digit);
            out.splice(first_digit..first_digit, repeat_n(b'0', missing));
            out.insert(out.len() - places, b'.');
        } else if out[first_digit] != b'0' {
            out.extend(repeat_n(b'0', places));
        }
    })
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn write_i256(value: i256, out: &mut Vec<u8>) {
    match value.to_i128() {
        Some(narrow) => write_integer(narrow, out),
        None => out.extend_from_slice(value.to_string().as_bytes()),
    }
}

#[inline(always)]
fn write_float(value: impl Float, style: Style, out: &mut Vec<u8>) {
    let quote = style.quote().filter(|_| style.dialect == Dialect::Portable && !value.into().is_finite());
    quote.into_iter().for_each(|quote| out.push(quote));
    digits::write_float(value, out);
    quote.into_iter().for_each(|quote| out.push(quote));
    if style.dialect == Dialect::ClickHouse && out.ends_with(b".0") {
        out.truncate(out.len() - 2);
    }
}
