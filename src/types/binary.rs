//! The binary encoding of types: a tag byte, then the type's arguments.

use super::{Alias, Element, INTERVAL_UNITS, IntervalUnit, JsonType, PLAIN_TYPES, Type, Zone, opaque};
use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::error::{bail, error};
use crate::limits::Depth;
use crate::sql::quote;

mod tag {
    pub const DATE_TIME: u8 = 0x11;
    pub const DATE_TIME_ZONED: u8 = 0x12;
    pub const DATE_TIME64: u8 = 0x13;
    pub const DATE_TIME64_ZONED: u8 = 0x14;
    pub const FIXED_STRING: u8 = 0x16;
    pub const ENUM8: u8 = 0x17;
    pub const ENUM16: u8 = 0x18;
    pub const DECIMAL32: u8 = 0x19;
    pub const DECIMAL256: u8 = 0x1c;
    pub const ARRAY: u8 = 0x1e;
    pub const TUPLE: u8 = 0x1f;
    pub const NAMED_TUPLE: u8 = 0x20;
    pub const INTERVAL: u8 = 0x22;
    pub const NULLABLE: u8 = 0x23;
    pub const AGGREGATE: u8 = 0x25;
    pub const LOW_CARDINALITY: u8 = 0x26;
    pub const MAP: u8 = 0x27;
    pub const VARIANT: u8 = 0x2a;
    pub const DYNAMIC: u8 = 0x2b;
    pub const GEO: u8 = 0x2c;
    pub const SIMPLE_AGGREGATE: u8 = 0x2e;
    pub const NESTED: u8 = 0x2f;
    pub const JSON: u8 = 0x30;
    pub const TIME64: u8 = 0x34;
    pub const QBIT: u8 = 0x36;
    pub const QBIT_STRIDED: u8 = 0x37;
    pub const DECIMAL512: u8 = 0x3a;
    pub const UNSIGNED_PARAMETER: u8 = 0x01;
}

impl Type {
    pub(crate) fn read_binary(bytes: &mut Cursor<'_>, depth: Depth) -> Result<Self> {
        let inner = |bytes: &mut Cursor<'_>| Self::read_binary(bytes, depth.deeper()?);
        let named = |bytes: &mut Cursor<'_>| Ok(Element { name: Some(bytes.utf8()?.to_owned()), ty: inner(bytes)? });
        let ty = match bytes.u8()? {
            tag::ARRAY => Self::array(inner(bytes)?),
            tag::TUPLE => Self::tuple(bytes.list(inner)?),
            tag::NAMED_TUPLE => Self::Tuple(bytes.list(named)?),
            tag::NULLABLE => Self::Nullable(Box::new(inner(bytes)?)),
            tag::LOW_CARDINALITY => Self::LowCardinality(Box::new(inner(bytes)?)),
            tag::MAP => Self::map(inner(bytes)?, inner(bytes)?),
            tag::VARIANT => Self::Variant(bytes.list(inner)?),
            tag::NESTED => Self::Alias(Alias::Nested, Box::new(Self::array(Self::Tuple(bytes.list(named)?)))),
            tag::JSON => read_json(bytes, inner)?,
            tag @ (tag::QBIT | tag::QBIT_STRIDED) => {
                let (element, len) = (Box::new(inner(bytes)?), read_len(bytes)?);
                Self::QBit { element, len, stride: if tag == tag::QBIT { len } else { read_len(bytes)? } }
            }
            tag::SIMPLE_AGGREGATE => {
                let function = Alias::SimpleAggregateFunction(read_function(bytes, depth)?);
                let argument = bytes.list(inner)?.into_iter().next();
                Self::Alias(function, Box::new(argument.ok_or_else(|| error!(Malformed, "a function has no type"))?))
            }
            tag::AGGREGATE => {
                bytes.varint()?;
                let mut parts = vec![read_function(bytes, depth)?];
                parts.extend(bytes.list(inner)?.iter().map(Self::to_string));
                Self::AggregateFunction(parts.join(", "))
            }
            tag => read_scalar(tag, bytes)?,
        };
        ty.checked()
    }

