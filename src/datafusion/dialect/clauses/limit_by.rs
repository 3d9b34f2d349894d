//! `LIMIT n BY keys`. The keys join `ORDER BY` behind a mark, so that the planner finds their aliases and columns as it
//! does those of any sort key. In the plan, they become the partitions of a `row_number`.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Sort, lit};
use datafusion::sql::sqlparser::ast::{self, OrderByExpr};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::marks::Mark;
use super::words::Words;
use crate::datafusion::steps::{all_columns, filter, number_rows, project};

/// Takes the rows to keep and the rows to skip.
pub(super) const MARK: Mark = Mark("LIMIT BY");
const PLACE: &str = "__arrowhouse_place_in_key";

pub(super) fn respell(words: &mut Words, at: usize) {
    if words.keyword(at) != Keyword::LIMIT {
        return;
    }
    let number = |after: usize| match words.token(at + after) {
        Token::Number(digits, _) => digits.parse::<u32>().ok(),
        _ => None,
    };
    let (rows, skipped, length) = match (words.token(at + 2), words.keyword(at + 2)) {
        (Token::Comma, _) => (number(3), number(1), 4),
        (_, Keyword::OFFSET) => (number(1), number(3), 4),
        _ => (number(1), Some(0), 2),
    };
    let (Some(rows), Some(skipped), Keyword::BY) = (rows, skipped, words.keyword(at + length)) else { return };
    let is_order = |at| words.keyword(at) == Keyword::ORDER && words.keyword(at + 1) == Keyword::BY;
    let has_order = words.start_of(at, is_order).is_some_and(is_order);
    let start = if has_order { "," } else { "ORDER BY" };
    words.insert_before(at, &format!("{start} \"{}\"({rows}, {skipped}),", MARK.name()));
    (at..=at + length).for_each(|at| words.remove(at));
}

pub(in crate::datafusion::dialect) fn is_mark(key: &OrderByExpr) -> bool {
    matches!(&key.expr, ast::Expr::Function(call) if call.name.to_string().trim_matches('"') == MARK.name())
}

pub(super) fn plan(step: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Sort(sort) = &step else { return Ok(Transformed::no(step)) };
    Ok(first_rows(sort)?.map_or(Transformed::no(step), Transformed::yes))
}

fn first_rows(sort: &Sort) -> Result<Option<LogicalPlan>> {
    let mut marks = sort.expr.iter().enumerate().filter_map(|(at, key)| Some((at, MARK.arguments(&key.expr)?)));
    let Some((at, [rows, skipped])) = marks.next() else { return Ok(None) };
    let unaliased = |expr: &Expr| expr.clone().unalias_nested().data;
    let order: Vec<_> = sort.expr[..at].iter().map(|key| key.with_expr(unaliased(&key.expr))).collect();
    let keys = sort.expr[at + 1..].iter().map(|key| unaliased(&key.expr)).collect();

    let numbered = number_rows((*sort.input).clone(), keys, order.clone(), PLACE)?;
    let count = |expr: &Expr| expr.as_literal().and_then(|value| i64::try_from(value.clone()).ok()).unwrap_or_default();
    let (skipped, last) = (count(skipped).unsigned_abs(), (count(skipped) + count(rows)).unsigned_abs());
    let place = || Expr::Column(Column::from_name(PLACE));
    let terms = [place().lt_eq(lit(last))].into_iter().chain((skipped > 0).then(|| place().gt(lit(skipped))));
    let kept = project(filter(numbered, terms)?, all_columns(&sort.input))?;
    Ok(Some(match order.is_empty() {
        true => kept,
        false => LogicalPlan::Sort(Sort { expr: order, input: Arc::new(kept), fetch: sort.fetch }),
    }))
}
