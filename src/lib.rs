//! ClickHouse over its native protocol, straight into Apache Arrow and DataFusion.
//!
//! ```no_run
//! use arrowhouse::Client;
//!
//! # async fn example() -> arrowhouse::Result<()> {
//! let client = Client::connect("clickhouse://localhost").await?;
//! let batches = client.query("SELECT * FROM events WHERE day = {day:Date}").param("day", "2026-01-01").stream().await?;
//! let summary = client.insert("events_copy").stream(batches).await?;
//! println!("copied {} rows", summary.rows);
//! # Ok(())
//! # }
//! ```
//!
//! Start at [`Client`]. [`Config`] has the URL's options, and [`ReadOptions`] the choices in the type mapping.
#![warn(missing_docs)]

#[cfg(feature = "local-server")]
#[doc(hidden)]
pub mod bench_support;
pub mod blocking;
mod bytes;
mod client;
mod convert;
#[cfg(feature = "datafusion")]
pub mod datafusion;
mod error;
#[doc(hidden)]
pub mod foreign;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzzing;
mod io;
mod jobs;
mod limits;
#[cfg(feature = "local-server")]
pub mod local_server;
mod misfits;
mod native;
mod options;
mod protocol;
mod sql;
#[cfg(feature = "store")]
pub mod store;
#[cfg(feature = "serde")]
mod structs;
mod tasks;
mod types;
mod value;

pub use arrow;

pub use client::{
    Batches, CancelHandle, Client, ColumnInfo, Config, CreateTable, Insert, InsertSummary, Inserter, InserterOptions,
    Listing, Parameter, Partition, Prepared, Query, ScriptStatement, Session, Sizes, Summary, TableInfo, TableKind,
    TableName,
};
#[cfg(feature = "store")]
pub use convert::frames;
pub use convert::{JsonLayout, ReadOptions, StringLayout, TYPE_METADATA_KEY};
pub use error::{BoxError, Error, ErrorKind, Result};
#[doc(hidden)]
pub use error::{FrontEnd, code as error_code};
pub use io::{ByteCounts, Compression};
pub use jobs::{CopyProgress, CopySummary, CopyTable, IngestMode, wait_for_clean_up};
pub use limits::Limits;
pub use options::{OptionInfo, OptionKind, Options, Replace, parse_size};
pub use protocol::{ProfileInfo, Progress, ServerInfo, Stage, TableStatus, TraceContext};
#[doc(hidden)]
pub use tasks::ahead::Ahead;

#[cfg(all(doctest, feature = "datafusion"))]
#[doc = include_str!("../README.md")]
struct Readme;
