//! Limits on the size of a statement. Planning, and even dropping a tree, recurse once for each of its levels.

use std::collections::{HashMap, VecDeque};
use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, ObjectNamePart, Query, Select, SetExpr, SetOperator, TableFactor, Visitor,
};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::datafusion::walk::{flow, normalized, visit};

/// Brackets within one another. It is the parser's own limit on its recursion.
const MAX_NESTING: usize = 50;
/// Levels of an expression, of which a chain has one for each operator.
const MAX_DEPTH: usize = 2048;
/// `SELECT`s, with those of a `WITH` query counted at each use.
const MAX_SELECTS: usize = 2048;
/// Tables and subqueries that are joined to or read from one another.
const MAX_STEPS: usize = 256;
/// Tokens cannot tell a tree's depth. They only have to stop one that would be too deep to measure and drop.
const MAX_OPERATOR_TOKENS: usize = 12 * MAX_DEPTH;
/// In a debug build.
const STACK_BYTES_OF_A_UNION: usize = 64 << 10;

fn at_most(count: usize, limit: usize, what: &str) -> Result<()> {
    if count > limit { plan_err!("the statement is too large: the limit is {limit} {what}") } else { Ok(()) }
}

fn too_deep() -> Result<()> {
    at_most(usize::MAX, MAX_DEPTH, "operators in a chain; a list after IN, or VALUES, can be of any length")
}

fn selects_within_limit(count: usize) -> Result<()> {
    at_most(count, MAX_SELECTS, "SELECTs, with those of a WITH query counted at each use")
}

/// What ends a bracket.
#[derive(Clone, Copy, PartialEq)]
enum ClosingToken {
    Bracket,
    End,
    Angle,
}

struct Bracket {
    closer: ClosingToken,
    /// The operators of the enclosing item so far.
    outer: usize,
    /// The most that an item of this list has had.
    longest: usize,
}

/// Bounds the tree before it is built. `tokens` are those of one statement, without white space.
pub(super) fn of_tokens(tokens: &[&Token]) -> Result<()> {
    let mut open: Vec<Bracket> = Vec::new();
    let (mut operators, mut set_operations, mut repeats) = (0, 0, 0);
    let mut previous = Keyword::NoKeyword;
    for token in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        let closer = open.last().map(|bracket| bracket.closer);
        let mut opens = |closer| open.push(Bracket { closer, outer: std::mem::take(&mut operators), longest: 0 });
        let mut closed = 0;
        match (token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) => opens(ClosingToken::Bracket),
            (_, Keyword::CASE) if previous != Keyword::AS => opens(ClosingToken::End),
            (Token::Lt, _) if matches!(previous, Keyword::ARRAY | Keyword::STRUCT) => opens(ClosingToken::Angle),
            (Token::RParen | Token::RBracket | Token::RBrace, _) => {
                closed =
                    open.len() - open.iter().rposition(|bracket| bracket.closer == ClosingToken::Bracket).unwrap_or(0);
            }
            (_, Keyword::END) if closer == Some(ClosingToken::End) => closed = 1,
            (Token::Gt, _) if closer == Some(ClosingToken::Angle) => closed = 1,
            (Token::ShiftRight, _) if closer == Some(ClosingToken::Angle) => closed = open.len().min(2),
            (Token::Comma, _) | (_, Keyword::WHEN | Keyword::SELECT) => {
                if let Some(bracket) = open.last_mut() {
                    bracket.longest = bracket.longest.max(operators);
                }
                operators = 0;
            }
            (_, Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS) => set_operations += 1,
            (Token::Word(_), Keyword::NoKeyword) | (Token::Number(..) | Token::SingleQuotedString(_), _) => {}
            _ => operators += 1,
        }
        for bracket in open.drain(open.len() - closed..).rev() {
            operators = bracket.outer + bracket.longest.max(operators) + 1;
        }
        // The parser does not count its recursion into `EXPLAIN EXPLAIN …` or `INTERVAL INTERVAL …`.
        repeats = if matches!(previous, Keyword::EXPLAIN | Keyword::INTERVAL) && previous == keyword {
            repeats + 1
        } else {
            0
        };
        previous = keyword;
        at_most(open.len() + repeats, MAX_NESTING, "levels of nesting")?;
        selects_within_limit(set_operations)?;
        if operators > MAX_OPERATOR_TOKENS {
            return too_deep();
        }
    }
    Ok(())
}

