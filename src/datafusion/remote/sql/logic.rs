//! The allow-list: walks an expression, and pushes NOT down to its leaves.
//!
//! With no NOT above it, a leaf need not tell false from NULL, and the primary index sees plain comparisons.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, Operator};

use super::compare::{Comparison, compare, is_distinct, is_member};
use super::condition::Condition;
use super::external;
use super::like::like;
use super::value::Operand;
use super::{Scope, SizeLimit};

/// Well within the server's `max_parser_depth`. A chain of one operator counts once.
const MAX_DEPTH: usize = 32;

impl Scope {
    /// The rows for which DataFusion finds `filter` true.
    pub(crate) fn condition(&self, filter: &Expr) -> Option<Condition> {
        Renderer::new(self).is(filter, true).filter(|_| super::gates::runs_filter(self.release, filter))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Renderer<'a> {
    pub scope: &'a Scope,
    depth: usize,
}

impl<'a> Renderer<'a> {
    pub(super) fn new(scope: &'a Scope) -> Self {
        Self { scope, depth: 0 }
    }

    pub(super) fn deeper(self) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { depth: self.depth + 1, ..self })
    }

    /// The rows for which `expr` is `truth`, and so not NULL.
    pub(super) fn is(self, expr: &Expr, truth: bool) -> Option<Condition> {
        let inner = self.deeper()?;
        let exactly = |condition: Condition, wanted| if wanted { condition } else { condition.complement() };
        match expr {
            Expr::Not(expr) => inner.is(expr, !truth),
            Expr::BinaryExpr(binary) => inner.binary(binary, truth),
            Expr::Between(between) => inner.between(between, truth),
            Expr::InList(list) => inner.in_list(list, truth),
            Expr::Like(pattern) => inner.like(pattern, truth),
            Expr::IsNull(expr) | Expr::IsUnknown(expr) => Some(inner.operand(expr)?.is_null(truth)),
            Expr::IsNotNull(expr) | Expr::IsNotUnknown(expr) => Some(inner.operand(expr)?.is_null(!truth)),
            Expr::IsTrue(expr) => Some(exactly(inner.is(expr, true)?, truth)),
            Expr::IsFalse(expr) => Some(exactly(inner.is(expr, false)?, truth)),
            Expr::IsNotTrue(expr) => Some(exactly(inner.is(expr, true)?, !truth)),
            Expr::IsNotFalse(expr) => Some(exactly(inner.is(expr, false)?, !truth)),
            Expr::Literal(ScalarValue::Boolean(value), _) => Some(Condition::Constant(*value == Some(truth))),
            Expr::Alias(alias) => inner.is(&alias.expr, truth),
            Expr::Column(_) | Expr::Cast(_) | Expr::TryCast(_) | Expr::Case(_) | Expr::ScalarFunction(_) => {
                compare(&inner.operand(expr)?, Comparison::Eq, &Operand::Literal(truth.into()))
            }
            _ => None,
        }
    }

    fn binary(self, binary: &BinaryExpr, truth: bool) -> Option<Condition> {
        let operands = || Some((self.operand(&binary.left)?, self.operand(&binary.right)?));
        match binary.op {
            Operator::And | Operator::Or => {
                let terms = chain(binary).into_iter().map(|term| self.is(term, truth)).collect::<Option<Vec<_>>>()?;
                Some(if (binary.op == Operator::And) == truth { Condition::all(terms) } else { Condition::any(terms) })
            }
            Operator::IsDistinctFrom | Operator::IsNotDistinctFrom => {
                let (left, right) = operands()?;
                is_distinct(&left, &right, (binary.op == Operator::IsDistinctFrom) == truth)
            }
            operator => {
                let comparison = Comparison::of(operator)?;
                let (left, right) = operands()?;
                compare(&left, if truth { comparison } else { comparison.negated() }, &right)
            }
        }
    }

    fn between(self, between: &Between, truth: bool) -> Option<Condition> {
        let value = self.operand(&between.expr)?;
        let bound = |comparison, bound| compare(&value, comparison, &self.operand(bound)?);
        Some(if truth == between.negated {
            Condition::any([bound(Comparison::Lt, &between.low)?, bound(Comparison::Gt, &between.high)?])
        } else {
            Condition::all([bound(Comparison::GtEq, &between.low)?, bound(Comparison::LtEq, &between.high)?])
        })
    }

    fn in_list(self, list: &InList, truth: bool) -> Option<Condition> {
        let operands = |exprs: &[Expr]| exprs.iter().map(|expr| self.operand(expr)).collect::<Option<Vec<_>>>();
        let wanted = truth != list.negated;
        if let Expr::ScalarFunction(tuple) = &*list.expr
            && tuple.name() == "struct"
        {
            return wanted.then(|| external::is_tuple_member(self.scope, &operands(&tuple.args)?, &list.list))?;
        }
        let (operand, members) = (self.operand(&list.expr)?, operands(&list.list)?);
        if external::is_long(&members)
            && let Some(condition) = external::is_member(self.scope, &operand, &members, wanted)
        {
            return Some(condition);
        }
        (1..=SizeLimit::DEFAULT.nodes).contains(&members.len()).then(|| is_member(&operand, &members, wanted))?
    }

    fn like(self, expr: &Like, truth: bool) -> Option<Condition> {
        let (Operand::Value(value), Operand::Literal(pattern), None | Some('\\')) =
            (self.operand(&expr.expr)?, self.operand(&expr.pattern)?, expr.escape_char)
        else {
            return None;
        };
        like(&value, pattern.try_as_str()??, expr.case_insensitive, truth != expr.negated)
    }
}

/// The terms of a chain of one operator, however it is nested.
fn chain(binary: &BinaryExpr) -> Vec<&Expr> {
    let mut terms = Vec::new();
    let mut pending = vec![&*binary.right, &*binary.left];
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::BinaryExpr(inner) if inner.op == binary.op => pending.extend([&*inner.right, &*inner.left]),
            term => terms.push(term),
        }
    }
    terms
}
