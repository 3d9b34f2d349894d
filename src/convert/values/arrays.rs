//! Values as an array that the encoder takes for a type.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, LargeListArray, NullArray, RecordBatch, StructArray, new_empty_array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{Field, FieldRef, Schema};

use super::{Value, Values};
use crate::convert::{BatchDecoder, Encoder, Mapping};
use crate::error::error;
use crate::limits::Budget;
use crate::native::column::mismatch;
use crate::native::{Block, Column, Header};
use crate::types::{Type, opaque};
use crate::{ErrorKind, Limits, ReadOptions, Result, StringLayout};

const CAST_ADVICE: &str = "<cast=true> converts it";

pub(super) type Described = (Field, ArrayRef);

/// Errors count rows among the cells that were passed.
#[derive(Clone, Copy)]
pub(crate) struct Arrays<'a> {
    pub name: &'a str,
    pub values: &'a Values,
    pub encoder: &'a Encoder,
}

impl Arrays<'_> {
    /// Values that are all alike keep their own Arrow type, and the insert converts them.
    pub(crate) fn array(self, ty: &Type, cells: &[Value]) -> Result<Described> {
        let Some(first) = cells.iter().position(|cell| !matches!(cell, Value::Null)) else {
            return Ok(plain(NullArray::new(cells.len())));
        };
        let sample = &cells[first];
        match ty.base() {
            Type::AggregateFunction(_) | Type::Unknown(_) => Err(opaque(ty)),
            Type::Variant(_) | Type::Dynamic { .. } => self.decode(ty, self.members(ty, cells)?, cells.len()),
            Type::Json(json) => self.documents(ty, json, cells),
            _ if sample.is_absent()
                || cells.iter().any(|it| !matches!(it, Value::Null) && kind(it) != kind(sample)) =>
            {
                self.mixed(ty, cells)
            }
            _ => self.alike(ty, cells, first),
        }
    }

    /// In the Arrow type that a column of `ty` is read as.
    pub(crate) fn typed_array(self, ty: &Type, cells: &[Value]) -> Result<Described> {
        if cells.is_empty() {
            let field = self.mapping().field(self.name, ty)?;
            return Ok((field.clone(), new_empty_array(field.data_type())));
        }
        self.decode(ty, self.encode(ty, self.array(ty, cells)?)?, cells.len())
    }

    pub(super) fn encode(self, ty: &Type, (field, array): Described) -> Result<Column> {
        let batch = RecordBatch::try_new(Schema::new(vec![field.with_name(self.name)]).into(), vec![array])?;
        self.encoder.batch(&[Header::new(self.name, ty.clone())], &batch, 0)?.pop().ok_or_else(|| mismatch(ty))
    }

    fn decode(self, ty: &Type, column: Column, rows: usize) -> Result<Described> {
        let headers = vec![Header::new(self.name, ty.clone())];
        let decoder = BatchDecoder::new(self.mapping(), &headers, &Limits::default())?;
        let batch = decoder.decode(Block { rows, headers, columns: vec![column], budget: Budget::unlimited() })?;
        Ok((batch.schema_ref().field(0).clone().with_nullable(true), batch.column(0).clone()))
    }

    fn mapping(self) -> Mapping {
        let strings = if self.values.has_binary { StringLayout::Binary } else { StringLayout::Utf8 };
        Mapping::new(&ReadOptions::default().strings(strings).plain_dictionaries(true), self.encoder.session.clone())
    }

    /// Each kind of value is converted apart.
    fn mixed(self, ty: &Type, cells: &[Value]) -> Result<Described> {
        let (mut groups, mut picks) = (Vec::<Vec<Value>>::new(), Vec::with_capacity(cells.len()));
        for cell in cells {
            let at = groups.iter().position(|group| kind(&group[0]) == kind(cell)).unwrap_or(groups.len());
            groups.resize_with(groups.len().max(at + 1), Vec::new);
            picks.push((at, groups[at].len()));
            groups[at].push(*cell);
        }
        let field = self.mapping().field(self.name, ty)?.with_nullable(true);
        let defaults = Encoder { null_as_default: true, ..self.encoder.clone() };
        let array = |(at, group): (usize, &Vec<Value>)| {
            let typed = match group[0] {
                Value::Null => return Ok(new_null_array(field.data_type(), group.len())),
                Value::Omitted => {
                    Arrays { encoder: &defaults, ..self }.typed_array(ty, &vec![Value::Null; group.len()])
                }
                _ => self.typed_array(ty, group),
            };
            let row_of = |row| picks.iter().position(|pick| *pick == (at, row)).unwrap_or_default();
            typed.map(|(_, array)| array).map_err(|error| error.map_row(row_of))
        };
        let arrays = groups.iter().enumerate().map(array).collect::<Result<Vec<_>>>()?;
        let merged = interleave(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)), &picks)?;
        Ok((field, merged))
    }

    /// Each cell is NULL, or like the one at `first`.
    fn alike(self, ty: &Type, cells: &[Value], first: usize) -> Result<Described> {
        let misfit = || self.values.misfit(&cells[first], ty).at_row(first);
        match (ty.base(), &cells[first]) {
            (
                Type::Array(item) | Type::Map(item) | Type::QBit { element: item, .. },
                Value::List(_) | Value::Tuple(_),
            ) => self.lists(cells, 1, |items| self.array(item, items)),
            (Type::Map(entry), Value::Map(_)) => self.lists(cells, 2, |items| self.structs(entry, items, None)),
            (Type::Tuple(_), Value::List(_) | Value::Tuple(_) | Value::Map(_)) => self.tuples(ty, cells),
            (Type::String, Value::List(_) | Value::Tuple(_) | Value::Map(_)) => match self.encoder.cast {
                true => self.json_texts(cells),
                false => Err(misfit().advise(CAST_ADVICE)),
            },
            (_, Value::List(_) | Value::Tuple(_) | Value::Map(_) | Value::Unknown(_)) => Err(misfit()),
            _ => {
                let (field, array) = self.scalars(ty.base(), cells, &cells[first])?;
                // The encoder would name Arrow's type, and no row.
                match self.encode(ty, (field.clone(), array.slice(first, 1))) {
                    Err(error) if error.kind() != ErrorKind::Unsupported => Ok((field, array)),
                    Err(error) if error.advised_option().is_some() => Err(misfit().advise(CAST_ADVICE)),
                    Err(_) => Err(misfit()),
                    Ok(_) => Ok((field, array)),
                }
            }
        }
    }

    /// An element takes `width` items.
    fn lists(self, cells: &[Value], width: usize, of: impl Fn(&[Value]) -> Result<Described>) -> Result<Described> {
        let offsets = OffsetBuffer::<i64>::from_lengths(cells.iter().map(|cell| self.values.items(cell).len() / width));
        let items = Vec::from_iter(cells.iter().map(|cell| self.values.items(cell))).concat();
        let row_of = |item: usize| offsets.partition_point(|start| *start <= item as i64) - 1;
        let (field, items) = of(&items).map_err(|error| error.map_row(row_of))?;
        Ok(plain(LargeListArray::try_new(field.with_name("item").into(), offsets, items, nulls(cells))?))
    }

    /// A mapping matches by name, and is NULL where it lacks one. So does a tuple, if both sides have names.
    fn tuples(self, ty: &Type, cells: &[Value]) -> Result<Described> {
        let tuple = ty.without_nullable();
        let names: Vec<_> = (0..ty.base().elements().len()).map(|at| tuple.element_name(at)).collect();
        let has_names = tuple.elements().iter().any(|element| element.name.is_some());
        let mut items = vec![Value::Null; cells.len() * names.len()];
        for (row, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_absent()) {
            let (elements, given) = (&mut items[row * names.len()..][..names.len()], self.values.items(cell));
            match self.values.by_name(cell).filter(|_| has_names || matches!(cell, Value::Map(_))) {
                Some(entries) => {
                    for [key, value] in &entries {
                        let name = self.values.name(key).unwrap_or(self.values.words(key));
                        let unknown = || error!(Value, "{ty:.200} has no element {name:.60?}").at_row(row);
                        elements[names.iter().position(|known| known == name).ok_or_else(unknown)?] = *value;
                    }
                }
                _ if given.len() == names.len() => elements.copy_from_slice(given),
                _ => return Err(error!(Value, "{} elements do not fit {ty:.200}", given.len()).at_row(row)),
            }
        }
        match names.is_empty() {
            true => Ok(plain(StructArray::new_empty_fields(cells.len(), nulls(cells)))),
            false => self.structs(tuple, &items, nulls(cells)),
        }
    }

    /// `items` has the elements of one row after those of another.
    fn structs(self, ty: &Type, items: &[Value], nulls: Option<NullBuffer>) -> Result<Described> {
        let (mut fields, mut arrays) = (Vec::<FieldRef>::new(), Vec::new());
        for (at, element) in ty.elements().iter().enumerate() {
            let cells: Vec<_> = items.iter().skip(at).step_by(ty.elements().len()).copied().collect();
            let (field, array) = self.array(&element.ty, &cells)?;
            fields.push(field.with_name(ty.element_name(at)).into());
            arrays.push(array);
        }
        Ok(plain(StructArray::try_new(fields.into(), arrays, nulls)?))
    }
}

/// Values of one kind can share an Arrow type.
fn kind(value: &Value) -> (Discriminant<Value>, bool) {
    (discriminant(value), matches!(value, Value::Time { offset: Some(_), .. }))
}

pub(super) fn plain(array: impl Array + 'static) -> Described {
    (Field::new("", array.data_type().clone(), true), Arc::new(array))
}

pub(super) fn nulls(cells: &[Value]) -> Option<NullBuffer> {
    cells.iter().any(Value::is_absent).then(|| cells.iter().map(|cell| !cell.is_absent()).collect())
}
