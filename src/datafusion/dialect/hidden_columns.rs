//! Refuses an alias in an expression of `ORDER BY` where only the plan shows that it hides a column.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::{Column, DataFusionError, Result, plan_err};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Aggregate, Cast, Distinct, Expr, LogicalPlan, Sort, TryCast};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, OrderByKind, Query, Visitor};

use super::unchecked::is_unchecked_plan;
use crate::datafusion::steps::each_step;
use crate::datafusion::walk::{each_expression, normalized, visit};

pub(super) fn check(statement: &Statement, plan: &LogicalPlan) -> Result<()> {
    let mut written = NamesInKeys::default();
    visit(statement, &mut written)?;
    let is_written = |column: &Column| written.0.contains(&column.name);
    each_step(plan, |step| if let LogicalPlan::Sort(sort) = step { check_sort(sort, is_written) } else { Ok(()) })
}

/// The same where DataFusion has parsed the text, and no key could be mended.
pub(super) fn check_unchecked(step: &LogicalPlan) -> Result<()> {
    let LogicalPlan::Sort(sort) = step else { return Ok(()) };
    let outcome = match lost_alias(sort) {
        Some(name) => {
            plan_err!("in ORDER BY, {name} is both an alias and a column that GROUP BY casts: rename the alias")
        }
        // The plan does not tell which names were written.
        None => check_sort(sort, |_| true),
    };
    if outcome.is_err() && is_unchecked_plan(step) { outcome } else { Ok(()) }
}

/// An alias that the planner may have replaced by a group key, since a cast has the name of its operand.
fn lost_alias(sort: &Sort) -> Option<&str> {
    let LogicalPlan::Projection(items) = &*sort.input else { return None };
    let groups = grouping_set_to_exprlist(&grouping(&items.input)?.group_expr).ok()?;
    let casts: Vec<_> = groups.into_iter().filter_map(cast_column).collect();
    let mut keys = sort.expr.iter().flat_map(|key| key.expr.column_refs());
    keys.find_map(|key| {
        let at = items.schema.maybe_index_of_column(key)?;
        let group = items.expr[at].clone().unalias();
        let cast = casts.iter().find(|cast| group.try_as_col().is_some_and(|group| group.name == cast.flat_name()))?;
        let is_namesake = |item: &Expr| matches!(item, Expr::Alias(alias) if alias.name == cast.name);
        (key.name != cast.name && items.expr.iter().any(is_namesake)).then_some(cast.name.as_str())
    })
}

fn grouping(plan: &LogicalPlan) -> Option<&Aggregate> {
    match plan {
        LogicalPlan::Aggregate(aggregate) => Some(aggregate),
        LogicalPlan::Filter(filter) => grouping(&filter.input),
        LogicalPlan::Window(window) => grouping(&window.input),
        _ => None,
    }
}

fn cast_column(expr: &Expr) -> Option<&Column> {
    let (Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. })) = expr else { return None };
    expr.try_as_col().or_else(|| cast_column(expr))
}

fn check_sort(sort: &Sort, is_written: impl Fn(&Column) -> bool) -> Result<()> {
    let items = match &*sort.input {
        LogicalPlan::Distinct(Distinct::All(input)) => input,
        _ => &sort.input,
    };
    let LogicalPlan::Projection(items) = &**items else { return Ok(()) };
    let computed = sort.expr.iter().filter(|key| !matches!(key.expr, Expr::Column(_)));
    for column in computed.flat_map(|key| key.expr.column_refs()) {
        let name = &column.name;
        let is_renamed = |item: &Expr| {
            matches!(item, Expr::Alias(alias)
                if alias.name == *name && alias.expr.try_as_col().is_none_or(|own| own.name != *name))
        };
        if column.relation.is_none()
            && is_written(column)
            && items.expr.iter().any(is_renamed)
            && items.input.schema().has_column_with_unqualified_name(name)
        {
            return plan_err!("in an expression of ORDER BY, {name} is both a column and an alias: rename the alias");
        }
    }
    Ok(())
}

/// The planner also puts an alias in the place of what it stands for, so only the text tells which were written.
#[derive(Default)]
struct NamesInKeys(HashSet<String>);

impl Visitor for NamesInKeys {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        let Some(OrderByKind::Expressions(keys)) = query.order_by.as_ref().map(|order| &order.kind) else {
            return ControlFlow::Continue(());
        };
        for key in keys.iter().filter(|key| !matches!(key.expr, ast::Expr::Identifier(_))) {
            each_expression(&key.expr, |part| {
                if let ast::Expr::Identifier(name) = part {
                    self.0.insert(normalized(name));
                }
            });
        }
        ControlFlow::Continue(())
    }
}
