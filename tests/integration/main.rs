//! Tests against a real ClickHouse, in one binary so that they share one server.

mod arrays;
#[cfg(all(feature = "cli", feature = "ballista"))]
mod ballista;
mod blocking;
mod clusters;
#[cfg(feature = "cli-lite")]
mod command;
#[cfg(feature = "cli-lite")]
mod command_files;
#[cfg(feature = "cli-lite")]
mod command_formats;
#[cfg(feature = "cli-lite")]
mod command_scripts;
#[cfg(feature = "cli")]
mod command_sql;
mod conversions;
mod copy;
mod create_table;
#[cfg(feature = "datafusion")]
mod datafusion;
#[cfg(target_os = "linux")]
#[cfg(target_os = "linux")]
mod debian_server;
mod direct;
mod dynamic_and_json;
mod effects;
mod faults;
mod ingest;
mod insert;
mod inserter;
#[cfg(all(feature = "cli-lite", target_os = "linux"))]
mod interrupted;
mod json_text;
mod json_values;
mod key_ranges;
mod listing;
mod local_server;
mod long_term;
#[cfg(feature = "cli-lite")]
mod new_columns;
mod new_tables;
mod nodes;
mod null_as_default;
#[cfg(feature = "cli-lite")]
mod options;
mod parameters;
mod pool;
mod portable;
mod prepared;
mod profiles;
mod protocol;
mod query;
mod random_tables;
mod read_ahead;
#[cfg(feature = "cli-lite")]
mod rejects;
mod relay;
#[cfg(feature = "store")]
mod replacing;
#[cfg(target_os = "linux")]
mod replicas;
mod revisions;
mod scripted;
mod security;
mod sql_endings;
mod staged;
#[cfg(feature = "store")]
mod store;
#[cfg(feature = "serde")]
mod structs;
mod support;
mod truncation;
mod types;
mod unknown_types;
mod wide_numbers;
