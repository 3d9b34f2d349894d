//! In groups, DataFusion's `corr` subtracts sums of squares, which leaves no digit of values that lie far from zero, as
//! Unix times do. Here it is made of the regressions' sums, which are taken around the mean.

use datafusion::common::Result;
use datafusion::functions::expr_fn::{nullif, sqrt};
use datafusion::functions_aggregate::correlation::corr_udaf;
use datafusion::functions_aggregate::regr::{regr_sxx_udaf, regr_sxy_udaf, regr_syy_udaf};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawAggregateExpr};
use datafusion::logical_expr::{Expr, lit};

#[derive(Debug)]
pub(super) struct AroundTheMean;

impl ExprPlanner for AroundTheMean {
    fn plan_aggregate(&self, call: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        if call.func != corr_udaf() {
            return Ok(PlannerResult::Original(call));
        }
        let [written, xy, xx, yy] = [corr_udaf(), regr_sxy_udaf(), regr_sxx_udaf(), regr_syy_udaf()].map(|function| {
            let (args, filter) = (call.args.clone(), call.filter.clone());
            Expr::AggregateFunction(AggregateFunction::new_udf(function, args, false, filter, Vec::new(), None))
        });
        Ok(PlannerResult::Planned((xy / nullif(sqrt(xx * yy), lit(0.0))).alias(written.schema_name().to_string())))
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_loses_the_digits() {
        let sql = "SELECT corr(x + 1700000000, x) FROM (VALUES (1, 1), (1, 2), (1, 3)) AS v (k, x) GROUP BY k";
        assert_ne!(super::super::unrepaired(sql).await, "1.0");
    }
}
