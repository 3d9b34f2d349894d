//! Tests against a real ClickHouse, in one binary so that they share one server.

#[cfg(feature = "datafusion")]
mod datafusion;
mod insert;
mod local_server;
mod query;
mod relay;
mod support;
mod truncation;
