//! ClickHouse's own words in DataFusion's SQL: `FINAL`, the server's functions, and paths into JSON.

mod final_rows;
mod flags;
mod functions;
mod json;

use datafusion::logical_expr::{Expr, WindowFunctionDefinition};

pub(super) use self::final_rows::FinalPlanner;
pub use self::final_rows::parse_sql;
pub(super) use self::flags::FlagPlanner;
pub(super) use self::json::JsonPlanner;
pub use self::json::{json_path, json_path_text};
use super::remote::{JsonPath, ServerFunction};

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
