//! Running a stream on a task of its own, ahead of its reader.

use std::pin::pin;
use std::sync::Arc;

use futures::{Stream, TryStreamExt, stream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::Result;
use crate::error::bail;

const ITEMS_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 8 << 20;

/// It is ahead by one item or a few megabytes. Dropping it ends the task, and a panic there goes on in the reader.
pub(crate) fn ahead<T: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
    bytes_of: fn(&T) -> usize,
) -> impl Stream<Item = Result<T>> + Send + 'static {
    let (sender, receiver) = mpsc::channel(ITEMS_AHEAD);
    let (room, mut task) = (Arc::new(Semaphore::new(BYTES_AHEAD)), JoinSet::new());
    task.spawn(async move {
        // An item is taken to be as large as the one before.
        let (mut items, mut bytes) = (pin!(items), Some(BYTES_AHEAD));
        while let Some(expected) = bytes {
            let room = room.clone().acquire_many_owned(expected.min(BYTES_AHEAD) as u32).await;
            let next = items.try_next().await;
            bytes = next.as_ref().ok().and_then(Option::as_ref).map(bytes_of);
            if sender.send((next, room)).await.is_err() {
                break;
            }
        }
    });
    stream::try_unfold((receiver, task), |(mut receiver, mut task)| async move {
        if let Some((next, _room)) = receiver.recv().await {
            return Ok(next?.map(|item| (item, (receiver, task))));
        }
        match task.join_next().await.and_then(|outcome| outcome.err()?.try_into_panic().ok()) {
            Some(panic) => std::panic::resume_unwind(panic),
            None => bail!(Cancelled, "reading was stopped"),
        }
    })
}
