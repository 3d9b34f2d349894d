//! Builds a column from binary values, by splitting them among the type's children.

use std::cmp::Reverse;
use std::collections::HashMap;

use arrow::buffer::NullBuffer;

use super::binary::{read_count, read_member, read_paths, split, write_default};
use crate::Result;
use crate::bytes::Cursor;
use crate::io::Pooled;
use crate::limits::{Budget, Depth};
use crate::native::column::{Column, Dynamic, Fixed, Json, NULL_MEMBER, Offsets, Strings, Variant};
use crate::types::{JsonType, Type, opaque};

/// Stands for the type's default: zero, empty or NULL.
pub(crate) const DEFAULT: &[u8] = &[];
/// A JSON path with a column of its own takes room in every row, so this bounds rows times such paths.
const MOST_PATH_CELLS: usize = 16 << 20;

/// Each of `values` is [`DEFAULT`] or has passed [`check`](super::binary::check).
pub(crate) fn gather(ty: &Type, values: &[&[u8]], budget: &mut Budget) -> Result<Column> {
    budget.charge(values.len(), size_of::<&[u8]>())?;
    Ok(match ty.storage() {
        Type::String => {
            let strings = each(values, DEFAULT, |bytes| bytes.string())?;
            Column::Strings(Strings::gather(strings.into_iter()))
        }
        Type::Nullable(inner) => {
            let (nulls, values) = split_nulls(values);
            Column::Nullable(nulls, Box::new(gather(inner, &values, budget)?))
        }
        Type::LowCardinality(inner) => gather_dictionary(inner, values, budget)?,
        Type::Array(inner) | Type::Map(inner) => {
            let mut elements = Vec::new();
            let lengths = each(values, 0, |bytes| {
                let count = read_count(bytes)?;
                budget.charge(count, size_of::<&[u8]>())?;
                (0..count).try_for_each(|_| split(inner, bytes, Depth::CHECKED).map(|value| elements.push(value)))?;
                Ok(count)
            })?;
            Column::Array(Offsets::from_lengths(lengths.into_iter()), Box::new(gather(inner, &elements, budget)?))
        }
        Type::Tuple(elements) if !elements.is_empty() => {
            let (mut rests, mut columns) = (values.to_vec(), Vec::new());
            for element in elements {
                let heads = each(&rests, DEFAULT, |bytes| split(&element.ty, bytes, Depth::CHECKED))?;
                rests.iter_mut().zip(&heads).for_each(|(rest, head)| *rest = &rest[head.len()..]);
                columns.push(gather(&element.ty, &heads, budget)?);
            }
            Column::Tuple(columns)
        }
        Type::Variant(members) => {
            let rows = each(values, (NULL_MEMBER, DEFAULT), |bytes| {
                Ok((read_member(members, bytes)?.map_or(NULL_MEMBER, |member| member as u16), bytes.rest()))
            })?;
            Column::Variant(gather_members(&rows, members.len(), |member, values| {
                gather(&members[member], values, budget)
            })?)
        }
        Type::Dynamic { max_types } => Column::Dynamic(gather_dynamic(values, *max_types, budget)?),
        Type::Json(json) => Column::Json(Box::new(gather_json(json, values, budget)?)),
        Type::QBit { element, len, .. } => {
            let vectors = each(values, DEFAULT, |bytes| bytes.varint().map(|_| bytes.rest()))?;
            gather_fixed(len * element.width().unwrap_or(1), &vectors, budget)?
        }
        Type::AggregateFunction(_) => return Err(opaque(ty)),
        scalar => gather_fixed(scalar.width().unwrap_or(1), values, budget)?,
    })
}

fn each<'a, T: Clone>(
    values: &[&'a [u8]],
    default: T,
    mut read: impl FnMut(&mut Cursor<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    values
        .iter()
        .map(|value| if value.is_empty() { Ok(default.clone()) } else { read(&mut Cursor::new(value)) })
        .collect()
}

fn gather_fixed(width: usize, values: &[&[u8]], budget: &mut Budget) -> Result<Column> {
    let mut bytes = Pooled::zeroed(budget.charge(values.len(), width)?);
    for (target, value) in bytes.bytes_mut().chunks_exact_mut(width).zip(values) {
        target[..value.len()].copy_from_slice(value);
    }
    Ok(Column::Fixed(Fixed { width, bytes: bytes.freeze() }))
}

fn split_nulls<'a>(values: &[&'a [u8]]) -> (NullBuffer, Vec<&'a [u8]>) {
    let nulls = values.iter().map(|value| value.first() == Some(&0)).collect();
    (nulls, values.iter().map(|value| value.get(1..).unwrap_or(DEFAULT)).collect())
}

