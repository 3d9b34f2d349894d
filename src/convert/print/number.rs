//! Integers, floats and decimals.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::*;

use super::{Dialect, Encoder, Style, unsupported, values_of};
use crate::Result;
use crate::value::digits::{self, Float, apply_scale, write_i128, write_i256, write_signed, write_unsigned};
use crate::value::json_text::{mark_non_finite, quote_from};
use crate::value::wide::Numeral;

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
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale, write_i128),
        DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale, write_i256),
        _ => return Err(unsupported(array)),
    })
}

/// Whether all texts are numbers as the server prints them, which need no quotes.
pub(super) fn are_plain(texts: &dyn Array) -> Result<bool> {
    let is_plain = |text: &str| Numeral::read(text).is_some_and(|number| number.to_string() == text);
    Ok(cast(texts, &DataType::Utf8View)?.as_string_view().iter().flatten().all(is_plain))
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
    each::<T>(array, move |value, out| {
        let start = out.len();
        write(value, out);
        apply_scale(start, scale.into(), out);
    })
}

#[inline(always)]
fn write_float(value: impl Float, style: Style, out: &mut Vec<u8>) {
    let start = out.len();
    digits::write_float(value, out);
    match style.dialect {
        Dialect::ClickHouse if out.ends_with(b".0") => out.truncate(out.len() - 2),
        Dialect::Portable if style.quoted && !value.into().is_finite() => {
            if style.is_in_union {
                mark_non_finite(start, out)
            } else {
                quote_from(start, out)
            }
        }
        _ => {}
    }
}
