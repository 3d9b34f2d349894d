//! A correlated subquery over an aggregate without keys. That has a row even where no input row matches, so the outer
//! rows are left-joined with its groups, and the steps above it become expressions.

use datafusion::common::{Result, internal_err};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{Aggregate, Distinct, Expr, ExprSchemable, JoinType, LogicalPlan, lit};

use super::lift::bounds;
use super::outer::Outer;
use crate::datafusion::steps::{all_columns, map_columns};

/// The subquery's one row, as expressions over the outer rows.
pub(super) struct Row {
    pub values: Vec<Expr>,
    /// What `HAVING` and the like ask of it. None is ever NULL.
    pub conditions: Vec<Expr>,
}

impl Outer<'_> {
    pub(super) fn is_single_row(&self, plan: &LogicalPlan) -> bool {
        match plan {
            LogicalPlan::Aggregate(step) => step.group_expr.is_empty() && !self.scope().references_in(plan).is_empty(),
            LogicalPlan::EmptyRelation(step) => step.produce_one_row && step.schema.fields().is_empty(),
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::Distinct(Distinct::All(_)) => self.is_single_row(plan.inputs()[0]),
            _ => false,
        }
    }

    pub(super) fn single_row(&mut self, plan: &LogicalPlan) -> Result<Row> {
        let input = match (plan, &plan.inputs()[..]) {
            (LogicalPlan::Aggregate(step), _) => return self.totals(step),
            (_, [input]) => *input,
            _ => return Ok(Row { values: Vec::new(), conditions: Vec::new() }),
        };
        let mut row = self.single_row(input)?;
        let value_of = |column| Ok(row.values[input.schema().index_of_column(&column)?].clone());
        let over_row = |expr: &Expr| self.scope().resolve(map_columns(expr.clone().unalias(), value_of)?);
        match plan {
            LogicalPlan::Projection(step) => row.values = step.expr.iter().map(over_row).collect::<Result<_>>()?,
            LogicalPlan::Filter(step) => {
                let condition = over_row(&step.predicate)?;
                row.conditions.push(condition.is_true());
            }
            LogicalPlan::Limit(step) if !matches!(bounds(step)?, (0, None | Some(1..))) => {
                row.conditions.push(lit(false))
            }
            _ => {}
        }
        Ok(row)
    }

    fn totals(&mut self, step: &Aggregate) -> Result<Row> {
        let groups = self.scope().groups(&step.input, &[], &step.aggr_expr)?;
        let mut keys = all_columns(&groups.plan);
        let results = keys.split_off(keys.len() - step.aggr_expr.len());
        let results = self.join(groups, results, JoinType::Left)?;
        let or_default = |(result, call): (&Expr, &Expr)| {
            // A sum of wide decimals stands under a cast.
            let Some(Expr::AggregateFunction(call)) = find_aggregate_exprs([call]).pop() else {
                return internal_err!("{call} is no aggregate");
            };
            let of_no_rows = call.func.default_value(&result.get_type(self.plan.schema())?)?;
            Ok(if of_no_rows.is_null() { result.clone() } else { coalesce(vec![result.clone(), lit(of_no_rows)]) })
        };
        let values = results.iter().zip(&step.aggr_expr).map(or_default).collect::<Result<_>>()?;
        Ok(Row { values, conditions: Vec::new() })
    }
}
