//! The rows that a subquery is asked for, and its references to them.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ExprSchema, Result, not_impl_err};
use datafusion::logical_expr::utils::find_out_reference_exprs;
use datafusion::logical_expr::{Distinct, Expr, JoinType, LogicalPlan, Operator, binary_expr};

use super::is_lowered;
use crate::datafusion::steps::{as_references, project, replace};

/// Starts the alias of a subquery that has been joined.
pub(super) const SUBQUERY: &str = "__subquery";

/// Makes names that are unique in a plan.
#[derive(Default)]
pub(super) struct Names(Cell<usize>);

impl Names {
    pub(super) fn next(&self, prefix: &str) -> String {
        self.0.set(self.0.get() + 1);
        format!("{prefix}_{}", self.0.get())
    }
}

/// A reference to a column that `rows` lacks belongs to a query further out, and is a constant here.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub rows: &'a LogicalPlan,
    pub names: &'a Names,
}

impl Scope<'_> {
    pub(super) fn references<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Column> {
        let all = referenced_columns(exprs.into_iter().flat_map(find_out_reference_exprs));
        all.into_iter().filter(|column| has_column(self.rows, column)).collect()
    }

    pub(super) fn references_in(&self, plan: &LogicalPlan) -> Vec<Column> {
        self.references(&plan.all_out_ref_exprs())
    }

    /// Turns the references into columns, for an expression that has moved up to the rows.
    pub(super) fn resolve(&self, expr: Expr) -> Result<Expr> {
        let resolved = replace(expr, |part| match part {
            Expr::OuterReferenceColumn(_, column) if has_column(self.rows, column) => {
                Some(Expr::Column(column.clone()))
            }
            _ => None,
        });
        Ok(resolved?.data)
    }

    /// That `copy` has the value of the outer row's `column`, be it NULL.
    pub(super) fn is_copy(&self, copy: Expr, column: &Column) -> Result<Expr> {
        let is_nullable = self.rows.schema().field_from_column(column)?.is_nullable();
        let same = if is_nullable { Operator::IsNotDistinctFrom } else { Operator::Eq };
        Ok(binary_expr(copy, same, as_references(Expr::Column(column.clone()), self.rows.schema())?))
    }

    /// Each combination of values that the rows have in `columns`, once. It may have further ones.
    pub(super) fn domain(&self, columns: &[Column]) -> Result<LogicalPlan> {
        let source = without_slices(narrowest(self.rows, columns).clone())?;
        let is_volatile = |step: &LogicalPlan| Ok(step.expressions().iter().any(Expr::is_volatile));
        if source.exists(is_volatile)? {
            return not_impl_err!("this correlated subquery has to read its outer rows twice, and they are random");
        }
        let values = project(source, columns.iter().cloned().map(Expr::Column).collect())?;
        Ok(LogicalPlan::Distinct(Distinct::All(Arc::new(values))))
    }
}

/// Leaves out the joins that add none of `columns`, and the filters that need such joins.
fn narrowest<'a>(plan: &'a LogicalPlan, columns: &[Column]) -> &'a LogicalPlan {
    let has_all = |side: &LogicalPlan| columns.iter().all(|column| has_column(side, column));
    match plan {
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Full | JoinType::Right => plan,
            _ if has_all(&join.left) => narrowest(&join.left, columns),
            JoinType::Inner if has_all(&join.right) => narrowest(&join.right, columns),
            _ => plan,
        },
        LogicalPlan::Filter(filter) => {
            let narrower = narrowest(&filter.input, columns);
            if is_lowered(&filter.input) && !is_lowered(narrower) { narrower } else { plan }
        }
        _ => plan,
    }
}

/// A `LIMIT` may keep other rows when it runs again.
fn without_slices(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Limit(limit) => without_slices(Arc::unwrap_or_clone(limit.input)),
        LogicalPlan::Sort(sort) => without_slices(Arc::unwrap_or_clone(sort.input)),
        LogicalPlan::Join(ref join) if join.join_type != JoinType::Inner => Ok(plan),
        LogicalPlan::Projection(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Join(_)
        | LogicalPlan::Union(_)
        | LogicalPlan::Distinct(Distinct::All(_)) => {
            Ok(plan.map_children(|input| without_slices(input).map(Transformed::yes))?.data)
        }
        other => Ok(other),
    }
}

pub(super) fn has_column(plan: &LogicalPlan, column: &Column) -> bool {
    plan.schema().iter().any(|(table, field)| table == column.relation.as_ref() && *field.name() == column.name)
}

/// The columns of all outer queries that a plan names.
pub(super) fn outer_references(plan: &LogicalPlan) -> Vec<Column> {
    referenced_columns(plan.all_out_ref_exprs())
}

fn referenced_columns(references: impl IntoIterator<Item = Expr>) -> Vec<Column> {
    let columns = references.into_iter().filter_map(|reference| match reference {
        Expr::OuterReferenceColumn(_, column) => Some(column),
        _ => None,
    });
    each_once(columns)
}

pub(super) fn each_once(columns: impl IntoIterator<Item = Column>) -> Vec<Column> {
    let mut columns = Vec::from_iter(columns);
    columns.sort();
    columns.dedup();
    columns
}
