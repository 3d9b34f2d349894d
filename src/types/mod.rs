//! ClickHouse's types: their names, their binary encoding and their shape.

mod binary;
mod older;
mod parse;
mod print;
mod rewrite;
mod zone;

use arrow::datatypes::IntervalMonthDayNano;
pub(crate) use zone::Zone;

use crate::Result;
use crate::error::{bail, error};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Nothing,
    Bool,
    Int {
        bytes: u8,
        signed: bool,
    },
    BFloat16,
    Float32,
    Float64,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Date32,
    DateTime(Option<Zone>),
    DateTime64(u8, Option<Zone>),
    Time,
    Time64(u8),
    Interval(IntervalUnit),
    String,
    FixedString(usize),
    Uuid,
    Ipv4,
    Ipv6,
    /// The labels are ordered by number.
    Enum {
        bytes: u8,
        labels: Vec<(String, i16)>,
    },
    Nullable(Box<Type>),
    LowCardinality(Box<Type>),
    Array(Box<Type>),
    /// Holds the entry, a Tuple of key and value.
    Map(Box<Type>),
    Tuple(Vec<Element>),
    Variant(Vec<Type>),
    Dynamic {
        max_types: u8,
    },
    Json(Box<JsonType>),
    QBit {
        element: Box<Type>,
        len: usize,
        stride: usize,
    },
    /// Another name for the type that it holds.
    Alias(Alias, Box<Type>),
    /// Holds the text of the arguments. Its states cannot be read.
    AggregateFunction(String),
    /// Holds the name of a column's whole type, some part of which we do not know. Its values cannot be read.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Element {
    pub name: Option<String>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Alias {
    Nested,
    Geo(&'static str),
    /// Holds the function with its parameters.
    SimpleAggregateFunction(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JsonType {
    pub max_paths: u64,
    pub max_types: u8,
    /// Sorted by path, as on the wire.
    pub typed_paths: Vec<(String, Type)>,
    pub skipped_paths: Vec<String>,
    pub skipped_patterns: Vec<String>,
}

impl Default for JsonType {
    fn default() -> Self {
        Self {
            max_paths: 1024,
            max_types: DEFAULT_MAX_TYPES,
            typed_paths: Vec::new(),
            skipped_paths: Vec::new(),
            skipped_patterns: Vec::new(),
        }
    }
}

impl JsonType {
    /// The server's type for the objects in an array, below a JSON type with these limits on paths and types.
    pub(crate) fn within((max_paths, max_types): (u64, u8)) -> Self {
        Self { max_paths: max_paths / 4, max_types: max_types / 2, ..Self::default() }
    }

    pub(crate) fn typed_path(&self, path: &[u8]) -> Option<usize> {
        self.typed_paths.binary_search_by(|(typed, _)| typed.as_bytes().cmp(path)).ok()
    }
}

/// A position in [`INTERVAL_UNITS`], which is also the unit's binary code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct IntervalUnit(u8);

/// The length of one unit of an interval.
#[derive(Clone, Copy)]
pub(crate) enum Span {
    Nanoseconds(i64),
    Days(i64),
    Months(i64),
}

impl Span {
    /// The months, days or nanoseconds of an interval, and those of one unit. `None` if it has parts of another kind.
    #[inline]
    pub(crate) fn measure(self, interval: IntervalMonthDayNano) -> Option<(i64, i64)> {
        match (self, interval.months.into(), interval.days.into(), interval.nanoseconds) {
            (Self::Months(unit), amount, 0, 0)
            | (Self::Days(unit), 0, amount, 0)
            | (Self::Nanoseconds(unit), 0, 0, amount) => Some((amount, unit)),
            _ => None,
        }
    }
}

const INTERVAL_UNITS: [(&str, Span); 11] = [
    ("Nanosecond", Span::Nanoseconds(1)),
    ("Microsecond", Span::Nanoseconds(1_000)),
    ("Millisecond", Span::Nanoseconds(1_000_000)),
    ("Second", Span::Nanoseconds(1_000_000_000)),
    ("Minute", Span::Nanoseconds(60_000_000_000)),
    ("Hour", Span::Nanoseconds(3_600_000_000_000)),
    ("Day", Span::Days(1)),
    ("Week", Span::Days(7)),
    ("Month", Span::Months(1)),
    ("Quarter", Span::Months(3)),
    ("Year", Span::Months(12)),
];

impl IntervalUnit {
    pub(crate) const NANOSECOND: Self = Self(0);
    pub(crate) const MONTH: Self = Self(8);

    pub(crate) fn span(self) -> Span {
        INTERVAL_UNITS[usize::from(self.0)].1
    }
}

const DEFAULT_MAX_TYPES: u8 = 32;
/// The digits of a Decimal512.
const MAX_PRECISION: u8 = 153;
/// The server's own bound on FixedString and on one QBit vector.
const MAX_FIXED_BYTES: usize = 0xff_ffff;
/// In the order of their discriminators.
const GEOMETRY_MEMBERS: [&str; 7] =
    ["LineString", "MultiLineString", "MultiPolygon", "Point", "Polygon", "Ring", "MultiPoint"];

/// The types without arguments, with their names and binary tags.
static PLAIN_TYPES: [(&str, u8, Type); 26] = [
    ("Nothing", 0x00, Type::Nothing),
    ("UInt8", 0x01, Type::uint(1)),
    ("UInt16", 0x02, Type::uint(2)),
    ("UInt32", 0x03, Type::uint(4)),
    ("UInt64", 0x04, Type::uint(8)),
    ("UInt128", 0x05, Type::uint(16)),
    ("UInt256", 0x06, Type::uint(32)),
    ("Int8", 0x07, Type::int(1)),
    ("Int16", 0x08, Type::int(2)),
    ("Int32", 0x09, Type::int(4)),
    ("Int64", 0x0a, Type::int(8)),
    ("Int128", 0x0b, Type::int(16)),
    ("Int256", 0x0c, Type::int(32)),
    ("Float32", 0x0d, Type::Float32),
    ("Float64", 0x0e, Type::Float64),
    ("Date", 0x0f, Type::Date),
    ("Date32", 0x10, Type::Date32),
    ("String", 0x15, Type::String),
    ("UUID", 0x1d, Type::Uuid),
    ("IPv4", 0x28, Type::Ipv4),
    ("IPv6", 0x29, Type::Ipv6),
    ("Bool", 0x2d, Type::Bool),
    ("BFloat16", 0x31, Type::BFloat16),
    ("Time", 0x32, Type::Time),
    ("UInt512", 0x38, Type::uint(64)),
    ("Int512", 0x39, Type::int(64)),
];

impl Type {
    pub(crate) const DYNAMIC: Self = Self::Dynamic { max_types: DEFAULT_MAX_TYPES };

    pub(crate) const fn int(bytes: u8) -> Self {
        Self::Int { bytes, signed: true }
    }

    pub(crate) const fn uint(bytes: u8) -> Self {
        Self::Int { bytes, signed: false }
    }

    pub(crate) fn array(element: Self) -> Self {
        Self::Array(Box::new(element))
    }

    pub(crate) fn tuple(types: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(types.into_iter().map(|ty| Element { name: None, ty }).collect())
    }

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Map(Box::new(Self::tuple([key, value])))
    }

    /// With its members in the server's order.
    pub(crate) fn variant(mut members: Vec<Self>) -> Self {
        members.sort_by_cached_key(Self::to_string);
        members.dedup();
        Self::Variant(members)
    }

    fn geo(name: &str) -> Option<Self> {
        let name = GEOMETRY_MEMBERS.into_iter().chain(["Geometry"]).find(|known| *known == name)?;
        let storage = match name {
            "Point" => Self::tuple([Self::Float64, Self::Float64]),
            "Polygon" => Self::array(Self::geo("Ring")?),
            "MultiLineString" => Self::array(Self::geo("LineString")?),
            "MultiPolygon" => Self::array(Self::geo("Polygon")?),
            "Geometry" => Self::Variant(GEOMETRY_MEMBERS.into_iter().filter_map(Self::geo).collect()),
            _ => Self::array(Self::geo("Point")?),
        };
        Some(Self::Alias(Alias::Geo(name), Box::new(storage)))
    }

    /// The type behind any aliases.
    pub(crate) fn storage(&self) -> &Self {
        match self {
            Self::Alias(_, inner) => inner.storage(),
            other => other,
        }
    }

    /// The type of the values, behind aliases, LowCardinality and Nullable.
    pub(crate) fn base(&self) -> &Self {
        match self {
            Self::Alias(_, inner) | Self::LowCardinality(inner) | Self::Nullable(inner) => inner.base(),
            other => other,
        }
    }

    pub(crate) fn without_nullable(&self) -> &Self {
        match self {
            Self::Nullable(inner) => inner,
            other => other,
        }
    }

    /// Whether a value can be NULL.
    pub(crate) fn holds_null(&self) -> bool {
        match self.storage() {
            Self::Nullable(_) | Self::Nothing | Self::Variant(_) | Self::Dynamic { .. } => true,
            Self::LowCardinality(inner) => inner.holds_null(),
            Self::Unknown(name) => {
                ["Nullable(", "LowCardinality(Nullable(", "Variant("].iter().any(|start| name.starts_with(start))
            }
            _ => false,
        }
    }

    /// The same values and NULL, or the type itself where ClickHouse has no such type.
    pub(crate) fn nullable(self) -> Self {
        match self {
            Self::LowCardinality(inner) => Self::LowCardinality(Box::new(inner.nullable())),
            Self::Nothing => Self::Nullable(Box::new(self)),
            _ if self.holds_null() || matches!(self.storage(), Self::Array(_) | Self::Map(_)) => self,
            _ => Self::Nullable(Box::new(self)),
        }
    }

    /// The bytes of one value, for the scalar types whose values all have one size.
    pub(crate) fn width(&self) -> Option<usize> {
        Some(match self {
            Self::Nothing | Self::Bool => 1,
            Self::Int { bytes, .. } | Self::Enum { bytes, .. } => usize::from(*bytes),
            Self::BFloat16 | Self::Date => 2,
            Self::Float32 | Self::Date32 | Self::DateTime(_) | Self::Time | Self::Ipv4 => 4,
            Self::Float64 | Self::DateTime64(..) | Self::Time64(_) | Self::Interval(_) => 8,
            Self::Uuid | Self::Ipv6 => 16,
            Self::Decimal { precision: ..=9, .. } => 4,
            Self::Decimal { precision: ..=18, .. } => 8,
            Self::Decimal { precision: ..=38, .. } => 16,
            Self::Decimal { precision: ..=76, .. } => 32,
            Self::Decimal { .. } => 64,
            Self::FixedString(len) => *len,
            _ => return None,
        })
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self, Self::BFloat16 | Self::Float32 | Self::Float64)
    }

    pub(crate) fn is_number(&self) -> bool {
        self.is_float() || matches!(self, Self::Int { .. } | Self::Decimal { .. })
    }

    /// Whether it is a date, with or without a time.
    pub(crate) fn is_moment(&self) -> bool {
        matches!(self, Self::Date | Self::Date32 | Self::DateTime(_) | Self::DateTime64(..))
    }

    /// Whether it is Int512, UInt512 or Decimal512.
    pub(crate) fn has_512_bits(&self) -> bool {
        matches!(self, Self::Int { bytes: 64, .. } | Self::Decimal { precision: 77.., .. })
    }

    /// Whether it is a number that is too wide for Arrow, which holds its bytes or its text instead.
    pub(crate) fn is_no_arrow_number(&self) -> bool {
        self.has_512_bits() || matches!(self, Self::Int { bytes: 32, .. })
    }

    /// The decimal digits after the point, for decimals and times.
    pub(crate) fn scale(&self) -> u8 {
        match self {
            Self::Decimal { scale, .. } | Self::DateTime64(scale, _) | Self::Time64(scale) => *scale,
            _ => 0,
        }
    }

    /// The zone that a DateTime or DateTime64 names, or else the session's.
    pub(crate) fn zone_or<'a>(&'a self, session: &'a Zone) -> &'a Zone {
        match self {
            Self::DateTime(Some(zone)) | Self::DateTime64(_, Some(zone)) => zone,
            _ => session,
        }
    }

    /// The elements of a Tuple. Other types have none.
    pub(crate) fn elements(&self) -> &[Element] {
        match self.storage() {
            Self::Tuple(elements) => elements,
            _ => &[],
        }
    }

    /// The name of a Tuple's element as a field: its own, `x` and `y` in a Point, or else its number.
    pub(crate) fn element_name(&self, index: usize) -> String {
        match self {
            Self::Alias(Alias::Geo("Point"), _) => ["x", "y"][index].to_owned(),
            Self::Alias(_, inner) => inner.element_name(index),
            _ => self.elements()[index].name.clone().unwrap_or_else(|| (index + 1).to_string()),
        }
    }

    /// The types directly inside this one.
    pub(crate) fn children(&self) -> Vec<&Self> {
        match self {
            Self::Nullable(inner)
            | Self::LowCardinality(inner)
            | Self::Array(inner)
            | Self::Map(inner)
            | Self::Alias(_, inner) => vec![inner],
            Self::Tuple(elements) => elements.iter().map(|element| &element.ty).collect(),
            Self::Variant(members) => members.iter().collect(),
            Self::Json(json) => json.typed_paths.iter().map(|(_, ty)| ty).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether this type, or one inside it, passes `test`.
    pub(crate) fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    /// Whether it keeps text from its name that is more than a function with literal parameters. Such a type must not
    /// reach a statement if its name came from a file.
    pub(crate) fn holds_sql(&self) -> bool {
        match self {
            Self::Alias(Alias::SimpleAggregateFunction(function), _) => !parse::is_plain_call(function),
            other => matches!(other, Self::AggregateFunction(_) | Self::Unknown(_)),
        }
    }

    /// Refuses arguments that no server allows, and puts lists in wire order.
    fn checked(mut self) -> Result<Self> {
        let valid = match &mut self {
            Self::Decimal { precision, scale } => (1..=MAX_PRECISION).contains(precision) && scale <= precision,
            Self::DateTime64(scale, _) | Self::Time64(scale) => *scale <= 9,
            Self::FixedString(len) => (1..=MAX_FIXED_BYTES).contains(len),
            Self::Enum { bytes, labels } => {
                labels.sort_by_key(|(_, number)| *number);
                !labels.is_empty() && (*bytes == 2 || labels.iter().all(|(_, n)| i8::try_from(*n).is_ok()))
            }
            Self::Nullable(inner) => {
                *inner.storage() == Self::Nothing
                    || !(inner.holds_null() || matches!(inner.storage(), Self::LowCardinality(_)))
            }
            Self::LowCardinality(inner) => {
                let values = inner.without_nullable().storage();
                *values == Self::String || values.width().is_some()
            }
            Self::Variant(members) => (1..=255).contains(&members.len()),
            Self::Json(json) => {
                json.typed_paths.sort_by(|a, b| a.0.cmp(&b.0));
                true
            }
            Self::QBit { element, len, stride } => {
                matches!(
                    **element,
                    Self::Int { bytes: 1, signed: true } | Self::BFloat16 | Self::Float32 | Self::Float64
                ) && (1..=MAX_FIXED_BYTES).contains(len)
                    && len.is_multiple_of(*stride)
            }
            _ => true,
        };
        if !valid {
            bail!(Unsupported, "{self} is not a valid type");
        }
        Ok(self)
    }
}

/// The error for a type whose values cannot be read or written.
pub(crate) fn opaque(ty: &Type) -> crate::Error {
    if let Type::Unknown(name) = ty {
        return error!(
            Unsupported,
            "{name:.200} is not a known type; leave the column out, or select toString(column)"
        );
    }
    error!(
        Unsupported,
        "{ty} holds aggregate states, whose layout only the server knows; \
         select finalizeAggregation(column) for the result, or CAST(column AS String) for the state"
    )
}
