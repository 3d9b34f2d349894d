//! Joins `EXISTS` and scalar subqueries to the rows that ask them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::functions_aggregate::expr_fn::{count, first_value, max};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, Expr, ExprSchemable, JoinType, LogicalPlan, LogicalPlanBuilder, Operator,
    binary_expr, cast, ident, lit, scalar_subquery, when,
};

use super::comparison::Comparison;
use super::lift::{Lifted, bounds, equality};
use super::scope::{Names, SUBQUERY, Scope, outer_references};
use super::{needs_lowering, subquery_of};
use crate::datafusion::steps::{all_columns, filter, join, project};

pub(super) struct Outer<'a> {
    /// It gains the columns of each subquery that is joined.
    pub plan: LogicalPlan,
    names: &'a Names,
}

/// How to tell whether a subquery has a row.
enum Search {
    /// By this expression, which is never NULL.
    Known(Expr),
    Join(Box<Lifted>),
}

impl<'a> Outer<'a> {
    pub(super) fn new(plan: LogicalPlan, names: &'a Names) -> Self {
        Self { plan, names }
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        Scope { rows: &self.plan, names: self.names }
    }

    /// Gives a column for each of `values`, which are over the subquery's plan.
    pub(super) fn join(&mut self, lifted: Lifted, values: Vec<Expr>, kind: JoinType) -> Result<Vec<Expr>> {
        let count = values.len();
        let values = values.into_iter().map(|value| value.alias(self.names.next("__value"))).collect();
        let Lifted { plan, conditions, .. } = lifted.project(values)?.alias(self.names.next(SUBQUERY))?;
        let on = conditions.into_iter().map(|condition| self.scope().resolve(condition)).collect::<Result<_>>()?;
        let joined = all_columns(&plan).into_iter().take(count).collect();
        self.plan = join(std::mem::take(&mut self.plan), plan, kind, on)?;
        Ok(joined)
    }

    pub(super) fn filter(&mut self, condition: Expr) -> Result<()> {
        self.plan = filter(std::mem::take(&mut self.plan), [condition])?;
        Ok(())
    }

    /// Keeps the rows for which `test` is `wanted`, and so not NULL.
    pub(super) fn keep(&mut self, test: Expr, wanted: bool) -> Result<()> {
        if let Some(comparison) = Comparison::of(&test, self)? {
            return comparison.keep(self, wanted);
        }
        match test {
            Expr::Not(test) => self.keep(*test, !wanted),
            Expr::Exists(test) => self.keep_if_exists(&test.subquery.subquery, wanted != test.negated),
            other => {
                let condition = self.is(other, wanted)?;
                self.filter(condition)
            }
        }
    }