    pub(crate) fn write_binary(&self, out: &mut impl Put) -> Result<()> {
        match self {
            Self::Nullable(inner) => write_nested(out, tag::NULLABLE, [&**inner])?,
            Self::LowCardinality(inner) => write_nested(out, tag::LOW_CARDINALITY, [&**inner])?,
            Self::Array(inner) => write_nested(out, tag::ARRAY, [&**inner])?,
            Self::Map(entry) => write_nested(out, tag::MAP, entry.children())?,
            Self::Tuple(elements) => {
                let named = elements.first().is_some_and(|element| element.name.is_some());
                write_elements(out, if named { tag::NAMED_TUPLE } else { tag::TUPLE }, elements)?;
            }
            Self::Alias(Alias::Nested, rows) => write_elements(out, tag::NESTED, rows.children()[0].elements())?,
            Self::Alias(Alias::Geo(name), _) => {
                out.put_u8(tag::GEO);
                out.put_string(name);
            }
            Self::Alias(Alias::SimpleAggregateFunction(function), inner) => {
                out.put_u8(tag::SIMPLE_AGGREGATE);
                write_function(out, function)?;
                out.put_len(1);
                inner.write_binary(out)?;
            }
            Self::Variant(members) => {
                out.put_u8(tag::VARIANT);
                out.put_len(members.len());
                members.iter().try_for_each(|member| member.write_binary(out))?;
            }
            Self::Json(json) => write_json(out, json)?,
            Self::QBit { element, len, stride } => {
                write_nested(out, if len == stride { tag::QBIT } else { tag::QBIT_STRIDED }, [&**element])?;
                out.put_len(*len);
                if len != stride {
                    out.put_len(*stride);
                }
            }
            scalar => write_scalar(out, scalar)?,
        }
        Ok(())
    }
}

fn read_len(bytes: &mut Cursor<'_>) -> Result<usize> {
    Ok(usize::try_from(bytes.varint()?).unwrap_or(usize::MAX))
}

fn read_scalar(tag: u8, bytes: &mut Cursor<'_>) -> Result<Type> {
    if let Some((_, _, ty)) = PLAIN_TYPES.iter().find(|(_, known, _)| *known == tag) {
        return Ok(ty.clone());
    }
    Ok(match tag {
        tag::DATE_TIME => Type::DateTime(None),
        tag::DATE_TIME_ZONED => Type::DateTime(Some(Zone::new(bytes.utf8()?))),
        tag::DATE_TIME64 => Type::DateTime64(bytes.u8()?, None),
        tag::DATE_TIME64_ZONED => Type::DateTime64(bytes.u8()?, Some(Zone::new(bytes.utf8()?))),
        tag::TIME64 => Type::Time64(bytes.u8()?),
        tag::FIXED_STRING => Type::FixedString(read_len(bytes)?),
        tag::ENUM8 => Type::Enum { bytes: 1, labels: bytes.list(|b| Ok((b.utf8()?.into(), (b.u8()? as i8).into())))? },
        tag::ENUM16 => {
            Type::Enum { bytes: 2, labels: bytes.list(|b| Ok((b.utf8()?.into(), i16::from_le_bytes(b.array()?))))? }
        }
        tag::DECIMAL32..=tag::DECIMAL256 | tag::DECIMAL512 => {
            Type::Decimal { precision: bytes.u8()?, scale: bytes.u8()? }
        }
        tag::INTERVAL => match bytes.u8()? {
            unit if usize::from(unit) < INTERVAL_UNITS.len() => Type::Interval(IntervalUnit(unit)),
            unit => bail!(Unsupported, "{unit} is not a known interval unit"),
        },
        tag::DYNAMIC => Type::Dynamic { max_types: bytes.u8()? },
        tag::GEO => {
            let name = bytes.utf8()?;
            Type::geo(name).ok_or_else(|| error!(Unsupported, "{name} is not a known type"))?
        }
        _ => bail!(Unsupported, "{tag:#04x} is not a known binary type"),
    })
}

fn write_scalar(out: &mut impl Put, ty: &Type) -> Result<()> {
    match ty {
        Type::DateTime(None) => out.put_u8(tag::DATE_TIME),
        Type::DateTime(Some(zone)) => {
            out.put_u8(tag::DATE_TIME_ZONED);
            out.put_string(zone.name());
        }
        Type::DateTime64(scale, None) => out.put(&[tag::DATE_TIME64, *scale]),
        Type::DateTime64(scale, Some(zone)) => {
            out.put(&[tag::DATE_TIME64_ZONED, *scale]);
            out.put_string(zone.name());
        }
        Type::Time64(scale) => out.put(&[tag::TIME64, *scale]),
        Type::FixedString(len) => {
            out.put_u8(tag::FIXED_STRING);
            out.put_len(*len);
        }
        Type::Enum { bytes, labels } => {
            out.put_u8(if *bytes == 1 { tag::ENUM8 } else { tag::ENUM16 });
            out.put_len(labels.len());
            for (label, number) in labels {
                out.put_string(label);
                out.put(&number.to_le_bytes()[..usize::from(*bytes)]);
            }
        }
        Type::Decimal { precision, scale } if ty.has_512_bits() => out.put(&[tag::DECIMAL512, *precision, *scale]),
        Type::Decimal { precision, scale } => {
            let doublings = ty.width().map_or(0, |width| (width / 4).ilog2() as u8);
            out.put(&[tag::DECIMAL32 + doublings, *precision, *scale]);
        }
        Type::Interval(unit) => out.put(&[tag::INTERVAL, unit.0]),
        Type::Dynamic { max_types } => out.put(&[tag::DYNAMIC, *max_types]),
        _ => out.put_u8(PLAIN_TYPES.iter().find(|(_, _, known)| known == ty).ok_or_else(|| opaque(ty))?.1),
    }
    Ok(())
}

