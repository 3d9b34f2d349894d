//! Work that another thread can cancel.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use arrowhouse::CancelHandle;

use crate::error::{Result, bail};

/// One call, and then the reading of its result. It can be cancelled for as long as it is held.
#[derive(Default)]
pub(crate) struct Operation {
    pub handle: CancelHandle,
    /// The earlier result that it waits for, which then has to stop too.
    pub waits_for: Mutex<Option<CancelHandle>>,
}

/// The operations of a connection or a statement.
#[derive(Default)]
pub(crate) struct Operations(Mutex<Vec<Weak<Operation>>>);

impl Operations {
    pub(crate) fn add(&self, operation: &Arc<Operation>) {
        let mut all = lock(&self.0);
        all.retain(|earlier| earlier.strong_count() > 0);
        all.push(Arc::downgrade(operation));
    }

    pub(crate) fn cancel(&self) -> Result<()> {
        let live: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        if live.is_empty() {
            bail!(InvalidState, "there is nothing to cancel");
        }
        for operation in live {
            operation.handle.cancel();
            lock(&operation.waits_for).iter().for_each(CancelHandle::cancel);
        }
        Ok(())
    }
}

/// A panic fails its own call, and leaves the object usable.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
