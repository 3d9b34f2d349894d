//! Finds files, and reads them as streams of batches.

mod file;
mod files;
mod folder_columns;
pub(super) mod keys;
mod lake;
pub(crate) mod listing;
mod local;
mod merge;
mod object;
mod options;
mod pipe;
mod recognise;
#[cfg(feature = "datafusion")]
mod stored_as;
mod target;

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future, stream};
use tokio::io::AsyncRead;

#[cfg(feature = "datafusion")]
pub(crate) use self::file::Content;
pub(crate) use self::file::File;
pub(crate) use self::files::Shape;
pub use self::files::{Files, ImportSummary};
pub(crate) use self::object::Object;
pub use self::options::FileOptions;
pub(crate) use self::target::{Target, TargetColumn};
use crate::convert::{reshape, size};
use crate::error::error;
use crate::tasks::ahead::ahead;
use crate::{Error, Limits, Result};

/// The batches of files or of a pipe. The stream ends without an error only if they are whole.
#[must_use = "nothing is read until the stream is polled"]
pub struct Reader {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Reader {
    /// Reads a pipe: an Arrow stream, or Native, CSV, TSV or JSON Lines if `name` or the options say so, under any
    /// codec. Types are inferred from the first 16 MiB.
    pub async fn open(
        name: &str,
        source: impl AsyncRead + Send + Unpin + 'static,
        options: FileOptions,
    ) -> Result<Self> {
        guarded(name, pipe::open(name, source, &options), options.limits).await
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(super) fn new(schema: SchemaRef, batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self { schema, batches: batches.boxed() }
    }

    /// Decodes on a task of its own, a batch or a few megabytes ahead of the caller, as suits an insert. An empty batch
    /// comes first, so that the columns are known even without rows.
    #[doc(hidden)]
    pub fn ahead(self) -> impl Stream<Item = Result<RecordBatch>> + Send + 'static {
        stream::once(future::ok(RecordBatch::new_empty(self.schema()))).chain(ahead(self, size::of_batch))
    }
}

impl Stream for Reader {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let polled = self.batches.poll_next_unpin(cx);
        if matches!(polled, Poll::Ready(None | Some(Err(_)))) {
            self.batches = stream::empty().boxed();
        }
        polled
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// Bounds each batch, and names the file in every error.
async fn guarded(name: &str, opening: impl Future<Output = Result<Reader>>, limits: Limits) -> Result<Reader> {
    let (reader, name) = (without_panic(name, opening).await?, name.to_owned());
    let (found, schema) = (reader.schema(), reshape::schema(&reader.schema, reshape::standard_zone));
    let (to, is_standard) = (schema.clone(), schema == found);
    let standard = move |batch: RecordBatch| if is_standard { Ok(batch) } else { reshape::batch(&batch, &found, &to) };
    let batches = size::bounded(reader.batches, limits).map(move |batch| batch.and_then(&standard));
    let batches = AssertUnwindSafe(batches).catch_unwind().map(move |batch| panic_as_error(batch, &name));
    Ok(Reader::new(schema, batches.try_filter(|batch| future::ready(batch.num_rows() > 0))))
}

async fn without_panic<T>(name: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    panic_as_error(AssertUnwindSafe(work).catch_unwind().await, name)
}

/// Arrow's and Parquet's decoders panic on some damage.
fn panic_as_error<T>(outcome: std::thread::Result<Result<T>>, name: &str) -> Result<T> {
    outcome.unwrap_or_else(|_| Err(damaged("its parts contradict each other"))).map_err(|error| error.context(name))
}

pub(super) fn damaged(cause: impl Display) -> Error {
    error!(Malformed, "the data is damaged: {cause}")
}
