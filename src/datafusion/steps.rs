//! Searching and building logical plans, for the repairs and the pushdown.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DFSchemaRef, NullEquality, Result};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, FetchType, Filter, Join, JoinConstraint, JoinType, Limit, LogicalPlan, Operator, Projection, SkipType,
    SortExpr, Window, WindowFrame, when,
};

/// Whether any step passes `test`, also in a subquery.
pub(super) fn has_step(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let visit = |step: &LogicalPlan| Ok(if test(step) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    Ok(plan.apply_with_subqueries(visit)? == TreeNodeRecursion::Stop)
}

/// Shows `see` each step, also in a subquery, until it fails.
pub(super) fn each_step(plan: &LogicalPlan, mut see: impl FnMut(&LogicalPlan) -> Result<()>) -> Result<()> {
    plan.apply_with_subqueries(|step| see(step).map(|()| TreeNodeRecursion::Continue)).map(drop)
}

/// Shows `see` each node of a step's expressions, until it fails.
pub(super) fn each_node(step: &LogicalPlan, mut see: impl FnMut(&Expr) -> Result<()>) -> Result<()> {
    step.apply_expressions(|expr| expr.apply(|node| see(node).map(|()| TreeNodeRecursion::Continue))).map(drop)
}

/// Replaces each node for which `by` gives another, from the leaves up.
pub(super) fn replace<T: TreeNode>(tree: T, mut by: impl FnMut(&T) -> Option<T>) -> Result<Transformed<T>> {
    tree.transform_up(|node| Ok(by(&node).map_or(Transformed::no(node), Transformed::yes)))
}

/// Puts what `by` gives in the place of each column.
pub(super) fn map_columns(expr: Expr, mut by: impl FnMut(Column) -> Result<Expr>) -> Result<Expr> {
    let mapped = expr.transform_up(|part| match part {
        Expr::Column(column) => by(column).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    });
    Ok(mapped?.data)
}

pub(super) fn is_comparison(operator: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

pub(super) fn without_dictionary(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

pub(super) fn unaliased(mut expr: &Expr) -> &Expr {
    while let Expr::Alias(alias) = expr {
        expr = &alias.expr;
    }
    expr
}

/// The name and the arguments of a scalar, aggregate or window function's call.
pub(super) fn as_call(expr: &Expr) -> Option<(&str, &[Expr])> {
    match expr {
        Expr::ScalarFunction(call) => Some((call.func.name(), &call.args)),
        Expr::AggregateFunction(call) => Some((call.func.name(), &call.params.args)),
        Expr::WindowFunction(call) => Some((call.fun.name(), &call.params.args)),
        _ => None,
    }
}

pub(super) fn as_call_mut(expr: &mut Expr) -> Option<(&str, &mut [Expr])> {
    match expr {
        Expr::ScalarFunction(call) => Some((call.func.name(), &mut call.args)),
        Expr::AggregateFunction(call) => Some((call.func.name(), &mut call.params.args)),
        Expr::WindowFunction(call) => Some((call.fun.name(), &mut call.params.args)),
        _ => None,
    }
}

pub(super) fn all_columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// How many rows it skips and how many it takes, if both are plain numbers.
pub(super) fn constant_bounds(limit: &Limit) -> Result<Option<(usize, Option<usize>)>> {
    match (limit.get_skip_type()?, limit.get_fetch_type()?) {
        (SkipType::Literal(skip), FetchType::Literal(fetch)) => Ok(Some((skip, fetch))),
        _ => Ok(None),
    }
}

pub(super) fn has_constant(step: &LogicalPlan) -> bool {
    matches!(step, LogicalPlan::Projection(step) if !step.expr.iter().all(Expr::any_column_refs))
}

pub(super) fn project(plan: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new(values, Arc::new(plan)).map(LogicalPlan::Projection)
}

/// `values` over `input`, under the names that `schema` has in their places.
pub(super) fn with_names(schema: &DFSchemaRef, values: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    let values = values.into_iter().zip(schema.iter());
    let expr = values.map(|(value, (table, field))| value.alias_qualified(table.cloned(), field.name())).collect();
    Projection::try_new_with_schema(expr, Arc::new(input), schema.clone()).map(LogicalPlan::Projection)
}

/// The plan's columns, and then `more`.
pub(super) fn extend(plan: LogicalPlan, more: Vec<Expr>) -> Result<LogicalPlan> {
    if more.is_empty() {
        return Ok(plan);
    }
    let values = [all_columns(&plan), more].concat();
    project(plan, values)
}

/// The plan's columns, of which those in `chosen` are NULL unless `test` holds.
pub(super) fn only_when(plan: LogicalPlan, chosen: &[Column], test: &Expr) -> Result<LogicalPlan> {
    let value = |column: Column| match chosen.contains(&column) {
        true => Ok(named(when(test.clone(), Expr::Column(column.clone())).end()?, column)),
        false => Ok(Expr::Column(column)),
    };
    let values = plan.schema().columns().into_iter().map(value).collect::<Result<_>>()?;
    project(plan, values)
}

pub(super) fn filter(plan: LogicalPlan, terms: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    match conjunction(terms) {
        Some(predicate) => Filter::try_new(predicate, Arc::new(plan)).map(LogicalPlan::Filter),
        None => Ok(plan),
    }
}

/// The optimizer finds the keys among `terms`.
pub(super) fn join(left: LogicalPlan, right: LogicalPlan, kind: JoinType, terms: Vec<Expr>) -> Result<LogicalPlan> {
    let (left, right) = (Arc::new(left), Arc::new(right));
    let nulls = NullEquality::NullEqualsNothing;
    Join::try_new(left, right, Vec::new(), conjunction(terms), kind, JoinConstraint::On, nulls, false)
        .map(LogicalPlan::Join)
}

/// Adds the column `name`, which counts the rows of each partition from 1.
pub(super) fn number_rows(
    plan: LogicalPlan,
    partition_by: Vec<Expr>,
    order_by: Vec<SortExpr>,
    name: &str,
) -> Result<LogicalPlan> {
    let mut number = WindowFunction::new(row_number_udwf(), Vec::new());
    number.params.partition_by = partition_by;
    number.params.order_by = order_by;
    number.params.window_frame = WindowFrame::new(Some(true));
    Window::try_new(vec![Expr::from(number).alias(name)], Arc::new(plan)).map(LogicalPlan::Window)
}

/// Turns the columns into outer references, for an expression that moves into a subquery.
pub(super) fn as_references(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    map_columns(expr, |column| {
        let (table, field) = schema.qualified_field_from_column(&column)?;
        Ok(Expr::OuterReferenceColumn(field.clone(), Column::from((table, field))))
    })
}

/// Changes an expression, and keeps the name by which the steps above know it.
pub(super) fn keeping_name(
    expr: Expr,
    change: impl FnOnce(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<Expr>> {
    let changed = change(expr.clone().unalias())?;
    if !changed.transformed {
        return Ok(Transformed::no(expr));
    }
    let (table, name) = expr.qualified_name();
    Ok(Transformed::yes(named(changed.data, Column::new(table, name))))
}

pub(super) fn named(value: Expr, name: Column) -> Expr {
    if value.try_as_col() == Some(&name) { value } else { value.alias_qualified(name.relation, name.name) }
}

/// Changes each expression of a step, also those of a grouping set, and keeps the names of its columns.
pub(super) fn map_values(
    step: LogicalPlan,
    mut change: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let has_names = !matches!(step, LogicalPlan::Filter(_) | LogicalPlan::Join(_) | LogicalPlan::Sort(_));
    step.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(|key| keeping_name(key, &mut change)),
        _ if has_names => keeping_name(expr, &mut change),
        _ => change(expr),
    })
}
