//! Streams batches into files that appear whole or not at all.

mod cutter;
mod staged;
mod upload;
mod worker;

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, TryStreamExt, future};

use self::cutter::{Cutter, Piece};
use self::staged::Staged;
use self::worker::Worker;
use super::codec::Codec;
use super::format::split_extension;
use super::location::Place;
use super::{Format, Location};
use crate::error::bail;
use crate::{BoxError, Error, ErrorKind, Query, Result};

/// Writes a stream of batches to a file, or to several, in constant memory.
///
/// Nothing appears until the stream has ended without an error, so an export that fails or is dropped leaves earlier
/// files as they were.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
/// let export = arrowhouse::store::Export::to("s3://lake/events.parquet").file_bytes(256 << 20);
/// let summary = export.query(client.query("SELECT * FROM events")).await?;
/// println!("{} rows in {} files", summary.rows, summary.files.len());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "an export runs only through query or stream"]
pub struct Export {
    location: Location,
    format: Option<Format>,
    file_bytes: Option<u64>,
}

/// What an export wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportSummary {
    /// The rows in all files.
    pub rows: u64,
    /// The size of all files.
    pub bytes: u64,
    /// Their paths or URLs, in the order of the rows.
    pub files: Vec<String>,
}

impl Query {
    /// Writes the result to a file, in the format of its extension. [`Export`] has more choices.
    pub async fn export(self, location: impl Into<Location>) -> Result<ExportSummary> {
        Export::to(location).query(self).await
    }
}

impl Export {
    /// Begins an export. Missing local folders are created.
    pub fn to(location: impl Into<Location>) -> Self {
        Self { location: location.into(), format: None, file_bytes: None }
    }

    /// Sets the format, which is otherwise that of the extension.
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Splits the output into files of about this size: `a.parquet` becomes `a-00001.parquet`, `a-00002.parquet` and so
    /// on. Files with the numbers that follow, left by a longer export, are removed.
    pub fn file_bytes(mut self, bytes: u64) -> Self {
        self.file_bytes = Some(bytes);
        self
    }

    /// Fails now if the location or the format can never work, which spares running a query first.
    pub fn check(&self) -> Result<()> {
        self.location.resolve().and(self.chosen_format()).map(drop)
    }

    /// Runs a query and writes its result.
    pub async fn query(self, query: Query) -> Result<ExportSummary> {
        self.check()?;
        let batches = query.stream().await?;
        self.stream(batches.schema(), batches).await
    }

    /// Writes batches that all have `schema`.
    pub async fn stream<E: Into<BoxError>>(
        self,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<ExportSummary> {
        let base = self.location.resolve()?;
        let cutter = Cutter::new(self.chosen_format()?, schema, self.file_bytes);
        let (is_numbered, worker) = (self.file_bytes.is_some(), Worker::start()?);
        let mut drafts =
            Drafts { worker, base, is_numbered, files: Vec::new(), is_open: false, summary: Default::default() };
        let batches = batches.map_err(|error| Error::wrap(ErrorKind::Source, error));
        let outcome = match drafts.fill(cutter, batches).await {
            Ok(()) => drafts.publish().await,
            failure => failure,
        };
        future::join_all(drafts.files.into_iter().map(Staged::discard)).await;
        outcome.map(|()| drafts.summary)
    }

    fn chosen_format(&self) -> Result<(Format, Codec)> {
        let (location, name) = (&self.location, self.location.text().to_string_lossy());
        let named = split_extension(&name).map(|(_, format, _)| format);
        match self.format.or(named).map(|format| (format.layers(), Codec::split(&name).1)) {
            Some(((Format::Null, _), _)) => bail!(Usage, "{location}: the format `null` writes no file"),
            Some(((format, Codec::None), codec)) if codec != Codec::None => {
                if !codec.is_written() || !(format.is_untyped() || format == Format::Native) {
                    bail!(
                        Usage,
                        "{location}: only text and Native files are compressed as a whole, as .gz, .zst, .lz4, .bz2 or .xz"
                    );
                }
                Ok((format, codec))
            }
            Some((layers, _)) => Ok(layers),
            None => bail!(
                Usage,
                "{location}: the extension names no format; use .parquet, .arrow, .arrows, .native, .csv, .tsv or .jsonl, \
                 or name the format"
            ),
        }
    }
}

/// The files of one export, until they are published together.
struct Drafts {
    worker: Worker,
    base: Place,
    is_numbered: bool,
    files: Vec<Staged>,
    /// Whether the last file takes more bytes.
    is_open: bool,
    summary: ExportSummary,
}

impl Drafts {
    async fn fill(&mut self, mut cutter: Cutter, batches: impl Stream<Item = Result<RecordBatch>>) -> Result<()> {
        let mut batches = pin!(batches.try_filter(|batch| future::ready(batch.num_rows() > 0)));
        let mut next = batches.try_next().await?;
        while let Some(batch) = next {
            self.summary.rows += batch.num_rows() as u64;
            (cutter, next) = future::try_join(self.add_batch(cutter, batch), batches.try_next()).await?;
        }
        match self.worker.run(move || cutter.finish()).await? {
            Some(piece) => self.add(piece).await.map(drop),
            None => Ok(()),
        }
    }

