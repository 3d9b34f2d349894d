//! A query of `WITH` is computed anew at each use, so one that draws random values would differ from itself.

use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{Expr, Ident, Query, Visit, visit_expressions, visit_relations};

use super::advise_if;
use crate::datafusion::walk::normalized;

/// Beginnings of the names of DataFusion's and the server's functions that draw random values.
const RANDOM: [&str; 3] = ["rand", "generateuuid", "generateulid"];

pub(super) fn used_once(query: &Query) -> Result<()> {
    let Some(with) = &query.with else { return Ok(()) };
    let mut random: Vec<&Ident> = Vec::new();
    for (at, named) in with.cte_tables.iter().enumerate() {
        if !draws(&named.query) && random.iter().all(|name| uses(&named.query, name) == 0) {
            continue;
        }
        let name = &named.alias.name;
        let in_later: usize = with.cte_tables[at + 1..].iter().map(|later| uses(&later.query, name)).sum();
        advise_if(
            in_later + uses(&query.body, name) + uses(&query.order_by, name) > 1,
            format_args!("a second use of {name}, a query of WITH that draws random values,"),
            "store its rows first",
        )?;
        random.push(name);
    }
    Ok(())
}

pub(in super::super) fn is_random(function: &str) -> bool {
    let name = function.to_lowercase();
    name == "uuid" || RANDOM.iter().any(|start| name.starts_with(start))
}

fn draws(query: &Query) -> bool {
    let search = visit_expressions(query, |expr| match expr {
        Expr::Function(call) if is_random(call.name.to_string().trim_matches('"')) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    search.is_break()
}

fn uses(node: &impl Visit, name: &Ident) -> usize {
    let mut count = 0;
    let _ = visit_relations(node, |table| {
        if let [only] = &table.0[..] {
            count += usize::from(only.as_ident().map(normalized) == Some(normalized(name)));
        }
        ControlFlow::<()>::Continue(())
    });
    count
}
