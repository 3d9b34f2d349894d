//! A statement with everything that travels beside it, as queries and inserts share it.

use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::client::settings::overrides::Needs;
use crate::client::settings::shards::SKIP_SETTING;
use crate::client::{CancelHandle, Parameter, Settings};
use crate::protocol::settings::Setting;
use crate::sql::statement::{Kind, Statement};
use crate::{Progress, Stage, TraceContext};

pub(crate) type ProgressCallback = Arc<dyn Fn(&Progress) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Request {
    pub sql: String,
    pub settings: Vec<Setting>,
    pub parameters: Vec<(String, Parameter)>,
    pub external_tables: Vec<(String, Vec<RecordBatch>)>,
    pub query_id: Option<String>,
    pub quota_key: Option<String>,
    pub trace: Option<TraceContext>,
    /// `None` for as many as the URL says.
    pub connections: Option<usize>,
    pub stage: Stage,
    pub secondary: bool,
    pub needs: Needs,
    /// Whether its stream is returned once the columns are known, and not only with the first rows.
    pub returns_at_header: bool,
    /// Whether the server may work on it for any time before it says a word.
    pub may_be_silent: bool,
    /// Whether an insert that breaks off keeps the rows sent so far, and in return its connection.
    pub commits_on_failure: bool,
    pub extent: Extent,
    pub on_progress: Option<ProgressCallback>,
    pub cancel: Option<CancelHandle>,
}

/// What is known of an insert's rows before they come.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Extent {
    #[default]
    Unknown,
    /// They are all that the caller inserts, and their end comes soon.
    Short,
    /// Other statements, or a later step, belong to the same load.
    Part,
}

impl Request {
    pub(super) fn needs(&self, statement: &Statement, settings: &Settings) -> Needs {
        let is_in_text = statement.settings.iter().any(|setting| setting.name == SKIP_SETTING);
        let may_skip = is_in_text || (!self.needs.exact && settings.is_chosen(SKIP_SETTING));
        Needs { every_shard: statement.kind != Kind::Set && !may_skip, ..self.needs }
    }
}

/// The builder methods of a type with a field `request`.
macro_rules! request_options {
    () => {
        /// Sets a ClickHouse setting for this statement. A name that the server does not know is an error.
        pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
            self.request.settings.push($crate::protocol::settings::Setting::new(name, value));
            self
        }

        /// Sets the id under which the server logs this statement. By default it is a random UUID.
        pub fn query_id(mut self, id: impl Into<String>) -> Self {
            self.request.query_id = Some(id.into());
            self
        }

        /// Sets the key for the server's quotas.
        pub fn quota_key(mut self, key: impl Into<String>) -> Self {
            self.request.quota_key = Some(key.into());
            self
        }

        /// Makes the server's OpenTelemetry spans part of a trace.
        pub fn trace_context(mut self, context: $crate::TraceContext) -> Self {
            self.request.trace = Some(context);
            self
        }

        /// Collects the server's counters in [`Summary::profile_events`](crate::Summary::profile_events).
        pub fn profile_events(mut self) -> Self {
            self.request.needs.profile_events = true;
            self
        }

        /// Calls `callback` with the progress so far, each time that the server reports some.
        pub fn on_progress(mut self, callback: impl Fn(&$crate::Progress) + Send + Sync + 'static) -> Self {
            self.request.on_progress = Some(std::sync::Arc::new(callback));
            self
        }

        /// Lets `handle` stop this statement.
        pub fn cancel_with(mut self, handle: &$crate::CancelHandle) -> Self {
            self.request.cancel = Some(handle.clone());
            self
        }
    };
}

pub(crate) use request_options;
