//! `skip_unavailable_shards`, under which a server gives a part of the answer and reports success.
//!
//! The client turns a profile's off. That does not reach a table's own, and not every user may do it. So it also limits
//! the shards that may be skipped where a release can, and else watches the server's counters.

use super::Settings;
use crate::protocol::settings::Setting;

pub(crate) const SKIP_SETTING: &str = "skip_unavailable_shards";
pub(super) const SKIPPED_SHARE_SETTING: &str = "max_skip_unavailable_shards_ratio";
/// Under these, a query passes over replicas that are down and is still whole.
const PARALLEL_REPLICAS: [&str; 2] = ["allow_experimental_parallel_reading_from_replicas", "enable_parallel_replicas"];

pub(super) fn overrides(settings: &Settings, can_limit: bool) -> impl Iterator<Item = Setting> {
    let off = settings.differs_from(SKIP_SETTING, "0").then(|| Setting::optional(SKIP_SETTING, 0));
    // 0 would mean no limit.
    off.into_iter().chain(can_limit.then(|| Setting::optional(SKIPPED_SHARE_SETTING, "0.000001")))
}

/// The counters which show that a query that has succeeded has left a shard out.
pub(crate) fn signs_of_skipping(settings: &Settings) -> &'static [&'static str] {
    const SIGNS: [&str; 3] =
        ["DistributedShardsSkipped", "DistributedConnectionFailAtAll", "DistributedConnectionMissingTable"];
    match settings.flag(SKIP_SETTING) {
        Some(true) => &SIGNS,
        _ if PARALLEL_REPLICAS.iter().any(|name| settings.differs_from(name, "0")) => &SIGNS[..1],
        _ => &SIGNS[..2],
    }
}
