//! JSON: a column for each path, and shared data for the paths past the limit.
//!
//! ```text
//! V1           u64 0 | var most paths | as V2
//! V2           u64 2 | var k | str path × k | typed prefixes | Dynamic prefix × k
//!                      typed data | Dynamic data × k | u64 end × n | str path × m | str value × m
//! flattened    u64 3 | as V2, without the shared data
//! text         u64 1 | str × n
//! ```

use std::sync::Arc;

use super::{Column, Dynamic, Offsets, Reader, Strings, Writer, dynamic, string, variant};
use crate::Result;
use crate::bytes::Put;
use crate::error::bail;
use crate::limits::Depth;
use crate::types::JsonType;

const V1: u64 = 0;
const TEXT: u64 = 1;
const V2: u64 = 2;
const FLATTENED: u64 = 3;

#[derive(Clone, Debug)]
pub(crate) struct Json {
    /// In the order of the type's typed paths.
    pub typed: Vec<Column>,
    pub dynamic_paths: Arc<[Vec<u8>]>,
    /// NULL means that the row lacks the path.
    pub dynamic: Vec<Dynamic>,
    pub shared_ends: Offsets,
    /// Sorted within each row.
    pub shared_paths: Strings,
    /// Each is a binary type and a binary value.
    pub shared_values: Strings,
}

pub(super) struct Prefix {
    version: u64,
    paths: Arc<[Vec<u8>]>,
}

pub(super) async fn read_prefix(reader: &mut Reader<'_>, ty: &JsonType, depth: Depth) -> Result<()> {
    let version = reader.input.u64().await?;
    match version {
        V1 => drop(reader.input.varint().await?),
        V2 | FLATTENED => {}
        TEXT => {
            reader.prefixes.push_back(super::Prefix::Json(Prefix { version, paths: Arc::default() }));
            return Ok(());
        }
        _ => bail!(Unsupported, "JSON has the unknown version {version}"),
    }
    let paths = reader.input.parse(|bytes| bytes.list(|bytes| Ok(bytes.string()?.to_vec()))).await?;
    let count = paths.len();
    reader.prefixes.push_back(super::Prefix::Json(Prefix { version, paths: paths.into() }));
    for (_, typed) in &ty.typed_paths {
        reader.prefix(typed, depth).await?;
    }
    for _ in 0..count {
        dynamic::read_prefix(reader, depth).await?;
    }
    Ok(())
}

pub(super) async fn read(reader: &mut Reader<'_>, ty: &JsonType, rows: usize) -> Result<Column> {
    let Some(super::Prefix::Json(Prefix { version, paths })) = reader.prefixes.pop_front() else {
        bail!(Malformed, "JSON has no prefix");
    };
    if version == TEXT {
        return string::read_prefixed(reader, rows).await.map(Column::Strings);
    }
    let (mut typed, mut dynamic) = (Vec::new(), Vec::new());
    for (_, ty) in &ty.typed_paths {
        typed.push(reader.data(ty, rows).await?);
    }
    for _ in 0..paths.len() {
        dynamic.push(dynamic::read(reader, rows).await?);
    }
    let shared_ends = match version {
        FLATTENED => Offsets::from_lengths(std::iter::repeat_n(0, reader.budget.charge(rows, 8)? / 8)),
        _ => Offsets::read(reader, rows).await?,
    };
    let shared_paths = string::read_prefixed(reader, shared_ends.value_count()?).await?;
    let shared_values = string::read_prefixed(reader, shared_ends.total()).await?;
    Ok(Column::Json(Box::new(Json { typed, dynamic_paths: paths, dynamic, shared_ends, shared_paths, shared_values })))
}

pub(super) fn write_prefix(writer: &mut Writer<'_>, ty: &JsonType, column: &Column) -> Result<()> {
    let Column::Json(json) = column else {
        writer.out.put_u64(TEXT);
        return Ok(());
    };
    writer.out.put_u64(V1);
    // 24.8 takes this for the most paths that the insert may have.
    writer.out.put_varint(ty.max_paths.max(json.dynamic_paths.len() as u64));
    writer.out.put_len(json.dynamic_paths.len());
    json.dynamic_paths.iter().for_each(|path| writer.out.put_string(path));
    ty.typed_paths.iter().zip(&json.typed).try_for_each(|((_, ty), typed)| writer.prefix(ty, typed))?;
    json.dynamic.iter().try_for_each(|path| dynamic::write_prefix(writer, path))
}

pub(super) fn write(writer: &mut Writer<'_>, ty: &JsonType, column: &Column) -> Result<()> {
    match column {
        Column::Strings(texts) => string::write_prefixed(writer.out, texts),
        Column::Json(json) => {
            ty.typed_paths.iter().zip(&json.typed).try_for_each(|((_, ty), typed)| writer.data(ty, typed))?;
            json.dynamic.iter().try_for_each(|path| variant::write(writer, path.member_types(), &path.variant))?;
            json.shared_ends.write(writer.out);
            string::write_prefixed(writer.out, &json.shared_paths);
            string::write_prefixed(writer.out, &json.shared_values);
        }
        _ => bail!(Unsupported, "a column does not have the layout of JSON"),
    }
    Ok(())
}
