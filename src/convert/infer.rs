//! The ClickHouse type for an Arrow field.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, IntervalUnit as ArrowInterval, Schema, TimeUnit};

use super::json_struct::typed_fields;
use super::schema::{scalar_type, scale_of, widened_decimal};
use super::{JSON_EXTENSION, OTHER_CHILD, TYPE_METADATA_KEY, UUID_EXTENSION, VARIANT_EXTENSION, ZONE_KEY};
use crate::Result;
use crate::error::bail;
use crate::limits::Depth;
use crate::native::Header;
use crate::protocol::release::Release;
use crate::types::{Element, IntervalUnit, JsonType, Type, Zone};

/// The type in a field's metadata, unless the field has since been given other values.
pub(crate) fn declared_type(field: &Field) -> Option<Type> {
    let ty = Type::parse(field.metadata().get(TYPE_METADATA_KEY)?, Depth::default()).ok()?;
    (!ty.contains(&Type::holds_sql) && fits(&ty, field, field.data_type())).then_some(ty)
}

/// The type of a column that holds a field's values.
pub(crate) fn column_type(field: &Field) -> Result<Type> {
    let ty = value_type(field)?;
    Ok(if field.is_nullable() { ty.nullable() } else { ty })
}

pub(crate) fn headers_of(schema: &Schema) -> Result<Vec<Arc<Header>>> {
    let header =
        |field: &Field| Ok(Header::new(field.name(), column_type(field).map_err(|e| e.in_column(field.name()))?));
    schema.fields().iter().map(|field| header(field)).collect()
}

/// As [`headers_of`], in types that a server of `release` has.
pub(crate) fn headers_on(schema: &Schema, release: Release) -> Result<Vec<Arc<Header>>> {
    Ok(headers_of(schema)?.iter().map(|header| Header::new(&header.name, header.ty.on(release))).collect())
}

/// As [`column_type`], without making room for NULL.
pub(super) fn value_type(field: &Field) -> Result<Type> {
    declared_type(field).map_or_else(|| infer(field, field.data_type()), Ok)
}

/// The type of a field's values as a member of a Variant or Dynamic, which is never nullable.
pub(super) fn member_type(field: &Field) -> Result<Type> {
    Ok(match value_type(field)? {
        Type::Nullable(inner) => *inner,
        Type::LowCardinality(inner) => Type::LowCardinality(Box::new(inner.without_nullable().clone())),
        other => other,
    })
}

pub(crate) fn is_json(field: &Field) -> bool {
    field.extension_type_name() == Some(JSON_EXTENSION)
}

/// Whether it is the Variant of Parquet and Arrow. Spark has a mark of its own for it.
pub(super) fn is_parquet_variant(field: &Field, data_type: &DataType) -> bool {
    let DataType::Struct(parts) = data_type else { return false };
    let has_sparks_mark = |part: &Field| part.metadata().get("variant").is_some_and(|mark| mark == "true");
    field.extension_type_name() == Some(VARIANT_EXTENSION)
        || parts.find("metadata").is_some_and(|(_, part)| has_sparks_mark(part))
}

/// Whether it is a Struct whose fields only encode its values: JSON, or a Parquet Variant.
pub(crate) fn is_encoded(field: &Field, data_type: &DataType) -> bool {
    typed_fields(data_type).is_some() || is_parquet_variant(field, data_type)
}

/// The zone of the session that a JSON field was read in.
pub(super) fn zone_of(field: &Field) -> Option<Zone> {
    field.metadata().get(ZONE_KEY).map(|name| Zone::new(name))
}

/// Whether a union's child is the `other` of a Dynamic.
pub fn is_other_child(field: &Field) -> bool {
    let DataType::Struct(fields) = field.data_type() else { return false };
    field.name() == OTHER_CHILD && fields.iter().map(|field| field.name()).eq(["type", "json", "bytes"])
}

pub(super) fn is_bytes(data_type: &DataType) -> bool {
    data_type.is_string() || matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

pub(crate) fn list_element(data_type: &DataType) -> Option<&Field> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView};
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

