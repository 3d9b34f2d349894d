//! The checks that the plan still allows, where DataFusion has parsed the text.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, Result, not_impl_err};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::check::is_random;
use super::{added_casts, hidden_columns, own_parser, written_types};
use crate::datafusion::steps::{each_node, each_step, has_step};

/// Whether DataFusion's parser has read this name. A checked one has a span of no width, and a DataFrame's has none.
fn is_unchecked(column: &Column) -> bool {
    column.spans().first().is_some_and(|span| span.start != span.end)
}

pub(in crate::datafusion) fn has_unchecked_column(expr: &Expr) -> bool {
    expr.exists(|part| Ok(part.try_as_col().is_some_and(is_unchecked))).unwrap_or(false)
}

/// Whether a step, or one beneath it, names such a column.
pub(super) fn is_unchecked_plan(plan: &LogicalPlan) -> bool {
    plan.exists(|step| Ok(step.expressions().iter().any(has_unchecked_column))).unwrap_or(false)
}

pub(super) fn check(plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
    each_step(&plan, |step| {
        hidden_columns::check_unchecked(step)?;
        added_casts::check_unchecked(step)?;
        each_node(step, expression)
    })?;
    if draws(&plan)? && has_step(&plan, |step| step.expressions().iter().any(has_unchecked_column))? {
        refuse_second_draws(&plan)?;
    }
    Ok(plan)
}

fn draws(plan: &LogicalPlan) -> Result<bool> {
    let is_draw = |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(call) if is_random(call.name())));
    has_step(plan, |step| step.expressions().iter().any(|expr| expr.exists(is_draw).unwrap_or(false)))
}

/// Each use of a `WITH` query has become a copy of its plan, under its name.
fn refuse_second_draws(plan: &LogicalPlan) -> Result<()> {
    let mut drawn = Vec::new();
    each_step(plan, |step| match step {
        LogicalPlan::SubqueryAlias(query) if drawn.contains(query) => not_impl_err!(
            "a second use of {}, a query that draws random values, is not supported: store its rows first",
            query.alias
        ),
        LogicalPlan::SubqueryAlias(query) if draws(step)? => {
            drawn.push(query.clone());
            Ok(())
        }
        _ => Ok(()),
    })
}

fn expression(expr: &Expr) -> Result<()> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { op: Operator::IsDistinctFrom | Operator::IsNotDistinctFrom, right, .. })
            if is_connective(right) && has_unchecked_column(expr) =>
        {
            not_impl_err!("AND or OR after IS DISTINCT FROM is not supported: put the comparison in parentheses")
        }
        Expr::Alias(alias) if alias.name == "isnull" && alias.expr.try_as_col().is_some_and(is_unchecked) => {
            not_impl_err!("ISNULL is not supported: write IS NULL")
        }
        Expr::Negative(operand) if has_unchecked_column(operand) => own_parser::refuse_xor(operand),
        _ => written_types::refuse_length(expr),
    }
}

fn is_connective(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryExpr(BinaryExpr { op: Operator::And | Operator::Or, .. }))
}
