//! Canonical type names. The server sorts the members of a Variant or Dynamic by them.

use std::fmt::{self, Display};

use super::{Alias, DEFAULT_MAX_TYPES, Element, INTERVAL_UNITS, JsonType, PLAIN_TYPES, Type};
use crate::sql::quote;

/// The words that the server quotes when they are names.
const KEYWORDS: &str = "all as cube distinct false from inf infinity interval nan not \
                        null recursive rollup select some strict table top true values";

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "Decimal({precision}, {scale})"),
            Self::DateTime(None) => f.write_str("DateTime"),
            Self::DateTime(Some(zone)) => write!(f, "DateTime({})", quote::string(zone.name())),
            Self::DateTime64(scale, None) => write!(f, "DateTime64({scale})"),
            Self::DateTime64(scale, Some(zone)) => write!(f, "DateTime64({scale}, {})", quote::string(zone.name())),
            Self::Time64(scale) => write!(f, "Time64({scale})"),
            Self::Interval(unit) => write!(f, "Interval{}", INTERVAL_UNITS[usize::from(unit.0)].0),
            Self::FixedString(len) => write!(f, "FixedString({len})"),
            Self::Enum { bytes, labels } => {
                let labels = labels.iter().map(|(label, number)| format!("{} = {number}", quote::string(label)));
                call(f, if *bytes == 1 { "Enum8" } else { "Enum16" }, labels)
            }
            Self::Nullable(inner) => write!(f, "Nullable({inner})"),
            Self::LowCardinality(inner) => write!(f, "LowCardinality({inner})"),
            Self::Array(inner) => write!(f, "Array({inner})"),
            Self::Map(entry) => call(f, "Map", entry.children()),
            Self::Tuple(elements) => call(f, "Tuple", elements),
            Self::Variant(members) => call(f, "Variant", members),
            Self::Dynamic { max_types: DEFAULT_MAX_TYPES } => f.write_str("Dynamic"),
            Self::Dynamic { max_types } => write!(f, "Dynamic(max_types={max_types})"),
            Self::Json(json) => json.fmt(f),
            Self::QBit { element, len, stride } if len == stride => write!(f, "QBit({element}, {len})"),
            Self::QBit { element, len, stride } => write!(f, "QBit({element}, {len}, {stride})"),
            Self::Alias(Alias::Geo(name), _) => f.write_str(name),
            Self::Alias(Alias::Nested, rows) => call(f, "Nested", rows.children()[0].elements()),
            Self::Alias(Alias::SimpleAggregateFunction(function), inner) => {
                write!(f, "SimpleAggregateFunction({function}, {inner})")
            }
            Self::AggregateFunction(arguments) => write!(f, "AggregateFunction({arguments})"),
            Self::Unknown(name) => f.write_str(name),
            plain => f.write_str(PLAIN_TYPES.iter().find(|(_, _, ty)| ty == plain).ok_or(fmt::Error)?.0),
        }
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} {}", bare_or_quoted(name), self.ty),
            None => self.ty.fmt(f),
        }
    }
}

impl Display for JsonType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = |path: &str| match path.eq_ignore_ascii_case("SKIP") {
            true => quote::identifier(path),
            false => bare_or_quoted(path),
        };
        let default = Self::default();
        let mut parts = Vec::new();
        if self.max_types != default.max_types {
            parts.push(format!("max_dynamic_types={}", self.max_types));
        }
        if self.max_paths != default.max_paths {
            parts.push(format!("max_dynamic_paths={}", self.max_paths));
        }
        parts.extend(self.typed_paths.iter().map(|(name, ty)| format!("{} {ty}", path(name))));
        parts.extend(self.skipped_paths.iter().map(|name| format!("SKIP {}", path(name))));
        parts.extend(self.skipped_patterns.iter().map(|pattern| format!("SKIP REGEXP {}", quote::string(pattern))));
        if parts.is_empty() { f.write_str("JSON") } else { call(f, "JSON", parts) }
    }
}

fn call(f: &mut fmt::Formatter<'_>, name: &str, arguments: impl IntoIterator<Item: Display>) -> fmt::Result {
    write!(f, "{name}(")?;
    for (i, argument) in arguments.into_iter().enumerate() {
        write!(f, "{}{argument}", if i == 0 { "" } else { ", " })?;
    }
    f.write_str(")")
}

fn bare_or_quoted(name: &str) -> String {
    let bare = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(name));
    if bare { name.to_owned() } else { quote::identifier(name) }
}
