//! The settings that the client adds to a statement by itself.

use std::collections::HashSet;
use std::sync::Mutex;

use super::shards::{self, SKIP_SETTING, SKIPPED_SHARE_SETTING};
use super::{Settings, inserts, overflow};
use crate::error::bail;
use crate::error::code::{CONSTRAINT_VIOLATION, READONLY};
use crate::protocol::release::Feature;
use crate::protocol::settings::Setting;
use crate::sql::statement::Kind;
use crate::tasks::lock;
use crate::{Compression, Error, Result};

const CODEC_SETTING: &str = "network_compression_method";
const EVENTS_SETTING: &str = "send_profile_events";
pub(crate) const CACHE_SETTING: &str = "use_query_cache";
const CONDITIONS_SETTING: &str = "use_query_condition_cache";

/// Settings that add, drop or reshape the rows of a result, each with the value under which it does nothing.
pub(crate) const RESHAPING: [(&str, &str); 12] = [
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
];

/// What lets the server take back any type that it has given out, unchanged.
const TYPE_PERMISSIONS: [(&str, u8); 10] = [
    ("flatten_nested", 0),
    ("allow_suspicious_low_cardinality_types", 1),
    ("allow_suspicious_fixed_string_types", 1),
    ("allow_suspicious_variant_types", 1),
    ("allow_experimental_nullable_tuple_type", 1),
    ("allow_experimental_time_time64_type", 1),
    ("allow_experimental_json_type", 1),
    ("allow_experimental_variant_type", 1),
    ("allow_experimental_dynamic_type", 1),
    ("data_type_default_nullable", 0),
];

/// The settings that a constraint keeps this user from changing, as far as the server has said so.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<HashSet<&'static str>>);

impl Refusals {
    /// Whether the server turned a statement down for a setting that the client can do without, and now will.
    pub(crate) fn learn(&self, error: &Error) -> bool {
        if !is_refusal(error) {
            return false;
        }
        let permissions = TYPE_PERMISSIONS.into_iter().map(|(name, _)| name).filter(|name| name.starts_with("allow_"));
        let dispensable =
            [CODEC_SETTING, EVENTS_SETTING, CACHE_SETTING, CONDITIONS_SETTING, SKIP_SETTING, SKIPPED_SHARE_SETTING];
        let dispensable = dispensable.into_iter().chain(overflow::modes()).chain(inserts::NAMES);
        let named = dispensable.chain(permissions).find(|name| error.names_setting(name));
        lock(&self.0).extend(named);
        named.is_some()
    }

    fn allow(&self, name: &str) -> bool {
        !lock(&self.0).contains(name)
    }
}

pub(crate) fn is_refusal(error: &Error) -> bool {
    matches!(error.code(), Some(READONLY | CONSTRAINT_VIOLATION))
}

/// What a statement asks of its settings.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// Whether the client wrote the SQL and needs just the rows that it says, whatever the settings are.
    pub exact: bool,
    /// Whether it reads system tables.
    pub is_lookup: bool,
    /// Whether it declares columns, which may have any type that the server has.
    pub allows_any_type: bool,
    /// Whether the client chose its deduplication token, so that the table need not honour it.
    pub has_own_token: bool,
    /// Whether it is an insert that may have several blocks, and so needs a token to tell them apart.
    pub token: bool,
    pub profile_events: bool,
    /// Whether its answer may not leave out a shard. That is known only with the settings of its connection.
    pub every_shard: bool,
}

/// What to send after the caller's own settings.
pub(crate) fn overrides(
    settings: &Settings,
    needs: Needs,
    kind: Kind,
    codec: Compression,
    refusals: &Refusals,
) -> Result<Vec<Setting>> {
    let mut optional = savings(settings, needs, codec);
    if kind != Kind::Set {
        let is_unwanted =
            |mode: &&str| settings.differs_from(mode, "throw") && (needs.exact || !settings.is_chosen(mode));
        optional.extend(overflow::modes().filter(is_unwanted).map(|mode| Setting::optional(mode, "throw")));
    }
    if needs.every_shard {
        optional.extend(shards::overrides(settings, settings.release().has(Feature::LimitOnSkippedShards)));
    }
    if kind == Kind::Insert {
        let is_allowed = |name: &str| refusals.allow(name);
        optional.extend(inserts::overrides(settings, needs.token, needs.has_own_token, is_allowed));
    }
    // A cached result is stale, and the cache refuses many queries.
    if needs.exact
        && settings.flag(CACHE_SETTING) == Some(true)
        && (needs.is_lookup || !settings.is_chosen(CACHE_SETTING))
    {
        optional.push(Setting::optional(CACHE_SETTING, 0));
    }
    if needs.exact && settings.avoid_cached_conditions() {
        optional.push(Setting::optional(CONDITIONS_SETTING, 0));
    }
    if needs.allows_any_type {
        optional.extend(TYPE_PERMISSIONS.map(|(name, value)| Setting::optional(name, value)));
    }
    optional.retain(|setting| !settings.are_fixed() && refusals.allow(&setting.name));
    for (name, neutral) in
        RESHAPING.into_iter().filter(|(name, neutral)| needs.exact && settings.differs_from(name, neutral))
    {
        // The server takes a value that changes nothing from any user, so a hidden one is put to the test.
        if let Some(value) = settings.get(name).filter(|_| settings.are_fixed()) {
            bail!(Usage, "the setting {name} = {value} would change the answer, and a read-only user cannot reset it");
        }
        optional.push(Setting::optional(name, neutral));
    }
    Ok(optional)
}

impl Settings {
    /// Whether the client's own SQL runs without the server's memory of which rows fail a condition.
    pub(crate) fn avoid_cached_conditions(&self) -> bool {
        self.release().caches_conditions_wrongly() && !self.are_fixed() && !self.is_chosen(CONDITIONS_SETTING)
    }
}

/// Settings that only save work.
fn savings(settings: &Settings, needs: Needs, codec: Compression) -> Vec<Setting> {
    let codec = match codec {
        Compression::None => None,
        Compression::Lz4 => Some(Setting::optional(CODEC_SETTING, "lz4")),
        Compression::Zstd => Some(Setting::optional(CODEC_SETTING, "zstd")),
    };
    let shows_skipping = needs.every_shard && !settings.release().has(Feature::LimitOnSkippedShards);
    let spares_events =
        !needs.profile_events && !shows_skipping && settings.release().has(Feature::SparingProfileEvents);
    let all = codec.into_iter().chain(spares_events.then(|| Setting::optional(EVENTS_SETTING, 0)));
    all.filter(|setting| !settings.is_chosen(&setting.name)).collect()
}
