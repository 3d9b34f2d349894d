//! Writes Parquet, in the types that other readers understand too.

use std::collections::HashMap;
use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, SchemaRef, TimeUnit};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::convert::{JSON_EXTENSION, declared_type, is_json, with_extension};
use crate::store::reshape;
use crate::store::write::{Sink, write_failed};
use crate::types::Type;
use crate::{Error, ErrorKind, Result};

/// A row group waits in memory until it is full.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(crate) struct Parquet<W: Write> {
    given: SchemaRef,
    stored: SchemaRef,
    writer: ArrowWriter<W>,
}

impl<W: Write + Send> Parquet<W> {
    pub(crate) fn new(schema: &SchemaRef, out: W) -> Result<Self> {
        let stored = reshape::schema(schema, storable);
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
        let columns = ArrowSchemaConverter::new().convert(&reshape::schema(schema, as_marked)).map_err(failed)?;
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_parquet_schema(columns);
        let writer = ArrowWriter::try_new_with_options(out, stored.clone(), options).map_err(failed)?;
        Ok(Self { given: schema.clone(), stored, writer })
    }
}

impl<W: Write + Send> Sink for Parquet<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(&reshape::batch(batch, &self.given, &self.stored)?).map_err(failed)?;
        self.writer.sync().map_err(write_failed)
    }

    fn held_bytes(&self) -> usize {
        self.writer.in_progress_size()
    }

    fn release(&mut self) -> Result<()> {
        self.writer.flush().map_err(failed)?;
        self.writer.sync().map_err(write_failed)
    }

    fn finish(&mut self) -> Result<()> {
        self.writer.finish().map_err(failed)?;
        self.writer.sync().map_err(write_failed)
    }
}

fn storable(field: Field) -> Field {
    // Only dictionaries of strings come back whole from the `parquet` crate.
    let is_plain_text = |values: &DataType| matches!(values, DataType::Utf8 | DataType::Binary);
    if matches!(field.data_type(), DataType::Dictionary(keys, values) if **keys == DataType::Int32 && is_plain_text(values))
    {
        return field;
    }
    let field = reshape::unpacked(field);
    let json = |field: Field| with_extension(field.with_data_type(DataType::Utf8), JSON_EXTENSION);
    let stored = match field.data_type() {
        DataType::Union(..) | DataType::Interval(_) => return json(field),
        DataType::Struct(fields) if fields.is_empty() => return json(field),
        // These have no logical type, so other readers would see integers.
        DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Date32,
        _ => return field,
    };
    field.with_data_type(stored)
}

/// ClickHouse takes Parquet's JSON mark to promise objects, so other JSON text has a mark in the Arrow schema alone.
fn as_marked(field: Field) -> Field {
    let was_json = is_json(&field) && declared_type(&field).is_none_or(|ty| matches!(ty.base(), Type::Json(_)));
    let stored = storable(field);
    if is_json(&stored) && !was_json { stored.with_metadata(HashMap::new()) } else { stored }
}

fn failed(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => Error::wrap(ErrorKind::Storage, cause),
        other => Error::wrap(ErrorKind::Unsupported, other),
    }
}
