//! Integers, floats and decimals.

use std::iter::repeat_n;

use arrow::array::{Array, AsArray};
use arrow::datatypes::*;

use super::{Dialect, Encoder, Style, unsupported, values_of};
use crate::Result;

pub(super) fn encoder(array: &dyn Array, style: Style) -> Result<Encoder<'_>> {
    Ok(match *array.data_type() {
        DataType::Int8 => each::<Int8Type>(array, write_integer),
        DataType::Int16 => each::<Int16Type>(array, write_integer),
        DataType::Int32 => each::<Int32Type>(array, write_integer),
        DataType::Int64 => each::<Int64Type>(array, write_integer),
        DataType::UInt8 => each::<UInt8Type>(array, write_integer),
        DataType::UInt16 => each::<UInt16Type>(array, write_integer),
        DataType::UInt32 => each::<UInt32Type>(array, write_integer),
        DataType::UInt64 => each::<UInt64Type>(array, write_integer),
        DataType::Float16 => each::<Float16Type>(array, move |value, out| write_float(value.to_f32(), style, out)),
        DataType::Float32 => each::<Float32Type>(array, move |value, out| write_float(value, style, out)),
        DataType::Float64 => each::<Float64Type>(array, move |value, out| write_float(value, style, out)),
        DataType::Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale, write_integer),
        DataType::Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale, write_integer),
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale, write_integer),
        DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale, write_i256),
        _ => return Err(unsupported(array)),
    })
}

fn each<'a, T: ArrowPrimitiveType>(array: &'a dyn Array, write: impl Fn(T::Native, &mut Vec<u8>) + 'a) -> Encoder<'a> {
    let values = array.as_primitive::<T>().values();
    values_of(array, move |row, out| {
        write(values[row], out);
        Ok(())
    })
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

fn write_float(value: impl ryu::Float, style: Style, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let (text, finite) = match buffer.format(value) {
        "NaN" => ("nan", false),
        text => (text, !text.ends_with("inf")),
    };
    match style.dialect {
        Dialect::ClickHouse => out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes()),
        Dialect::Portable if finite => out.extend_from_slice(text.as_bytes()),
        Dialect::Portable => out.extend([style.quote(), text.as_bytes(), style.quote()].into_iter().flatten()),
    }
}
