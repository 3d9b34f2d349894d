//! Tells a live load from a dead one. A server runs only one query of each id, and ends it when its client goes away.

use futures::TryStreamExt;
use tokio::task::JoinHandle;

use super::Host;
use crate::{Batches, Query, Result};

pub(super) const ID_IN_USE: i32 = 216;

/// An endless query that does next to nothing.
#[derive(Debug)]
pub(super) struct Lock(JoinHandle<()>);

impl Lock {
    /// Under a low cap on concurrent queries, a lock would take the place of the insert or of its source.
    pub(super) fn has_room(host: &Host) -> bool {
        host.settings().most_at_once() > 2
    }

    pub(super) async fn take(host: &Host, id: String) -> Result<Self> {
        let session = host.client.session().await?;
        let query = session.query("SELECT sleep(0.02) FROM system.numbers").exact().setting("max_block_size", 1);
        let query = query.query_id(id);
        let first = query.clone().stream().await?;
        Ok(Self(tokio::spawn(hold(query, first))))
    }

    pub(super) async fn is_held(host: &Host, id: &str) -> Result<bool> {
        match host.query("SELECT 1").query_id(id).setting("replace_running_query", 0).execute().await {
            Err(error) if error.code() == Some(ID_IN_USE) => Ok(true),
            outcome => outcome.map(|_| false),
        }
    }
}

/// A profile's limit on time may end the query, which then begins again.
async fn hold(query: Query, mut rows: Batches) {
    loop {
        while let Ok(Some(_)) = rows.try_next().await {}
        match query.clone().stream().await {
            Ok(more) => rows = more,
            Err(error) => return tracing::warn!("a staged load has lost its lock: {error}"),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.abort();
    }
}
