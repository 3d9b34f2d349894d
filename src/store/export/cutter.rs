//! Turns batches into the bytes of one file, or of several of about one size.

use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};

use crate::Result;
use crate::store::codec::Codec;
use crate::store::{Format, Writer};

/// The first rows of an export, which show how large a row is.
const SAMPLE_ROWS: usize = 16;

/// The next bytes of the current file.
pub(super) struct Piece {
    pub bytes: Vec<u8>,
    pub ends_file: bool,
    /// The rows that are still to be written.
    pub rest: Option<RecordBatch>,
}

pub(super) struct Cutter {
    format: (Format, Codec),
    schema: SchemaRef,
    file_bytes: Option<u64>,
    file: Option<File>,
    has_begun: bool,
}

struct File {
    writer: Writer<'static>,
    spool: Spool,
    rows: usize,
    taken_bytes: u64,
}

impl Cutter {
    pub(super) fn new(format: (Format, Codec), schema: SchemaRef, file_bytes: Option<u64>) -> Self {
        Self { format, schema, file_bytes, file: None, has_begun: false }
    }

    /// Writes a batch, or the start of it.
    pub(super) fn write(&mut self, batch: RecordBatch) -> Result<Piece> {
        let mut file = self.current()?;
        let rows = self.file_bytes.map_or(usize::MAX, |limit| file.next_rows(limit)).min(batch.num_rows());
        let rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        file.writer.write(&if self.file_bytes.is_some() { head(&batch, rows)? } else { batch })?;
        file.rows += rows;
        if let Some(limit) = self.file_bytes
            && file.is_full(limit)?
        {
            return Ok(Piece { rest, ..file.finish()? });
        }
        let bytes = file.spool.take();
        file.taken_bytes += bytes.len() as u64;
        self.file = Some(file);
        Ok(Piece { bytes, ends_file: false, rest })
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
            writer: Writer::packed(self.format.0, self.format.1, self.schema.clone(), spool.clone())?,
            spool,
            rows: 0,
            taken_bytes: 0,
        })
    }
}

impl File {
    fn bytes(&self) -> u64 {
        self.taken_bytes + (self.spool.len() + self.writer.held_bytes()) as u64
    }

    /// The rows that fill about half of the room that is left, so that the size closes in on the limit.
    fn next_rows(&self, limit: u64) -> usize {
        let row_bytes = self.bytes().div_ceil(self.rows.max(1) as u64).max(1);
        let rows = usize::try_from(limit.saturating_sub(self.bytes()) / 2 / row_bytes).unwrap_or(usize::MAX);
        rows.clamp(1, self.rows.saturating_mul(64).max(SAMPLE_ROWS))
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

/// The first rows of a batch. A slice of views would still carry all of the batch's text.
fn head(batch: &RecordBatch, rows: usize) -> Result<RecordBatch> {
    let compact = |column: &ArrayRef| -> ArrayRef {
        match column.data_type() {
            DataType::Utf8View => Arc::new(column.as_string_view().gc()),
            DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
            _ => column.clone(),
        }
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.slice(0, rows).columns().iter().map(compact).collect())?)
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
