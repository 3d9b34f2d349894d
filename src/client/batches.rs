//! The stream of a result.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::Stream;
use futures::stream::FusedStream;

use super::cancel::{Running, cancelled, lock};
use super::exchange::Exchange;
use super::retry::with_outcome;
use super::statement::Kind;
use super::{CancelHandle, Summary};
use crate::Result;
use crate::convert::BatchDecoder;
use crate::native::Block;
use crate::protocol::Packet;

/// A result as a [`Stream`] of [`RecordBatch`], one for each of the server's blocks.
///
/// Nothing is read ahead, so a slow reader slows the server down. Dropping the stream stops the query. The stream
/// ends without an error only if the result is whole.
#[must_use = "dropping the stream stops the query"]
pub struct Batches {
    running: Arc<Mutex<Running>>,
    decoder: BatchDecoder,
    summary: Summary,
    first: Option<RecordBatch>,
    kind: Kind,
    cancel: Option<CancelHandle>,
    ended: bool,
}

impl Batches {
    /// Reads up to the first rows, so that a failure before them can still be retried.
    pub(super) async fn open(
        mut exchange: Exchange,
        decoder: BatchDecoder,
        header: Option<Block>,
        mut summary: Summary,
        kind: Kind,
        cancel: Option<CancelHandle>,
    ) -> Result<Self> {
        let first = match header {
            Some(block) if block.rows > 0 => Some(decoder.decode(block)?),
            Some(_) => poll_fn(|cx| poll_batch(&mut exchange, &decoder, &mut summary, cx)).await?,
            None => None,
        };
        let ended = first.is_none();
        exchange.connection.hold().set_stalled(true);
        let running = Arc::new(Mutex::new(Running { exchange: (!ended).then_some(exchange), waker: None }));
        cancel.as_ref().inspect(|handle| handle.watch_over(&running));
        Ok(Self { running, decoder, summary, first, kind, cancel, ended })
    }

    /// The schema of every batch. It has no fields if the statement has no result.
    pub fn schema(&self) -> SchemaRef {
        self.decoder.schema().clone()
    }

    /// What the server has reported so far. It is complete once the stream has ended.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    fn poll_running(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        if let Some(first) = self.first.take() {
            return Poll::Ready(Ok(Some(first)));
        }
        let running = &mut *lock(&self.running);
        running.waker = self.cancel.is_some().then(|| cx.waker().clone());
        let exchange = running.exchange.as_mut().ok_or_else(cancelled)?;
        let polled = poll_batch(exchange, &self.decoder, &mut self.summary, cx);
        exchange.connection.hold().set_stalled(polled.is_ready());
        polled
    }
}

fn poll_batch(
    exchange: &mut Exchange,
    decoder: &BatchDecoder,
    summary: &mut Summary,
    cx: &mut Context<'_>,
) -> Poll<Result<Option<RecordBatch>>> {
    loop {
        match ready!(exchange.poll_packet(cx, summary))? {
            Packet::Data(block) | Packet::Totals(block) | Packet::Extremes(block) if block.rows == 0 => {}
            Packet::Data(block) => return Poll::Ready(decoder.decode(block).map(Some)),
            Packet::Totals(block) => summary.totals = Some(decoder.decode(block)?),
            Packet::Extremes(block) => summary.extremes = Some(decoder.decode(block)?),
            Packet::EndOfStream => return Poll::Ready(Ok(None)),
            other => return Poll::Ready(Err(other.unexpected())),
        }
    }
}

impl Stream for Batches {
    type Item = Result<RecordBatch>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        if this.ended {
            return Poll::Ready(None);
        }
        let polled = this.poll_running(cx);
        let outcome = match this.cancel.as_ref().is_some_and(CancelHandle::is_cancelled) {
            true => Err(cancelled()),
            false => ready!(polled),
        };
        if !matches!(outcome, Ok(Some(_))) {
            this.ended = true;
            lock(&this.running).exchange = None;
        }
        Poll::Ready(outcome.map_err(|error| with_outcome(error, this.kind)).transpose())
    }
}

impl FusedStream for Batches {
    fn is_terminated(&self) -> bool {
        self.ended
    }
}

impl std::fmt::Debug for Batches {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batches").field("schema", self.decoder.schema()).finish_non_exhaustive()
    }
}
