//! Unions and plain arrays into Variant and Dynamic, by way of each row's binary value.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use arrow::array::{Array, AsArray, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::DataType;

use super::{Encoder, Incoming, text};
use crate::Result;
use crate::bytes::Put;
use crate::convert::decode::array_of;
use crate::convert::infer::{is_other_child, member_type};
use crate::error::{bail, error};
use crate::limits::{Budget, Depth};
use crate::native::column::{Column, Strings, StringsBuilder};
use crate::types::Type;
use crate::value::binary;
use crate::value::gather::{DEFAULT, gather};

pub(super) fn encode(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Column> {
    let DataType::Union(fields, _) = source.array.data_type() else {
        let values = tagged_values(encoder, ty, source)?;
        return gather(ty, &values.iter().collect::<Vec<_>>(), &mut Budget::unlimited());
    };
    let union = source.array.as_union();
    let mut rows_of_children: [Vec<usize>; 128] = std::array::from_fn(|_| Vec::new());
    for row in (0..union.len()).filter(|row| source.matters(*row)) {
        rows_of_children[union.type_id(row) as usize].push(row);
    }
    let mut children = Vec::new();
    for (id, field) in fields.iter().filter(|(id, _)| !rows_of_children[*id as usize].is_empty()) {
        let rows = &rows_of_children[id as usize];
        let picks = UInt64Array::from_iter_values(rows.iter().map(|row| union.value_offset(*row) as u64));
        let array = take(union.child(id), &picks, None)?;
        let child = Incoming::new(field, &array);
        let values =
            if is_other_child(field) { tagged_others(encoder, ty, child) } else { tagged_values(encoder, ty, child) };
        children.push((rows, values.map_err(|e| e.map_row(|row| rows[row]))?));
    }
    let mut values = vec![DEFAULT; union.len()];
    for (rows, child) in &children {
        rows.iter().zip(child.iter()).for_each(|(row, value)| values[*row] = value);
    }
    gather(ty, &values, &mut Budget::unlimited())
}

/// What stands before a value of `member` in a binary value of `ty`.
fn tag(ty: &Type, member: &Type) -> Result<Vec<u8>> {
    let mut tag = Vec::new();
    match ty.storage() {
        _ if member.holds_null() => bail!(Value, "{member} cannot be a member of {ty:.200}"),
        Type::Variant(members) => match members.iter().position(|known| known == member) {
            Some(position) => tag.put_u8(position as u8),
            None => bail!(Value, "{member} is not a member of {ty:.200}"),
        },
        _ => member.write_binary(&mut tag)?,
    }
    Ok(tag)
}

/// The values of an array that is all of one type. Rows that do not matter are empty.
fn tagged_values(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Strings> {
    let (member, column) = choose_member(encoder, ty, source)?;
    let (tag, mut values) = (tag(ty, &member)?, StringsBuilder::new(column.len()));
    for row in 0..column.len() {
        if source.matters(row) {
            values.bytes.put(&tag);
            binary::write(&member, &column, row, &encoder.session, &mut values.bytes).map_err(|e| e.at_row(row))?;
        }
        values.end_value();
    }
    Ok(values.finish())
}

/// The array's own type, or else the nearest member of a Variant that holds all its values.
fn choose_member(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<(Type, Column)> {
    let own = member_type(&source.field.clone().with_data_type(source.array.data_type().clone()))?;
    let Type::Variant(members) = ty.storage() else {
        return encoder.column(&own, source).map(|column| (own, column));
    };
    let mut candidates: Vec<_> = members.iter().filter_map(|member| Some((distance(&own, member)?, member))).collect();
    candidates.sort_by_cached_key(|(distance, member)| {
        (**member != own, member.to_string() != *source.field.name(), *distance)
    });
    let exactly = Encoder { cast: false, ..encoder.clone() };
    let mut attempts: Vec<_> = candidates.iter().map(|(_, member)| (&exactly, *member)).collect();
    if encoder.cast {
        let printed = members.iter().filter(|member| matches!(member.base(), Type::String | Type::Json(_)));
        attempts.extend(candidates.iter().map(|(_, member)| *member).chain(printed).map(|member| (encoder, member)));
    }
    let mut first_error = None;
    for (encoder, member) in attempts {
        match encoder.column(member, source) {
            Ok(column) => return Ok((member.clone(), column)),
            Err(error) => first_error = first_error.or(error.row().is_some().then_some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| source.wrong_type(ty)))
}

/// How unlike two types are, at any depth. `None` where a value would become another kind, as a number a date.
fn distance(own: &Type, member: &Type) -> Option<u8> {
    use Type::*;
    let (own, member) = (own.base(), member.base());
    match (own, member) {
        _ if own == member => Some(0),
        (
            Array(own) | Map(own) | QBit { element: own, .. },
            Array(inner) | Map(inner) | QBit { element: inner, .. },
        ) => distance(own, inner),
        (Tuple(parts), Tuple(elements)) if parts.len() == elements.len() => {
            parts.iter().zip(elements).try_fold(0, |most, (part, same_place)| {
                let named = elements.iter().find(|element| part.name.is_some() && element.name == part.name);
                Some(distance(&part.ty, &named.unwrap_or(same_place).ty)?.max(most))
            })
        }
        _ if std::mem::discriminant(own) == std::mem::discriminant(member) => Some(1),
        (Date | Date32, Date | Date32)
        | (DateTime(_) | DateTime64(..), DateTime(_) | DateTime64(..))
        | (Time | Time64(_), Time | Time64(_))
        | (BFloat16 | Float32 | Float64, BFloat16 | Float32 | Float64)
        | (Enum { .. } | FixedString(_) | Json(_), String) => Some(1),
        _ if own.is_number() && member.is_number() => Some(2),
        _ if own.is_moment() && member.is_moment() => Some(3),
        (Time | Time64(_), Interval(_))
        | (String | FixedString(_) | Enum { .. } | Nothing | Variant(_) | Dynamic { .. }, _)
        | (_, Variant(_) | Dynamic { .. }) => Some(3),
        _ => None,
    }
}

/// The values of a Dynamic's `other` child, which names the type of each.
fn tagged_others(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Strings> {
    let other = source.array.as_struct();
    let [names, bytes] = [0, 2].map(|i| text::strings(ty, Incoming { array: other.column(i), ..source }));
    let (names, bytes) = (names?, bytes?);
    let (mut known, mut values) = (HashMap::new(), StringsBuilder::new(other.len()));
    source.convert_rows(|row| {
        let (member, tag) = match known.entry(names.value(row)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let member = Type::parse(&String::from_utf8_lossy(entry.key()), Depth::default())?;
                let is_foreign = matches!(ty.storage(), Type::Variant(members) if !members.contains(&member));
                let tag = if is_foreign { None } else { Some(tag(ty, &member)?) };
                entry.insert((member, tag))
            }
        };
        binary::check(member, bytes.value(row), Depth::default())
            .map_err(|e| error!(Value, "the bytes are no {member}: {e}"))?;
        if let Some(tag) = tag {
            values.bytes.put(tag);
            values.bytes.put(bytes.value(row));
        } else {
            let column = gather(member, &[bytes.value(row)], &mut Budget::unlimited())?;
            let (field, array) = array_of(member, column, &encoder.session)?;
            values.bytes.put(tagged_values(encoder, ty, Incoming::new(&field, &array))?.value(0));
        }
        values.end_value();
        Ok(())
    })?;
    Ok(values.finish())
}
