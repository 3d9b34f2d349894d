//! The Arrow field of each ClickHouse type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit, UnionFields, UnionMode};

use super::options::{Compact, JsonLayout, ReadOptions, StringLayout};
use super::{JSON_EXTENSION, OTHER_CHILD, TYPE_METADATA_KEY, UUID_EXTENSION, ZONE_KEY, json_struct};
use crate::Result;
use crate::error::error;
use crate::types::{Alias, Type, Zone, opaque};

const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";

/// The types that always have a child in a Dynamic's union, after Null.
static DYNAMIC_CHILDREN: [Type; 12] = [
    Type::Bool,
    Type::int(1),
    Type::int(2),
    Type::int(4),
    Type::int(8),
    Type::uint(1),
    Type::uint(2),
    Type::uint(4),
    Type::uint(8),
    Type::Float32,
    Type::Float64,
    Type::String,
];

#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    options: ReadOptions,
    pub(super) session: Zone,
    /// The types with a child in a Dynamic's union, in the order of the children after Null.
    pub(super) dynamic_children: Vec<Type>,
    /// Whether the zone is really a session's, so that JSON fields should name it.
    names_zone: bool,
}

impl Mapping {
    pub(crate) fn new(options: &ReadOptions, session: Zone) -> Self {
        let mut dynamic_children = DYNAMIC_CHILDREN.to_vec();
        for ty in &options.dynamic_types {
            if !dynamic_children.contains(ty) {
                dynamic_children.push(ty.clone());
            }
        }
        let mut options = options.clone();
        if options.portable {
            options.plain_dictionaries = true;
            options.compact.clear();
        }
        Self { options, session, dynamic_children, names_zone: false }
    }

    /// For what a server sends.
    pub(crate) fn of_session(options: &ReadOptions, session: Zone) -> Self {
        Self { names_zone: true, ..Self::new(options, session) }
    }

    pub(super) fn json_paths(&self) -> &[(String, Type)] {
        &self.options.json_paths
    }

    /// For JSON inside a JSON's own fields or a Dynamic. With the same options, the fields could nest without end.
    fn with_json(&self, json: JsonLayout) -> Self {
        Self { options: ReadOptions { json, json_paths: Vec::new(), ..self.options.clone() }, ..self.clone() }
    }

    pub(super) fn is_for_sql(&self) -> bool {
        self.options.for_sql
    }

    /// The field of a whole column.
    pub(crate) fn field(&self, name: &str, ty: &Type) -> Result<Field> {
        let strings = self.options.strings_of(name);
        let field = self.child(name, ty, strings).map_err(|e| e.in_column(name))?;
        let data_type = match (self.options.compact.get(name), field.data_type()) {
            (None, _) | (Some(Compact::Dictionary), DataType::Dictionary(..)) => return Ok(field),
            (Some(Compact::Dictionary), values) => dictionary(values.clone()),
            (Some(Compact::RunEnds), _) => DataType::RunEndEncoded(
                Arc::new(Field::new("run_ends", DataType::Int32, false)),
                Arc::new(field.clone().with_name("values").with_nullable(true)),
            ),
        };
        Ok(without_extension(field).with_data_type(data_type))
    }

    fn child(&self, name: &str, ty: &Type, strings: StringLayout) -> Result<Field> {
        let field = Field::new(name, self.data_type(ty, strings)?, ty.holds_null());
        if self.options.for_sql {
            return Ok(field);
        }
        let mut metadata = HashMap::from([(TYPE_METADATA_KEY.to_owned(), ty.to_string())]);
        let is_json_text = self.options.portable && is_portable_as_json(ty.base());
        let extension = if is_json_text { Some((JSON_EXTENSION, "")) } else { extension(ty) };
        let is_object = matches!(ty.base(), Type::Json(_));
        if is_object && self.names_zone {
            metadata.insert(ZONE_KEY.to_owned(), self.session.name().to_owned());
        }
        let is_unmarked =
            matches!(field.data_type(), DataType::Dictionary(..)) || is_object && field.data_type().is_nested();
        if let Some((name, parameters)) = extension.filter(|_| !is_unmarked) {
            metadata.insert(EXTENSION_NAME.to_owned(), name.to_owned());
            metadata.insert(EXTENSION_METADATA.to_owned(), parameters.to_owned());
        }
        Ok(field.with_metadata(metadata))
    }

