//! The settings of a user's profile or URL that no way of writing a query can neutralise.

use super::sql::SizeLimit;
use crate::error::bail;
use crate::{Client, Query, Result};

/// Settings that add, drop or reshape rows, each with the value under which it does nothing.
const NEUTRAL: [(&str, &str); 23] = [
    ("limit", "0"),
    ("offset", "0"),
    ("page", "0"),
    ("select", ""),
    ("filter", ""),
    ("order", ""),
    ("sort", ""),
    ("additional_result_filter", ""),
    ("additional_table_filters", "{}"),
    ("describe_compact_output", "0"),
    ("describe_include_subcolumns", "0"),
    ("describe_include_virtual_columns", "0"),
    ("distinct_overflow_mode", "throw"),
    ("group_by_overflow_mode", "throw"),
    ("join_overflow_mode", "throw"),
    ("read_overflow_mode", "throw"),
    ("read_overflow_mode_leaf", "throw"),
    ("result_overflow_mode", "throw"),
    ("set_overflow_mode", "throw"),
    ("sort_overflow_mode", "throw"),
    ("timeout_overflow_mode", "throw"),
    ("timeout_overflow_mode_leaf", "throw"),
    ("transfer_overflow_mode", "throw"),
];

/// A query whose result is whole and as written.
pub(super) fn plain_query(client: &Client, sql: String) -> Result<Query> {
    let mut query = client.query(sql);
    for (name, neutral) in NEUTRAL {
        let Some(value) = setting(client, name).filter(|value| *value != neutral) else { continue };
        if client.server().has_fixed_settings() {
            bail!(Usage, "the setting {name} = {value} would change the answer, and a read-only user cannot reset it");
        }
        query = query.setting(name, neutral);
    }
    Ok(query)
}

pub(super) fn size_limit(client: &Client) -> SizeLimit {
    let lowered = |name, default: usize| {
        let value = setting(client, name).and_then(|value| value.parse().ok());
        value.filter(|value| (1..default).contains(value)).unwrap_or(default)
    };
    SizeLimit {
        bytes: lowered("max_query_size", SizeLimit::DEFAULT.bytes),
        nodes: lowered("max_ast_elements", SizeLimit::DEFAULT.nodes),
    }
}

fn setting<'a>(client: &'a Client, name: &str) -> Option<&'a str> {
    client.config().setting(name).or_else(|| client.server().setting(name))
}
