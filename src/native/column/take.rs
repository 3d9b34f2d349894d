//! Picks rows of a column by index.

use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::{Column, Dynamic, Fixed, Json, NULL_MEMBER, Offsets, Strings, Variant};
use crate::Result;
use crate::io::{Pooled, vector};
use crate::limits::Budget;

/// An index that picks the type's default: zero, empty or NULL.
pub(crate) const DEFAULT_ROW: i32 = -1;

#[inline]
fn row(index: i32) -> Option<usize> {
    usize::try_from(index).ok()
}

impl Column {
    pub(crate) fn take(&self, indexes: &[i32], budget: &mut Budget) -> Result<Self> {
        Ok(match self {
            Self::Fixed(fixed) => Self::Fixed(take_fixed(fixed, indexes, budget)?),
            Self::Strings(strings) => Self::Strings(take_strings(strings, indexes, budget)?),
            Self::Nullable(nulls, values) => {
                let valid = |i: usize| row(indexes[i]).is_some_and(|row| nulls.is_valid(row));
                let nulls = NullBuffer::new(BooleanBuffer::collect_bool(indexes.len(), valid));
                Self::Nullable(nulls, Box::new(values.take(indexes, budget)?))
            }
            Self::Array(offsets, values) => {
                let (offsets, inner) = take_ranges(offsets, indexes, budget)?;
                Self::Array(offsets, Box::new(values.take(&inner, budget)?))
            }
            Self::Tuple(elements) => Self::Tuple(take_each(elements, indexes, budget)?),
            Self::Dictionary(keys, values) => {
                budget.charge(indexes.len(), 4)?;
                // The server keeps NULL or the default in slot 0.
                let values =
                    if values.len() == 0 { Box::new(values.take(&[DEFAULT_ROW], budget)?) } else { values.clone() };
                Self::Dictionary(vector::map(indexes, |index| row(index).map_or(0, |row| keys[row])), values)
            }
            Self::Variant(variant) => Self::Variant(take_variant(variant, indexes, budget)?),
            Self::Dynamic(dynamic) => Self::Dynamic(take_dynamic(dynamic, indexes, budget)?),
            Self::Json(json) => {
                let (shared_ends, shared) = take_ranges(&json.shared_ends, indexes, budget)?;
                let dynamic = json.dynamic.iter().map(|path| take_dynamic(path, indexes, budget));
                Self::Json(Box::new(Json {
                    dynamic: dynamic.collect::<Result<_>>()?,
                    dynamic_paths: json.dynamic_paths.clone(),
                    typed: take_each(&json.typed, indexes, budget)?,
                    shared_ends,
                    shared_paths: take_strings(&json.shared_paths, &shared, budget)?,
                    shared_values: take_strings(&json.shared_values, &shared, budget)?,
                }))
            }
            Self::Sparse(_) | Self::Replicated(..) => self.clone().expand(budget)?.take(indexes, budget)?,
        })
    }
}

fn take_each(columns: &[Column], indexes: &[i32], budget: &mut Budget) -> Result<Vec<Column>> {
    columns.iter().map(|column| column.take(indexes, budget)).collect()
}

fn take_fixed(fixed: &Fixed, indexes: &[i32], budget: &mut Budget) -> Result<Fixed> {
    #[inline(always)]
    fn copy(from: &[u8], indexes: &[i32], to: &mut [u8], width: usize) {
        for (index, target) in indexes.iter().zip(to.chunks_exact_mut(width)) {
            match row(*index) {
                Some(row) => target.copy_from_slice(&from[row * width..][..width]),
                None => target.fill(0),
            }
        }
    }
    let mut bytes = Pooled::new(budget.charge(indexes.len(), fixed.width)?);
    // A constant width turns the copy into one move.
    match fixed.width {
        1 => copy(&fixed.bytes, indexes, bytes.bytes_mut(), 1),
        4 => copy(&fixed.bytes, indexes, bytes.bytes_mut(), 4),
        8 => copy(&fixed.bytes, indexes, bytes.bytes_mut(), 8),
        16 => copy(&fixed.bytes, indexes, bytes.bytes_mut(), 16),
        width => copy(&fixed.bytes, indexes, bytes.bytes_mut(), width),
    }
    Ok(Fixed { width: fixed.width, bytes: bytes.freeze() })
}

fn take_lengths(offsets: &Offsets, indexes: &[i32], budget: &mut Budget) -> Result<Offsets> {
    budget.charge(indexes.len(), 8)?;
    Ok(Offsets::from_lengths(indexes.iter().map(|index| row(*index).map_or(0, |row| offsets.range(row).len()))))
}

fn take_strings(strings: &Strings, indexes: &[i32], budget: &mut Budget) -> Result<Strings> {
    let offsets = take_lengths(&strings.offsets, indexes, budget)?;
    let mut bytes = Pooled::new(budget.charge(offsets.total(), 1)?);
    let target = bytes.bytes_mut();
    for (index, range) in indexes.iter().zip(offsets.ranges()) {
        if let Some(row) = row(*index) {
            strings.copy_value(row, target, range.start);
        }
    }
    Ok(Strings::new(offsets, bytes.freeze()))
}

/// Returns the new offsets, and the indexes of the values that they cover.
fn take_ranges(offsets: &Offsets, indexes: &[i32], budget: &mut Budget) -> Result<(Offsets, Vec<i32>)> {
    let taken = take_lengths(offsets, indexes, budget)?;
    let mut inner = Vec::with_capacity(budget.charge(taken.value_count()?, 4)? / 4);
    for row in indexes.iter().filter_map(|index| row(*index)) {
        inner.extend(offsets.range(row).map(|value| value as i32));
    }
    Ok((taken, inner))
}

fn take_variant(variant: &Variant, indexes: &[i32], budget: &mut Budget) -> Result<Variant> {
    budget.charge(indexes.len(), 10)?;
    let members = vector::map(indexes, |index| row(index).map_or(NULL_MEMBER, |row| variant.members_of_rows[row]));
    let (mut taken, sizes) = Variant::outline(members, variant.members.len())?;
    let mut wanted: Vec<Vec<i32>> = sizes.into_iter().map(Vec::with_capacity).collect();
    for (member, position) in indexes.iter().filter_map(|index| variant.locate(row(*index)?)) {
        wanted[member].push(position as i32);
    }
    for (member, wanted) in variant.members.iter().zip(wanted) {
        taken.members.push(member.take(&wanted, budget)?);
    }
    Ok(taken)
}

fn take_dynamic(dynamic: &Dynamic, indexes: &[i32], budget: &mut Budget) -> Result<Dynamic> {
    Ok(Dynamic { types: dynamic.types.clone(), variant: take_variant(&dynamic.variant, indexes, budget)? })
}
