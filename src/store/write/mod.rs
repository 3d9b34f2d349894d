//! One writer for all formats.

mod options;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;

pub use self::options::WriteOptions;
use super::codec::{Codec, Packer};
use super::formats::ipc::write::IpcFile;
use super::formats::native::write::Native;
use super::formats::parquet::write::Parquet;
use super::formats::rows;
use super::formats::table::Table;
use super::formats::text::csv::Csv;
use super::formats::text::jsonl::JsonLines;
use super::formats::text::tsv::Tsv;
use super::{Format, storage};
use crate::Result;
use crate::error::{bail, error};
use crate::tasks::lock;

const BUFFER_BYTES: usize = 64 << 10;

/// What a format does with batches. Each writes to a destination that it owns.
pub(super) trait Sink: Send {
    /// Writes the batch and flushes, or leaves that to other threads until [`settle`](Self::settle).
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    fn settle(&mut self) -> Result<()> {
        Ok(())
    }

    /// An upper estimate of the bytes that wait to be written, once settled.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Writes what waits.
    fn release(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A format that holds nothing back, and has no end to write.
impl<F: FnMut(&RecordBatch) -> Result<()> + Send> Sink for F {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self(batch)
    }
}

/// Writes batches of one schema in a [`Format`], in bounded memory. Text and Parquet are encoded on several cores.
///
/// Only [`finish`](Self::finish) marks the output as complete. A writer that is dropped leaves an Arrow stream
/// without its end-of-stream marker, so that a reader can tell.
pub struct Writer<'a> {
    format: Format,
    schema: SchemaRef,
    sink: Box<dyn Sink + 'a>,
    packer: Shared<'a>,
}

impl<'a> Writer<'a> {
    /// Starts the output. `out` needs no buffer of its own.
    pub fn new(format: Format, schema: SchemaRef, out: impl Write + Send + 'a) -> Result<Self> {
        Self::with_options(format, &WriteOptions::default(), schema, out)
    }

    /// Like [`new`](Self::new), with options.
    pub fn with_options(
        format: Format,
        options: &WriteOptions,
        schema: SchemaRef,
        out: impl Write + Send + 'a,
    ) -> Result<Self> {
        Self::packed(format.layers(), options, schema, out)
    }

    pub(super) fn packed(
        (format, codec): (Format, Codec),
        options: &WriteOptions,
        schema: SchemaRef,
        out: impl Write + Send + 'a,
    ) -> Result<Self> {
        options.check(format)?;
        let is_all_text = schema.fields().iter().all(|field| field.data_type().is_string());
        let packer = Shared(Arc::new(Mutex::new(codec.pack(out).map_err(storage)?)));
        let out = BufWriter::with_capacity(BUFFER_BYTES, packer.clone());
        let discard = |_: &RecordBatch| Ok(());
        let sink: Box<dyn Sink> = match format {
            Format::ArrowStream => Box::new(StreamWriter::try_new(out, &schema)?),
            Format::ArrowFile => Box::new(IpcFile::new(&schema, out)?),
            Format::Parquet => Box::new(without_panic(|| Parquet::new(&schema, out))?),
            Format::Native | Format::NativeLz4 | Format::NativeZstd => Box::new(Native::new(schema.clone(), out)?),
            Format::Null => Box::new(discard),
            // A statement without a result has no text.
            _ if schema.fields().is_empty() => Box::new(discard),
            Format::Vertical => Box::new(rows::vertical(schema.clone(), out)),
            Format::Raw => Box::new(rows::raw(schema.clone(), out)),
            Format::Table if options.text_as_lines && is_all_text => Box::new(rows::lines(schema.clone(), out)),
            Format::Table => Box::new(Table::new(schema.clone(), out)),
            Format::Csv => Box::new(Csv::writer(schema.clone(), options, out)?),
            Format::Tsv => Box::new(Tsv::writer(schema.clone(), options, out)?),
            Format::JsonLines => Box::new(JsonLines::writer(schema.clone(), out)),
        };
        Ok(Self { format, schema, sink, packer })
    }

    /// Writes the rows of a batch, whose columns must have the schema's types.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.begin(batch)?;
        // A slow source's rows show as they come. Those of Parquet wait for their row group in any case.
        if self.format == Format::Parquet { Ok(()) } else { self.settle() }
    }

    /// Like [`write`](Self::write), but the work and its failure may come after the return.
    pub(super) fn begin(&mut self, batch: &RecordBatch) -> Result<()> {
        let fields = self.schema.fields();
        if batch.num_columns() != fields.len() {
            bail!(Usage, "a batch has {} columns, and the schema has {}", batch.num_columns(), fields.len());
        }
        for (field, column) in fields.iter().zip(batch.columns()) {
            if !column.data_type().equals_datatype(field.data_type()) {
                bail!(Usage, "column `{}` changes from {} to {}", field.name(), field.data_type(), column.data_type());
            }
        }
        without_panic(|| self.sink.write(batch))
    }

    pub(super) fn settle(&mut self) -> Result<()> {
        without_panic(|| self.sink.settle())
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.sink.held_bytes()
    }

    pub(super) fn release(&mut self) -> Result<()> {
        without_panic(|| self.sink.release())
    }

    /// Ends the output and flushes it.
    pub fn finish(mut self) -> Result<()> {
        without_panic(|| self.sink.finish())?;
        lock(&self.packer.0).close().map_err(storage)
    }
}

/// Arrow's and Parquet's encoders panic on some types.
fn without_panic<T>(encode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(encode))
        .map_err(|_| error!(Unsupported, "the format's encoder panicked on this result"))?
}

impl fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("format", &self.format).finish_non_exhaustive()
    }
}

/// The codec under a format's writer, which the [`Writer`] closes afterwards.
#[derive(Clone)]
struct Shared<'a>(Arc<Mutex<Box<dyn Packer + 'a>>>);

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        lock(&self.0).flush()
    }
}
