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

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};

#[doc(hidden)]
pub use super::infer::is_other_child;
use super::schema::without_extension;
use super::{BatchDecoder, JSON_EXTENSION, Mapping, declared_type, is_json, reshape, with_extension};
use crate::limits::{Budget, Depth};
use crate::native::{Block, Header};
use crate::types::{Type, Zone};
use crate::value::binary;
use crate::value::gather::gather;
use crate::{Limits, ReadOptions, Result, TYPE_METADATA_KEY};

/// Few enough rows that the server works on one block while the next is encoded.
const BLOCK_ROWS: usize = 1 << 17;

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

/// The schema from which to create a table for a frame that begins with `first`.
///
/// Frames drop the `clickhouse.type` that tells JSON from Dynamic. JSON holds only objects, so any other value decides.
#[doc(hidden)]
pub fn table_schema(first: &RecordBatch) -> Result<SchemaRef> {
    let mut fields = Vec::new();
    for (field, column) in first.schema().fields().iter().zip(first.columns()) {
        let mut field = Field::clone(field);
        if is_json(&field) && field.data_type().is_string() && declared_type(&field).is_none() {
            let texts = cast(column, &DataType::Utf8View)?;
            if texts.as_string_view().iter().flatten().any(|text| !text.trim_start().starts_with('{')) {
                field.metadata_mut().insert(TYPE_METADATA_KEY.into(), Type::DYNAMIC.to_string());
            }
        }
        fields.push(field);
    }
    Ok(Arc::new(Schema::new(fields)))
}

/// Cuts a batch into blocks for an insert, without a copy. A whole frame is often one batch.
#[doc(hidden)]
pub fn blocks(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows.max(1)).step_by(BLOCK_ROWS).map(move |start| batch.slice(start, BLOCK_ROWS.min(rows - start)))
}
