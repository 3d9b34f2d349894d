//! Refuses an alias in an expression of `ORDER BY` where only the plan shows that it hides a column.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, Sort};
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{self, OrderByKind, Query, Visitor, visit_expressions};

use super::walk::visit;

pub(super) fn check(statement: &Statement, plan: &LogicalPlan) -> Result<()> {
    let mut written = NamesInKeys::default();
    visit(statement, &mut written)?;
    plan.apply_with_subqueries(|step| match step {
        LogicalPlan::Sort(sort) => check_sort(sort, &written.0).map(|()| TreeNodeRecursion::Continue),
        _ => Ok(TreeNodeRecursion::Continue),
    })?;
    Ok(())
}

fn check_sort(sort: &Sort, written: &HashSet<String>) -> Result<()> {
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
            && written.contains(name)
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
        keys.iter().filter(|key| !matches!(key.expr, ast::Expr::Identifier(_))).try_for_each(|key| {
            visit_expressions(&key.expr, |part| {
                if let ast::Expr::Identifier(name) = part {
                    self.0.insert(IdentNormalizer::default().normalize(name.clone()));
                }
                ControlFlow::Continue(())
            })
        })
    }
}
