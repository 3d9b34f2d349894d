//! Splits an aggregate that reads local columns which the server gets only as numbers.
//!
//! ```text
//! sum(price * rate)                       →    sum(total * rate)                   over  sum(price) AS total … GROUP BY rate
//! sum(CASE WHEN tier = 'a' THEN n END)    →    sum(CASE WHEN tier = 'a' THEN total END)  over  sum(n) AS total … GROUP BY tier
//! ```
//!
//! The server groups by those columns too, so that each is a constant within a group.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema};
use datafusion::functions_aggregate::expr_fn::{count, sum};
use datafusion::logical_expr::binary::binary_numeric_coercion;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{BinaryExpr, Case, Cast, Expr, ExprSchemable, Operator, cast, lit, when};

use super::partial::{Total, TwoPhases, is_extreme, never_null};

/// A decimal that holds any number of rows.
const ANY_COUNT: DataType = DataType::Decimal128(19, 0);

/// The input of an aggregate.
pub(super) struct Weights<'a> {
    pub schema: &'a DFSchema,
    /// The columns whose values the server lacks.
    pub withheld: BTreeSet<Column>,
}

impl Weights<'_> {
    pub(super) fn are_in(&self, expr: &Expr) -> bool {
        expr.column_refs().into_iter().any(|column| self.withheld.contains(column))
    }

    fn is_constant(&self, expr: &Expr) -> bool {
        !expr.is_volatile() && expr.column_refs().into_iter().all(|column| self.withheld.contains(column))
    }

    /// The call's result, over the second halves.
    pub(super) fn split(&self, call: &AggregateFunction, to: &DataType, phases: &mut TwoPhases) -> Option<Expr> {
        let AggregateFunction { func, params } = call;
        let [argument] = &params.args[..] else { return None };
        let argument = match params.filter.as_deref() {
            Some(filter) => when(filter.clone(), argument.clone()).end().ok()?,
            None => argument.clone(),
        };
        let total = |total, phases: &mut TwoPhases| {
            let of_group = self.of_group(total, &argument, phases)?;
            Some(phases.merged(sum(of_group)))
        };
        match Total::of(func) {
            _ if is_extreme(func) && self.is_constant(&argument) => {
                // A first half also marks the aggregate as split.
                phases.partial(count(lit(1_i64)));
                Some(cast(phases.merged(func.call(vec![argument.clone()])), to.clone()))
            }
            _ if params.distinct => None,
            Some(Total::Count) => never_null(total(Total::Count, phases)?),
            Some(Total::Sum) => Some(cast(total(Total::Sum, phases)?, to.clone())),
            Some(Total::Mean) if *to == DataType::Float64 => {
                Some(total(Total::Sum, phases)? / cast(total(Total::Count, phases)?, DataType::Float64))
            }
            _ => None,
        }
    }

    /// The sum or the count of `value` within one of the server's groups.
    fn of_group(&self, total: Total, value: &Expr, phases: &mut TwoPhases) -> Option<Expr> {
        let call = if total == Total::Count { count(value.clone()) } else { sum(value.clone()) };
        if !self.are_in(value) {
            return Some(phases.partial(call));
        }
        if let Some(case) = choice(value).filter(|_| !self.is_constant(value)) {
            return self.of_choice(total, case, &call.get_type(self.schema).ok()?, phases);
        }
        let (weight, factor) = match value {
            _ if self.is_constant(value) => (value, None),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Multiply, right }) => {
                let (weight, factor) = if self.are_in(left) { (left, right) } else { (right, left) };
                (is_plain(weight, self.schema, |from, _| from.is_numeric()) && !self.are_in(factor))
                    .then_some((&**weight, Some(&**factor)))?
            }
            _ => return None,
        };
        if total == Total::Count {
            let rows = phases.partial(count(factor.cloned().unwrap_or(lit(1_i64))));
            return when(weight.clone().is_not_null(), rows).end().ok();
        }
        // In these types a sum and a product wrap or round alike.
        let factor_type = match value.get_type(self.schema).ok()? {
            wide @ (DataType::Int64 | DataType::UInt64 | DataType::Float64) => wide,
            DataType::Decimal128(..) => ANY_COUNT,
            _ => return None,
        };
        let factor = match factor {
            Some(factor) => phases.partial(sum(factor.clone())),
            None => cast(phases.partial(count(lit(1_i64))), factor_type),
        };
        Some(factor * weight.clone())
    }

    /// The server adds up every branch for every row, so a branch must not be able to fail.
    fn of_choice(&self, total: Total, case: Case, to: &DataType, phases: &mut TwoPhases) -> Option<Expr> {
        let mut tests = case.expr.iter().chain(case.when_then_expr.iter().map(|(test, _)| test));
        tests.all(|test| self.is_constant(test)).then_some(())?;
        let mut branch = |value: &Expr| {
            let is_safe = self.is_constant(value) || is_plain(value, self.schema, only_widens);
            is_safe.then(|| self.of_group(total, value, phases))?.map(|part| Box::new(cast(part, to.clone())))
        };
        let branches = case.when_then_expr.iter().map(|(test, value)| Some((test.clone(), branch(value)?)));
        let branches = branches.collect::<Option<_>>()?;
        let otherwise = match &case.else_expr {
            Some(value) => Some(branch(value)?),
            None => None,
        };
        Some(Expr::Case(Case::new(case.expr, branches, otherwise)))
    }
}

/// A `CASE`, with any cast around it moved into its branches.
fn choice(value: &Expr) -> Option<Case> {
    match value {
        Expr::Case(case) => Some(case.clone()),
        Expr::Cast(Cast { expr, field }) => {
            let mut case = choice(expr)?;
            for branch in case.when_then_expr.iter_mut().map(|(_, branch)| branch).chain(&mut case.else_expr) {
                **branch = cast((**branch).clone(), field.data_type().clone());
            }
            Some(case)
        }
        _ => None,
    }
}

/// A literal or a column, under casts that are `allowed`.
fn is_plain(value: &Expr, schema: &DFSchema, allowed: fn(&DataType, &DataType) -> bool) -> bool {
    match value {
        Expr::Cast(Cast { expr, field }) => {
            expr.get_type(schema).is_ok_and(|from| allowed(&from, field.data_type())) && is_plain(expr, schema, allowed)
        }
        other => matches!(other, Expr::Column(_) | Expr::Literal(..)),
    }
}

fn only_widens(from: &DataType, to: &DataType) -> bool {
    from.is_numeric() && binary_numeric_coercion(from, to).as_ref() == Some(to)
}
