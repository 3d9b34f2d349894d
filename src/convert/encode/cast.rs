//! Casts that go by way of text: anything to a String or JSON, and text to anything.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field, FieldRef};

use super::{Encoder, Incoming, text};
use crate::convert::decode::array_as;
use crate::convert::infer::{is_bytes, is_encoded};
use crate::convert::parse::{Builder, mapping};
use crate::convert::print::{Style, text_array};
use crate::native::Header;
use crate::types::Type;
use crate::{ReadOptions, Result, StringLayout};

pub(super) fn goes_by_text(ty: &Type, from: &DataType) -> bool {
    match ty.storage() {
        Type::String | Type::FixedString(_) | Type::Json(_) => !is_bytes(from) && !from.is_null(),
        Type::Variant(_) | Type::Dynamic { .. } | Type::AggregateFunction(_) | Type::Unknown(_) => false,
        // Binary values may be their raw bytes.
        Type::Uuid | Type::Ipv4 | Type::Ipv6 | Type::Int { bytes: 16.., .. } => from.is_string(),
        _ => is_bytes(from),
    }
}

/// An array that needs no cast to become `ty`, unless the source is one already.
pub(super) fn by_way_of_text(
    encoder: &Encoder,
    ty: &Type,
    source: Incoming<'_>,
) -> Result<Option<(FieldRef, ArrayRef)>> {
    let from = source.array.data_type();
    let is_raw = matches!(from, DataType::FixedSizeBinary(_)) && source.field.metadata().is_empty();
    let is_object = matches!(ty.storage(), Type::Json(_)) && is_encoded(source.field, from);
    if !goes_by_text(ty, from)
        || is_raw
        || is_object
        || matches!((ty, from), (Type::FixedString(_), DataType::FixedSizeBinary(_)))
    {
        return Ok(None);
    }
    if !is_bytes(from) {
        let texts = text_array(source.field, source.array, Style::PORTABLE_CELL, true)?;
        return Ok(Some((Arc::new(Field::new("", DataType::Utf8, true)), texts)));
    }
    let (texts, ty, rules) = (text::strings(ty, source)?, ty.unpacked(), encoder.text_rules());
    let mut builder = Builder::new(&ty, source.array.len())?;
    for (row, text) in texts.iter().enumerate() {
        match source.matters(row) {
            true => builder.push_text(text, &rules).map_err(|error| error.at_row(row))?,
            false => builder.push_default(),
        }
    }
    let mapping = mapping(&ReadOptions::default().strings(StringLayout::Binary), &rules.zone);
    array_as(Header::new("", ty), builder.finish()?, mapping).map(Some)
}
