//! The `arrowhouse` command.

mod args;
#[cfg(feature = "ballista")]
mod cluster;
mod convert;
mod copy;
mod flags;
mod input;
mod insert;
mod interrupt;
mod meter;
mod output;
mod query;
mod secrets;
#[cfg(feature = "datafusion")]
mod sql;

use std::io::{self, Write};
use std::panic;
use std::process::ExitCode;
use std::sync::Mutex;

use arrowhouse::{BoxError, FrontEnd};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use tokio::runtime::Builder;

type Result<T = (), E = BoxError> = std::result::Result<T, E>;

/// Planning, and decoding a plan, recurse once for each of its levels.
const STACK_BYTES: usize = 32 << 20;

/// ClickHouse over its native protocol, straight into Apache Arrow and DataFusion.
#[derive(Parser)]
#[command(name = "arrowhouse", version)]
#[command(after_help = "Examples:
  export CLICKHOUSE_URL=clickhouse://user@host/database CLICKHOUSE_PASSWORD=…
  arrowhouse query 'SELECT * FROM events' --output s3://lake/events.parquet
  arrowhouse insert events_copy s3://lake/events.parquet --create
  arrowhouse convert dump.native.zst --output dump.parquet")]
enum Verb {
    /// Run ClickHouse's SQL on the server
    Query(query::Query),
    /// Run DataFusion's SQL over ClickHouse tables and files
    #[cfg(feature = "datafusion")]
    Sql(sql::Sql),
    /// Load Parquet, Arrow, Native, CSV, TSV or JSON Lines files into a table
    Insert(insert::Insert),
    /// Copy a table to another server
    Copy(copy::Copy),
    /// Print or convert such files, with no server
    Convert(convert::Convert),
    /// Run the scheduler of a Ballista cluster
    #[cfg(feature = "ballista")]
    Scheduler(cluster::Scheduler),
    /// Run an executor of a Ballista cluster
    #[cfg(feature = "ballista")]
    Executor(cluster::Executor),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:\n  source <(arrowhouse completions bash)")]
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    let outcome = Verb::try_parse().map(run);
    let interruption = interrupt::status().map(ExitCode::from);
    let message = match outcome {
        // Work that ended in spite of a signal must not be taken for undone, and run again.
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) if interruption.is_some() && !may_have_taken_effect(&error) => {
            return interruption.unwrap_or_default();
        }
        Ok(Err(error)) if error.is::<output::Closed>() => return ExitCode::SUCCESS,
        Ok(Err(error)) => format!("error: {}", worded(&*error)),
        Err(usage) if usage.use_stderr() => usage.to_string(),
        Err(help) => help.exit(),
    };
    let _ = writeln!(io::stderr(), "{}", secrets::hide(message).trim_end());
    interruption.unwrap_or(ExitCode::FAILURE)
}

/// An error's message, with flags in its advice. Whatever makes text of an error from the library goes through here.
fn worded(error: &(dyn std::error::Error + 'static)) -> String {
    match arrowhouse::Error::within(error) {
        Some(own) => own.clone().worded_for(FrontEnd::Command).to_string(),
        None => error.to_string(),
    }
}

fn may_have_taken_effect(error: &BoxError) -> bool {
    error.downcast_ref().is_some_and(arrowhouse::Error::may_have_taken_effect)
}

fn run(verb: Verb) -> Result {
    match verb {
        Verb::Query(query) if query.prints() => run_to_end(Builder::new_multi_thread(), query.run()),
        Verb::Query(query) => run_to_end(Builder::new_current_thread(), query.run()),
        #[cfg(feature = "datafusion")]
        Verb::Sql(sql) => run_to_end(Builder::new_multi_thread(), sql.run()),
        Verb::Insert(insert) => run_to_end(Builder::new_multi_thread(), insert.run()),
        Verb::Copy(copy) => run_to_end(Builder::new_current_thread(), copy.run()),
        Verb::Convert(convert) => run_to_end(Builder::new_multi_thread(), convert.run()),
        #[cfg(feature = "ballista")]
        Verb::Scheduler(scheduler) => block_on(Builder::new_multi_thread(), scheduler.run()),
        #[cfg(feature = "ballista")]
        Verb::Executor(executor) => block_on(Builder::new_multi_thread(), executor.run()),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Verb::command(), "arrowhouse", &mut script);
            io::stdout().write_all(&script).map_err(|error| output::failed(error.into()))
        }
    }
}

/// A decoder's panic on a damaged file becomes an error that names the file, so a panic prints nothing itself.
fn run_to_end(runtime: Builder, work: impl Future<Output = Result>) -> Result {
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    interrupt::watch()?;
    panic::set_hook(Box::new(|panic| drop(LAST_PANIC.lock().map(|mut last| *last = panic.to_string()))));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| block_on(runtime, work)));
    outcome.unwrap_or_else(|_| Err(LAST_PANIC.lock().map_or_else(|_| "a panic".into(), |last| last.as_str().into())))
}

fn block_on(mut runtime: Builder, work: impl Future<Output = Result>) -> Result {
    let runtime = runtime.thread_stack_size(STACK_BYTES).enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
