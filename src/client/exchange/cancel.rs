//! Stopping work from another task.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::Waker;

use tokio::sync::watch;

use super::Exchange;
use crate::error::error;
use crate::{Error, Result};

/// Stops the queries and inserts that were given it, from any task or thread. They fail with
/// [`Cancelled`](crate::ErrorKind::Cancelled). Dropping a future or a stream stops its work too.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) {
/// let handle = arrowhouse::CancelHandle::default();
/// let query = tokio::spawn(client.query("SELECT sum(number) FROM system.numbers").cancel_with(&handle).collect());
/// handle.cancel();
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelHandle {
    cancelled: watch::Sender<bool>,
    streams: Arc<Mutex<Vec<Weak<Mutex<Running>>>>>,
    committed: Arc<AtomicBool>,
}

/// A stream's exchange, where a handle can end it while nobody polls the stream.
pub(crate) struct Running {
    pub exchange: Option<Exchange>,
    pub waker: Option<Waker>,
}

impl CancelHandle {
    /// Stops the work, and any that is started with this handle later.
    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
        let streams = std::mem::take(&mut *lock(&self.streams));
        for stream in streams.iter().filter_map(Weak::upgrade) {
            // A stream that is being polled sees the flag by itself. It may be what called this.
            if let Ok(mut running) = stream.try_lock() {
                running.exchange = None;
                running.waker.take().into_iter().for_each(Waker::wake);
            }
        }
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        *self.cancelled.borrow()
    }

    /// Whether a staged load or a copy has come too far to be stopped. It then ends as if it had not been cancelled.
    #[doc(hidden)]
    pub fn is_too_late(&self) -> bool {
        self.committed.load(Ordering::SeqCst)
    }

    /// Passes the point after which a job ignores the handle. Returns `false` if it was cancelled before.
    pub(crate) fn commit(&self) -> bool {
        // The borrow keeps `cancel` from coming between the look and the note.
        let cancelled = self.cancelled.borrow();
        self.committed.fetch_or(!*cancelled, Ordering::SeqCst);
        !*cancelled
    }

    pub(crate) fn watch_over(&self, stream: &Arc<Mutex<Running>>) {
        let mut streams = lock(&self.streams);
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(stream));
        // A cancel that came while the stream was opening has missed it.
        if self.is_cancelled() {
            lock(stream).exchange = None;
        }
    }
}

/// Runs `work` until the handle, if there is one, is cancelled.
pub(crate) async fn unless_cancelled<T>(
    handle: Option<&CancelHandle>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let cancellation = async {
        match handle {
            Some(handle) => drop(handle.cancelled.subscribe().wait_for(|cancelled| *cancelled).await),
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        biased;
        () = cancellation => Err(cancelled()),
        outcome = work => outcome,
    }
}

pub(crate) fn cancelled() -> Error {
    error!(Cancelled, "cancelled by its handle")
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