fn gather_dictionary(inner: &Type, values: &[&[u8]], budget: &mut Budget) -> Result<Column> {
    let values = if inner.holds_null() { split_nulls(values).1 } else { values.to_vec() };
    // NULL has become `DEFAULT`, and so takes slot 0.
    let (mut slots, mut distinct) = (HashMap::from([(DEFAULT, 0)]), vec![DEFAULT]);
    let keys = values.into_iter().map(|value| {
        *slots.entry(value).or_insert_with(|| {
            distinct.push(value);
            distinct.len() as i32 - 1
        })
    });
    Ok(Column::Dictionary(keys.collect(), Box::new(gather(inner.base(), &distinct, budget)?)))
}

fn gather_members(
    rows: &[(u16, &[u8])],
    count: usize,
    mut gather_member: impl FnMut(usize, &[&[u8]]) -> Result<Column>,
) -> Result<Variant> {
    let (mut variant, sizes) = Variant::outline(rows.iter().map(|(member, _)| *member).collect(), count)?;
    let mut values: Vec<Vec<&[u8]>> = sizes.into_iter().map(Vec::with_capacity).collect();
    for (member, value) in rows.iter().filter(|(member, _)| *member != NULL_MEMBER) {
        values[usize::from(*member)].push(value);
    }
    for (member, values) in values.iter().enumerate() {
        variant.members.push(gather_member(member, values)?);
    }
    Ok(variant)
}

/// The distinct types of some Dynamic values, in the order in which they first came.
#[derive(Default)]
pub(crate) struct SeenTypes<'a> {
    positions: HashMap<&'a [u8], usize>,
    last: Option<(&'a [u8], usize)>,
    pub types: Vec<Type>,
}

impl<'a> SeenTypes<'a> {
    /// Splits a Dynamic value into the position of its type and its bare value. NULL gives `None`.
    pub(crate) fn split(&mut self, value: &'a [u8], depth: Depth) -> Result<Option<(usize, &'a [u8])>> {
        // No encoded type is the start of another.
        if let Some((encoded, position)) = self.last
            && let Some(bare) = value.strip_prefix(encoded)
        {
            return Ok(Some((position, bare)));
        }
        let mut bytes = Cursor::new(value);
        let ty = if value.is_empty() { Type::Nothing } else { Type::read_binary(&mut bytes, depth)? };
        if ty == Type::Nothing {
            return Ok(None);
        }
        let encoded = &value[..value.len() - bytes.rest().len()];
        let position = *self.positions.entry(encoded).or_insert_with(|| {
            self.types.push(ty);
            self.types.len() - 1
        });
        self.last = Some((encoded, position));
        Ok(Some((position, bytes.rest())))
    }
}

fn gather_dynamic(values: &[&[u8]], max_types: u8, budget: &mut Budget) -> Result<Dynamic> {
    let mut seen = SeenTypes::default();
    let rows = values.iter().map(|value| seen.split(value, Depth::CHECKED)).collect::<Result<Vec<_>>>()?;
    let listed = Dynamic::MAX_LISTED.min(max_types.into());
    let mut members: Vec<_> = seen.types.into_iter().take(listed).map(Some).enumerate().collect();
    let shared = members.len();
    members.push((shared, None));
    members.sort_by_cached_key(|(_, ty)| ty.as_ref().map_or(Dynamic::SHARED_NAME.to_owned(), Type::to_string));
    let mut member_of_seen = vec![0; members.len()];
    members.iter().zip(0..).for_each(|((seen, _), member)| member_of_seen[*seen] = member);
    let rows = rows.into_iter().zip(values).map(|(row, whole)| match row {
        Some((seen, bare)) if seen < shared => (member_of_seen[seen], bare),
        Some(_) => (member_of_seen[shared], *whole),
        None => (NULL_MEMBER, DEFAULT),
    });
    let variant =
        gather_members(&rows.collect::<Vec<_>>(), members.len(), |member, values| match &members[member].1 {
            Some(ty) => gather(ty, values, budget),
            None => Ok(Column::Strings(Strings::gather(values.iter().copied()))),
        })?;
    Ok(Dynamic { types: members.into_iter().map(|(_, ty)| ty).collect(), variant })
}

