//! DataFusion turns subqueries into joins that lose SQL's third truth value, the row of an aggregate over no rows, and
//! the meaning of a `LIMIT` for each outer row. Many others it cannot run. So they become joins here, before its
//! optimizer, and only uncorrelated scalar subqueries are left.
//!
//! The innermost go first. `comparison` says `IN`, `ANY` and `ALL` with `EXISTS`, `outer` joins a subquery to the rows
//! that ask it, and `lift` takes the correlation out of its plan.

mod comparison;
mod lift;
mod outer;
mod scope;
mod single_row;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, not_impl_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Distinct, Expr, Join, JoinType, LogicalPlan, Projection, Sort, Subquery, SubqueryAlias, ident,
};

use self::outer::Outer;
use self::scope::{Names, SUBQUERY, Scope, has_column, outer_references};
use crate::datafusion::hooks::coerced;
use crate::datafusion::steps::{all_columns, each_step, extend, filter, map_values, project};

/// A subquery can be read three times, so nested ones multiply.
const MAX_STEPS: usize = 10_000;

pub(super) fn lower(plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
    let names = Names::default();
    let lowered = plan.transform_up_with_subqueries(|step| {
        let lowered = match step {
            LogicalPlan::Join(join) if lateral_side(&join).is_some() => in_lateral_join(join, &names)?,
            _ if !has_subquery(&step)? => return Ok(Transformed::no(step)),
            _ => in_step(step, &names)?,
        };
        check_size(&lowered)?;
        Ok(Transformed::yes(lowered))
    })?;
    coerced(lowered, config)
}

/// Whether the plan has columns of a subquery that has become a join.
pub(super) fn is_lowered(side: &LogicalPlan) -> bool {
    side.schema().iter().any(|(table, _)| table.is_some_and(|table| table.table().starts_with(SUBQUERY)))
}

fn check_size(plan: &LogicalPlan) -> Result<()> {
    let mut steps = 0;
    each_step(plan, |_| {
        steps += 1;
        if steps > MAX_STEPS {
            return plan_err!("the subqueries are nested too deeply: their plan has more than {MAX_STEPS} steps");
        }
        Ok(())
    })
}

/// The subquery of `expr` itself, unless DataFusion can run it as it is.
fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::Exists(exists) => Some(&exists.subquery),
        Expr::InSubquery(test) => Some(&test.subquery),
        Expr::SetComparison(test) => Some(&test.subquery),
        Expr::ScalarSubquery(scalar) => {
            let is_correlated = !scalar.outer_ref_columns.is_empty() || !outer_references(&scalar.subquery).is_empty();
            is_correlated.then_some(scalar)
        }
        _ => None,
    }
}

fn needs_lowering(expr: &Expr) -> bool {
    expr.exists(|expr| Ok(subquery_of(expr).is_some())).unwrap_or(false)
}

fn has_subquery(step: &LogicalPlan) -> Result<bool> {
    let visit = |expr: &Expr| if needs_lowering(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue };
    Ok(step.apply_expressions(|expr| Ok(visit(expr)))? == TreeNodeRecursion::Stop)
}

