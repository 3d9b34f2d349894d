//! Refuses casts that the planner adds: of an integer that is inserted as a date, of a fine time that is inserted as an
//! integer, and of a fraction in a recursive query that began with an integer.

use std::ops::ControlFlow;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, WriteOp};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Query, SelectItem, SetExpr, visit_statements_mut};

use super::unchecked::is_unchecked_plan;
use crate::datafusion::repairs::values::{has_fraction, refuse_day_number};
use crate::datafusion::steps::unaliased;
use crate::datafusion::walk::{Queries, change_queries};

/// In a plan, a written cast looks like an added one. Written twice, the outer one changes nothing and passes.
pub(super) fn double_written(mut statement: Statement) -> Result<Statement> {
    change_queries(&mut Queries(&mut statement), in_recursive_terms)?;
    let _ = visit_statements_mut(&mut Queries(&mut statement), in_inserted_rows);
    Ok(statement)
}

fn in_inserted_rows(statement: &mut ast::Statement) -> ControlFlow<()> {
    if let ast::Statement::Insert(insert) = statement
        && let Some(source) = &mut insert.source
        && matches!(*source.body, SetExpr::Values(_))
    {
        double_results(&mut source.body);
    }
    ControlFlow::Continue(())
}

fn in_recursive_terms(query: &mut Query) -> Result<()> {
    for named in query.with.iter_mut().filter(|with| with.recursive).flat_map(|with| &mut with.cte_tables) {
        if let SetExpr::SetOperation { right, .. } = &mut *named.query.body {
            double_results(right);
        }
    }
    Ok(())
}

fn double_results(body: &mut SetExpr) {
    match body {
        SetExpr::Query(query) => double_results(&mut query.body),
        SetExpr::Values(values) => values.rows.iter_mut().flat_map(|row| &mut row.content).for_each(double),
        SetExpr::Select(select) => {
            for item in &mut select.projection {
                if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
                    double(expr);
                }
            }
        }
        _ => {}
    }
}

fn double(expr: &mut ast::Expr) {
    match expr {
        ast::Expr::Nested(inner) => double(inner),
        ast::Expr::Cast { .. } => {
            let whole = expr.clone();
            if let ast::Expr::Cast { expr: operand, .. } = expr {
                **operand = whole;
            }
        }
        _ => {}
    }
}

/// Where DataFusion has parsed the text, a written cast in such a place is refused too.
pub(super) fn check_unchecked(step: &LogicalPlan) -> Result<()> {
    let Err(refusal) = check_step(step) else { return Ok(()) };
    let is_listed = |rows: &&LogicalPlan| matches!(rows.inputs()[..], [LogicalPlan::Values(_)]);
    if is_unchecked_plan(step) || step.inputs().iter().any(is_listed) {
        return Err(refusal.context("if the statement has a cast there, run it with run_sql"));
    }
    Ok(())
}

pub(super) fn check_step(step: &LogicalPlan) -> Result<()> {
    match step {
        LogicalPlan::Dml(dml) if matches!(dml.op, WriteOp::Insert(_)) => inserted(&dml.input),
        LogicalPlan::RecursiveQuery(query) => repeated(&query.name, &query.recursive_term),
        _ => Ok(()),
    }
}

fn inserted(rows: &LogicalPlan) -> Result<()> {
    let LogicalPlan::Projection(projection) = rows else { return Ok(()) };
    let cells = match &*projection.input {
        LogicalPlan::Values(values) => &values.values[..],
        _ => &[],
    };
    let exprs = projection.expr.iter().chain(cells.iter().flatten());
    exprs.filter_map(|expr| cast_of(expr, projection.input.schema())).try_for_each(|(from, to)| match from {
        DataType::Timestamp(unit, _) if unit != TimeUnit::Second && to.is_integer() => {
            plan_err!("as an integer, this time would count fractions of seconds: write to_unixtime(…), or a cast")
        }
        _ => refuse_day_number(&from, to),
    })
}

fn repeated(name: &str, term: &LogicalPlan) -> Result<()> {
    let LogicalPlan::Projection(projection) = term else { return Ok(()) };
    let mut casts = projection.expr.iter().filter_map(|expr| cast_of(expr, projection.input.schema()));
    match casts.find(|(from, to)| has_fraction(from) && to.is_integer()) {
        Some((from, to)) => {
            plan_err!(
                "a column of the recursive query {name} starts as {to} and goes on as {from}: cast its first value"
            )
        }
        None => Ok(()),
    }
}

fn cast_of<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<(DataType, &'a DataType)> {
    let Expr::Cast(cast) = unaliased(expr) else { return None };
    Some((cast.expr.get_type(schema).ok()?, cast.field.data_type()))
}
