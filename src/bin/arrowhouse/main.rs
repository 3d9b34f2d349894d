//! The `arrowhouse` command.

mod args;
mod arrow_input;
#[cfg(feature = "datafusion")]
mod bare_names;
mod insert;
mod output;
mod query;
mod secrets;
#[cfg(feature = "datafusion")]
mod sql;

use std::io::{self, Write};
use std::process::{self, ExitCode};
use std::thread;

use arrowhouse::BoxError;
use clap::Parser;
use tokio::runtime::Builder;

type Result<T = (), E = BoxError> = std::result::Result<T, E>;

/// What shells report for a command that SIGINT ended.
const INTERRUPTED: i32 = 130;

/// ClickHouse over its native protocol, straight into Apache Arrow and DataFusion.
#[derive(Parser)]
#[command(name = "arrowhouse", version)]
enum Verb {
    /// Run ClickHouse's SQL on the server
    Query(query::Query),
    /// Run DataFusion's SQL over ClickHouse tables and Parquet files
    #[cfg(feature = "datafusion")]
    Sql(sql::Sql),
    /// Load an Arrow stream into a table
    Insert(insert::Insert),
}

fn main() -> ExitCode {
    let message = match Verb::try_parse().map(run) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) if error.is::<output::Closed>() => return ExitCode::SUCCESS,
        Ok(Err(error)) => format!("error: {error}"),
        Err(usage) if usage.use_stderr() => usage.to_string(),
        Err(help) => help.exit(),
    };
    let _ = writeln!(io::stderr(), "{}", secrets::hide(message).trim_end());
    ExitCode::FAILURE
}

fn run(verb: Verb) -> Result {
    exit_on_interrupt()?;
    match verb {
        Verb::Query(query) => block_on(Builder::new_current_thread(), query.run()),
        #[cfg(feature = "datafusion")]
        Verb::Sql(sql) => block_on(Builder::new_multi_thread(), sql.run()),
        Verb::Insert(insert) => block_on(Builder::new_current_thread(), insert.run()),
    }
}

fn block_on(mut runtime: Builder, work: impl Future<Output = Result>) -> Result {
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

/// Exiting closes the connections, at which the server stops a query and abandons an insert.
///
/// The wait has its own thread because the main one may be blocked on a full pipe.
fn exit_on_interrupt() -> Result {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    thread::spawn(move || {
        if runtime.block_on(tokio::signal::ctrl_c()).is_ok() {
            process::exit(INTERRUPTED);
        }
    });
    Ok(())
}
