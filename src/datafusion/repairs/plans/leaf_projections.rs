//! DataFusion 55's rule that moves field access down a plan can fail on the names that it invents, in some plans only
//! once a scan has taken a filter. The rule only saves work, so a step that it fails on stays as it is.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;

use super::hooks::Rules;

pub(super) fn install(rules: &mut Rules) {
    rules.wrap("push_down_leaf_projections", |rule, plan, config| match plan {
        LogicalPlan::Projection(_) => Ok(rule.rewrite(plan.clone(), config).unwrap_or(Transformed::no(plan))),
        _ => rule.rewrite(plan, config),
    });
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_trips_over_its_own_names() {
        let sql = "CREATE TABLE l AS SELECT k, named_struct('x', x, 'y', 'p') AS t FROM a; \
                   SELECT count(a.t['x']) FROM l a FULL JOIN l b ON a.k = b.k WHERE b.t['y'] LIKE 'p'";
        super::super::plain::assert_fails(sql).await;
    }
}