fn fits(ty: &Type, field: &Field, data_type: &DataType) -> bool {
    let child = |ty: &Type, field: &Field| fits(ty, field, field.data_type());
    match (ty.base(), data_type) {
        (_, DataType::Dictionary(_, values)) => fits(ty, field, values),
        (_, DataType::RunEndEncoded(_, values)) => child(ty, values),
        (Type::String, _) => is_bytes(data_type),
        (Type::Json(_), DataType::Struct(_)) => typed_fields(data_type).is_some(),
        (Type::Enum { .. } | Type::Json(_), _) => data_type.is_string(),
        // What a file format cannot hold is written as JSON text.
        (ty, _) if is_json(field) => ty.width().is_none() || matches!(ty, Type::Interval(_)),
        (Type::Array(inner), _) => list_element(data_type).is_some_and(|item| child(inner, item)),
        (Type::QBit { element, len, .. }, DataType::FixedSizeList(item, size)) => {
            *len == *size as usize && child(element, item)
        }
        (Type::Map(entry), DataType::Map(entries, _)) => child(entry, entries),
        (Type::Tuple(elements), DataType::Struct(fields)) => {
            let same = |(element, field): (&Element, &Arc<Field>)| {
                element.name.as_ref().is_none_or(|name| name == field.name()) && child(&element.ty, field)
            };
            elements.len() == fields.len() && elements.iter().zip(fields).all(same)
        }
        (Type::Variant(members), DataType::Union(fields, _)) => {
            members.len() + 1 == fields.len()
                && members.iter().zip(fields.iter().skip(1)).all(|(ty, (_, f))| child(ty, f))
        }
        (Type::Dynamic { .. }, DataType::Union(..)) => true,
        (ty @ (Type::DateTime(zone) | Type::DateTime64(_, zone)), DataType::Timestamp(unit, Some(name))) => {
            // Parquet has no seconds.
            let scale_fits =
                scale_of(*unit) == ty.scale().next_multiple_of(3) || (ty.scale(), *unit) == (0, TimeUnit::Millisecond);
            scale_fits && zone.as_ref().is_none_or(|zone| zone.arrow_name() == &**name)
        }
        // Parquet has no coarser time of 64 bits.
        (ty @ (Type::Time | Type::Time64(_)), DataType::Duration(unit) | DataType::Time64(unit))
            if scale_of(*unit) == ty.scale().next_multiple_of(3).max(6) =>
        {
            true
        }
        (ty @ Type::Decimal { .. }, _) if ty.has_512_bits() => data_type.is_string(),
        (ty @ Type::Decimal { scale, .. }, _) if *data_type == widened_decimal(ty, *scale) => true,
        (scalar, _) => scalar_type(scalar, &Zone::utc()).as_ref() == Some(data_type),
    }
}

fn infer(field: &Field, data_type: &DataType) -> Result<Type> {
    if let Some(item) = list_element(data_type) {
        return Ok(Type::array(column_type(item)?));
    }
    if let Some(fields) = typed_fields(data_type) {
        let paths = fields.iter().map(|field| Ok((field.name().clone(), column_type(field)?)));
        let mut typed_paths = paths.collect::<Result<Vec<_>>>()?;
        typed_paths.sort_by(|a, b| a.0.cmp(&b.0));
        return Ok(Type::Json(Box::new(JsonType { typed_paths, ..JsonType::default() })));
    }
    Ok(match data_type {
        _ if is_parquet_variant(field, data_type) => Type::DYNAMIC,
        // No table can have a column of Nothing.
        DataType::Null => Type::String.nullable(),
        _ if data_type.is_string() && is_json(field) => Type::Json(Box::default()),
        _ if is_bytes(data_type) => Type::String,
        DataType::Dictionary(_, values) if is_bytes(values) => Type::LowCardinality(Box::new(Type::String)),
        DataType::Dictionary(_, values) => infer(field, values)?,
        DataType::RunEndEncoded(_, values) => value_type(values)?,
        DataType::FixedSizeBinary(16) if field.extension_type_name() == Some(UUID_EXTENSION) => Type::Uuid,
        DataType::Map(entries, _) => match entries.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => Type::map(member_type(&pair[0])?, column_type(&pair[1])?),
            _ => bail!(Unsupported, "the entries of a map are not pairs"),
        },
        DataType::Struct(fields) => {
            let numbered = fields.iter().zip(1..).all(|(field, number): (_, u32)| *field.name() == number.to_string());
            let element = |field: &Arc<Field>| {
                Ok(Element { name: (!numbered).then(|| field.name().clone()), ty: column_type(field)? })
            };
            Type::Tuple(fields.iter().map(element).collect::<Result<_>>()?)
        }
        DataType::Union(fields, _) if fields.iter().any(|(_, field)| is_other_child(field)) => Type::DYNAMIC,
        DataType::Union(fields, _) => {
            let children = fields.iter().filter(|(_, field)| !field.data_type().is_null());
            Type::variant(children.map(|(_, field)| member_type(field)).collect::<Result<_>>()?)
        }
        scalar => infer_scalar(scalar)?,
    })
}

fn infer_scalar(data_type: &DataType) -> Result<Type> {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    Ok(match data_type {
        DataType::Boolean => Type::Bool,
        _ if data_type.is_integer() => {
            Type::Int { bytes: data_type.primitive_width().unwrap_or(8) as u8, signed: data_type.is_signed_integer() }
        }
        DataType::Float16 | DataType::Float32 => Type::Float32,
        DataType::Float64 => Type::Float64,
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale) => {
            // A negative scale stands for zeros before the point.
            let precision = digits.saturating_add(scale.min(&0).unsigned_abs()).min(76);
            Type::Decimal { precision, scale: scale.max(&0).unsigned_abs() }
        }
        DataType::Date32 | DataType::Date64 => Type::Date32,
        // Without a zone, UTC keeps every wall-clock time as it is.
        DataType::Timestamp(unit, zone) => {
            Type::DateTime64(scale_of(*unit), Some(Zone::from_arrow(zone.as_deref().unwrap_or("UTC"))))
        }
        DataType::Time32(TimeUnit::Second) | DataType::Duration(TimeUnit::Second) => Type::Time,
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => Type::Time64(scale_of(*unit)),
        DataType::Interval(ArrowInterval::YearMonth) => Type::Interval(IntervalUnit::MONTH),
        DataType::Interval(_) => Type::Interval(IntervalUnit::NANOSECOND),
        DataType::FixedSizeBinary(len @ 1..) => Type::FixedString(*len as usize),
        _ => bail!(Unsupported, "ClickHouse has no type for Arrow's {data_type}"),
    })
}
