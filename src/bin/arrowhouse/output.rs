//! Where a result goes.

use std::error::Error;
use std::{fmt, io};

use arrowhouse::BoxError;
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::datatypes::SchemaRef;
use arrowhouse::store::{Format, Writer};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::{Stream, StreamExt};

use crate::Result;

#[derive(Args)]
pub struct Output {
    /// How to print the result; `arrow` is an IPC stream, and `null` decodes it and prints nothing
    #[arg(long, default_value_t = Format::Table, ignore_case = true, value_parser = formats())]
    format: Format,
}

impl Output {
    pub async fn write(
        &self,
        schema: SchemaRef,
        mut batches: impl Stream<Item = Result<RecordBatch, impl Into<BoxError>>> + Unpin,
    ) -> Result {
        let mut writer = Writer::new(self.format, schema, io::stdout()).map_err(failed)?;
        while let Some(batch) = batches.next().await {
            writer.write(&batch.map_err(Into::into)?).map_err(failed)?;
        }
        writer.finish().map_err(failed)
    }
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name())).try_map(|name| name.parse::<Format>())
}

/// The reader of stdout has seen enough, which is no failure.
#[derive(Debug)]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the output is closed")
    }
}

impl Error for Closed {}

fn failed(error: arrowhouse::Error) -> BoxError {
    match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Closed.into(),
        _ => format!("cannot write the result: {error}").into(),
    }
}
