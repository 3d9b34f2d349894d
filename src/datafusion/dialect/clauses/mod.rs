//! ClickHouse's own clauses, a file for each. Each is put in terms that DataFusion's parser and planner have.
//!
//! What a file here does not take stays in the tree, where `check/` refuses it.

pub(super) mod array_join;
pub(super) mod conditions;
mod group_modifiers;
pub(super) mod lambdas;
pub(super) mod limit_by;
pub(super) mod parameters;
mod prewhere;
pub(super) mod sample;
pub(super) mod settings;
mod words;

use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, Select, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;

use self::words::Words;
use crate::datafusion::walk::Queries;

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
    settings::mark(statement);
    let _ = Queries(statement).visit(&mut Clauses);
}

struct Clauses;

impl VisitorMut for Clauses {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        prewhere::mend(select);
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
