//! A scan of files that we open ourselves, or of what only poses as files. Each file's name is its position.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use object_store::ObjectStore;

#[derive(Clone)]
pub(in crate::datafusion) struct OwnSource<O> {
    pub opener: O,
    schema: TableSchema,
    file_type: &'static str,
    /// What a plan shows of it, as `name=value`.
    label: String,
    metrics: ExecutionPlanMetricsSet,
}

impl<O: FileOpener + Clone + 'static> OwnSource<O> {
    pub(in crate::datafusion) fn config(
        opener: O,
        schema: &SchemaRef,
        file_type: &'static str,
        label: String,
    ) -> FileScanConfigBuilder {
        let source = Self { opener, schema: schema.into(), file_type, label, metrics: ExecutionPlanMetricsSet::new() };
        FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
    }
}

impl<O: FileOpener + Clone + 'static> FileSource for OwnSource<O> {
    fn create_file_opener(&self, _: Arc<dyn ObjectStore>, _: &FileScanConfig, _: usize) -> Result<Arc<dyn FileOpener>> {
        Ok(Arc::new(self.opener.clone()))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, _: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        self.file_type
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => writeln!(f, "{}", self.label.replace('\n', " ")),
            _ => write!(f, ", {}", self.label),
        }
    }

    /// A line break may lie inside quotes, so text cannot be split. Nor can a query.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
