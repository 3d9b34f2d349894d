//! The SQL that is taken: ClickHouse's own words (`FINAL`, the server's functions, and paths into JSON), and the checks
//! that nothing is parsed and dropped.

mod added_casts;
mod calls;
mod check;
mod final_rows;
mod flags;
mod functions;
mod hidden_columns;
mod json;
mod letter_case;
mod like_escape;
mod mend;
mod own_parser;
mod parse;
mod plan;
mod size;
mod text_arguments;
mod unchecked;
mod walk;
mod written_types;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, WindowFunctionDefinition};

pub(super) use self::final_rows::refuse_final_on_views;
pub use self::json::{json_path, json_path_text};
pub use self::parse::parse_sql;
pub(super) use self::plan::plan_checked;
pub use self::plan::run_sql;
pub(super) use self::unchecked::has_unchecked_column;
pub(super) use self::written_types::WALL;
use super::pushdown::remote::{JsonPath, ServerFunction};

/// Call it once for a session.
pub(super) fn install(mut state: SessionState) -> SessionState {
    state.config_mut().options_mut().sql_parser.collect_spans = true;
    own_parser::install(&mut state);
    // None of these can fail.
    let _ = state.register_relation_planner(Arc::new(final_rows::FinalPlanner));
    let _ = state.register_expr_planner(Arc::new(json::JsonPlanner));
    let _ = state.register_expr_planner(Arc::new(flags::FlagPlanner));
    let _ = state.register_function_rewrite(Arc::new(letter_case::UncheckedColumns));
    let _ = state.register_function_rewrite(Arc::new(like_escape::LikeEscape));
    let _ = state.register_function_rewrite(Arc::new(text_arguments::TextArguments));
    let tables = plan::UncheckedTables::of(&state);
    let has_views = state.config_options().sql_parser.map_string_types_to_utf8view;
    let text = if has_views { DataType::Utf8View } else { DataType::Utf8 };
    let mut analyzer = state.analyzer().clone();
    analyzer.rules.insert(0, Arc::new(unchecked::UncheckedPlans));
    let mut builder = SessionStateBuilder::new_from_existing(state);
    *builder.analyzer() = Some(analyzer);
    let inner = builder.type_planner().take();
    *builder.type_planner() = Some(Arc::new(written_types::WrittenTypes { inner, text }));
    // DataFusion's own planners would drop a clause before a later one saw it.
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(calls::CallCheck));
    // A program's own planners come first, since they may honour what DataFusion does not.
    let planners = builder.relation_planners().get_or_insert_default();
    planners.push(Arc::new(tables));
    planners.push(Arc::new(super::repairs::ValuesPlanner));
    builder.build()
}

/// The name of the function that `expr` calls, if only the server can compute it.
pub(super) fn server_function(expr: &Expr) -> Option<&str> {
    let aggregate = match expr {
        Expr::ScalarFunction(call) => {
            let function = call.func.inner();
            return (function.is::<ServerFunction>() || function.is::<JsonPath>()).then(|| call.name());
        }
        Expr::AggregateFunction(call) => &call.func,
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => function,
            WindowFunctionDefinition::WindowUDF(_) => return None,
        },
        _ => return None,
    };
    aggregate.inner().is::<ServerFunction>().then(|| aggregate.name())
}
