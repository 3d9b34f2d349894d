//! ClickHouse's Native files: one block after another, with nothing around them.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use lz4_flex::frame::{FrameEncoder, FrameInfo};

use super::{Sink, write_failed};
use crate::convert::{Encoder, headers_of};
use crate::io::Output;
use crate::native::{Column, Dialect, Header, write_block};
use crate::store::reshape;
use crate::types::Zone;
use crate::{Compression, Result};

pub(super) struct Native<W: Write> {
    schema: SchemaRef,
    headers: Vec<Arc<Header>>,
    encoder: Encoder,
    rows: usize,
    out: Packer<W>,
}

impl<W: Write> Native<W> {
    pub(super) fn new(schema: SchemaRef, compression: Compression, out: W) -> Result<Self> {
        let out = Packer::new(compression, out).map_err(write_failed)?;
        Ok(Self { headers: headers_of(&schema)?, schema, encoder: Encoder::new(Zone::utc()), rows: 0, out })
    }

    fn write_block(&mut self, columns: &[Column], rows: usize) -> Result<()> {
        let mut block = Output::default();
        write_block(&mut block, Dialect::FILE, &self.headers, columns, rows)?;
        let out = self.out.plain();
        block
            .into_parts()
            .iter()
            .try_for_each(|part| out.write_all(part))
            .and_then(|()| out.flush())
            .map_err(write_failed)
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
        self.out.finish().map_err(write_failed)
    }
}

enum Packer<W: Write> {
    None(W),
    Lz4(FrameEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Packer<W> {
    fn new(compression: Compression, out: W) -> io::Result<Self> {
        Ok(match compression {
            Compression::None => Self::None(out),
            Compression::Lz4 => Self::Lz4(FrameEncoder::with_frame_info(FrameInfo::new().content_checksum(true), out)),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
        })
    }

    fn plain(&mut self) -> &mut dyn Write {
        match self {
            Self::None(out) => out,
            Self::Lz4(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        match self {
            Self::None(out) => out.flush(),
            Self::Lz4(encoder) => {
                encoder.try_finish().map_err(io::Error::from).and_then(|()| encoder.get_mut().flush())
            }
            Self::Zstd(encoder) => encoder.do_finish().and_then(|()| encoder.get_mut().flush()),
        }
    }
}
