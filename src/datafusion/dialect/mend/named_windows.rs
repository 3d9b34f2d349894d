//! The planner reads `OVER (w ORDER BY x)` without the window `w` that it builds on.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, NamedWindowDefinition, NamedWindowExpr, Query, Select, SetExpr, VisitorMut, WindowSpec, WindowType,
};

use crate::datafusion::walk::{flow, normalized};

type Windows = HashMap<String, WindowSpec>;

/// Spells out every window that a call names.
#[derive(Default)]
pub(super) struct NamedWindows {
    scopes: Vec<Windows>,
}

impl NamedWindows {
    fn enter(&mut self, select: Option<&mut Select>) -> Result<()> {
        let mut windows = Windows::new();
        for NamedWindowDefinition(name, window) in select.into_iter().flat_map(|select| &mut select.named_window) {
            let whole = match window {
                NamedWindowExpr::NamedWindow(base) => named(&windows, base)?.clone(),
                NamedWindowExpr::WindowSpec(window) => spelt_out(&windows, window)?,
            };
            *window = NamedWindowExpr::WindowSpec(whole.clone());
            windows.insert(normalized(name), whole);
        }
        self.scopes.push(windows);
        Ok(())
    }

    fn spell_out(&self, expr: &mut Expr) -> Result<()> {
        let (Expr::Function(call), Some(windows)) = (expr, self.scopes.last()) else { return Ok(()) };
        let whole = match &call.over {
            Some(WindowType::NamedWindow(name)) => named(windows, name)?.clone(),
            Some(WindowType::WindowSpec(window)) if window.window_name.is_some() => spelt_out(windows, window)?,
            _ => return Ok(()),
        };
        call.over = Some(WindowType::WindowSpec(whole));
        Ok(())
    }
}

impl VisitorMut for NamedWindows {
    type Break = DataFusionError;

    /// A query's `ORDER BY` sees the windows of its `SELECT`.
    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        flow(self.enter(if let SetExpr::Select(select) = &mut *query.body { Some(select) } else { None }))
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Self::Break> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        flow(self.enter(Some(select)))
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<Self::Break> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }

    /// After the call's parts, so that a window that names itself is not entered without end.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        flow(self.spell_out(expr))
    }
}

fn named<'a>(windows: &'a Windows, name: &Ident) -> Result<&'a WindowSpec> {
    windows.get(&normalized(name)).ok_or_else(|| plan_datafusion_err!("the window {name} is not defined"))
}

fn spelt_out(windows: &Windows, window: &WindowSpec) -> Result<WindowSpec> {
    let WindowSpec { window_name: Some(name), partition_by, order_by, window_frame } = window else {
        return Ok(window.clone());
    };
    let mut whole = named(windows, name)?.clone();
    let sorts_again = !order_by.is_empty() && !whole.order_by.is_empty();
    let follows_frame = whole.window_frame.is_some() && (window_frame.is_some() || !order_by.is_empty());
    if !partition_by.is_empty() || sorts_again || follows_frame {
        return plan_err!("a window that builds on {name} can only add an ORDER BY or a frame that {name} lacks");
    }
    whole.order_by.extend_from_slice(order_by);
    whole.window_frame = whole.window_frame.or_else(|| window_frame.clone());
    Ok(whole)
}
