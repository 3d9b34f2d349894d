//! Streams batches into files that appear whole or not at all.

mod claim;
mod cutter;
mod drafts;
mod folder;
#[cfg(feature = "datafusion")]
mod foreign;
mod hidden;
mod lease;
mod local;
mod partitions;
mod removal;
mod series;
mod sorter;
mod spool;
mod staged;
mod upload;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, TryStreamExt};

use self::cutter::Encoding;
use self::drafts::Drafts;
pub(crate) use self::folder::{Folder, IfOccupied};
#[cfg(feature = "datafusion")]
pub(crate) use self::foreign::ForeignFiles;
use self::partitions::Partitions;
use self::series::Series;
use self::staged::Staged;
use super::codec::Codec;
use super::format::split_extension;
use super::{Format, Location, WriteOptions};
use crate::error::bail;
use crate::options::{flag, options, parse_size};
use crate::tasks::workers::Workers;
use crate::{BoxError, Error, ErrorKind, Replace, Result};

/// Writes a stream of batches to a file, or to several, in constant memory.
///
/// Nothing appears until the stream has ended without an error, so an export that fails or is dropped leaves earlier
/// files as they were. One that is killed, or stopped while it puts its files in place, is finished by its repeat.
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
    options: WriteOptions,
    partition_by: Vec<String>,
    replace: Option<Replace>,
    appends: bool,
}

/// What an export wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportSummary {
    /// The rows in all files.
    pub rows: u64,
    /// The size of all files.
    pub bytes: u64,
    /// Their paths or URLs, in the order of the rows or of the partitions.
    pub files: Vec<String>,
    /// The earlier files that it overwrote or removed.
    pub removed_files: Vec<String>,
    /// The rows in those. They are unknown if a file was not Parquet, or if the store does not show what it holds.
    pub removed_rows: Option<u64>,
}

options! { Export, |export, value, _|
    /// The format, in place of that of the extension
    "format": Text("FORMAT") => export.format(value.parse()?),
    /// Split the output into numbered files of about this size, such as 256MB or 1GiB
    "file_size": Size => export.file_bytes(parse_size(value)?),
    /// Make the output a Hive-style folder, such as day=2026-01-01/. Partitions that hold files are refused
    "partition_by": Columns => Self { partition_by: [export.partition_by, vec![value.into()]].concat(), ..export },
    /// Remove the earlier files of the `partitions` that there are rows for
    "replace": Text("WHAT") => export.replace(value.parse()?),
    /// Add files to partitions, and keep those that are there
    "append": Flag => export.append(flag(value)?),
    /// Begin CSV and TSV with the names of the columns [default: true]
    "header": Choice => Self { options: export.options.header(flag(value)?), ..export },
    /// Put ' before text in a CSV that a spreadsheet would run as a formula
    "spreadsheet_safe": Flag => Self { options: export.options.spreadsheet_safe(flag(value)?), ..export },
}

impl Export {
    /// Begins an export. Missing local folders are created.
    pub fn to(location: impl Into<Location>) -> Self {
        Self {
            location: location.into(),
            format: None,
            file_bytes: None,
            options: WriteOptions::default(),
            partition_by: Vec::new(),
            replace: None,
            appends: false,
        }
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

    /// Sets how text is written.
    pub fn options(mut self, options: WriteOptions) -> Self {
        self.options = options;
        self
    }

    /// Makes the location a Hive-style folder, with files such as `day=2026-01-01/part-00001.parquet`. These columns
    /// name the folders, and the files hold the others. The format is Parquet unless one is set or named.
    ///
    /// A partition that holds files already is refused, without [`replace`](Self::replace) or [`append`](Self::append).
    /// Rows wait in a temporary file until the last has come: in the folder if that is local, and else in the system's
    /// temporary folder.
    pub fn partition_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.partition_by = columns.into_iter().map(Into::into).collect();
        self
    }

