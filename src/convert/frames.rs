//! Batches on their way to and from the data frames of other libraries.
//!
//! ```no_run
//! use arrowhouse::frames::{Adapter, Audience};
//! use futures::TryStreamExt;
//!
//! # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
//! let mut batches = client.query("SELECT * FROM events").stream().await?;
//! let adapter = Adapter::new(batches.schema(), Audience::Polars);
//! while let Some(batch) = batches.try_next().await? {
//!     println!("{:?}", adapter.adapt(&batch)?);
//! }
//! # Ok(())
//! # }
//! ```

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};

#[doc(hidden)]
pub use super::infer::is_other_child;
use super::schema::without_extension;
use super::values::Arrays;
#[doc(hidden)]
pub use super::values::{Value, Values};
use super::{BatchDecoder, Encoder, JSON_EXTENSION, Mapping, UUID_EXTENSION};
use super::{declared_type, is_json, list_element, reshape, with_extension};
use crate::limits::{Budget, Depth};
use crate::native::{Block, Header};
use crate::types::{Type, Zone};
use crate::value::binary;
use crate::value::gather::gather;
use crate::{Limits, ReadOptions, Result, TYPE_METADATA_KEY};

/// Who reads a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// A reader of every Arrow type, for which nothing changes.
    Arrow,
    /// Any of pandas, Polars and DuckDB. It gets the [portable](ReadOptions::portable) types, except that text keeps
    /// its dictionary and an IP address is text.
    Any,
    /// As `Any`, but wide decimals and fixed zones stay, and text is never a view.
    Pandas,
    /// As `Any`, but a UUID is text.
    Polars,
}

/// Replaces the types that an [`Audience`] cannot read, at any depth. Other columns are not copied.
///
/// Unlike [`ReadOptions::portable`], it can be chosen after a query has begun, and takes DataFusion's results too.
#[derive(Clone, Debug)]
pub struct Adapter {
    from: SchemaRef,
    to: SchemaRef,
}

impl Adapter {
    /// For batches of `schema`.
    pub fn new(schema: SchemaRef, audience: Audience) -> Self {
        Self { to: reshape::schema(&schema, |field| audience.field(field)), from: schema }
    }

    /// The schema of the adapted batches.
    pub fn schema(&self) -> SchemaRef {
        self.to.clone()
    }

    /// Converts one batch.
    pub fn adapt(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        reshape::batch(batch, &self.from, &self.to)
    }
}

impl Audience {
    fn field(self, field: Field) -> Field {
        let is_category = matches!(field.data_type(), DataType::Dictionary(_, values) if values.is_string());
        if self == Self::Arrow || is_category {
            return field;
        }
        let field = reshape::standard_zone(reshape::unpacked(field));
        let as_json = |field: Field| with_extension(field.with_data_type(DataType::Utf8), JSON_EXTENSION);
        match (field.data_type().clone(), declared_type(&field).as_ref().map(Type::base)) {
            (DataType::Union(..), _) => as_json(field.with_nullable(true)),
            (DataType::Struct(fields), _) if fields.is_empty() => as_json(field),
            (DataType::Interval(_), Some(_)) => field.with_data_type(DataType::Int64),
            (DataType::Interval(_), None) | (_, Some(Type::Ipv4 | Type::Ipv6 | Type::Int { bytes: 32.., .. })) => {
                as_text(field)
            }
            (_, Some(Type::Uuid)) if self == Self::Polars => as_text(field),
            (DataType::Utf8View, _) if self == Self::Pandas => field.with_data_type(DataType::Utf8),
            (DataType::BinaryView, _) if self == Self::Pandas => field.with_data_type(DataType::Binary),
            _ if self == Self::Pandas => field,
            (DataType::Decimal256(..), _) => as_text(field),
            (DataType::Timestamp(unit, Some(zone)), _) if zone.starts_with(['+', '-']) => {
                field.with_data_type(DataType::Timestamp(unit, Some("UTC".into())))
            }
            _ => field,
        }
    }
}

fn as_text(field: Field) -> Field {
    without_extension(field).with_data_type(DataType::Utf8)
}

/// The ClickHouse type of a field's values, if it has one: `LowCardinality(Nullable(IPv4))` → `IPv4`.
#[doc(hidden)]
pub fn value_type_name(field: &Field) -> Option<String> {
    Some(declared_type(field)?.base().to_string())
}

/// Whether it is JSON as a Struct, whose last field is the Map of the other paths.
#[doc(hidden)]
pub fn is_json_struct(data_type: &DataType) -> bool {
    super::json_struct::typed_fields(data_type).is_some()
}

