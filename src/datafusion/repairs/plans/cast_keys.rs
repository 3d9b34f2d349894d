//! A cast has the name of its operand, so two of DataFusion's rules fail on `GROUP BY k, CAST(k AS DOUBLE)`. They only
//! save work, so such a step stays as it is.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::hooks::{Rewritten, Rules};

pub(super) fn install(rules: &mut Rules) {
    rules.wrap("eliminate_group_by_constant", unless_names_clash);
    rules.wrap("single_distinct_aggregation_to_group_by", unless_names_clash);
}

fn unless_names_clash(rule: &dyn OptimizerRule, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    let LogicalPlan::Aggregate(aggregate) = &plan else { return rule.rewrite(plan, config) };
    let names: Vec<_> = aggregate.group_expr.iter().map(|key| key.schema_name().to_string()).collect();
    match names.iter().enumerate().any(|(at, name)| names[..at].contains(name)) {
        true => Ok(Transformed::no(plan)),
        false => rule.rewrite(plan, config),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_a_cast_for_its_operand() {
        let sql = "SELECT k AS c0, CAST(k AS DOUBLE) AS c1, count(*) FROM a GROUP BY CAST(k AS DOUBLE), k";
        super::super::plain::assert_fails(sql).await;
    }
}
