//! Threads for the work of a CPU.
//!
//! On the runtime's blocking pool a long job's steps would move between threads, and the allocator would keep their
//! freed memory for each.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::task::{Context, Poll, ready};
use std::thread;

use futures::FutureExt;
use futures::channel::oneshot;

use super::{lock, park_until, stopped};
use crate::{Error, ErrorKind, Result};

const MOST_CORES: usize = 8;
/// Less than this is encoded sooner than another thread wakes.
const WORTH_A_THREAD: usize = 64 << 10;

/// How many cores one file is given.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    MOST_CORES.min(*CORES)
}

type Job = Box<dyn FnOnce() + Send>;

/// Its threads end when the last clone is dropped. The default has none, and its caller does each job at once.
#[derive(Clone, Default)]
pub(crate) struct Workers(Option<mpsc::Sender<Job>>);

impl Workers {
    pub(crate) fn start(threads: usize) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            let queue = queue.clone();
            let work = move || std::iter::from_fn(|| lock(&queue).recv().ok()).for_each(|job| job());
            let thread = thread::Builder::new().name("arrowhouse-work".into());
            thread.spawn(work).map_err(|cause| Error::wrap(ErrorKind::Storage, cause))?;
        }
        Ok(Self(Some(jobs)))
    }

    /// Starts a thread for each core, once a batch is large enough to gain from them.
    pub(crate) fn start_if_worth(&mut self, bytes: usize) {
        if self.0.is_none() && bytes >= WORTH_A_THREAD && cores() > 1 {
            *self = Self::start(cores()).unwrap_or_default();
        }
    }

    pub(crate) fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Outcome<T> {
        let (done, outcome) = oneshot::channel();
        self.submit(Box::new(move || report(work, done)));
        Outcome(outcome)
    }

    /// Runs `work` on the state of `serial`, after its earlier jobs.
    pub(crate) fn run_in<S: Send + 'static, T: Send + 'static>(
        &self,
        serial: &Serial<S>,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let (done, outcome) = oneshot::channel();
        let idle_state = {
            let mut queue = lock(&serial.0);
            queue.jobs.push_back(Box::new(move |state| report(|| work(state), done)));
            queue.state.take()
        };
        if let Some(state) = idle_state {
            let queue = serial.0.clone();
            self.submit(Box::new(move || work_off(&queue, state)));
        }
        Outcome(outcome)
    }

    fn submit(&self, job: Job) {
        match &self.0 {
            Some(jobs) => drop(jobs.send(job)),
            None => job(),
        }
    }
}

fn report<T>(work: impl FnOnce() -> Result<T>, done: oneshot::Sender<thread::Result<Result<T>>>) {
    if !done.is_canceled() {
        drop(done.send(catch_unwind(AssertUnwindSafe(work))));
    }
}

/// What a job gives. Dropping it skips the job, unless that has begun.
#[must_use]
pub(crate) struct Outcome<T>(oneshot::Receiver<thread::Result<Result<T>>>);

impl<T> Outcome<T> {
    pub(crate) fn wait(self) -> Result<T> {
        park_until(self)
    }
}

impl<T> Future for Outcome<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let outcome = ready!(self.0.poll_unpin(cx)).map_err(|_| stopped())?;
        Poll::Ready(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// A state whose jobs run one after another, in their order.
pub(crate) struct Serial<S>(Arc<Mutex<Queue<S>>>);

type JobOn<S> = Box<dyn FnOnce(&mut S) + Send>;

struct Queue<S> {
    /// Gone while a thread works off the jobs.
    state: Option<S>,
    jobs: VecDeque<JobOn<S>>,
}

impl<S> Serial<S> {
    pub(crate) fn new(state: S) -> Self {
        Self(Arc::new(Mutex::new(Queue { state: Some(state), jobs: VecDeque::new() })))
    }
}

fn work_off<S>(queue: &Mutex<Queue<S>>, mut state: S) {
    loop {
        let mut queue = lock(queue);
        let Some(job) = queue.jobs.pop_front() else {
            queue.state = Some(state);
            return;
        };
        drop(queue);
        job(&mut state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_jobs_keep_their_order_and_outlive_a_panic() {
        for workers in [Workers::default(), Workers::start(2).unwrap()] {
            let counts = [(); 3].map(|()| Serial::new(0));
            let failure = workers.run_in(&counts[0], |_| -> Result<()> { panic!("on purpose") });
            let count = |job: usize| workers.run_in(&counts[job % 3], |count| Ok(std::mem::replace(count, *count + 1)));
            let outcomes: Vec<_> = (0..3000).map(count).collect();
            let panic = catch_unwind(AssertUnwindSafe(|| failure.wait())).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&"on purpose"));
            assert!(outcomes.into_iter().enumerate().all(|(job, outcome)| outcome.wait().unwrap() == job / 3));
        }
    }
}
