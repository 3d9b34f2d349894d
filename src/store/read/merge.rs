//! One schema for files that differ: columns match by name, and a type widens to hold all values.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

use crate::Result;
use crate::convert::json_struct::have_other_paths;
use crate::convert::reshape;
use crate::convert::{column_type, list_element};
use crate::error::bail;

pub(super) fn merged(schemas: &[SchemaRef]) -> SchemaRef {
    let all = schemas.iter().map(|schema| schema.fields().clone()).filter(|fields| !fields.is_empty());
    Arc::new(Schema::new(all.reduce(|all, more| united(&all, &more)).unwrap_or_default()))
}

/// Where two types have no wider one, the first stays.
fn united(first: &Fields, second: &Fields) -> Fields {
    if first == second {
        return first.clone();
    }
    let nullable = |field: &FieldRef| Field::clone(field).with_nullable(true);
    let own = first.iter().map(|field| match second.find(field.name()) {
        Some((_, other)) => wider(field, other).unwrap_or_else(|| Field::clone(field)),
        None => nullable(field),
    });
    own.chain(second.iter().filter(|field| first.find(field.name()).is_none()).map(nullable)).collect()
}

fn wider(first: &Field, second: &Field) -> Option<Field> {
    let plain = |field: &Field| column_type(&field.clone().with_nullable(false)).ok().map(|ty| ty.base().clone());
    let is_flat_twin = first.data_type() == second.data_type() && !first.data_type().is_nested();
    let field = match (first.data_type(), second.data_type()) {
        // pyarrow gives this type to a column of only NULLs.
        (DataType::Null, _) => return Some(second.clone().with_nullable(true)),
        (_, DataType::Null) => return Some(first.clone().with_nullable(true)),
        (own, other) if have_other_paths(own, other) => return None,
        _ if is_flat_twin || (plain(first).is_some() && plain(first) == plain(second)) => first.clone(),
        (own, other) => match wider_type(own, other)? {
            same if same == *own => first.clone(),
            wide => Field::new(first.name(), wide, false),
        },
    };
    Some(field.with_nullable(first.is_nullable() || second.is_nullable()))
}

fn wider_type(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (first, second) {
        (Struct(own), Struct(other)) => {
            let fits = |field: &FieldRef| other.find(field.name()).is_none_or(|(_, twin)| wider(field, twin).is_some());
            let shares_name = own.iter().any(|field| other.find(field.name()).is_some());
            (shares_name && own.iter().all(fits)).then(|| Struct(united(own, other)))?
        }
        (Map(own, sorted), Map(other, _)) => {
            let (Struct(own_pair), Struct(other_pair)) = (own.data_type(), other.data_type()) else { return None };
            let part = |(own, other): (&FieldRef, &FieldRef)| Some(wider(own, other)?.with_name(own.name()));
            let pair = own_pair.iter().zip(other_pair).map(part).collect::<Option<Fields>>()?;
            Map(Field::new(own.name(), Struct(pair), false).into(), *sorted)
        }
        (List(own), other) => List(wider(own, list_element(other)?)?.with_name(own.name()).into()),
        (LargeList(own), other) => LargeList(wider(own, list_element(other)?)?.with_name(own.name()).into()),
        (Dictionary(_, own), other) | (other, Dictionary(_, own)) => {
            if **own == *other {
                other.clone()
            } else {
                wider_type(own, other)?
            }
        }
        (Timestamp(own, zone), Timestamp(other, other_zone)) if zone.is_some() == other_zone.is_some() => {
            Timestamp(*own.max(other), zone.clone())
        }
        _ if first.is_floating() && second.is_floating() => {
            if width(first) > width(second) { first } else { second }.clone()
        }
        // Reading refuses a whole number that the float would round.
        _ if (first.is_floating() && second.is_integer()) || (first.is_integer() && second.is_floating()) => Float64,
        _ if first.is_integer() && second.is_integer() => wider_integer(first, second),
        _ => {
            let ((own_digits, own_scale), (digits, scale)) = (decimal_shape(first)?, decimal_shape(second)?);
            let scale = own_scale.max(scale);
            match own_digits.max(digits) + scale {
                precision @ 1..=38 => Decimal128(precision as u8, scale as i8),
                precision @ 39..=76 => Decimal256(precision as u8, scale as i8),
                _ => return None,
            }
        }
    })
}

fn width(number: &DataType) -> usize {
    number.primitive_width().unwrap_or_default()
}

fn wider_integer(first: &DataType, second: &DataType) -> DataType {
    if first.is_signed_integer() == second.is_signed_integer() {
        return if width(first) > width(second) { first } else { second }.clone();
    }
    let signed_width = |ty: &DataType| width(ty) * if ty.is_signed_integer() { 1 } else { 2 };
    match signed_width(first).max(signed_width(second)) {
        2 => DataType::Int16,
        4 => DataType::Int32,
        8 => DataType::Int64,
        _ => DataType::Decimal128(20, 0),
    }
}

/// The digits before and after the point.
fn decimal_shape(number: &DataType) -> Option<(i32, i32)> {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match *number {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => Some((i32::from(precision) - i32::from(scale), scale.into())),
        _ => number.is_integer().then(|| ((width(number) as i32 * 5 + 1) / 2, 0)),
    }
}

/// Fails if the merged schema does not hold a file's values.
pub(super) fn check_types(own: &Schema, merged: &Schema) -> Result<()> {
    for field in own.fields().iter().filter(|_| own.fields() != merged.fields()) {
        let first = merged.field_with_name(field.name())?;
        if wider(first, field).is_none() {
            let (name, own, first) = (field.name(), field.data_type(), first.data_type());
            bail!(Unsupported, "column `{name}` is {own} here, and {first} in an earlier file");
        }
    }
    Ok(())
}

pub(super) fn conform(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let own = batch.schema_ref().fields();
    let column = |(position, field): (usize, &Arc<Field>)| {
        // A name may repeat, so the same position counts first.
        let same_place = own.get(position).filter(|own| own.name() == field.name()).map(|own| (position, own));
        match same_place.or_else(|| own.find(field.name())) {
            Some((index, own)) => {
                reshape::array(batch.column(index), own, field).map_err(|e| e.in_column(field.name()))
            }
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        }
    };
    let columns = schema.fields().iter().enumerate().map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
