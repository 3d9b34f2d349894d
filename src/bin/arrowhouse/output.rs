//! Where a result goes.

use std::error::Error;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;
use std::{fmt, io};

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::datatypes::SchemaRef;
use arrowhouse::store::{Export, Format, WriteOptions, Writer};
use arrowhouse::{BoxError, JsonLayout, ReadOptions, StringLayout};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};

use crate::flags::Flags;
use crate::meter::{self, Meter, Verbosity, counted};
use crate::{Result, interrupt};

/// How long an export may go on after an interrupt. It is shorter than the time until the process exits.
const GRACE: Duration = Duration::from_secs(3);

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

    #[command(flatten)]
    export: Flags<Export>,

    #[command(flatten)]
    pub verbosity: Verbosity,
}

/// What a statement asks for, which counts where the arguments say nothing.
#[derive(Default)]
pub struct Preference {
    pub format: Option<(Format, WriteOptions)>,
    /// Whether the result is text that is laid out already.
    pub lines: bool,
}

pub enum Destination {
    Stream(Format, WriteOptions, Box<dyn Write + Send>),
    Files(Export),
}

impl Output {
    /// Comes before any query, so that a mistake here costs nothing.
    pub fn destination(&self, preference: &Preference) -> Result<Destination> {
        let (format, options) = self.choose(preference);
        if let Some(path) = self.file() {
            let export = format.into_iter().fold(Export::to(path), Export::format).options(options);
            let export = self.export.apply(export)?;
            export.check()?;
            return Ok(Destination::Files(export));
        }
        if let Some(flag) = self.export.other_than("spreadsheet_safe") {
            return Err(format!("--{flag} needs a folder or a file as --output").into());
        }
        let format = format.unwrap_or(Format::Table);
        options.check(format)?;
        let out: Box<dyn Write + Send> = match self.path() {
            Some(path) => {
                Box::new(File::options().write(true).open(path).map_err(|e| format!("{}: {e}", path.display()))?)
            }
            None if !format.is_text() && io::stdout().is_terminal() => {
                return Err(format!("`{format}` is not for a terminal: pass --output, or use a pipe").into());
            }
            None => Box::new(io::stdout()),
        };
        Ok(Destination::Stream(format, options, out))
    }

    pub fn prints(&self) -> bool {
        self.file().is_none() && self.format != Some(Format::Null)
    }

    /// Whether several results can follow this one, as text does on stdout.
    pub fn takes_more(&self, preference: &Preference) -> bool {
        self.path().is_none() && self.choose(preference).0.is_none_or(Format::is_text)
    }

    /// Whether the arguments say what the format is. The extension of a codec may follow the format's own.
    pub fn names_format(&self) -> bool {
        self.format().is_some() || self.path().is_some_and(|path| Format::of_path(path.with_extension("")).is_some())
    }

    /// A link such as /dev/stdout may lead to a file, which must not be replaced.
    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-") && *path != Path::new("/dev/stdout"))
    }

    /// The output, unless it is a pipe or a device.
    fn file(&self) -> Option<&Path> {
        self.path().filter(|path| !path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()))
    }

    fn choose(&self, preference: &Preference) -> (Option<Format>, WriteOptions) {
        let is_for_spreadsheet = self.export.has("spreadsheet_safe");
        let (format, options) = match preference.format.clone() {
            _ if self.names_format() => (self.format(), WriteOptions::default()),
            // Partitions load back only with their header.
            Some((format, _)) if self.export.has("partition_by") => (Some(format), WriteOptions::default()),
            Some((format, options)) => (Some(format), options),
            None if is_for_spreadsheet => (Some(Format::Csv), WriteOptions::default()),
            None => (None, WriteOptions::default().text_as_lines(preference.lines)),
        };
        (format, options.spreadsheet_safe(is_for_spreadsheet))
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

    /// Native holds any bytes, digits and types, so nothing needs to be refused or changed on the way there.
    pub fn read_options(&self, preference: &Preference, options: ReadOptions) -> ReadOptions {
        match self.choose(preference).0 {
            Some(Format::Native | Format::NativeLz4 | Format::NativeZstd) => {
                options.strings(StringLayout::Binary).widen_decimals(true).json(JsonLayout::Struct).portable(false)
            }
            Some(Format::Raw) => options.strings(StringLayout::Binary),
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
            Self::Stream(format, options, out) => {
                let has_columns = !schema.fields().is_empty();
                let writer = Writer::with_options(format, &options, schema, out);
                print(writer.map_err(|error| failed(error.into()))?, batches, &meter).await?;
                if has_columns {
                    meter.finish("");
                }
            }
            Self::Files(export) => {
                // An interrupt ends the batches with an error, at which the export cleans up.
                let check = async { interrupt::status().map(|_| Err("interrupted".into())) };
                let batches = batches.take_until(interrupt::with_time_to_clean_up());
                let batches = batches.chain(stream::once(check).filter_map(async |end| end));
                // Partitions are written after the last batch, and then only dropping the export stops it.
                let signal = interrupt::with_time_to_clean_up();
                let summary = tokio::select! {
                    summary = export.stream(schema, batches) => summary?,
                    () = signal.then(|()| tokio::time::sleep(GRACE)) => return Err("interrupted".into()),
                };
                let place = match &summary.files[..] {
                    [only] => only.clone(),
                    files => counted(files.len() as u64, "file"),
                };
                let removed = match (summary.removed_rows, summary.removed_files.len() as u64) {
                    (Some(rows), _) => meter::removed(rows),
                    (None, 0) => String::new(),
                    (None, files) => format!(", {} removed,", counted(files, "earlier file")),
                };
                meter.finish_with(summary.rows, summary.bytes, &format!(" to {place}{removed}"));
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
        false => format!("cannot write the result: {}", crate::worded(&*error)).into(),
    }
}
