//! A result on its way to Python.
//!
//! A task on the runtime owns the query and stays up to two batches ahead of the reader. It ends when the reader is gone.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use arrowhouse::Ahead;
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::datatypes::SchemaRef;
use arrowhouse::frames::{Adapter, Audience};
use futures::stream::{self, BoxStream, Fuse};
use futures::{StreamExt, TryStreamExt};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::capsule::{self, Batches};
use crate::error::{Failure, Result, timed_out, usage};
use crate::process::Owned;
use crate::summary::Summary;
use crate::task::{Task, lock};

const BATCHES_AHEAD: usize = 2;

/// The batches of a result, which end without an error only if it is whole.
pub struct Source {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

/// The compiler cannot show that a future is `Send` if it is generic over a `BoxStream` itself.
impl futures::Stream for Source {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(cx)
    }
}

impl Source {
    pub async fn collect(self) -> Result<Batches> {
        Ok(Batches::new(self.schema, self.batches.try_collect().await?))
    }

    /// The batches and then one without rows, which names the columns even if there is no other.
    pub fn never_empty(self) -> BoxStream<'static, Result<RecordBatch>> {
        self.batches.chain(stream::iter([Ok(RecordBatch::new_empty(self.schema))])).boxed()
    }
}

/// Stops a query at the end of its call's timeout, whether or not anybody is reading.
struct Timer {
    /// Dropping it stops the timer.
    _task: Task,
    due: Instant,
    message: String,
}

struct Inner {
    unread: Mutex<Option<Ahead<RecordBatch, Failure>>>,
    task: AbortHandle,
    timer: Mutex<Option<Timer>>,
    summary: Arc<Mutex<arrowhouse::Summary>>,
}

#[pyclass(frozen, module = "arrowhouse._native")]
pub struct Stream {
    schema: SchemaRef,
    inner: Owned<Inner>,
}

impl Stream {
    /// Call it on the runtime.
    pub fn start<S, E>(
        schema: SchemaRef,
        mut batches: S,
        summary_of: impl Fn(&S) -> arrowhouse::Summary + Send + 'static,
    ) -> Self
    where
        S: futures::Stream<Item = Result<RecordBatch, E>> + Unpin + Send + 'static,
        E: Into<Failure>,
    {
        let summary = Arc::new(Mutex::new(summary_of(&batches)));
        let latest = summary.clone();
        let reporting = stream::poll_fn(move |cx| {
            let next = ready!(batches.poll_next_unpin(cx));
            *lock(&latest) = summary_of(&batches);
            Poll::Ready(next.map(|batch| batch.map_err(Into::<Failure>::into)))
        });
        let ahead = Ahead::new(BATCHES_AHEAD, reporting);
        let task = ahead.abort_handle();
        let unread = Mutex::new(Some(ahead));
        Self { schema, inner: Owned::new(Inner { unread, task, timer: Mutex::default(), summary }) }
    }

    /// The batches, for the one reader that a result has.
    pub fn take(&self, audience: Audience) -> Result<Source> {
        let unread = lock(&self.inner.get()?.unread).take();
        let unread = unread.ok_or_else(|| usage("this result has been read or closed; run its query again"))?;
        let adapter = Adapter::new(self.schema.clone(), audience);
        let timer = lock(&self.inner.get()?.timer).take();
        let unread = unread.map_err(move |error| match &timer {
            Some(timer) if error.is_cancelled() && timer.due <= Instant::now() => timed_out(&timer.message),
            _ => error,
        });
        Ok(Source { schema: adapter.schema(), batches: unread.map(move |batch| Ok(adapter.adapt(&batch?)?)).boxed() })
    }
}

pub fn audience(name: &str) -> Result<Audience> {
    match name {
        "any" => Ok(Audience::Any),
        "arrow" => Ok(Audience::Arrow),
        "pandas" => Ok(Audience::Pandas),
        "polars" => Ok(Audience::Polars),
        _ => Err(usage("no such reader")),
    }
}

#[pymethods]
impl Stream {
    /// No rows, in the types of an audience.
    fn empty(&self, reader: &str) -> Result<Batches> {
        Ok(Batches::new(Adapter::new(self.schema.clone(), audience(reader)?).schema(), Vec::new()))
    }

    /// The columns whose type an audience gets changed.
    fn adapted_columns(&self, reader: &str) -> Result<Vec<String>> {
        let adapted = Adapter::new(self.schema.clone(), audience(reader)?).schema();
        let pairs = self.schema.fields().iter().zip(adapted.fields());
        Ok(pairs.filter(|(from, to)| from != to).map(|(from, _)| from.name().clone()).collect())
    }

    fn collect(&self, py: Python<'_>, reader: &str) -> Result<Task> {
        Task::spawn(py, self.take(audience(reader)?)?.collect())
    }

    /// Reads to the end, and keeps nothing.
    fn drain(&self, py: Python<'_>) -> Result<Task> {
        Task::spawn(py, self.take(Audience::Arrow)?.batches.try_for_each(async |_| Ok(())))
    }

    fn cursor(&self, reader: &str) -> Result<Cursor> {
        Ok(Cursor::new(self.take(audience(reader)?)?))
    }

    fn capsule<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyCapsule>> {
        let source = self.take(Audience::Any)?;
        capsule::of_cursor(py, source.schema.clone(), Cursor::new(source))
    }

    /// Its reader then gets a timeout with this message.
    fn stop_after(&self, py: Python<'_>, seconds: f64, message: String) -> Result<()> {
        let (inner, patience) = (self.inner.get()?, Duration::try_from_secs_f64(seconds.max(0.0)));
        let Some(due) = patience.ok().and_then(|patience| Instant::now().checked_add(patience)) else { return Ok(()) };
        let query = inner.task.clone();
        let task = Task::spawn(py, async move {
            tokio::time::sleep_until(due).await;
            query.abort();
            Ok(())
        })?;
        *lock(&inner.timer) = Some(Timer { _task: task, due, message });
        Ok(())
    }

    fn summary(&self) -> Result<Summary> {
        Ok(lock(&self.inner.get()?.summary).clone().into())
    }

    fn close(&self) {
        if let Ok(inner) = self.inner.get() {
            inner.task.abort();
            lock(&inner.unread).take();
        }
    }
}

/// Reads a result a batch at a time.
#[pyclass(frozen, module = "arrowhouse._native")]
pub struct Cursor(Owned<Arc<tokio::sync::Mutex<Option<Fuse<Source>>>>>);

impl Cursor {
    fn new(source: Source) -> Self {
        Self(Owned::new(Arc::new(Some(source.fuse()).into())))
    }
}

#[pymethods]
impl Cursor {
    /// A task that fails or is stopped takes the batches with it, so that no later one sees a false end.
    pub fn next(&self, py: Python<'_>) -> Result<Task> {
        let slot = self.0.get()?.clone();
        Task::spawn(py, async move {
            let mut slot = slot.lock().await;
            let mut batches = slot.take().ok_or_else(|| usage("this result has broken off"))?;
            let batch = batches.try_next().await?;
            *slot = Some(batches);
            Ok(batch.map(|batch| Batches::new(batch.schema(), vec![batch])))
        })
    }
}
