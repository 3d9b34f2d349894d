//! The batches of a result, read from the socket by whoever polls.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use arrow::array::RecordBatch;
use futures::Stream;

use crate::Result;
use crate::client::exchange::Exchange;
use crate::client::exchange::cancel::{Stop, cancelled};
use crate::client::exchange::request::Request;
use crate::client::exchange::retry::once_running;
use crate::client::{CancelHandle, Summary};
use crate::convert::BatchDecoder;
use crate::native::Block;
use crate::protocol::Packet;
use crate::sql::statement::Kind;
use crate::tasks::lock;

/// A reply's exchange, where another thread can end it.
pub(crate) struct Running {
    exchange: Option<Exchange>,
    waker: Option<Waker>,
}

impl Stop for Mutex<Running> {
    fn stop(&self) {
        // A reply that is being polled ends by itself. Its callback may be what called this, or wait for the caller.
        if let Ok(mut running) = self.try_lock() {
            running.exchange = None;
            running.waker.take().into_iter().for_each(Waker::wake);
        }
    }
}

pub(crate) struct Reply {
    pub running: Arc<Mutex<Running>>,
    pub decoder: BatchDecoder,
    pub summary: Summary,
    first: Option<RecordBatch>,
    pub kind: Kind,
    pub cancel: Option<CancelHandle>,
    pub ended: bool,
}

impl Reply {
    /// Reads up to the first rows, so that a failure before them can still be retried.
    pub(crate) async fn open(
        mut exchange: Exchange,
        decoder: BatchDecoder,
        header: Option<Block>,
        mut summary: Summary,
        kind: Kind,
        request: &Request,
    ) -> Result<Self> {
        let cancel = request.cancel.clone();
        let is_left_open = header.is_some() && request.returns_at_header;
        let first = match header {
            Some(block) if block.rows > 0 => Some(decoder.decode(block)?),
            Some(_) if is_left_open => None,
            Some(_) => poll_fn(|cx| poll_batch(&mut exchange, &decoder, &mut summary, cx)).await?,
            None => None,
        };
        let ended = first.is_none() && !is_left_open;
        exchange.connection.place.set_waits_for_caller(true);
        let running = Arc::new(Mutex::new(Running { exchange: (!ended).then_some(exchange), waker: None }));
        cancel.as_ref().inspect(|handle| handle.watch_over(running.clone()));
        Ok(Self { running, decoder, summary, first, kind, cancel, ended })
    }

    fn poll_running(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        if let Some(first) = self.first.take() {
            return Poll::Ready(Ok(Some(first)));
        }
        let running = &mut *lock(&self.running);
        running.waker = self.cancel.is_some().then(|| cx.waker().clone());
        let exchange = running.exchange.as_mut().ok_or_else(cancelled)?;
        let polled = poll_batch(exchange, &self.decoder, &mut self.summary, cx);
        exchange.connection.place.set_waits_for_caller(polled.is_ready());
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

impl Stream for Reply {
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
        Poll::Ready(outcome.map_err(|error| once_running(error, this.kind)).transpose())
    }
}
