//! `ARRAY JOIN a, b AS c`. The parser expects a table there, and gets `(SELECT a, b AS c)`. The join and all to its left
//! then go in parentheses, since only such a part of `FROM` reaches a planner of ours.

use arrow::datatypes::DataType;
use datafusion::common::{Column, Result, UnnestOptions, plan_err};
use datafusion::logical_expr::expr_rewriter::normalize_col;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    self, ExceptSelectItem, Ident, Join, JoinOperator, Select, SelectItem, TableFactor, TableWithJoins,
};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use crate::datafusion::steps::{all_columns, named, project};
use crate::datafusion::templates::call_named;
use crate::datafusion::walk::{each_expression, normalized};

const NEXT_CLAUSES: &str = "CROSS EXCEPT FETCH FORMAT FULL GLOBAL GROUP HAVING INNER INTERSECT JOIN LEFT LIMIT NATURAL \
    OFFSET ORDER PREWHERE QUALIFY RIGHT SETTINGS UNION WHERE WINDOW";

pub(super) fn respell(words: &mut Words, at: usize) {
    let is_start = |at| words.keyword(at) == Keyword::ARRAY && words.keyword(at + 1) == Keyword::JOIN;
    if !is_start(at) {
        return;
    }
    let is_end = |at: usize| {
        let is_name = matches!(words.token(at - 1), Token::Period | Token::Comma)
            || matches!(words.keyword(at - 1), Keyword::AS | Keyword::JOIN)
            || (matches!(words.keyword(at), Keyword::LEFT | Keyword::RIGHT) && *words.token(at + 1) == Token::LParen);
        !is_name && (is_start(at) || words.is_any(at, NEXT_CLAUSES))
    };
    let end = words.end_of(at + 2, is_end);
    words.insert_before(at + 2, "(SELECT");
    words.insert_before(end, ")");
}

pub(super) fn is_array_join(join: &JoinOperator) -> bool {
    matches!(join, JoinOperator::ArrayJoin | JoinOperator::InnerArrayJoin | JoinOperator::LeftArrayJoin)
}

/// Each array with its alias.
pub(in crate::datafusion::dialect) fn arrays_of(join: &Join) -> Option<Vec<(&ast::Expr, Option<&Ident>)>> {
    let TableFactor::Derived { subquery, alias: None, .. } = &join.relation else { return None };
    let list = subquery.body.as_select().filter(|list| is_array_join(&join.join_operator) && list.from.is_empty())?;
    let arrays = list.projection.iter().map(|item| match item {
        SelectItem::UnnamedExpr(array) => Some((array, None)),
        SelectItem::ExprWithAlias { expr, alias } => Some((expr, Some(alias))),
        _ => None,
    });
    arrays.collect()
}

pub(super) fn mend(select: &mut Select) {
    let mut new_names = Vec::new();
    for from in &mut select.from {
        for join in std::mem::take(&mut from.joins) {
            let arrays = arrays_of(&join);
            let is_ours = arrays.is_some();
            new_names.extend(arrays.into_iter().flatten().filter_map(|(array, alias)| new_name(array, alias?)));
            from.joins.push(join);
            if is_ours {
                let left = TableWithJoins { relation: from.relation.clone(), joins: std::mem::take(&mut from.joins) };
                from.relation = TableFactor::NestedJoin { table_with_joins: left.into(), alias: None };
            }
        }
    }
    select.projection.iter_mut().for_each(|item| leave_out(item, &new_names));
}

/// An alias that does not just take the place of its own column.
fn new_name(array: &ast::Expr, alias: &Ident) -> Option<Ident> {
    let mut is_own = false;
    each_expression(array, |part| {
        is_own |= match part {
            ast::Expr::Identifier(name) => name.value == alias.value,
            ast::Expr::CompoundIdentifier(path) => path.last().is_some_and(|name| name.value == alias.value),
            _ => false,
        }
    });
    (!is_own).then(|| Ident::with_quote('"', normalized(alias)))
}

/// On the server, `*` does not give such an alias.
fn leave_out(item: &mut SelectItem, names: &[Ident]) {
    let (SelectItem::Wildcard(options), [first, rest @ ..]) = (item, names) else { return };
    match &mut options.opt_except {
        Some(except) => except.additional_elements.extend_from_slice(names),
        none => *none = Some(ExceptSelectItem { first_element: first.clone(), additional_elements: rest.to_vec() }),
    }
}

pub(in crate::datafusion::dialect) fn plan_join(
    mut part: TableFactor,
    context: &mut dyn RelationPlannerContext,
) -> Result<RelationPlanning> {
    let TableFactor::NestedJoin { table_with_joins: from, alias } = &mut part else {
        return Ok(RelationPlanning::Original(part.into()));
    };
    let Some(join) = from.joins.pop_if(|join| arrays_of(join).is_some()) else {
        return Ok(RelationPlanning::Original(part.into()));
    };
    let alias = alias.take();
    let left = if from.joins.is_empty() { from.relation.clone() } else { part };
    let plan = with_elements(context.plan(left)?, &join, context)?;
    Ok(RelationPlanning::Planned(PlannedRelation::new(plan, alias).into()))
}

fn with_elements(left: LogicalPlan, join: &Join, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
    let (mut inputs, mut results, mut elements) = (all_columns(&left), all_columns(&left), Vec::new());
    for (written, alias) in arrays_of(join).into_iter().flatten() {
        let mut planned = |array| normalize_col(context.sql_to_expr(array, left.schema())?, &left);
        let mut array = planned(written.clone())?;
        if !matches!(
            array.get_type(left.schema())?,
            DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..)
        ) {
            return plan_err!("ARRAY JOIN takes arrays, and {written} is none");
        }
        let (read, own) = (array.column_refs().into_iter().cloned().collect::<Vec<_>>(), array.try_as_col().cloned());
        if join.join_operator == JoinOperator::LeftArrayJoin {
            // Only the server knows the default of each type.
            array = planned(call_named("emptyArrayToSingle", vec![written.clone()]))?;
        }
        let name = match alias.map(|alias| context.normalize_ident(alias.clone())) {
            Some(alias) => read.into_iter().find(|column| column.name == alias).unwrap_or(Column::from_name(alias)),
            None => match own {
                Some(column) => column,
                None => return plan_err!("in ARRAY JOIN, {written} needs an alias"),
            },
        };
        let element = Column::from_name(format!("__arrowhouse_element_{}", elements.len()));
        inputs.push(array.alias(&element.name));
        let result = named(Expr::Column(element.clone()), name.clone());
        match left.schema().columns().iter().position(|column| *column == name) {
            Some(at) => results[at] = result,
            None if left.schema().has_column_with_unqualified_name(&name.name) => {
                return plan_err!("in ARRAY JOIN, {name} is both a column and an alias: rename the alias");
            }
            None => results.push(result),
        }
        elements.push(element);
    }
    let options = UnnestOptions::new().with_preserve_nulls(false);
    let rows = LogicalPlanBuilder::from(project(left, inputs)?).unnest_columns_with_options(elements, options)?;
    project(rows.build()?, results)
}