    fn data_type(&self, ty: &Type, strings: StringLayout) -> Result<DataType> {
        let child = |name: &str, ty: &Type| self.child(name, ty, strings);
        let sql = self.options.for_sql;
        if self.options.portable
            && let Some(portable) = portable_type(ty.storage(), strings, &self.session)
        {
            return Ok(portable);
        }
        Ok(match ty.storage() {
            Type::Nullable(inner) => self.data_type(inner, strings)?,
            Type::String => match strings {
                StringLayout::Utf8 => DataType::Utf8,
                StringLayout::View => DataType::Utf8View,
                StringLayout::Large => DataType::LargeUtf8,
                StringLayout::Binary => DataType::Binary,
            },
            Type::Enum { .. } if self.options.plain_dictionaries && sql => DataType::Utf8View,
            Type::Enum { .. } if self.options.plain_dictionaries => DataType::Utf8,
            Type::Enum { .. } => dictionary(DataType::Utf8),
            Type::LowCardinality(inner) => match self.data_type(inner, strings)? {
                values if self.options.plain_dictionaries => values,
                // Several of Arrow's kernels lack dictionaries of views.
                DataType::Utf8View if sql => dictionary(DataType::Utf8),
                DataType::Dictionary(_, values) => dictionary(*values),
                values => dictionary(values),
            },
            Type::Array(inner) => DataType::List(Arc::new(match geo_element_name(ty) {
                // GeoArrow marks only the outermost field.
                Some(name) => without_extension(child(name, inner)?),
                None => child("item", inner)?,
            })),
            Type::Map(entry) => {
                let [key, value] = [0, 1].map(|i| &entry.elements()[i].ty);
                let mut key = child("key", key)?.with_nullable(false);
                // DataFusion's `map['key']` fails on keys that are views.
                if sql && *key.data_type() == DataType::Utf8View {
                    key.set_data_type(DataType::Utf8);
                }
                // Its `map_entries` panics on values that cannot be NULL.
                let fields = vec![key, child("value", value)?.with_nullable(sql || value.holds_null())];
                DataType::Map(Arc::new(Field::new("entries", DataType::Struct(fields.into()), false)), false)
            }
            Type::Tuple(elements) => {
                let fields = elements.iter().enumerate().map(|(i, element)| child(&ty.element_name(i), &element.ty));
                DataType::Struct(fields.collect::<Result<Fields>>()?)
            }
            Type::QBit { element, len, .. } => DataType::FixedSizeList(Arc::new(child("item", element)?), *len as i32),
            Type::AggregateFunction(_) | Type::Unknown(_) => return Err(opaque(ty)),
            Type::Json(json) if self.options.json == JsonLayout::Struct => {
                let layout = json_struct::layout(json, self.json_paths());
                self.with_json(JsonLayout::Struct).data_type(&layout, strings)?
            }
            Type::Variant(_) | Type::Dynamic { .. } | Type::Json(_) if sql => DataType::Utf8View,
            Type::Uuid | Type::Ipv4 | Type::Ipv6 if sql => DataType::Utf8View,
            number if sql && number.is_no_arrow_number() => DataType::Utf8View,
            Type::FixedString(_) if sql => DataType::Binary,
            Type::Json(_) if strings == StringLayout::Large => DataType::LargeUtf8,
            Type::Json(_) => DataType::Utf8,
            Type::Variant(members) => self.union(members, None, strings)?,
            Type::Dynamic { .. } => {
                self.with_json(JsonLayout::Text).union(&self.dynamic_children, Some(other_child()), strings)?
            }
            Type::Decimal { precision: ..=76, scale } if self.options.widen_decimals => {
                widened_decimal(ty.storage(), *scale)
            }
            scalar => scalar_type(scalar, &self.session).ok_or_else(|| opaque(ty))?,
        })
    }

