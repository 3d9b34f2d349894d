//! Gives columns the layouts that a file format can hold, at any depth.

use std::mem::discriminant;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, IntervalMonthDayNanoArray, RecordBatch, RecordBatchOptions, StructArray,
    make_array, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Field, FieldRef, IntervalMonthDayNano, IntervalUnit, Schema, SchemaRef};

use crate::convert::decode::array_as;
use crate::convert::infer::is_parquet_variant;
use crate::convert::json_struct::is_other_paths;
use crate::convert::print::{Style, text_array};
use crate::convert::{Encoder, Mapping, UUID_EXTENSION, declared_type, is_json, with_extension};
use crate::error::bail;
use crate::native::Header;
use crate::types::{Span, Type, Zone};
use crate::{ReadOptions, Result, StringLayout};

pub(crate) const PARQUET_INTERVAL_BYTES: i32 = 12;

/// Applies `rule` to each field, before its children.
pub(crate) fn schema(schema: &Schema, mut rule: impl FnMut(Field) -> Field) -> SchemaRef {
    let fields: Vec<_> = schema.fields().iter().map(|from| field(from, &mut rule)).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Applies `rule` to each field without children, with its number among those.
pub(crate) fn leaves(from: &Schema, mut rule: impl FnMut(usize, Field) -> Field) -> SchemaRef {
    let mut numbers = 0..;
    schema(from, |field| {
        if children(field.data_type()).is_empty() { rule(numbers.next().unwrap_or_default(), field) } else { field }
    })
}

fn field(from: &Field, rule: &mut dyn FnMut(Field) -> Field) -> FieldRef {
    let to = rule(from.clone());
    let mut child = |child: &FieldRef| field(child, rule);
    let data_type = match to.data_type() {
        DataType::List(item) => DataType::List(child(item)),
        DataType::LargeList(item) => DataType::LargeList(child(item)),
        DataType::ListView(item) => DataType::ListView(child(item)),
        DataType::LargeListView(item) => DataType::LargeListView(child(item)),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(child(item), *len),
        DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::Union(fields, mode) => DataType::Union(fields.iter().map(|(id, f)| (id, child(f))).collect(), *mode),
        other => other.clone(),
    };
    Arc::new(to.with_data_type(data_type))
}

pub(crate) fn children(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map};
    match data_type {
        List(child) | LargeList(child) | ListView(child) | LargeListView(child) => vec![child],
        FixedSizeList(child, _) | Map(child, _) => vec![child],
        DataType::Struct(fields) => fields.iter().collect(),
        DataType::Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        _ => Vec::new(),
    }
}

/// The rule that replaces dictionaries and runs by their values.
pub(crate) fn unpacked(field: Field) -> Field {
    let values = match field.data_type() {
        DataType::Dictionary(_, values) => (**values).clone(),
        DataType::RunEndEncoded(_, values) => values.data_type().clone(),
        _ => return field,
    };
    let field = unpacked(field.with_data_type(values));
    let is_uuid = declared_type(&field).is_some_and(|ty| *ty.base() == Type::Uuid);
    if is_uuid { with_extension(field, UUID_EXTENSION) } else { field }
}

/// As [`unpacked`], and without views, so that some rows of an array carry no text of the others.
pub(crate) fn self_contained(field: Field) -> Field {
    let field = unpacked(field);
    match field.data_type() {
        DataType::Utf8View => field.with_data_type(DataType::Utf8),
        DataType::BinaryView => field.with_data_type(DataType::Binary),
        _ => field,
    }
}

/// The rule that spells UTC as everyone reads it.
pub(crate) fn standard_zone(field: Field) -> Field {
    let DataType::Timestamp(unit, Some(zone)) = field.data_type() else { return field };
    let standard = DataType::Timestamp(*unit, Some(Zone::standard_name(zone).into()));
    field.with_data_type(standard)
}

/// Converts a batch of the schema `from` to `to`, which a rule made of it.
pub(crate) fn batch(batch: &RecordBatch, from: &Schema, to: &SchemaRef) -> Result<RecordBatch> {
    let columns = from.fields().iter().zip(to.fields()).zip(batch.columns());
    let columns = columns.map(|((from, to), column)| array(column, from, to).map_err(|e| e.in_column(to.name())));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(to.clone(), columns.collect::<Result<_>>()?, &options)?)
}

pub(crate) fn array(values: &ArrayRef, from: &Field, to: &Field) -> Result<ArrayRef> {
    in_style(values, from, to, Style::JSON)
}

