//! Stopping work from another task.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::watch;

use crate::error::error;
use crate::tasks::lock;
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
    streams: Arc<Mutex<Vec<Weak<dyn Stop>>>>,
    committed: Arc<AtomicBool>,
}

/// A stream that a handle can end while nobody polls it.
pub(crate) trait Stop: Send + Sync {
    fn stop(&self);
}

impl CancelHandle {
    /// Stops the work, and any that is started with this handle later.
    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
        let streams = std::mem::take(&mut *lock(&self.streams));
        streams.iter().filter_map(Weak::upgrade).for_each(|stream| stream.stop());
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

    pub(crate) fn watch_over(&self, stream: Arc<dyn Stop>) {
        let mut streams = lock(&self.streams);
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        // A cancel that came while the stream was opening has missed it.
        if self.is_cancelled() {
            stream.stop();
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

/// Passes the point after which a job ignores its handle. It fails if that was cancelled before.
pub(crate) fn commit(handle: Option<&CancelHandle>) -> Result<()> {
    let Some(handle) = handle else { return Ok(()) };
    // The borrow keeps `cancel` from coming between the check and the commit.
    let is_cancelled = handle.cancelled.borrow();
    handle.committed.fetch_or(!*is_cancelled, Ordering::SeqCst);
    if *is_cancelled { Err(cancelled()) } else { Ok(()) }
}

pub(crate) fn cancelled() -> Error {
    error!(Cancelled, "cancelled by its handle")
}
