//! Variant and Dynamic as dense unions. Child 0 holds the NULLs.

use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray, StructArray, UnionArray, new_empty_array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, UnionFields};

use super::{Decoder, text};
use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::io::vector;
use crate::native::column::{Column, Dynamic, Strings, StringsBuilder, Variant, mismatch};
use crate::types::Type;
use crate::value::binary;
use crate::value::gather::{SeenTypes, gather};

pub(super) fn from_variant(
    decoder: &mut Decoder<'_>,
    types: &[Type],
    variant: &Variant,
    fields: &UnionFields,
) -> Result<ArrayRef> {
    let members = types.iter().zip(&variant.members).zip(fields.iter().skip(1));
    let children = members.map(|((ty, member), (_, field))| decoder.array(ty, member, field.data_type()));
    // Adding one wraps `NULL_MEMBER` around to child 0.
    let ids = vector::map(&variant.members_of_rows, |member| member.wrapping_add(1) as i8);
    assemble(fields, ids, variant.positions.clone(), children.collect::<Result<_>>()?)
}

fn assemble(
    fields: &UnionFields,
    ids: ScalarBuffer<i8>,
    offsets: ScalarBuffer<i32>,
    mut children: Vec<ArrayRef>,
) -> Result<ArrayRef> {
    let nulls = ids.len() - children.iter().map(|child| child.len()).sum::<usize>();
    children.insert(0, Arc::new(NullArray::new(nulls)));
    Ok(Arc::new(UnionArray::try_new(fields.clone(), ids, Some(offsets), children)?))
}

/// A type that a block holds, with the union's child for it, counted from the one after Null.
struct Route {
    ty: Type,
    name: String,
    child: usize,
}

impl Route {
    fn id(&self) -> i8 {
        self.child as i8 + 1
    }
}

