//! Text, bytes, JSON text, UUIDs and addresses.

use std::net::Ipv4Addr;

use arrow::array::{Array, ArrayAccessor, AsArray, GenericStringArray, OffsetSizeTrait};
use arrow::datatypes::{DataType, UInt32Type};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{Dialect, Encoder, Style, display, unsupported, values_of, words_of};
use crate::Result;
use crate::bytes::put_first;
use crate::sql::quote;
use crate::value::json_text;

pub(super) fn text(array: &dyn Array, style: Style) -> Result<Encoder<'_>> {
    Ok(match array.data_type() {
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
        if takes_any_byte {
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
    let values = sixteen_bytes(array);
    words_of(array, style, move |row, out| display(Uuid::from_bytes(values[row]), out))
}

pub(super) fn ipv4(array: &dyn Array, style: Style) -> Encoder<'_> {
    let values = array.as_primitive::<UInt32Type>().values();
    words_of(array, style, move |row, out| display(Ipv4Addr::from(values[row]), out))
}

pub(super) fn write_text(text: &[u8], style: Style, out: &mut Vec<u8>) {
    match style.dialect {
        _ if !style.quoted => out.extend_from_slice(text),
        Dialect::Portable => json_text::write_string(text, out),
        Dialect::ClickHouse => out.extend_from_slice(quote::bytes(text).as_bytes()),
    }
}

/// Passes UTF-8 through and spells other bytes as `\xNN`. Doubling `\` keeps that reversible.
fn escape_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    for chunk in bytes.utf8_chunks() {
        for piece in chunk.valid().split_inclusive('\\') {
            out.extend_from_slice(piece.as_bytes());
            if piece.ends_with('\\') {
                out.push(b'\\');
            }
        }
        for byte in chunk.invalid() {
            out.extend([b'\\', b'x', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
        }
    }
}

fn sixteen_bytes(array: &dyn Array) -> &[[u8; 16]] {
    array.as_fixed_size_binary().value_data().as_chunks().0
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
