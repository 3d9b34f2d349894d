//! The server's tests, such as `has`, give 0 or 1, and so do its columns of flags. DataFusion wants booleans, and has no
//! hook for a whole condition. So each that may be such a number becomes the left side of an operator of ours.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::planner::{PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, JoinConstraint, JoinOperator, Select, UnaryOperator, Value, VisitMut, VisitorMut,
};

use crate::datafusion::dialect::server_function;
use crate::datafusion::templates::take;
use crate::datafusion::walk::Queries;

const OPERATOR: &str = "IS A CONDITION";

pub(in crate::datafusion::dialect) fn mark(statement: &mut Statement) {
    let _ = Queries(statement).visit(&mut Conditions);
}

struct Conditions;

impl VisitorMut for Conditions {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        [&mut select.selection, &mut select.having, &mut select.qualify].into_iter().flatten().for_each(mark_one);
        select.from.iter_mut().flat_map(|from| &mut from.joins).for_each(in_join);
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, part: &mut ast::TableFactor) -> ControlFlow<()> {
        if let ast::TableFactor::NestedJoin { table_with_joins, .. } = part {
            table_with_joins.joins.iter_mut().for_each(in_join);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        match expr {
            ast::Expr::UnaryOp { op: UnaryOperator::Not, expr } => mark_one(expr),
            ast::Expr::Function(call) => call.filter.iter_mut().for_each(|test| mark_one(test)),
            ast::Expr::Case { operand: None, conditions, .. } => {
                conditions.iter_mut().for_each(|branch| mark_one(&mut branch.condition));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn in_join(join: &mut ast::Join) {
    use JoinOperator::{Inner, Join, Left, LeftOuter, LeftSemi};
    if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | LeftSemi(on) = &mut join.join_operator
        && let JoinConstraint::On(test) = on
    {
        mark_one(test);
    }
}

fn mark_one(test: &mut ast::Expr) {
    match test {
        ast::Expr::Nested(inner) => mark_one(inner),
        ast::Expr::Function(_) | ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_) => {
            let (left, right) = (Box::new(take(test)), Box::new(ast::Expr::value(Value::Null)));
            *test = ast::Expr::BinaryOp { left, op: BinaryOperator::Custom(OPERATOR.into()), right };
        }
        _ => {}
    }
}

pub(in crate::datafusion::dialect) fn as_booleans(
    mut raw: RawBinaryExpr,
    schema: &DFSchema,
) -> Result<PlannerResult<RawBinaryExpr>> {
    let as_boolean = |test: &mut Expr| {
        let Ok(own) = test.get_type(schema) else { return };
        if own == DataType::UInt8 || ((own.is_integer() || own.is_null()) && server_function(test).is_some()) {
            *test = Expr::not_eq(std::mem::take(test), lit(0_u8));
        }
    };
    match &raw.op {
        BinaryOperator::And | BinaryOperator::Or => [&mut raw.left, &mut raw.right].into_iter().for_each(as_boolean),
        BinaryOperator::Custom(name) if name == OPERATOR => {
            as_boolean(&mut raw.left);
            return Ok(PlannerResult::Planned(raw.left));
        }
        _ => {}
    }
    Ok(PlannerResult::Original(raw))
}