    fn union(&self, members: &[Type], other: Option<Field>, strings: StringLayout) -> Result<DataType> {
        let mut fields = vec![self.child("Null", &Type::Nothing, strings)?];
        for member in members {
            fields.push(self.child(&member.to_string(), member, strings)?);
        }
        fields.extend(other);
        let last = i8::try_from(fields.len() - 1);
        let last = last.map_err(|_| error!(Unsupported, "an Arrow union cannot hold more than 127 types and NULL"))?;
        Ok(DataType::Union(UnionFields::try_new(0..=last, fields)?, UnionMode::Dense))
    }
}

/// What replaces a type's usual Arrow type, if pandas, Polars, DuckDB or Spark cannot read that.
fn portable_type(ty: &Type, strings: StringLayout, session: &Zone) -> Option<DataType> {
    Some(match ty {
        _ if is_portable_as_json(ty) && strings == StringLayout::Large => DataType::LargeUtf8,
        _ if is_portable_as_json(ty) => DataType::Utf8,
        Type::String if strings == StringLayout::View => DataType::Utf8,
        Type::Int { bytes: 16.., .. } | Type::Decimal { precision: 39.., .. } => DataType::Utf8,
        Type::Interval(_) => DataType::Int64,
        Type::DateTime(_) | Type::DateTime64(..) if ty.zone_or(session).arrow_name().starts_with(['+', '-']) => {
            DataType::Timestamp(unit_for(ty.scale()), Some("UTC".into()))
        }
        _ => return None,
    })
}

fn is_portable_as_json(ty: &Type) -> bool {
    matches!(ty, Type::Variant(_) | Type::Dynamic { .. }) || matches!(ty, Type::Tuple(elements) if elements.is_empty())
}

/// The default Arrow type of a fixed-width type other than Enum.
pub(super) fn scalar_type(ty: &Type, session: &Zone) -> Option<DataType> {
    Some(match *ty {
        Type::Nothing => DataType::Null,
        Type::Bool => DataType::Boolean,
        Type::Int { bytes: 1, signed: true } => DataType::Int8,
        Type::Int { bytes: 2, signed: true } => DataType::Int16,
        Type::Int { bytes: 4, signed: true } => DataType::Int32,
        Type::Int { bytes: 8, signed: true } => DataType::Int64,
        Type::Int { bytes: 1, signed: false } => DataType::UInt8,
        Type::Int { bytes: 2, signed: false } => DataType::UInt16,
        Type::Int { bytes: 4, signed: false } => DataType::UInt32,
        Type::Int { bytes: 8, signed: false } => DataType::UInt64,
        Type::Int { bytes: 16, .. } => DataType::Decimal256(39, 0),
        Type::BFloat16 | Type::Float32 => DataType::Float32,
        Type::Float64 => DataType::Float64,
        Type::Decimal { precision: precision @ ..=38, scale } => DataType::Decimal128(precision, scale as i8),
        Type::Decimal { .. } if ty.has_512_bits() => DataType::Utf8,
        Type::Decimal { precision, scale } => DataType::Decimal256(precision, scale as i8),
        Type::Date | Type::Date32 => DataType::Date32,
        Type::DateTime(_) | Type::DateTime64(..) => {
            DataType::Timestamp(unit_for(ty.scale()), Some(ty.zone_or(session).arrow_name().into()))
        }
        Type::Time | Type::Time64(_) => DataType::Duration(unit_for(ty.scale())),
        Type::Interval(_) => DataType::Interval(IntervalUnit::MonthDayNano),
        Type::Ipv4 => DataType::UInt32,
        Type::Int { .. } | Type::FixedString(_) | Type::Uuid | Type::Ipv6 => {
            DataType::FixedSizeBinary(ty.width()? as i32)
        }
        _ => return None,
    })
}

