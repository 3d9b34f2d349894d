//! A join hands the least and the greatest of its keys down the plan. That fails on a map, and loses an array that holds
//! NULL. So in a plan with a join on such keys, no join hands any down.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_plan::joins::HashJoinExec;

use super::hooks::{PhysicalRules, Plan};

pub(super) fn install(rules: &mut PhysicalRules) {
    rules.wrap("FilterPushdown(Post)", |rule, plan, config| {
        let mut config = config.clone();
        config.optimizer.enable_join_dynamic_filter_pushdown &= !plan.exists(joins_on_nested_keys)?;
        rule.optimize(plan, &config)
    });
}

fn joins_on_nested_keys(step: &Plan) -> Result<bool> {
    let Some(join) = step.downcast_ref::<HashJoinExec>() else { return Ok(false) };
    let schema = join.right().schema();
    Ok(join.on().iter().any(|(_, key)| key.data_type(&schema).is_ok_and(|key| key.is_nested())))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_has_no_least_map() {
        let sql = "CREATE TABLE maps AS SELECT map(['a'], [value]) AS m, value AS v FROM range(400); \
                   SELECT s.v FROM (SELECT m FROM maps LIMIT 2) AS few JOIN maps s ON few.m = s.m ORDER BY s.v DESC";
        super::super::plain::assert_fails(sql).await;
    }
}
