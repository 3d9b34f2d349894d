//! Waiting for async work from any thread.

use std::cell::Cell;

use tokio::runtime::{Builder, Runtime};
use tokio::task::{block_in_place, unconstrained};

use crate::tasks::park_until;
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
