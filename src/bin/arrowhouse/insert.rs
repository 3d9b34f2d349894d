//! `arrowhouse insert`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use arrowhouse::{CancelHandle, CreateTable, Replace};
use clap::Args;
use futures::TryStreamExt;

use crate::args::Server;
use crate::input::Input;
use crate::meter::{Meter, Verbosity, counted, removed};
use crate::reading::Reading;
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

    /// Create the table from the input's columns, unless it exists
    #[arg(long)]
    create: bool,

    /// The new table's engine [default: MergeTree]
    #[arg(long, requires = "create")]
    engine: Option<String>,

    /// The new table's sorting key [default: none]
    #[arg(long, value_name = "KEY", requires = "create")]
    order_by: Option<String>,

    /// The new table's partitioning key [default: none]
    #[arg(long, value_name = "KEY", requires = "create")]
    partition_by: Option<String>,

    /// Show no row until every input has loaded. After a failure, the same command stores each row once
    #[arg(long)]
    atomic: bool,

    /// Like --atomic, and replace the `partitions` that the input has rows for, or the whole `table`
    #[arg(long, value_name = "WHAT")]
    replace: Option<Replace>,

    /// Like --atomic, and replace just the rows that meet this condition, in ClickHouse's SQL. The input has to meet it
    #[arg(long, value_name = "CONDITION", conflicts_with = "replace")]
    replace_where: Option<String>,

    /// Drop the fractions of a second that a column cannot hold
    #[arg(long)]
    truncate_time: bool,

    /// Store a column's default for a NULL that it cannot hold
    #[arg(long)]
    null_as_default: bool,

    /// Leave out the input's columns that the table lacks
    #[arg(long)]
    skip_unknown_columns: bool,

    /// Allow conversions that can lose something, such as Float64 to Float32, text to a date or a struct to JSON
    #[arg(long)]
    cast: bool,

    /// Make the load safe to repeat, if the table deduplicates. Each file's token is TOKEN:its URL or absolute path
    #[arg(long, value_name = "TOKEN")]
    deduplication_token: Option<String>,

    /// How many files are loaded at once. They go one by one where the table may keep only the last row of a key
    #[arg(short, long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,

    #[command(flatten)]
    verbosity: Verbosity,

    #[command(flatten)]
    reading: Reading,

    #[command(flatten)]
    server: Server,
}

impl Insert {
    pub async fn run(self) -> Result {
        let client = self.server.connect().await?;
        let insert =
            client.insert(&*self.table).truncate_time(self.truncate_time).null_as_default(self.null_as_default);
        let insert = insert.skip_unknown_columns(self.skip_unknown_columns).cast(self.cast);
        let insert = self.deduplication_token.iter().fold(insert, |insert, token| insert.deduplication_token(token));
        let options = self.reading.options().limits(*client.config().limits());
        let options = match self.create {
            true => options.for_insert_if_exists(&insert).await?,
            false => options.for_insert(&insert).await?,
        };
        let opened = Input::open(&self.inputs, options).await;
        let input = opened.map_err(|error| format!("{}\nNo rows were loaded.", crate::worded(&*error)))?;
        if self.create {
            let table = client.create_table(&*self.table, input.schema()).if_not_exists();
            let table = self.engine.into_iter().fold(table, CreateTable::engine);
            let table = self.order_by.into_iter().fold(table, CreateTable::order_by);
            self.partition_by.into_iter().fold(table, CreateTable::partition_by).execute().await?;
        }
        let cancel = CancelHandle::default();
        let insert = self.replace.into_iter().fold(insert.atomic(self.atomic), arrowhouse::Insert::replace);
        let insert = self.replace_where.iter().fold(insert, arrowhouse::Insert::replace_where);
        let is_staged = self.atomic || self.replace.is_some() || self.replace_where.is_some();
        let meter = input.meter(&self.verbosity);
        let loading = load(insert.cancel_with(&cancel), input, self.jobs.get(), meter);
        if is_staged { interrupt::or_cancel(&cancel, loading).await } else { loading.await }
    }
}

async fn load(insert: arrowhouse::Insert, input: Input, jobs: usize, meter: Meter) -> Result {
    match input {
        Input::Files(files) => {
            let bytes = files.bytes();
            let summary = insert.files(&files.concurrency(jobs)).await?;
            let files = counted(summary.files.len() as u64, "file");
            meter.finish_with(summary.rows, bytes, &format!(" from {files}{}", removed(summary.removed_rows)));
        }
        Input::Pipe(reader) => {
            let summary = insert.stream(reader.ahead().inspect_ok(|batch| meter.count(batch))).await?;
            meter.finish_noting(&removed(summary.removed_rows));
        }
    }
    Ok(())
}