fn gather_json(ty: &JsonType, values: &[&[u8]], budget: &mut Budget) -> Result<Json> {
    let rows = values.len();
    budget.charge(rows, ty.typed_paths.len() * size_of::<&[u8]>())?;
    let mut defaults = vec![Vec::new(); ty.typed_paths.len()];
    for ((_, ty), default) in ty.typed_paths.iter().zip(&mut defaults) {
        if ty.contains(&|part| matches!(part, Type::Enum { .. })) {
            budget.charge(1, widest_default(ty))?;
            write_default(ty, default);
        }
    }
    let mut typed: Vec<_> = defaults.iter().map(|default| vec![default.as_slice(); rows]).collect();
    let mut untyped: HashMap<_, Vec<(usize, &[u8])>, ahash::RandomState> = HashMap::default();
    for (row, value) in values.iter().enumerate().filter(|(_, value)| !value.is_empty()) {
        for path in read_paths(ty, &mut Cursor::new(value), Depth::CHECKED)? {
            match path.typed {
                Some(position) => typed[position][row] = path.value,
                None => untyped.entry(path.name).or_default().push((row, path.value)),
            }
        }
    }
    // As on the server, the commonest paths get the columns.
    let mut own: Vec<_> = untyped.into_iter().collect();
    own.sort_unstable_by_key(|(name, values)| (Reverse(values.len()), *name));
    let most = (MOST_PATH_CELLS / rows.max(1)).min(usize::try_from(ty.max_paths).unwrap_or(usize::MAX));
    let rest = own.split_off(most.min(own.len()));
    own.sort_unstable_by_key(|(name, _)| *name);
    let mut shared: Vec<_> =
        rest.iter().flat_map(|(name, values)| values.iter().map(|(row, value)| (*row, *name, *value))).collect();
    shared.sort_unstable();
    let mut lengths = vec![0; rows];
    shared.iter().for_each(|(row, ..)| lengths[*row] += 1);

    let typed = ty.typed_paths.iter().zip(typed).map(|((_, ty), values)| gather(ty, &values, budget));
    Ok(Json {
        typed: typed.collect::<Result<_>>()?,
        dynamic_paths: own.iter().map(|(name, _)| name.to_vec()).collect(),
        dynamic: own
            .iter()
            .map(|(_, values)| gather_path(values, rows, ty.max_types, budget))
            .collect::<Result<_>>()?,
        shared_ends: Offsets::from_lengths(lengths.into_iter()),
        shared_paths: Strings::gather(shared.iter().map(|(_, name, _)| *name)),
        shared_values: Strings::gather(shared.iter().map(|(.., value)| *value)),
    })
}

/// A bound on the bytes of a type's default. A type's name is a claim too.
fn widest_default(ty: &Type) -> usize {
    match ty {
        Type::QBit { len, .. } => 8 * (len + 1),
        _ => ty.width().unwrap_or(1) + ty.children().into_iter().map(widest_default).sum::<usize>(),
    }
}

/// The column of a path that only some of the `rows` have.
fn gather_path(present: &[(usize, &[u8])], rows: usize, max_types: u8, budget: &mut Budget) -> Result<Dynamic> {
    // Only a damaged value has a path twice.
    let present: Vec<_> = present.chunk_by(|a, b| a.0 == b.0).map(|repeats| repeats[0]).collect();
    let values: Vec<_> = present.iter().map(|(_, value)| *value).collect();
    let Dynamic { types, variant } = gather_dynamic(&values, max_types, budget)?;
    let mut members = vec![NULL_MEMBER; budget.charge(rows, 6)? / 6];
    present.iter().zip(&variant.members_of_rows).for_each(|((row, _), member)| members[*row] = *member);
    let (spread, _) = Variant::outline(members.into(), types.len())?;
    Ok(Dynamic { types, variant: Variant { members: variant.members, ..spread } })
}
