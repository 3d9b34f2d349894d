//! Builds ADBC's nested results from plain values.

use std::sync::Arc;

use arrowhouse::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray, UnionArray,
    new_null_array,
};
use arrowhouse::arrow::buffer::OffsetBuffer;
use arrowhouse::arrow::compute::cast;
use arrowhouse::arrow::datatypes::{DataType, SchemaRef};
use arrowhouse::arrow::error::ArrowError;

#[derive(Default)]
pub(super) enum Cell {
    #[default]
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    /// The items of a list, or the fields of a struct in their order.
    Many(Vec<Cell>),
    /// A value of the union's member of this name.
    Member(&'static str, Box<Cell>),
}

impl Cell {
    pub(super) fn many(cells: impl IntoIterator<Item = Self>) -> Self {
        Self::Many(cells.into_iter().collect())
    }

    pub(super) fn member(name: &'static str, value: impl Into<Self>) -> Self {
        Self::Member(name, Box::new(value.into()))
    }
}

/// A struct of these values.
macro_rules! record {
    ($($value:expr),+ $(,)?) => {
        $crate::metadata::cell::Cell::Many(vec![$($value.into()),+])
    };
}
pub(super) use record;

macro_rules! cells {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Cell {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}
cells! { Bool: bool; Integer: i16, i32, u32, i64; Float: f64; Text: &str, String; }

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(super) fn batch(schema: &SchemaRef, rows: impl IntoIterator<Item = Cell>) -> Result<RecordBatch, ArrowError> {
    let rows = array(&DataType::Struct(schema.fields().clone()), rows.into_iter().collect())?;
    Ok(StructArray::from(rows.to_data()).into())
}

fn array(ty: &DataType, cells: Vec<Cell>) -> Result<ArrayRef, ArrowError> {
    macro_rules! each {
        ($variant:ident) => {
            cells.into_iter().map(|cell| if let Cell::$variant(value) = cell { Some(value) } else { None })
        };
    }
    Ok(match ty {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(each!(Bool))),
        DataType::Float64 => Arc::new(Float64Array::from_iter(each!(Float))),
        DataType::Utf8 => Arc::new(StringArray::from_iter(each!(Text))),
        _ if ty.is_integer() => cast(&Int64Array::from_iter(each!(Integer)), ty)?,
        DataType::List(item) => {
            let lists: Vec<_> = each!(Many).collect();
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
            let nulls = lists.iter().map(Option::is_some).collect();
            let items = array(item.data_type(), lists.into_iter().flatten().flatten().collect())?;
            Arc::new(ListArray::try_new(item.clone(), offsets, items, Some(nulls))?)
        }
        DataType::Struct(fields) => {
            let mut rows: Vec<_> = each!(Many).map(|row| row.unwrap_or_default().into_iter()).collect();
            let mut column = |ty| array(ty, rows.iter_mut().map(|row| row.next().unwrap_or_default()).collect());
            let columns = fields.iter().map(|field| column(field.data_type())).collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new(fields.clone(), columns, None)?)
        }
        DataType::Union(fields, _) => {
            let mut members: Vec<_> = fields.iter().map(|(id, field)| (id, field, Vec::new())).collect();
            let (mut ids, mut offsets) = (Vec::new(), Vec::new());
            for cell in cells {
                if let Cell::Member(name, value) = cell
                    && let Some((id, _, values)) = members.iter_mut().find(|(_, field, _)| field.name() == name)
                {
                    ids.push(*id);
                    offsets.push(values.len() as i32);
                    values.push(*value);
                }
            }
            let children = members.into_iter().map(|(_, field, values)| array(field.data_type(), values));
            let children = children.collect::<Result<_, _>>()?;
            Arc::new(UnionArray::try_new(fields.clone(), ids.into(), Some(offsets.into()), children)?)
        }
        _ => new_null_array(ty, cells.len()),
    })
}
