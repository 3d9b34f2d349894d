//! One result that arrives over several connections, a key range on each.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;

use super::snapshot::Ranges;
use crate::client::exchange::cancel::{cancelled, lock, unless_cancelled};
use crate::client::exchange::request::ProgressCallback;
use crate::client::{Batches, CancelHandle, Query, Summary};
use crate::error::{bail, error};
use crate::{Error, Progress, Result};

enum Event {
    /// A part's next batch or its end, with its summary so far.
    Read(usize, Option<RecordBatch>, Box<Summary>),
    Failed(Error),
}

pub(crate) struct Parts {
    pub schema: SchemaRef,
    pub summary: Summary,
    summaries: Vec<Summary>,
    /// The parts that have not ended. None are left after a failure.
    pub left: usize,
    events: Receiver<Event>,
    /// Dropping them stops their queries.
    tasks: JoinSet<()>,
    cancel: Option<CancelHandle>,
}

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
        if wanted < 2 || self.request.exact {
            return None;
        }
        let most = Ranges::most(wanted.min(config.pool_size), &self.settings());
        Some(unless_cancelled(self.request.cancel.as_ref(), self.open_parts(most)).boxed())
    }

    async fn open_parts(&self, most: usize) -> Result<Option<Batches>> {
        let Some((scan, ranges)) = self.key_ranges(most).await else { return Ok(None) };
        let id = self.request.query_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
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
            whole.client = whole.client.for_scans();
            return whole.stream().await.map(Some);
        };
        let (count, schema) = (streams.len(), streams[0].schema());
        let (sender, events) = mpsc::channel(count);
        let mut tasks = JoinSet::new();
        for (at, batches) in streams.into_iter().enumerate() {
            if batches.schema() != schema {
                bail!(Value, "the table's columns changed while its key ranges were being opened");
            }
            tasks.spawn(read(batches, at, sender.clone()));
        }
        let (summary, summaries) = (Summary { query_id: id, ..Summary::default() }, vec![Summary::default(); count]);
        let cancel = self.request.cancel.clone();
        Ok(Some(Batches::of_parts(Parts { schema, summary, summaries, left: count, events, tasks, cancel })))
    }
}

async fn read(mut batches: Batches, at: usize, events: Sender<Event>) {
    loop {
        let event = match batches.try_next().await {
            Ok(batch) => Event::Read(at, batch, batches.summary().clone().into()),
            Err(error) => Event::Failed(error),
        };
        let is_last = !matches!(event, Event::Read(_, Some(_), _));
        if events.send(event).await.is_err() || is_last {
            return;
        }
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

fn together<'a>(parts: impl Iterator<Item = &'a Progress>) -> Progress {
    parts.fold(Progress::default(), |mut total, part| {
        let elapsed = total.elapsed.max(part.elapsed);
        total.add(part);
        Progress { elapsed, ..total }
    })
}

fn stopped() -> Error {
    error!(Cancelled, "reading was stopped: its runtime shut down, or a callback panicked")
}

impl Parts {
    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        while self.left > 0 {
            let event = match self.cancel.as_ref().is_some_and(CancelHandle::is_cancelled) {
                true => Event::Failed(cancelled()),
                false => ready!(self.events.poll_recv(cx)).unwrap_or_else(|| Event::Failed(stopped())),
            };
            let Some(item) = self.take(event).transpose() else { continue };
            if item.is_err() {
                self.left = 0;
                self.tasks.abort_all();
            }
            return Poll::Ready(Some(item));
        }
        Poll::Ready(None)
    }

    fn take(&mut self, event: Event) -> Result<Option<RecordBatch>> {
        match event {
            Event::Failed(error) => Err(error),
            Event::Read(at, batch, summary) => {
                self.summaries[at] = *summary;
                self.left -= usize::from(batch.is_none());
                self.sum_up();
                Ok(batch)
            }
        }
    }

    fn sum_up(&mut self) {
        let progress = together(self.summaries.iter().map(|part| &part.progress));
        let mut total =
            Summary { query_id: std::mem::take(&mut self.summary.query_id), progress, ..Summary::default() };
        for part in &self.summaries {
            total.bytes += part.bytes;
            for (name, value) in &part.profile_events {
                let sum = total.profile_events.entry(name.clone()).or_default();
                *sum = sum.saturating_add(*value);
            }
            if let Some(own) = part.profile {
                let sum = total.profile.get_or_insert_default();
                sum.rows = sum.rows.saturating_add(own.rows);
                sum.blocks = sum.blocks.saturating_add(own.blocks);
                sum.bytes = sum.bytes.saturating_add(own.bytes);
            }
        }
        self.summary = total;
    }
}
