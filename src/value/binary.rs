//! The binary form of a value.
//!
//! ```text
//! fixed width    as in a column          Nullable    01, or 00 and the value
//! String         str                     Variant     u8 member and the value, or ff
//! Array, QBit    var n, value × n        Dynamic     binary type and the value, or 00
//! Tuple          its elements            JSON        var n, (str path, value) × n
//! ```

use super::json_parse;
use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::error::{bail, error};
use crate::limits::Depth;
use crate::native::column::{Column, Dynamic, Json, mismatch};
use crate::types::{JsonType, Type, Zone, opaque};

pub(crate) const NULL_VARIANT: u8 = 0xff;
pub(crate) const NULL_DYNAMIC: u8 = 0x00;
/// Elements such as `Tuple()` take no bytes, so the bytes do not bound their number.
const MAX_EMPTY_ELEMENTS: u64 = 1 << 10;

/// Appends the binary form of one row.
pub(crate) fn write(ty: &Type, column: &Column, row: usize, session: &Zone, out: &mut Vec<u8>) -> Result<()> {
    match (ty.storage(), column) {
        (Type::Tuple(_) | Type::Nothing, Column::Fixed(_)) => {}
        (Type::QBit { len, .. }, Column::Fixed(vectors)) => {
            out.put_len(*len);
            out.put(vectors.value(row));
        }
        (_, Column::Fixed(fixed)) => out.put(fixed.value(row)),
        (Type::Json(_), Column::Strings(texts)) => json_parse::parse(ty, texts.value(row), session, false, out)?,
        (_, Column::Strings(strings)) => out.put_string(strings.value(row)),
        (Type::Nullable(inner), Column::Nullable(nulls, values)) => {
            out.put_u8(nulls.is_null(row).into());
            if nulls.is_valid(row) {
                write(inner, values, row, session, out)?;
            }
        }
        (Type::LowCardinality(inner), Column::Dictionary(keys, values)) => {
            let is_null = inner.holds_null() && keys[row] == 0;
            out.extend(inner.holds_null().then_some(u8::from(is_null)));
            if !is_null {
                write(inner.base(), values, keys[row] as usize, session, out)?;
            }
        }
        (Type::Array(inner) | Type::Map(inner), Column::Array(offsets, values)) => {
            out.put_len(offsets.range(row).len());
            offsets.range(row).try_for_each(|value| write(inner, values, value, session, out))?;
        }
        (Type::Tuple(elements), Column::Tuple(columns)) => {
            elements
                .iter()
                .zip(columns)
                .try_for_each(|(element, column)| write(&element.ty, column, row, session, out))?;
        }
        (Type::Variant(members), Column::Variant(variant)) => match variant.locate(row) {
            Some((member, position)) => {
                out.put_u8(member as u8);
                write(&members[member], &variant.members[member], position, session, out)?;
            }
            None => out.put_u8(NULL_VARIANT),
        },
        (_, Column::Dynamic(dynamic)) => write_dynamic(dynamic, row, session, out)?,
        (Type::Json(ty), Column::Json(json)) => write_json(ty, json, row, session, out)?,
        _ => return Err(mismatch(ty)),
    }
    Ok(())
}

pub(crate) fn write_dynamic(dynamic: &Dynamic, row: usize, session: &Zone, out: &mut Vec<u8>) -> Result<()> {
    let Some((member, position)) = dynamic.variant.locate(row) else {
        out.put_u8(NULL_DYNAMIC);
        return Ok(());
    };
    match (&dynamic.types[member], &dynamic.variant.members[member]) {
        (Some(ty), column) => ty.write_binary(out).and_then(|()| write(ty, column, position, session, out))?,
        (None, Column::Strings(shared)) => out.put(shared.value(position)),
        (None, _) => return Err(mismatch(&Type::DYNAMIC)),
    }
    Ok(())
}

fn write_json(ty: &JsonType, json: &Json, row: usize, session: &Zone, out: &mut Vec<u8>) -> Result<()> {
    let present = json.dynamic_paths.iter().zip(&json.dynamic).filter(|(_, path)| path.variant.locate(row).is_some());
    out.put_len(json.typed.len() + present.clone().count() + json.shared_ends.range(row).len());
    for ((path, ty), column) in ty.typed_paths.iter().zip(&json.typed) {
        out.put_string(path);
        write(ty, column, row, session, out)?;
    }
    for (path, dynamic) in present {
        out.put_string(path);
        write_dynamic(dynamic, row, session, out)?;
    }
    for entry in json.shared_ends.range(row) {
        out.put_string(json.shared_paths.value(entry));
        out.put(json.shared_values.value(entry));
    }
    Ok(())
}

