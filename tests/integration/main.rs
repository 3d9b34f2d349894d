//! Tests against a real ClickHouse, in one binary so that they share one server.

#[cfg(feature = "datafusion")]
mod datafusion;
mod local_server;
mod support;