    async fn add_batch(&mut self, mut cutter: Cutter, batch: RecordBatch) -> Result<Cutter> {
        let mut rest = Some(batch);
        while let Some(batch) = rest {
            let piece;
            (piece, cutter) = self.worker.run(move || Ok((cutter.write(batch)?, cutter))).await?;
            rest = self.add(piece).await?;
        }
        Ok(cutter)
    }

    async fn add(&mut self, piece: Piece) -> Result<Option<RecordBatch>> {
        if !self.is_open {
            let (name, place) = self.file(self.files.len() + 1);
            self.files.push(Staged::create(&place).await.map_err(|error| error.context(&name))?);
            self.summary.files.push(name);
        }
        let last = self.files.len() - 1;
        let (file, name) = (&mut self.files[last], &self.summary.files[last]);
        (self.is_open, self.summary.bytes) = (!piece.ends_file, self.summary.bytes + piece.bytes.len() as u64);
        file.write(piece.bytes).await.map_err(|error| error.context(name))?;
        if piece.ends_file {
            file.close().await.map_err(|error| error.context(name))?;
        }
        Ok(piece.rest)
    }

    async fn publish(&mut self) -> Result<()> {
        let count = self.files.len();
        self.files.reverse();
        while let Some(file) = self.files.pop() {
            let done = count - self.files.len() - 1;
            file.publish().await.map_err(|error| match (error.context(&self.summary.files[done]), done) {
                (error, 0) => error,
                (error, _) => {
                    error.with_possible_effect(&format!("only the first {done} of {count} files are in place"))
                }
            })?;
        }
        for number in (count + 1..).take_while(|_| self.is_numbered) {
            let (name, place) = self.file(number);
            let stale = |error: Error| error.context(name).with_possible_effect("this file is from an earlier export");
            if !staged::remove(&place).await.map_err(stale)? {
                break;
            }
        }
        Ok(())
    }

    /// The name and the place of a file, counted from 1.
    fn file(&self, number: usize) -> (String, Place) {
        let numbered = |name: &str| {
            let (stem, extension) = name.split_at(split_extension(name).map_or(name.len(), |(stem, ..)| stem));
            if self.is_numbered { format!("{stem}-{number:05}{extension}") } else { name.to_owned() }
        };
        match &self.base {
            Place::Local(path) if !self.is_numbered => (path.display().to_string(), Place::Local(path.clone())),
            Place::Local(path) => {
                let name = numbered(&path.to_string_lossy());
                (name.clone(), Place::Local(name.into()))
            }
            Place::Remote { bucket, key } => {
                let key = numbered(key);
                (format!("{}/{key}", bucket.url), Place::Remote { bucket: bucket.clone(), key })
            }
        }
    }
}
