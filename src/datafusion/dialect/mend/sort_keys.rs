//! Within an expression of `ORDER BY`, the planner takes an alias before the input column of that name. In SQL only a
//! bare name means the alias. So such a key becomes an item of the select list, which sees only the input.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::{Result, internal_err, plan_err};
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, OrderByKind, Query, Select, SelectItem, SetExpr, Value, Visit, Visitor,
};

use crate::datafusion::dialect::parse::is_built_in_scalar;
use crate::datafusion::templates::around_subquery;
use crate::datafusion::walk::normalized;

pub(super) fn mend(query: &mut Query) -> Result<()> {
    let (SetExpr::Select(select), Some(order)) = (&mut *query.body, &mut query.order_by) else { return Ok(()) };
    let OrderByKind::Expressions(keys) = &mut order.kind else { return Ok(()) };
    let shadowed = shadowed_columns(select);
    let is_distinct = matches!(select.distinct, Some(Distinct::Distinct));
    let mut added = Vec::new();
    for key in keys.iter_mut().map(|key| &mut key.expr) {
        let is_bare = matches!(bare(key), Expr::Identifier(_) | Expr::Value(_));
        let mut is_misread = !is_bare && reads_input(key, select, &shadowed);
        let needs_item = is_misread || (is_distinct && !is_bare && column_name(key).is_none());
        if let Some(item) = item_for(key, select).filter(|_| needs_item) {
            *key = item;
            is_misread = false;
        }
        if let Some(value) = lost_to_a_cast(key, select) {
            *key = value;
            is_misread = true;
        }
        if is_misread {
            if is_distinct || select.into.is_some() || matches!(select.group_by, GroupByExpr::All(_)) {
                return plan_err!("ORDER BY {key} has a name that is both a column and an alias: rename the alias");
            }
            let alias = Ident::new(format!("__sort_key_{}", added.len()));
            let expr = std::mem::replace(key, Expr::Identifier(alias.clone()));
            added.push(alias.to_string());
            select.projection.push(SelectItem::ExprWithAlias { expr, alias });
        }
    }
    if added.is_empty() { Ok(()) } else { hide(query, &added) }
}

/// The value of the item that `key` names, if the planner would take a group key for it: a cast has its operand's name.
fn lost_to_a_cast(key: &Expr, select: &Select) -> Option<Expr> {
    let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(groups, _) if groups.is_empty());
    let mut items = select.projection.iter().zip(1_usize..).filter_map(|(item, position)| match item {
        SelectItem::ExprWithAlias { expr, alias } => Some((expr, Some(normalized(alias)), position)),
        SelectItem::UnnamedExpr(expr) => Some((expr, None, position)),
        _ => None,
    });
    let (value, name, position) = items.clone().find(|(_, name, position)| match bare(key) {
        Expr::Identifier(key) => *name == Some(normalized(key)),
        Expr::Value(number) => number.to_string() == position.to_string(),
        _ => false,
    })?;
    let name = name.filter(|_| is_grouped && !matches!(select.distinct, Some(Distinct::Distinct)))?;
    items.any(|(other, _, at)| at != position && cast_column(other).as_ref() == Some(&name)).then(|| value.clone())
}

fn cast_column(expr: &Expr) -> Option<String> {
    let Expr::Cast { expr, .. } = bare(expr) else { return None };
    column_name(bare(expr)).or_else(|| cast_column(expr))
}

/// The aliases that hide a column, as far as the `SELECT` shows which columns there are.
fn shadowed_columns(select: &Select) -> HashSet<String> {
    let mut columns = HashSet::new();
    let mut note = |part: &Expr| columns.extend(column_name(part));
    each_part(&select.projection, &mut note);
    each_part(&select.selection, &mut note);
    let aliases = select.projection.iter().filter_map(|item| match item {
        SelectItem::ExprWithAlias { expr, alias } => {
            Some(normalized(alias)).filter(|alias| column_name(bare(expr)).as_ref() != Some(alias))
        }
        _ => None,
    });
    aliases.filter(|alias| columns.contains(alias)).collect()
}

/// Whether `key` means one of the `shadowed` columns. After `GROUP BY`, only keys and aggregates still see them.
fn reads_input(key: &Expr, select: &Select, shadowed: &HashSet<String>) -> bool {
    let names_one = |expr: &Expr| has_part(expr, |part| column_name(part).is_some_and(|name| shadowed.contains(&name)));
    let groups = match &select.group_by {
        _ if shadowed.is_empty() => return false,
        GroupByExpr::Expressions(groups, _) if groups.is_empty() => return names_one(key),
        GroupByExpr::Expressions(groups, _) => &groups[..],
        GroupByExpr::All(_) => &[],
    };
    let is_group = |part: &Expr| {
        groups.iter().any(|group| match group {
            Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
                sets.iter().any(|set| set.contains(part))
            }
            _ => bare(group) == part,
        })
    };
    let is_aggregate = |part: &Expr| {
        matches!(part, Expr::Function(call)
            if call.over.is_none() && !is_built_in_scalar(&call.name.to_string().to_lowercase()))
    };
    has_part(key, |part| (is_group(part) || is_aggregate(part) || item_for(part, select).is_some()) && names_one(part))
}

/// The alias or the position of the item that `key` repeats.
fn item_for(key: &Expr, select: &Select) -> Option<Expr> {
    let mut has_position = !matches!(select.distinct, Some(Distinct::On(_)));
    for (at, item) in select.projection.iter().enumerate() {
        match item {
            SelectItem::ExprWithAlias { expr, alias } if bare(expr) == bare(key) => {
                return Some(Expr::Identifier(alias.clone()));
            }
            SelectItem::UnnamedExpr(expr) if has_position && bare(expr) == bare(key) => {
                return Some(Expr::value(Value::Number((at + 1).to_string(), false)));
            }
            SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..) => has_position = false,
            _ => {}
        }
    }
    None
}

/// Leaves `columns` out of the query's result.
fn hide(query: &mut Query, columns: &[String]) -> Result<()> {
    let text = format!("SELECT * EXCEPT ({}) FROM (SELECT 1)", columns.join(", "));
    let pipe_operators = std::mem::take(&mut query.pipe_operators);
    let Some(outer) = around_subquery(&text, |inner| std::mem::swap(inner, query)) else {
        return internal_err!("{text} has no subquery");
    };
    *query = Query { pipe_operators, ..*outer };
    Ok(())
}

fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

fn column_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(normalized(name)),
        Expr::CompoundIdentifier(names) => names.last().map(normalized),
        _ => None,
    }
}

fn has_part(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    let mut is_found = false;
    each_part(expr, &mut |part| is_found = is_found || test(part));
    is_found
}

/// Visits the expressions outside subqueries.
fn each_part(node: &impl Visit, visit: &mut dyn FnMut(&Expr)) {
    let _ = node.visit(&mut OwnParts { depth: 0, visit });
}

struct OwnParts<'a> {
    depth: usize,
    visit: &'a mut dyn FnMut(&Expr),
}

impl Visitor for OwnParts<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if self.depth == 0 {
            (self.visit)(expr);
        }
        ControlFlow::Continue(())
    }
}
