//! Who asks, and with which settings. Some settings cannot be neutralised by any way of writing a query.

use super::sql::SizeLimit;
use crate::error::bail;
use crate::protocol::settings::is_on;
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

/// Settings under which grouping or nesting means something else, each with the value that does.
const AGAINST_PLANS: [(&str, &str); 6] = [
    ("allow_experimental_analyzer", "0"),
    ("enable_analyzer", "0"),
    ("distributed_group_by_no_merge", "1"),
    ("distributed_group_by_no_merge", "2"),
    ("empty_result_for_aggregation_by_empty_set", "1"),
    ("empty_result_for_aggregation_by_constant_keys_on_empty_set", "0"),
];
const PLANS_SINCE: (u64, u64, u64) = (26, 7, 0);
/// Outer, semi and anti joins on any condition.
const GENERAL_JOINS_SINCE: (u64, u64, u64) = (26, 11, 0);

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

    #[cfg(feature = "ballista")]
    pub(crate) fn with_client(&self, client: &Client) -> Self {
        Self::new(client, self.settings.clone())
    }

    /// Those of the URL, and then the table's.
    #[cfg(feature = "ballista")]
    pub(crate) fn all_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.client.config().settings().chain(self.settings.iter().map(|(name, value)| (name.as_str(), value.as_str())))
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

    pub(crate) fn has_deduplication_token(&self) -> bool {
        self.setting("insert_deduplication_token").is_some_and(|token| !token.is_empty())
    }

    /// Whether more than a table's projection, filters and limit may be sent.
    pub(crate) fn runs_plans(&self) -> bool {
        let is_set = |(name, value): &(&str, &str)| match self.setting(name) {
            Some("true") => *value == "1",
            Some("false") => *value == "0",
            other => other == Some(value),
        };
        self.client.server().version() >= PLANS_SINCE && !AGAINST_PLANS.iter().any(is_set)
    }

    /// Only the hash join knows every kind of join.
    pub(super) fn runs_join(&self, on_equalities: bool) -> bool {
        let hashes =
            |names: &str| names.split(',').any(|name| matches!(name.trim(), "hash" | "parallel_hash" | "default"));
        let is_general = || {
            self.client.server().version() >= GENERAL_JOINS_SINCE
                && self.setting("allow_block_nested_loop_join").is_none_or(is_on)
        };
        self.setting("join_algorithm").is_none_or(hashes) && (on_equalities || is_general())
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

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.client, &other.client);
        ours.config() == theirs.config()
            && ours.session_key() == theirs.session_key()
            && self.settings == other.settings
    }
}
