//! Numbers into and out of the types that are too wide for Arrow's arithmetic, by way of their digits.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;

use super::number::OUT_OF_RANGE;
use super::{Encoder, Incoming, LOSS_ADVICE, text};
use crate::Result;
use crate::bytes::Put;
use crate::convert::infer::declared_type;
use crate::convert::print::{Style, text_array};
use crate::error::error;
use crate::io::Pooled;
use crate::native::column::{Column, Fixed};
use crate::types::Type;
use crate::value::wide::Numeral;

/// Stores the number that `text_of` spells for each row, in an integer or decimal type.
pub(super) fn encode(
    ty: &Type,
    source: Incoming<'_>,
    truncates: bool,
    text_of: impl Fn(usize) -> String,
) -> Result<Column> {
    let store = |text: String| {
        let number = Numeral::read(&text).ok_or_else(|| error!(Value, "{text:.60?} is not a value of {ty}"))?;
        if !truncates && number.is_finer_than(ty.scale()) {
            return Err(error!(Value, "{number:.200} would lose digits in {ty}"; LOSS_ADVICE));
        }
        number.truncated(ty.scale()).stored(ty).ok_or_else(|| error!(Value, "{number:.200} {OUT_OF_RANGE} {ty}"))
    };
    let width = ty.width().ok_or_else(|| source.wrong_type(ty))?;
    let mut bytes = Pooled::expecting(source.array.len() * width);
    for row in 0..source.array.len() {
        match source.matters(row) {
            true => bytes.put(&store(text_of(row)).map_err(|error| error.at_row(row))?),
            false => bytes.put(&vec![0; width]),
        }
    }
    Ok(Column::Fixed(Fixed { width, bytes: bytes.freeze() }))
}

/// Converts a number that Arrow holds as bytes or text to another type. `None` for any other source.
pub(super) fn convert(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Option<Column>> {
    let may_convert = match (ty, source.array.data_type()) {
        (Type::Int { .. } | Type::Decimal { .. }, from) => {
            from.is_string() || matches!(from, DataType::FixedSizeBinary(32 | 64))
        }
        // A release without 512-bit numbers keeps their digits.
        (Type::String, DataType::FixedSizeBinary(64)) => true,
        _ => false,
    };
    let is_other_number = |from: &Type| from != ty && from.is_no_arrow_number();
    if !may_convert || !declared_type(source.field).is_some_and(|from| is_other_number(from.base())) {
        return Ok(None);
    }
    let texts = text_array(source.field, source.array, Style::PORTABLE_CELL, true)?;
    let column = match ty {
        Type::String => Column::Strings(text::strings(ty, Incoming { array: &texts, ..source })?),
        _ => encode(ty, source, encoder.cast, |row| texts.as_string::<i32>().value(row).to_owned())?,
    };
    Ok(Some(column))
}
