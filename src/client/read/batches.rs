//! The stream of a result, which reads ahead of a reader that takes its time.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::FusedStream;
use futures::{Stream, StreamExt};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::background::Background;
use super::reply::Reply;
use crate::Result;
use crate::client::Summary;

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
    source: Option<Reading>,
    /// The runtime that could read ahead.
    runtime: Option<Handle>,
    /// When the reader got its last batch, until it asks again.
    away_since: Option<Instant>,
}

enum Reading {
    Direct(Box<Reply>),
    Ahead(Box<Background>),
}

impl Batches {
    pub(crate) fn new(reply: Reply) -> Self {
        Self {
            schema: reply.decoder.schema().clone(),
            source: Some(Reading::Direct(Box::new(reply))),
            runtime: Handle::try_current().ok().filter(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread),
            away_since: None,
        }
    }

    pub(crate) fn of_parts(schema: SchemaRef, parts: Background) -> Self {
        Self { schema, source: Some(Reading::Ahead(parts.into())), runtime: None, away_since: None }
    }

    /// The schema of every batch. It has no fields if the statement has no result.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// What the server has reported so far. It is complete once the stream has ended.
    pub fn summary(&self) -> &Summary {
        match self.source.as_ref().expect("a stream has a source") {
            Reading::Direct(reply) => &reply.summary,
            Reading::Ahead(ahead) => &ahead.summary,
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
                Some(Reading::Direct(reply)) if !reply.ended => {
                    Some(Reading::Ahead(Background::of_reply(reply, runtime).into()))
                }
                other => other,
            };
        }
        let next = ready!(match this.source.as_mut().expect("a stream has a source") {
            Reading::Direct(reply) => reply.poll_next_unpin(cx),
            Reading::Ahead(ahead) => ahead.poll_next(cx),
        });
        this.away_since = this.runtime.is_some().then(Instant::now);
        Poll::Ready(next)
    }
}

impl FusedStream for Batches {
    fn is_terminated(&self) -> bool {
        self.source.as_ref().is_none_or(|source| match source {
            Reading::Direct(reply) => reply.ended,
            Reading::Ahead(ahead) => ahead.left == 0,
        })
    }
}

impl std::fmt::Debug for Batches {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batches").field("schema", &self.schema).finish_non_exhaustive()
    }
}
