//! Arrays that hold other arrays.

use arrow::array::{
    Array, AsArray, ListLikeArray, MapArray, StructArray, UnionArray, downcast_dictionary_array, downcast_run_array,
};
use arrow::datatypes::{ArrowNativeType, DataType, Field, UnionFields};

use super::{Dialect, Encoder, Style, Wrote, boxed, declared, json_key, string, unsupported, values_of};
use crate::Result;
use crate::convert::infer::is_other_child;
use crate::types::{Type, Zone};
use crate::value::json_text::{joined, make_key, mark_as_member};

pub(super) fn encoder<'a>(field: &Field, array: &'a dyn Array, style: Style) -> Result<Encoder<'a>> {
    match array.data_type() {
        DataType::List(item) => lists(item, array.as_list::<i32>(), style),
        DataType::LargeList(item) => lists(item, array.as_list::<i64>(), style),
        DataType::ListView(item) => lists(item, array.as_list_view::<i32>(), style),
        DataType::LargeListView(item) => lists(item, array.as_list_view::<i64>(), style),
        DataType::FixedSizeList(item, _) => lists(item, array.as_fixed_size_list(), style),
        DataType::Struct(_) => structs(array.as_struct(), style),
        DataType::Map(..) => maps(array.as_map(), style),
        DataType::Union(fields, _) => unions(field, fields, array.as_union(), style),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => {
                let mut values = super::encoder(field, array.values(), style)?;
                Ok(boxed(move |row, out| array.key(row).map_or(Ok(Wrote::Null), |key| values.write(key, out))))
            }
            _ => Err(unsupported(array)),
        ),
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => {
                let mut values = super::encoder(field, array.values(), style)?;
                Ok(boxed(move |row, out| values.write(array.get_physical_index(row), out)))
            }
            _ => Err(unsupported(array)),
        ),
        _ => Err(unsupported(array)),
    }
}

/// The encoder of a value inside another, which quotes text and spells NULL.
struct Member<'a> {
    encoder: Encoder<'a>,
    null: &'static [u8],
}

impl<'a> Member<'a> {
    fn new(field: &Field, array: &'a dyn Array, style: Style) -> Result<Self> {
        Ok(Self { encoder: super::encoder(field, array, style.nested())?, null: style.null() })
    }

    fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        if self.encoder.write(row, out)? == Wrote::Null {
            out.extend_from_slice(self.null);
        }
        Ok(())
    }
}

fn lists<'a>(item: &Field, array: &'a impl ListLikeArray, style: Style) -> Result<Encoder<'a>> {
    let mut items = Member::new(item, array.values(), style)?;
    Ok(values_of(array, move |row, out| {
        joined(*b"[]", array.element_range(row), out, |item, out| items.write(item, out))
    }))
}

fn structs(array: &StructArray, style: Style) -> Result<Encoder<'_>> {
    let fields = array.fields();
    let unnamed = fields.iter().zip(1usize..).all(|(field, position)| *field.name() == position.to_string());
    let (brackets, keyed) = match style.dialect {
        Dialect::ClickHouse => (*b"()", false),
        Dialect::Portable if unnamed => (*b"[]", false),
        Dialect::Portable => (*b"{}", true),
    };
    let mut members = Vec::new();
    for (field, column) in fields.iter().zip(array.columns()) {
        let key = if keyed { json_key(field.name()) } else { Vec::new() };
        members.push((key, Member::new(field, column, style)?));
    }
    Ok(values_of(array, move |row, out| {
        joined(brackets, 0..members.len(), out, |index, out| {
            let (key, member) = &mut members[index];
            out.extend_from_slice(key);
            member.write(row, out)
        })
    }))
}

fn maps(array: &MapArray, style: Style) -> Result<Encoder<'_>> {
    let (fields, offsets) = (array.entries().fields(), array.value_offsets());
    let mut keys = Member::new(&fields[0], array.keys(), style)?;
    let mut values = Member::new(&fields[1], array.values(), style)?;
    Ok(values_of(array, move |row, out| {
        joined(*b"{}", offsets[row].as_usize()..offsets[row + 1].as_usize(), out, |entry, out| {
            let start = out.len();
            keys.write(entry, out)?;
            if style.dialect == Dialect::Portable {
                make_key(start, out);
            }
            out.push(b':');
            values.write(entry, out)
        })
    }))
}

fn unions<'a>(union: &Field, fields: &UnionFields, array: &'a UnionArray, style: Style) -> Result<Encoder<'a>> {
    // In a CSV cell a union is JSON text, which tells the number 1 from the string "1".
    let style = if style == Style::PORTABLE_CELL { Style::JSON } else { style };
    let style = Style { is_in_union: true, ..style };
    let mut members: Vec<Encoder> = Vec::new();
    for (id, field) in fields.iter() {
        let child = array.child(id);
        let member = match other_member_json(field, child) {
            Some(json) => string::json(json, style)?,
            None => match (declared(union), declared(field)) {
                (Some(Type::Variant(members)), Some(Type::String)) if style.dialect == Dialect::Portable => {
                    let (mut strings, utc) = (super::encoder(field, child, style)?, Zone::utc());
                    boxed(move |row, out| {
                        let start = out.len();
                        let wrote = strings.write(row, out)?;
                        mark_as_member(&members, &utc, start, out);
                        Ok(wrote)
                    })
                }
                _ => super::encoder(field, child, style)?,
            },
        };
        members.resize_with(members.len().max(id.as_usize() + 1), || boxed(|_, _| Ok(Wrote::Null)));
        members[id.as_usize()] = member;
    }
    Ok(boxed(move |row, out| members[array.type_id(row).as_usize()].write(array.value_offset(row), out)))
}

/// The JSON text of the values that a Dynamic column has no child of their own for.
fn other_member_json<'a>(field: &Field, child: &'a dyn Array) -> Option<&'a dyn Array> {
    is_other_child(field).then(|| child.as_struct().column(1).as_ref())
}
