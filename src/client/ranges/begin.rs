//! Beginning all queries of a split scan, before any of them gives a row.

use futures::future::try_join_all;

use super::snapshot::Ranges;
use crate::client::Purpose;
use crate::client::{Batches, Client, Query};
use crate::sql::statement::Kind;
use crate::{ErrorKind, Result};

/// A merge that came between is seldom followed by another just as soon.
const ATTEMPTS: usize = 4;

impl Ranges {
    /// Streams that together give the rows of `whole` in one state of the table: one for each range, and maybe one more.
    /// If there are none, the caller has to run `whole`.
    ///
    /// `narrowed` gives the query for the rows that pass a condition. Each attempt has [`most_queries`](Self::most_queries)
    /// numbers for them.
    pub(crate) async fn begin(
        &self,
        whole: &Query,
        narrowed: impl Fn(usize, &str) -> Query,
    ) -> Result<Option<Vec<Batches>>> {
        match self.try_begin(whole, narrowed).await {
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
            // If the failure is the scan's own, one query meets it again.
            outcome => Ok(outcome.inspect_err(|error| tracing::debug!(%error, "not split")).ok().flatten()),
        }
    }

    async fn try_begin(&self, whole: &Query, narrowed: impl Fn(usize, &str) -> Query) -> Result<Option<Vec<Batches>>> {
        let mut whole = whole.clone();
        whole.client = whole.client.for_purpose(Purpose::KeyRange).on_one_server().await?;
        let count = self.most_queries();
        for attempt in 0..ATTEMPTS {
            let clients = connected(&whole.client, count).await?;
            let Some(snapshot) = self.pin(&whole).await? else { break };
            let mut beginnings = Vec::new();
            for (at, (condition, client)) in snapshot.conditions.iter().zip(clients).enumerate() {
                beginnings.push(begin_on(client, narrowed(attempt * count + at, condition)));
            }
            let streams = try_join_all(beginnings).await?;
            if snapshot.holds(&whole).await? {
                return Ok(Some(streams));
            }
        }
        Ok(None)
    }

    /// One more than there are ranges, for the parts that are not pinned.
    pub(crate) fn most_queries(&self) -> usize {
        self.conditions.len() + 1
    }
}

/// Clients for `count` queries and a check. They connect now, so that a merge has less time to come between.
async fn connected(client: &Client, count: usize) -> Result<Vec<Client>> {
    if !client.is_session() {
        let pooled = client.config().pool_size.min(count + 1);
        try_join_all((0..pooled).map(|_| client.lease(Kind::Read, false))).await?;
    }
    try_join_all((0..count).map(|_| client.second_connection())).await
}

/// The server has chosen a query's parts by the time that it sends the header.
pub(super) async fn begin_on(client: Client, mut query: Query) -> Result<Batches> {
    query.client = client;
    query.request.returns_at_header = true;
    query.connections(1).stream().await
}
