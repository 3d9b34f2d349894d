//! Files as tables.

mod bounds;
mod copy;
mod external;
mod few_at_once;
mod lake_tables;
mod source;
mod sql_types;
mod table;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::datasource::source_as_provider;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::TableSource;
use datafusion::prelude::SessionContext;
use object_store::local::LocalFileSystem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(super) use self::bounds::ParquetScan;
use self::bounds::WithoutBounds;
pub(super) use self::copy::plan_with_our_folders;
pub(super) use self::external::{FileFactory, keep_lengths};
pub(super) use self::few_at_once::FewAtOnce;
pub(super) use self::lake_tables::NoLakeTables;
pub(super) use self::table::{Dataset, FileTable};
#[cfg(feature = "ballista")]
pub(super) use self::{bounds::file_scan, source::OwnSource, sql_types::SqlTypes, table::FileScan};
use crate::convert::reshape;
use crate::store::location::{Bucket, Place};
use crate::store::read::{Content, File};
use crate::store::{FileOptions, Files, Location};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');

/// Opens a file, a folder or a pattern as a table, local or in a store, in any format that [`Files`] reads.
///
/// Columns get the types that a ClickHouse table's would, so a UUID or an address is text.
///
/// ```no_run
/// # async fn example() -> arrowhouse::datafusion::common::Result<()> {
/// let ctx = arrowhouse::datafusion::prelude::SessionContext::new();
/// ctx.register_table("dump", arrowhouse::datafusion::file_table(&ctx.state(), "dump/*.native.zst").await?)?;
/// # Ok(())
/// # }
/// ```
pub async fn file_table(session: &dyn Session, location: impl Into<Location>) -> Result<Arc<dyn TableProvider>> {
    file_table_with(session, location, FileOptions::default()).await
}

/// Like [`file_table`], with options for text. SQL has its own Arrow types, so read options have no effect.
pub async fn file_table_with(
    session: &dyn Session,
    location: impl Into<Location>,
    options: FileOptions,
) -> Result<Arc<dyn TableProvider>> {
    table_of(session, Files::open_as([location], options.in_sql()).await?).await
}

/// Makes `CREATE EXTERNAL TABLE` give what [`file_table`] gives, and bounds the local files that are open at once.
pub(super) fn use_our_readers(context: &SessionContext) {
    external::install(&mut context.state_ref().write());
    let local = FewAtOnce::new(Arc::new(LocalFileSystem::new()));
    context.register_object_store(ObjectStoreUrl::local_filesystem().as_ref(), Arc::new(local));
}

/// For an error of a statement that has `OPTIONS` of its own.
fn in_sql(error: crate::Error) -> crate::Error {
    error.worded_for(crate::FrontEnd::Sql)
}

/// Whether it is one of our tables of files. DataFusion's own tables of a folder take rows.
pub(super) fn is_read_only(source: &Arc<dyn TableSource>) -> bool {
    let lists_files = |listing: &ListingTable| listing.table_paths().iter().all(|path| !path.is_collection());
    source_as_provider(source).is_ok_and(|table| {
        table.is::<FileTable>() || table.is::<external::Declared>() || table.downcast_ref().is_some_and(lists_files)
    })
}

async fn table_of(session: &dyn Session, files: Files) -> Result<Arc<dyn TableProvider>> {
    files.check_types()?;
    let dataset = Dataset::of(&files)?;
    let is_span = |field: &&Field| matches!(field.data_type(), DataType::Interval(_) | DataType::Duration(_));
    // DataFusion's own reader skips row groups and has statistics, but drops an interval's months, and takes
    // our Time for a time of day.
    let suits_datafusion = files.files.iter().all(is_plain_parquet)
        && files.schemas.iter().all(|own| has_types_of(own, &files))
        && !dataset.types.converts()
        && !files.schema().flattened_fields().iter().any(is_span);
    let listing = if suits_datafusion { parquet_listing(session, &files).await? } else { None };
    Ok(match listing {
        None => Arc::new(FileTable::new(dataset, None)),
        Some(listing) => match WithoutBounds::new(listing, &files) {
            Ok(guarded) => Arc::new(FileTable::new(dataset, Some(guarded))),
            Err(plain) => plain,
        },
    })
}

/// Batches in memory as a table, with the types that [`file_table`] gives.
pub(super) fn memory_table(schema: &Schema, batches: &[RecordBatch]) -> Result<Arc<dyn TableProvider>> {
    let types = sql_types::SqlTypes::new(schema)?;
    let batches = batches.iter().map(|batch| types.convert(batch)).collect::<crate::Result<_>>()?;
    Ok(Arc::new(MemTable::try_new(types.schema().clone(), vec![batches])?))
}

fn is_plain_parquet(file: &File) -> bool {
    let Content::Parquet { int96, faults, .. } = &file.content else { return false };
    int96.far_years.is_empty() && !faults.lacks_count && !file.object.below.contains('=')
}

fn has_types_of(own: &Schema, files: &Files) -> bool {
    let merged = files.schema();
    own.fields().iter().all(|own| merged.field_with_name(own.name()).is_ok_and(|it| it.data_type() == own.data_type()))
}

/// Nothing if DataFusion would find other types, as for a zone spelt `utc`.
async fn parquet_listing(session: &dyn Session, files: &Files) -> Result<Option<Arc<ListingTable>>> {
    let bucket = &files.files[0].object.bucket;
    register(session, bucket)?;
    let format = Arc::new(ParquetFormat::default().with_options(session.table_options().parquet.clone()));
    let metas: Vec<_> = files.files.iter().map(|file| file.object.meta.clone()).collect();
    let Ok(schema) = format.infer_schema(session, &bucket.store, &metas).await else { return Ok(None) };
    if reshape::schema(&schema, reshape::standard_zone) != schema {
        return Ok(None);
    }
    // As a URL, a name with `*` or `[` is not taken for a pattern.
    let url = |file: &File| {
        let path = utf8_percent_encode(file.object.meta.location.as_ref(), IN_PATH);
        ListingTableUrl::parse(format!("{}/{path}", bucket.url))
    };
    let config = ListingTableConfig::new_with_multi_paths(files.files.iter().map(url).collect::<Result<_>>()?);
    // A column that only some files have is NULL in the others.
    let merged = files.schema();
    let field = |field: &Arc<Field>| {
        let is_nullable = field.is_nullable() || merged.field_with_name(field.name()).is_ok_and(Field::is_nullable);
        Field::clone(field).with_nullable(is_nullable)
    };
    let schema = Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()));
    let config = config.with_listing_options(ListingOptions::new(format).with_file_extension("")).with_schema(schema);
    Ok(Some(Arc::new(ListingTable::try_new(config)?)))
}

/// Lets DataFusion's own `CREATE EXTERNAL TABLE` and `COPY` reach the bucket of a URL. A local path needs nothing.
pub fn register_store(session: &dyn Session, location: impl Into<Location>) -> Result<()> {
    match location.into().resolve()? {
        Place::Local(_) => Ok(()),
        Place::Remote { bucket, .. } => register(session, &bucket),
    }
}

fn register(session: &dyn Session, bucket: &Bucket) -> Result<()> {
    let store = Arc::new(FewAtOnce::new(bucket.store.clone()));
    session.runtime_env().register_object_store(ObjectStoreUrl::parse(&bucket.url)?.as_ref(), store);
    Ok(())
}
