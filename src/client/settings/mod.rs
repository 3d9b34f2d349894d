//! The one answer to "what is this setting now?".

pub(crate) mod inserts;
pub(crate) mod overflow;
pub(crate) mod overrides;
pub(crate) mod shards;

use std::sync::{Arc, Mutex};

use super::Config;
use crate::ServerInfo;
use crate::convert::Encoder;
use crate::protocol::release::{Feature, Release};
use crate::protocol::settings::{self, Setting, is_on};
use crate::tasks::lock;
use crate::types::Zone;
use crate::value::json_parse::JsonRules;
use crate::value::scalar::WIDE_DATES;

pub(crate) const TOKEN_SETTING: &str = "insert_deduplication_token";
/// 1900-01-01 and 2299-12-31, the range of Date32 and DateTime64 before it was widened.
const NARROW_DATES: (i32, i32) = (-25_567, 120_529);

/// What the `SET` statements of one connection have changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Assigned(Arc<Mutex<Vec<Setting>>>);

impl Assigned {
    pub(super) fn extend(&self, settings: impl IntoIterator<Item = Setting>) {
        lock(&self.0).extend(settings);
    }

    pub(super) fn has(&self, name: &str) -> bool {
        settings::last(&lock(&self.0), name).is_some()
    }
}

/// The settings under which a statement runs. Each of these outranks those before it: the profile, the URL, the
/// session's `SET`, the statement's options, and its `SETTINGS` clause.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    server: Arc<ServerInfo>,
    /// All but the profile's.
    chosen: Vec<Setting>,
    /// Whether the session has made itself read-only.
    is_locked: bool,
}

impl Settings {
    pub(super) fn new(server: &Arc<ServerInfo>, config: &Config, session: Option<&Assigned>) -> Self {
        let assigned = session.map(|assigned| lock(&assigned.0).clone()).unwrap_or_default();
        let is_locked = settings::last(&assigned, "readonly") == Some("1");
        Self { server: server.clone(), chosen: [config.settings.clone(), assigned].concat(), is_locked }
    }

    /// Adds settings that outrank those so far.
    pub(crate) fn extend(&mut self, settings: impl IntoIterator<Item = Setting>) {
        self.chosen.extend(settings);
    }

    pub(crate) fn with(mut self, settings: &[Setting]) -> Self {
        self.chosen.extend_from_slice(settings);
        self
    }

    /// `None` for the server's default.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        settings::last(&self.chosen, name).or_else(|| self.server.setting(name))
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(is_on)
    }

    /// The deduplication token.
    pub(crate) fn token(&self) -> Option<String> {
        self.get(TOKEN_SETTING).filter(|token| !token.is_empty()).map(str::to_owned)
    }

    /// `None` also for 0, with which a limit is off.
    pub(crate) fn limit(&self, name: &str) -> Option<f64> {
        self.get(name)?.parse().ok().filter(|limit| *limit > 0.0)
    }

    /// Whether the caller gave it its value, and not an administrator.
    pub(super) fn is_chosen(&self, name: &str) -> bool {
        settings::last(&self.chosen, name).is_some()
    }

    /// Whether it has, or may have, another value than its default `neutral`.
    pub(super) fn differs_from(&self, name: &str, neutral: &str) -> bool {
        match self.get(name) {
            Some(value) => value != neutral && !value.eq_ignore_ascii_case("DEFAULT"),
            None => self.server.hidden_settings.iter().any(|hidden| hidden == name),
        }
    }

    /// Whether the server refuses to change any of them.
    pub(crate) fn are_fixed(&self) -> bool {
        self.is_locked || self.server.setting("readonly") == Some("1")
    }

    /// The most statements that the server runs at once for this user.
    pub(crate) fn most_at_once(&self) -> usize {
        let caps = ["max_concurrent_queries_for_user", "max_concurrent_queries_for_all_users"];
        caps.into_iter().filter_map(|cap| Some(self.limit(cap)? as usize)).min().unwrap_or(usize::MAX)
    }

    /// The zone that `session_timezone` names.
    pub(crate) fn own_zone(&self) -> Option<&str> {
        self.get("session_timezone").filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("DEFAULT"))
    }

    /// The zone of DateTime columns that name none.
    pub(crate) fn zone(&self) -> Zone {
        Zone::new(self.own_zone().unwrap_or(self.server.timezone()))
    }

    /// For the zone and the range of dates that the server has.
    pub(super) fn encoder(&self) -> Encoder {
        let reads_all_floats = self.release().has(Feature::ExactFloatText);
        Encoder { reads_all_floats, rules: self.rules(), ..Encoder::new(self.zone()) }
    }

    /// What the server takes. The client reads JSON text in its place, and so follows its settings for that.
    fn rules(&self) -> JsonRules {
        let (release, flag) = (self.release(), |name, default| self.flag(name).unwrap_or(default));
        let days = |feature| if release.has(feature) { WIDE_DATES } else { NARROW_DATES };
        JsonRules {
            date32_days: days(Feature::WideDate32),
            datetime64_days: days(Feature::WideDateTime64),
            has_512_bits: release.has(Feature::Numbers512),
            has_nullable_objects: release.has(Feature::JsonType),
            infers_dates: flag("input_format_try_infer_dates", true),
            infers_times: flag("input_format_try_infer_datetimes", true),
            escapes_dots: flag("json_type_escape_dots_in_keys", false),
            skips_repeats: flag("type_json_skip_duplicated_paths", false),
            skips_misfits: flag("type_json_skip_invalid_typed_paths", false),
            skips_by_part: flag(
                "type_json_use_partial_match_to_skip_paths_by_regexp",
                release.has(Feature::PartialSkipPatterns),
            ),
            ..JsonRules::default()
        }
    }

    pub(crate) fn release(&self) -> Release {
        self.server.release()
    }
}
