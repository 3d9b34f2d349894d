//! A set of files, as one table.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};

use super::folder_columns::FolderColumns;
use super::listing::{Listing, list};
use super::{Object, Reader, format_of, open};
use crate::convert::column_type;
use crate::error::bail;
use crate::store::{Format, Location, reshape};
use crate::types::Type;
use crate::{Limits, ReadOptions, Result};

const OPENED_AT_ONCE: usize = 4;

/// Parquet, Arrow and Native files whose schemas have been read. Clones are cheap.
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
    pub(crate) options: ReadOptions,
    pub(in crate::store) concurrency: usize,
    skipped: Arc<[String]>,
    schema: SchemaRef,
}

#[derive(Clone, Debug)]
pub(crate) struct File {
    pub object: Object,
    pub format: Format,
    pub schema: SchemaRef,
    folder_columns: FolderColumns,
    limits: Limits,
}

impl Files {
    /// Opens files, folders with all that is below them, and patterns with `*`, `**`, `?` and `[…]`.
    pub async fn open(locations: impl IntoIterator<Item: Into<Location>>) -> Result<Self> {
        Self::open_with(locations, ReadOptions::default(), Limits::default()).await
    }

    /// Like [`open`](Self::open). `options` apply to Native files, and binary strings to ClickHouse's Parquet too.
    pub async fn open_with(
        locations: impl IntoIterator<Item: Into<Location>>,
        options: ReadOptions,
        limits: Limits,
    ) -> Result<Self> {
        let (locations, mut listings): (Vec<Location>, _) =
            (locations.into_iter().map(Into::into).collect(), Vec::new());
        for location in &locations {
            listings.push(list(location).await?);
        }
        Self::of_listings(listings, options, limits).await
    }

    pub(crate) async fn of_listings(listings: Vec<Listing>, options: ReadOptions, limits: Limits) -> Result<Self> {
        let (mut opening, mut skipped) = (Vec::new(), Vec::new());
        for listing in listings {
            let columns = FolderColumns::of_all(&listing.objects);
            for (object, columns) in listing.objects.into_iter().zip(columns) {
                opening.push(File::open(object, columns, &options, limits));
            }
            skipped.extend(listing.skipped);
        }
        let files: Vec<_> = stream::iter(opening).buffered(OPENED_AT_ONCE).try_collect().await?;
        Ok(Self { schema: merged(&files), files: files.into(), skipped: skipped.into(), options, concurrency: 4 })
    }

    /// Sets how many files an insert loads at once. The default is 4.
    pub fn concurrency(mut self, files: usize) -> Self {
        self.concurrency = files.max(1);
        self
    }

    /// The columns of all files, matched by name. One that some files lack is nullable.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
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

    /// Reads one file after another. It fails if a column's type differs between them.
    pub fn read(&self) -> Result<Reader> {
        self.check_types()?;
        Ok(self.read_some(self.files.to_vec()))
    }

    pub(crate) fn check_types(&self) -> Result<()> {
        let plain = |field: &Field| column_type(field).ok().map(|ty| Type::base(&ty).clone());
        for file in self.files.iter().filter(|file| file.schema.fields() != self.schema.fields()) {
            for own in file.schema.fields() {
                let first = self.schema.field_with_name(own.name())?;
                let is_same = match (plain(own), plain(first)) {
                    _ if own.data_type().is_null() => true,
                    (Some(own), Some(first)) if own == first => true,
                    _ => own.data_type().equals_datatype(first.data_type()) && !own.data_type().is_nested(),
                };
                if !is_same {
                    let (file, name, own, first) = (&file.object.name, own.name(), own.data_type(), first.data_type());
                    bail!(Unsupported, "{file}: column `{name}` is {own} here, and {first} in an earlier file");
                }
            }
        }
        Ok(())
    }

    pub(crate) fn read_some(&self, files: Vec<File>) -> Reader {
        let (schema, options) = (self.schema(), self.options.clone());
        let readers = stream::iter(files).then(move |file| {
            let (schema, options) = (schema.clone(), options.clone());
            async move {
                let (reader, name) = (file.read(&options).await?, file.object.name);
                Result::<_>::Ok(reader.map(move |batch| conform(batch?, &schema).map_err(|error| error.context(&name))))
            }
        });
        Reader::new(self.schema(), readers.try_flatten())
    }
}

impl File {
    async fn open(
        object: Object,
        folder_columns: FolderColumns,
        options: &ReadOptions,
        limits: Limits,
    ) -> Result<Self> {
        let format = format_of(&object).await.map_err(|error| error.context(&object.name))?;
        let mut file = Self { object, format, schema: Schema::empty().into(), folder_columns, limits };
        file.schema = file.read(options).await?.schema();
        file.object.bytes_read = Arc::default();
        Ok(file)
    }

    pub(crate) async fn read(&self, options: &ReadOptions) -> Result<Reader> {
        Ok(self.folder_columns.add_to(open(&self.object, self.format, options, self.limits).await?))
    }
}

fn merged(files: &[File]) -> SchemaRef {
    let schemas = || files.iter().map(|file| &file.schema).filter(|schema| !schema.fields().is_empty());
    let mut fields: Vec<Field> =
        schemas().take(1).flat_map(|first| first.fields()).map(|f| f.as_ref().clone()).collect();
    for own in schemas().skip(1).flat_map(|schema| schema.fields()) {
        match fields.iter_mut().find(|field| field.name() == own.name()) {
            // pyarrow gives this type to a column of only NULLs.
            Some(field) if field.data_type().is_null() => *field = own.as_ref().clone().with_nullable(true),
            Some(field) => field.set_nullable(field.is_nullable() || own.is_nullable()),
            None => fields.push(own.as_ref().clone()),
        }
    }
    for field in &mut fields {
        field.set_nullable(field.is_nullable() || schemas().any(|schema| schema.fields().find(field.name()).is_none()));
    }
    Arc::new(Schema::new(fields))
}

fn conform(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let own = batch.schema_ref().fields();
    let column = |(position, field): (usize, &Arc<Field>)| {
        // A name may repeat, so the same position counts first.
        let same_place = own.get(position).filter(|own| own.name() == field.name()).map(|own| (position, own));
        match same_place.or_else(|| own.find(field.name())) {
            Some((index, own)) => {
                reshape::array(batch.column(index), own, field).map_err(|e| e.in_column(field.name()))
            }
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        }
    };
    let columns = schema.fields().iter().enumerate().map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