/// Where a row's value lies.
#[derive(Clone, Copy)]
enum Value<'a> {
    Member(&'a Column, usize),
    Shared(&'a [u8]),
}

pub(super) fn from_dynamic(decoder: &mut Decoder<'_>, dynamic: &Dynamic, fields: &UnionFields) -> Result<ArrayRef> {
    let (own_types, variant) = (&decoder.mapping.dynamic_children, &dynamic.variant);
    let route = |ty: &Type| Route {
        ty: ty.clone(),
        name: ty.to_string(),
        child: own_types.iter().position(|own| own == ty).unwrap_or(own_types.len()),
    };
    let mut seen = SeenTypes::default();
    let shared = split_shared(decoder, dynamic, &mut seen)?;
    let shared_routes: Vec<Route> = seen.types.iter().map(route).collect();
    let member_routes: Vec<Option<Route>> = dynamic.types.iter().map(|ty| ty.as_ref().map(route)).collect();

    // A member that is alone in its child is converted whole. The others go value by value.
    let mut whole: Vec<Option<&Column>> = vec![None; own_types.len() + 1];
    for (route, member) in member_routes.iter().zip(&variant.members) {
        if let Some(route) = route.as_ref().filter(|route| route.child < own_types.len()) {
            let sharers =
                member_routes.iter().flatten().chain(&shared_routes).filter(|other| other.child == route.child);
            whole[route.child] = (sharers.count() == 1).then_some(member);
        }
    }
    let rows = decoder.budget.charge(variant.members_of_rows.len(), 5)? / 5;
    let mut loose: Vec<Vec<(&Route, Value<'_>)>> = whole.iter().map(|_| Vec::new()).collect();
    let is_whole = |route: &Route| whole[route.child].is_some();
    let (ids, offsets) = if shared.is_empty() && member_routes.iter().flatten().all(is_whole) {
        // The rows keep their positions. NULL lies past the table's end.
        let table: Vec<_> = member_routes.iter().map(|route| route.as_ref().map_or(0, Route::id)).collect();
        let id = |member: u16| table.get(usize::from(member)).copied().unwrap_or(0);
        (vector::map(&variant.members_of_rows, id), variant.positions.clone())
    } else {
        let (mut ids, mut offsets, mut nulls) = (Vec::with_capacity(rows), Vec::with_capacity(rows), 0..);
        for row in 0..rows {
            let found = variant.locate(row).and_then(|(member, position)| match &member_routes[member] {
                Some(route) => Some((route, position, Value::Member(&variant.members[member], position))),
                None => shared[position].map(|(seen, bytes)| (&shared_routes[seen], position, Value::Shared(bytes))),
            });
            ids.push(found.map_or(0, |(route, ..)| route.id()));
            offsets.push(match found {
                None => nulls.next().unwrap_or_default(),
                Some((route, position, _)) if is_whole(route) => position as i32,
                Some((route, _, value)) => {
                    decoder.budget.charge(1, size_of::<(&Route, Value<'_>)>())?;
                    loose[route.child].push((route, value));
                    loose[route.child].len() as i32 - 1
                }
            });
        }
        (ids.into(), offsets.into())
    };

    let mut children = Vec::new();
    for (child, (_, field)) in fields.iter().skip(1).enumerate() {
        children.push(match (own_types.get(child), whole[child]) {
            (Some(ty), Some(member)) => decoder.array(ty, member, field.data_type())?,
            _ if loose[child].is_empty() => new_empty_array(field.data_type()),
            (Some(ty), None) => {
                let values = binary_values(decoder, &loose[child])?;
                let column = gather(ty, &values.iter().collect::<Vec<_>>(), decoder.budget)?;
                decoder.array(ty, &column, field.data_type())?
            }
            (None, _) => other_child(decoder, &loose[child], field.data_type())?,
        });
    }
    assemble(fields, ids, offsets, children)
}

/// The position of its type in `seen` and the bare value, or `None` for NULL.
type SharedValue<'a> = Option<(usize, &'a [u8])>;

fn split_shared<'a>(
    decoder: &mut Decoder<'_>,
    dynamic: &'a Dynamic,
    seen: &mut SeenTypes<'a>,
) -> Result<Vec<SharedValue<'a>>> {
    let shared = dynamic.types.iter().position(Option::is_none).map(|member| &dynamic.variant.members[member]);
    let Some(Column::Strings(shared)) = shared else { return Ok(Vec::new()) };
    decoder.budget.charge(shared.offsets.len(), size_of::<SharedValue<'_>>())?;
    let split = shared.iter().map(|bytes| {
        let value = seen.split(bytes, decoder.json.depth)?;
        value.map_or(Ok(()), |(ty, bare)| binary::check(&seen.types[ty], bare, decoder.json.depth))?;
        Ok(value)
    });
    split.collect()
}

fn binary_values(decoder: &mut Decoder<'_>, rows: &[(&Route, Value<'_>)]) -> Result<Strings> {
    let mut values = StringsBuilder::new(rows.len());
    for (route, value) in rows {
        let start = values.bytes.len();
        match *value {
            Value::Member(column, row) => {
                binary::write(&route.ty, column, row, decoder.json.session, &mut values.bytes)?
            }
            Value::Shared(bytes) => values.bytes.put(bytes),
        }
        decoder.budget.charge(values.bytes.len() - start + 8, 1)?;
        values.end_value();
    }
    Ok(values.finish())
}

fn other_child(decoder: &mut Decoder<'_>, rows: &[(&Route, Value<'_>)], target: &DataType) -> Result<ArrayRef> {
    let DataType::Struct(fields) = target else { return Err(mismatch(&Type::DYNAMIC)) };
    let values = binary_values(decoder, rows)?;
    let (mut names, mut texts, mut text) =
        (StringsBuilder::new(rows.len()), StringsBuilder::new(rows.len()), Vec::new());
    for ((route, _), value) in rows.iter().zip(values.iter()) {
        text.clear();
        let written = decoder.json.value(&route.ty, &mut Cursor::new(value), &mut text);
        written.map_err(|e| e.context(format_args!("a value of {}", route.name)))?;
        decoder.budget.charge(route.name.len() + text.len() + 16, 1)?;
        // The text is only for reading: `bytes` keeps a string that is not UTF-8 as it is.
        texts.bytes.put(String::from_utf8_lossy(&text).as_bytes());
        names.bytes.put(route.name.as_bytes());
        texts.end_value();
        names.end_value();
    }
    let columns = [names.finish(), texts.finish(), values];
    let arrays =
        columns.iter().zip(fields).map(|(strings, field)| text::decode(strings, field.data_type(), decoder.budget));
    Ok(Arc::new(StructArray::try_new(fields.clone(), arrays.collect::<Result<_>>()?, None)?))
}
