//! The physical data source: a remote query, with a partition for each of its key ranges or shards.

use std::any::Any;
use std::fmt::{self, Formatter};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{Result, Statistics, internal_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::{DataSource, OpenArgs};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::{Column, DynamicFilterPhysicalExpr};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::SchedulingType;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, Partitioning};
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::super::LocalStep;
use super::runs::Runs;
use super::stream::Reading;
use super::{Scan, join_keys, routing};
use crate::client::ranges::{Distribution, Ranges};
use crate::datafusion::pushdown::remote::RemoteQuery;

/// Sets the further lines of a scan off from the operators of the plan.
const NEXT_LINE: &str = "\n        ";

#[derive(Clone, Debug)]
pub(in crate::datafusion) struct ClickHouseSource {
    query: RemoteQuery,
    split: Option<Split>,
    /// For a caller that gives the partitions no state to share.
    runs: Arc<Runs>,
    has_run: Arc<AtomicBool>,
    statistics: Statistics,
    takes_keys: bool,
    filters: Vec<DynamicFilter>,
    metrics: ExecutionPlanMetricsSet,
    pub local_steps: Arc<[LocalStep]>,
}

/// What a scan has a partition for each of.
#[derive(Clone, Debug)]
pub(super) enum Split {
    Ranges(Arc<Ranges>),
    Shards(Arc<Distribution>),
}

#[derive(Clone, Debug)]
struct DynamicFilter {
    expr: Arc<dyn PhysicalExpr>,
    /// Whether it is known to be meant for these columns; see [`routing`].
    trusted: bool,
}

impl ClickHouseSource {
    pub(super) fn new(scan: &Scan<'_>, query: RemoteQuery, split: Option<Split>, statistics: Statistics) -> Self {
        Self {
            query,
            split,
            runs: Arc::default(),
            has_run: Arc::default(),
            statistics,
            takes_keys: scan.pushdown && scan.sends_keys,
            filters: Vec::new(),
            metrics: ExecutionPlanMetricsSet::new(),
            local_steps: scan.local_steps.clone(),
        }
    }

    pub(in crate::datafusion) fn readable_sql(&self) -> String {
        self.first().readable_sql()
    }

    pub(super) fn trusting(&self, is_meant: impl Fn(&Arc<dyn PhysicalExpr>) -> bool) -> Self {
        let mut source = self.clone();
        source.filters.iter_mut().for_each(|filter| filter.trusted |= is_meant(&filter.expr));
        source
    }

    fn trusted_filters(&self) -> impl Iterator<Item = &Arc<dyn PhysicalExpr>> {
        self.filters.iter().filter(|filter| filter.trusted).map(|filter| &filter.expr)
    }

    /// The query of the first range.
    fn first(&self) -> RemoteQuery {
        match &self.split {
            Some(Split::Ranges(ranges)) => self.query.within(&ranges.conditions[0]),
            _ => self.query.clone(),
        }
    }

    fn partitions(&self) -> usize {
        match &self.split {
            Some(Split::Ranges(ranges)) => ranges.conditions.len(),
            Some(Split::Shards(distribution)) => distribution.shards.len(),
            None => 1,
        }
    }

    /// It is ready on the first poll. By then a join has its keys, and until then no connection is held.
    fn reading(&self, context: Arc<TaskContext>) -> impl Future<Output = Result<Reading>> + use<> {
        // In a plan that runs again, the filters keep the keys of the first run.
        let is_first_run = !self.has_run.swap(true, Ordering::Relaxed);
        let filters: Vec<_> = self.trusted_filters().filter(|_| is_first_run).cloned().collect();
        let mut reading = Reading { query: self.query.clone(), metrics: self.metrics.clone(), context };
        async move {
            for filter in filters.iter().filter_map(|filter| filter.downcast_ref::<DynamicFilterPhysicalExpr>()) {
                join_keys::narrow(&mut reading.query, filter)?;
            }
            Ok(reading)
        }
    }

