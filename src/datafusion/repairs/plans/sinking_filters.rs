//! DataFusion moves a filter that names no column beneath any aggregate or window. But an aggregate without keys makes
//! a row out of none, and `random()` would choose among other rows there.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::filter;

pub(super) fn hold_back(rule: &dyn OptimizerRule, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    // The rule merges adjacent filters and moves them in one go.
    let (mut terms, mut input) = (Vec::new(), &plan);
    while let LogicalPlan::Filter(filter) = input {
        terms.splice(..0, split_conjunction(&filter.predicate));
        input = &filter.input;
    }
    let (held, free): (Vec<_>, Vec<_>) = terms.into_iter().partition(|term| must_stay_above(input, term));
    if held.is_empty() {
        return rule.rewrite(plan, config);
    }
    if free.is_empty() {
        return Ok(Transformed::no(plan));
    }
    let beneath = filter(input.clone(), free.into_iter().cloned())?;
    filter(beneath, held.into_iter().cloned()).map(Transformed::yes)
}

fn must_stay_above(step: &LogicalPlan, term: &Expr) -> bool {
    match step {
        LogicalPlan::Aggregate(aggregate) if matches!(aggregate.group_expr[..], [] | [Expr::GroupingSet(_), ..]) => {
            true
        }
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Unnest(_) => term.is_volatile(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_filters_beneath_a_total() {
        let sql = "SELECT count(*) FROM (SELECT min(x) FROM a) WHERE 1 >= (SELECT max(y) FROM b WHERE y > 9)";
        super::super::plain::assert_wrong(sql, "0").await;
    }
}
