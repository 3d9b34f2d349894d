//! What belongs to one process, and so must not be used after a `fork`.

use std::mem::ManuallyDrop;
use std::process;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::error::{Result, usage};
use crate::task::{Task, lock};

/// DataFusion recurses once for each level of a plan.
const STACK_BYTES: usize = 32 << 20;

/// Only a thread that holds the GIL takes this lock, so no `fork` finds it taken.
static RUNTIME: Mutex<Option<Owned<&Runtime>>> = Mutex::new(None);

/// Each reader of another library's stream holds a clone. It is locked as `RUNTIME` is.
static READERS: Mutex<Option<Owned<Arc<()>>>> = Mutex::new(None);

/// A value that a child process neither uses nor drops. Closing a connection there would cancel the parent's query.
pub struct Owned<T> {
    value: ManuallyDrop<T>,
    process: u32,
}

impl<T> Owned<T> {
    pub fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), process: process::id() }
    }

    pub fn get(&self) -> Result<&T> {
        match self.process == process::id() {
            true => Ok(&self.value),
            false => Err(usage("a session or a result cannot be used after a fork; open a new one in this process")),
        }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.process == process::id() {
            // SAFETY: nothing uses the value after this.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

fn started(_: Python<'_>) -> Option<&'static Runtime> {
    lock(&RUNTIME).as_ref()?.get().ok().copied()
}

/// This process's runtime. A child starts its own, since it has none of the parent's threads.
pub fn runtime(py: Python<'_>) -> Result<&'static Runtime> {
    if let Some(runtime) = started(py) {
        return Ok(runtime);
    }
    let runtime =
        Builder::new_multi_thread().thread_name("arrowhouse").thread_stack_size(STACK_BYTES).enable_all().build()?;
    let runtime = &*Box::leak(Box::new(runtime));
    *lock(&RUNTIME) = Some(Owned::new(runtime));
    Ok(runtime)
}

/// To be held while a thread of ours may be in Python code, which aborts the process once Python shuts down.
pub fn reader_token(_: Python<'_>) -> Arc<()> {
    let mut readers = lock(&READERS);
    let token = readers.as_ref().and_then(|token| token.get().ok()).cloned().unwrap_or_default();
    *readers = Some(Owned::new(token.clone()));
    token
}

/// Ends when the loads that were given up have removed their staging tables, and their sources have returned.
#[pyfunction]
pub fn clean_up(py: Python<'_>) -> Result<Option<Task>> {
    let token = reader_token(py);
    let work = async move {
        arrowhouse::wait_for_clean_up().await;
        // One is this, and one is in `READERS`.
        while Arc::strong_count(&token) > 2 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    };
    started(py).map(|_| Task::spawn(py, work)).transpose()
}
