//! Variant(T0, T1, …): the member of each row, then each member's own rows.
//!
//! ```text
//! Variant(String, UInt8)    [7, "hi", NULL]    01 00 ff | "hi" | 07
//! ```

use arrow::buffer::ScalarBuffer;

use super::{Column, Prefix, Reader, Writer};
use crate::Result;
use crate::bytes::Put;
use crate::error::bail;
use crate::io::{Pooled, vector};
use crate::limits::Depth;
use crate::types::Type;

pub(crate) const NULL_MEMBER: u16 = u16::MAX;
const NULL_DISCRIMINATOR: u8 = 0xff;
/// So many rows mostly have one member, and are then numbered without a count in memory.
const RUN_ROWS: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    pub members_of_rows: ScalarBuffer<u16>,
    /// The position of each row in its member. NULLs count among themselves.
    pub positions: ScalarBuffer<i32>,
    pub members: Vec<Column>,
}

impl Variant {
    /// A Variant whose `count` members are still to be added, and the rows that each must have.
    pub(crate) fn outline(members_of_rows: ScalarBuffer<u16>, count: usize) -> Result<(Self, Vec<usize>)> {
        if !vector::all(&members_of_rows, |member| (usize::from(member) < count) | (member == NULL_MEMBER)) {
            bail!(Malformed, "a row belongs to none of the {count} types of its column");
        }
        let mut sizes = vec![0; count + 1];
        let mut positions = Pooled::of::<i32>(members_of_rows.len());
        for (positions, members) in
            positions.values_mut::<i32>().chunks_mut(RUN_ROWS).zip(members_of_rows.chunks(RUN_ROWS))
        {
            if vector::all(members, |member| member == members[0]) {
                let size = &mut sizes[usize::from(members[0]).min(count)];
                positions.iter_mut().zip(*size..).for_each(|(position, next)| *position = next as i32);
                *size += members.len();
                continue;
            }
            for (position, member) in positions.iter_mut().zip(members) {
                let size = &mut sizes[usize::from(*member).min(count)];
                *position = *size as i32;
                *size += 1;
            }
        }
        sizes.pop();
        Ok((Self { members_of_rows, positions: positions.into_values(), members: Vec::new() }, sizes))
    }

    /// The member of a row and the position in it, or `None` for NULL.
    #[inline]
    pub(crate) fn locate(&self, row: usize) -> Option<(usize, usize)> {
        let member = self.members_of_rows[row];
        (member != NULL_MEMBER).then(|| (usize::from(member), self.positions[row] as usize))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Mode {
    /// A byte per row.
    Plain,
    /// Runs of `var count`, then `00` and a byte per row, or `01` and one byte for all.
    Runs,
}

pub(super) async fn read_mode(reader: &mut Reader<'_>) -> Result<Mode> {
    match reader.input.u64().await? {
        0 => Ok(Mode::Plain),
        1 => Ok(Mode::Runs),
        mode => bail!(Malformed, "Variant has the unknown mode {mode}"),
    }
}

pub(super) async fn read_prefix(reader: &mut Reader<'_>, members: &[Type], depth: Depth) -> Result<()> {
    let mode = read_mode(reader).await?;
    reader.prefixes.push_back(Prefix::Variant(mode));
    for member in members {
        reader.prefix(member, depth).await?;
    }
    Ok(())
}

pub(super) async fn read(reader: &mut Reader<'_>, members: &[Type], rows: usize) -> Result<Column> {
    let Some(Prefix::Variant(mode)) = reader.prefixes.pop_front() else { bail!(Malformed, "Variant has no prefix") };
    let members_of_rows = read_discriminators(reader, mode, rows).await?;
    read_members(reader, members_of_rows, members.iter().collect()).await.map(Column::Variant)
}

pub(super) async fn read_discriminators(reader: &mut Reader<'_>, mode: Mode, rows: usize) -> Result<ScalarBuffer<u16>> {
    let mut bytes = Pooled::expecting(reader.budget.charge(rows, 1)?);
    while bytes.len() < rows {
        let (start, left) = (bytes.len(), rows - bytes.len());
        let (count, format) = match mode {
            Mode::Plain => (left as u64, 0),
            Mode::Runs => reader.input.parse(|bytes| Ok((bytes.varint()?, bytes.u8()?))).await?,
        };
        if !(1..=left as u64).contains(&count) || format > 1 {
            bail!(Malformed, "a run of Variant discriminators does not fit its column");
        }
        if format == 0 {
            reader.input.append(&mut bytes, count as usize).await?;
        } else {
            let member = reader.input.parse(|bytes| bytes.u8()).await?;
            bytes.resize(start + count as usize);
            bytes.bytes_mut()[start..].fill(member);
        }
    }
    reader.budget.charge(rows, 2)?;
    Ok(vector::map(bytes.bytes(), |byte| if byte == NULL_DISCRIMINATOR { NULL_MEMBER } else { byte.into() }))
}

pub(super) async fn read_members(
    reader: &mut Reader<'_>,
    members_of_rows: ScalarBuffer<u16>,
    types: Vec<&Type>,
) -> Result<Variant> {
    reader.budget.charge(members_of_rows.len(), 4)?;
    let (mut variant, sizes) = Variant::outline(members_of_rows, types.len())?;
    for (ty, size) in types.into_iter().zip(sizes) {
        variant.members.push(reader.data(ty, size).await?);
    }
    Ok(variant)
}

pub(super) fn write_prefix<'a>(
    writer: &mut Writer<'_>,
    types: impl Iterator<Item = &'a Type>,
    variant: &Variant,
) -> Result<()> {
    writer.out.put_u64(Mode::Plain as u64);
    types.zip(&variant.members).try_for_each(|(ty, member)| writer.prefix(ty, member))
}

pub(super) fn write<'a>(
    writer: &mut Writer<'_>,
    types: impl Iterator<Item = &'a Type>,
    variant: &Variant,
) -> Result<()> {
    // The low byte of `NULL_MEMBER` is `NULL_DISCRIMINATOR`.
    writer.out.put_buffer(vector::map(&variant.members_of_rows, |member| member as u8).inner());
    types.zip(&variant.members).try_for_each(|(ty, member)| writer.data(ty, member))
}
