//! The SQL that is taken: ClickHouse's own words (its clauses and functions, and paths into JSON), the letter case of
//! names, and the checks that nothing is parsed and dropped.

mod added_casts;
mod calls;
mod check;
mod clauses;
mod final_rows;
mod functions;
mod hidden_columns;
mod json;
mod letter_case;
mod like_escape;
mod list_parameters;
mod mend;
mod names;
mod own_parser;
mod parse;
mod plan;
mod replaced_columns;
mod size;
mod standard_names;
mod text_arguments;
mod unchecked;
mod written_types;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{Expr, WindowFunctionDefinition};

pub(super) use self::final_rows::refuse_final_on_views;
pub use self::json::{json_path, json_path_text};
pub(super) use self::list_parameters::spread_lists;
pub use self::parse::parse_sql;
pub(super) use self::plan::plan_checked;
pub use self::plan::run_sql;
pub(super) use self::unchecked::has_unchecked_column;
pub(super) use self::written_types::WALL;
use super::hooks::{Hooks, hook};
use super::pushdown::remote::{JsonPath, ServerFunction, ServerLambda};

/// Call it once for a session.
pub(super) fn install(mut hooks: Hooks) -> SessionStateBuilder {
    hooks.options().sql_parser.collect_spans = true;
    own_parser::install(&mut hooks);
    hooks.relation_planners.insert(0, hook("final", final_rows::plan_table));
    hooks.relation_planners.insert(0, hook("sample", clauses::sample::plan_table));
    hooks.relation_planners.insert(0, hook("array_join", clauses::array_join::plan_join));
    // A program's own planners come first, since they may honour what DataFusion does not.
    hooks.relation_planners.push(plan::table_check(hooks.state.catalog_list().clone()));
    hooks.relation_planners.push(hook("nested_values", super::repairs::plan_values));
    // DataFusion's own planners would drop a clause before a later one saw it.
    hooks.expr_planners.insert(0, Arc::new(calls::CallCheck));
    hooks.expr_planners.push(hook("json_paths", json::plan_arrow));
    hooks.expr_planners.push(hook("conditions", clauses::conditions::as_booleans));
    hooks.analyzer.add_function_rewrite(hook("refuse_ambiguous_letter_case", letter_case::check_unchecked));
    hooks.analyzer.add_function_rewrite(hook("like_escape", like_escape::rewrite));
    hooks.analyzer.add_function_rewrite(hook("standard_names", standard_names::rewrite));
    hooks.analyzer.add_function_rewrite(hook("refuse_nested_values_as_text", text_arguments::check));
    hooks.analyzer.rules.insert(0, hook("unchecked_plans", unchecked::check));

    let has_views = hooks.options().sql_parser.map_string_types_to_utf8view;
    let text = if has_views { DataType::Utf8View } else { DataType::Utf8 };
    let mut builder = hooks.into_builder();
    let inner = builder.type_planner().take();
    builder.with_type_planner(Arc::new(written_types::WrittenTypes { inner, text }))
}

/// The name of the function that `expr` calls, if only the server can compute it.
pub(super) fn server_function(expr: &Expr) -> Option<&str> {
    let aggregate = match expr {
        Expr::ScalarFunction(call) => {
            let function = call.func.inner();
            return (function.is::<ServerFunction>() || function.is::<JsonPath>()).then(|| call.name());
        }
        Expr::HigherOrderFunction(call) => return ServerLambda::of(&call.func).map(ServerLambda::own_name),
        Expr::AggregateFunction(call) => &call.func,
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => function,
            WindowFunctionDefinition::WindowUDF(_) => return None,
        },
        _ => return None,
    };
    aggregate.inner().is::<ServerFunction>().then(|| aggregate.name())
}
