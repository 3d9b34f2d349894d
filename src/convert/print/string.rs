//! Text, bytes, JSON text, UUIDs and addresses.

use arrow::array::{Array, ArrayAccessor, AsArray, GenericStringArray, OffsetSizeTrait};
use arrow::datatypes::{DataType, UInt32Type};
use serde_json::value::RawValue;

use super::{Dialect, Encoder, Style, unsupported, values_of, words_of};
use crate::Result;
use crate::bytes::put_first;
use crate::sql::quote;
use crate::value::json_text;
use crate::value::scalar::{escape_bytes, write_ipv4, write_uuid};

pub(super) fn text(array: &dyn Array, style: Style) -> Result<Encoder<'_>> {
    Ok(match array.data_type() {
        _ if style.is_untyped => each(array, move |text, out| write_text(text, style, out))?,
        DataType::Utf8 => adjoining(array.as_string::<i32>(), style),
        DataType::LargeUtf8 => adjoining(array.as_string::<i64>(), style),
        _ => each(array, move |text, out| write_text(text, style, out))?,
    })
}

/// Where more bytes follow a string, it can be copied and searched in whole strides.
fn adjoining<O: OffsetSizeTrait>(array: &GenericStringArray<O>, style: Style) -> Encoder<'_> {
    let (bytes, offsets) = (array.value_data(), array.value_offsets());
    values_of(
        array,
        #[inline(always)]
        move |row, out| {
            let (rest, len) = (&bytes[offsets[row].as_usize()..], (offsets[row + 1] - offsets[row]).as_usize());
            match style.dialect {
                _ if !style.quoted => put_first(rest, len, out),
                Dialect::Portable => json_text::write_first(rest, len, out),
                Dialect::ClickHouse => write_text(&rest[..len], style, out),
            }
            Ok(())
        },
    )
}

pub(super) fn binary(array: &dyn Array, style: Style) -> Result<Encoder<'_>> {
    let mut escaped = Vec::new();
    each(array, move |bytes, out| {
        // A literal has escapes for any byte.
        let takes_any_byte = if style.quoted { style.dialect == Dialect::ClickHouse } else { style.raw_bytes };
        // Nothing would undo the escapes in a union's JSON text.
        let is_json_text = style.is_in_union && style.dialect == Dialect::Portable && str::from_utf8(bytes).is_ok();
        if takes_any_byte || is_json_text {
            return write_text(bytes, style, out);
        }
        escaped.clear();
        escape_bytes(bytes, &mut escaped);
        write_text(&escaped, style, out);
    })
}

/// Text that is JSON already. Any that turns out not to be is written as a string.
pub(super) fn json(array: &dyn Array, style: Style) -> Result<Encoder<'_>> {
    each(array, move |json, out| {
        if style.dialect == Dialect::ClickHouse
            && json.starts_with(b"\"")
            && let Ok(text) = serde_json::from_slice::<String>(json)
        {
            write_text(text.as_bytes(), style, out);
        } else if serde_json::from_slice::<&RawValue>(json).is_ok() {
            // In valid JSON a line break is only spacing.
            out.extend(json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
        } else {
            write_text(String::from_utf8_lossy(json).as_bytes(), style, out);
        }
    })
}

pub(super) fn uuid(array: &dyn Array, style: Style) -> Encoder<'_> {
    let values = array.as_fixed_size_binary().value_data().as_chunks().0;
    words_of(array, style, move |row, out| {
        write_uuid(values[row], out);
        Ok(())
    })
}

pub(super) fn ipv4(array: &dyn Array, style: Style) -> Encoder<'_> {
    let values = array.as_primitive::<UInt32Type>().values();
    words_of(array, style, move |row, out| write_ipv4(values[row], out))
}

pub(super) fn write_text(text: &[u8], style: Style, out: &mut Vec<u8>) {
    match style.dialect {
        _ if !style.quoted => out.extend_from_slice(text),
        Dialect::Portable => {
            let start = out.len();
            json_text::write_string(text, out);
            if style.is_untyped {
                json_text::mark_as_string(start, out);
            }
        }
        Dialect::ClickHouse => out.extend_from_slice(quote::bytes(text).as_bytes()),
    }
}

/// An encoder over any layout of strings or bytes.
fn each<'a>(array: &'a dyn Array, write: impl FnMut(&[u8], &mut Vec<u8>) + 'a) -> Result<Encoder<'a>> {
    fn over<'a, A: ArrayAccessor<Item: AsRef<[u8]>> + 'a>(
        array: &'a dyn Array,
        values: A,
        mut write: impl FnMut(&[u8], &mut Vec<u8>) + 'a,
    ) -> Encoder<'a> {
        values_of(array, move |row, out| {
            write(values.value(row).as_ref(), out);
            Ok(())
        })
    }
    Ok(match array.data_type() {
        DataType::Utf8 => over(array, array.as_string::<i32>(), write),
        DataType::LargeUtf8 => over(array, array.as_string::<i64>(), write),
        DataType::Utf8View => over(array, array.as_string_view(), write),
        DataType::Binary => over(array, array.as_binary::<i32>(), write),
        DataType::LargeBinary => over(array, array.as_binary::<i64>(), write),
        DataType::BinaryView => over(array, array.as_binary_view(), write),
        DataType::FixedSizeBinary(_) => over(array, array.as_fixed_size_binary(), write),
        _ => return Err(unsupported(array)),
    })
}
