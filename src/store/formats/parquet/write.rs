//! Writes Parquet, in the types that other readers understand too.
//!
//! Each column of each row group is encoded in a column of its own, so that wide and narrow tables both use all cores.
//! What is cut where depends only on the rows, and never on which thread is faster.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataWriter;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;

use super::{deltas, times};
use crate::convert::{JSON_EXTENSION, declared_type, is_json, with_extension};
use crate::convert::{reshape, size};
use crate::store::storage;
use crate::store::write::Sink;
use crate::tasks::workers::{Outcome, Serial, Workers, cores};
use crate::types::Type;
use crate::{Error, ErrorKind, Result};

const ROW_GROUP_ROWS: usize = 1 << 20;
/// The most that waits in memory, encoded or not. A row group waits until it is full.
const HELD_BYTES: usize = 64 << 20;
const SLICE_BYTES: usize = 8 << 20;
const AHEAD_BYTES_PER_CORE: usize = 12 << 20;
const MOST_STEPS: usize = 128;

pub(crate) struct Parquet<W: Write> {
    given: SchemaRef,
    stored: SchemaRef,
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    /// For each column, whether it was last written as differences.
    as_deltas: Vec<bool>,
    workers: Workers,
    /// The columns of the open row group.
    columns: Vec<Serial<Vec<ArrowColumnWriter>>>,
    rows: usize,
    steps: VecDeque<Step>,
    /// What the rows in `steps` take in Arrow.
    ahead_bytes: usize,
    /// What the first unwritten row group takes without them.
    encoded_bytes: usize,
}

/// Work that the columns have been given.
enum Step {
    /// Each column gives its size so far.
    Rows {
        arrow_bytes: usize,
        sizes: Vec<Outcome<usize>>,
    },
    EndOfGroup(Vec<Outcome<Vec<ArrowColumnChunk>>>),
}

fn open<W: Write + Send>(
    schema: &Schema,
    properties: WriterPropertiesBuilder,
    out: W,
) -> Result<(SerializedFileWriter<W>, ArrowRowGroupWriterFactory), ParquetError> {
    let properties = properties.set_compression(Compression::ZSTD(ZstdLevel::default())).build();
    let columns = ArrowSchemaConverter::new().convert(&reshape::schema(schema, as_marked))?;
    let options = ArrowWriterOptions::new().with_properties(properties).with_parquet_schema(columns);
    ArrowWriter::try_new_with_options(out, reshape::schema(schema, storable), options)?.into_serialized_writer()
}

/// A file's properties cannot change between its row groups, so this writer comes from a file of one column.
fn delta_writers(field: &Field) -> Result<Vec<ArrowColumnWriter>, ParquetError> {
    let properties = WriterProperties::builder().set_dictionary_enabled(false);
    let properties = properties.set_encoding(Encoding::DELTA_BINARY_PACKED);
    open(&Schema::new(vec![field.clone()]), properties, io::sink())?.1.create_column_writers(0)
}

impl<W: Write + Send> Parquet<W> {
    pub(crate) fn new(schema: &SchemaRef, out: W) -> Result<Self> {
        let (file, factory) = open(schema, WriterProperties::builder(), out).map_err(failed)?;
        Ok(Self {
            given: schema.clone(),
            stored: reshape::schema(schema, storable),
            file,
            factory,
            as_deltas: vec![false; schema.fields().len()],
            workers: Workers::default(),
            columns: Vec::new(),
            rows: 0,
            steps: VecDeque::new(),
            ahead_bytes: 0,
            encoded_bytes: 0,
        })
    }

    fn begin_group(&mut self, first: &RecordBatch) -> Result<(), ParquetError> {
        let mut columns: Vec<_> = first.columns().iter().map(|_| Vec::new()).collect();
        for (leaf, writer) in self.factory.create_column_writers(0)?.into_iter().enumerate() {
            columns[self.file.schema_descr().get_column_root_idx(leaf)].push(writer);
        }
        for (at, (field, array)) in self.stored.fields().iter().zip(first.columns()).enumerate() {
            self.as_deltas[at] =
                deltas::may_suit(field.data_type()) && deltas::suit(array).unwrap_or(self.as_deltas[at]);
            if self.as_deltas[at] {
                columns[at] = delta_writers(field)?;
            }
        }
        self.columns = columns.into_iter().map(Serial::new).collect();
        Ok(())
    }

