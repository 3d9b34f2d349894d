//! `f(Time) AS Time` keeps its capitals, and so has its column's name. DataFusion would then group by the column.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, GroupByExpr, Ident, Query, Select, SelectItem, VisitMut, VisitorMut};

use crate::datafusion::walk::Queries;

/// Puts the value of such an alias in its place, in the keys of `GROUP BY` and outside the calls of `HAVING`.
pub(super) fn expand(statement: &mut Statement, is_column: &dyn Fn(&str) -> bool) {
    let ControlFlow::Continue(()) = Queries(statement).visit(&mut Selects(is_column));
}

struct Selects<'a>(&'a dyn Fn(&str) -> bool);

impl VisitorMut for Selects<'_> {
    type Break = Infallible;

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { expr: value, alias } = item
                && alias.quote_style.is_none()
                && alias.value.bytes().any(|byte| byte.is_ascii_uppercase())
                && (self.0)(&alias.value)
            {
                let mut uses = Uses { alias, value, depth: 0 };
                if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
                    keys.iter_mut().for_each(|key| uses.in_key(key));
                }
                select.having.visit(&mut uses)?;
            }
        }
        ControlFlow::Continue(())
    }
}

struct Uses<'a> {
    alias: &'a Ident,
    value: &'a Expr,
    /// Of calls and subqueries.
    depth: usize,
}

impl Uses<'_> {
    fn replace(&self, expr: &mut Expr) {
        if let Expr::Identifier(name) = expr
            && name.quote_style.is_none()
            && name.value.eq_ignore_ascii_case(&self.alias.value)
        {
            *expr = Expr::Nested(self.value.clone().into());
        }
    }

    fn in_key(&self, key: &mut Expr) {
        match key {
            Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
                sets.iter_mut().flatten().for_each(|key| self.replace(key));
            }
            _ => self.replace(key),
        }
    }
}

impl VisitorMut for Uses<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        self.depth += usize::from(matches!(expr, Expr::Function(_)));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        self.depth -= usize::from(matches!(expr, Expr::Function(_)));
        if self.depth == 0 {
            self.replace(expr);
        }
        ControlFlow::Continue(())
    }
}
