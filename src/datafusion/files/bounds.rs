//! DataFusion's Parquet reader, kept from the statistics that would make it lose rows.
//!
//! A column of 7.5, NaN, 7.5 claims 7.5 as its least and greatest value, so `level <> 7.5` would skip the file.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::catalog::TableProvider;
use datafusion::common::{ColumnStatistics, Result, Statistics};
use datafusion::datasource::listing::{ListingTable, PartitionedFile};
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, FileSource, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::BoxFuture;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};

use crate::store::Files;
use crate::store::formats::parquet::footer::has_misleading_bounds;
use crate::store::read::Content;

#[derive(Debug)]
pub(in crate::datafusion) struct WithoutBounds {
    pub listing: Arc<ListingTable>,
    columns: Vec<usize>,
}

impl WithoutBounds {
    /// Gives the listing back if all its statistics can be believed.
    pub(super) fn new(listing: Arc<ListingTable>, files: &Files) -> Result<Self, Arc<ListingTable>> {
        let mut names = BTreeSet::new();
        for file in files.files.iter() {
            if let Content::Parquet { faults, .. } = &file.content {
                names.extend(&faults.misleading);
            }
        }
        let columns: Vec<_> = names.into_iter().filter_map(|name| listing.schema().index_of(name).ok()).collect();
        if columns.is_empty() { Err(listing) } else { Ok(Self { listing, columns }) }
    }

    /// `scan` is one of the listing.
    pub(super) fn guard(&self, scan: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        ParquetScan::of(&scan).map(|it| it.without_bounds_of(&self.columns)).unwrap_or(scan)
    }
}

/// The parts of `step`, if it scans files with such a source.
pub(in crate::datafusion) fn file_scan<S: FileSource>(step: &dyn ExecutionPlan) -> Option<(&FileScanConfig, &S)> {
    let config = step.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref::<FileScanConfig>()?;
    Some((config, config.file_source().downcast_ref()?))
}

/// The parts of a step that DataFusion's Parquet reader runs.
pub(in crate::datafusion) struct ParquetScan<'a> {
    config: &'a FileScanConfig,
    source: &'a ParquetSource,
    readers: &'a Arc<dyn ParquetFileReaderFactory>,
}

impl<'a> ParquetScan<'a> {
    pub(in crate::datafusion) fn of(step: &'a Arc<dyn ExecutionPlan>) -> Option<Self> {
        let (config, source) = file_scan::<ParquetSource>(step.as_ref())?;
        Some(Self { config, source, readers: source.parquet_file_reader_factory()? })
    }

    pub(in crate::datafusion) fn file_schema(&self) -> &SchemaRef {
        self.config.file_schema()
    }

    /// `columns` are positions in the [schema of the files](Self::file_schema).
    pub(in crate::datafusion) fn without_bounds_of(&self, columns: &[usize]) -> Arc<dyn ExecutionPlan> {
        let file = |file: &PartitionedFile| {
            let mut file = file.clone();
            file.statistics = file.statistics.map(|statistics| Arc::new(cleared(&statistics, columns)));
            file
        };
        let group = |group: &FileGroup| FileGroup::new(group.iter().map(file).collect());
        // Other writers sort NaN to other places.
        let mut orders = self.config.output_ordering.clone();
        orders.retain(|order| {
            order.iter().flat_map(|key| collect_columns(&key.expr)).all(|column| !columns.contains(&column.index()))
        });
        let source =
            self.source.clone().with_parquet_file_reader_factory(Arc::new(ReaderFactory(self.readers.clone())));
        let guarded = FileScanConfigBuilder::from(self.config.clone())
            .with_source(Arc::new(source))
            .with_file_groups(self.config.file_groups.iter().map(group).collect())
            .with_statistics(cleared(&self.config.statistics(), columns))
            .with_output_ordering(orders);
        DataSourceExec::from_data_source(guarded.build())
    }
}

fn cleared(statistics: &Statistics, columns: &[usize]) -> Statistics {
    let mut statistics = statistics.clone();
    for (_, column) in statistics.column_statistics.iter_mut().enumerate().filter(|(at, _)| columns.contains(at)) {
        *column = ColumnStatistics::new_unknown().with_null_count(column.null_count);
    }
    statistics
}

#[derive(Debug)]
struct ReaderFactory(Arc<dyn ParquetFileReaderFactory>);

impl ParquetFileReaderFactory for ReaderFactory {
    fn create_reader(
        &self,
        partition: usize,
        file: PartitionedFile,
        footer_bytes: Option<usize>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(Reader(self.0.create_reader(partition, file, footer_bytes, metrics)?)))
    }
}

struct Reader(Box<dyn AsyncFileReader + Send>);

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.0.get_bytes(range)
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        self.0.get_byte_ranges(ranges)
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        self.0.get_metadata(options).map(|footer| without_bounds(&*footer?).map(Arc::new)).boxed()
    }
}

/// The indexes of pages are left out, and DataFusion loads those that the chunks still point to.
fn without_bounds(footer: &ParquetMetaData) -> ParquetResult<ParquetMetaData> {
    let chunk = |chunk: &ColumnChunkMetaData| {
        if !has_misleading_bounds(chunk) {
            return Ok(chunk.clone());
        }
        let bare = chunk.clone().into_builder().clear_statistics().set_bloom_filter_offset(None);
        bare.set_column_index_offset(None).set_column_index_length(None).build()
    };
    let group = |group: &RowGroupMetaData| {
        let chunks = group.columns().iter().map(chunk).collect::<ParquetResult<_>>()?;
        group.clone().into_builder().set_column_metadata(chunks).build()
    };
    let groups = footer.row_groups().iter().map(group).collect::<ParquetResult<_>>()?;
    Ok(footer.clone().into_builder().set_row_groups(groups).set_column_index(None).set_offset_index(None).build())
}