fn write_nested<'a>(out: &mut impl Put, tag: u8, types: impl IntoIterator<Item = &'a Type>) -> Result<()> {
    out.put_u8(tag);
    types.into_iter().try_for_each(|ty| ty.write_binary(out))
}

fn write_elements(out: &mut impl Put, tag: u8, elements: &[Element]) -> Result<()> {
    out.put_u8(tag);
    out.put_len(elements.len());
    for element in elements {
        if tag != tag::TUPLE {
            out.put_string(element.name.as_deref().unwrap_or_default());
        }
        element.ty.write_binary(out)?;
    }
    Ok(())
}

fn read_json(bytes: &mut Cursor<'_>, inner: impl Fn(&mut Cursor<'_>) -> Result<Type>) -> Result<Type> {
    let texts = |bytes: &mut Cursor<'_>| bytes.list(|b| Ok(b.utf8()?.to_owned()));
    let version = bytes.u8()?;
    let json = JsonType {
        max_paths: bytes.varint()?,
        max_types: bytes.u8()?,
        typed_paths: bytes.list(|b| Ok((b.utf8()?.to_owned(), inner(b)?)))?,
        skipped_paths: texts(bytes)?,
        skipped_patterns: texts(bytes)?,
    };
    match version {
        0 => {}
        // Patterns of the paths to keep in shared data, which change no value.
        1 => drop(texts(bytes)?),
        _ => bail!(Unsupported, "version {version} of the binary JSON type is unknown"),
    }
    Ok(Type::Json(Box::new(json)))
}

fn write_json(out: &mut impl Put, json: &JsonType) -> Result<()> {
    out.put(&[tag::JSON, 0]);
    out.put_varint(json.max_paths);
    out.put_u8(json.max_types);
    out.put_len(json.typed_paths.len());
    for (path, ty) in &json.typed_paths {
        out.put_string(path);
        ty.write_binary(out)?;
    }
    for texts in [&json.skipped_paths, &json.skipped_patterns] {
        out.put_len(texts.len());
        texts.iter().for_each(|text| out.put_string(text));
    }
    Ok(())
}

fn read_function(bytes: &mut Cursor<'_>, depth: Depth) -> Result<String> {
    let name = bytes.utf8()?;
    let parameters = bytes.list(|b| read_parameter(b, depth))?;
    Ok(if parameters.is_empty() { name.to_owned() } else { format!("{name}({})", parameters.join(", ")) })
}

fn read_parameter(bytes: &mut Cursor<'_>, depth: Depth) -> Result<String> {
    Ok(match bytes.u8()? {
        tag::UNSIGNED_PARAMETER => bytes.varint()?.to_string(),
        0x02 => bytes.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))?.to_string(),
        0x07 => f64::from_le_bytes(bytes.array()?).to_string(),
        0x0c => quote::bytes(bytes.string()?),
        0x0d => format!("[{}]", bytes.list(|b| read_parameter(b, depth.deeper()?))?.join(", ")),
        tag => bail!(Unsupported, "{tag:#04x} is not a known kind of function parameter"),
    })
}

/// The functions that SimpleAggregateFunction allows take only counts as parameters.
fn write_function(out: &mut impl Put, function: &str) -> Result<()> {
    let mut parts = function.split(['(', ',', ')']).map(str::trim).filter(|part| !part.is_empty());
    out.put_string(parts.next().unwrap_or_default());
    out.put_len(parts.clone().count());
    for part in parts {
        out.put_u8(tag::UNSIGNED_PARAMETER);
        out.put_varint(part.parse().map_err(|_| error!(Unsupported, "{function} has no binary form"))?);
    }
    Ok(())
}
