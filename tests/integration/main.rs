//! Tests against a real ClickHouse, in one binary so that they share one server.

mod local_server;
mod support;
