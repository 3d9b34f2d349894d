//! Writes Native files.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::convert::reshape;
use crate::convert::{Encoder, headers_of};
use crate::io::Output;
use crate::native::{Column, Dialect, Header, write_block};
use crate::store::storage;
use crate::store::write::Sink;
use crate::types::Zone;

pub(crate) struct Native<W: Write> {
    schema: SchemaRef,
    headers: Vec<Arc<Header>>,
    encoder: Encoder,
    rows: usize,
    out: W,
}

impl<W: Write> Native<W> {
    pub(crate) fn new(schema: SchemaRef, out: W) -> Result<Self> {
        Ok(Self { headers: headers_of(&schema)?, schema, encoder: Encoder::new(Zone::utc()), rows: 0, out })
    }

    fn write_block(&mut self, columns: &[Column], rows: usize) -> Result<()> {
        let mut block = Output::default();
        write_block(&mut block, Dialect::FILE, &self.headers, columns, rows)?;
        block.into_parts().iter().try_for_each(|part| self.out.write_all(part)).map_err(storage)?;
        self.out.flush().map_err(storage)
    }
}

impl<W: Write + Send> Sink for Native<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 || self.headers.is_empty() {
            return Ok(());
        }
        // The metadata that counts is the schema's.
        let batch = reshape::batch(batch, &self.schema, &self.schema)?;
        let columns = self.encoder.batch(&self.headers, &batch, self.rows)?;
        self.rows += batch.num_rows();
        self.write_block(&columns, batch.num_rows())
    }

    fn finish(&mut self) -> Result<()> {
        // An empty block keeps the columns of an empty result.
        if self.rows == 0 && !self.headers.is_empty() {
            self.write_block(&[], 0)?;
        }
        Ok(())
    }
}
