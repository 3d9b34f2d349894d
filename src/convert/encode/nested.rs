//! Lists, maps and structs.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListLikeArray, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields};

use super::{Encoder, Incoming};
use crate::Result;
use crate::error::{bail, error};
use crate::io::Pooled;
use crate::native::column::{Column, Fixed, Offsets, mismatch};
use crate::types::Type;

/// The values of a list's rows, back to back.
pub(super) struct Rows<'a> {
    pub offsets: Offsets,
    field: &'a Field,
    pub values: ArrayRef,
}

pub(super) fn array(encoder: &Encoder, ty: &Type, element: &Type, source: Incoming<'_>) -> Result<Column> {
    let rows = rows(ty, source)?;
    let values = elements(encoder, element, &rows)?;
    Ok(Column::Array(rows.offsets, Box::new(values)))
}

pub(super) fn vectors(
    encoder: &Encoder,
    ty: &Type,
    element: &Type,
    len: usize,
    source: Incoming<'_>,
) -> Result<Column> {
    let rows = rows(ty, source)?;
    if let Some(row) = source.first_misfit(|row| rows.offsets.range(row).len() == len) {
        return Err(error!(Value, "{} elements do not fit {ty}", rows.offsets.range(row).len()).at_row(row));
    }
    let Column::Fixed(values) = elements(encoder, element, &rows)? else { return Err(mismatch(ty)) };
    let width = len * values.width;
    let mut bytes = Pooled::zeroed(rows.offsets.len() * width);
    for (vector, range) in bytes.bytes_mut().chunks_exact_mut(width).zip(rows.offsets.ranges()) {
        vector[..range.len() * values.width]
            .copy_from_slice(&values.bytes[range.start * values.width..range.end * values.width]);
    }
    Ok(Column::Fixed(Fixed { width, bytes: bytes.freeze() }))
}

fn elements(encoder: &Encoder, element: &Type, rows: &Rows<'_>) -> Result<Column> {
    rows.offsets.value_count()?;
    encoder
        .column(element, Incoming::new(rows.field, &rows.values))
        .map_err(|e| e.map_row(|value| rows.offsets.row_of(value)))
}

/// Rows that do not matter come out empty.
pub(super) fn rows<'a>(ty: &Type, source: Incoming<'a>) -> Result<Rows<'a>> {
    let array = source.array;
    let (field, values, (offsets, range)): (_, ArrayRef, _) = match array.data_type() {
        DataType::List(field) => {
            let list = array.as_list::<i32>();
            (field, list.values().clone(), Offsets::from_arrow(list.offsets()))
        }
        DataType::LargeList(field) => {
            let list = array.as_list::<i64>();
            (field, list.values().clone(), Offsets::from_arrow(list.offsets()))
        }
        DataType::Map(field, _) => {
            (field, Arc::new(array.as_map().entries().clone()), Offsets::from_arrow(array.as_map().offsets()))
        }
        DataType::FixedSizeList(field, len) => {
            let offsets = Offsets::from_lengths(std::iter::repeat_n(*len as usize, array.len()));
            (field, array.as_fixed_size_list().values().clone(), (offsets, 0..*len as usize * array.len()))
        }
        DataType::ListView(field) => return view_rows(field, array.as_list_view::<i32>(), source),
        DataType::LargeListView(field) => return view_rows(field, array.as_list_view::<i64>(), source),
        _ => return Err(source.wrong_type(ty)),
    };
    let values = values.slice(range.start, range.len());
    match source.mask {
        Some(mask) if (!mask.inner()).set_indices().any(|row| !offsets.range(row).is_empty()) => {
            pick_rows(field, &values, source, |row| offsets.range(row))
        }
        _ => Ok(Rows { offsets, field, values }),
    }
}

fn view_rows<'a>(field: &'a Field, list: &impl ListLikeArray, source: Incoming<'_>) -> Result<Rows<'a>> {
    pick_rows(field, list.values(), source, |row| list.element_range(row))
}

fn pick_rows<'a>(
    field: &'a Field,
    values: &ArrayRef,
    source: Incoming<'_>,
    range: impl Fn(usize) -> Range<usize>,
) -> Result<Rows<'a>> {
    let ranges = (0..source.array.len()).map(|row| if source.matters(row) { range(row) } else { 0..0 });
    let offsets = Offsets::from_lengths(ranges.clone().map(|range| range.len()));
    offsets.value_count()?;
    let picks: Vec<u64> = ranges.flatten().map(|value| value as u64).collect();
    Ok(Rows { offsets, field, values: take(values, &UInt64Array::from(picks), None)? })
}

pub(super) fn tuple(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Column> {
    let array = source.array.as_struct_opt().ok_or_else(|| source.wrong_type(ty))?;
    let columns = ty.elements().iter().zip(match_fields(ty, array.fields())?).map(|(element, i)| {
        encoder.column(&element.ty, Incoming { field: &array.fields()[i], array: array.column(i), ..source })
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    Ok(if columns.is_empty() {
        Column::Fixed(Fixed::of::<u8>(vec![b'0'; array.len()].into()))
    } else {
        Column::Tuple(columns)
    })
}

/// The field for each element: by name, or by position where either side has no names.
fn match_fields(ty: &Type, fields: &Fields) -> Result<Vec<usize>> {
    let elements = ty.elements();
    let by_name: Option<Vec<usize>> = (0..elements.len()).map(|i| Some(fields.find(&ty.element_name(i))?.0)).collect();
    // DataFusion numbers the fields of a row `c0`, `c1`, …
    let is_numbered = |(i, field): (usize, &Arc<Field>)| [format!("{}", i + 1), format!("c{i}")].contains(field.name());
    let unnamed = elements.iter().all(|element| element.name.is_none()) || fields.iter().enumerate().all(is_numbered);
    match by_name {
        Some(positions) if fields.len() == elements.len() => Ok(positions),
        None if fields.len() == elements.len() && unnamed => Ok((0..fields.len()).collect()),
        _ => bail!(
            Unsupported,
            "the fields {:?} are not those of {ty:.200}",
            fields.iter().map(|f| f.name()).collect::<Vec<_>>()
        ),
    }
}