/// `json` is for the values that become JSON text.
fn in_style(values: &ArrayRef, from: &Field, to: &Field, json: Style) -> Result<ArrayRef> {
    let json = if is_other_paths(from) { Style::JSON_PATH } else { json };
    let target = to.data_type();
    let is_same_kind = discriminant(values.data_type()) == discriminant(target);
    match values.data_type() {
        same if same == target => Ok(values.clone()),
        DataType::Dictionary(..) if !is_same_kind => {
            let dictionary = values.as_any_dictionary();
            array(&take(dictionary.values(), dictionary.keys(), None)?, from, to)
        }
        DataType::RunEndEncoded(_, runs) => array(&cast(values, runs.data_type())?, from, to),
        other if is_json(to) && !other.is_string() => text_array(from, values, json, to.is_nullable()),
        DataType::Struct(_) if is_parquet_variant(from, values.data_type()) && !is_same_kind => {
            let batch = RecordBatch::try_new(Schema::new(vec![from.clone()]).into(), vec![values.clone()])?;
            let column = Encoder::new(Zone::utc()).batch(&[Header::new("", Type::DYNAMIC)], &batch, 0)?.remove(0);
            let has_bytes = children(target).iter().any(|child| *child.data_type() == DataType::Binary);
            Ok(array_as(Header::new("", Type::DYNAMIC), column, variant_mapping(has_bytes))?.1)
        }
        // Arrow has no such cast from a time, and would cut digits off.
        DataType::Time64(unit) | DataType::Duration(unit) if matches!(target, DataType::Duration(_)) => {
            let own = make_array(values.to_data().into_builder().data_type(DataType::Duration(*unit)).build()?);
            let durations = cast(&own, target)?;
            if cast(&durations, own.data_type())? != own {
                bail!(Value, "a time has more digits than its clickhouse.type");
            }
            Ok(durations)
        }
        _ if *target == DataType::Utf8 && has_own_spelling(from, values.data_type()) => {
            text_array(from, values, Style::PORTABLE_CELL, true)
        }
        DataType::Interval(IntervalUnit::MonthDayNano) if *target == DataType::Int64 => {
            match declared_type(from).as_ref().map(Type::base) {
                Some(Type::Interval(unit)) => Ok(counts(values.as_primitive(), unit.span())),
                _ => cast(values, target),
            }
        }
        DataType::FixedSizeBinary(PARQUET_INTERVAL_BYTES) if matches!(target, DataType::Interval(_)) => {
            Ok(Arc::new(IntervalMonthDayNanoArray::from_unary(values.as_fixed_size_binary(), parquet_interval)))
        }
        // Only the label of the zone differs, which a cast would try to look up.
        DataType::Timestamp(unit, _) if matches!(target, DataType::Timestamp(same, _) if same == unit) => {
            Ok(make_array(values.to_data().into_builder().data_type(target.clone()).build()?))
        }
        DataType::Struct(own) if is_same_kind && !own.iter().map(name).eq(children(target).into_iter().map(name)) => {
            by_name(values.as_struct(), target)
        }
        nested if is_same_kind && !children(target).is_empty() => {
            let data = values.to_data();
            let parts = data.child_data().iter().zip(children(nested)).zip(children(target));
            let parts =
                parts.map(|((part, from), to)| Ok(in_style(&make_array(part.clone()), from, to, json)?.to_data()));
            let parts = parts.collect::<Result<_>>()?;
            Ok(make_array(data.into_builder().data_type(target.clone()).child_data(parts).build()?))
        }
        from if from.is_integer() && target.is_floating() => {
            let floats = cast(values, target)?;
            if cast(&floats, from).is_ok_and(|back| back == values.clone()) {
                return Ok(floats);
            }
            bail!(Value, "a whole number would lose digits as {target}, which the column is in another file")
        }
        _ => cast(values, target),
    }
}

/// The rule that makes a Dynamic of each Parquet Variant.
pub(crate) fn variant_as_dynamic(field: Field, any_bytes: bool) -> Field {
    match is_parquet_variant(&field, field.data_type()) {
        true => variant_mapping(any_bytes).field(field.name(), &Type::DYNAMIC).unwrap_or(field),
        false => field,
    }
}

fn variant_mapping(any_bytes: bool) -> Mapping {
    let strings = if any_bytes { StringLayout::Binary } else { StringLayout::Utf8 };
    Mapping::new(&ReadOptions::default().strings(strings), Zone::utc())
}

/// Intervals as the number of their `unit`.
fn counts(intervals: &IntervalMonthDayNanoArray, unit: Span) -> ArrayRef {
    Arc::new(Int64Array::from_unary(intervals, |interval| match unit {
        Span::Months(months) => i64::from(interval.months) / months,
        Span::Days(days) => i64::from(interval.days) / days,
        Span::Nanoseconds(nanoseconds) => interval.nanoseconds / nanoseconds,
    }))
}

/// Whether a cast to text would give the bytes or the number that store a value.
fn has_own_spelling(field: &Field, stored: &DataType) -> bool {
    let is_packed =
        |ty: Type| matches!(ty.base(), Type::Uuid | Type::Ipv4 | Type::Ipv6 | Type::Int { bytes: 32.., .. });
    matches!(stored, DataType::Interval(_)) || declared_type(field).is_some_and(is_packed)
}

fn name(field: &FieldRef) -> &String {
    field.name()
}

/// A field that the struct lacks is NULL. Without any name in common, as in a map's entries, positions count.
fn by_name(values: &StructArray, target: &DataType) -> Result<ArrayRef> {
    let (own, wanted) = (values.fields(), children(target));
    let by_position =
        own.len() == wanted.len() && own.iter().any(|own| wanted.iter().all(|to| to.name() != own.name()));
    let part =
        |(at, to): (usize, &&FieldRef)| match if by_position { Some((at, &own[at])) } else { own.find(to.name()) } {
            Some((at, from)) => array(values.column(at), from, to),
            None => Ok(new_null_array(to.data_type(), values.len())),
        };
    let parts = wanted.iter().enumerate().map(part).collect::<Result<_>>()?;
    let fields = wanted.into_iter().cloned().collect();
    Ok(Arc::new(StructArray::try_new_with_length(fields, parts, values.nulls().cloned(), values.len())?))
}

/// `[months: u32] [days: u32] [milliseconds: u32]`
fn parquet_interval(bytes: &[u8]) -> IntervalMonthDayNano {
    let [months, days, millis] = std::array::from_fn(|part| u32::from_le_bytes(bytes.as_chunks().0[part]));
    IntervalMonthDayNano::new(months as i32, days as i32, i64::from(millis) * 1_000_000)
}

/// Arrow's default would turn a value that does not fit into NULL.
fn cast(values: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, target, &CastOptions { safe: false, ..CastOptions::default() })?)
}