/// Appends a type's default: zero, empty, NULL or an Enum's first label.
pub(crate) fn write_default(ty: &Type, out: &mut Vec<u8>) {
    match ty.storage() {
        Type::Nothing => {}
        Type::Nullable(_) => out.put_u8(1),
        Type::Variant(_) => out.put_u8(NULL_VARIANT),
        Type::LowCardinality(inner) => write_default(inner, out),
        Type::Tuple(elements) => elements.iter().for_each(|element| write_default(&element.ty, out)),
        Type::Enum { bytes, labels } => out.put(&labels[0].1.to_le_bytes()[..usize::from(*bytes)]),
        Type::QBit { element, len, .. } => {
            out.put_len(*len);
            (0..*len).for_each(|_| write_default(element, out));
        }
        other => out.resize(out.len() + other.width().unwrap_or(1), 0),
    }
}

/// Passes over one value, checking its structure, and returns its bytes.
pub(crate) fn split<'a>(ty: &Type, bytes: &mut Cursor<'a>, depth: Depth) -> Result<&'a [u8]> {
    bytes.span(|bytes| skip(ty, bytes, depth))
}

/// Checks that `bytes` is exactly one value.
pub(crate) fn check(ty: &Type, bytes: &[u8], depth: Depth) -> Result<()> {
    if split(ty, &mut Cursor::new(bytes), depth)?.len() != bytes.len() {
        bail!(Malformed, "bytes are left over after a binary value of {ty}");
    }
    Ok(())
}

fn skip(ty: &Type, bytes: &mut Cursor<'_>, depth: Depth) -> Result<()> {
    let inside = |ty: &Type, bytes: &mut Cursor<'_>| skip(ty, bytes, depth.deeper()?);
    match ty.storage() {
        Type::Nothing => Ok(()),
        Type::String => bytes.string().map(drop),
        Type::Nullable(inner) => inside(if bytes.u8()? == 0 { inner } else { &Type::Nothing }, bytes),
        Type::LowCardinality(inner) => inside(inner, bytes),
        Type::Array(inner) | Type::Map(inner) => (0..read_count(bytes)?).try_for_each(|_| inside(inner, bytes)),
        Type::QBit { element, len, .. } => match read_count(bytes)? {
            count if count == *len => (0..count).try_for_each(|_| inside(element, bytes)),
            count => bail!(Malformed, "a value of {ty} has {count} elements"),
        },
        Type::Tuple(elements) => elements.iter().try_for_each(|element| inside(&element.ty, bytes)),
        Type::Variant(members) => read_member(members, bytes)?.map_or(Ok(()), |member| inside(&members[member], bytes)),
        Type::Dynamic { .. } => inside(&Type::read_binary(bytes, depth)?, bytes),
        Type::Json(json) => read_paths(json, bytes, depth).map(drop),
        scalar => bytes.take(scalar.width().ok_or_else(|| opaque(ty))? as u64).map(drop),
    }
}

pub(super) fn read_count(bytes: &mut Cursor<'_>) -> Result<usize> {
    let count = bytes.varint()?;
    if count > MAX_EMPTY_ELEMENTS.max(bytes.rest().len() as u64) {
        bail!(Malformed, "a binary value claims {count} elements");
    }
    Ok(count as usize)
}

pub(super) fn read_member(members: &[Type], bytes: &mut Cursor<'_>) -> Result<Option<usize>> {
    match bytes.u8()? {
        NULL_VARIANT => Ok(None),
        member if usize::from(member) < members.len() => Ok(Some(member.into())),
        member => Err(error!(Malformed, "a Variant has no member {member}")),
    }
}

/// One path of a JSON value.
pub(crate) struct Path<'a> {
    pub name: &'a [u8],
    /// Its position among the typed paths. Otherwise the value is a Dynamic one.
    pub typed: Option<usize>,
    pub value: &'a [u8],
}

/// The paths of a JSON value that have a value, sorted.
pub(crate) fn read_paths<'a>(ty: &JsonType, bytes: &mut Cursor<'a>, depth: Depth) -> Result<Vec<Path<'a>>> {
    let mut paths = bytes.list(|bytes| {
        let name = bytes.string()?;
        let typed = ty.typed_path(name);
        let value = split(typed.map_or(&Type::DYNAMIC, |typed| &ty.typed_paths[typed].1), bytes, depth.deeper()?)?;
        Ok(Path { name, typed, value })
    })?;
    paths.retain(|path| path.typed.is_some() || path.value != [NULL_DYNAMIC]);
    paths.sort_by_key(|path| path.name);
    Ok(paths)
}
