//! Reading a table: from a remote query to a physical plan.

mod join_keys;
mod metrics;
mod progress;
mod routing;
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
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExecBuilder;

pub use self::progress::ScanProgress;
use super::remote::RemoteQuery;
use source::ClickHouseSource;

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
    state.with_physical_optimizer_rule(Arc::new(routing::CheckRouting))
}

pub(super) struct Scan<'a> {
    pub state: &'a dyn Session,
    pub filters: &'a [Expr],
    pub pushdown: bool,
}

impl Scan<'_> {
    pub(super) async fn plan(
        &self,
        mut query: RemoteQuery,
        mut projection: Vec<usize>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // Filters that each fit in a query, and so were promised as exact, may not fit in it together.
        let left_over = self.filters.iter().filter(|filter| !(self.pushdown && query.try_filter(filter)));
        let Some(predicate) = conjunction(left_over.cloned()) else {
            return Ok(self.source(query.project(&projection)?.limit(limit.filter(|_| self.pushdown))).await);
        };
        let output = (0..projection.len()).collect();
        for column in predicate.column_refs() {
            let index = query.schema().index_of(&column.name)?;
            if !projection.contains(&index) {
                projection.push(index);
            }
        }
        let query = query.project(&projection)?;
        let predicate =
            self.state.create_physical_expr(unnormalize_col(predicate), &DFSchema::try_from(query.schema())?)?;
        let filter = FilterExecBuilder::new(predicate, self.source(query).await);
        Ok(Arc::new(filter.apply_projection(Some(output))?.build()?))
    }

    /// The look-ups only make a scan faster, and a user may lack the right to them. So none of them fails it.
    async fn source(&self, query: RemoteQuery) -> Arc<dyn ExecutionPlan> {
        let estimate = query.estimate().await;
        let estimate = estimate.inspect_err(|error| tracing::debug!(%error, "no statistics")).unwrap_or_default();
        let statistics = statistics(&query.schema(), estimate.rows);
        let parts = query.split(&estimate, self.filters, self.streams(&query, &statistics)).await;
        let parts = parts.inspect_err(|error| tracing::debug!(%error, "not split")).unwrap_or_else(|_| vec![query]);
        DataSourceExec::from_data_source(ClickHouseSource::new(parts, statistics, self.pushdown))
    }

    fn streams(&self, query: &RemoteQuery, statistics: &Statistics) -> usize {
        let (config, client) = (self.state.config(), query.profile().client());
        let optimizer = &config.options().optimizer;
        if !self.pushdown || !optimizer.repartition_file_scans || client.is_session() {
            return 1;
        }
        let worthwhile =
            statistics.total_byte_size.get_value().unwrap_or(&0) / optimizer.repartition_file_min_size.max(1);
        worthwhile.min(config.target_partitions()).min(client.config().pool_size())
    }
}

/// Never exact, or DataFusion would answer `count(*)` from them.
fn statistics(schema: &Schema, rows: Option<u64>) -> Statistics {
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
