//! Turns batches into the bytes of one file, or of several of about one size.

use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, SchemaRef};

use crate::Result;
use crate::store::codec::Codec;
use crate::store::{Format, WriteOptions, Writer, reshape, size};

/// The first rows of an export, which show how large a row is.
const SAMPLE_ROWS: usize = 16;
/// How many bytes of a file one byte in Arrow can become. In JSON a control character takes six.
const TEXT_GROWTH: u64 = 6;
const BINARY_GROWTH: u64 = 2;

/// The next bytes of the current file.
pub(super) struct Piece {
    pub bytes: Vec<u8>,
    pub ends_file: bool,
    /// The rows that are still to be written.
    pub rest: Option<RecordBatch>,
}

#[derive(Clone)]
pub(super) struct Encoding {
    pub format: (Format, Codec),
    pub options: WriteOptions,
    pub file_bytes: Option<u64>,
}

pub(super) struct Cutter {
    encoding: Encoding,
    schema: SchemaRef,
    file: Option<File>,
    has_begun: bool,
}

struct File {
    writer: Writer<'static>,
    spool: Spool,
    rows: usize,
    /// What those rows took in Arrow.
    arrow_bytes: u64,
    taken_bytes: u64,
}

impl Cutter {
    pub(super) fn new(encoding: Encoding, schema: SchemaRef) -> Self {
        Self { encoding, schema, file: None, has_begun: false }
    }

    /// Writes a batch, or the start of it.
    pub(super) fn write(&mut self, batch: RecordBatch) -> Result<Piece> {
        let mut file = self.current()?;
        let Some(limit) = self.encoding.file_bytes else {
            file.writer.write(&batch)?;
            return Ok(self.keep(file, None));
        };
        let growth = if self.encoding.format.0.is_text() { TEXT_GROWTH } else { BINARY_GROWTH };
        let rows = file.next_rows(&batch, limit, growth);
        let head = head(&batch, rows, self.encoding.format.0)?;
        let arrow_bytes = size::of_batch(&head) as u64;
        if rows == 1 && file.would_burst(arrow_bytes, limit)? {
            return Ok(Piece { rest: Some(batch), ..file.finish()? });
        }
        file.writer.write(&head)?;
        (file.rows, file.arrow_bytes) = (file.rows + rows, file.arrow_bytes + arrow_bytes);
        let rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        Ok(if file.is_full(limit)? { Piece { rest, ..file.finish()? } } else { self.keep(file, rest) })
    }

    fn keep(&mut self, mut file: File, rest: Option<RecordBatch>) -> Piece {
        let bytes = file.spool.take();
        file.taken_bytes += bytes.len() as u64;
        self.file = Some(file);
        Piece { bytes, ends_file: false, rest }
    }

    /// Ends the last file. Even an empty result has one.
    pub(super) fn finish(mut self) -> Result<Option<Piece>> {
        (self.file.is_some() || !self.has_begun).then(|| self.current()?.finish()).transpose()
    }

    fn current(&mut self) -> Result<File> {
        if let Some(file) = self.file.take() {
            return Ok(file);
        }
        self.has_begun = true;
        let spool = Spool::default();
        Ok(File {
            writer: Writer::packed(self.encoding.format, &self.encoding.options, self.schema.clone(), spool.clone())?,
            spool,
            rows: 0,
            arrow_bytes: 0,
            taken_bytes: 0,
        })
    }
}

impl File {
    fn bytes(&self) -> u64 {
        self.taken_bytes + (self.spool.len() + self.writer.held_bytes()) as u64
    }

    /// The rows that fill about half of the room that is left, so that the size closes in on the limit. They must also
    /// fit if they are larger than the rows so far, and do not compress at all.
    fn next_rows(&self, batch: &RecordBatch, limit: u64, growth: u64) -> usize {
        let narrow = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        let (room, row_bytes) = (limit.saturating_sub(self.bytes()), self.bytes().div_ceil(self.rows.max(1) as u64));
        let rows = narrow(room / 2 / row_bytes.max(1)).clamp(1, self.rows.saturating_mul(64).max(SAMPLE_ROWS));
        size::rows_within(&batch.slice(0, rows.min(batch.num_rows())), narrow(room.saturating_add(limit / 10) / growth))
    }

    /// Whether a row that compresses like those before it belongs in the next file.
    fn would_burst(&mut self, arrow_bytes: u64, limit: u64) -> Result<bool> {
        let bursts = |file: &Self| {
            let ratio = (file.bytes() as f64 / file.arrow_bytes as f64).min(1.0);
            file.bytes() + (arrow_bytes as f64 * ratio) as u64 > limit.saturating_add(limit / 5)
        };
        if self.rows == 0 || !bursts(self) {
            return Ok(false);
        }
        self.writer.release()?;
        Ok(bursts(self))
    }

    fn is_full(&mut self, limit: u64) -> Result<bool> {
        if self.bytes() < limit - limit / 20 {
            return Ok(false);
        }
        // What waits is counted before its compression.
        self.writer.release()?;
        Ok(self.bytes() >= limit - limit / 5)
    }

    fn finish(self) -> Result<Piece> {
        self.writer.finish()?;
        Ok(Piece { bytes: self.spool.take(), ends_file: true, rest: None })
    }
}

/// The first rows of a batch. Views and dictionaries are built anew, or Arrow and Native would write all of their text.
fn head(batch: &RecordBatch, rows: usize, format: Format) -> Result<RecordBatch> {
    if format.is_text() || format == Format::Parquet {
        return Ok(batch.slice(0, rows));
    }
    let plain = |field: Field| match field.data_type() {
        DataType::Dictionary(_, values) if !matches!(**values, DataType::Utf8 | DataType::Binary) => field,
        DataType::RunEndEncoded(..) => field,
        _ => reshape::self_contained(field),
    };
    let (given, plain) = (batch.schema(), reshape::schema(batch.schema_ref(), plain));
    if given == plain && !given.fields().iter().any(|field| field.data_type().is_nested()) {
        return Ok(batch.slice(0, rows));
    }
    // The batch may be a slice itself, which keeps all elements of its lists.
    let head = take_record_batch(batch, &UInt64Array::from_iter_values(0..rows as u64))?;
    reshape::batch(&reshape::batch(&head, &given, &plain)?, &plain, &given)
}

/// Collects what a writer writes, for its clone to take.
#[derive(Clone, Default)]
struct Spool(Arc<Mutex<Vec<u8>>>);

impl Spool {
    fn with<T>(&self, work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn len(&self) -> usize {
        self.with(|bytes| bytes.len())
    }

    fn take(&self) -> Vec<u8> {
        self.with(mem::take)
    }
}

impl Write for Spool {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.with(|bytes| bytes.write(more))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
