//! Running a stream on a task of its own, ahead of its reader.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::AbortHandle;

use super::Task;
use crate::{Error, Result};

/// The items that a task makes, and then its failure if it has one. It has to be started within a runtime.
pub struct Ahead<T, E = Error> {
    items: Receiver<T>,
    task: Task<Result<(), E>>,
    has_ended: bool,
}

impl<T: Send + 'static, E: Send + 'static> Ahead<T, E> {
    /// Reads up to `most` of `items` before they are asked for.
    pub fn new(most: usize, items: impl Stream<Item = Result<T, E>> + Send + 'static) -> Self {
        Self::fed_by(most, |sender| async move {
            let mut items = pin!(items);
            while let Ok(room) = sender.reserve().await {
                let Some(item) = items.next().await else { break };
                room.send(item?);
            }
            Ok(())
        })
    }

    /// For a task that does more than to read a stream. Its sender has room for `most` items.
    pub(crate) fn fed_by<F>(most: usize, feed: impl FnOnce(Sender<T>) -> F) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
    {
        let (sender, items) = mpsc::channel(most);
        Self { items, task: Task(tokio::spawn(feed(sender))), has_ended: false }
    }

    /// Lets someone other than the reader stop the task. The reader then gets an error.
    pub fn abort_handle(&self) -> AbortHandle {
        self.task.0.abort_handle()
    }
}

impl<T, E: From<Error>> Stream for Ahead<T, E> {
    type Item = Result<T, E>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        if let Some(item) = ready!(self.items.poll_recv(cx)) {
            return Poll::Ready(Some(Ok(item)));
        }
        let outcome = ready!(self.task.poll_unpin(cx));
        self.has_ended = true;
        Poll::Ready(outcome.unwrap_or_else(|stopped| Err(stopped.into())).err().map(Err))
    }
}

/// Reads ahead by one item or a few megabytes.
#[cfg(feature = "store")]
pub(crate) fn ahead<T: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
    bytes_of: fn(&T) -> usize,
) -> impl Stream<Item = Result<T>> + Send + 'static {
    const ITEMS_AHEAD: usize = 16;
    const BYTES_AHEAD: usize = 8 << 20;
    let budget = std::sync::Arc::new(tokio::sync::Semaphore::new(BYTES_AHEAD));
    let charged = Ahead::<_, Error>::fed_by(ITEMS_AHEAD, |sender| async move {
        let mut items = pin!(items);
        // An item is taken to be as large as the one before.
        let mut bytes = BYTES_AHEAD;
        while let Ok(room) = sender.reserve().await {
            let charge = budget.clone().acquire_many_owned(bytes as u32).await;
            let Some(item) = items.next().await.transpose()? else { break };
            bytes = bytes_of(&item).min(BYTES_AHEAD);
            room.send((item, charge));
        }
        Ok(())
    });
    charged.map(|next| next.map(|(item, _charge)| item))
}

#[cfg(test)]
mod tests {
    use futures::stream;
    use tokio::sync::oneshot;

    use super::*;
    use crate::ErrorKind;

    #[tokio::test]
    #[should_panic(expected = "on purpose")]
    async fn a_panic_goes_on_in_the_reader() {
        Ahead::new(1, stream::repeat_with(|| -> Result<()> { panic!("on purpose") })).next().await;
    }

    #[tokio::test]
    async fn a_drop_stops_the_task_and_an_abort_is_no_clean_end() {
        let (held, released) = oneshot::channel::<()>();
        drop(Ahead::<(), Error>::fed_by(1, |_| async move {
            let _held = held;
            std::future::pending().await
        }));
        released.await.unwrap_err();

        let mut items = Ahead::new(2, stream::iter([Ok::<_, Error>(7)]).chain(stream::pending()));
        assert_eq!(items.next().await.unwrap().unwrap(), 7);
        items.abort_handle().abort();
        assert_eq!(items.next().await.unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
        assert!(items.next().await.is_none());
    }
}
