//! Tests against a real ClickHouse, in one binary so that they share one server.

#[cfg(feature = "cli-lite")]
mod command;
#[cfg(feature = "cli-lite")]
mod command_formats;
#[cfg(feature = "cli")]
mod command_sql;
#[cfg(feature = "datafusion")]
mod datafusion;
mod insert;
mod local_server;
mod query;
mod relay;
mod support;
mod truncation;
