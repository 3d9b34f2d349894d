//! Work on the runtime, which Python waits for, awaits or stops.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arrowhouse::CancelHandle;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tokio::task::{AbortHandle, spawn_blocking};

use crate::error::{Result, usage};
use crate::process::{Owned, runtime};

/// The runtime's threads never take the GIL, so a value becomes Python's only when it is asked for.
type Outcome = Result<Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>>;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct State {
    is_done: bool,
    outcome: Option<Outcome>,
    callback: Option<Py<PyAny>>,
}

struct Running {
    shared: Arc<(Mutex<State>, Condvar)>,
    abort: AbortHandle,
    cancel: Option<CancelHandle>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

/// Dropping it stops the work.
#[pyclass(frozen, generic, module = "arrowhouse._native")]
pub struct Task(Owned<Running>);

impl Task {
    pub fn spawn<T>(py: Python<'_>, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self>
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        Self::spawn_tidy(py, None, work)
    }

    /// For work that cleans up after itself when `cancel` stops it.
    pub fn spawn_tidy<T>(
        py: Python<'_>,
        cancel: Option<CancelHandle>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Self>
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        let (runtime, shared) = (runtime(py)?, Arc::<(Mutex<State>, Condvar)>::default());
        let work = runtime.spawn(Box::pin(work));
        let running = Running { shared: shared.clone(), abort: work.abort_handle(), cancel };
        runtime.spawn(async move {
            let outcome = work.await.unwrap_or_else(|error| Err(error.into()));
            let outcome: Outcome = outcome.map(|value| Box::new(|py: Python<'_>| value.into_py_any(py)) as _);
            let earlier = State { is_done: true, outcome: Some(outcome), callback: None };
            let earlier = std::mem::replace(&mut *lock(&shared.0), earlier);
            shared.1.notify_all();
            if let Some(callback) = earlier.callback {
                spawn_blocking(move || Python::try_attach(|py| drop(callback.into_bound(py).call0())));
            }
        });
        Ok(Self(Owned::new(running)))
    }

    /// Whether the work has ended within `patience`. The GIL is free meanwhile.
    pub fn ends_within(&self, py: Python<'_>, patience: Duration) -> Result<bool> {
        let (state, signal) = &*self.0.get()?.shared;
        Ok(py.detach(|| {
            let waited = signal.wait_timeout_while(lock(state), patience, |state| !state.is_done);
            waited.unwrap_or_else(PoisonError::into_inner).0.is_done
        }))
    }
}

#[pymethods]
impl Task {
    fn wait(&self, py: Python<'_>, seconds: f64) -> Result<bool> {
        self.ends_within(py, Duration::from_secs_f64(seconds))
    }

    fn when_done(&self, py: Python<'_>, callback: Py<PyAny>) -> Result<()> {
        let mut state = lock(&self.0.get()?.shared.0);
        if state.is_done {
            drop(state);
            callback.call0(py)?;
        } else {
            state.callback = Some(callback);
        }
        Ok(())
    }

    pub fn result(&self, py: Python<'_>) -> Result<Py<PyAny>> {
        let outcome = lock(&self.0.get()?.shared.0).outcome.take();
        Ok(outcome.ok_or_else(|| usage("the task has no result"))??(py)?)
    }

    /// Asks the work to stop, and leaves it time to clean up.
    fn cancel(&self) -> Result<()> {
        let running = self.0.get()?;
        running.cancel.as_ref().map_or_else(|| running.abort.abort(), CancelHandle::cancel);
        Ok(())
    }

    /// Whether the work has come too far to be stopped.
    fn is_too_late(&self) -> Result<bool> {
        Ok(self.0.get()?.cancel.as_ref().is_some_and(CancelHandle::is_too_late))
    }

    /// Stops it at once, and lets go of a result that nobody will take.
    fn abort(&self) -> Result<()> {
        let running = self.0.get()?;
        running.abort.abort();
        let outcome = lock(&running.shared.0).outcome.take();
        drop(outcome);
        Ok(())
    }
}
