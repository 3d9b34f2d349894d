//! Room on the stack for a statement as large as the limits allow, on whichever thread it is planned.

use std::future::poll_fn;

/// A thread that has this much left, as those of the command and of Python have, stays on its own stack.
const NEEDED_BYTES: usize = 24 << 20;
pub(super) const NEW_BYTES: usize = 32 << 20;

pub(super) fn call_with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(NEEDED_BYTES, NEW_BYTES, work)
}

pub(super) fn with_room<F: Future>(work: F) -> impl Future<Output = F::Output> {
    with_room_for(0, work)
}

/// For work that needs `bytes` by itself.
pub(super) fn with_room_for<F: Future>(bytes: usize, work: F) -> impl Future<Output = F::Output> {
    let mut work = Box::pin(work);
    poll_fn(move |cx| stacker::maybe_grow(NEEDED_BYTES + bytes, NEW_BYTES + bytes, || work.as_mut().poll(cx)))
}
