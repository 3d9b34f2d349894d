//! ClickHouse's own clauses, a file for each. Each is put in terms that DataFusion's parser and planner have.
//!
//! What a file here does not take stays in the tree, where `check/` refuses it.

pub(super) mod array_join;
pub(super) mod conditions;
mod group_modifiers;
mod lambdas;
pub(super) mod limit_by;
mod marks;
pub(super) mod parameters;
mod prewhere;
pub(super) mod sample;
pub(super) mod settings;
mod words;

use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, Select, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;

use self::words::Words;
use crate::datafusion::walk::{Queries, change_expressions};

/// Before parsing.
pub(super) fn respell(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let mut words = Words::new(tokens);
    for at in 0..words.len() {
        array_join::respell(&mut words, at);
        lambdas::respell(&mut words, at);
        limit_by::respell(&mut words, at);
    }
    words.into_tokens()
}

/// After parsing.
pub(super) fn mend(statement: &mut Statement) {
    let is_final = settings::mark(statement).iter().any(|name| name == "final");
    let _ = Queries(statement).visit(&mut Clauses { is_final });
}

/// Before planning. `state` is this statement's alone, and gets the functions that only it calls.
pub(super) fn add_functions(state: &mut SessionState, statement: &mut Statement) -> Result<()> {
    let mut outcome = limit_by::MARK.register(state, 2).and_then(|()| group_modifiers::MARK.register(state, 0));
    change_expressions(&mut Queries(statement), |expr| {
        if let (Expr::Function(call), Ok(())) = (expr, &outcome) {
            outcome = parameters::register(call, state).and_then(|()| lambdas::register(call, state));
        }
    });
    outcome
}

/// After planning.
pub(super) fn plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan =
        plan.transform_up_with_subqueries(|step| limit_by::plan(step)?.transform_data(group_modifiers::plan))?.data;
    [limit_by::MARK, group_modifiers::MARK].iter().try_for_each(|mark| mark.refuse_in(&plan))?;
    Ok(plan)
}

struct Clauses {
    is_final: bool,
}

impl VisitorMut for Clauses {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        if !self.is_final {
            prewhere::mend(select);
        }
        group_modifiers::mend(select);
        array_join::mend(select);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Function(call) = expr {
            parameters::mend(call);
            lambdas::mend(call);
        }
        ControlFlow::Continue(())
    }
}
