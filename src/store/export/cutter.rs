//! Turns batches into the bytes of one file, or of several of about one size.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, SchemaRef};

use super::spool::{Piece, Pieces, Spool};
use crate::Result;
use crate::convert::{reshape, size};
use crate::store::codec::Codec;
use crate::store::{Format, WriteOptions, Writer};

/// The first rows of an export, which show how large a row is.
const SAMPLE_ROWS: usize = 16;
/// How many bytes of a file one byte in Arrow can become. In JSON a control character takes six.
const TEXT_GROWTH: u64 = 6;
const BINARY_GROWTH: u64 = 2;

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
    pieces: Pieces,
}

struct File {
    writer: Writer<'static>,
    written: Arc<AtomicU64>,
    rows: usize,
    /// What those rows took in Arrow.
    arrow_bytes: u64,
}

impl Cutter {
    pub(super) fn new(encoding: Encoding, schema: SchemaRef, pieces: Pieces) -> Self {
        Self { encoding, schema, file: None, has_begun: false, pieces }
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut start = 0;
        while start < batch.num_rows() {
            let (mut file, rest) = (self.current()?, batch.slice(start, batch.num_rows() - start));
            let (rows, is_full) = match self.encoding.file_bytes {
                Some(limit) => file.write_within(&rest, limit, self.encoding.format.0)?,
                None => file.writer.begin(&rest).map(|()| (rest.num_rows(), false))?,
            };
            start += rows;
            match is_full {
                true => self.close(file)?,
                false => self.file = Some(file),
            }
        }
        Ok(())
    }

    /// Ends the last file. Even an empty result has one.
    pub(super) fn finish(mut self) -> Result<()> {
        if self.file.is_none() && self.has_begun {
            return Ok(());
        }
        self.current().and_then(|file| self.close(file))
    }

    fn current(&mut self) -> Result<File> {
        if let Some(file) = self.file.take() {
            return Ok(file);
        }
        self.has_begun = true;
        self.pieces.send(Piece::Start)?;
        let spool = Spool::new(self.pieces.clone());
        let written = spool.written.clone();
        let writer = Writer::packed(self.encoding.format, &self.encoding.options, self.schema.clone(), spool)?;
        Ok(File { writer, written, rows: 0, arrow_bytes: 0 })
    }

    fn close(&self, file: File) -> Result<()> {
        file.writer.finish()?;
        self.pieces.send(Piece::End)
    }
}

impl File {
    /// Writes the start of a batch. Returns its rows, and whether the file ends there.
    fn write_within(&mut self, batch: &RecordBatch, limit: u64, format: Format) -> Result<(usize, bool)> {
        let rows = self.next_rows(batch, limit, if format.is_text() { TEXT_GROWTH } else { BINARY_GROWTH });
        let head = head(batch, rows, format)?;
        let arrow_bytes = size::of_batch(&head) as u64;
        if rows == 1 && self.would_burst(arrow_bytes, limit)? {
            return Ok((0, true));
        }
        self.writer.begin(&head)?;
        self.writer.settle()?;
        (self.rows, self.arrow_bytes) = (self.rows + rows, self.arrow_bytes + arrow_bytes);
        Ok((rows, self.is_full(limit)?))
    }

    fn bytes(&self) -> u64 {
        self.written.load(Ordering::Relaxed) + self.writer.held_bytes() as u64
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
