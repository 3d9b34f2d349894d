//! `arrowhouse insert`

use std::path::PathBuf;

use arrowhouse::CancelHandle;
use arrowhouse::store::FileOptions;
use clap::Args;
use futures::TryStreamExt;

use crate::args::Server;
use crate::flags::Flags;
use crate::input::Input;
use crate::meter::{Meter, Verbosity, counted, note, removed};
use crate::{Result, interrupt};

#[derive(Args)]
#[command(after_help = "Examples:
  arrowhouse insert events 's3://lake/events/*.parquet' --create --order-by 'site, time'
  arrowhouse insert events lake/day=2026-01-01 --replace-where \"day = '2026-01-01'\"
  arrowhouse insert sales sales.csv.gz --date-format %d/%m/%Y
  arrowhouse query 'SELECT * FROM events' --format arrow | arrowhouse insert events_copy -")]
pub struct Insert {
    /// The table, as `table` or `database.table`; columns match by name
    table: String,

    /// Files, folders or patterns, local or in a store; `-` is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    #[command(flatten)]
    options: Flags<arrowhouse::Insert>,

    #[command(flatten)]
    verbosity: Verbosity,

    #[command(flatten, next_help_heading = "Reading text")]
    reading: Flags<FileOptions>,

    #[command(flatten)]
    server: Server,
}

impl Insert {
    pub async fn run(self) -> Result {
        let reading = self.reading.apply(FileOptions::default())?;
        let client = self.server.connect().await?;
        let cancel = CancelHandle::default();
        let insert = self.options.apply(client.insert(&*self.table).cancel_with(&cancel))?;
        insert.check()?;
        let reading = reading.limits(*client.config().limits()).for_insert(&insert).await?;
        let opened = Input::open(&self.inputs, reading).await;
        let input = opened.map_err(|error| format!("{}\nNo rows were loaded.", crate::worded(&*error)))?;
        let meter = input.meter(&self.verbosity);
        let loading = load(insert, input, meter);
        let tidies_up =
            ["create", "atomic", "replace", "replace_where", "rejects"].iter().any(|name| self.options.has(name));
        if tidies_up { interrupt::or_cancel(&cancel, loading).await } else { loading.await }
    }
}

async fn load(insert: arrowhouse::Insert, input: Input, meter: Meter) -> Result {
    let rejected_rows = match input {
        Input::Files(files) => {
            let bytes = files.bytes();
            let summary = insert.files(&files).await?;
            let files = counted(summary.files.len() as u64, "file");
            meter.finish_with(summary.rows, bytes, &format!(" from {files}{}", removed(summary.removed_rows)));
            summary.rejected_rows
        }
        Input::Pipe(reader) => {
            let summary = insert.stream(reader.ahead().inspect_ok(|batch| meter.count(batch))).await?;
            let bytes = meter.bytes();
            meter.finish_with(summary.rows, bytes, &removed(summary.removed_rows));
            summary.rejected_rows
        }
    };
    // Also where nobody watches a terminal.
    if rejected_rows > 0 {
        note(format_args!("rejected {}", counted(rejected_rows, "row")));
    }
    Ok(())
}
