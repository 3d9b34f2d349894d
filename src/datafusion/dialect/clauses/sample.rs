//! `FROM t SAMPLE 0.1`. The table gives way to a query on the server, which is never split into key ranges: a sample of
//! so many rows would be taken from each.

use datafusion::common::{Result, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, TableFactor, TableSample, TableSampleKind, TableSampleModifier, TableSampleQuantity, Value,
};

use crate::datafusion::ClickHouseTable;

/// As the server's SQL, if it has the server's form.
pub(in crate::datafusion::dialect) fn clause(sample: &TableSampleKind) -> Option<String> {
    let (TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample;
    let TableSample {
        modifier: TableSampleModifier::Sample,
        name: None,
        quantity: Some(TableSampleQuantity { parenthesized: _, value, unit: None }),
        seed: None,
        bucket: None,
        offset,
    } = &**sample
    else {
        return None;
    };
    let offset = offset.as_ref().map_or(Some(String::new()), |offset| Some(format!(" OFFSET {}", ratio(offset)?)))?;
    Some(format!("SAMPLE {}{offset}", ratio(value)?))
}

fn ratio(expr: &Expr) -> Option<String> {
    match expr {
        Expr::BinaryOp { left, op: BinaryOperator::Divide, right } => {
            Some(format!("{}/{}", ratio(left)?, ratio(right)?))
        }
        Expr::Value(literal) if matches!(literal.value, Value::Number(..)) => super::parameters::constant(expr),
        _ => None,
    }
}

pub(in crate::datafusion::dialect) fn plan_table(
    mut table: TableFactor,
    context: &mut dyn RelationPlannerContext,
) -> Result<RelationPlanning> {
    let TableFactor::Table { sample, args: None, .. } = &mut table else {
        return Ok(RelationPlanning::Original(table.into()));
    };
    let Some(clause) = sample.as_ref().and_then(clause) else { return Ok(RelationPlanning::Original(table.into())) };
    *sample = None;
    let whole = context.plan(table)?;
    let mut step = &whole;
    while let LogicalPlan::SubqueryAlias(alias) = step {
        step = &alias.input;
    }
    let stored = if let LogicalPlan::TableScan(scan) = step { ClickHouseTable::behind(&scan.source) } else { None };
    let sampled = stored.and_then(|table| table.sampled(&clause));
    let (Some(sampled), Some((Some(name), _))) = (sampled, whole.schema().iter().next()) else {
        return plan_err!("SAMPLE applies only to a ClickHouse table");
    };
    let scan = LogicalPlanBuilder::scan(name.clone(), provider_as_source(sampled?), None)?;
    Ok(RelationPlanning::Planned(PlannedRelation::new(scan.build()?, None).into()))
}