    /// With [`Replace::Partitions`], removes the earlier files of each partition that the result has rows for.
    pub fn replace(mut self, replace: Replace) -> Self {
        self.replace = Some(replace);
        self
    }

    /// Adds files to partitions, and keeps those that are there.
    pub fn append(mut self, append: bool) -> Self {
        self.appends = append;
        self
    }

    /// Fails now if the location or the format can never work, which spares running a query first.
    pub fn check(&self) -> Result<()> {
        self.location.resolve()?;
        self.options.check(self.chosen_format()?.0)?;
        self.if_occupied()?;
        self.partition_extension().map(drop)
    }

    /// Writes batches that all have `schema`.
    pub async fn stream<E: Into<BoxError>>(
        self,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<ExportSummary> {
        let encoding =
            Encoding { format: self.chosen_format()?, options: self.options.clone(), file_bytes: self.file_bytes };
        let if_occupied = self.if_occupied()?;
        let batches = batches.map_err(|error| Error::wrap(ErrorKind::Source, error));
        if let Some(extension) = self.partition_extension()? {
            let columns = &self.partition_by;
            let folder = Folder::new(self.location.clone(), columns, if_occupied)?;
            return Box::pin(Partitions { folder, columns, encoding, extension }.write(schema, batches)).await;
        }
        let series = Series { base: self.location.resolve()?, is_numbered: self.file_bytes.is_some() };
        Staged::check_name(&series.file(1)).map_err(|error| error.context(series.file(1)))?;
        let (home, names) = series.home()?;
        let mut drafts = Drafts::new(&home, &names)?;
        let writing = async {
            drafts.fill(&series, (encoding, &Workers::start(1)?), schema, batches).await?;
            Box::pin(series.publish(&mut drafts)).await
        };
        let outcome = writing.await;
        drafts.end(outcome).await
    }

    pub(crate) fn if_occupied(&self) -> Result<IfOccupied> {
        if !matches!(self.replace, None | Some(Replace::Partitions)) {
            bail!(Usage, "an export can replace only `partitions`");
        }
        if self.partition_by.is_empty() && (self.replace.is_some() || self.appends) {
            bail!(
                Usage,
                "only an export with partition keys can append or replace partitions; any other replaces its file"
            );
        }
        Ok(match (self.replace, self.appends) {
            (Some(_), true) => bail!(Usage, "an export can either replace partitions or append to them"),
            (Some(_), false) => IfOccupied::Replace,
            (None, true) => IfOccupied::Append,
            (None, false) => IfOccupied::Refuse,
        })
    }

    /// The name whose extensions count. A folder's may end in a slash.
    fn name(&self) -> String {
        let name = self.location.text().to_string_lossy();
        if self.partition_by.is_empty() { &name } else { name.trim_end_matches('/') }.to_owned()
    }

    /// The extension of the files in partitions, if there are any.
    fn partition_extension(&self) -> Result<Option<String>> {
        if self.partition_by.is_empty() {
            return Ok(None);
        }
        let ((format, codec), name) = (self.chosen_format()?, self.name());
        let (format, suffix) = match self.format {
            Some(packed) if packed.layers() == (format, codec) => (packed, ""),
            _ => (format, &name[Codec::split(&name).0.len()..]),
        };
        match format.extension() {
            Some(extension) => Ok(Some(format!("{extension}{suffix}"))),
            None => {
                bail!(Usage, "{}: partitions are for loading, and the format {format} cannot be read", self.location)
            }
        }
    }

    pub(crate) fn is_native(&self) -> bool {
        matches!(self.chosen_format(), Ok((Format::Native, _)))
    }

    fn chosen_format(&self) -> Result<(Format, Codec)> {
        let (location, name) = (&self.location, self.name());
        let named = split_extension(&name).map(|(_, format, _)| format);
        let for_folder = (!self.partition_by.is_empty()).then_some(Format::Parquet);
        match self.format.or(named).or(for_folder).map(|format| (format.layers(), Codec::split(&name).1)) {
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
