//! A set of files, as one table.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::datatypes::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};

use super::file::Content;
use super::folder_columns::FolderColumns;
use super::listing::{Listing, list};
use super::merge::{check_types, conform, merged};
use super::{File, FileOptions, Object, Reader};
use crate::error::bail;
use crate::store::Location;
use crate::store::formats::text::{Guesses, Survey, add_to_target, agree, inferred};
use crate::{ReadOptions, Result};

const OPENED_AT_ONCE: usize = 4;
const KEPT_FOOTERS: usize = 256;
/// A table in SQL infers its types from this much text, shared among its files, and a little from each.
const SQL_SAMPLE_BYTES: u64 = 256 << 20;
const LEAST_SAMPLE_BYTES: u64 = 1 << 20;

/// Parquet, Arrow, Native, CSV, TSV and JSON Lines files whose schemas are known. Clones are cheap.
///
/// [`read`](Self::read) them, or [load](crate::Insert::files) them into a table.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
/// let files = arrowhouse::store::Files::open(["s3://lake/events/*.parquet"]).await?;
/// client.create_table("events", files.schema()).order_by("time").execute().await?;
/// client.insert("events").files(&files).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Files {
    pub(crate) files: Arc<[File]>,
    /// Each file's own.
    pub(crate) schemas: Arc<[SchemaRef]>,
    pub(crate) shape: Arc<Shape>,
    pub(crate) options: FileOptions,
    pub(crate) concurrency: usize,
    skipped: Arc<[String]>,
}

/// What an import did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportSummary {
    /// The rows that the server acknowledged.
    pub rows: u64,
    /// The table's rows that gave way to them in a replace.
    pub removed_rows: u64,
    /// The rows that did not fit, and went to the file of [rejects](crate::Insert::rejects).
    pub rejected_rows: u64,
    /// The files that the loaded rows came from.
    pub files: Vec<String>,
}

/// What only all files together decide.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub schema: SchemaRef,
    /// The columns that were inferred from text.
    pub of_text: SchemaRef,
    /// The paths of the INT96 columns that are not in nanoseconds.
    pub in_microseconds: BTreeSet<String>,
}

impl Files {
    /// Opens files, folders with all that is below them, and patterns with `*`, `**`, `?` and `[…]`.
    pub async fn open(locations: impl IntoIterator<Item: Into<Location>>) -> Result<Self> {
        Self::open_as(locations, FileOptions::default()).await
    }

    /// Like [`open`](Self::open), with options. Text is read to its end to infer its types, unless the options are
    /// [for an insert](FileOptions::for_insert).
    pub async fn open_as(locations: impl IntoIterator<Item: Into<Location>>, options: FileOptions) -> Result<Self> {
        let locations: Vec<Location> = locations.into_iter().map(Into::into).collect();
        let mut listings = Vec::new();
        for location in &locations {
            listings.push(list(location, options.format).await?);
        }
        Self::of_listings(listings, options).await
    }

    pub(super) async fn of_listings(listings: Vec<Listing>, options: FileOptions) -> Result<Self> {
        let (mut objects, mut skipped) = (Vec::new(), Vec::new());
        for Listing { objects: found, skipped: others } in listings {
            let columns = FolderColumns::of_all(&found);
            objects.extend(found.into_iter().zip(columns));
            skipped.extend(others);
        }
        Ok(Self { skipped: skipped.into(), ..Self::of_objects(objects, options).await? })
    }

    async fn of_objects(objects: Vec<(Object, FolderColumns)>, options: FileOptions) -> Result<Self> {
        let allowance = allowance(&options, objects.len());
        let opening = objects.into_iter().enumerate().map(|(index, (object, columns))| {
            let options = &options;
            async move {
                let columns = match &options.target {
                    Some(target) => columns.for_target(&object, target),
                    None => columns,
                };
                let mut file = File::open(object, columns, options, allowance).await?;
                if index >= KEPT_FOOTERS {
                    file.forget_footer();
                }
                Ok(file)
            }
        });
        Self::of_files(in_turns(opening.collect()).await?, options).await
    }

    async fn of_files(mut files: Vec<File>, mut options: FileOptions) -> Result<Self> {
        agree(&mut files.iter_mut().filter_map(named_survey).collect::<Vec<_>>())?;
        let (mut guesses, mut is_complete, allowance) = (Guesses::default(), true, allowance(&options, files.len()));
        if options.infers_types() {
            let mut each = stream::iter(files.iter().map(|file| file.guess(allowance)).collect::<Vec<_>>())
                .buffered(OPENED_AT_ONCE);
            while let Some(guessed) = each.try_next().await? {
                let Some((more, is_whole)) = guessed else { continue };
                guesses.merge(more);
                is_complete &= is_whole;
            }
        }
        let has_text = files.iter().any(|file| matches!(file.content, Content::Text(_)));
        let of_text = if has_text { inferred(guesses, is_complete, &options)? } else { Schema::empty() };
        let mut surveys: Vec<_> = files.iter_mut().filter_map(named_survey).map(|(_, survey)| survey).collect();
        add_to_target(&of_text, &mut surveys, &mut options)?;
        let in_microseconds = files.iter().flat_map(File::far_years).collect();
        let mut shape = Shape { schema: Schema::empty().into(), of_text: of_text.into(), in_microseconds };
        let schemas: Vec<_> = in_turns(files.iter().map(|file| file.schema(&shape, &options)).collect()).await?;
        shape.schema = merged(&schemas);
        files.iter_mut().for_each(|file| file.object.bytes_read.store(0, Ordering::Relaxed));
        Ok(Self {
            files: files.into(),
            schemas: schemas.into(),
            shape: shape.into(),
            options,
            concurrency: 4,
            skipped: [].into(),
        })
    }

