//! Where a result goes.

use std::error::Error;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::{fmt, io};

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::datatypes::SchemaRef;
use arrowhouse::store::{Export, Format, Writer};
use arrowhouse::{BoxError, ReadOptions, StringLayout};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use crate::meter::{Meter, Verbosity, counted};
use crate::{Result, interrupt};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// `arrow` is an IPC stream, `feather` an IPC file, and `null` decodes the result and prints nothing
    /// [default: the extension of --output, or table]
    #[arg(short, long, ignore_case = true, value_parser = formats())]
    format: Option<Format>,

    /// A file or a URL such as s3://bucket/a.parquet, which appears whole or not at all
    #[arg(short, long, value_name = "PATH|URL")]
    output: Option<PathBuf>,

    /// Split --output into numbered files of about this size, such as 256MB or 1GiB
    #[arg(long, alias = "max-file-size", value_name = "SIZE", requires = "output", value_parser = size)]
    file_size: Option<u64>,

    #[command(flatten)]
    pub verbosity: Verbosity,
}

pub enum Destination {
    Stream(Format, Box<dyn Write + Send>),
    Files(Export),
}

impl Output {
    /// Comes before any query, so that a mistake here costs nothing.
    pub fn destination(&self) -> Result<Destination> {
        let format = self.format();
        // A link such as /dev/stdout may lead to a file, which must not be replaced either.
        let is_stdout = |path: &&Path| *path == Path::new("-") || *path == Path::new("/dev/stdout");
        let Some(path) = self.output.as_deref().filter(|path| !is_stdout(path)) else {
            let format = format.unwrap_or(Format::Table);
            if !format.is_text() && io::stdout().is_terminal() {
                return Err(format!("`{format}` is not for a terminal: pass --output, or use a pipe").into());
            }
            return Ok(Destination::Stream(format, Box::new(io::stdout())));
        };
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            let device = File::options().write(true).open(path).map_err(|e| format!("{}: {e}", path.display()))?;
            return Ok(Destination::Stream(format.unwrap_or(Format::Table), Box::new(device)));
        }
        let export = format.into_iter().fold(Export::to(path), Export::format);
        let export = self.file_size.into_iter().fold(export, Export::file_bytes);
        export.check()?;
        Ok(Destination::Files(export))
    }

    /// The extension chooses among the kinds of `arrow` and of `native`.
    fn format(&self) -> Option<Format> {
        match (self.format, self.output.as_ref().and_then(Format::of_path)) {
            (Some(Format::ArrowStream), named @ Some(Format::ArrowFile))
            | (Some(Format::Native), named @ Some(Format::NativeLz4 | Format::NativeZstd))
            | (None, named) => named,
            (asked, _) => asked,
        }
    }

    /// Native holds any bytes and digits, so nothing needs to be refused on the way there.
    pub fn read_options(&self, options: ReadOptions) -> ReadOptions {
        match self.format() {
            Some(Format::Native | Format::NativeLz4 | Format::NativeZstd) => {
                options.strings(StringLayout::Binary).widen_decimals(true)
            }
            _ => options,
        }
    }
}

impl Destination {
    pub async fn write(
        self,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch, impl Into<BoxError>>>,
        meter: Meter,
    ) -> Result {
        let batches = batches.map_err(Into::into).inspect_ok(|batch| meter.count(batch));
        match self {
            Self::Stream(format, out) => {
                let has_columns = !schema.fields().is_empty();
                print(Writer::new(format, schema, out).map_err(|error| failed(error.into()))?, batches, &meter).await?;
                if has_columns {
                    meter.finish();
                }
            }
            Self::Files(export) => {
                // An interrupt ends the batches with an error, at which the export cleans up.
                let check = async { interrupt::status().map(|_| Err("interrupted".into())) };
                let batches = batches.take_until(interrupt::with_time_to_clean_up());
                let summary =
                    export.stream(schema, batches.chain(stream::once(check).filter_map(async |end| end))).await?;
                let place = match &summary.files[..] {
                    [only] => only.clone(),
                    files => counted(files.len() as u64, "file"),
                };
                meter.finish_with(summary.rows, summary.bytes, &format!(" to {place}"));
            }
        }
        Ok(())
    }
}

async fn print(mut writer: Writer<'_>, batches: impl Stream<Item = Result<RecordBatch>>, meter: &Meter) -> Result {
    let mut batches = pin!(batches);
    while let Some(batch) = batches.try_next().await? {
        meter.suspend(|| writer.write(&batch)).map_err(|error| failed(error.into()))?;
    }
    meter.suspend(|| writer.finish()).map_err(|error| failed(error.into()))
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name())).try_map(|name| name.parse::<Format>())
}

fn size(text: &str) -> Result<u64> {
    const ADVICE: &str = "write a size such as 500000, 256MB or 1.5GiB";
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix).ok_or(ADVICE)?;
    let bytes = number.trim().parse::<f64>().map_err(|_| ADVICE)? * base.powi(power as i32);
    if bytes >= 1.0 { Ok(bytes as u64) } else { Err(ADVICE.into()) }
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

pub fn failed(error: BoxError) -> BoxError {
    let mut causes = std::iter::successors(Some(&*error as &dyn Error), |error| (*error).source());
    match causes.any(|cause| cause.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)) {
        true => Closed.into(),
        false => format!("cannot write the result: {error}").into(),
    }
}
