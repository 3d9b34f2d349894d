//! `arrowhouse convert`

use std::path::PathBuf;

use arrowhouse::store::FileOptions;
use arrowhouse::{ReadOptions, StringLayout};
use clap::Args;

use crate::Result;
use crate::flags::Flags;
use crate::input::Input;
use crate::output::{Output, Preference};

#[derive(Args)]
#[command(after_help = "Examples:
  arrowhouse convert dump.native.zst
  arrowhouse convert 's3://lake/events/*.parquet' --output events.arrow")]
pub struct Convert {
    /// Files, folders or patterns, local or in a store; `-` is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// How to read ClickHouse's strings: utf8, view, large, or binary for any bytes
    #[arg(long, value_name = "LAYOUT", default_value = "utf8")]
    strings: StringLayout,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Reading text")]
    reading: Flags<FileOptions>,
}

impl Convert {
    pub async fn run(self) -> Result {
        let destination = self.output.destination(&Preference::default())?;
        let options = self.output.read_options(&Preference::default(), ReadOptions::default().strings(self.strings));
        let input =
            Input::open(&self.inputs, self.reading.apply(FileOptions::default().read_options(options))?).await?;
        let meter = input.meter(&self.output.verbosity);
        let reader = match input {
            Input::Files(files) => files.read()?,
            Input::Pipe(reader) => reader,
        };
        destination.write(reader.schema(), reader, meter).await
    }
}
