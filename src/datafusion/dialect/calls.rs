//! Refuses a clause of an aggregate or window call that its function would ignore.

use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawAggregateExpr, RawWindowExpr};
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFunctionDefinition};

use super::plan::is_checked;
use crate::datafusion::pushdown::remote::ServerFunction;

/// Beginnings of the names of DataFusion's aggregates that take `DISTINCT` and count every row all the same.
const IGNORE_DISTINCT: [&str; 5] = ["corr", "covar", "regr_", "approx_percentile_cont", "nth_value"];

const RANKS: [&str; 6] = ["row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile"];

/// Beginnings of the names of the server's aggregates that give another answer without their parameters.
const OPTIONAL_PARAMETERS: [&str; 9] = [
    "quantile",
    "topk",
    "approx_top",
    "uniqupto",
    "grouparray",
    "groupuniqarray",
    "groupconcat",
    "exponentialtimedecayed",
    "sparkbar",
];

#[derive(Debug)]
pub(super) struct CallCheck;

impl ExprPlanner for CallCheck {
    fn plan_aggregate(&self, call: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        let RawAggregateExpr { func, args, distinct, filter: _, order_by: _, null_treatment: _ } = &call;
        aggregate(func, args, *distinct)?;
        Ok(PlannerResult::Original(call))
    }

    fn plan_window(&self, call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        let RawWindowExpr {
            func_def,
            args,
            partition_by: _,
            order_by: _,
            window_frame: _,
            filter,
            null_treatment,
            distinct,
        } = &call;
        let name = func_def.name();
        let minds_nulls = match func_def {
            WindowFunctionDefinition::AggregateUDF(function) => {
                aggregate(function, args, *distinct)?;
                function.supports_null_handling_clause()
            }
            WindowFunctionDefinition::WindowUDF(_) if *distinct || filter.is_some() => {
                return not_impl_err!("DISTINCT or FILTER on {name}, which is no aggregate, is not supported");
            }
            WindowFunctionDefinition::WindowUDF(_) => !RANKS.contains(&name),
        };
        match null_treatment {
            Some(clause) if !minds_nulls => not_impl_err!("{clause} on {name} is not supported"),
            _ => Ok(PlannerResult::Original(call)),
        }
    }
}

#[expect(deprecated, reason = "the planner still passes `*` as an expression")]
fn aggregate(function: &AggregateUDF, args: &[Expr], is_distinct: bool) -> Result<()> {
    let name = function.name();
    let begins_with = |starts: &[&str]| starts.iter().any(|start| name.to_ascii_lowercase().starts_with(start));
    let is_the_servers = function.inner().is::<ServerFunction>();
    match args {
        [Expr::Wildcard { qualifier: Some(table), .. }] => {
            not_impl_err!("{name}({table}.*) is not supported: write * or a column")
        }
        [Expr::Wildcard { .. }] if is_distinct => not_impl_err!("{name}(DISTINCT *) is not supported"),
        _ if is_distinct && !is_the_servers && begins_with(&IGNORE_DISTINCT) => {
            not_impl_err!("DISTINCT on {name} is not supported: take the rows from a SELECT DISTINCT")
        }
        _ if is_the_servers && !is_checked() && begins_with(&OPTIONAL_PARAMETERS) => not_impl_err!(
            "{name} may have had parameters, which DataFusion's planner drops unseen: run the statement with run_sql"
        ),
        _ => Ok(()),
    }
}
