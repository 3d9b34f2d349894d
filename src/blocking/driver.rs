//! Waiting for async work from any thread.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use tokio::runtime::{Builder, Runtime};
use tokio::task::{block_in_place, unconstrained};

use crate::{Error, ErrorKind, Result};

thread_local! {
    static IS_DRIVING: Cell<bool> = const { Cell::new(false) };
}

/// A runtime that can be waited on and dropped anywhere: in async code, and inside another of its own waits. Tokio's
/// `block_on` and `Drop` would panic there.
#[derive(Debug)]
pub(super) struct Driver(Option<Runtime>);

impl Driver {
    pub(super) fn new() -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("arrowhouse").on_thread_start(|| IS_DRIVING.set(true)).enable_all();
        Ok(Self(Some(builder.build().map_err(|cause| Error::wrap(ErrorKind::Connection, cause))?)))
    }

    pub(super) fn runtime(&self) -> &Runtime {
        self.0.as_ref().expect("a driver has its runtime until it is dropped")
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        let wait = || {
            let _inside = self.runtime().enter();
            park_until(unconstrained(work))
        };
        // The one thread that watches the sockets has to hand them to another first.
        if IS_DRIVING.get() { block_in_place(wait) } else { wait() }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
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

fn park_until<T>(work: impl Future<Output = T>) -> T {
    let signal = Arc::new(Signal { thread: thread::current(), is_set: false.into() });
    let (waker, mut work) = (Waker::from(signal.clone()), pin!(work));
    loop {
        if let Poll::Ready(outcome) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return outcome;
        }
        while !signal.is_set.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}
