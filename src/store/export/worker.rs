//! One thread for a stage of an export.
//!
//! On the runtime's blocking pool the work would move between threads, and the allocator would keep that stage's freed
//! memory for each.

use std::sync::mpsc::{self, Sender};
use std::thread;

use tokio::sync::oneshot;

use crate::tasks::workers::panicked;
use crate::{Error, ErrorKind, Result};

type Job = Box<dyn FnOnce() + Send>;

/// Its thread ends when the last clone is dropped.
#[derive(Clone)]
pub(super) struct Worker(Sender<Job>);

impl Worker {
    pub(super) fn start() -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let thread = thread::Builder::new().name("arrowhouse-export".into());
        thread
            .spawn(|| queue.into_iter().for_each(|job| job()))
            .map_err(|cause| Error::wrap(ErrorKind::Storage, cause))?;
        Ok(Self(jobs))
    }

    pub(super) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        // A job that cannot be sent is dropped, which ends the wait as a panic does.
        let _ = self.0.send(Box::new(|| drop(done.send(work()))));
        outcome.await.map_err(|_| panicked())?
    }
}
