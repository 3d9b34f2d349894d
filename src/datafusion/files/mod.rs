//! Files as tables.

mod sql_types;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::CreateExternalTable;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::StreamExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use self::sql_types::SqlTypes;
use crate::store::location::{Bucket, Place};
use crate::store::read::listing::list;
use crate::store::read::{File, Object};
use crate::store::{Files, Format, Location};
use crate::{Limits, ReadOptions};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');

/// Opens a file, a folder or a pattern as a table: Native, Parquet, Arrow, CSV or JSON Lines, local or in a store.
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
    let listing = list(&location.into()).await?;
    let objects = listing.objects.clone();
    let all_named = |format| objects.iter().all(|object| Format::of_path(&object.name) == Some(format));
    if all_named(Format::Csv) {
        return listing_table(session, &objects, Arc::new(CsvFormat::default())).await;
    }
    if all_named(Format::JsonLines) {
        return listing_table(session, &objects, Arc::new(JsonFormat::default())).await;
    }
    let files = Files::of_listings(vec![listing], ReadOptions::default().for_sql(), Limits::default()).await?;
    let types = SqlTypes::new(&files.schema())?;
    let has_folder_columns = objects.iter().any(|object| object.below.contains('='));
    let is_interval = |field: &&Field| matches!(field.data_type(), DataType::Interval(_));
    let needs_us = types.converts() || has_folder_columns || types.schema().flattened_fields().iter().any(is_interval);
    // DataFusion's own reader skips row groups and has statistics, but drops an interval's months.
    if files.files.iter().all(|file| file.format == Format::Parquet) && !needs_us {
        let format = ParquetFormat::default().with_options(session.table_options().parquet.clone());
        return listing_table(session, &objects, Arc::new(format)).await;
    }
    files.check_types()?;
    let (types, per_partition) = (Arc::new(types), objects.len().div_ceil(session.config().target_partitions()));
    let partition =
        |own: &[File]| Arc::new(Partition { all: files.clone(), own: own.into(), types: types.clone() }) as _;
    Ok(Arc::new(StreamingTable::try_new(
        types.schema().clone(),
        files.files.chunks(per_partition).map(partition).collect(),
    )?))
}

/// Lets DataFusion's own `CREATE EXTERNAL TABLE` and `COPY` reach the bucket of a URL. A local path needs nothing.
pub fn register_store(session: &dyn Session, location: impl Into<Location>) -> Result<()> {
    match location.into().resolve()? {
        Place::Local(_) => Ok(()),
        Place::Remote { bucket, .. } => register(session, &bucket),
    }
}

fn register(session: &dyn Session, bucket: &Bucket) -> Result<()> {
    session.runtime_env().register_object_store(ObjectStoreUrl::parse(&bucket.url)?.as_ref(), bucket.store.clone());
    Ok(())
}

async fn listing_table(
    session: &dyn Session,
    objects: &[Object],
    format: Arc<dyn FileFormat>,
) -> Result<Arc<dyn TableProvider>> {
    let first = &objects[0].bucket;
    register(session, first)?;
    let metas: Vec<_> = objects.iter().map(|object| object.meta.clone()).collect();
    let schema = format.infer_schema(session, &first.store, &metas).await?;
    // As a URL, a name with `*` or `[` is not taken for a pattern.
    let url = |object: &Object| {
        ListingTableUrl::parse(format!("{}/{}", first.url, utf8_percent_encode(object.meta.location.as_ref(), IN_PATH)))
    };
    let config = ListingTableConfig::new_with_multi_paths(objects.iter().map(url).collect::<Result<_>>()?);
    let config = config.with_listing_options(ListingOptions::new(format).with_file_extension("")).with_schema(schema);
    Ok(Arc::new(ListingTable::try_new(config)?))
}

#[derive(Debug)]
struct Partition {
    all: Files,
    own: Vec<File>,
    types: Arc<SqlTypes>,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        self.types.schema()
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let types = self.types.clone();
        let batches = self.all.read_some(self.own.clone()).map(move |batch| Ok(types.convert(&batch?)?));
        Box::pin(RecordBatchStreamAdapter::new(self.schema().clone(), batches))
    }
}

/// `CREATE EXTERNAL TABLE … STORED AS NATIVE`.
#[derive(Debug)]
pub(super) struct NativeFactory;

#[async_trait]
impl TableProviderFactory for NativeFactory {
    async fn create(&self, session: &dyn Session, statement: &CreateExternalTable) -> Result<Arc<dyn TableProvider>> {
        match &statement.locations[..] {
            [location] if statement.schema.fields().is_empty() && statement.options.is_empty() => {
                file_table(session, location).await
            }
            _ => plan_err!("Native files describe themselves, so give only one LOCATION"),
        }
    }
}
