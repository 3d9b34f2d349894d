//! In an `INSERT`, DataFusion casts every `VALUES` to the target's types, also one that a query only reads. So here each
//! of those is planned as a table, without a word of the target.

use std::ops::ControlFlow;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlannerContext, RelationPlanning};
use datafusion::sql::sqlparser::ast::{
    Insert, Query, SetExpr, Statement, TableFactor, Values, VisitMut, visit_statements_mut,
};

use crate::datafusion::templates::around_subquery;
use crate::datafusion::walk::{change_queries, flow};

pub(in crate::datafusion) fn plan_values(
    table: TableFactor,
    context: &mut dyn RelationPlannerContext,
) -> Result<RelationPlanning> {
    let TableFactor::Derived { lateral: false, subquery, alias, sample: None } = &table else {
        return Ok(RelationPlanning::Original(table.into()));
    };
    let Some(values) = bare_values(subquery) else { return Ok(RelationPlanning::Original(table.into())) };
    let no_columns = DFSchema::empty();
    let mut rows = Vec::new();
    for row in &values.rows {
        let cells = row.content.iter().map(|cell| context.sql_to_expr(cell.clone(), &no_columns));
        rows.push(cells.collect::<Result<_>>()?);
    }
    let plan = LogicalPlanBuilder::values(rows)?.build()?;
    Ok(RelationPlanning::Planned(PlannedRelation::new(plan, alias.clone()).into()))
}

fn bare_values(query: &Query) -> Option<&Values> {
    let is_bare = query.with.is_none()
        && query.order_by.is_none()
        && query.limit_clause.is_none()
        && query.pipe_operators.is_empty();
    match query.body.as_ref() {
        SetExpr::Values(values) if is_bare && !values.value_keyword => Some(values),
        _ => None,
    }
}

/// Puts the `VALUES` of `WITH`, of unions and of subqueries into a `FROM`, where [`plan_values`] sees them.
pub(super) fn in_inserts(node: &mut impl VisitMut) {
    let _ = visit_statements_mut(node, |statement| match statement {
        Statement::Insert(Insert { source: Some(rows), .. }) if bare_values(rows).is_none() => {
            flow(change_queries(rows, as_tables))
        }
        _ => ControlFlow::Continue(()),
    });
}

fn as_tables(query: &mut Query) -> Result<()> {
    let mut bodies = vec![query.body.as_mut()];
    while let Some(body) = bodies.pop() {
        match body {
            SetExpr::SetOperation { left, right, .. } => bodies.extend([left.as_mut(), right.as_mut()]),
            SetExpr::Values(_) => {
                let select = around_subquery("SELECT * FROM (VALUES (1))", |rows| *rows.body = body.clone());
                if let Some(select) = select {
                    *body = *select.body;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_casts_what_an_insert_reads() {
        let sql = "INSERT INTO b SELECT 9, x * 2 FROM (VALUES (0, 1.5)) AS v (k, x); SELECT y FROM b WHERE k = 9";
        super::super::plain::assert_wrong(sql, "3").await;
    }
}
