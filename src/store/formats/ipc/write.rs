//! Writes Arrow's IPC stream and file.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::{FileWriter, StreamWriter};

use crate::Result;
use crate::convert::reshape;
use crate::store::write::Sink;

impl<W: Write + Send> Sink for StreamWriter<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        StreamWriter::write(self, batch)?;
        Ok(self.flush()?)
    }

    fn finish(&mut self) -> Result<()> {
        StreamWriter::finish(self)?;
        Ok(self.flush()?)
    }
}

/// A file has one dictionary per column, which would have to grow with the result, so it gets plain values.
pub(crate) struct IpcFile<W> {
    given: SchemaRef,
    writer: FileWriter<W>,
}

impl<W: Write> IpcFile<W> {
    pub(crate) fn new(schema: &SchemaRef, out: W) -> Result<Self> {
        let writer = FileWriter::try_new(out, &reshape::schema(schema, reshape::unpacked))?;
        Ok(Self { given: schema.clone(), writer })
    }
}

impl<W: Write + Send> Sink for IpcFile<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(&reshape::batch(batch, &self.given, self.writer.schema())?)?;
        Ok(self.writer.flush()?)
    }

    fn finish(&mut self) -> Result<()> {
        self.writer.finish()?;
        Ok(self.writer.flush()?)
    }
}