/// Refuses a statement past a limit. Otherwise gives the bytes of stack that cloning its set operations may take.
pub(super) fn of_statement(statement: &Statement) -> Result<usize> {
    let mut measure = Measure::default();
    visit(statement, &mut measure)?;
    Ok(measure.unions * STACK_BYTES_OF_A_UNION)
}

/// The size of a query's plan.
#[derive(Clone, Copy, Default)]
struct Size {
    selects: usize,
    steps: usize,
}

/// A query or a `SELECT` that is being measured.
#[derive(Default)]
struct Scope {
    /// Its own tables and subqueries.
    steps: usize,
    /// All the `SELECT`s in it, and the most steps beneath one of its own.
    inner: Size,
    /// The names of its `WITH` queries that are still to be measured. They are its first children.
    pending: VecDeque<String>,
    named: HashMap<String, Size>,
}

#[derive(Default)]
struct Measure {
    depth: usize,
    /// The most set operations that one query has.
    unions: usize,
    scopes: Vec<Scope>,
}

impl Measure {
    fn add(&mut self, steps: usize, inner: Size) -> Result<()> {
        let Some(scope) = self.scopes.last_mut() else { return Ok(()) };
        scope.steps += steps;
        scope.inner.selects += inner.selects;
        scope.inner.steps = scope.inner.steps.max(inner.steps);
        selects_within_limit(scope.inner.selects)?;
        at_most(scope.steps + scope.inner.steps, MAX_STEPS, "tables and subqueries that are joined or read one another")
    }

    fn leave(&mut self) -> Result<()> {
        let Some(scope) = self.scopes.pop() else { return Ok(()) };
        let size = Size { selects: scope.inner.selects, steps: scope.steps + scope.inner.steps };
        if let Some(outer) = self.scopes.last_mut()
            && let Some(name) = outer.pending.pop_front()
        {
            outer.named.insert(name, size);
            return at_most(outer.named.len(), MAX_SELECTS, "queries in a WITH");
        }
        self.add(0, size)
    }

    fn size_of(&self, table: &TableFactor) -> Option<Size> {
        let TableFactor::Table { name, .. } = table else { return None };
        let [ObjectNamePart::Identifier(name)] = &name.0[..] else { return None };
        let name = normalized(name);
        self.scopes.iter().rev().find_map(|scope| scope.named.get(&name).copied())
    }
}

fn set_operators(body: &SetExpr) -> Vec<SetOperator> {
    let mut operators = Vec::new();
    let mut rest = vec![body];
    while let Some(operand) = rest.pop() {
        if let SetExpr::SetOperation { left, op, right, .. } = operand {
            operators.push(*op);
            rest.extend([&**left, &**right]);
        }
    }
    operators
}

impl Visitor for Measure {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        let pending = named.map(|named| normalized(&named.alias.name)).collect();
        self.scopes.push(Scope { pending, ..Scope::default() });
        let operators = set_operators(&query.body);
        self.unions = self.unions.max(operators.len());
        // The others are planned as joins.
        let joins = operators.iter().filter(|operator| **operator != SetOperator::Union).count();
        flow(self.add(joins + query.pipe_operators.len(), Size::default()))
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Self::Break> {
        flow(self.leave())
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<Self::Break> {
        self.scopes.push(Scope { inner: Size { selects: 1, steps: 0 }, ..Scope::default() });
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &Select) -> ControlFlow<Self::Break> {
        flow(self.leave())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Self::Break> {
        let is_bracket = matches!(table, TableFactor::NestedJoin { .. });
        flow(self.add(usize::from(!is_bracket), self.size_of(table).unwrap_or_default()))
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Self::Break> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return flow(too_deep());
        }
        let is_subquery = matches!(expr, Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. });
        flow(self.add(usize::from(is_subquery), Size::default()))
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Self::Break> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
