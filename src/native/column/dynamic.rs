//! Dynamic: a Variant whose members each block lists anew.
//!
//! ```text
//! V1           u64 1 | var ignored | var k | type × k | Variant prefix    Variant data
//! V2           u64 2 |               var k | type × k | Variant prefix    Variant data
//! flattened    u64 3 |               var k | type × k | their prefixes    index × n | their data
//! ```
//!
//! V1 and V2 have one more member, which is not listed: the shared variant. It is String data,
//! where each string is a binary type and a binary value.

use std::sync::Arc;

use super::variant::{self, Mode, NULL_MEMBER, Variant};
use super::{Reader, Writer, dictionary};
use crate::Result;
use crate::bytes::Put;
use crate::error::bail;
use crate::io::vector;
use crate::limits::Depth;
use crate::types::Type;

const V1: u64 = 1;
const V2: u64 = 2;
const FLATTENED: u64 = 3;
static SHARED_TYPE: Type = Type::String;

#[derive(Clone, Debug)]
pub(crate) struct Dynamic {
    /// The type of each member. `None` is the shared variant.
    pub types: Arc<[Option<Type>]>,
    pub variant: Variant,
}

impl Dynamic {
    /// The most types that V1 and V2 can list.
    pub(crate) const MAX_LISTED: usize = 254;
    /// The members are sorted by name, and this is the shared variant's.
    pub(crate) const SHARED_NAME: &str = "SharedVariant";

    pub(super) fn member_types(&self) -> impl Iterator<Item = &Type> {
        self.types.iter().map(stored_as)
    }
}

fn stored_as(ty: &Option<Type>) -> &Type {
    ty.as_ref().unwrap_or(&SHARED_TYPE)
}

pub(super) struct Prefix {
    types: Arc<[Option<Type>]>,
    /// `None` when flattened.
    mode: Option<Mode>,
}

pub(super) async fn read_prefix(reader: &mut Reader<'_>, depth: Depth) -> Result<()> {
    let dialect = reader.dialect;
    let version = reader.input.u64().await?;
    match version {
        V1 => drop(reader.input.varint().await?),
        V2 | FLATTENED => {}
        _ => bail!(Unsupported, "Dynamic has the unknown version {version}"),
    }
    let listed = reader.input.parse(|bytes| bytes.list(|bytes| dialect.read_type(bytes, depth))).await?;
    if listed.len() > if version == FLATTENED { usize::from(NULL_MEMBER) - 1 } else { Dynamic::MAX_LISTED } {
        bail!(Limit, "a Dynamic column lists {} types", listed.len());
    }
    reader.budget.charge(listed.len() + 1, 256)?;
    let mut members: Vec<_> = listed.into_iter().map(|(name, ty)| (name, Some(ty))).collect();
    let mut mode = None;
    if version != FLATTENED {
        members.push((Dynamic::SHARED_NAME.to_owned(), None));
        members.sort_by(|a, b| a.0.cmp(&b.0));
        mode = Some(variant::read_mode(reader).await?);
    }
    let types: Arc<[_]> = members.into_iter().map(|(_, ty)| ty).collect();
    reader.prefixes.push_back(super::Prefix::Dynamic(Prefix { types: types.clone(), mode }));
    for ty in types.iter().flatten() {
        reader.prefix(ty, depth).await?;
    }
    Ok(())
}

pub(super) async fn read(reader: &mut Reader<'_>, rows: usize) -> Result<Dynamic> {
    let Some(super::Prefix::Dynamic(Prefix { types, mode })) = reader.prefixes.pop_front() else {
        bail!(Malformed, "Dynamic has no prefix");
    };
    let members_of_rows = match mode {
        Some(mode) => variant::read_discriminators(reader, mode, rows).await?,
        None => {
            let null = types.len() as i32;
            let (indexes, needed) = dictionary::read_indexes(reader, rows, if null <= 0xff { 1 } else { 2 }).await?;
            if needed > null as u64 + 1 {
                bail!(Malformed, "a row belongs to none of the {null} types of its column");
            }
            vector::map(&indexes, |index| if index == null { NULL_MEMBER } else { index as u16 })
        }
    };
    let variant = variant::read_members(reader, members_of_rows, types.iter().map(stored_as).collect()).await?;
    Ok(Dynamic { types, variant })
}

/// Writes V1, which every server with Dynamic reads. The members must be sorted, with the shared one.
pub(super) fn write_prefix(writer: &mut Writer<'_>, dynamic: &Dynamic) -> Result<()> {
    let listed = dynamic.types.iter().flatten();
    writer.out.put_u64(V1);
    writer.out.put_len(listed.clone().count());
    writer.out.put_len(listed.clone().count());
    for ty in listed {
        writer.dialect.write_type(writer.out, &ty.to_string(), ty)?;
    }
    variant::write_prefix(writer, dynamic.member_types(), &dynamic.variant)
}
