//! Follows a value back through expressions and steps, to what its type does not tell.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, TableScan};

use super::scope::{Scope, as_call, branches, input_schema};
use crate::datafusion::ClickHouseTable;
use crate::types::Type;

/// Says whether an expression is what is looked for, or `None` to look at the values that it is made of.
///
/// A table's own column comes with a scope that has no inputs.
pub(super) type Test = fn(&Expr, &Scope) -> Option<bool>;

/// A column of a step's result.
type Output<'a> = (&'a LogicalPlan, usize);

/// Whether any value that `expr` is made of passes `test`.
pub(super) fn stems_from(expr: &Expr, scope: &Scope, test: Test) -> bool {
    stems_from_table(expr, scope, test, |_| false)
}

/// The same, where `is_stored` can also say so of a table's column.
pub(super) fn stems_from_table(expr: &Expr, scope: &Scope, test: Test, is_stored: impl Fn(&Type) -> bool) -> bool {
    let mut outputs = Vec::new();
    if search(expr, scope.inputs, scope, test, &mut outputs) {
        return true;
    }
    let mut seen = HashSet::new();
    while let Some((plan, index)) = outputs.pop() {
        if !seen.insert((std::ptr::from_ref(plan), index)) {
            continue;
        }
        let Ok(schema) = input_schema(plan) else { continue };
        let inputs = plan.inputs();
        let scope = Scope { schema: &schema, inputs: &inputs };
        let exprs = definitions(plan, index);
        if exprs.iter().any(|expr| search(expr, &inputs, &scope, test, &mut outputs)) {
            return true;
        }
        match plan {
            _ if !exprs.is_empty() => {}
            LogicalPlan::TableScan(scan) => {
                let stored = Expr::Column(plan.schema().qualified_field(index).into());
                let ty = stored_type(scan, plan.schema().field(index).name());
                if test(&stored, &scope) == Some(true) || ty.is_some_and(&is_stored) {
                    return true;
                }
            }
            LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_) => {
                outputs.extend(inputs.iter().map(|input| (*input, index)));
            }
            _ if index < plan.schema().fields().len() => {
                outputs.extend(find(&inputs, &plan.schema().qualified_field(index).into()));
            }
            _ => {}
        }
    }
    false
}

/// The type that a column has on the server, without `Nullable` and `LowCardinality`.
pub(super) fn stored_type<'a>(scan: &'a TableScan, column: &str) -> Option<&'a Type> {
    ClickHouseTable::behind(&scan.source)?.stored_type(column).map(Type::base)
}

/// Searches one expression, and adds the columns that it leads to to `outputs`.
fn search<'a>(
    expr: &'a Expr,
    inputs: &[&'a LogicalPlan],
    scope: &Scope,
    test: Test,
    outputs: &mut Vec<Output<'a>>,
) -> bool {
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match (test(expr, scope), expr) {
            (Some(true), _) => return true,
            (Some(false), _) => {}
            (_, Expr::Column(column)) => outputs.extend(find(inputs, column)),
            (_, Expr::ScalarSubquery(subquery)) => outputs.push((&subquery.subquery, 0)),
            (_, Expr::Alias(alias)) => pending.push(&alias.expr),
            (_, Expr::Negative(inner)) => pending.push(inner),
            (_, Expr::Cast(cast)) => pending.push(&cast.expr),
            (_, Expr::BinaryExpr(binary)) => pending.extend([&*binary.left, &*binary.right]),
            // The cast of a branch is coercion's.
            (_, Expr::Case(case)) => {
                pending.extend(branches(case).map(|then| if let Expr::Cast(cast) = then { &*cast.expr } else { then }));
            }
            _ => pending.extend(as_call(expr).into_iter().flat_map(|(_, arguments)| arguments)),
        }
    }
    false
}

fn find<'a>(inputs: &[&'a LogicalPlan], column: &Column) -> Option<Output<'a>> {
    inputs.iter().find_map(|input| Some((*input, input.schema().maybe_index_of_column(column)?)))
}

/// The input and its column, if a step passes that on unchanged and in one place only.
pub(super) fn source_of(plan: &mut LogicalPlan, index: usize) -> Option<(&mut Arc<LogicalPlan>, usize)> {
    let (input, column) = match plan {
        LogicalPlan::SubqueryAlias(alias) => return Some((&mut alias.input, index)),
        LogicalPlan::Filter(filter) => return Some((&mut filter.input, index)),
        LogicalPlan::Sort(sort) => return Some((&mut sort.input, index)),
        LogicalPlan::Limit(limit) => return Some((&mut limit.input, index)),
        LogicalPlan::Distinct(Distinct::All(input)) => return Some((input, index)),
        LogicalPlan::Projection(projection) => {
            let Expr::Column(column) = projection.expr[index].clone().unalias() else { return None };
            is_used_once(&column, &projection.expr).then_some((&mut projection.input, column))?
        }
        LogicalPlan::Join(join) => {
            let column: Column = join.schema.qualified_field(index).into();
            (if join.left.schema().has_column(&column) { &mut join.left } else { &mut join.right }, column)
        }
        _ => return None,
    };
    let index = input.schema().maybe_index_of_column(&column)?;
    Some((input, index))
}

pub(super) fn is_used_once(column: &Column, exprs: &[Expr]) -> bool {
    exprs.iter().filter(|expr| expr.column_refs().contains(column)).count() == 1
}

/// The expressions that compute a column. There are none if the step only passes it on.
fn definitions(plan: &LogicalPlan, index: usize) -> Vec<&Expr> {
    // These steps put their own columns last.
    let from_end = |count: usize| (index + count).checked_sub(plan.schema().fields().len());
    let expr = match plan {
        LogicalPlan::Values(values) => return values.values.iter().filter_map(|row| row.get(index)).collect(),
        LogicalPlan::Projection(projection) => projection.expr.get(index),
        LogicalPlan::Distinct(Distinct::On(distinct)) => distinct.select_expr.get(index),
        LogicalPlan::Window(window) => from_end(window.window_expr.len()).and_then(|at| window.window_expr.get(at)),
        LogicalPlan::Aggregate(aggregate) => match from_end(aggregate.aggr_expr.len()) {
            Some(at) => aggregate.aggr_expr.get(at),
            None => grouping_set_to_exprlist(&aggregate.group_expr).ok().and_then(|keys| keys.get(index).copied()),
        },
        _ => None,
    };
    expr.into_iter().collect()
}
