//! Leaves a whole `INSERT … SELECT` to the server that has all its tables.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{DmlStatement, LogicalPlan, LogicalPlanBuilder, WriteOp};

use super::translated;
use crate::datafusion::ClickHouseTable;
use crate::datafusion::steps::project;
use crate::datafusion::write::on_server::{ServerInsert, StagedInserts};

/// The plan with that statement in the place of its insert, if there is one.
pub(super) async fn on_server(plan: &LogicalPlan, session: &dyn Session) -> Result<Option<LogicalPlan>> {
    if session.config().get_extension::<StagedInserts>().is_some() {
        return Ok(None);
    }
    let inner = match plan {
        LogicalPlan::Explain(explain) => &explain.plan,
        LogicalPlan::Analyze(analyze) => &analyze.input,
        other => other,
    };
    let LogicalPlan::Dml(write) = inner else { return Ok(None) };
    let Some(insert) = as_one_statement(write).await else { return Ok(None) };
    let scan = LogicalPlanBuilder::scan("clickhouse_insert", provider_as_source(Arc::new(insert)), None)?.build()?;
    Ok(Some(match plan {
        LogicalPlan::Dml(_) => scan,
        _ => plan.clone().map_children(|_| Ok(Transformed::yes(scan.clone())))?.data,
    }))
}

async fn as_one_statement(write: &DmlStatement) -> Option<ServerInsert> {
    let table = ClickHouseTable::behind(&write.target).filter(|_| write.op == WriteOp::Insert(InsertOp::Append))?;
    table.pushable()?;
    let (target, all) = (table.target(InsertOp::Append).ok()?, write.target.schema());
    let given = target.given_columns(write.input.schema().as_arrow()).ok()?;
    let rows = match &*write.input {
        _ if given.len() == all.fields().len() => (*write.input).clone(),
        LogicalPlan::Projection(row) => {
            project((*row.input).clone(), given.iter().map(|at| row.expr[*at].clone()).collect()).ok()?
        }
        _ => return None,
    };
    let (query, _) = translated(&rows).ok()?;
    ServerInsert::of(target, &Vec::from_iter(given.iter().map(|at| all.field(*at).name().as_str())), &query).await
}