/// The value in one row of a Dynamic's child `other`, from its `type` and its `bytes`, as an array of one row.
///
/// A time without a zone of its own is given in UTC.
#[doc(hidden)]
pub fn dynamic_value(type_name: &str, bytes: &[u8]) -> Result<(FieldRef, ArrayRef)> {
    let (limits, ty) = (Limits::default(), Type::parse(type_name, Depth::default())?);
    binary::check(&ty, bytes, Depth::default())?;
    let mut budget = Budget::new(&limits);
    let (columns, headers) = (vec![gather(&ty, &[bytes], &mut budget)?], vec![Header::new(type_name, ty)]);
    let decoder = BatchDecoder::new(Mapping::new(&ReadOptions::default(), Zone::utc()), &headers, &limits)?;
    let batch = decoder.decode(Block { rows: 1, headers, columns, budget })?;
    Ok((batch.schema().fields()[0].clone(), batch.column(0).clone()))
}

/// The field from which to create a column for a frame's `array`.
///
/// Frames drop the `clickhouse.type` that tells JSON from Dynamic. JSON holds only objects, so any other value decides.
pub(crate) fn new_column(field: &Field, array: &ArrayRef) -> Result<FieldRef> {
    let mut field = field.clone();
    if is_json(&field) && field.data_type().is_string() && declared_type(&field).is_none() {
        let texts = cast(array, &DataType::Utf8View)?;
        if texts.as_string_view().iter().flatten().any(|text| !text.trim_start().starts_with('{')) {
            field.metadata_mut().insert(TYPE_METADATA_KEY.into(), Type::DYNAMIC.to_string());
        }
    }
    Ok(field.into())
}

/// Whether pandas needs Python's objects to hold a column without loss.
#[doc(hidden)]
pub fn needs_objects(field: &Field) -> bool {
    let is_number = |item: &Field| {
        let is_plain = item.data_type().is_integer() || item.data_type().is_floating();
        is_plain && !item.is_nullable() && declared_type(item).is_none_or(|ty| *ty.base() != Type::Ipv4)
    };
    match (list_element(field.data_type()), declared_type(field).as_ref().map(Type::base)) {
        (Some(item), _) => !is_number(item),
        (_, Some(Type::Uuid | Type::Int { bytes: 16.., .. } | Type::Decimal { precision: 77.., .. })) => true,
        (_, Some(Type::Variant(_) | Type::Dynamic { .. })) => true,
        _ => field.data_type().is_nested() || field.extension_type_name() == Some(UUID_EXTENSION),
    }
}

/// The declared paths of a JSON column whose numbers are all decimals.
#[doc(hidden)]
pub fn decimal_paths(field: &Field) -> Vec<String> {
    let Some(Type::Json(json)) = declared_type(field).map(|ty| ty.base().clone()) else { return Vec::new() };
    fn is_decimal(ty: &Type) -> bool {
        match ty.base() {
            Type::Array(item) => is_decimal(item),
            Type::Map(entry) => is_decimal(&entry.elements()[1].ty),
            other => matches!(other, Type::Decimal { .. }),
        }
    }
    json.typed_paths.into_iter().filter(|(_, ty)| is_decimal(ty)).map(|(path, _)| path).collect()
}

/// Values as one column, of the type that a new table would have for them.
#[doc(hidden)]
pub fn inferred(name: &str, values: &Values) -> Result<RecordBatch> {
    let arrays = Arrays { name, values, encoder: &Encoder::new(Zone::utc()) };
    let typed = arrays.column_type(&values.cells).and_then(|ty| arrays.typed_array(&ty, &values.cells));
    let (field, array) = typed.map_err(|error| if error.column().is_some() { error } else { error.in_column(name) })?;
    Ok(RecordBatch::try_new(Schema::new(vec![field]).into(), vec![array])?)
}

/// Some rows of an insert, as a front end has them.
#[doc(hidden)]
pub struct Piece {
    pub rows: usize,
    pub naming: Naming,
    pub columns: Vec<PieceColumn>,
}

/// Where the names of a piece's columns come from.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// Every piece has the same.
    Frame,
    /// The keys of its rows, each of which may lack some.
    Keys,
    /// It has none.
    Position,
}

#[doc(hidden)]
pub struct PieceColumn {
    pub name: String,
    pub content: Content,
    /// Whether NaN stands for a missing value, as in pandas. An array has NULL in its place.
    pub nan_is_null: bool,
}

#[doc(hidden)]
pub enum Content {
    Array(FieldRef, ArrayRef),
    Values(Values),
}
