//! Under `shards=direct`, gives each shard of a Distributed table its share of an aggregate, a sort or a limit.
//!
//! The step stays, and combines the shards' results. It gives the same over one result for all rows, so a scan can
//! still turn to the one server when it runs.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{Result, TableReference};
use datafusion::logical_expr::{Limit, LogicalPlan, Sort, lit};

use super::{partial, pushable, remote, scan_in_place_of, server_function_in, tables_of};
use crate::client::ranges::Distribution;
use crate::datafusion::ClickHouseTable;
use crate::datafusion::steps::{constant_bounds, has_step, replace};

pub(super) async fn divided(plan: &LogicalPlan, session: &dyn Session) -> Result<LogicalPlan> {
    // The steps above become local, which neither a join of two tables nor a server's own function should.
    let [table] = &tables_of(plan)?[..] else { return Ok(plan.clone()) };
    let is_wanted = table.profile().client().config().reads_shards()
        && session.config().options().optimizer.repartition_file_scans
        && has_step(plan, combines_a_table)?
        && !has_step(plan, |step| !matches!(server_function_in(step), Ok(None)))?;
    let distribution = if is_wanted { table.distribution().await } else { None };
    let Some(distribution) = distribution else { return Ok(plan.clone()) };
    Ok(replace(plan.clone(), |step| over_shards(step, &distribution))?.data)
}

fn combines_a_table(step: &LogicalPlan) -> bool {
    matches!(step, LogicalPlan::Aggregate(_) | LogicalPlan::Sort(_) | LogicalPlan::Limit(_))
        && step.inputs().into_iter().all(is_row_by_row)
}

fn is_row_by_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(scan) => pushable(scan).is_ok(),
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {
            plan.inputs().into_iter().all(is_row_by_row)
        }
        _ => false,
    }
}

fn over_shards(step: &LogicalPlan, distribution: &Arc<Distribution>) -> Option<LogicalPlan> {
    if !combines_a_table(step) || has_step(step, |inner| matches!(inner, LogicalPlan::Subquery(_))).ok()? {
        return None;
    }
    let from_each = |share: LogicalPlan| {
        let (query, options) = remote(&share).ok()?;
        let table = ClickHouseTable::of_shards(query, options, distribution.clone());
        scan_in_place_of(&share, TableReference::bare("clickhouse_shards"), Arc::new(table), &[]).ok()
    };
    match step {
        LogicalPlan::Aggregate(aggregate) => partial::in_halves(aggregate, from_each),
        LogicalPlan::Sort(sort) => {
            Some(LogicalPlan::Sort(Sort { input: Arc::new(from_each(step.clone())?), ..sort.clone() }))
        }
        LogicalPlan::Limit(limit) => {
            let (skip, fetch) = constant_bounds(limit).ok()??;
            let rows = lit(i64::try_from(skip.checked_add(fetch?)?).ok()?);
            let share = LogicalPlan::Limit(Limit { skip: None, fetch: Some(Box::new(rows)), ..limit.clone() });
            Some(LogicalPlan::Limit(Limit { input: Arc::new(from_each(share)?), ..limit.clone() }))
        }
        _ => None,
    }
}
