//! Who asks, and with which settings. Some settings cannot be neutralised by any way of writing a query.

use super::sql::SizeLimit;
use crate::error::bail;
use crate::types::Zone;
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

/// A client, and the settings that one table adds to its own.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    client: Client,
    settings: Vec<(String, String)>,
}

impl Profile {
    pub(crate) fn new(client: &Client, settings: Vec<(String, String)>) -> Self {
        Self { client: client.clone(), settings }
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    /// A query whose result is whole and as written.
    pub(crate) fn query(&self, sql: String) -> Result<Query> {
        let mut query = self.client.impatient().query(sql);
        for (name, value) in &self.settings {
            query = query.setting(name, value);
        }
        for (name, neutral) in NEUTRAL {
            let Some(value) = self.setting(name).filter(|value| *value != neutral) else { continue };
            if self.client.server().has_fixed_settings() {
                bail!(
                    Usage,
                    "the setting {name} = {value} would change the answer, and a read-only user cannot reset it"
                );
            }
            query = query.setting(name, neutral);
        }
        Ok(query)
    }

    pub(super) fn size_limit(&self) -> SizeLimit {
        let lowered = |name, default: usize| {
            let value = self.setting(name).and_then(|value| value.parse().ok());
            value.filter(|value| (1..default).contains(value)).unwrap_or(default)
        };
        SizeLimit {
            bytes: lowered("max_query_size", SizeLimit::DEFAULT.bytes),
            nodes: lowered("max_ast_elements", SizeLimit::DEFAULT.nodes),
        }
    }

    /// The zone of DateTime columns that name none.
    pub(crate) fn session_zone(&self) -> Zone {
        let named = self.setting("session_timezone").filter(|name| !name.is_empty());
        Zone::new(named.unwrap_or(self.client.server().timezone()))
    }

    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        let own = self.settings.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.as_str());
        own.or_else(|| self.client.config().setting(name)).or_else(|| self.client.server().setting(name))
    }
}
