//! One result that arrives over several connections, a key range or a shard on each.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::snapshot::Ranges;
use crate::client::exchange::cancel::unless_cancelled;
use crate::client::exchange::request::ProgressCallback;
use crate::client::read::background::{Background, read_ahead, together};
use crate::client::{Batches, Purpose, Query};
use crate::error::bail;
use crate::tasks::lock;
use crate::{Progress, Result};

impl Query {
    /// Reads a large table over up to `count` connections at once, which helps where one connection is the limit.
    ///
    /// A plain scan of one MergeTree table is cut into ranges of its primary key, and the batches of these arrive mixed.
    /// Any other statement runs on one connection. So does a scan whose ranges cannot be tied to one state of the table.
    pub fn connections(mut self, count: usize) -> Self {
        self.request.connections = Some(count);
        self
    }

    /// `None` if the statement stays whole.
    pub(crate) fn stream_in_parts(&self) -> Option<BoxFuture<'_, Result<Option<Batches>>>> {
        let config = self.client.config();
        let wanted = self.request.connections.unwrap_or(config.connections);
        let is_part = self.request.returns_at_header;
        if (wanted < 2 && !config.reads_shards()) || self.request.needs.exact || is_part {
            return None;
        }
        let most = Ranges::most(wanted.min(config.pool_size), &self.settings());
        let opened = async move {
            match self.open_shards().await? {
                None => self.open_parts(most).await,
                batches => Ok(batches),
            }
        };
        Some(unless_cancelled(self.request.cancel.as_ref(), opened).boxed())
    }

    async fn open_shards(&self) -> Result<Option<Batches>> {
        let Some(distribution) = self.distribution().await else { return Ok(None) };
        let (id, count) = (self.own_id(), distribution.shards.len());
        let progress = Arc::new(Mutex::new(vec![Progress::default(); count]));
        let on_shard = |at: usize| {
            let mut part = self.clone().query_id(format!("{id}:shard{}", at + 1));
            part.request.on_progress = part.request.on_progress.map(|callback| with_others(callback, at, &progress));
            part
        };
        Ok(distribution.begin(0..count, on_shard).await?.map(|streams| self.mixed(streams, id)))
    }

    async fn open_parts(&self, most: usize) -> Result<Option<Batches>> {
        let Some((scan, ranges)) = self.key_ranges(most).await else { return Ok(None) };
        let id = self.own_id();
        let progress = Arc::new(Mutex::new(vec![Progress::default(); ranges.most_queries()]));
        let narrowed = |number: usize, condition: &str| {
            let mut part = self.clone().query_id(if number == 0 { id.clone() } else { format!("{id}:{number}") });
            let at = number % ranges.most_queries();
            part.request.sql = scan.narrowed(condition);
            part.request.on_progress = part.request.on_progress.map(|callback| with_others(callback, at, &progress));
            part
        };
        let Some(streams) = ranges.begin(self, narrowed).await? else {
            // The ranges that have just been dropped may still hold their ids, and their places on the server.
            let mut whole = self.clone().connections(1).query_id(format!("{id}:whole"));
            whole.client = whole.client.for_purpose(Purpose::Plan);
            return whole.stream().await.map(Some);
        };
        if streams.iter().any(|batches| batches.schema() != streams[0].schema()) {
            bail!(Value, "the table's columns changed while its key ranges were being opened");
        }
        Ok(Some(self.mixed(streams, id)))
    }

    fn own_id(&self) -> String {
        self.request.query_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string())
    }

    fn mixed(&self, streams: Vec<Batches>, id: String) -> Batches {
        let schema = streams[0].schema();
        let parts = streams.into_iter().enumerate().map(|(at, batches)| read_ahead(at, batches, Batches::summary));
        let parts = Background::of_parts(parts.collect(), id, self.request.cancel.clone());
        Batches::of_parts(schema, parts)
    }
}

/// Gives `callback` the progress of all parts whenever this one reports.
fn with_others(callback: ProgressCallback, at: usize, all: &Arc<Mutex<Vec<Progress>>>) -> ProgressCallback {
    let all = all.clone();
    Arc::new(move |own| {
        let mut all = lock(&all);
        all[at] = *own;
        callback(&together(all.iter()));
    })
}
