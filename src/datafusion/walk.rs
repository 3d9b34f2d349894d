//! Walks over syntax trees. DataFusion's statements wrap those of its parser.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::JoinType;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Join, JoinConstraint, JoinOperator, Query, Value, Visit, VisitMut, Visitor, VisitorMut,
    visit_expressions, visit_expressions_mut,
};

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

/// The queries of a statement, for a visitor that changes them.
pub(super) struct Queries<'a>(pub &'a mut Statement);

impl VisitMut for Queries<'_> {
    fn visit<V: VisitorMut>(&mut self, visitor: &mut V) -> ControlFlow<V::Break> {
        match &mut *self.0 {
            Statement::Statement(statement) => VisitMut::visit(statement, visitor),
            Statement::Explain(explain) => Queries(&mut explain.statement).visit(visitor),
            Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
                VisitMut::visit(query, visitor)
            }
            Statement::CopyTo(_) | Statement::CreateExternalTable(_) | Statement::Reset(_) => ControlFlow::Continue(()),
        }
    }
}

pub(super) fn each_expression(node: &impl Visit, mut see: impl FnMut(&Expr)) {
    let _ = visit_expressions(node, |expr| {
        see(expr);
        ControlFlow::<()>::Continue(())
    });
}

/// From the leaves up.
pub(super) fn change_expressions(node: &mut impl VisitMut, mut change: impl FnMut(&mut Expr)) {
    let _ = visit_expressions_mut(node, |expr| {
        change(expr);
        ControlFlow::<()>::Continue(())
    });
}

/// From the innermost query out, until `change` fails.
pub(super) fn change_queries(node: &mut impl VisitMut, change: impl FnMut(&mut Query) -> Result<()>) -> Result<()> {
    outcome(node.visit(&mut EachQuery(change)))
}

struct EachQuery<F>(F);

impl<F: FnMut(&mut Query) -> Result<()>> VisitorMut for EachQuery<F> {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        flow(self.0(query))
    }
}

/// The name of a parameter, with its `$`.
pub(super) fn placeholder(expr: &Expr) -> Option<&str> {
    let Expr::Value(literal) = expr else { return None };
    if let Value::Placeholder(name) = &literal.value { Some(name) } else { None }
}

/// The name as DataFusion's planner folds it.
pub(super) fn normalized(name: &Ident) -> String {
    IdentNormalizer::default().normalize(name.clone())
}

pub(super) fn flow(outcome: Result<()>) -> ControlFlow<DataFusionError> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

pub(super) fn outcome(flow: ControlFlow<DataFusionError>) -> Result<()> {
    flow.break_value().map_or(Ok(()), Err)
}

/// Nothing for a kind of join that DataFusion does not plan.
pub(super) fn kind_of(join: &Join) -> Option<(JoinType, &JoinConstraint)> {
    Some(match &join.join_operator {
        JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on @ JoinConstraint::None) => {
            (JoinType::Inner, on)
        }
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinType::Left, on),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinType::Right, on),
        JoinOperator::FullOuter(on) => (JoinType::Full, on),
        JoinOperator::LeftSemi(on) => (JoinType::LeftSemi, on),
        JoinOperator::RightSemi(on) => (JoinType::RightSemi, on),
        JoinOperator::LeftAnti(on) => (JoinType::LeftAnti, on),
        JoinOperator::RightAnti(on) => (JoinType::RightAnti, on),
        _ => return None,
    })
}
