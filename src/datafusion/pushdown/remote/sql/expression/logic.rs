//! Expressions as conditions. NOT is pushed down to the leaves.
//!
//! With no NOT above it, a leaf need not tell false from NULL, and the primary index sees plain comparisons.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, Operator};

use super::super::predicate::compare::{compare, comparison_of, has_truth, is_distinct, is_member, is_null};
use super::super::predicate::external;
use super::super::predicate::like::{like, like_computed};
use super::super::predicate::regex::Regex;
use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::tree::{Comparison, SizeLimit, call};
use super::super::value::text::as_string;
use super::super::value::{Condition, Operand};
use super::Renderer;
use crate::datafusion::steps::as_call;

/// An IN over a rising function becomes ranges up to this many members.
const MAX_RANGES: usize = 32;

impl Renderer<'_> {
    /// The rows for which `expr` is `truth`, and so not NULL.
    pub(super) fn is(self, expr: &Expr, truth: bool) -> Rendered<Condition> {
        self.deeper().and_then(|inner| inner.condition(expr, truth)).map_err(|reason| reason.in_expression(expr))
    }

    fn condition(self, expr: &Expr, truth: bool) -> Rendered<Condition> {
        let exactly = |condition: Condition, wanted| if wanted { condition } else { condition.complement() };
        match expr {
            Expr::Not(expr) => self.is(expr, !truth),
            Expr::BinaryExpr(binary) => self.binary(binary, truth),
            Expr::Between(between) => self.between(between, truth),
            Expr::InList(list) => self.in_list(list, truth),
            Expr::Like(pattern) => self.like(pattern, truth),
            Expr::IsNull(expr) | Expr::IsUnknown(expr) => Ok(is_null(&self.operand(expr)?, truth)),
            Expr::IsNotNull(expr) | Expr::IsNotUnknown(expr) => Ok(is_null(&self.operand(expr)?, !truth)),
            Expr::IsTrue(expr) => Ok(exactly(self.is(expr, true)?, truth)),
            Expr::IsFalse(expr) => Ok(exactly(self.is(expr, false)?, truth)),
            Expr::IsNotTrue(expr) => Ok(exactly(self.is(expr, true)?, !truth)),
            Expr::IsNotFalse(expr) => Ok(exactly(self.is(expr, false)?, !truth)),
            Expr::Literal(ScalarValue::Boolean(value), _) => Ok(Condition::Constant(*value == Some(truth))),
            Expr::Alias(alias) => self.is(&alias.expr, truth),
            Expr::Column(_)
            | Expr::Cast(_)
            | Expr::TryCast(_)
            | Expr::Case(_)
            | Expr::ScalarFunction(_)
            | Expr::LambdaVariable(_)
            | Expr::HigherOrderFunction(_) => has_truth(&self.operand(expr)?, truth),
            _ => Err(Reason::new("this kind of expression has no translation")),
        }
    }

    fn binary(self, binary: &BinaryExpr, truth: bool) -> Rendered<Condition> {
        let BinaryExpr { left, op, right } = binary;
        match op {
            Operator::And | Operator::Or => {
                let terms = chain(binary).into_iter().map(|term| self.is(term, truth)).collect::<Rendered<Vec<_>>>()?;
                Ok(if (*op == Operator::And) == truth { Condition::all(terms) } else { Condition::any(terms) })
            }
            Operator::RegexMatch | Operator::RegexIMatch => {
                self.matches(left, right, *op == Operator::RegexIMatch, truth)
            }
            Operator::RegexNotMatch | Operator::RegexNotIMatch => {
                self.matches(left, right, *op == Operator::RegexNotIMatch, !truth)
            }
            Operator::IsDistinctFrom | Operator::IsNotDistinctFrom => {
                is_distinct(&self.operand(left)?, &self.operand(right)?, (*op == Operator::IsDistinctFrom) == truth)
            }
            _ => {
                let comparison = comparison_of(*op).or_local("this operator has no translation")?;
                self.compare(left, if truth { comparison } else { comparison.negated() }, right)
            }
        }
    }

    fn compare(self, left: &Expr, comparison: Comparison, right: &Expr) -> Rendered<Condition> {
        let exact = || compare(&self.operand(left)?, comparison, &self.operand(right)?);
        match (left.as_literal(), right.as_literal()) {
            (Some(_), None) => self.compare(right, comparison.swapped(), left),
            (None, Some(literal)) => self.on_bare_column(left, comparison, literal, exact),
            _ => exact(),
        }
    }

    fn between(self, Between { expr, negated, low, high }: &Between, truth: bool) -> Rendered<Condition> {
        Ok(match truth == *negated {
            true => self.compare(expr, Comparison::Lt, low)?.or(self.compare(expr, Comparison::Gt, high)?),
            false => self.compare(expr, Comparison::GtEq, low)?.and(self.compare(expr, Comparison::LtEq, high)?),
        })
    }

    fn in_list(self, InList { expr, list, negated }: &InList, truth: bool) -> Rendered<Condition> {
        let wanted = truth != *negated;
        if let Some(("struct", fields)) = as_call(expr) {
            let found = external::is_tuple_member(&self.operands(fields)?, list, self.scope.server.release);
            return Ok(self.scope.attach(found.filter(|_| wanted).or_local("the engines compare tuples differently")?));
        }
        if wanted && list.len() <= MAX_RANGES && self.rises(expr) && !self.type_of(expr)?.is_floating() {
            let each = list.iter().map(|member| self.compare(expr, Comparison::Eq, member));
            return Ok(Condition::any(each.collect::<Rendered<Vec<_>>>()?));
        }
        let (operand, members) = (self.operand(expr)?, self.operands(list)?);
        if external::is_long(&members)
            && let Some(found) = external::is_member(&operand, &members, wanted, self.scope.server.release)
        {
            return Ok(self.scope.attach(found));
        }
        (1..=SizeLimit::DEFAULT.nodes).contains(&members.len()).or_local("the list is too long for the server")?;
        is_member(&operand, &members, wanted)
    }

    fn like(self, expr: &Like, truth: bool) -> Rendered<Condition> {
        match (self.operand(&expr.expr)?, self.operand(&expr.pattern)?, expr.escape_char) {
            (Operand::Value(value), Operand::Literal(pattern), None | Some('\\')) => {
                like(&value, pattern.try_as_str().flatten().or_types()?, expr.case_insensitive, truth != expr.negated)
            }
            (text, pattern @ Operand::Value(_), None | Some('\\')) if !expr.case_insensitive => {
                like_computed(&text.value()?, &pattern.value()?, truth != expr.negated)
            }
            _ => Err(Reason::new("the engines fold the case of a computed pattern differently")),
        }
    }

    fn matches(self, text: &Expr, pattern: &Expr, ignores_case: bool, wanted: bool) -> Rendered<Condition> {
        let Operand::Literal(pattern) = self.operand(pattern)? else {
            return Err(Reason::new("a regular expression has to be a constant"));
        };
        let regex = Regex::new(pattern.try_as_str().flatten().or_types()?, if ignores_case { "i" } else { "" })?;
        let text = Some(self.value(text)?).filter(|text| text.data_type.is_string()).or_types()?;
        let matches = call!("match", as_string(&text), regex.pattern);
        Ok(Condition::Term(if wanted { matches } else { !matches }))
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

/// All that a release gets which was never compared with DataFusion.
pub(super) fn only_compares_with_literals(filter: &Expr) -> bool {
    let is_literal = |expr: &Expr| expr.as_literal().is_some();
    let is_more = |expr: &Expr| match expr {
        Expr::BinaryExpr(BinaryExpr { op: Operator::And | Operator::Or, .. }) => false,
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            comparison_of(*op).is_none() || !(is_literal(left) || is_literal(right))
        }
        Expr::InList(list) => !list.list.iter().all(is_literal),
        Expr::Cast(cast) => !matches!(*cast.expr, Expr::Column(_)),
        other => {
            !matches!(other, Expr::Column(_) | Expr::Literal(..) | Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_))
        }
    };
    filter.exists(|expr| Ok(is_more(expr))).is_ok_and(|found| !found)
}
