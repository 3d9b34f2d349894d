//! An ADBC driver for ClickHouse, over its native protocol.
//!
//! A driver manager loads the shared library and calls [`AdbcDriverArrowhouseInit`]. A Rust program can hand that
//! function to its driver manager directly. `docs/adbc.md` has the options.
#![warn(missing_docs)]

mod c;
mod connection;
mod database;
mod error;
mod manifest;
mod metadata;
mod operation;
mod options;
mod output;
mod statement;

pub use c::{AdbcDriverArrowhouseInit, AdbcDriverArrowhouseInstall, AdbcDriverInit};
pub use manifest::install_manifest;
