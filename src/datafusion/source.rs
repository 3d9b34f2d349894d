//! The scan: one remote query as a physical data source.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::datasource::source::DataSource;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, Partitioning};
use futures::{TryStreamExt, stream};

use super::remote::RemoteQuery;

#[derive(Debug)]
pub(super) struct ClickHouseSource {
    query: RemoteQuery,
}

impl ClickHouseSource {
    pub(super) fn new(query: RemoteQuery) -> Self {
        Self { query }
    }
}

impl DataSource for ClickHouseSource {
    fn open(&self, _partition: usize, _context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        // The query starts on the first poll, so a side of a join that waits its turn holds no connection.
        let batches = stream::once(self.query.clone().run(self.query.request()?)).try_flatten().err_into();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.query.schema(), batches)))
    }

    fn fmt_as(&self, format: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => {
                write!(f, "format=clickhouse\nsql={}", self.query.sql().replace('\n', " "))
            }
            _ => write!(f, "ClickHouse sql={}", self.query.sql()),
        }
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(1)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        let schema = self.query.schema();
        let key = |(at, options)| PhysicalSortExpr::new(Arc::new(Column::new(schema.field(at).name(), at)), options);
        EquivalenceProperties::new_with_orderings(schema.clone(), [self.query.ordering().into_iter().map(key)])
    }

    fn partition_statistics(&self, _partition: Option<usize>) -> Result<Arc<Statistics>> {
        Ok(Arc::new(Statistics::new_unknown(&self.query.schema())))
    }

    fn with_fetch(&self, _limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(&self, _projection: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
