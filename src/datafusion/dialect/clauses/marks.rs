//! A call that stands for a clause while DataFusion plans, and is then taken out of the plan.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err, not_impl_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility, create_udf};
use datafusion::sql::sqlparser::ast;

use crate::datafusion::steps::{each_node, each_step};
use crate::datafusion::templates::call_named;

/// With the name of its clause.
#[derive(Clone, Copy)]
pub(super) struct Mark(pub &'static str);

impl Mark {
    /// As the planner looks it up.
    pub(super) fn name(self) -> String {
        self.0.to_ascii_lowercase()
    }

    pub(super) fn call(self) -> ast::Expr {
        call_named(&self.name(), Vec::new())
    }

    pub(super) fn register(self, state: &mut SessionState, arguments: usize) -> Result<()> {
        let compute = Arc::new(move |_: &_| internal_err!("{} was left in a plan", self.0));
        let types = vec![DataType::Int64; arguments];
        state.register_udf(create_udf(&self.name(), types, DataType::Boolean, Volatility::Stable, compute).into())?;
        Ok(())
    }

    pub(super) fn arguments(self, expr: &Expr) -> Option<&[Expr]> {
        let Expr::ScalarFunction(call) = expr else { return None };
        call.name().eq_ignore_ascii_case(self.0).then_some(&call.args)
    }

    /// The optimizer might drop one that is left.
    pub(super) fn refuse_in(self, plan: &LogicalPlan) -> Result<()> {
        let refuse = |expr: &Expr| match self.arguments(expr) {
            Some(_) => not_impl_err!("{} is not supported in this place: give it a query of its own", self.0),
            None => Ok(()),
        };
        each_step(plan, |step| each_node(step, refuse))
    }
}
