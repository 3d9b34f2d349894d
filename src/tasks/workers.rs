//! The threads on which one writer encodes. They start with its first large batch, and end when it is dropped.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::error::error;
use crate::{Error, Result};

const MOST_CORES: usize = 8;
/// Less than this is encoded sooner than another thread wakes.
const WORTH_A_THREAD: usize = 64 << 10;

/// How many cores one file is given.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    MOST_CORES.min(*CORES)
}

pub(crate) fn panicked() -> Error {
    error!(Unsupported, "the format's encoder panicked on this result")
}

type Job = Box<dyn FnOnce() + Send>;

/// Without threads, the caller does each job at once.
#[derive(Default)]
pub(crate) struct Crew(Option<Sender<Job>>);

/// The outcome of a job.
pub(crate) struct Receipt<T>(Receiver<Result<T>>);

impl<T> Receipt<T> {
    pub(crate) fn wait(self) -> Result<T> {
        self.0.recv().map_err(|_| panicked())?
    }
}

/// A state whose jobs run one after another, in their order.
pub(crate) struct Lane<S>(Arc<Mutex<Turns<S>>>);

type Turn<S> = Box<dyn FnOnce(&mut S) + Send>;

struct Turns<S> {
    /// Gone while a thread takes the turns.
    state: Option<S>,
    waiting: VecDeque<Turn<S>>,
}

impl<S> Lane<S> {
    pub(crate) fn new(state: S) -> Self {
        Self(Arc::new(Mutex::new(Turns { state: Some(state), waiting: VecDeque::new() })))
    }
}

impl Crew {
    /// Starts the threads, if a batch of this size is worth it.
    pub(crate) fn expect(&mut self, bytes: usize) {
        if self.0.is_some() || bytes < WORTH_A_THREAD || cores() == 1 {
            return;
        }
        let (jobs, queue) = mpsc::channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        let start = |_: &usize| {
            let queue = queue.clone();
            let work = move || std::iter::from_fn(|| lock(&queue).recv().ok()).for_each(|job| job());
            thread::Builder::new().name("arrowhouse-encode".into()).spawn(work).is_ok()
        };
        self.0 = ((0..cores()).filter(start).count() > 0).then_some(jobs);
    }

    pub(crate) fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Receipt<T> {
        let (done, outcome) = mpsc::sync_channel(1);
        self.start(Box::new(move || drop(done.send(without_panic(work)))));
        Receipt(outcome)
    }

    pub(crate) fn run_in<S: Send + 'static, T: Send + 'static>(
        &self,
        lane: &Lane<S>,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
    ) -> Receipt<T> {
        let ((done, outcome), turns) = (mpsc::sync_channel(1), lane.0.clone());
        let idle = {
            let mut turns = lock(&turns);
            turns.waiting.push_back(Box::new(move |state| drop(done.send(without_panic(|| work(state))))));
            turns.state.take()
        };
        if let Some(state) = idle {
            self.start(Box::new(move || take_turns(&turns, state)));
        }
        Receipt(outcome)
    }

    fn start(&self, job: Job) {
        match &self.0 {
            Some(jobs) => drop(jobs.send(job)),
            None => job(),
        }
    }
}

fn take_turns<S>(turns: &Mutex<Turns<S>>, mut state: S) {
    loop {
        let mut turns = lock(turns);
        let Some(turn) = turns.waiting.pop_front() else {
            turns.state = Some(state);
            return;
        };
        drop(turns);
        turn(&mut state);
    }
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| panicked())?
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_keeps_its_order_and_outlives_a_panic() {
        for bytes in [0, WORTH_A_THREAD] {
            let (mut crew, lanes) = (Crew::default(), [(); 3].map(|()| Lane::new(0)));
            crew.expect(bytes);
            let failure = crew.run_in(&lanes[0], |_| -> Result<()> { panic!("on purpose") });
            let count = |job: usize| crew.run_in(&lanes[job % 3], |count| Ok(std::mem::replace(count, *count + 1)));
            let receipts: Vec<_> = (0..3000).map(count).collect();
            assert!(failure.wait().is_err());
            assert!(receipts.into_iter().enumerate().all(|(job, receipt)| receipt.wait().unwrap() == job / 3));
        }
    }
}
