//! The stream of a result, which reads ahead of a reader that takes its time.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::FusedStream;
use futures::{Stream, StreamExt};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::AbortHandle;

use super::reply::Reply;
use crate::Result;
use crate::client::exchange::cancel::{Running, cancelled};
use crate::client::exchange::retry::once_running;
use crate::client::ranges::parts::Parts;
use crate::client::{CancelHandle, Summary};
use crate::error::error;
use crate::sql::statement::Kind;

const BATCHES_AHEAD: usize = 2;
/// A reader that comes back sooner would gain less than passing batches between threads costs.
const WORTH_A_TASK: Duration = Duration::from_micros(100);

/// A result as a [`Stream`] of [`RecordBatch`], one for each of the server's blocks.
///
/// On a multi-thread runtime, up to two more batches are received while the reader works on one. Beyond that, a slow
/// reader slows the server down. Dropping the stream stops the query. The stream ends without an error only if the
/// result is whole.
#[must_use = "dropping the stream stops the query"]
pub struct Batches {
    schema: SchemaRef,
    /// Gone only while it changes.
    source: Option<Source>,
    /// The runtime that could read ahead.
    runtime: Option<Handle>,
    /// When the reader got its last batch, until it asks again.
    away_since: Option<Instant>,
}

enum Source {
    Direct(Box<Reply>),
    Ahead(Box<Ahead>),
    Parts(Box<Parts>),
}

impl Batches {
    pub(crate) fn new(reply: Reply) -> Self {
        Self {
            schema: reply.decoder.schema().clone(),
            source: Some(Source::Direct(Box::new(reply))),
            runtime: Handle::try_current().ok().filter(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread),
            away_since: None,
        }
    }

    pub(crate) fn of_parts(parts: Parts) -> Self {
        Self {
            schema: parts.schema.clone(),
            source: Some(Source::Parts(parts.into())),
            runtime: None,
            away_since: None,
        }
    }

    /// The schema of every batch. It has no fields if the statement has no result.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// What the server has reported so far. It is complete once the stream has ended.
    pub fn summary(&self) -> &Summary {
        match self.source.as_ref().expect("a stream has a source") {
            Source::Direct(reply) => &reply.summary,
            Source::Ahead(ahead) => &ahead.summary,
            Source::Parts(parts) => &parts.summary,
        }
    }
}

impl Stream for Batches {
    type Item = Result<RecordBatch>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        if this.away_since.take().is_some_and(|then| then.elapsed() >= WORTH_A_TASK)
            && let Some(runtime) = this.runtime.take()
        {
            this.source = match this.source.take() {
                Some(Source::Direct(reply)) if !reply.ended => {
                    Some(Source::Ahead(Ahead::start(reply, &runtime).into()))
                }
                other => other,
            };
        }
        let next = ready!(match this.source.as_mut().expect("a stream has a source") {
            Source::Direct(reply) => reply.poll_next_unpin(cx),
            Source::Ahead(ahead) => ahead.poll_next(cx),
            Source::Parts(parts) => parts.poll_next(cx),
        });
        this.away_since = this.runtime.is_some().then(Instant::now);
        Poll::Ready(next)
    }
}

impl FusedStream for Batches {
    fn is_terminated(&self) -> bool {
        self.source.as_ref().is_none_or(|source| match source {
            Source::Direct(reply) => reply.ended,
            Source::Ahead(ahead) => ahead.ended,
            Source::Parts(parts) => parts.left == 0,
        })
    }
}

impl std::fmt::Debug for Batches {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batches").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// A reply that a task reads. Each of its items comes with the summary up to there.
struct Ahead {
    items: Receiver<(Option<Result<RecordBatch>>, Summary)>,
    summary: Summary,
    ended: bool,
    task: AbortHandle,
    runtime: Handle,
    running: Arc<Mutex<Running>>,
    kind: Kind,
    cancel: Option<CancelHandle>,
}

impl Ahead {
    fn start(mut reply: Box<Reply>, runtime: &Handle) -> Self {
        let (sender, items) = mpsc::channel(BATCHES_AHEAD);
        let (summary, running, kind, cancel) =
            (reply.summary.clone(), reply.running.clone(), reply.kind, reply.cancel.clone());
        let task = runtime.spawn(async move {
            while !reply.ended
                && let Ok(room) = sender.reserve().await
            {
                room.send((reply.next().await, reply.summary.clone()));
            }
        });
        Self {
            items,
            summary,
            ended: false,
            task: task.abort_handle(),
            runtime: runtime.clone(),
            running,
            kind,
            cancel,
        }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        if self.ended {
            return Poll::Ready(None);
        }
        let failure = |error| Some(Err(once_running(error, self.kind)));
        let next = match self.cancel.as_ref().is_some_and(CancelHandle::is_cancelled) {
            true => failure(cancelled()),
            false => match ready!(self.items.poll_recv(cx)) {
                Some((next, summary)) => {
                    self.summary = summary;
                    next
                }
                None => {
                    failure(error!(Cancelled, "reading was stopped: its runtime shut down, or a callback panicked"))
                }
            },
        };
        self.ended = !matches!(next, Some(Ok(_)));
        // A task that another one wakes waits for that one's thread, unless a later task takes its place there.
        if !self.ended && tokio::task::try_id().is_some() {
            self.runtime.spawn(async {});
        }
        Poll::Ready(next)
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        // A task that is reading just now drops the connection itself, and its callback may be waiting for the caller.
        if let Ok(mut running) = self.running.try_lock() {
            running.exchange = None;
        }
        self.task.abort();
    }
}
