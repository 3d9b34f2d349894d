//! Checks how deep a footer's schema is, before the `parquet` crate recurses through it.
//!
//! The footer is in Thrift's compact protocol. Its field 2 lists the schema's elements, parents first, and field 5 of
//! an element counts its children.
//!
//! ```text
//! field = (step of the id << 4 | type) value      list = (length << 4 | type) value…      struct = field… 0
//! ```

use crate::bytes::Cursor;
use crate::error::bail;
use crate::limits::Depth;
use crate::{Limits, Result};

const SCHEMA_FIELD: i64 = 2;
const CHILDREN_FIELD: i64 = 5;

pub(super) fn check(footer: &[u8], limits: &Limits) -> Result<()> {
    each_field(&mut Cursor::new(footer), |bytes, id, ty| match id {
        SCHEMA_FIELD => check_schema(bytes, limits).map(|()| false),
        _ => skip(bytes, ty, Depth::default()).map(|()| true),
    })
}

fn check_schema(bytes: &mut Cursor<'_>, limits: &Limits) -> Result<()> {
    let ((count, _), mut open) = (list_header(bytes)?, Vec::<i64>::new());
    for _ in 0..count {
        let mut children = 0;
        each_field(bytes, |bytes, id, ty| {
            match id {
                CHILDREN_FIELD => children = zigzag(bytes)?,
                _ => skip(bytes, ty, Depth::default())?,
            }
            Ok(true)
        })?;
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        if children.unsigned_abs() >= count {
            bail!(Malformed, "a part of its schema has {children} children");
        }
        open.push(children);
        if open.len() > limits.max_type_depth.saturating_add(1) {
            bail!(Limit, "the nesting of the schema passes the limit max_type_depth={}", limits.max_type_depth);
        }
        while open.pop_if(|left| *left <= 0).is_some() {}
    }
    Ok(())
}

/// Goes on for as long as `visit`, which reads the value, says so.
fn each_field(bytes: &mut Cursor<'_>, mut visit: impl FnMut(&mut Cursor<'_>, i64, u8) -> Result<bool>) -> Result<()> {
    let mut id = 0_i64;
    while let header @ 1.. = bytes.u8()? {
        id = if header >> 4 == 0 { zigzag(bytes)? } else { id.wrapping_add((header >> 4).into()) };
        if !visit(bytes, id, header & 15)? {
            break;
        }
    }
    Ok(())
}

fn skip(bytes: &mut Cursor<'_>, ty: u8, depth: Depth) -> Result<()> {
    // A Boolean is part of its field's header, and takes a byte in a list.
    let element = |bytes: &mut Cursor<'_>, ty: u8| skip(bytes, ty.max(3), depth.deeper()?);
    match ty {
        1 | 2 => Ok(()),
        3 => bytes.u8().map(drop),
        4..=6 => bytes.varint().map(drop),
        7 => bytes.u64().map(drop),
        8 => bytes.string().map(drop),
        9 | 10 => list_header(bytes).and_then(|(len, ty)| (0..len).try_for_each(|_| element(bytes, ty))),
        12 => each_field(bytes, |bytes, _, ty| skip(bytes, ty, depth.deeper()?).map(|()| true)),
        _ => bail!(Malformed, "its footer has a field of the unknown type {ty}"),
    }
}

fn list_header(bytes: &mut Cursor<'_>) -> Result<(u64, u8)> {
    let header = bytes.u8()?;
    Ok((if header >> 4 == 15 { bytes.varint()? } else { (header >> 4).into() }, header & 15))
}

fn zigzag(bytes: &mut Cursor<'_>) -> Result<i64> {
    bytes.varint().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}
