//! Arrow's IPC stream.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::ipc::writer::StreamWriter;

use super::writer::Sink;
use crate::Result;

pub(super) struct IpcStream<W>(StreamWriter<W>);

impl<W: Write> IpcStream<W> {
    pub(super) fn new(schema: &Schema, out: W) -> Result<Self> {
        Ok(Self(StreamWriter::try_new(out, schema)?))
    }
}

impl<W: Write + Send> Sink for IpcStream<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch)?;
        Ok(self.0.flush()?)
    }

    fn finish(&mut self) -> Result<()> {
        self.0.finish()?;
        Ok(self.0.flush()?)
    }
}
