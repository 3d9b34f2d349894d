//! Refuses what the parser takes and DataFusion's planner would pass over.
//!
//! Nodes are taken apart without `..` wherever the planner passes over a field, so that a new field fails to compile.
//! A field that is bound to `_` is one that the planner honours or refuses, or a mere spelling. To make a form run,
//! rewrite it in `mend/`, which comes first, and leave its refusal here.

mod expressions;
mod queries;
mod random_queries;
mod statements;
mod tables;

use std::fmt::Display;
use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, not_impl_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, Query, Select, TableFactor, Visit, Visitor};

pub(super) use self::expressions::target_type;
pub(super) use self::random_queries::is_random;
use crate::datafusion::walk::{flow, outcome, visit};

/// Whether a name is that of a function that is neither an aggregate nor a window function.
pub(super) type IsScalar<'a> = &'a dyn Fn(&str) -> bool;

pub(super) fn statement(statement: &Statement, is_scalar: IsScalar<'_>) -> Result<()> {
    statements::of_datafusion(statement)?;
    visit(statement, &mut Check { is_scalar, checks_tables: true })
}

/// A table in `FROM`, with the queries in it. The tables of those are left out, as each is planned in its turn.
pub(super) fn table(table: &TableFactor, is_scalar: IsScalar<'_>) -> Result<()> {
    tables::factor(table)?;
    outcome(table.visit(&mut Check { is_scalar, checks_tables: false }))
}

struct Check<'a> {
    is_scalar: IsScalar<'a>,
    checks_tables: bool,
}

impl Visitor for Check<'_> {
    type Break = DataFusionError;

    fn pre_visit_statement(&mut self, statement: &ast::Statement) -> ControlFlow<Self::Break> {
        flow(statements::statement(statement))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        flow(queries::query(query).and_then(|()| random_queries::used_once(query)))
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        flow(queries::select(select))
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Self::Break> {
        flow(if self.checks_tables { tables::factor(table) } else { Ok(()) })
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Self::Break> {
        flow(expressions::expression(expr, self.is_scalar))
    }
}

const ON_THE_SERVER: &str = "ClickHouse's own SQL can stand in FROM clickhouse('…')";

fn refuse(form: impl Display) -> Result<()> {
    not_impl_err!("{form} is not supported")
}

fn refuse_if(is_there: bool, form: impl Display) -> Result<()> {
    if is_there { refuse(form) } else { Ok(()) }
}

fn advise_if(is_there: bool, form: impl Display, advice: impl Display) -> Result<()> {
    if is_there { not_impl_err!("{form} is not supported: {advice}") } else { Ok(()) }
}
