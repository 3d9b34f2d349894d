//! What belongs to one process, and so must not be used after a `fork`.

use std::mem::ManuallyDrop;
use std::process;
use std::sync::Mutex;

use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::error::{Result, usage};
use crate::task::{Task, lock};

/// DataFusion recurses once for each level of a plan.
const STACK_BYTES: usize = 32 << 20;

/// Only a thread that holds the GIL takes this lock, so no `fork` finds it taken.
static RUNTIME: Mutex<Option<Owned<&Runtime>>> = Mutex::new(None);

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

/// Ends when the loads that were given up have removed their staging tables.
#[pyfunction]
pub fn clean_up(py: Python<'_>) -> Result<Option<Task>> {
    let work = async {
        arrowhouse::wait_for_clean_up().await;
        Ok(())
    };
    started(py).map(|_| Task::spawn(py, work)).transpose()
}
