//! Who asks, and with which settings. Some settings cannot be neutralised by any way of writing a query.

use std::collections::BTreeMap;

use super::shards::Shards;
use super::sql::statement::{Abilities, FaultConditions, Spread};
use super::sql::{OrLocal, Reason, Rendered, SizeLimit};
use crate::client::Purpose;
use crate::client::Settings;
use crate::protocol::release::{Feature, Release};
use crate::protocol::settings::Setting;
use crate::{Client, Query};

/// Settings under which grouping or nesting means something else, each with the value that does.
const AGAINST_PLANS: [(&str, &str); 6] = [
    ("allow_experimental_analyzer", "0"),
    ("enable_analyzer", "0"),
    ("distributed_group_by_no_merge", "1"),
    ("distributed_group_by_no_merge", "2"),
    ("empty_result_for_aggregation_by_empty_set", "1"),
    ("empty_result_for_aggregation_by_constant_keys_on_empty_set", "0"),
];

/// A client, the settings that one table adds to its own, and the other servers that have the table's rows.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    client: Client,
    own: Vec<(String, String)>,
    settings: Settings,
    shards: Shards,
}

impl Profile {
    pub(crate) fn new(client: &Client, own: Vec<(String, String)>) -> Self {
        let mut settings = client.settings();
        settings.extend(own.iter().map(|(name, value)| Setting::new(name, value)));
        Self { client: client.clone(), own, settings, shards: Shards::default() }
    }

    pub(crate) fn over(self, shards: Shards) -> Self {
        Self { shards, ..self }
    }

    pub(super) fn shards(&self) -> &Shards {
        &self.shards
    }

    /// The oldest among the server and the shards.
    fn release(&self) -> Release {
        self.shards.oldest.into_iter().fold(self.settings.release(), Release::min)
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    #[cfg(feature = "ballista")]
    pub(crate) fn with_client(&self, client: &Client) -> Self {
        Self::new(client, self.own.clone())
    }

    /// Those of the URL, and then the table's.
    pub(crate) fn all_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.client.config().settings().chain(self.own.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    /// A query whose result is whole and as written.
    pub(crate) fn query(&self, sql: String) -> Query {
        self.own.iter().fold(self.client.for_purpose(Purpose::Plan).query(sql).exact(), |query, (name, value)| {
            query.setting(name, value)
        })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn has_deduplication_token(&self) -> bool {
        self.settings.token().is_some()
    }

    /// Whether one query can read the tables of both, apart from their current databases.
    pub(super) fn shares_queries_with(&self, other: &Self) -> bool {
        let login =
            |own: &Self| (own.client.config().clone().without_database_and_settings(), own.client.session_key());
        login(self) == login(other)
            && BTreeMap::from_iter(self.all_settings()) == BTreeMap::from_iter(other.all_settings())
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.release().has(feature)
    }

    /// Passes if more than a table's projection, filters and limit may be sent.
    pub(crate) fn check_runs_plans(&self) -> Rendered<()> {
        let is_set = |(name, value): &(&str, &str)| match self.settings.get(name) {
            Some("true") => *value == "1",
            Some("false") => *value == "0",
            other => other == Some(value),
        };
        (!AGAINST_PLANS.iter().any(is_set)).or_local("a setting changes what grouping or nesting means")?;
        Reason::unless(self.release(), Feature::Plans)
    }

    pub(super) fn fault_conditions(&self) -> FaultConditions {
        let settings = &self.settings;
        // A pinned `compatibility` turns a newer setting off, which the server does not always tell.
        let is_pinned = settings.get("compatibility").is_some_and(|release| !release.is_empty());
        let is_on = |name, feature| self.has(feature) && settings.flag(name).unwrap_or(!is_pinned);
        let is_exact = is_on("use_skip_indexes_if_final_exact_mode", Feature::SkippingUnderFinal);
        FaultConditions {
            release: self.release(),
            spread: self.shards.spread,
            is_always_final: settings.flag("final") == Some(true),
            prunes_before_final: !is_on("defer_partition_pruning_after_final", Feature::PruningAfterFinal),
            skips_before_final: !is_exact
                && settings.flag("use_skip_indexes_if_final").unwrap_or(self.has(Feature::SkippingUnderFinal)),
            caches_before_final: self.release().caches_conditions_wrongly() && !settings.avoid_cached_conditions(),
            has_own_zone: settings.own_zone().is_some(),
            has_own_overflow: settings.get("date_time_overflow_behavior").is_some_and(|behavior| behavior != "ignore")
                || settings.flag("enable_extended_results_for_datetime_functions") == Some(true),
        }
    }

    /// Whether the server joins as it is told. The hash join alone knows every kind of join.
    fn joins_faithfully(&self) -> bool {
        let mut algorithms = self.settings.get("join_algorithm").unwrap_or("default").split(',').map(str::trim);
        let merges = algorithms.clone().any(|name| name == "auto" || name.ends_with("merge"));
        let hashes = algorithms.any(|name| matches!(name, "hash" | "parallel_hash" | "default"));
        // As an IN, a join gives one row where several match.
        let becomes_in = self.settings.flag("query_plan_convert_join_to_in") == Some(true);
        hashes && !becomes_in && (!merges || self.has(Feature::FilteredMergeJoins))
    }

    pub(super) fn abilities(&self) -> Abilities {
        let lowered =
            |name, default: usize| self.settings.limit(name).map_or(default, |limit| default.min(limit as usize));
        let aggregates_with_nulls = self.settings.flag("aggregate_functions_null_for_empty") == Some(true);
        Abilities {
            release: self.release(),
            has_shards: self.shards.spread != Spread::None,
            size: SizeLimit {
                bytes: lowered("max_query_size", SizeLimit::DEFAULT.bytes),
                nodes: lowered("max_ast_elements", SizeLimit::DEFAULT.nodes),
            },
            hashes_joins: self.joins_faithfully(),
            joins_with_nulls: self.settings.flag("join_use_nulls") == Some(true),
            mixes_signs_in_sets: self.settings.flag("transform_null_in") != Some(true) || self.has(Feature::NullInSets),
            aggregates_with_nulls,
            collects_arrays: !aggregates_with_nulls || self.has(Feature::ArraysForEmptyGroups),
            loops_joins: self.settings.flag("allow_block_nested_loop_join") != Some(false),
        }
    }
}

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.client, &other.client);
        ours.config() == theirs.config() && ours.session_key() == theirs.session_key() && self.own == other.own
    }
}