pub(super) fn widened_decimal(ty: &Type, scale: u8) -> DataType {
    match ty.width() {
        Some(4) => DataType::Decimal128(10, scale as i8),
        Some(8) => DataType::Decimal128(19, scale as i8),
        Some(16) => DataType::Decimal128(38, scale as i8),
        _ => DataType::Decimal256(76, scale as i8),
    }
}

pub(crate) fn unit_for(scale: u8) -> TimeUnit {
    match scale {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

pub(crate) fn scale_of(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

fn dictionary(values: DataType) -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(values))
}

fn other_child() -> Field {
    let fields = vec![
        Field::new("type", DataType::Utf8, false),
        with_extension(Field::new("json", DataType::Utf8, false), JSON_EXTENSION),
        Field::new("bytes", DataType::Binary, false),
    ];
    Field::new_struct(OTHER_CHILD, fields, false)
}

/// The name and the parameters of a type's Arrow extension.
fn extension(ty: &Type) -> Option<(&'static str, &'static str)> {
    let geo = |name| Some((name, "{}"));
    match ty {
        Type::Uuid => Some((UUID_EXTENSION, "")),
        Type::Json(_) => Some((JSON_EXTENSION, "")),
        Type::Alias(Alias::Geo("Point"), _) => geo("geoarrow.point"),
        Type::Alias(Alias::Geo("MultiPoint"), _) => geo("geoarrow.multipoint"),
        Type::Alias(Alias::Geo("Ring" | "LineString"), _) => geo("geoarrow.linestring"),
        Type::Alias(Alias::Geo("MultiLineString"), _) => geo("geoarrow.multilinestring"),
        Type::Alias(Alias::Geo("Polygon"), _) => geo("geoarrow.polygon"),
        Type::Alias(Alias::Geo("MultiPolygon"), _) => geo("geoarrow.multipolygon"),
        Type::Nullable(inner) | Type::LowCardinality(inner) | Type::Alias(_, inner) => extension(inner),
        _ => None,
    }
}

/// Marks a field as of an Arrow extension type that has no parameters.
pub(crate) fn with_extension(mut field: Field, name: &str) -> Field {
    field.metadata_mut().extend([(EXTENSION_NAME.into(), name.into()), (EXTENSION_METADATA.into(), String::new())]);
    field
}

pub(super) fn without_extension(mut field: Field) -> Field {
    field.metadata_mut().retain(|key, _| key == TYPE_METADATA_KEY);
    field
}

/// GeoArrow's name for the elements of a geo type.
fn geo_element_name(ty: &Type) -> Option<&'static str> {
    let Type::Alias(Alias::Geo(name), _) = ty else { return None };
    Some(match *name {
        "MultiPoint" => "points",
        "MultiLineString" => "linestrings",
        "Polygon" => "rings",
        "MultiPolygon" => "polygons",
        _ => "vertices",
    })
}

/// The field that tells in which rows the input leaves `column` out.
#[cfg(feature = "store")]
pub(crate) fn omission_flag(column: &str) -> Field {
    let field = Field::new(format!("{column} is omitted"), DataType::Boolean, false);
    field.with_metadata([(super::OMITS_KEY.into(), column.into())].into())
}

/// Numbers the repeats of a name, avoiding the other names.
#[cfg(feature = "store")]
pub(crate) fn unique_names(names: &[&str]) -> Vec<String> {
    let originals: std::collections::HashSet<&str> = names.iter().copied().collect();
    let mut used = std::collections::HashSet::new();
    let unique = |name: &&str| {
        let (mut candidate, mut repeat) = (name.to_string(), 1);
        while (repeat > 1 && originals.contains(candidate.as_str())) || !used.insert(candidate.clone()) {
            repeat += 1;
            candidate = format!("{name}_{repeat}");
        }
        candidate
    };
    names.iter().map(unique).collect()
}
