//! Reading a table: from a remote query to a physical plan.

mod join_keys;
mod metrics;
mod progress;
pub(super) mod pump;
mod routing;
mod runs;
mod source;
mod stream;

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Result, Statistics};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExecBuilder;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};

pub use self::progress::ScanProgress;
use super::LocalStep;
use super::hooks::hook;
use super::pushdown::remote::RemoteQuery;
use crate::client::ranges::{Distribution, Ranges};
pub(super) use source::ClickHouseSource;
use source::Split;

/// A join lists its keys for a scan up to these sizes. Past them, it gives only the least and the greatest.
const MAX_JOIN_KEYS: usize = 250_000;
const MAX_JOIN_KEY_BYTES: usize = 16 << 20;

/// The guess for a string, an array or a map.
const VARIABLE_WIDTH: usize = 32;

/// Lets more of a join's keys reach the server, and from more places in a plan.
pub(super) fn configure(mut state: SessionStateBuilder) -> SessionStateBuilder {
    let options = &mut state.config().get_or_insert_default().options_mut().optimizer;
    options.hash_join_inlist_pushdown_max_distinct_values =
        options.hash_join_inlist_pushdown_max_distinct_values.max(MAX_JOIN_KEYS);
    options.hash_join_inlist_pushdown_max_size = options.hash_join_inlist_pushdown_max_size.max(MAX_JOIN_KEY_BYTES);
    state.with_physical_optimizer_rule(hook("clickhouse_dynamic_filters", routing::check_routing))
}

pub(crate) struct Scan<'a> {
    pub state: &'a dyn Session,
    pub filters: &'a [Expr],
    pub pushdown: bool,
    pub sends_keys: bool,
    pub local_steps: Arc<[LocalStep]>,
    /// Those that the planner has given a share of its query each.
    pub shards: Option<Arc<Distribution>>,
}

/// A query with all of a scan's work that it can take.
pub(super) struct Narrowed {
    pub query: RemoteQuery,
    /// The table's columns that it returns: those asked for, and then those that `left_over` needs.
    #[cfg_attr(not(feature = "ballista"), expect(dead_code))]
    pub columns: Vec<usize>,
    pub left_over: Option<Expr>,
    /// Apart from the scan's limit, which DataFusion applies again.
    is_row_by_row: bool,
}

impl Scan<'_> {
    pub(super) async fn plan(
        &self,
        query: RemoteQuery,
        projection: Vec<usize>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let output = (0..projection.len()).collect();
        let narrowed = self.narrow(query, projection, limit)?;
        let shards = self.shards_of(&narrowed).await;
        let Narrowed { query, left_over, .. } = narrowed;
        let (schema, client) = (query.schema(), query.profile().client());
        let (ranges, rows) = self.split(&query, client.most_at_once()).await;
        let split = shards.map(Split::Shards).or(ranges.map(Arc::new).map(Split::Ranges));
        let source = ClickHouseSource::new(self, query, split, statistics(&schema, rows));
        let source = DataSourceExec::from_data_source(source);
        let Some(predicate) = left_over else { return Ok(source) };
        let predicate = self.state.create_physical_expr(predicate, &DFSchema::try_from(schema)?)?;
        Ok(Arc::new(FilterExecBuilder::new(predicate, source).apply_projection(Some(output))?.build()?))
    }

    pub(super) fn narrow(
        &self,
        mut query: RemoteQuery,
        mut columns: Vec<usize>,
        limit: Option<usize>,
    ) -> Result<Narrowed> {
        // Filters that each fit in a query, and so were promised as exact, may not fit in it together.
        let mut outcomes = query.filter_by(if self.pushdown { self.filters } else { &[] }).into_iter();
        let left_over = self.filters.iter().filter(|_| outcomes.next().is_none_or(|outcome| outcome.is_err()));
        let left_over = conjunction(left_over.cloned()).map(unnormalize_col);
        for column in left_over.iter().flat_map(Expr::column_refs) {
            let index = query.schema().index_of(&column.name)?;
            if !columns.contains(&index) {
                columns.push(index);
            }
        }
        let is_row_by_row = query.is_row_by_row();
        let query = query.project(&columns)?.limit(limit.filter(|_| self.pushdown && left_over.is_none()));
        Ok(Narrowed { query, columns, left_over, is_row_by_row })
    }

    /// The shards that can each be sent the query.
    pub(super) async fn shards_of(&self, narrowed: &Narrowed) -> Option<Arc<Distribution>> {
        let may_split = narrowed.is_row_by_row && self.state.config().options().optimizer.repartition_file_scans;
        match self.shards.clone() {
            None if may_split => narrowed.query.distribution().await,
            known => known,
        }
    }

    /// Up to `most` key ranges, unless one query will do, and an estimate of the rows.
    ///
    /// The look-ups only make a scan faster, and a user may lack the right to them. So none of them fails it.
    pub(super) async fn split(&self, query: &RemoteQuery, most: usize) -> (Option<Ranges>, Option<u64>) {
        let estimate = query.estimate().await;
        let estimate = estimate.inspect_err(|error| tracing::debug!(%error, "no statistics")).unwrap_or_default();
        let count = self.worthwhile_ranges(&statistics(&query.schema(), estimate.rows)).min(most);
        let ranges = query.split(&estimate, self.filters, Ranges::most(count, query.profile().settings())).await;
        (ranges.inspect_err(|error| tracing::debug!(%error, "not split")).ok().flatten(), estimate.rows)
    }

    fn worthwhile_ranges(&self, statistics: &Statistics) -> usize {
        let (config, bytes) = (self.state.config(), statistics.total_byte_size.get_value().unwrap_or(&0));
        let optimizer = &config.options().optimizer;
        match self.pushdown && optimizer.repartition_file_scans {
            true => (bytes / optimizer.repartition_file_min_size.max(1)).min(config.target_partitions()),
            false => 1,
        }
    }
}

pub(super) fn pick_columns(positions: &[usize], input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = input.schema();
    let column = |&at: &usize| {
        let name = schema.field(at).name();
        ProjectionExpr::new(Arc::new(Column::new(name, at)), name)
    };
    Ok(Arc::new(ProjectionExec::try_new(positions.iter().map(column), input)?))
}

/// Never exact, or DataFusion would answer `count(*)` from them.
pub(super) fn statistics(schema: &Schema, rows: Option<u64>) -> Statistics {
    let rows = rows.and_then(|rows| usize::try_from(rows).ok());
    let times = |width: usize| rows.map_or(Precision::Absent, |rows| Precision::Inexact(rows.saturating_mul(width)));
    let widths: Vec<_> = schema.fields().iter().map(|field| width(field.data_type())).collect();
    let mut statistics = Statistics::new_unknown(schema);
    statistics.num_rows = times(1);
    statistics.total_byte_size = times(widths.iter().sum::<usize>().max(1));
    for (column, width) in statistics.column_statistics.iter_mut().zip(widths) {
        column.byte_size = times(width);
    }
    statistics
}

fn width(data_type: &DataType) -> usize {
    match data_type {
        DataType::Null | DataType::Boolean => 1,
        DataType::Dictionary(keys, _) => width(keys),
        DataType::Struct(fields) => fields.iter().map(|field| width(field.data_type())).sum(),
        other => other.primitive_width().unwrap_or(VARIABLE_WIDTH),
    }
}
