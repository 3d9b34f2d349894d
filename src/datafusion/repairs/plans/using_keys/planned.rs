//! Merges the keys of joins that DataFusion has planned itself.
//!
//! By then `k`, `*`, `a.k` and `a.*` have all become the column `a.k`. Only `a.k` has kept its place in the text, and
//! only `a.*` has its own copy of the table's name. Where DataFusion has taken two of them for one, this refuses.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, not_impl_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::utils::find_out_reference_exprs;
use datafusion::logical_expr::{EmptyRelation, Expr, JoinConstraint, JoinType, LogicalPlan, Projection, Sort};

use super::{Key, gives_both_sides};
use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::{map_values, replace};

pub(in super::super) fn keep_spans(options: &mut ConfigOptions) {
    options.sql_parser.collect_spans = true;
}

pub(in super::super) fn merge_planned_keys(plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
    let merged = plan.transform_down_with_subqueries(|step| {
        let step = without_synonyms(step);
        Ok(Transformed::yes(merge(step, config.sql_parser.collect_spans)?.data))
    });
    Ok(merged?.data)
}

fn without_synonyms(step: LogicalPlan) -> LogicalPlan {
    match step {
        LogicalPlan::Join(join)
            if join.join_type == JoinType::LeftAnti
                && matches!(*join.right, LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, .. })) =>
        {
            without_synonyms(Arc::unwrap_or_clone(join.left))
        }
        other => other,
    }
}

fn merge(mut step: LogicalPlan, has_spans: bool) -> Rewritten {
    match &step {
        LogicalPlan::Sort(sort) => check_sort(sort)?,
        LogicalPlan::Projection(projection) => check_functions(projection)?,
        _ => {}
    }
    let keys: Vec<_> = step.inputs().into_iter().flat_map(keys_of).collect();
    if let LogicalPlan::Join(join) = &mut step {
        // The optimizer would take the keys for one column, and drop the other from a DISTINCT.
        let constraint = std::mem::replace(&mut join.join_constraint, JoinConstraint::On);
        if constraint == JoinConstraint::On {
            return Ok(Transformed::no(step));
        }
    }
    if keys.is_empty() {
        return Ok(Transformed::no(step));
    }
    keys.iter().try_for_each(|key| check_step(&step, key, has_spans))?;
    let inputs: Vec<_> = step.inputs().into_iter().cloned().collect();
    map_values(step, |expr| {
        replace(expr, |part| {
            let bare = part.try_as_col().filter(|column| inputs.iter().any(|input| is_bare(column, input)))?;
            let key = keys.iter().find(|key| key.members.contains(bare))?;
            (key.value != *part).then(|| key.value.clone())
        })
    })
}

/// The keys that the clauses of a `SELECT` over `plan` can name.
fn keys_of(plan: &LogicalPlan) -> Vec<Key> {
    let join = match plan {
        LogicalPlan::Filter(filter) => return keys_of(&filter.input),
        LogicalPlan::Window(window) => return keys_of(&window.input),
        LogicalPlan::Join(join) => join,
        _ => return Vec::new(),
    };
    let mut keys: Vec<_> = keys_of(&join.left).into_iter().chain(keys_of(&join.right)).collect();
    if join.join_constraint == JoinConstraint::Using && gives_both_sides(join.join_type) {
        for (left, right) in &join.on {
            if let Some((left, right)) = left.get_as_join_column().zip(right.get_as_join_column()) {
                let key = Key::take(&mut keys, left).merge(Key::take(&mut keys, right), join.join_type);
                keys.push(key);
            }
        }
    }
    keys.retain(|key| plan.schema().has_column(&key.members[0]));
    keys
}

/// Whether DataFusion took the column from the input's schema, for a bare name or for `*`.
fn is_bare(column: &Column, input: &LogicalPlan) -> bool {
    let Ok((Some(table), _)) = input.schema().qualified_field_from_column(column) else { return false };
    column.spans().first().is_none()
        && column.relation.as_ref().is_some_and(|own| std::ptr::eq(own.table(), table.table()))
}

/// Each mention, also of the same column.
fn mentions<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<&'a Column>> {
    let mut columns = Vec::new();
    for expr in exprs {
        expr.apply(|expr| {
            columns.extend(expr.try_as_col());
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(columns)
}

fn check_step(step: &LogicalPlan, key: &Key, has_spans: bool) -> Result<()> {
    let exprs = step.expressions();
    let is_bare = |column: &Column| step.inputs().iter().any(|input| is_bare(column, input));
    let members = mentions(&exprs)?.into_iter().filter(|column| key.members.contains(column));
    let bare: Vec<_> = members.filter(|column| is_bare(column)).collect();
    let is_shown_twice = key.members.len() > 2 && bare.iter().any(|column| *column != bare[0]);
    let mut groups = if let LogicalPlan::Aggregate(step) = step { mentions(&step.group_expr)? } else { Vec::new() };
    groups.retain(|group| **group == key.members[0]);
    let is_grouped_twice = groups.iter().any(|group| is_bare(group)) && !groups.iter().all(|group| is_bare(group));
    // In a subquery, DataFusion gives the bare name to the outer query if that has it too.
    let mut outer = exprs.iter().flat_map(find_out_reference_exprs);
    let may_be_outer = outer.any(|outer| matches!(outer, Expr::OuterReferenceColumn(_, it) if it.name == key.name()));
    let is_unclear = !key.is_leftmost() && (is_grouped_twice || !has_spans);
    if is_shown_twice || may_be_outer || is_unclear { refuse(key) } else { Ok(()) }
}

/// `SELECT k … ORDER BY a.k` has one column for both.
fn check_sort(sort: &Sort) -> Result<()> {
    let LogicalPlan::Projection(select) = sort.input.as_ref() else { return Ok(()) };
    let sorted = mentions(sort.expr.iter().map(|key| &key.expr))?;
    for key in keys_of(&select.input) {
        let mut shown = select.expr.iter().filter_map(Expr::try_as_col).filter(|column| is_bare(column, &select.input));
        let is_confused = |column: &Column| {
            key.members.contains(column)
                && key.value.try_as_col() != Some(column)
                && sorted.iter().any(|own| *own == column && own.spans().first().is_some())
        };
        if shown.any(is_confused) {
            return refuse(&key);
        }
    }
    Ok(())
}

/// `count(k)` and `count(a.k)` are computed once.
fn check_functions(select: &Projection) -> Result<()> {
    let (mut uses, mut calls, mut step) = (mentions(&select.expr)?, Vec::new(), select.input.as_ref());
    loop {
        match step {
            LogicalPlan::Filter(filter) => uses.extend(mentions([&filter.predicate])?),
            LogicalPlan::Window(window) => calls.extend(&window.window_expr),
            LogicalPlan::Aggregate(aggregate) => calls.extend(&aggregate.aggr_expr),
            _ => break,
        }
        step = step.inputs()[0];
    }
    for key in keys_of(step).iter().filter(|key| !key.is_leftmost()) {
        for call in calls.iter().filter(|call| call.column_refs().contains(&key.members[0])) {
            let (_, name) = call.qualified_name();
            if uses.iter().filter(|column| column.name == name).count() > 1 {
                return refuse(key);
            }
        }
    }
    Ok(())
}

fn refuse(key: &Key) -> Result<()> {
    not_impl_err!(
        "here DataFusion cannot tell the key `{}` of USING from other columns of that name: join with ON, or plan the \
         statement from `parse_sql`",
        key.name()
    )
}
