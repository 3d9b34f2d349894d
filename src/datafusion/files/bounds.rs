//! DataFusion's Parquet reader, kept from the statistics that would make it lose rows.
//!
//! A column of 7.5, NaN, 7.5 claims 7.5 as its least and greatest value, so `level <> 7.5` would skip the file.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::catalog::TableProvider;
use datafusion::common::{ColumnStatistics, Result, Statistics, internal_err};
use datafusion::datasource::listing::{ListingTable, PartitionedFile};
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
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
            if let Content::Parquet { oddities, .. } = &file.content {
                names.extend(&oddities.misleading);
            }
        }
        let columns: Vec<_> = names.into_iter().filter_map(|name| listing.schema().index_of(name).ok()).collect();
        if columns.is_empty() { Err(listing) } else { Ok(Self { listing, columns }) }
    }

    /// `scan` is one of the listing.
    pub(super) fn guard(&self, scan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(source) = scan.downcast_ref::<DataSourceExec>() else { return Ok(scan) };
        let config = source.data_source().downcast_ref::<FileScanConfig>();
        let parquet = config.and_then(|config| config.file_source().downcast_ref::<ParquetSource>());
        let readers = parquet.and_then(ParquetSource::parquet_file_reader_factory);
        let (Some(config), Some(parquet), Some(readers)) = (config, parquet, readers) else {
            return internal_err!("a scan of Parquet files has no Parquet reader");
        };
        let file = |file: &PartitionedFile| {
            let mut file = file.clone();
            file.statistics = file.statistics.map(|statistics| Arc::new(self.cleared(&statistics)));
            file
        };
        let group = |group: &FileGroup| FileGroup::new(group.iter().map(file).collect());
        let guarded = FileScanConfigBuilder::from(config.clone())
            .with_source(Arc::new(parquet.clone().with_parquet_file_reader_factory(Arc::new(Readers(readers.clone())))))
            .with_file_groups(config.file_groups.iter().map(group).collect())
            .with_statistics(self.cleared(&config.statistics()))
            // Other writers sort NaN to other places.
            .with_output_ordering(Vec::new());
        Ok(DataSourceExec::from_data_source(guarded.build()))
    }

    fn cleared(&self, statistics: &Statistics) -> Statistics {
        let mut statistics = statistics.clone();
        for &at in &self.columns {
            let column = &mut statistics.column_statistics[at];
            *column = ColumnStatistics::new_unknown().with_null_count(column.null_count);
        }
        statistics
    }
}

#[derive(Debug)]
struct Readers(Arc<dyn ParquetFileReaderFactory>);

impl ParquetFileReaderFactory for Readers {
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
    Ok(ParquetMetaData::new(footer.file_metadata().clone(), groups))
}
