//! Fixed-width values. Where the layouts agree, the wire's buffer becomes the array's.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, IntervalMonthDayNano, i256};

use super::{Decoder, text};
use crate::Result;
use crate::convert::schema::scale_of;
use crate::error::{bail, error};
use crate::io::vector;
use crate::native::column::{Column, Fixed, Offsets, Strings, StringsBuilder};
use crate::types::{Span, Type};
use crate::value::scalar::{swap_uuid, write_text};

pub(super) fn decode(
    decoder: &mut Decoder<'_>,
    ty: &Type,
    fixed: &Fixed,
    target: &DataType,
    mask: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    if let Some(width) = target.primitive_width().filter(|width| *width > fixed.width) {
        decoder.budget.charge(fixed.len(), width)?;
    }
    let values = match (ty, target) {
        (Type::Bool, _) => return Ok(Arc::new(BooleanArray::new(vector::pack_bits(&fixed.bytes, true), None))),
        (Type::Enum { labels, .. }, _) => return decode_enum(decoder, labels, fixed, target, mask),
        (_, DataType::Utf8 | DataType::Utf8View) => return as_text(decoder, ty, fixed, target),
        (_, DataType::Binary) => {
            decoder.budget.charge(fixed.len(), 12)?;
            let offsets = Offsets::from_lengths(std::iter::repeat_n(fixed.width, fixed.len()));
            return text::decode(&Strings::new(offsets, fixed.bytes.clone()), target, decoder.budget);
        }
        (Type::Int { bytes: 16, signed: true }, _) => map(fixed, i256::from_i128),
        (Type::Int { bytes: 16, .. }, _) => map(fixed, |low: u128| i256::from_parts(low, 0)),
        (Type::BFloat16, _) => map(fixed, |top: u16| u32::from(top) << 16),
        (Type::Date, _) => map::<u16, i32>(fixed, Into::into),
        (Type::DateTime(_), _) => map::<u32, i64>(fixed, Into::into),
        (Type::Time, _) => map::<i32, i64>(fixed, Into::into),
        (Type::Uuid, _) => map(fixed, |wire: u128| u128::from_le_bytes(swap_uuid(wire.to_le_bytes()))),
        (Type::Interval(unit), DataType::Interval(_)) => intervals(fixed, unit.span())?,
        (_, DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _)) => decimals(fixed, *precision)?,
        (_, DataType::Timestamp(unit, _) | DataType::Duration(unit)) => {
            scaled(fixed, 10_i64.pow((scale_of(*unit) - ty.scale()).into()), i64::MAX, target)?.bytes
        }
        _ => fixed.bytes.clone(),
    };
    Ok(make_array(ArrayData::builder(target.clone()).len(fixed.len()).add_buffer(values).build()?))
}

fn map<A: ArrowNativeType, B: ArrowNativeType>(fixed: &Fixed, convert: impl Fn(A) -> B) -> Buffer {
    vector::map(fixed.bytes.typed_data(), convert).into_inner()
}

/// Multiplies 64-bit numbers, whose products must lie within `±greatest`.
fn scaled(fixed: &Fixed, factor: i64, greatest: i64, target: &dyn std::fmt::Display) -> Result<Fixed> {
    if (factor, greatest) == (1, i64::MAX) {
        return Ok(fixed.clone());
    }
    let (values, range) = (fixed.values::<i64>(), (-greatest - 1) / factor..=greatest / factor);
    if !vector::all(&values, |value| range.contains(&value)) {
        bail!(Value, "a value lies outside the range of Arrow's {target}");
    }
    Ok(Fixed::of(vector::map(&values, |value| value.wrapping_mul(factor))))
}

fn intervals(fixed: &Fixed, span: Span) -> Result<Buffer> {
    let interval = IntervalMonthDayNano::new;
    Ok(match span {
        Span::Months(n) => map(&scaled(fixed, n, i32::MAX.into(), &"Interval")?, |n: i64| interval(n as i32, 0, 0)),
        Span::Days(n) => map(&scaled(fixed, n, i32::MAX.into(), &"Interval")?, |n: i64| interval(0, n as i32, 0)),
        Span::Nanoseconds(n) => map(&scaled(fixed, n, i64::MAX, &"Interval")?, |n: i64| interval(0, 0, n)),
    })
}

fn decimals(fixed: &Fixed, precision: u8) -> Result<Buffer> {
    let end = i256::from(10).wrapping_pow(precision.into());
    let narrow_end = u64::try_from(end.as_i128()).unwrap_or(u64::MAX);
    let bytes = &fixed.bytes;
    let (fits, values) = match fixed.width {
        4 => (
            vector::all(bytes.typed_data(), |v: i32| u64::from(v.unsigned_abs()) < narrow_end),
            map::<i32, i128>(fixed, Into::into),
        ),
        8 => (
            vector::all(bytes.typed_data(), |v: i64| v.unsigned_abs() < narrow_end),
            map::<i64, i128>(fixed, Into::into),
        ),
        16 => (vector::all(bytes.typed_data(), |v: i128| v.unsigned_abs() < end.as_i128() as u128), bytes.clone()),
        _ => (vector::all(bytes.typed_data(), |v: i256| -end < v && v < end), bytes.clone()),
    };
    if !fits {
        bail!(Value, "a decimal has more than its {precision} digits; read it with widen_decimals=true, or cast it");
    }
    Ok(values)
}

fn decode_enum(
    decoder: &mut Decoder<'_>,
    labels: &[(String, i16)],
    fixed: &Fixed,
    target: &DataType,
    mask: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    const UNKNOWN: i32 = -1;
    let (first, last) = (i32::from(labels[0].1), i32::from(labels[labels.len() - 1].1));
    let mut table = vec![UNKNOWN; (last - first + 1) as usize];
    labels.iter().zip(0..).for_each(|((_, number), key)| table[(i32::from(*number) - first) as usize] = key);
    let key = |number: i32| table.get((number - first) as usize).copied().unwrap_or(UNKNOWN);
    decoder.budget.charge(fixed.len(), 4)?;
    let mut keys = match fixed.width {
        1 => vector::map(fixed.bytes.typed_data(), |number: i8| key(number.into())),
        _ => vector::map(fixed.bytes.typed_data(), |number: i16| key(number.into())),
    };
    if !vector::all(&keys, |key| key != UNKNOWN) {
        let shown = |row: &usize| keys[*row] == UNKNOWN && mask.is_none_or(|mask| mask.is_valid(*row));
        if (0..keys.len()).any(|row| shown(&row)) {
            return Err(error!(Value, "an Enum holds a number that has no label; select it as toInt16(…)"));
        }
        keys = vector::map(&keys, |key| key.max(0));
    }
    let labels = Column::Strings(Strings::gather(labels.iter().map(|(label, _)| label.as_bytes())));
    decoder.dictionary(&Type::String, &keys, &labels, target)
}

fn as_text(decoder: &mut Decoder<'_>, ty: &Type, fixed: &Fixed, target: &DataType) -> Result<ArrayRef> {
    decoder.budget.charge(fixed.len(), 8 + 4 * fixed.width)?;
    let mut texts = StringsBuilder::new(fixed.len());
    for value in fixed.bytes.chunks_exact(fixed.width) {
        write_text(ty, value, &decoder.mapping.session, &mut texts.bytes)?;
        texts.end_value();
    }
    text::decode(&texts.finish(), target, decoder.budget)
}
