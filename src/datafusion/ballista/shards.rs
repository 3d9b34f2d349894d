//! A task that reads one shard of a Distributed table.

use super::fallback::NOT_FROM_SHARD;
use super::messages::Distributed;
use crate::client::ranges::Distribution;
use crate::error::error;
use crate::{Batches, Query, Result, TableName};

impl Distributed {
    pub(super) fn of(Distribution { table, shards, .. }: &Distribution) -> Self {
        Self { table: table.to_string(), layout: format!("{shards:?}") }
    }

    /// One shard's share of `whole`. It takes `shards=direct` in the executor's own URL, and a server that names the shard.
    pub(super) async fn begin(&self, position: usize, whole: Query) -> Result<Batches> {
        let replies = match Distribution::of(&TableName::from(&self.table), &whole).await {
            Some(own) if Self::of(&own) == *self => own.begin(position..position + 1, |_| whole.clone()).await?,
            _ => None,
        };
        replies.and_then(|mut replies| replies.pop()).ok_or_else(|| error!(Unsupported, "{NOT_FROM_SHARD}"))
    }
}
