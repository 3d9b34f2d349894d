//! Puts a `FROM` that has `USING`, and its `WHERE`, in one pair of parentheses. The meaning stays:
//!
//! `FROM a JOIN b USING (k), c WHERE test` becomes
//! `FROM ((a JOIN b USING (k)) CROSS JOIN c LEFT SEMI JOIN (SELECT true, 'k') AS "#where" ON test)`.
//!
//! The strings are the bare names that the rest of the `SELECT` uses.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Join, JoinConstraint, JoinOperator, Select, SelectItem, SetExpr, TableFactor, TableWithJoins, Value,
    VisitorMut,
};

use crate::datafusion::templates::parser;
use crate::datafusion::walk::{each_expression, kind_of};

const WHERE: &str = "#where";

pub(in super::super) struct Parenthesize;

impl VisitorMut for Parenthesize {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let is_done = matches!(&select.from[..], [from] if has_where(&from.relation));
        if !is_done && select.from.iter().any(has_using) && select.from.iter().all(is_plannable) {
            parenthesize(select);
        }
        ControlFlow::Continue(())
    }
}

fn parenthesize(select: &mut Select) -> Option<()> {
    let template = format!("(SELECT true) AS \"{WHERE}\"");
    let mut marker = parser(&template)?.parse_table_factor().ok()?;
    let TableFactor::Derived { subquery, .. } = &mut marker else { return None };
    let SetExpr::Select(names) = subquery.body.as_mut() else { return None };

    let mut parts = std::mem::take(&mut select.from).into_iter().map(nested);
    let test = select.selection.take().unwrap_or(Expr::value(Value::Boolean(true)));
    let as_item = |name| SelectItem::UnnamedExpr(Expr::value(Value::SingleQuotedString(name)));
    names.projection.extend(bare_names(select).into_iter().map(as_item));

    let join = |relation, join_operator| Join { relation, global: false, join_operator };
    let relation = parts.next()?;
    let mut joins: Vec<_> = parts.map(|part| join(part, JoinOperator::CrossJoin(JoinConstraint::None))).collect();
    joins.push(join(marker, JoinOperator::LeftSemi(JoinConstraint::On(test))));
    select.from = vec![TableWithJoins { relation: nested(TableWithJoins { relation, joins }), joins: Vec::new() }];
    Some(())
}

fn nested(part: TableWithJoins) -> TableFactor {
    if part.joins.is_empty() {
        return part.relation;
    }
    TableFactor::NestedJoin { table_with_joins: part.into(), alias: None }
}

fn bare_names(select: &Select) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    each_expression(select, |expr| {
        if let Expr::Identifier(name) = expr {
            names.insert(name.value.to_lowercase());
        }
    });
    names
}

fn has_where(part: &TableFactor) -> bool {
    let TableFactor::NestedJoin { table_with_joins, .. } = part else { return false };
    table_with_joins.joins.last().and_then(as_where).is_some()
}

/// The test and the bare names, in lower case, if this join stands for a `WHERE`.
pub(super) fn as_where(join: &Join) -> Option<(&Expr, Vec<String>)> {
    let JoinOperator::LeftSemi(JoinConstraint::On(test)) = &join.join_operator else { return None };
    let TableFactor::Derived { subquery, alias: Some(alias), .. } = &join.relation else { return None };
    let names = subquery.body.as_select().filter(|_| alias.name.value == WHERE)?;
    let names = names.projection.iter().filter_map(|item| match item {
        SelectItem::UnnamedExpr(Expr::Value(name)) => name.value.clone().into_string(),
        _ => None,
    });
    Some((test, names.collect()))
}

fn parts(from: &TableWithJoins) -> impl Iterator<Item = &TableFactor> {
    [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation))
}

pub(super) fn has_using(from: &TableWithJoins) -> bool {
    let merges = |join| matches!(kind_of(join), Some((_, JoinConstraint::Using(_) | JoinConstraint::Natural)));
    from.joins.iter().any(merges)
        || parts(from).any(|part| match part {
            TableFactor::NestedJoin { table_with_joins, alias: None } => has_using(table_with_joins),
            _ => false,
        })
}

/// Only DataFusion's own planner can show a lateral part what stands to its left.
pub(super) fn is_plannable(from: &TableWithJoins) -> bool {
    from.joins.iter().all(|join| kind_of(join).is_some())
        && parts(from).all(|part| match part {
            TableFactor::NestedJoin { table_with_joins, .. } => is_plannable(table_with_joins),
            TableFactor::Derived { lateral, .. } | TableFactor::Function { lateral, .. } => !lateral,
            _ => !matches!(part, TableFactor::UNNEST { .. }),
        })
}
