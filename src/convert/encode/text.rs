//! Text and binary arrays, as strings or as the values that they spell.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, GenericByteArray, GenericByteViewArray};
use arrow::datatypes::{ByteArrayType, ByteViewType, DataType};

use super::{Encoder, Incoming};
use crate::Result;
use crate::bytes::{Put, array};
use crate::convert::infer::{declared_type, zone_of};
use crate::error::{bail, error};
use crate::io::Pooled;
use crate::limits::Budget;
use crate::native::column::{Column, Fixed, Offsets, Strings, StringsBuilder};
use crate::types::Type;
use crate::value::gather::gather;
use crate::value::scalar::{parse_text, swap_uuid};

/// The bytes of every row. Only views are copied.
pub(super) fn strings(ty: &Type, source: Incoming<'_>) -> Result<Strings> {
    fn shared<T: ByteArrayType>(array: &GenericByteArray<T>) -> Strings {
        let (offsets, range) = Offsets::from_arrow(array.offsets());
        Strings::new(offsets, array.values().slice_with_length(range.start, range.len()))
    }
    fn copied<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Strings {
        Strings::gather((0..array.len()).map(|row| -> &[u8] { array.value(row).as_ref() }))
    }
    let array = source.array;
    Ok(match array.data_type() {
        DataType::Utf8 => shared(array.as_string::<i32>()),
        DataType::LargeUtf8 => shared(array.as_string::<i64>()),
        DataType::Binary => shared(array.as_binary::<i32>()),
        DataType::LargeBinary => shared(array.as_binary::<i64>()),
        DataType::Utf8View => copied(array.as_string_view()),
        DataType::BinaryView => copied(array.as_binary_view()),
        DataType::FixedSizeBinary(len) => {
            let offsets = Offsets::from_lengths(std::iter::repeat_n(*len as usize, array.len()));
            let bytes = array.as_fixed_size_binary().values().slice_with_length(0, offsets.total());
            Strings::new(offsets, bytes)
        }
        _ => return Err(source.wrong_type(ty)),
    })
}

pub(super) fn parse_json(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Column> {
    let texts = strings(ty, source)?;
    let session = zone_of(source.field).unwrap_or_else(|| encoder.session.clone());
    let (parser, mut values) = (encoder.parser(&session), StringsBuilder::new(source.array.len()));
    for (row, text) in texts.iter().enumerate() {
        if source.matters(row) {
            parser.parse(ty, text, &mut values.bytes).map_err(|e| e.at_row(row))?;
        }
        values.end_value();
    }
    gather(ty, &values.finish().iter().collect::<Vec<_>>(), &mut Budget::unlimited())
}

pub(super) fn scalars(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Column> {
    let width = match ty {
        Type::FixedString(_)
        | Type::Uuid
        | Type::Ipv4
        | Type::Ipv6
        | Type::Enum { .. }
        | Type::Int { bytes: 16.., .. } => ty.width(),
        Type::Decimal { precision: 39.., .. } if source.array.data_type().is_string() => ty.width(),
        _ => None,
    };
    let (width, values) = (width.ok_or_else(|| source.wrong_type(ty))?, strings(ty, source)?);
    let is_raw = *source.array.data_type() == DataType::FixedSizeBinary(width as i32)
        && !matches!(ty, Type::Enum { .. } | Type::Ipv4);
    if is_raw && *ty != Type::Uuid {
        return Ok(Column::Fixed(Fixed { width, bytes: values.bytes().clone() }));
    }
    // A String that is read as binary is still text.
    let is_string = declared_type(source.field).is_some_and(|declared| *declared.base() == Type::String);
    let is_binary = !source.array.data_type().is_string() && !is_string;
    let labels: HashMap<_, _, ahash::RandomState> = match ty {
        Type::Enum { labels, .. } => {
            labels.iter().map(|(label, number)| (label.as_bytes(), number.to_le_bytes())).collect()
        }
        _ => HashMap::default(),
    };
    let write = |value: &[u8], bytes: &mut Pooled| {
        match (ty, labels.get(value)) {
            (_, Some(number)) => bytes.put(&number[..width]),
            (Type::Uuid, _) if is_binary && value.len() == width => bytes.put(&swap_uuid(array(value))),
            (Type::FixedString(_), _) if value.len() <= width => bytes.put(value),
            (Type::FixedString(_), _) => bail!(Value, "{} bytes do not fit {ty}", value.len()),
            _ => {
                let text =
                    str::from_utf8(value).map_err(|_| error!(Value, "these bytes are not the text of {ty:.200}"))?;
                parse_text(ty, text, &encoder.session, bytes)?;
            }
        }
        Ok(())
    };
    let mut bytes = Pooled::expecting(values.offsets.len() * width);
    for (row, value) in values.iter().enumerate() {
        if source.matters(row) {
            write(value, &mut bytes).map_err(|e| e.at_row(row))?;
        }
        let filled = bytes.len();
        bytes.resize((row + 1) * width);
        bytes.bytes_mut()[filled..].fill(0);
    }
    Ok(Column::Fixed(Fixed { width, bytes: bytes.freeze() }))
}
