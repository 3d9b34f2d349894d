//! `SETTINGS` at the end of a statement, which all its ClickHouse tables are opened with.
//!
//! Until then they wait in a last step of the query, which no other planner can take and so none can drop.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, PipeOperator, Query, Setting, Value, VisitMut, VisitorMut,
};

use super::parameters::constant;
use crate::client::RESHAPING;
use crate::datafusion::ClickHouseTable;
use crate::datafusion::steps::each_step;
use crate::datafusion::templates::call_named;
use crate::datafusion::walk::Queries;

const MARK: &str = "settings, which only run_sql takes";

struct EachQuery<F>(F);

impl<F: FnMut(&mut Query) -> ControlFlow<()>> VisitorMut for EachQuery<F> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        (self.0)(query)
    }
}

pub(super) fn mark(statement: &mut Statement) {
    let _ = Queries(statement).visit(&mut EachQuery(|outermost: &mut Query| {
        let pairs = outermost.settings.as_ref().and_then(|all| all.iter().map(texts).collect::<Option<Vec<_>>>());
        if let Some(pairs) = pairs {
            let arguments = pairs.into_iter().flatten().map(|text| Expr::value(Value::SingleQuotedString(text)));
            outermost.settings = None;
            outermost.pipe_operators.push(PipeOperator::Where { expr: call_named(MARK, arguments.collect()) });
        }
        ControlFlow::Break(())
    }));
}

fn texts(Setting { key, value }: &Setting) -> Option<[String; 2]> {
    let text = if let Expr::Value(literal) = value { literal.value.clone().into_string() } else { None };
    Some([key.value.clone(), text.or_else(|| constant(value))?])
}

/// Takes them out of the statement.
pub(in crate::datafusion::dialect) fn take(statement: &mut Statement) -> Result<Vec<(String, String)>> {
    let mut texts = Vec::new();
    let _ = Queries(statement).visit(&mut EachQuery(|query: &mut Query| {
        if let Some(PipeOperator::Where { expr: Expr::Function(call) }) = query.pipe_operators.last()
            && call.name.to_string() == MARK
            && let FunctionArguments::List(list) = &call.args
        {
            texts.extend(list.args.iter().filter_map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(text))) => text.value.clone().into_string(),
                _ => None,
            }));
            query.pipe_operators.pop();
        }
        ControlFlow::Continue(())
    }));
    let settings: Vec<_> = texts.as_chunks().0.iter().map(|[name, value]| (name.clone(), value.clone())).collect();
    match settings.iter().find(|(name, _)| RESHAPING.iter().any(|(reshaping, _)| reshaping == name)) {
        Some((name, _)) => {
            plan_err!("the setting {name} would apply to each scan, and not to the result: write it as SQL")
        }
        None => Ok(settings),
    }
}

/// Refuses settings that some of the plan's work on a server would lack.
pub(in crate::datafusion::dialect) fn check(settings: &[(String, String)], plan: &LogicalPlan) -> Result<()> {
    if settings.is_empty() {
        return Ok(());
    }
    let mut have_them = Vec::new();
    each_step(plan, |step| {
        let table = match step {
            LogicalPlan::TableScan(scan) => source_as_provider(&scan.source).ok(),
            LogicalPlan::Dml(write) => source_as_provider(&write.target).ok(),
            _ => None,
        };
        have_them.extend(table.and_then(|table| Some(table.downcast_ref::<ClickHouseTable>()?.has_settings(settings))));
        Ok(())
    })?;
    if have_them.is_empty() || have_them.contains(&false) {
        return plan_err!(
            "SETTINGS reach only the ClickHouse tables that the statement names: for a view or clickhouse('…'), write \
             them inside it"
        );
    }
    Ok(())
}
