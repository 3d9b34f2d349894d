//! Walks over DataFusion's statements, which wrap those of its parser.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{Visit, VisitMut, Visitor, VisitorMut};

pub(super) fn visit(statement: &Statement, visitor: &mut impl Visitor<Break = DataFusionError>) -> Result<()> {
    match statement {
        Statement::Statement(statement) => outcome(statement.visit(visitor)),
        Statement::Explain(explain) => visit(&explain.statement, visitor),
        Statement::CopyTo(copy) => match &copy.source {
            CopyToSource::Query(query) => outcome(query.visit(visitor)),
            CopyToSource::Relation(name) => outcome(visitor.pre_visit_relation(name)),
        },
        Statement::CreateExternalTable(table) => {
            outcome(table.columns.visit(visitor))?;
            outcome(table.order_exprs.visit(visitor))
        }
        Statement::Reset(_) => Ok(()),
    }
}

/// Visits the statement's queries.
pub(super) fn visit_mut(
    statement: &mut Statement,
    visitor: &mut impl VisitorMut<Break = DataFusionError>,
) -> Result<()> {
    match statement {
        Statement::Statement(statement) => outcome(VisitMut::visit(statement, visitor)),
        Statement::Explain(explain) => visit_mut(&mut explain.statement, visitor),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => outcome(VisitMut::visit(query, visitor)),
            CopyToSource::Relation(_) => Ok(()),
        },
        Statement::CreateExternalTable(_) | Statement::Reset(_) => Ok(()),
    }
}

pub(super) fn flow(outcome: Result<()>) -> ControlFlow<DataFusionError> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

pub(super) fn outcome(flow: ControlFlow<DataFusionError>) -> Result<()> {
    flow.break_value().map_or(Ok(()), Err)
}
