//! Reads Parquet, Arrow and Native files as streams of batches.

mod files;
mod folder_columns;
mod ipc;
pub(crate) mod listing;
mod native;
mod object;
mod parquet;
mod parquet_bytes;

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future, stream};
use tokio::io::AsyncRead;

pub(crate) use self::files::File;
pub use self::files::Files;
pub(crate) use self::object::Object;
use super::Format;
use crate::error::{bail, error};
use crate::{Error, Limits, ReadOptions, Result, StringLayout};

/// The batches of files or of a pipe. The stream ends without an error only if they are whole.
#[must_use = "nothing is read until the stream is polled"]
pub struct Reader {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Reader {
    /// Reads an Arrow IPC stream, which must close with its end-of-stream marker. Errors begin with `name`.
    pub async fn arrow_stream(name: &str, source: impl AsyncRead + Send + Unpin + 'static) -> Result<Self> {
        guarded(name, ipc::open_stream(source, Limits::default())).await
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn new(schema: SchemaRef, batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self { schema, batches: batches.boxed() }
    }

    /// Decodes each batch on a task of its own while the caller works on the one before, as suits an insert. An empty
    /// batch comes first, so that the columns are known even without rows.
    pub fn ahead(self) -> impl Stream<Item = Result<RecordBatch>> + Send + 'static {
        let fetch = |mut reader: Self| {
            let mut task = tokio::task::JoinSet::new();
            task.spawn(async move { (reader.next().await, reader) });
            task
        };
        let empty = RecordBatch::new_empty(self.schema());
        let rest = stream::try_unfold(fetch(self), move |mut task| async move {
            let Some(Ok((batch, reader))) = task.join_next().await else { bail!(Cancelled, "reading was stopped") };
            Ok(batch.transpose()?.map(|batch| (batch, fetch(reader))))
        });
        stream::once(future::ok(empty)).chain(rest)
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

async fn open(object: &Object, format: Format, options: &ReadOptions, limits: Limits) -> Result<Reader> {
    let opening = async {
        match format {
            Format::Parquet => parquet::open(object, options.strings_of("") == StringLayout::Binary).await,
            Format::ArrowFile => ipc::open_file(object, limits).await,
            Format::ArrowStream => ipc::open_stream(object.sequential(), limits).await,
            _ => native::open(object, format, options, limits).await,
        }
    };
    guarded(&object.name, opening).await
}

/// Names the file in every error. Arrow's and Parquet's decoders panic on some damage, which becomes an error too.
async fn guarded(name: &str, opening: impl Future<Output = Result<Reader>>) -> Result<Reader> {
    fn settle<T>(outcome: std::thread::Result<Result<T>>, name: &str) -> Result<T> {
        outcome.unwrap_or_else(|_| Err(damaged("its parts contradict each other"))).map_err(|error| error.context(name))
    }
    let (reader, name) = (settle(AssertUnwindSafe(opening).catch_unwind().await, name)?, name.to_owned());
    let batches = AssertUnwindSafe(reader.batches).catch_unwind().map(move |batch| settle(batch, &name));
    Ok(Reader::new(reader.schema, batches.try_filter(|batch| future::ready(batch.num_rows() > 0))))
}

/// The first bytes tell the format, since `.arrow` is used for streams too. Native has no mark and needs its name.
async fn format_of(object: &Object) -> Result<Format> {
    let named = Format::of_path(&object.name);
    let start = object.range(0..object.size().min(6)).await?;
    Ok(match (&start[..], named) {
        (_, Some(Format::Csv | Format::JsonLines)) => return Err(text_file(object, named)),
        ([0x28, 0xb5, 0x2f, 0xfd, ..], Some(format)) if format.is_native() => Format::NativeZstd,
        ([0x04, 0x22, 0x4d, 0x18, ..], Some(format)) if format.is_native() => Format::NativeLz4,
        (_, Some(format)) if format.is_native() => Format::Native,
        ([b'P', b'A', b'R', b'1', ..], _) => Format::Parquet,
        (b"ARROW1", _) => Format::ArrowFile,
        (start, _) if start.starts_with(&ipc::CONTINUATION) => Format::ArrowStream,
        ([], _) => bail!(Malformed, "the file is empty"),
        (_, Some(_)) => return Err(damaged("it does not begin as a Parquet or Arrow file does")),
        (_, None) => return Err(text_file(object, text_format(&object.name))),
    })
}

/// The format of a text file under a name that we never write, such as `a.tsv` or `a.csv.gz`.
fn text_format(name: &str) -> Option<Format> {
    let is_tsv = |name: &Path| name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tsv"));
    let (name, unpacked) = (Path::new(name), Path::new(name).with_extension(""));
    if is_tsv(name) || is_tsv(&unpacked) { Some(Format::Csv) } else { Format::of_path(unpacked) }
}

fn text_file(object: &Object, format: Option<Format>) -> Error {
    let kind = match format {
        Some(Format::Csv) => "CSV",
        Some(Format::JsonLines) => "JSON",
        _ => {
            return error!(
                Unsupported,
                "this is not Parquet or Arrow, and a Native file's name ends in .native, .native.zst or .native.lz4; \
                 `arrowhouse sql` loads CSV and JSON with CREATE EXTERNAL TABLE"
            );
        }
    };
    error!(
        Unsupported,
        "{kind} has no types, so load it through SQL: arrowhouse sql \"CREATE EXTERNAL TABLE input STORED AS {kind} \
         LOCATION '{}'; INSERT INTO your_table SELECT * FROM input\"",
        object.name.replace('\'', "''")
    )
}

fn damaged(cause: impl Display) -> Error {
    error!(Malformed, "the data is damaged: {cause}")
}
