//! Makes a job's split scans give one state of their tables.
//!
//! Its tasks begin at any time, and may run twice. But a job gives no row before all have ended, so the check comes
//! then, and a job that fails it is replaced by one that reads each table in one query. So is a job in which an
//! executor cannot read a shard directly.

use std::sync::Arc;

use datafusion::common::DataFusionError;
use datafusion::physical_plan::ExecutionPlan;

use crate::Query;
use crate::client::ranges::{ANOTHER_SERVER, Ranges, Snapshot};
use crate::datafusion::pushdown::remote::RemoteQuery;
use crate::error::code::is_unknown_type;

pub(super) const NOT_FROM_SHARD: &str = "an executor cannot read its shard directly";

/// What the queries of one split scan rely on.
#[derive(Debug)]
pub(super) struct PinnedScan {
    snapshot: Snapshot,
    whole: Query,
}

impl PinnedScan {
    /// With the queries that stand for `query`. Nothing if their state could not be checked.
    pub(super) async fn of(query: &RemoteQuery, ranges: &Ranges) -> Option<(Self, Vec<RemoteQuery>)> {
        // Executors take the hosts in turn, and each has parts of its own.
        if query.profile().client().config().hosts().len() > 1 {
            return None;
        }
        let whole = query.task().query();
        let snapshot = ranges.pin(&whole).await.inspect_err(|error| tracing::debug!(%error, "not split")).ok()??;
        let parts: Vec<_> = snapshot.conditions.iter().map(|condition| query.within(condition)).collect();
        // A user may lack the right to the parts' names, or those may not fit in a query.
        parts[0].estimate().await.ok()?;
        Some((Self { snapshot, whole }, parts))
    }
}

#[derive(Debug)]
pub(super) struct Fallback {
    pub pinned: Vec<PinnedScan>,
    /// Ballista's plan without split scans.
    pub plan: Arc<dyn ExecutionPlan>,
}

impl Fallback {
    pub(super) async fn is_needed(&self) -> bool {
        for PinnedScan { snapshot, whole } in &self.pinned {
            if !snapshot.holds(whole).await.unwrap_or(false) {
                return true;
            }
        }
        false
    }
}

/// Whether a range was led to another replica than the one whose parts it names, or a shard was out of reach.
pub(super) fn is_from_a_split(error: &DataFusionError) -> bool {
    let message = error.to_string();
    is_unknown_type(&message, ANOTHER_SERVER) || message.contains(NOT_FROM_SHARD)
}