    fn add(&mut self, slice: &RecordBatch) -> Result<()> {
        let arrow_bytes = size::of_batch(slice);
        while self.steps.len() >= MOST_STEPS
            || self.ahead_bytes + arrow_bytes > AHEAD_BYTES_PER_CORE * cores()
            || self.held_bytes() + arrow_bytes > HELD_BYTES
        {
            if !self.finish_step()? {
                break;
            }
        }
        if self.held_bytes() + arrow_bytes > HELD_BYTES {
            self.release()?;
        }
        if self.rows == 0 {
            self.begin_group(slice).map_err(failed)?;
        }
        self.workers.start_if_worth(arrow_bytes);
        let columns =
            self.columns.iter().zip(self.stored.fields().iter().cloned().zip(slice.columns().iter().cloned()));
        let sizes = columns.map(|(column, (field, array))| {
            self.workers.run_in(column, move |writers| {
                let leaves = compute_leaves(&field, &array).map_err(failed)?;
                writers.iter_mut().zip(leaves).try_for_each(|(writer, leaf)| writer.write(&leaf)).map_err(failed)?;
                Ok(writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum())
            })
        });
        self.steps.push_back(Step::Rows { arrow_bytes, sizes: sizes.collect() });
        (self.rows, self.ahead_bytes) = (self.rows + slice.num_rows(), self.ahead_bytes + arrow_bytes);
        if self.rows == ROW_GROUP_ROWS {
            self.end_group();
        }
        Ok(())
    }

    fn end_group(&mut self) {
        let close =
            |writers: &mut Vec<ArrowColumnWriter>| writers.drain(..).map(|it| it.close().map_err(failed)).collect();
        if std::mem::take(&mut self.rows) > 0 {
            let chunks = self.columns.drain(..).map(|column| self.workers.run_in(&column, close));
            self.steps.push_back(Step::EndOfGroup(chunks.collect()));
        }
    }

    /// Waits for the oldest step, and returns whether there was one.
    fn finish_step(&mut self) -> Result<bool> {
        match self.steps.pop_front() {
            None => return Ok(false),
            Some(Step::Rows { arrow_bytes, sizes }) => {
                self.ahead_bytes -= arrow_bytes;
                self.encoded_bytes = sizes.into_iter().map(Outcome::wait).sum::<Result<_>>()?;
            }
            Some(Step::EndOfGroup(columns)) => {
                self.encoded_bytes = 0;
                let mut group = self.file.next_row_group().map_err(failed)?;
                for chunks in columns {
                    chunks.wait()?.into_iter().try_for_each(|it| it.append_to_row_group(&mut group)).map_err(failed)?;
                }
                group.close().map_err(failed)?;
                self.file.flush().map_err(storage)?;
            }
        }
        Ok(true)
    }
}

impl<W: Write + Send> Sink for Parquet<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (batch, mut start) = (reshape::batch(batch, &self.given, &self.stored)?, 0);
        while start < batch.num_rows() {
            let most = batch.slice(start, (ROW_GROUP_ROWS - self.rows).min(batch.num_rows() - start));
            let end = start + size::rows_within(&most, SLICE_BYTES);
            self.add(&size::part(&batch, start..end)?)?;
            start = end;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        while self.finish_step()? {}
        self.file.flush().map_err(storage)
    }

    fn held_bytes(&self) -> usize {
        self.encoded_bytes + self.ahead_bytes
    }

    fn release(&mut self) -> Result<()> {
        self.end_group();
        self.settle()
    }

    fn finish(&mut self) -> Result<()> {
        self.release()?;
        let footer = self.file.finish().map_err(failed)?;
        self.file.flush().map_err(storage)?;
        if let Some(footer) = times::corrected(&self.stored, &footer).map_err(failed)? {
            ParquetMetaDataWriter::new(self.file.inner_mut(), &footer).finish().map_err(failed)?;
        }
        self.file.inner_mut().flush().map_err(storage)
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
        DataType::Duration(unit) => DataType::Duration(times::stored_unit(&field).unwrap_or(*unit)),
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

/// The field that the file's own marks are made from.
///
/// ClickHouse takes Parquet's JSON mark to promise objects, so other JSON text has a mark in the Arrow schema alone.
fn as_marked(field: Field) -> Field {
    let was_json = is_json(&field) && declared_type(&field).is_none_or(|ty| matches!(ty.base(), Type::Json(_)));
    let stored = storable(field);
    if let Some(unit) = times::stored_unit(&stored) {
        return stored.with_data_type(DataType::Time64(unit));
    }
    if is_json(&stored) && !was_json { stored.with_metadata(HashMap::new()) } else { stored }
}

fn failed(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => Error::wrap(ErrorKind::Storage, cause),
        other => Error::wrap(ErrorKind::Unsupported, other),
    }
}
