//! The settings under which the rows that an insert reports are stored.

use super::{Settings, TOKEN_SETTING};
use crate::protocol::release::Feature;
use crate::protocol::settings::Setting;

/// Without it, a Distributed table only queues the rows. It then gives all blocks one token, so shards keep the first.
pub(crate) const FOREGROUND_SETTING: &str = "distributed_foreground_insert";
/// Its older name, which every release knows.
const SYNC_SETTING: &str = "insert_distributed_sync";
pub(crate) const WAITING_FOR_SHARDS: [&str; 2] = [FOREGROUND_SETTING, SYNC_SETTING];
pub(crate) const VIEWS_SETTING: &str = "deduplicate_blocks_in_dependent_materialized_views";
const DEDUPLICATE_SETTING: &str = "deduplicate_insert";
pub(super) const NAMES: [&str; 5] =
    [FOREGROUND_SETTING, SYNC_SETTING, VIEWS_SETTING, DEDUPLICATE_SETTING, TOKEN_SETTING];

/// A table drops a block that is like an earlier one, unless a token tells them apart. So a statement that
/// `needs_token` gets one that no other has. With `has_own_token`, it has been given such a one already.
pub(super) fn overrides(
    settings: &Settings,
    needs_token: bool,
    has_own_token: bool,
    is_allowed: impl Fn(&str) -> bool,
) -> Vec<Setting> {
    let mut all = Vec::new();
    if !WAITING_FOR_SHARDS.iter().any(|name| settings.is_chosen(name)) && is_allowed(FOREGROUND_SETTING) {
        all.push(Setting::optional(SYNC_SETTING, 1));
    }
    let gets_token = needs_token
        && settings.token().is_none()
        && settings.release().has(Feature::TokensInViews)
        && (!all.is_empty() || waits_for_shards(settings))
        && is_allowed(VIEWS_SETTING)
        && is_allowed(DEDUPLICATE_SETTING);
    if gets_token {
        all.push(Setting::optional(TOKEN_SETTING, uuid::Uuid::new_v4()));
    }
    // Views on several shards can feed one table, which would take their rows for repeats under the same token.
    if gets_token || (has_own_token && !settings.is_chosen(VIEWS_SETTING)) {
        all.push(Setting::optional(VIEWS_SETTING, 0));
        if settings.release().has(Feature::AsyncInsertByDefault) && settings.get(DEDUPLICATE_SETTING) != Some("disable")
        {
            all.push(Setting::optional(DEDUPLICATE_SETTING, "backward_compatible_choice"));
        }
    }
    all
}

pub(crate) fn waits_for_shards(settings: &Settings) -> bool {
    let name = if settings.is_chosen(SYNC_SETTING) { SYNC_SETTING } else { FOREGROUND_SETTING };
    settings.flag(name) == Some(true)
}
