//! Between Native columns and Arrow arrays.

mod decode;
mod encode;
#[cfg(feature = "store")]
pub mod frames;
mod infer;
mod options;
#[cfg_attr(not(feature = "store"), allow(dead_code, unused_imports, reason = "files use the rest"))]
pub(crate) mod parse;
#[cfg_attr(not(feature = "store"), allow(dead_code, reason = "files use the rest"))]
pub(crate) mod print;
#[cfg(feature = "store")]
pub(crate) mod reshape;
mod schema;
#[cfg(feature = "store")]
pub(crate) mod size;
#[cfg(test)]
mod tests;
#[cfg(feature = "store")]
pub(crate) mod values;

pub(crate) use decode::BatchDecoder;
pub(crate) use encode::Encoder;
#[cfg(any(feature = "store", feature = "local-server", test))]
pub(crate) use infer::headers_of;
#[cfg(feature = "store")]
pub(crate) use infer::{column_type, is_json};
pub(crate) use infer::{declared_type, headers_on, list_element};
pub use options::{ReadOptions, StringLayout};
pub(crate) use schema::Mapping;
#[cfg(feature = "datafusion")]
pub(crate) use schema::scale_of;
#[cfg(feature = "store")]
pub(crate) use schema::{unique_names, unit_for, with_extension};

/// The key of the field metadata that holds a column's ClickHouse type.
pub const TYPE_METADATA_KEY: &str = "clickhouse.type";

/// Marks a field whose NULLs may become any value, because they travel apart.
pub(crate) const IGNORE_NULLS_KEY: &str = "arrowhouse.ignore_nulls";
/// Marks a column that may be converted with a loss.
pub(crate) const CAST_KEY: &str = "arrowhouse.cast";
/// Marks a Boolean column that says in which rows the column of this name takes its default.
pub(crate) const OMITS_KEY: &str = "arrowhouse.omits";
pub(crate) const JSON_EXTENSION: &str = "arrow.json";
pub(crate) const UUID_EXTENSION: &str = "arrow.uuid";
/// The child of a Dynamic's union that holds the types without a child of their own.
pub(crate) const OTHER_CHILD: &str = "other";
