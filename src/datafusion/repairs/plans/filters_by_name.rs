//! DataFusion moves a filter down a physical plan by the names of its columns. Where two share a name, as `a.id` and
//! `b.id` do above a join, it takes the first, and a semi join hands a filter to its other side's column of that name.
//! So no filter is moved through such a step.

use std::collections::HashSet;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::HashJoinExec;

use crate::datafusion::files::ParquetScan;
use crate::datafusion::hooks::{Hooks, Plan};

pub(super) fn install(hooks: &mut Hooks) {
    hooks.wrap_physical("FilterPushdown", in_clear_parts);
    hooks.wrap_physical("FilterPushdown(Post)", without_astray_bounds);
    hooks.keep_keys_if(|join| misleads(join.right()));
}

fn confuses_names(step: &Plan) -> bool {
    let is_semi = |join: &HashJoinExec| matches!(join.join_type(), JoinType::LeftSemi | JoinType::RightSemi);
    let mut names = HashSet::new();
    step.downcast_ref().is_some_and(is_semi) || !step.schema().fields().iter().all(|field| names.insert(field.name()))
}

fn in_clear_parts(rule: &dyn PhysicalOptimizerRule, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let moved = plan.transform_down(|part| match part.exists(|step| Ok(confuses_names(step)))? {
        true => Ok(Transformed::no(part)),
        false => Ok(Transformed::new(rule.optimize(part, config)?, true, TreeNodeRecursion::Jump)),
    });
    Ok(moved?.data)
}

/// Joins, sorts and aggregates hand down bounds while they run. Our own scans check theirs, and Parquet's do not.
fn misleads(part: &Plan) -> Result<bool> {
    let reads_parquet = |part: &Plan| part.exists(|step| Ok(ParquetScan::of(step).is_some()));
    part.exists(|step| Ok(confuses_names(step) && reads_parquet(step)?))
}

fn without_astray_bounds(rule: &dyn PhysicalOptimizerRule, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    if !misleads(&plan)? {
        return rule.optimize(plan, config);
    }
    let mut config = config.clone();
    config.optimizer.enable_topk_dynamic_filter_pushdown = false;
    config.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    rule.optimize(plan, &config)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_filters_by_the_other_column_of_that_name() {
        let sql = "SELECT count(*) FROM (SELECT k, y AS x FROM b) AS r RIGHT JOIN (SELECT k, x FROM a WHERE x > 0) AS l \
                   ON l.k = r.k WHERE l.x > coalesce(r.x, 100)";
        super::super::plain::assert_wrong(sql, "2").await;
    }
}