    /// True just where `test` is `wanted`. That often needs no word on whether it is NULL.
    fn is(&mut self, test: Expr, wanted: bool) -> Result<Expr> {
        if let Some(comparison) = Comparison::of(&test, self)? {
            return comparison.is(self, wanted);
        }
        match test {
            _ if !needs_lowering(&test) => Ok(negated_unless(wanted, test)),
            Expr::Not(test) => self.is(*test, !wanted),
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
                let op = if (op == Operator::And) == wanted { Operator::And } else { Operator::Or };
                Ok(binary_expr(self.is(*left, wanted)?, op, self.is(*right, wanted)?))
            }
            other => Ok(negated_unless(wanted, self.value(other)?.data)),
        }
    }

    /// `expr` without its subqueries.
    pub(super) fn value(&mut self, expr: Expr) -> Result<Transformed<Expr>> {
        expr.transform_up(|expr| {
            if let Some(comparison) = Comparison::of(&expr, self)? {
                return comparison.value(self).map(Transformed::yes);
            }
            Ok(Transformed::yes(match (&expr, subquery_of(&expr)) {
                (Expr::Exists(test), _) => negated_unless(!test.negated, self.exists(&test.subquery.subquery)?),
                (_, Some(scalar)) => self.scalar(&scalar.subquery)?,
                _ => return Ok(Transformed::no(expr)),
            }))
        })
    }

    pub(super) fn keep_if_exists(&mut self, plan: &LogicalPlan, wanted: bool) -> Result<()> {
        match self.search(plan)? {
            Search::Known(exists) => self.filter(negated_unless(wanted, exists)),
            Search::Join(lifted) if wanted => self.join(*lifted, Vec::new(), JoinType::LeftSemi).map(drop),
            Search::Join(lifted) => self.join(*lifted, Vec::new(), JoinType::LeftAnti).map(drop),
        }
    }

    pub(super) fn exists(&mut self, plan: &LogicalPlan) -> Result<Expr> {
        match self.search(plan)? {
            Search::Known(exists) => Ok(exists),
            Search::Join(lifted) => {
                self.join(*lifted, Vec::new(), JoinType::LeftMark)?;
                let schema = self.plan.schema();
                Ok(Expr::from(schema.qualified_field(schema.fields().len() - 1)))
            }
        }
    }

    fn search(&mut self, plan: &LogicalPlan) -> Result<Search> {
        let plan = deciding_part(plan);
        if self.is_single_row(plan) {
            return Ok(Search::Known(conjunction(self.single_row(plan)?.conditions).unwrap_or(lit(true))));
        }
        let lifted = self.scope().lift(plan)?;
        if lifted.conditions.iter().any(Expr::any_column_refs) {
            return Ok(Search::Join(lifted.into()));
        }
        let found = count(lit(1_i64)).alias(self.names.next("__found"));
        let found = LogicalPlanBuilder::from(lifted.plan).limit(0, Some(1))?.aggregate(Vec::<Expr>::new(), [found])?;
        let mut exists = self.scalar(&found.build()?)?.gt(lit(0_i64));
        for condition in lifted.conditions {
            exists = self.scope().resolve(condition)?.is_true().and(exists);
        }
        Ok(Search::Known(exists))
    }

    pub(super) fn scalar(&mut self, plan: &LogicalPlan) -> Result<Expr> {
        if outer_references(plan).is_empty() {
            return Ok(scalar_subquery(Arc::new(plan.clone())));
        }
        let column = Column::from(plan.schema().qualified_field(0));
        let value = if self.is_single_row(plan) {
            let mut row = self.single_row(plan)?;
            let value = row.values.swap_remove(0);
            match conjunction(row.conditions) {
                Some(is_present) => when(is_present, value).end()?,
                None => value,
            }
        } else if has_one_row_at_most(plan) {
            let lifted = self.scope().lift(plan)?;
            self.join(lifted, vec![Expr::Column(column)], JoinType::Left)?.swap_remove(0)
        } else {
            self.scalar(&self.checked(plan, column)?)?
        };
        value.cast_to(plan.schema().field(0).data_type(), self.plan.schema())
    }

    /// The plan's one value, or an error if it has several rows.
    fn checked(&self, plan: &LogicalPlan, column: Column) -> Result<LogicalPlan> {
        let (rows, value) = (self.names.next("__rows"), self.names.next("__value"));
        let any = match plan.schema().field(0).data_type().is_nested() {
            true => first_value(Expr::Column(column), Vec::new()),
            false => max(Expr::Column(column)),
        };
        let results = vec![count(lit(1_i64)).alias(&rows), any.alias(&value)];
        let totals = Aggregate::try_new(Arc::new(plan.clone()), Vec::new(), results)?;
        // Only built-in expressions reach a cluster, so the error is a cast that fails with the message as its text.
        let mut verdict = when(ident(rows).gt(lit(1_i64)), lit("a scalar subquery returned more than one row"));
        let is_single = cast(verdict.otherwise(lit("true"))?, DataType::Boolean);
        project(LogicalPlan::Aggregate(totals), vec![when(is_single, ident(value)).end()?])
    }
}

pub(super) fn negated_unless(keeps: bool, test: Expr) -> Expr {
    if keeps { test } else { Expr::Not(test.into()) }
}

/// Leaves out the top steps that have a row just if their input has.
fn deciding_part(plan: &LogicalPlan) -> &LogicalPlan {
    match plan {
        LogicalPlan::Limit(step) if matches!(bounds(step), Ok((0, None | Some(1..)))) => deciding_part(&step.input),
        LogicalPlan::Sort(step) if step.fetch.is_none() => deciding_part(&step.input),
        LogicalPlan::Projection(_) | LogicalPlan::Distinct(_) => deciding_part(plan.inputs()[0]),
        _ => plan,
    }
}

fn has_one_row_at_most(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Limit(step) => matches!(bounds(step), Ok((_, Some(0 | 1)))) || has_one_row_at_most(&step.input),
        LogicalPlan::Aggregate(step) => step.group_expr.iter().all(|key| is_pinned(key, &step.input)),
        LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Distinct(Distinct::All(_)) => has_one_row_at_most(plan.inputs()[0]),
        _ => false,
    }
}

/// Whether `key` has one value in all rows, as after `WHERE key = outer.key`.
fn is_pinned(key: &Expr, rows: &LogicalPlan) -> bool {
    let LogicalPlan::Filter(filter) = rows else { return false };
    let mut equalities = split_conjunction(&filter.predicate).into_iter().filter_map(equality);
    equalities.any(|(inner, _, outer)| inner == key && !outer.is_volatile())
}
