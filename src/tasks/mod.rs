//! Work in the background: a task, a stream that is read ahead, and threads for the work of a CPU.
//!
//! All of them behave as if their owner did the work itself. Dropping one stops the work, and a panic goes on in
//! whoever waits for the outcome.

pub(crate) mod ahead;
#[cfg(feature = "store")]
pub(crate) mod workers;

use std::panic::resume_unwind;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use futures::FutureExt;
use tokio::task::JoinHandle;

use crate::error::error;
use crate::{Error, Result};

/// A task of the runtime that ends when it is dropped. It fails only if it was aborted or its runtime shut down.
#[derive(Debug)]
pub(crate) struct Task<T>(pub JoinHandle<T>);

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.poll_unpin(cx).map_err(|cause| match cause.try_into_panic() {
            Ok(panic) => resume_unwind(panic),
            Err(_) => stopped(),
        })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(crate) fn stopped() -> Error {
    error!(Cancelled, "the work was closed before its end, or its runtime shut down")
}

/// Locks a mutex even if a thread has panicked while it held it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Blocks this thread until `work` is done. Unlike an executor's `block_on`, it may be called within any other.
pub(crate) fn park_until<T>(work: impl Future<Output = T>) -> T {
    let signal = Arc::new(Signal { thread: thread::current(), is_set: false.into() });
    let waker = Waker::from(signal.clone());
    let mut work = pin!(work);
    loop {
        if let Poll::Ready(outcome) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return outcome;
        }
        while !signal.is_set.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}

/// Each wait has a flag of its own, since an inner wait takes the `unpark` that was meant for an outer one.
struct Signal {
    thread: Thread,
    is_set: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_set.store(true, Ordering::Release);
        self.thread.unpark();
    }
}
