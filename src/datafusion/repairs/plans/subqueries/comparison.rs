//! `IN`, `ANY` and `ALL`, in terms of `EXISTS`.
//!
//! `x op ANY (rows)` is true if some row compares as true, else NULL if some row compares as NULL, and else false.
//! `IN` is `= ANY`, and `x op ALL (rows)` is the negation of `ANY` with the opposite operator.

use std::sync::Arc;

use datafusion::common::{Result, ScalarValue, not_impl_err};
use datafusion::functions_aggregate::expr_fn::{max, min};
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, Operator, binary_expr, ident, lit, when};

use super::outer::{Outer, negated_unless};
use crate::datafusion::steps::{all_columns, as_references, extend, filter, project};

/// `values op ANY (rows)`, or its negation.
pub(super) struct Comparison {
    /// Over the outer rows, one for each column of `rows`.
    values: Vec<Expr>,
    op: Operator,
    rows: LogicalPlan,
    is_negated: bool,
}

impl Comparison {
    pub(super) fn of(expr: &Expr, outer: &mut Outer) -> Result<Option<Self>> {
        let (value, op, rows, is_negated) = match expr {
            Expr::InSubquery(test) => (&test.expr, Some(Operator::Eq), &test.subquery, test.negated),
            Expr::SetComparison(test) => match test.quantifier {
                SetQuantifier::Any => (&test.expr, test.op.negate().and(Some(test.op)), &test.subquery, false),
                SetQuantifier::All => (&test.expr, test.op.negate(), &test.subquery, true),
            },
            _ => return Ok(None),
        };
        let Some(op) = op else { return not_impl_err!("ANY and ALL of a subquery need a comparison operator") };
        let value = outer.value(value.as_ref().clone())?.data;
        let (mut values, rows) = match (fields_of(&value), rows.subquery.as_ref()) {
            (Some(values), LogicalPlan::Projection(step))
                if op == Operator::Eq && fields_of(&step.expr[0]).is_some_and(|row| row.len() == values.len()) =>
            {
                let fields = fields_of(&step.expr[0]).unwrap_or_default().iter();
                let fields = fields.map(|field| field.clone().alias(outer.scope().names.next("__field"))).collect();
                (values.to_vec(), project(step.input.as_ref().clone(), fields)?)
            }
            (_, rows) => (vec![value.clone()], rows.clone()),
        };
        // It is computed once for each outer row.
        for value in values.iter_mut().filter(|value| value.is_volatile()) {
            let name = outer.scope().names.next("__value");
            outer.plan = extend(std::mem::take(&mut outer.plan), vec![value.clone().alias(&name)])?;
            *value = ident(name);
        }
        Ok(Some(Self { values, op, rows, is_negated }))
    }

    pub(super) fn keep(&self, outer: &mut Outer, wanted: bool) -> Result<()> {
        let wants_match = wanted != self.is_negated;
        if self.goes_by_extremes() {
            let condition = self.is(outer, wanted)?;
            return outer.filter(condition);
        }
        outer.keep_if_exists(&self.rows_where(outer, |comparison| comparison)?, wants_match)?;
        if !wants_match && let Some(is_unknown) = self.is_unknown(outer)? {
            outer.filter(!is_unknown)?;
        }
        Ok(())
    }

    pub(super) fn is(&self, outer: &mut Outer, wanted: bool) -> Result<Expr> {
        let has_match = self.has_match(outer)?;
        if wanted != self.is_negated {
            return Ok(has_match);
        }
        Ok(match self.is_unknown(outer)? {
            Some(is_unknown) => (!has_match).and(!is_unknown),
            None => !has_match,
        })
    }

    pub(super) fn value(&self, outer: &mut Outer) -> Result<Expr> {
        let has_match = self.has_match(outer)?;
        let Some(is_unknown) = self.is_unknown(outer)? else { return Ok(negated_unless(!self.is_negated, has_match)) };
        let mut cases = when(has_match, lit(!self.is_negated));
        cases.when(is_unknown, lit(ScalarValue::Boolean(None))).otherwise(lit(self.is_negated))
    }

    /// The rows whose comparisons all pass `test`.
    fn rows_where(&self, outer: &Outer, test: fn(Expr) -> Expr) -> Result<LogicalPlan> {
        let term = |(value, column): (&Expr, Expr)| {
            Ok(test(binary_expr(as_references(value.clone(), outer.plan.schema())?, self.op, column)))
        };
        let terms = self.values.iter().zip(all_columns(&self.rows)).map(term).collect::<Result<Vec<_>>>()?;
        filter(self.rows.clone(), terms)
    }

    /// An inequality needs only the least or the greatest value, and so no join of all rows with all.
    fn goes_by_extremes(&self) -> bool {
        let data_type = self.rows.schema().field(0).data_type();
        matches!(self.op, Operator::NotEq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
            && !data_type.is_nested()
            && !data_type.is_null()
    }

    /// Never NULL.
    fn has_match(&self, outer: &mut Outer) -> Result<Expr> {
        if !self.goes_by_extremes() {
            return outer.exists(&self.rows_where(outer, |comparison| comparison)?);
        }
        let column = all_columns(&self.rows).swap_remove(0);
        let extremes = match self.op {
            Operator::Gt | Operator::GtEq => vec![min(column)],
            Operator::Lt | Operator::LtEq => vec![max(column)],
            _ => vec![min(column.clone()), max(column)],
        };
        let mut matches = Vec::new();
        for extreme in extremes {
            let extreme = extreme.alias(outer.scope().names.next("__extreme"));
            let total = Aggregate::try_new(Arc::new(self.rows.clone()), Vec::new(), vec![extreme])?;
            let extreme = outer.scalar(&LogicalPlan::Aggregate(total))?;
            matches.push(binary_expr(self.values[0].clone(), self.op, extreme).is_true());
        }
        Ok(disjunction(matches).unwrap_or(lit(false)))
    }

    /// Whether a row compares as NULL, given that none matches. It is never NULL itself, and absent if none can.
    fn is_unknown(&self, outer: &mut Outer) -> Result<Option<Expr>> {
        let mut nullable = self.values.iter().map(|value| value.nullable(outer.plan.schema()).unwrap_or(true));
        let has_null_value = nullable.any(|is_nullable| is_nullable);
        let has_null_row = self.rows.schema().fields().iter().any(|field| field.is_nullable());
        let mut causes = Vec::new();
        match &self.values[..] {
            _ if matches!(self.op, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom) => {}
            [value] => {
                if has_null_value {
                    causes.push(value.clone().is_null().and(outer.exists(&self.rows)?));
                }
                if has_null_row {
                    let is_null = all_columns(&self.rows).swap_remove(0).is_null();
                    causes.push(outer.exists(&filter(self.rows.clone(), [is_null])?)?);
                }
            }
            _ if has_null_value || has_null_row => {
                causes.push(outer.exists(&self.rows_where(outer, Expr::is_not_false)?)?);
            }
            _ => {}
        }
        Ok(disjunction(causes))
    }
}

/// The parts of `(a, b)`.
fn fields_of(row: &Expr) -> Option<&[Expr]> {
    match row {
        Expr::Alias(alias) => fields_of(&alias.expr),
        Expr::Cast(cast) => fields_of(&cast.expr),
        Expr::ScalarFunction(call) if call.name() == "struct" => Some(&call.args),
        _ => None,
    }
}