    /// Whether the columns of a table would decide how they are read.
    pub(crate) fn needs_target(&self) -> bool {
        self.files.iter().any(|file| matches!(file.content, Content::Text(_)) || FolderColumns::may_be_in(&file.object))
    }

    /// The same files as an insert reads them, into the target of `options`. Text that does not suit it is parsed anew.
    pub(crate) async fn for_target(&self, mut options: FileOptions) -> Result<Self> {
        let suits = |file: &File| match (&file.content, &options.target) {
            (Content::Text(survey), Some(target)) => {
                Survey::clone(survey).with_types(&self.shape.of_text, |_| true).is_ok_and(|text| text.suits(target))
            }
            _ => true,
        };
        if !self.files.iter().all(suits) {
            let objects = self.files.iter().map(|file| (file.object.clone(), file.folder_columns.clone())).collect();
            return Ok(Self { concurrency: self.concurrency, ..Self::of_objects(objects, options).await? });
        }
        let mut files = self.files.to_vec();
        if let Some(target) = options.target.take() {
            for file in &mut files {
                file.folder_columns = file.folder_columns.clone().for_target(&file.object, &target);
            }
        }
        Ok(Self { files: files.into(), options: options.read_options(ReadOptions::for_any_value()), ..self.clone() })
    }

    /// Sets how many files an insert loads at once. The default is 4.
    pub fn concurrency(mut self, files: usize) -> Self {
        self.concurrency = files.max(1);
        self
    }

    /// The columns of all files, matched by name. One that some files lack is nullable.
    pub fn schema(&self) -> SchemaRef {
        self.shape.schema.clone()
    }

    /// The paths or URLs, in the order in which they are read.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.files.iter().map(|file| file.object.name.as_str())
    }

    /// What lay in a folder or matched a pattern, but was not taken for data.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// The size of all files.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.object.size()).sum()
    }

    /// How much of that size has been read, for showing progress.
    pub fn bytes_read(&self) -> u64 {
        self.files.iter().map(|file| file.object.bytes_read.load(Ordering::Relaxed).min(file.object.size())).sum()
    }

    /// Reads one file after another. It fails if a column has types that no one type holds.
    pub fn read(&self) -> Result<Reader> {
        if self.options.keeps_rejects {
            bail!(Usage, "these files were opened for an insert that keeps rejected rows, so load them with `files`");
        }
        self.check_types()?;
        let (shape, options) = (self.shape.clone(), self.options.clone());
        let readers = stream::iter(self.files.to_vec()).then(move |file| {
            let (shape, options) = (shape.clone(), options.clone());
            async move { file.read_as(shape.schema.clone(), &shape, &options).await }
        });
        Ok(Reader::new(self.schema(), readers.try_flatten()))
    }

    pub(crate) fn check_types(&self) -> Result<()> {
        let check = |(file, own): (&File, &SchemaRef)| {
            check_types(own, &self.shape.schema).map_err(|error| error.context(&file.object.name))
        };
        self.files.iter().zip(&*self.schemas).try_for_each(check)
    }
}

impl File {
    /// Opens one of `count` files whose shape is known.
    #[cfg(feature = "datafusion")]
    pub(crate) async fn reopen(object: Object, options: &FileOptions, count: usize) -> Result<Self> {
        let columns = FolderColumns::of_all(std::slice::from_ref(&object)).remove(0);
        Self::open(object, columns, options, allowance(options, count)).await
    }

    /// Gives the columns of `schema`, which are some of the shape's.
    pub(crate) async fn read_as(&self, schema: SchemaRef, shape: &Shape, options: &FileOptions) -> Result<Reader> {
        let reader = self.read(shape, options, &|name| schema.fields().find(name).is_some()).await?;
        let (name, to) = (self.object.name.clone(), schema.clone());
        Ok(Reader::new(schema, reader.map(move |batch| conform(batch?, &to).map_err(|error| error.context(&name)))))
    }
}

fn named_survey(file: &mut File) -> Option<(&str, &mut Survey)> {
    let Content::Text(survey) = &mut file.content else { return None };
    Some((&file.object.name, Arc::make_mut(survey)))
}

/// How much of each of `count` text files is read before its rows are.
fn allowance(options: &FileOptions, count: usize) -> u64 {
    if options.for_sql { (SQL_SAMPLE_BYTES / count.max(1) as u64).max(LEAST_SAMPLE_BYTES) } else { u64::MAX }
}

async fn in_turns<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(work).buffered(OPENED_AT_ONCE).try_collect().await
}