    fn open_in(&self, runs: &Runs, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        if partition >= self.partitions() {
            return internal_err!("no partition {partition}");
        }
        let batches = match self.split.clone() {
            None => self.reading(context).and_then(Reading::whole).try_flatten_stream().boxed(),
            Some(split) => runs.open(partition, self.partitions(), &context, || {
                let reading = self.reading(context.clone());
                Box::pin(async move {
                    match split {
                        Split::Ranges(ranges) => reading.await?.in_ranges(&ranges).await,
                        Split::Shards(planned) => reading.await?.by_shard(&planned).await,
                    }
                })
            })?,
        };
        let output = BaselineMetrics::new(&self.metrics, partition);
        let batches = batches.map_ok(move |batch| batch.record_output(&output));
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(self.query.schema(), batches))))
    }
}

impl DataSource for ClickHouseSource {
    fn open(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.open_in(&self.runs, partition, context)
    }

    /// DataFusion makes it anew when a plan is reset.
    fn create_sibling_state(&self, _: &ConfigOptions) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(Arc::new(Runs::default()))
    }

    fn open_with_args(&self, args: OpenArgs) -> Result<SendableRecordBatchStream> {
        let shared = args.sibling_state.as_ref().and_then(|state| state.downcast_ref::<Runs>());
        self.open_in(shared.unwrap_or(&self.runs), args.partition, args.context)
    }

    fn fmt_as(&self, format: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        let is_tree = matches!(format, DisplayFormatType::TreeRender);
        let (name, separator) = if is_tree { ("format=clickhouse\n", "\n") } else { ("ClickHouse ", " ") };
        f.write_str(name)?;
        match self.split {
            Some(Split::Ranges(_)) => write!(f, "key_ranges={}{separator}", self.partitions())?,
            Some(Split::Shards(_)) => write!(f, "shards={}{separator}", self.partitions())?,
            None => {}
        }
        // Only their number, since a filter prints all of its keys.
        if let count @ 1.. = self.trusted_filters().count() {
            write!(f, "dynamic_filters={count}{separator}")?;
        }
        if is_tree {
            let mut steps = self.local_steps.iter().enumerate();
            steps.try_for_each(|(at, step)| writeln!(f, "stays_local_{}={}", at + 1, step))?;
            return write!(f, "sql={}", self.first().sql().replace('\n', " "));
        }
        write!(f, "sql={}", self.readable_sql().replace('\n', NEXT_LINE))?;
        self.local_steps.iter().try_for_each(|step| write!(f, "{NEXT_LINE}-- stays local: {step}"))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions())
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        let schema = self.query.schema();
        let key = |(at, options): (usize, _)| {
            PhysicalSortExpr::new(Arc::new(Column::new(schema.field(at).name(), at)), options)
        };
        let ordering: Vec<_> = self.query.ordering().into_iter().map(key).collect();
        EquivalenceProperties::new_with_orderings(schema, [ordering])
    }

    fn scheduling_type(&self) -> SchedulingType {
        SchedulingType::Cooperative
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let shares = partition.map_or(1, |_| self.partitions());
        let share = |total: &mut Precision<usize>| *total = total.map(|total| total.div_ceil(shares));
        let mut statistics = self.statistics.clone();
        share(&mut statistics.num_rows);
        share(&mut statistics.total_byte_size);
        statistics.column_statistics.iter_mut().for_each(|column| share(&mut column.byte_size));
        Ok(Arc::new(statistics))
    }

    fn with_fetch(&self, _limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn metrics(&self) -> ExecutionPlanMetricsSet {
        self.metrics.clone()
    }

    fn try_swapping_with_projection(&self, _projection: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn DataSource>>> {
        let answer = FilterPushdownPropagation::with_parent_pushdown_result(vec![PushedDown::No; filters.len()]);
        let dynamic =
            filters.into_iter().filter(|filter| self.takes_keys && join_keys::is_usable(filter, &self.query.schema()));
        let mut source = self.clone();
        source.filters.extend(dynamic.map(|expr| DynamicFilter { trusted: routing::came_directly(&expr), expr }));
        Ok(if source.filters.len() > self.filters.len() { answer.with_updated_node(Arc::new(source)) } else { answer })
    }

    /// A join collects its keys only if it finds its filter here.
    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.trusted_filters().apply_until_stop(visit)
    }
}
