//! `SETTINGS` at the end of a statement, which all its ClickHouse tables are opened with.
//!
//! Until then they wait in a last step of the query, which no other planner can take and so none can drop.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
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
use crate::datafusion::walk::{Queries, change_queries};

const MARK: &str = "settings, which only run_sql takes";

/// Returns their names.
pub(super) fn mark(statement: &mut Statement) -> Vec<String> {
    Queries(statement).visit(&mut Outermost).break_value().unwrap_or_default()
}

struct Outermost;

impl VisitorMut for Outermost {
    type Break = Vec<String>;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Vec<String>> {
        let names = query.settings.iter().flatten().map(|setting| setting.key.value.clone()).collect();
        if let Some(pairs) = query.settings.as_ref().and_then(|all| all.iter().map(texts).collect::<Option<Vec<_>>>()) {
            let arguments = pairs.into_iter().flatten().map(|text| Expr::value(Value::SingleQuotedString(text)));
            query.settings = None;
            query.pipe_operators.push(PipeOperator::Where { expr: call_named(MARK, arguments.collect()) });
        }
        ControlFlow::Break(names)
    }
}

fn texts(Setting { key, value }: &Setting) -> Option<[String; 2]> {
    let text = if let Expr::Value(literal) = value { literal.value.clone().into_string() } else { None };
    Some([key.value.clone(), text.or_else(|| constant(value))?])
}

/// Takes them out of the statement.
pub(in crate::datafusion::dialect) fn take(statement: &mut Statement) -> Result<Vec<(String, String)>> {
    let mut texts = Vec::new();
    change_queries(&mut Queries(statement), |query| {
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
        Ok(())
    })?;
    let settings: Vec<_> = texts.as_chunks().0.iter().map(|[name, value]| (name.clone(), value.clone())).collect();
    if settings.iter().any(|(name, _)| name == "session_timezone") {
        return plan_err!("the setting session_timezone would not reach the times that the statement writes or casts");
    }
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
            LogicalPlan::TableScan(scan) => ClickHouseTable::behind(&scan.source),
            LogicalPlan::Dml(write) => ClickHouseTable::behind(&write.target),
            _ => None,
        };
        have_them.extend(table.map(|table| table.has_settings(settings)));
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
