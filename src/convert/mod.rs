//! Between Native columns and Arrow arrays.

mod decode;
mod encode;
#[cfg(feature = "store")]
pub mod frames;
mod infer;
pub(crate) mod json_struct;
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
#[cfg(feature = "store")]
pub(crate) use decode::array_as;
pub(crate) use encode::Encoder;
#[cfg(any(feature = "store", feature = "local-server", test))]
pub(crate) use infer::headers_of;
#[cfg(feature = "store")]
pub(crate) use infer::{column_type, is_encoded, is_json};
pub(crate) use infer::{declared_type, headers_on, list_element};
pub use options::{JsonLayout, ReadOptions, StringLayout};
pub(crate) use schema::Mapping;
#[cfg(feature = "store")]
pub(crate) use schema::{omission_flag, scale_of, unique_names, unit_for, with_extension};

/// The key of the field metadata that holds a column's ClickHouse type.
pub const TYPE_METADATA_KEY: &str = "clickhouse.type";

/// The zone in which the text of a JSON field shows the times that name none.
const ZONE_KEY: &str = "clickhouse.timezone";
/// Marks a field whose NULLs may become any value, because they travel apart.
pub(crate) const IGNORE_NULLS_KEY: &str = "arrowhouse.ignore_nulls";
/// Marks a column that may be converted with a loss.
pub(crate) const CAST_KEY: &str = "arrowhouse.cast";
/// Marks a Boolean column that says in which rows the column of this name takes its default.
pub(crate) const OMITS_KEY: &str = "arrowhouse.omits";
pub(crate) const JSON_EXTENSION: &str = "arrow.json";
pub(crate) const VARIANT_EXTENSION: &str = "arrow.parquet.variant";
pub(crate) const UUID_EXTENSION: &str = "arrow.uuid";
/// The child of a Dynamic's union that holds the types without a child of their own.
pub(crate) const OTHER_CHILD: &str = "other";