fn in_step(step: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let result = all_columns(&step);
    let lowered = match step {
        LogicalPlan::Filter(step) => in_filter(step.predicate, Arc::unwrap_or_clone(step.input), names)?,
        LogicalPlan::Join(join) => in_join(join, names)?,
        LogicalPlan::Sort(ref sort) => in_sort(sort, with_referenced_columns(&sort.input, &step)?, names)?,
        LogicalPlan::Projection(_)
        | LogicalPlan::Aggregate(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Distinct(Distinct::On(_)) => {
            let input = step.inputs()[0].clone();
            in_values(step, input, names)?
        }
        other => return not_impl_err!("a subquery of this kind is not supported in {}", other.display()),
    };
    if lowered.schema().fields().len() == result.len() { Ok(lowered) } else { project(lowered, result) }
}

fn in_filter(predicate: Expr, input: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let (tests, plain): (Vec<_>, Vec<_>) = split_conjunction_owned(predicate).into_iter().partition(needs_lowering);
    let mut outer = Outer::new(filter(input, plain)?, names);
    for test in tests {
        outer.keep(test, true)?;
    }
    Ok(outer.plan)
}

fn in_values(step: LogicalPlan, input: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let mut outer = Outer::new(input, names);
    let step = map_values(step, |expr| outer.value(expr))?.data;
    step.map_children(|_| Ok(Transformed::yes(outer.plan.clone())))?.data.recompute_schema()
}

fn in_sort(sort: &Sort, input: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let mut outer = Outer::new(input, names);
    let (mut keys, mut values) = (sort.expr.clone(), Vec::new());
    for key in keys.iter_mut().filter(|key| needs_lowering(&key.expr)) {
        let name = names.next("__order");
        let value = std::mem::replace(&mut key.expr, ident(&name));
        values.push(outer.value(value.unalias())?.data.alias(name));
    }
    Ok(LogicalPlan::Sort(Sort { expr: keys, input: Arc::new(extend(outer.plan, values)?), fetch: sort.fetch }))
}

/// A subquery in `ORDER BY` may name columns that the select list leaves out.
fn with_referenced_columns(input: &LogicalPlan, sort: &LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(Projection { expr, input: source, .. }) = input else { return Ok(input.clone()) };
    let mut values = expr.clone();
    sort.apply_subqueries(|subquery| {
        let LogicalPlan::Subquery(subquery) = subquery else { return Ok(TreeNodeRecursion::Continue) };
        let is_left_out = |column: &Column| !has_column(input, column) && has_column(source, column);
        for column in outer_references(&subquery.subquery).into_iter().filter(is_left_out).map(Expr::Column) {
            if !values.contains(&column) {
                values.push(column);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    project(source.as_ref().clone(), values)
}

fn in_join(mut join: Join, names: &Names) -> Result<LogicalPlan> {
    let Some(condition) = join.filter.take() else { return not_impl_err!("a subquery as the key of a join") };
    if join.join_type == JoinType::Inner {
        return in_filter(condition, LogicalPlan::Join(join), names);
    }
    let mut left = Outer::new(join.left.as_ref().clone(), names);
    let mut right = Outer::new(join.right.as_ref().clone(), names);
    let condition = condition.transform_up(|expr| {
        let Some(subquery) = subquery_of(&expr) else { return Ok(Transformed::no(expr)) };
        let mut used = outer_references(&subquery.subquery);
        used.extend(expr.column_refs().into_iter().cloned());
        let uses = |side: &Outer| used.iter().any(|column| has_column(&side.plan, column));
        match (uses(&left), uses(&right)) {
            (true, true) => not_impl_err!("a subquery in the ON of an outer join cannot use both of its sides"),
            (_, true) => right.value(expr),
            _ => left.value(expr),
        }
    })?;
    join.filter = Some(condition.data);
    join.left = Arc::new(left.plan);
    join.right = Arc::new(right.plan);
    LogicalPlan::Join(join).recompute_schema()
}

/// The right side of a lateral join, without the step that marks it as one.
fn lateral_side(join: &Join) -> Option<Result<LogicalPlan>> {
    match join.right.as_ref() {
        _ if !matches!(join.join_type, JoinType::Inner | JoinType::Left) => None,
        LogicalPlan::Subquery(side) => Some(Ok(side.subquery.as_ref().clone())),
        LogicalPlan::SubqueryAlias(SubqueryAlias { input, alias, .. }) => match input.as_ref() {
            LogicalPlan::Subquery(side) => {
                Some(SubqueryAlias::try_new(side.subquery.clone(), alias.clone()).map(LogicalPlan::SubqueryAlias))
            }
            _ => None,
        },
        _ => None,
    }
}

fn in_lateral_join(mut join: Join, names: &Names) -> Result<LogicalPlan> {
    let Some(side) = lateral_side(&join) else { return Ok(LogicalPlan::Join(join)) };
    let result = join.schema.columns().into_iter().map(Expr::Column).collect();
    let scope = Scope { rows: &join.left, names };
    let lifted = scope.lift(&side?)?;
    let conditions = lifted.conditions.into_iter().map(|condition| scope.resolve(condition));
    let conditions = conditions.collect::<Result<Vec<_>>>()?;
    join.filter = conjunction(conditions.into_iter().chain(join.filter));
    join.right = Arc::new(lifted.plan);
    let joined = LogicalPlan::Join(join).recompute_schema()?;
    project(if has_subquery(&joined)? { in_step(joined, names)? } else { joined }, result)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_loses_null_under_or() {
        let sql = "SELECT count(*) FROM a WHERE x = 0 OR k NOT IN (SELECT k FROM b)";
        super::super::plain::assert_wrong(sql, "0").await;
    }
}
